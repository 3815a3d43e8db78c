"""What held-out rows decide about an ensemble: the trend's share, and its intervals' width."""

from dataclasses import replace

import numpy as np

from jxcsf.estimators.xcsf.ensemble import Ensemble
from jxcsf.estimators.xcsf.rows import Rows
from jxcsf.estimators.xcsf.trend import Trend

_COVERAGE, _NORMAL_QUANTILE = 0.9, 1.6449
_LEAST_GAIN = 1.5
"""Rules must improve on the trend by this many standard errors, to have any say beside it."""
_TINY = 1e-30


def validate(ensemble: Ensemble, rows: Rows, held_out: np.ndarray, strays: Rows | None) -> Ensemble:
    """Judge each row by the members that never saw it, which `held_out` has a mask for.

    A mean of members errs less than they do, by their variance (Krogh and Vedelsby 1995). Rows
    that two members never saw give that variance, and so what more members would have gained.

    Args:
        strays: More rows for the trend alone, or None for no trend.
    """
    is_judged = np.flatnonzero(held_out.any(axis=0))
    judges, unseen = rows[is_judged], held_out[:, is_judged, None]
    targets, n_unseen = ensemble.targets.apply(judges.y), unseen.sum(axis=0)
    moments = [ensemble.moments(member, judges.X) for member in ensemble.members]
    means, variances = np.array(moments, float).swapaxes(0, 1)

    def over_unseen(values: np.ndarray) -> np.ndarray:
        return (values * unseen).sum(axis=0) / n_unseen

    misses = over_unseen(means) - targets
    scatter = judges.mean(over_unseen(np.square(means - over_unseen(means))))
    variance = scatter / (judges.mean(1 - 1 / n_unseen) + _TINY)
    saving = variance * (judges.mean(1 / n_unseen) - 1 / len(means))

    if strays is not None:
        trends = [Trend.fit(rows[~mask] + strays).predict(judges.X) for mask in held_out]
        trend_misses = over_unseen(ensemble.targets.apply(np.array(trends))) - targets
        share = _trend_share(judges, misses, trend_misses, saving.sum())
        ensemble = replace(ensemble, trend=replace(Trend.fit(rows + strays), share=share))
        misses, saving = misses + share * (trend_misses - misses), saving * (1 - share) ** 2

    misses *= np.sqrt(np.maximum(1 - saving / (judges.mean(np.square(misses)) + _TINY), 0.5))
    expected = ensemble.with_trend_variance(over_unseen(variances) + means.var(axis=0))
    ratios = np.abs(misses) / np.sqrt(expected + _TINY)
    # A new row is one more, so few rows need a higher quantile.
    level = min(_COVERAGE * (1 + 1 / len(judges)), 1)
    reach = np.quantile(ratios, level, axis=0, weights=judges.weight, method="inverted_cdf")
    return replace(ensemble, std_factor=reach / _NORMAL_QUANTILE)


def _trend_share(
    judges: Rows, misses: np.ndarray, trend_misses: np.ndarray, saving: float
) -> float:
    """The share with the least squared error, and more as far as the rules' gain may be luck."""
    difference = trend_misses - misses
    # How fast the error falls, as the rules begin to take over from the trend.
    gain = judges.mean((trend_misses * difference).sum(axis=1))
    if gain <= 0:
        return 1.0
    curvature = judges.mean(np.square(difference).sum(axis=1)) - saving
    rules_share = gain / max(curvature, gain)
    slopes = ((trend_misses - rules_share * difference) * difference).sum(axis=1)
    doubt = _LEAST_GAIN**2 * judges.mean(np.square(slopes - judges.mean(slopes))) / len(judges)
    # Breiman's garrotte. A sharp threshold would give a lucky gain all of its say.
    return float(1 - rules_share * max(1 - doubt / gain**2, 0))
