"""Draw the README's picture, docs/picture.png, from seeded synthetic data."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image
from sklearn.datasets import make_moons

from jxcsf import MPMClassifier, XCSFRegressor, plots

PATH = Path(__file__).parents[1] / "docs" / "picture.png"
N_DRAWN = 5
NORMAL_90 = 1.645
"""The standard deviations to each side that hold 90% of a normal distribution."""


def draw_rules(ax: Axes) -> None:
    """Plain XCSF on one input: its band, and the lines of the rules that have the most say."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 500)
    y = np.interp(x, [0, 2, 3.5, 6, 7.5, 10], [1, 1.3, 4, 0.5, 2.6, 2.9])
    y += rng.normal(0, 0.2, len(x))
    X, grid = pd.DataFrame({"x": x}), pd.DataFrame({"x": np.linspace(0, 10, 500)})
    model = XCSFRegressor(
        n_steps=50_000, target_error=0.26, n_populations=1, refine_steps=0, random_state=0
    ).fit(X, y)

    mean, std = model.predict(grid, return_std=True)
    reach = NORMAL_90 * std
    ax.fill_between(grid.x, mean - reach, mean + reach, alpha=0.2, lw=0, label="90% band")
    ax.scatter(x, y, s=6, color="0.55", lw=0)
    votes = undrawn = model.explain(grid)
    for i in range(N_DRAWN):
        # Many rules are near copies, so each line is the heaviest where none is drawn yet.
        line = votes[votes.rule == undrawn.groupby("rule").weight.sum().idxmax()]
        undrawn = undrawn[~undrawn.row.isin(line.row)]
        label = None if i else f"{N_DRAWN} of its rules"
        ax.plot(grid.x[line.row], line.prediction, color="C1", linewidth=3.5, label=label)
    ax.plot(grid.x, mean, color="C0", linewidth=1.2, label="prediction")
    ax.set(title="XCSF: evolved rules, each with a local model", xlim=(0, 10))
    ax.legend(loc="upper left", frameon=False, reverse=True)


def draw_boundary(ax: Axes) -> None:
    """A kernel classifier's regions, and its worst-case accuracy."""
    X, labels = make_moons(300, noise=0.15, random_state=0)
    model = MPMClassifier().fit(X, labels)
    plots.decision_regions(model, X, labels, ax)
    ax.get_legend().remove()
    ax.set_title(f"MPM: worst-case accuracy {model.bound_:.0%}")


def main() -> None:
    figure = Figure((10, 3), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=[5, 3])
    draw_rules(left)
    draw_boundary(right)
    for ax in (left, right):
        ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
        ax.spines[:].set_color("0.75")
    figure.savefig(drawn := io.BytesIO(), dpi=150)
    # The picture has few colours, so a palette keeps the file small.
    Image.open(drawn).convert("RGB").quantize(128).save(PATH, optimize=True)


if __name__ == "__main__":
    main()
