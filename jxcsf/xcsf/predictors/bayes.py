"""Linear models solved from running moments: Bayes linear analysis."""

from dataclasses import replace

import jax.numpy as jnp
from jax import Array, lax

from jxcsf.pytree import pytree
from jxcsf.xcsf.population import Sample
from jxcsf.xcsf.predictors.base import apply


@pytree
class BayesModel:
    """The linear function `mean_y + slopes @ (x - origin - mean_x)`, and its moments."""

    origin: Array
    mean_x: Array
    """Relative to `origin`, so that late, small corrections are not rounded away."""
    mean_y: Array
    slopes: Array
    """Shaped `(n_outputs, n_inputs)`, like `cov_yx`."""
    cov_xx: Array
    cov_yx: Array
    var_y: Array


@pytree
class BayesLinear:
    """Exact least squares from sample moments (Eqs. 16-19), in the centred form of Eq. 30.

    The moments leave a slope open during a rule's first updates, and for ever on a constant or
    repeated input. Such a slope keeps the value that it had: the parent's, or 0.
    """

    def check(self) -> None:
        pass

    def init(self, key: Array, x: Array, n_outputs: int) -> BayesModel:
        slopes = jnp.zeros((n_outputs, len(x)), x.dtype)
        return _start(x, slopes[:, 0], slopes)

    def inherit(self, parent: BayesModel, x: Array, evidence: Array) -> BayesModel:
        return _start(x, self.predict(parent, x), parent.slopes)

    def predict(self, model: BayesModel, x: Array) -> Array:
        return model.mean_y + apply(model.slopes, x - model.origin - model.mean_x)

    def update(self, model: BayesModel, sample: Sample, evidence: Array) -> BayesModel:
        share = sample.weight / evidence
        dx = sample.x - model.origin - model.mean_x
        dy = sample.y - model.mean_y

        def blend(moment: Array, product: Array) -> Array:
            return moment + share * ((1 - share) * product - moment)  # Eqs. 16-18, centred

        cov_xx = blend(model.cov_xx, jnp.outer(dx, dx))
        cov_yx = blend(model.cov_yx, jnp.outer(dy, dx))
        unexplained = cov_yx - apply(model.slopes[:, None], cov_xx)
        return BayesModel(
            origin=model.origin,
            mean_x=model.mean_x + share * dx,
            mean_y=model.mean_y + share * dy,
            slopes=model.slopes + _solve(cov_xx, unexplained),  # Eq. 30
            cov_xx=cov_xx,
            cov_yx=cov_yx,
            var_y=blend(model.var_y, dy * dy),
        )

    def tilt(self, model: BayesModel, centre: Array, rise: Array, slopes: Array) -> BayesModel:
        at_mean = rise + apply(slopes, model.origin + model.mean_x - centre)
        return replace(model, mean_y=model.mean_y + at_mean, slopes=model.slopes + slopes)


def _start(origin: Array, mean_y: Array, slopes: Array) -> BayesModel:
    zero_x = jnp.zeros_like(origin)
    return BayesModel(
        origin=origin,
        mean_x=zero_x,
        mean_y=mean_y,
        slopes=slopes,
        cov_xx=jnp.outer(zero_x, zero_x),
        cov_yx=jnp.zeros_like(slopes),
        var_y=jnp.zeros_like(mean_y),
    )


def _solve(covariance: Array, right: Array) -> Array:
    """Solve `answer @ covariance = right`, with 0 for each input that earlier ones explain.

    This is Gauss-Jordan elimination written out, as the CPU's fused loop cannot call LAPACK.
    """
    n_inputs = len(covariance)
    inputs = jnp.arange(n_inputs, dtype=jnp.int32)
    variance = jnp.where(inputs[:, None] == inputs, covariance, 0).sum(axis=0)
    noise_floor = jnp.finfo(covariance.dtype).eps ** (2 / 3) * variance

    def eliminate(system: Array, k: Array) -> tuple[Array, Array]:
        pivot = system[k, k]
        usable = pivot > noise_floor[k]
        column = system[:, k] / jnp.where(usable, pivot, 1)
        reduced = jnp.where(inputs == k, column[:, None], system - jnp.outer(column, system[k]))
        return jnp.where(usable, reduced, system), usable

    system, usable = lax.scan(eliminate, jnp.vstack([covariance, right]), inputs, unroll=4)
    return jnp.where(usable, system[n_inputs:], 0)
