"""XCSF as a scikit-learn regressor."""

from typing import Any, Self

import jax
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from jxcsf import runtime, xcsf
from jxcsf.checks import require_number
from jxcsf.estimators import inputs
from jxcsf.estimators.scaling import Scaling
from jxcsf.xcsf.learner import MAX_STEPS

MAX_POPULATIONS = 10_000
_DEFAULT_ERROR_SHARE = 0.02
_LEAST_ERROR_SHARE = 1e-9


class XCSFRegressor(RegressorMixin, BaseEstimator):
    """Evolves overlapping rules that each hold a linear model, on data in its own units.

    Args:
        population_size: N, the most micro-classifiers in a population.
        n_steps: Learning steps for each population, taken in shuffled passes over the rows.
            By default 50,000, or one for each row if that is more.
        target_error: epsilon_0, the RMSE below which a rule is accurate, in the units of `y`.
            One number, or one for each output. By default 2% of the standard deviation of `y`.
        condition: The shape of a rule's region. `"interval"` gives axis-parallel boxes.
        n_populations: Independent runs, on all cores, whose predictions are averaged.
        random_state: A seed or a `numpy.random.RandomState`, or None for a new run each time.

    Attributes:
        learner_: The core's settings, for inputs in the unit cube and standardised targets.
        populations_: The evolved populations, in those units.
        n_rules_: The number of distinct rules, over all populations.
    """

    def __init__(
        self,
        *,
        population_size: int = 2_000,
        n_steps: int | None = None,
        target_error: ArrayLike | None = None,
        condition: str = "interval",
        n_populations: int = 1,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.population_size = population_size
        self.n_steps = n_steps
        self.target_error = target_error
        self.condition = condition
        self.n_populations = n_populations
        self.random_state = random_state

    @inputs.all_or_nothing
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Evolve new populations. `y` is shaped `(n_rows,)` or `(n_rows, n_outputs)`."""
        self._check_settings()
        X = inputs.features(self, X, reset=True)
        y = inputs.targets(self, y, X)
        x_scaling = Scaling.to_unit_cube(X)
        y_scaling, target_error = self._scale_targets(y)
        X, y = x_scaling.apply(X).astype(np.float32), y_scaling.apply(y).astype(np.float32)

        learner = self._learner(X.shape[1], target_error)
        seeds = check_random_state(self.random_state).randint(2**31, size=self.n_populations)
        populations = runtime.fit_many(
            [jax.random.key(seed) for seed in seeds],
            learner,
            [xcsf.init(learner, X, y)] * self.n_populations,
            X,
            y,
            n_steps=self.n_steps or max(50_000, len(X)),
        )
        self._x_scaling, self._y_scaling, self.learner_ = x_scaling, y_scaling, learner
        self.populations_ = jax.device_get(populations)
        self.n_rules_ = sum(int(population.n_rules) for population in self.populations_)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predictions, shaped like the targets. An unmatched row takes the nearest rules'."""
        predictions = [found.prediction for found in self._look_up(X)]
        return self._y_scaling.undo(np.mean(predictions, axis=0, dtype=np.float64))

    def count_matches(self, X: ArrayLike) -> np.ndarray:
        """The number of rules that match each row. Where it is 0, `predict` extrapolates."""
        return np.sum([found.n_matching for found in self._look_up(X)], axis=0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _look_up(self, X: Any) -> list[xcsf.Lookup]:
        check_is_fitted(self, "populations_")
        X = self._x_scaling.apply(inputs.features(self, X, reset=False))
        return [runtime.lookup(self.learner_, population, X) for population in self.populations_]

    def _check_settings(self) -> None:
        xcsf.capacity_for(self.population_size)
        require_number(
            "n_populations", self.n_populations, whole=True, at_least=1, at_most=MAX_POPULATIONS
        )
        if self.n_steps is not None:
            require_number("n_steps", self.n_steps, whole=True, at_least=1, at_most=MAX_STEPS)
        if self.target_error is not None:
            require_number("target_error", self.target_error, above=0)
        if self.condition != "interval":
            raise ValueError(f"condition must be 'interval', got {self.condition!r}")
        if not isinstance(self.random_state, np.random.RandomState | None):
            require_number("random_state", self.random_state, whole=True, at_least=0, below=2**32)

    def _scale_targets(self, y: np.ndarray) -> tuple[Scaling, float]:
        """Units in which every output has the same target error, and that error."""
        standard = Scaling.to_standard(y)
        if self.target_error is None:
            return standard, _DEFAULT_ERROR_SHARE
        if np.shape(self.target_error) not in [(), y.shape[1:]]:
            raise ValueError("target_error must be one number, or one for each column of y")
        shares = np.clip(
            self.target_error / standard.unit, _LEAST_ERROR_SHARE, 1 / _LEAST_ERROR_SHARE
        )
        return Scaling(standard.offset, standard.unit * shares / shares.min()), float(shares.min())

    def _learner(self, n_inputs: int, target_error: float) -> xcsf.Learner:
        # The share of uniform rows that a covering box matches. Few rows fill many dimensions,
        # so there rules start general.
        coverage = n_inputs / (n_inputs + 30)
        reach = 1 - (1 - coverage ** (1 / n_inputs)) ** 0.5
        leeway = min(reach, 1 - reach) / 2
        return xcsf.Learner(
            condition=xcsf.Interval(
                cover_spread=reach + leeway,
                least_spread=reach - leeway,
                # A child then has one moved bound on average.
                mutation_rate=0.5 / n_inputs,
                mutation_size=0.6,
                relative_mutation=True,
                domain=(0.0, 1.0),
            ),
            predictor=xcsf.RLS(inherited_evidence=4.0),
            error=xcsf.SquaredError(after_update=False),
            selection=xcsf.Tournament(0.4),
            population_size=self.population_size,
            target_error=target_error,
            accuracy_exponent=3.0,
            evolution_interval=70,
            crossover_rate=0.9,
        )
