"""Pictures of populations, models and error estimates."""

import itertools
from typing import Any

import jax
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.ndimage import distance_transform_edt
from sklearn.base import is_regressor

from jxcsf import runtime, xcsf
from jxcsf.plots.axes import grid_over, or_new

_NUMBER_STYLE: dict[str, Any] = {
    "textcoords": "offset points",
    "size": 8,
    "ha": "center",
    "va": "center",
    "bbox": {"boxstyle": "round,pad=0.15", "facecolor": "white", "alpha": 0.8, "linewidth": 0},
}


def fit_with_rules(
    model: Any, X: Any, y: Any = None, *, max_rules: int = 20, ax: Axes | None = None
) -> Axes:
    """A fitted `XCSFRegressor` of one or two inputs, over the rows `X`, in their names and units.

    Each rule is drawn where it has the most say, with its number in `model.rules_`. Only the
    `max_rules` that lead most widely are drawn, so a compact model gives the clearest picture.
    """
    axes, grid = grid_over(X)
    names = getattr(model, "feature_names_in_", None)
    rows = pd.DataFrame(grid, columns=names)
    predicted = model.predict(rows)
    if not (is_regressor(model) and hasattr(model, "explain") and predicted.size == len(grid)):
        raise ValueError("model must be an XCSFRegressor of one output")
    votes = (model.explain(rows[i : i + 2_000]) for i in range(0, len(rows), 2_000))
    leaders = pd.concat([block.drop_duplicates("row") for block in votes], ignore_index=True)
    widest = leaders["rule"].value_counts().index[:max_rules]
    regions = [(leaders["rule"] == rule).to_numpy() for rule in widest]
    ax, target = or_new(ax), getattr(y, "name", None) or "y"
    labels = [f"x{i}" for i in range(len(axes))] if names is None else names
    if len(axes) == 1:
        if y is not None:
            ax.scatter(np.ravel(X), np.ravel(y), s=8, color="0.7", lw=0, label="rows")
        for i, region in enumerate(regions):
            line = leaders["prediction"].where(region)
            ax.plot(grid, line, color="C1", linewidth=3, label=None if i else "leading rules")
        ax.plot(grid, predicted, color="C0", linewidth=1.2, label="prediction")
        ax.set(xlabel=labels[0], ylabel=target)
        ax.legend()
        places = np.column_stack([grid, leaders["prediction"]])
    else:
        _draw_surface(ax, axes, predicted, regions, f"predicted {target}")
        ax.set(xlabel=labels[0], ylabel=labels[1])
        places = grid
    for rule, region in zip(widest, regions, strict=True):
        # The point farthest from the region's edge, since its middle may lie outside it.
        depth = distance_transform_edt(np.pad(region.reshape(len(axes[0]), -1).squeeze(), 1))
        place = places[depth[(slice(1, -1),) * len(axes)].argmax()]
        ax.annotate(str(rule), place, (0, 9 * (len(axes) == 1)), **_NUMBER_STYLE)
    ax.set_title(f"Where {len(widest)} of the {model.n_rules_} rules lead")
    return ax


def fit_1d(
    learner: xcsf.Learner,
    population: xcsf.Population,
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """The prediction over `x`, the target `y`, and each rule's line where that rule matches.

    Fitter rules are darker.
    """
    if population.n_inputs != 1 or population.target_shape not in [(), (1,)]:
        raise ValueError("population must have one input and one output")
    ax, x = or_new(ax), np.ravel(x)
    order = np.argsort(x)
    X = x[order, None]
    lines = np.asarray(_rule_lines(learner, population.rules, X))
    live, fitness = np.asarray(population.rules.live), np.asarray(population.rules.fitness)
    for line, strength in zip(lines[live], fitness[live] / fitness[live].max(), strict=True):
        ax.plot(X, line, color="C1", linewidth=2.5, alpha=0.12 + 0.7 * float(strength))
    ax.plot([], [], color="C1", linewidth=2.5, label="rules")
    if y is not None:
        ax.plot(X, np.ravel(y)[order], color="black", linestyle=":", label="target")
    ax.plot(
        X, runtime.predict(learner, population, X), color="C0", linewidth=1.2, label="prediction"
    )
    ax.set(xlabel="x", ylabel="y")
    ax.legend()
    return ax


def fit_2d(
    learner: xcsf.Learner,
    population: xcsf.Population,
    X: ArrayLike,
    *,
    max_rules: int = 12,
    ax: Axes | None = None,
) -> Axes:
    """The prediction in colour over the range of the rows `X`, and the fittest rules' outlines."""
    if population.n_inputs != 2 or population.target_shape not in [(), (1,)]:
        raise ValueError("population must have two inputs and one output")
    ax, (axes, grid) = or_new(ax), grid_over(X)
    live = np.flatnonzero(population.rules.live)
    fittest = live[np.argsort(-np.asarray(population.rules.fitness)[live])][:max_rules]
    rules = jax.tree.map(lambda leaf: leaf[fittest], population.rules)
    regions = np.isfinite(_rule_lines(learner, rules, grid))
    _draw_surface(ax, axes, runtime.predict(learner, population, grid), regions, "predicted y")
    ax.set(xlabel="first input", ylabel="second input")
    ax.set_title(f"The {len(fittest)} fittest of {len(live)} rules")
    return ax


def error_estimates(
    estimates: pd.DataFrame, true_error: float | None = None, *, ax: Axes | None = None
) -> Axes:
    """Each column's error estimate against the number of updates in the index."""
    ax = or_new(ax)
    for (name, estimate), style in zip(estimates.items(), itertools.cycle(["-", "-", "--"])):
        ax.plot(estimate, style, label=name, linewidth=0.6 if name == estimates.columns[0] else 1.8)
    if true_error is not None:
        ax.axhline(true_error, color="black", linestyle=":", label="true error")
    ax.set(xlabel="updates", ylabel="estimated RMSE")
    ax.legend(ncols=4)
    return ax


def _draw_surface(ax: Axes, axes: np.ndarray, values: Any, regions: Any, label: str) -> None:
    shape = axes.shape[1], axes.shape[1]
    mesh = ax.pcolormesh(*axes, np.reshape(values, shape), rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label=label)
    for region in regions:
        if 0 < region.mean() < 1:
            ax.contour(*axes, region.reshape(shape), [0.5], colors="white", linewidths=0.8)


@jax.jit
def _rule_lines(learner: xcsf.Learner, rules: xcsf.Rule, X: jax.Array) -> jax.Array:
    def height(rule: xcsf.Rule, x: jax.Array) -> jax.Array:
        matches = learner.condition.matches(rule.condition, x)
        return jax.numpy.where(matches, learner.predictor.predict(rule.model, x)[0], np.nan)

    return jax.vmap(jax.vmap(height, (None, 0)), (0, None))(rules, X)
