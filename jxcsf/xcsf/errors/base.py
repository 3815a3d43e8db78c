"""What a kind of error estimate provides."""

from typing import Any, Protocol, runtime_checkable

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jxcsf.pytree import pytree
from jxcsf.xcsf.predictors.base import Predictor


@pytree
class Outcome:
    """What happened to one rule's model on one sample."""

    residual_before: Array
    """Target minus prediction, before the model learned from the sample."""
    residual_after: Array
    model: Any
    """The updated model."""
    share: Array
    """The sample's share of the rule's evidence: 1 / t where samples weigh the same."""
    rate: Array
    """The Widrow-Hoff rate: beta, or `share` while that is larger."""
    time: ArrayLike = 0
    """The number of the run's step."""


@runtime_checkable
class ErrorEstimate(Protocol):
    """A way to estimate one rule's error. Its `estimate` is any pytree of arrays."""

    def check(self, predictor: Predictor) -> None:
        """Raise a ValueError that names any bad setting, or a predictor that does not fit."""

    def init(self, dtype: jnp.dtype) -> Any:
        """The estimate of a rule that has seen nothing."""

    def update(self, estimate: Any, outcome: Outcome) -> Any:
        """Take one outcome into account."""

    def value(self, estimate: Any) -> Array:
        """epsilon: the error in the units of the target, over all outputs."""


class MeanSquare:
    """The shared half of the estimates whose state is a mean squared error."""

    def init(self, dtype: jnp.dtype) -> Array:
        return jnp.zeros((), dtype)

    def value(self, estimate: Array) -> Array:
        # The floor absorbs rounding below 0, and keeps the root's gradient finite.
        return jnp.sqrt(jnp.maximum(estimate, jnp.finfo(estimate.dtype).tiny))  # Eq. 10


def require_predictor(error: ErrorEstimate, predictor: Predictor, needed: type) -> None:
    """Refuse a pair of parts that do not fit, by name."""
    if not isinstance(predictor, needed):
        raise ValueError(
            f"error={type(error).__name__} needs predictor={needed.__name__}, "
            f"not {type(predictor).__name__}"
        )
