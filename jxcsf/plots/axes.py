"""What all plots share."""

from matplotlib.axes import Axes


def or_new(ax: Axes | None) -> Axes:
    """The given axes, or those of a new pyplot figure."""
    if ax is not None:
        return ax
    # Only here, so that code which brings its own figure never starts a window system.
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]
