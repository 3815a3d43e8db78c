"""One-way analysis of variance, and four tests of which groups differ."""

import functools
import itertools
from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

POST_HOC_TESTS = ["tukey", "scheffe", "bonferroni", "snk"]


def compare(groups: Mapping[str, ArrayLike], confidence: float = 0.999) -> pd.DataFrame:
    """Test each pair of groups for a difference in means.

    Returns:
        A row for each pair, with the ANOVA's `anova_f` and `anova_p`, and whether Tukey's HSD,
        Scheffé's, Bonferroni's and the Student-Newman-Keuls (`snk`) test find a difference.
    """
    samples = {name: np.asarray(values, float) for name, values in groups.items()}
    if len(samples) < 2 or min(map(len, samples.values())) < 2:
        raise ValueError("groups must hold at least two groups of at least two values")
    means = {name: sample.mean() for name, sample in samples.items()}
    pooled = np.concatenate(list(samples.values()))
    k, freedom, level = len(samples), len(pooled) - len(samples), 1 - confidence
    within = sum(np.square(s - means[name]).sum() for name, s in samples.items()) / freedom
    between = sum(len(s) * (means[name] - pooled.mean()) ** 2 for name, s in samples.items())
    anova_f = _ratio(between / (k - 1), within)
    ranked = sorted(samples, key=means.__getitem__)

    def t_statistic(a: str, b: str) -> float:
        variance = within * (1 / len(samples[a]) + 1 / len(samples[b]))
        return _ratio(abs(means[a] - means[b]), np.sqrt(variance))

    def range_differs(a: str, b: str, span: int) -> bool:
        return bool(np.sqrt(2) * t_statistic(a, b) > _critical_range(confidence, span, freedom))

    def snk(a: str, b: str) -> bool:
        # A pair differs only if every range of the ranking that holds it does too.
        low, high = sorted([ranked.index(a), ranked.index(b)])
        ranges = itertools.product(range(low + 1), range(high, k))
        return all(range_differs(ranked[i], ranked[j], j - i + 1) for i, j in ranges)

    pairs = list(itertools.combinations(samples, 2))
    return pd.DataFrame(
        {
            "first": a,
            "second": b,
            "difference": means[a] - means[b],
            "anova_f": anova_f,
            "anova_p": stats.f.sf(anova_f, k - 1, freedom),
            "tukey": range_differs(a, b, k),
            "scheffe": stats.f.sf(t_statistic(a, b) ** 2 / (k - 1), k - 1, freedom) < level,
            "bonferroni": 2 * stats.t.sf(t_statistic(a, b), freedom) < level / len(pairs),
            "snk": snk(a, b),
        }
        for a, b in pairs
    )


@functools.cache
def _critical_range(confidence: float, span: int, freedom: int) -> float:
    return float(stats.studentized_range.ppf(confidence, span, freedom))


def _ratio(signal: float, noise: float) -> float:
    """A test statistic. Groups with no spread differ if their means do."""
    if noise == 0:
        return np.inf if signal > 0 else 0.0
    return signal / noise
