"""The least squares error, tracked exactly alongside RLS."""

from jax import Array

from jxcsf.pytree import pytree
from jxcsf.xcsf.errors.base import MeanSquare, Outcome, require_predictor
from jxcsf.xcsf.predictors.base import Predictor
from jxcsf.xcsf.predictors.rls import RLS


@pytree
class TrackedError(MeanSquare):
    """The current weights' error on every sample that the rule has seen (Eq. 24).

    Where V starts afresh, `t * error^2 = SSE(w_t) + |w_t - w_0|^2 / prior_variance` exactly.
    Where RLS forgets, each term of that sum and of t fades as it does for the weights.
    """

    def check(self, predictor: Predictor) -> None:
        require_predictor(self, predictor, RLS)

    def update(self, estimate: Array, outcome: Outcome) -> Array:
        product = (outcome.residual_before * outcome.residual_after).mean()
        return estimate + outcome.share * (product - estimate)
