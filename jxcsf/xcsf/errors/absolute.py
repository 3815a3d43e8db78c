"""Wilson's original error: a moving average of the absolute residual."""

import jax.numpy as jnp
from jax import Array

from jxcsf.pytree import pytree
from jxcsf.xcsf.errors.base import Outcome
from jxcsf.xcsf.predictors.base import Predictor


@pytree
class AbsoluteError:
    """Widrow-Hoff on the absolute error (Eq. 2), of the prediction made before the update."""

    def check(self, predictor: Predictor) -> None:
        pass

    def init(self, dtype: jnp.dtype) -> Array:
        return jnp.zeros((), dtype)

    def update(self, estimate: Array, outcome: Outcome) -> Array:
        return estimate + outcome.rate * (jnp.abs(outcome.residual_before).mean() - estimate)

    def value(self, estimate: Array) -> Array:
        return estimate
