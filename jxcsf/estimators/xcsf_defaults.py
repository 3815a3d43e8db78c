"""The estimators' learner, for inputs in the unit cube and standardised targets."""

from typing import Any

import numpy as np

from jxcsf import xcsf


def default_learner(n_rows: int, n_inputs: int, **settings: Any) -> xcsf.Learner:
    """A learner that suits a table of this shape. Settings that are None keep their defaults."""
    defaults = {
        "condition": _interval(n_inputs),
        # Few rows for each input leave a local model open, so they get a firmer prior.
        "predictor": xcsf.RLS(np.clip(2 * n_rows / n_inputs, 100, 10_000), inherited_evidence=4),
        "error": xcsf.SquaredError(after_update=False),
        "selection": xcsf.Tournament(),
        "accuracy_exponent": 3,
        "evolution_interval": 80,
        "maturity": min(10 + 2 * n_inputs, 100),
        "crossover_rate": 0.9,
    }
    given = {name: value for name, value in settings.items() if value is not None}
    return xcsf.Learner(**defaults | given)


def _interval(n_inputs: int) -> xcsf.Interval:
    # The share of uniform rows that a covering box matches. No table fills many dimensions, so
    # there rules start general.
    coverage = n_inputs / (n_inputs + 30)
    reach = 1 - (1 - coverage ** (1 / n_inputs)) ** 0.5
    leeway = min(reach, 1 - reach) / 2
    return xcsf.Interval(
        cover_spread=reach + leeway,
        least_spread=reach - leeway,
        # A child has up to one moved bound on average. More only enlarges the match sets.
        mutation_rate=min(0.5 / n_inputs, 0.12),
        mutation_size=0.6,
        relative_mutation=True,
        domain=(np.zeros(n_inputs), np.ones(n_inputs)),
    )
