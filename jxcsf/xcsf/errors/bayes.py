"""The least squares error, read off the Bayes linear moments."""

from jax import Array

from jxcsf.pytree import pytree
from jxcsf.xcsf.errors.base import MeanSquare, Outcome, require_predictor
from jxcsf.xcsf.predictors.base import Predictor, apply
from jxcsf.xcsf.predictors.bayes import BayesLinear


@pytree
class BayesError(MeanSquare):
    """The variance that the inputs leave unexplained (Eq. 20, in the centred form of Eq. 31)."""

    def check(self, predictor: Predictor) -> None:
        require_predictor(self, predictor, BayesLinear)

    def update(self, estimate: Array, outcome: Outcome) -> Array:
        model = outcome.model
        return (model.var_y - apply(model.slopes, model.cov_yx)).mean()
