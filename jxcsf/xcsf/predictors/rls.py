"""Linear models learned by recursive least squares."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jxcsf.checks import require_number
from jxcsf.pytree import pytree
from jxcsf.xcsf.population import Sample
from jxcsf.xcsf.predictors.base import apply, with_constant


@pytree
class RLSModel:
    """The linear function `weights @ [1, x - origin]`, and the uncertainty of its weights."""

    origin: Array
    weights: Array
    """Shaped `(n_outputs, 1 + n_inputs)`."""
    root: Array
    """A square root of the paper's V: `V = root.T @ root`."""

    def features(self, x: Array) -> Array:
        return with_constant(x - self.origin)


@pytree
class RLS:
    """Recursive least squares (Eqs. 21-23), arranged to be accurate in float32.

    Inputs are taken relative to the place of the rule's birth, and V is kept as a square root
    (Potter's form), so rounding cannot make it indefinite.
    """

    prior_variance: ArrayLike = 10_000.0
    """delta: V starts as this times the identity. Less holds a child nearer to its parent."""

    def check(self) -> None:
        require_number("prior_variance", self.prior_variance, above=0)

    def init(self, key: Array, x: Array, n_outputs: int) -> RLSModel:
        return self._start(x, jnp.zeros((n_outputs, 1 + len(x)), x.dtype))

    def inherit(self, parent: RLSModel, x: Array) -> RLSModel:
        at_origin = self.predict(parent, x)
        return self._start(x, jnp.column_stack([at_origin, parent.weights[:, 1:]]))

    def predict(self, model: RLSModel, x: Array) -> Array:
        return apply(model.weights, model.features(x))

    def update(self, model: RLSModel, sample: Sample, evidence: Array) -> RLSModel:
        whitened = apply(model.root, model.features(sample.x))
        beta = 1 + sample.weight * apply(whitened, whitened)  # Eq. 21
        direction = sample.weight * apply(model.root.T, whitened)
        root = model.root - jnp.outer(whitened / (beta + jnp.sqrt(beta)), direction)  # Eq. 22
        residual = sample.y - self.predict(model, sample.x)
        weights = model.weights + jnp.outer(residual / beta, direction)  # Eq. 23
        return RLSModel(model.origin, weights, root)

    def _start(self, origin: Array, weights: Array) -> RLSModel:
        identity = jnp.eye(1 + len(origin), dtype=origin.dtype)
        return RLSModel(origin, weights, jnp.sqrt(self.prior_variance) * identity)
