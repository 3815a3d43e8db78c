"""XCSF as a scikit-learn regressor."""

import copy
from dataclasses import replace
from typing import Any, Self

import jax
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from jxcsf import runtime, xcsf
from jxcsf.checks import require_number
from jxcsf.estimators import inputs, xcsf_refining
from jxcsf.estimators.scaling import Scaling
from jxcsf.estimators.xcsf_defaults import choose_target_error, default_learner
from jxcsf.xcsf.learner import MAX_STEPS

MAX_POPULATIONS = 10_000
_DEFAULT_ERROR_SHARE = 0.05
_LEAST_ERROR_SHARE = 1e-9


class XCSFRegressor(RegressorMixin, BaseEstimator):
    """Evolves overlapping rules that each hold a local model, on data in its own units.

    Parts see the inputs scaled to the unit cube, and the targets standardised.

    Args:
        population_size: N, the most micro-classifiers in a population.
        n_steps: Learning steps for each population, taken in shuffled passes over the rows.
            By default 50,000, or one for each row if that is more.
        target_error: epsilon_0, the RMSE below which a rule is accurate, in the units of `y`.
            One number, or one for each output. By default `fit` tries several on a
            validation part, since the right one depends on the noise.
        condition: `"interval"` for axis-parallel boxes, or any `xcsf.Condition`.
        predictor: Any `xcsf.Predictor`. By default, linear models learned by RLS.
        error: Any `xcsf.ErrorEstimate`. By default, the squared error before each update.
        n_populations: Independent runs, on all cores, whose predictions are averaged.
        refine_steps: Gradient steps after evolution, as in `refine`, or 0 for none.
        temperature: How soft refinement makes a rule's edges, as a share of its radius.
        random_state: A seed or a `numpy.random.RandomState`, or None for a new run each time.

    Attributes:
        target_error_: The target error in use, in the units of `y`.
        learner_: The core's settings.
        populations_: The evolved populations.
        refined_: Each population's refined `xcsf.SoftRules`, which then predict, or None.
        n_rules_: The number of distinct rules, over all populations.
    """

    learner_: xcsf.Learner
    _seeds: np.ndarray

    def __init__(
        self,
        *,
        population_size: int = 2_000,
        n_steps: int | None = None,
        target_error: ArrayLike | None = None,
        condition: str | xcsf.Condition = "interval",
        predictor: xcsf.Predictor | None = None,
        error: xcsf.ErrorEstimate | None = None,
        n_populations: int = 1,
        refine_steps: int = 0,
        temperature: float = 0.7,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.population_size = population_size
        self.n_steps = n_steps
        self.target_error = target_error
        self.condition = condition
        self.predictor = predictor
        self.error = error
        self.n_populations = n_populations
        self.refine_steps = refine_steps
        self.temperature = temperature
        self.random_state = random_state

    @inputs.all_or_nothing
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Evolve new populations. `y` is shaped `(n_rows,)` or `(n_rows, n_outputs)`."""
        X, y = self._start(X, y)
        n_steps = self.n_steps or max(50_000, len(X))
        if self.target_error is None:
            self.learner_ = choose_target_error(self._seeds[0], self.learner_, X, y, n_steps)
        if not self.refine_steps:
            return self._evolve(X, y, n_steps)
        # Rows that evolution had seen would flatter the first rounds of refinement.
        held_out = self._hold_out(len(X))
        self._evolve(X[~held_out], y[~held_out], n_steps)
        return self._refine(X, y, held_out, self.refine_steps)

    @inputs.all_or_nothing
    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Take one learning step for each row, in order. The first call fixes the scaling.

        Without a `target_error` or an earlier `fit`, that is 5% of the first batch's spread.

        A refined model goes back to its evolved rules and hard edges, since evolution judges
        each rule alone and refined rules only work together. Call `refine` again afterwards.
        """
        X, y = self._scaled(X, y) if hasattr(self, "populations_") else self._start(X, y)
        condition = self.learner_.condition
        if isinstance(condition, xcsf.Interval) and condition.domain is not None:
            low, high = condition.domain
            domain = np.minimum(low, X.min(axis=0)), np.maximum(high, X.max(axis=0))
            self.learner_ = replace(self.learner_, condition=replace(condition, domain=domain))
        return self._evolve(X, y, n_steps=None)

    def refine(self, X: ArrayLike, y: ArrayLike, n_steps: int = 3_000) -> Self:
        """A new fitted estimator, whose rules were improved together by gradient descent.

        It has as many rules, and predicts with soft edges. An eighth of the rows, and at most
        1,024, are held out to choose the best round of the `n_steps`.
        """
        check_is_fitted(self)
        X, y = self._scaled(X, y)
        return copy.deepcopy(self)._refine(X, y, self._hold_out(len(X)), n_steps)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predictions, shaped like the targets. An unmatched row takes the nearest rules'."""
        X = self._scaled_inputs(X)
        members: list[Any] = self.refined_ or self.populations_
        total = sum(runtime.predict(self.learner_, rules, X).astype(float) for rules in members)
        return self._y_scaling.undo(np.asarray(total) / len(members))

    def count_matches(self, X: ArrayLike) -> np.ndarray:
        """How many evolved rules match each row. Where none does, `predict` extrapolates."""
        X = self._scaled_inputs(X)
        return np.sum(
            [runtime.lookup(self.learner_, p, X).n_matching for p in self.populations_], 0
        )

    @property
    def target_error_(self) -> np.ndarray:
        return self._y_scaling.unit * np.asarray(self.learner_.target_error)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _start(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Choose scaling and settings from the data, make empty populations, and scale the data."""
        self._check_settings()
        X = inputs.features(self, X, reset=True)
        y = inputs.targets(self, y, X)
        self._x_scaling = Scaling.to_unit_cube(X)
        self._y_scaling, target_error = self._target_scaling(y)
        X, y = self._x_scaling.apply(X), self._y_scaling.apply(y)

        self.learner_ = default_learner(
            *X.shape,
            condition=None if isinstance(self.condition, str) else self.condition,
            predictor=self.predictor,
            error=self.error,
            population_size=self.population_size,
            target_error=target_error,
        )
        self._seeds = check_random_state(self.random_state).randint(2**31, size=self.n_populations)
        empty = xcsf.init(self.learner_, X[:0].astype(np.float32), y[:0])
        self.populations_ = [empty] * self.n_populations
        return X, y

    def _evolve(self, X: np.ndarray, y: np.ndarray, n_steps: int | None) -> Self:
        keys = [jax.random.key(seed) for seed in self._seeds]
        evolved = runtime.fit_many(keys, self.learner_, self.populations_, X, y, n_steps=n_steps)
        self.populations_ = jax.device_get(evolved)
        self.refined_: list[xcsf.SoftRules] | None = None
        self.n_rules_ = sum(int(population.n_rules) for population in self.populations_)
        return self

    def _hold_out(self, n_rows: int) -> np.ndarray:
        return xcsf_refining.hold_out(n_rows, np.random.RandomState(self._seeds[0]))

    def _refine(self, X: np.ndarray, y: np.ndarray, held_out: np.ndarray, n_steps: int) -> Self:
        starts = self.refined_ or [
            xcsf_refining.soften(self.learner_, p, self.temperature) for p in self.populations_
        ]
        self.refined_ = [
            xcsf_refining.refine(
                jax.random.key(seed), self.learner_, rules, (X, y), held_out, n_steps
            )
            for seed, rules in zip(self._seeds, starts, strict=True)
        ]
        return self

    def _scaled_inputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._x_scaling.apply(inputs.features(self, X, reset=False))

    def _scaled(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        X = self._scaled_inputs(X)
        y = inputs.targets(self, y, X)
        if y.shape[1:] != (fitted := self.populations_[0].target_shape):
            raise ValueError(f"y must have shape {(len(X), *fitted)} as in fitting, got {y.shape}")
        return X, self._y_scaling.apply(y)

    def _check_settings(self) -> None:
        xcsf.capacity_for(self.population_size)
        require_number(
            "n_populations", self.n_populations, whole=True, at_least=1, at_most=MAX_POPULATIONS
        )
        require_number("refine_steps", self.refine_steps, whole=True, at_least=0, at_most=MAX_STEPS)
        require_number("temperature", self.temperature, above=0)
        if self.n_steps is not None:
            require_number("n_steps", self.n_steps, whole=True, at_least=1, at_most=MAX_STEPS)
        if self.target_error is not None:
            require_number("target_error", self.target_error, above=0)
        if isinstance(self.condition, str) and self.condition != "interval":
            raise ValueError(f"condition must be 'interval' or a part, got {self.condition!r}")
        if not isinstance(self.random_state, np.random.RandomState | None):
            require_number("random_state", self.random_state, whole=True, at_least=0, below=2**32)

    def _target_scaling(self, y: np.ndarray) -> tuple[Scaling, float]:
        """Units in which every output has the same target error, and that error."""
        standard = Scaling.to_standard(y)
        if self.target_error is None:
            return standard, _DEFAULT_ERROR_SHARE
        if np.shape(self.target_error) not in [(), y.shape[1:]]:
            raise ValueError("target_error must be one number, or one for each column of y")
        shares = np.divide(self.target_error, standard.unit)
        shares = np.clip(shares, _LEAST_ERROR_SHARE, 1 / _LEAST_ERROR_SHARE)
        return Scaling(standard.offset, standard.unit * shares / shares.min()), float(shares.min())
