"""Pictures of populations, error estimates and sweeps."""

import itertools

import jax
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from jxcsf import runtime, sweep, xcsf
from jxcsf.plots.axes import or_new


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


def learning_curves(
    results: sweep.Results, metric: str = "rmse", *, ax: Axes | None = None
) -> Axes:
    """Each setting's median over seeds, in a band from the first to the third quartile."""
    curves, names = results.curves, list(results.settings)
    if metric not in curves:
        raise ValueError(f"metric must be one of the curves' columns, got {metric!r}")
    ax = or_new(ax)
    for values, runs in curves.groupby(names, sort=False) if names else [((), curves)]:
        quartiles = runs.groupby("step")[metric].quantile([0.25, 0.5, 0.75]).unstack()
        label = ", ".join(f"{name} = {value}" for name, value in zip(names, values, strict=True))
        (line,) = ax.plot(quartiles[0.5], label=label)
        ax.fill_between(
            quartiles.index,
            quartiles[0.25],
            quartiles[0.75],
            color=line.get_color(),
            alpha=0.2,
            lw=0,
        )
    ax.set(xlabel="learning steps", ylabel=metric)
    if names:
        ax.legend(fontsize="small")
    return ax


@jax.jit
def _rule_lines(learner: xcsf.Learner, rules: xcsf.Rule, X: jax.Array) -> jax.Array:
    def height(rule: xcsf.Rule, x: jax.Array) -> jax.Array:
        matches = learner.condition.matches(rule.condition, x)
        return jax.numpy.where(matches, learner.predictor.predict(rule.model, x)[0], np.nan)

    return jax.vmap(jax.vmap(height, (None, 0)), (0, None))(rules, X)
