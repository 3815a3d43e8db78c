"""Two-class classification, linear (Eq. 7) or with a kernel (Eq. 11)."""

import dataclasses
from typing import Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jxcsf.mpm.features import Features, Rows, as_rows, features_at
from jxcsf.mpm.forms import Form, Minimax
from jxcsf.mpm.kernels import Kernel
from jxcsf.mpm.moments import Moments, mapped_moments, moments
from jxcsf.mpm.solver import MAX_STEPS, Solution, solve
from jxcsf.pytree import pytree


@pytree
class Boundary:
    """A fitted classifier. `solution.bound` comes from the training moments."""

    features: Features
    solution: Solution

    @property
    def converged(self) -> Array:
        return self.solution.converged

    def predict(self, x: ArrayLike) -> Array:
        """The decision function of Eq. 5, which is above 0 for the positive class."""
        return self.features.project(x, self.solution.direction) - self.solution.offset


@pytree
class Classifier:
    """The settings of a classifier.

    Attributes:
        kernel: None for a boundary that is linear in the inputs.
        ridge: Added to the diagonal of both classes' covariances of the features.
        form: `Minimax`, `Biased` or `MinimumError`, each with optional robustness.
        max_steps: The solver's limit.
    """

    kernel: Kernel | None = None
    ridge: ArrayLike = 0.0
    form: Form = dataclasses.field(default_factory=Minimax)
    max_steps: ArrayLike = MAX_STEPS

    def fit(
        self,
        x: ArrayLike,
        y: ArrayLike,
        weights: ArrayLike | None = None,
        landmarks: Rows | None = None,
    ) -> Boundary:
        """Separate the rows where `y > 0` from the rest.

        The kernel is centred at `landmarks`, by default at every row.
        """
        rows = as_rows(x, y, weights)
        features = features_at(self.kernel, landmarks or rows)
        positive, negative = _class_moments(features, rows)
        solution = solve(positive, negative, self.form, ridge=self.ridge, max_steps=self.max_steps)
        return Boundary(features, solution)

    @jax.jit
    def accuracies(self, decisions: Array, rows: Rows, direction: ArrayLike = 0.0) -> Array:
        """Each class's worst-case accuracy, given the moments of its `decisions` on `rows`.

        The form's uncertainty about the covariances counts along `direction`.
        """
        classes = [moments(decisions[:, None], weights) for weights in _class_weights(rows)]
        margins = jnp.concatenate([classes[0].mean, -classes[1].mean])
        variances = jnp.concatenate([one.covariance[0] for one in classes])
        variances += self.form.covariance_uncertainty * jnp.sum(jnp.square(direction))
        spreads = jnp.sqrt(variances + jnp.finfo(variances.dtype).eps ** 2)
        return 1 - self.form.errors(margins / spreads)

    def loss(self, decisions: Array, rows: Rows) -> Array:
        """The worst-case error that the moments of held-out `decisions` allow."""
        return self.form.regret(self.accuracies(decisions, rows))

    def for_ridges(self, n_ridges: int) -> Self:
        """The learner that is cheapest in a `vmap` over so many ridges."""
        return self


@jax.jit
def _class_moments(features: Features, rows: Rows) -> list[Moments]:
    return mapped_moments(features, rows.x, _class_weights(rows))


def _class_weights(rows: Rows) -> Array:
    return jnp.stack([rows.y > 0, rows.y <= 0]) * rows.weights
