"""Settings chosen from the data, for inputs in the unit cube and standardised targets."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jxcsf import xcsf

_N_PAIRS = 4_000
_LEAST_ROWS_TO_MEASURE = 32


def largest_population_size(n_inputs: int) -> int:
    """An update costs the square of the inputs, and wide rules all match, so wide data gets few."""
    return int(np.clip(2_000 * (12 / n_inputs) ** 2, 100, 2_000))


def population_size(n_rows: int, n_inputs: int) -> int:
    return int(np.clip(1.5 * n_rows, 60, largest_population_size(n_inputs)))


def n_steps(n_rows: int, population_size: int, n_passes: int = 14) -> int:
    """Enough to turn the population over, then some passes over a long table, and at least one."""
    return max(15 * population_size, 2_000, min(n_passes * n_rows, 200_000), n_rows)


def refine_steps(n_rows: int) -> int:
    return int(np.clip(1.5 * n_rows, 1_000, 10_000))


def default_learner(
    n_rows: int,
    n_inputs: int,
    *,
    condition: str | xcsf.Condition = "interval",
    predictor: str | xcsf.Predictor | None = None,
    X: np.ndarray | None = None,
    **settings: Any,
) -> xcsf.Learner:
    """A learner for a table of this shape, whose rows `X` set the width of covering rules.

    Settings that are None keep their defaults.
    """
    if isinstance(condition, str):
        # The share of rows that a covering rule matches. No table fills many dimensions, so there
        # rules start general, and a model needs a few rows for each of its weights.
        coverage = max(
            n_inputs**2 / (n_inputs**2 + 700), 0.03, min(3 * (n_inputs + 1) / n_rows, 0.9)
        )
        condition = CONDITIONS[condition](_gaps(X, n_inputs), coverage)
    if predictor is None or isinstance(predictor, str):
        # Few rows for each input leave a local model open, so they get a firmer prior.
        prior_variance = float(np.clip(2 * n_rows / n_inputs, 100, 10_000))
        predictor = PREDICTORS[predictor or "linear"](prior_variance, inherited_evidence=4)
    defaults: dict[str, Any] = {
        "condition": condition,
        "predictor": predictor,
        "error": xcsf.SquaredError(after_update=False),
        "selection": xcsf.Tournament(),
        "accuracy_drop": 0.3,
        "accuracy_exponent": 3,
        # With more inputs there are more bounds to get right, so sets evolve sooner.
        "evolution_interval": 30 + 100 // n_inputs,
        "maturity": min(10 + 2 * n_inputs, 100),
        "crossover_rate": 0.9,
    }
    given = {name: value for name, value in settings.items() if value is not None}
    return xcsf.Learner(**defaults | given)


def _gaps(X: np.ndarray | None, n_inputs: int) -> np.ndarray:
    """How far apart random pairs of rows are, in each input."""
    rng = np.random.default_rng(0)
    if X is None or len(X) < _LEAST_ROWS_TO_MEASURE:
        X = rng.random((256, n_inputs))
    first = rng.integers(len(X), size=_N_PAIRS)
    return np.abs(X[first] - X[first - rng.integers(1, len(X), size=_N_PAIRS)])


def _reach(distances: np.ndarray, coverage: float) -> float:
    return max(float(np.quantile(distances, coverage)), 0.01)


def _interval(gaps: np.ndarray, coverage: float) -> xcsf.Interval:
    n_inputs, reach = gaps.shape[1], _reach(gaps.max(axis=1), coverage)
    leeway = min(reach, 1 - reach) / 2
    return xcsf.Interval(
        cover_spread=reach + leeway,
        least_spread=reach - leeway,
        # A child has up to one moved bound on average. More only enlarges the match sets.
        mutation_rate=min(0.5 / n_inputs, 0.12),
        mutation_size=0.8,
        relative_mutation=True,
        domain=(np.zeros(n_inputs), np.ones(n_inputs)),
    )


def _ellipsoid(kind: type[xcsf.Ellipsoid]) -> Callable[[np.ndarray, float], xcsf.Ellipsoid]:
    def make(gaps: np.ndarray, coverage: float) -> xcsf.Ellipsoid:
        # Radii from half of the setting up to all of it reach as far as 0.71 of it would.
        radius = _reach(np.linalg.norm(gaps, axis=1), coverage) / 0.71
        return kind(cover_radius=radius, mutation_rate=min(0.8 / gaps.shape[1], 0.25))

    return make


CONDITIONS: dict[str, Callable[[np.ndarray, float], Any]] = {
    "interval": _interval,
    "ellipsoid": _ellipsoid(xcsf.Ellipsoid),
    "rotated_ellipsoid": _ellipsoid(xcsf.RotatedEllipsoid),
}
PREDICTORS = {"constant": xcsf.Constant, "linear": xcsf.RLS, "quadratic": xcsf.Quadratic}
