"""The estimators' learner, for inputs in the unit cube and standardised targets."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jxcsf import runtime, xcsf

# From almost exact to wider than the targets' own spread, where one rule can serve them all.
_TARGET_ERRORS = (0.015, 0.04, 0.1, 0.2, 0.4, 0.8, 1.6)
_LEAST_ROWS = 10


def default_learner(n_rows: int, n_inputs: int, **settings: Any) -> xcsf.Learner:
    """A learner that suits a table of this shape. Settings that are None keep their defaults."""
    defaults: dict[str, Any] = {
        "condition": _interval(n_inputs),
        # Few rows for each input leave a local model open, so they get a firmer prior.
        "predictor": xcsf.RLS(np.clip(2 * n_rows / n_inputs, 100, 10_000), inherited_evidence=4),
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


def choose_target_error(
    seed: int, learner: xcsf.Learner, X: np.ndarray, y: np.ndarray, n_steps: int
) -> xcsf.Learner:
    """The learner with the target error that does best on a quarter of the rows.

    Below the noise no rule is ever accurate, and rules shrink until they memorise a few rows.
    """
    if len(X) < _LEAST_ROWS:
        return learner
    held_out = np.random.default_rng(seed).permutation(len(X)) < min(len(X) // 4, 4096)
    X_fit, y_fit = X[~held_out].astype(np.float32), y[~held_out]
    empty, key = xcsf.init(learner, X_fit, y_fit), jax.random.key(seed)

    def held_out_error(candidate: xcsf.Learner) -> float:
        population = runtime.fit(key, candidate, empty, X_fit, y_fit, n_steps=min(n_steps, 50_000))
        return np.square(runtime.predict(candidate, population, X[held_out]) - y[held_out]).mean()

    return min((replace(learner, target_error=e) for e in _TARGET_ERRORS), key=held_out_error)


def _interval(n_inputs: int) -> xcsf.Interval:
    # The share of uniform rows that a covering box matches. No table fills many dimensions, so
    # there rules start general.
    coverage = max(n_inputs**2 / (n_inputs**2 + 700), 0.03)
    reach = 1 - (1 - coverage ** (1 / n_inputs)) ** 0.5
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
