"""Pictures of a sweep's results."""

from matplotlib.axes import Axes

from jxcsf import sweep
from jxcsf.files.names import find_name
from jxcsf.plots.axes import draw_cells, legend_beside, or_new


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
        legend_beside(ax, fontsize="x-small")
    return ax


def heat_map(
    results: sweep.Results,
    metric: str = "rmse",
    x: str | None = None,
    y: str | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """A metric's mean over seeds, for each pair of values of the settings `x` and `y`.

    By default those are the first two that vary. The mean is also over any others, and says so.
    """
    table, settings = results.table, list(results.settings)
    metrics = [name for name in table if name not in (*settings, "seed")]
    metric = metrics[find_name(metric, metrics, "metric")]
    given = [name and settings[find_name(name, settings, "setting")] for name in (x, y)]
    others = [n for n in settings if n not in given and table[n].nunique(dropna=False) > 1]
    if len(others) < given.count(None) or (x and given[0] == given[1]):
        raise ValueError(f"a heat map needs two settings that vary, and the grid has {settings}")
    x, y = (name or others.pop(0) for name in given)
    # A run that failed leaves its cell blank, where skipping it would flatter the setting.
    runs = table.groupby([y, x], sort=False, dropna=False)[metric]
    means = runs.mean().where(runs.count() == runs.size()).unstack()
    means = means.reindex(index=table[y].unique(), columns=table[x].unique())
    means = means.rename_axis(index=y, columns=x)
    label = f"{metric}, mean over {' and '.join(['seeds', *others])}"
    return draw_cells(or_new(ax), means, label, "{:.3g}", origin="lower")
