"""Measuring soft rules on rows: where each one serves, and how well."""

import jax
import jax.numpy as jnp
from jax import Array

from jxcsf.pytree import pytree
from jxcsf.xcsf.learner import Learner
from jxcsf.xcsf.soft import SoftRules, local_predictions, responsibilities

_PRIOR_ROWS = 10.0
"""A rule's noise is drawn towards that of all rules, as if by this many rows."""


@pytree
class Niches:
    """The rows that each rule serves, counted by its share in their predictions."""

    centre: Array
    spread: Array


@pytree
class Appraisal:
    """What rows say about each soft rule."""

    niches: Niches
    n_rows: Array
    """The number of rows that the rule serves."""
    error: Array
    """The RMSE that the rule's model has there on its own."""
    noise: Array
    """The mean squared error that all rules have there together, for each output."""

    def variances(self, x: Array) -> Array:
        """The variance around the prediction for `x` that each rule expects, by output."""
        remoteness = jnp.square((x - self.niches.centre) / self.niches.spread).sum(axis=1)
        leverage = (1 + remoteness) / (self.n_rows + _PRIOR_ROWS)
        return self.noise.T * (1 + leverage)


def niches(learner: Learner, rules: SoftRules, X: Array) -> Niches:
    """Where each rule serves, among the rows `X`."""
    return _niches(_shares(learner, rules, X), X)


def appraise(learner: Learner, rules: SoftRules, X: Array, y: Array, n_rows: Array) -> Appraisal:
    """Measure rules on inputs and target vectors that stand for a table of `n_rows`."""
    shares = _shares(learner, rules, X)
    found = _niches(shares, X)
    residuals = jax.vmap(lambda x, y: y[:, None] - local_predictions(learner, rules, x))(X, y)
    own = (shares * jnp.square(residuals).mean(axis=1)).sum(axis=0) / shares.sum(axis=0)
    joint = jnp.square((shares[:, None] * residuals).sum(axis=2))
    served = (shares.mean(axis=0) * n_rows)[:, None]
    noise = (served * _means(shares, joint) + _PRIOR_ROWS * joint.mean(axis=0)) / (
        served + _PRIOR_ROWS
    )
    return Appraisal(found, served[:, 0], jnp.sqrt(own), noise)


def _shares(learner: Learner, rules: SoftRules, X: Array) -> Array:
    # A rule that serves no row takes the moments of all of them.
    return jax.vmap(lambda x: responsibilities(learner, rules, x))(X) + 1e-12


def _niches(shares: Array, X: Array) -> Niches:
    middle, overall = X.mean(axis=0), X.var(axis=0)
    offset = _means(shares, X - middle)
    variance = jnp.maximum(_means(shares, jnp.square(X - middle)) - jnp.square(offset), 0)
    spread = jnp.sqrt(jnp.where(overall > 1e-12, variance + 3e-3 * overall, 1))
    return Niches(middle + offset, spread)


def _means(shares: Array, values: Array) -> Array:
    return jnp.matmul(shares.T, values, precision="highest") / shares.sum(axis=0)[:, None]
