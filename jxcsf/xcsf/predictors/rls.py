"""Linear models learned by recursive least squares."""

import jax.numpy as jnp
from jax import Array, lax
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
    """delta: V starts as this times the identity, so less shrinks the weights more."""
    inherited_evidence: ArrayLike = 0.0
    """A child trusts its parent's weights as much as this many samples of its own.

    With 0 it restarts V, as in the paper, and overfits until it has more samples than weights.
    """

    def check(self) -> None:
        require_number("prior_variance", self.prior_variance, above=0)
        require_number("inherited_evidence", self.inherited_evidence, at_least=0)

    def init(self, key: Array, x: Array, n_outputs: int) -> RLSModel:
        root = jnp.sqrt(self.prior_variance) * jnp.eye(1 + len(x), dtype=x.dtype)
        return RLSModel(x, jnp.zeros((n_outputs, 1 + len(x)), x.dtype), root)

    def inherit(self, parent: RLSModel, x: Array, evidence: Array) -> RLSModel:
        weights = jnp.column_stack([self.predict(parent, x), parent.weights[:, 1:]])
        # The parent's root with its origin moved to x. Its columns give the diagonal of V.
        moved = jnp.column_stack([apply(parent.root, parent.features(x)), parent.root[:, 1:]])
        share = self.inherited_evidence / jnp.maximum(evidence + self.inherited_evidence, 1)
        precision = 1 / self.prior_variance + share / jnp.square(moved).sum(axis=0)
        return RLSModel(x, weights, lax.rsqrt(precision) * jnp.eye(1 + len(x), dtype=x.dtype))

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

    def tilt(self, model: RLSModel, centre: Array, rise: Array, slopes: Array) -> RLSModel:
        plane = jnp.column_stack([rise + apply(slopes, model.origin - centre), slopes])
        return RLSModel(model.origin, model.weights + plane, model.root)
