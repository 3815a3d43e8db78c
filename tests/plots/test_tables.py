import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from jxcsf import plots, sweep


@pytest.fixture
def ax():
    return Figure().subplots()


def test_predictions_are_drawn_against_the_truth_on_equal_axes(ax):
    actual = pd.Series([1.0, 2.0], name="kW")
    assert plots.predicted_against_actual(actual, [[4.0], [5.0]], ax=ax) is ax
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), [[1, 4], [2, 5]])
    assert (ax.get_xlabel(), ax.get_xlim()) == ("actual kW", ax.get_ylim())
    assert ax.collections[0].get_label() == "RMSE 3"
    with pytest.raises(ValueError, match="one value for every row"):
        plots.predicted_against_actual(actual, [1.0], ax=ax)


def test_confusion_has_a_row_for_each_actual_class(ax):
    plots.confusion(["a", "a", "b"], ["a", "c", "a"], ax=ax)
    np.testing.assert_array_equal(ax.images[0].get_array(), [[1, 0, 1], [1, 0, 0], [0, 0, 0]])
    assert ax.get_ylabel() == "actual class"


def test_a_heat_map_keeps_the_grids_order_and_shows_failures(ax):
    runs = pd.MultiIndex.from_product(
        [[0], [9, 1], ["z", "a"], [0, 1]], names=["fixed", "size", "kind", "seed"]
    )
    table = pd.DataFrame({"rmse": [1, 3, 4, 6, 7, 9, 0, np.nan]}, runs).reset_index()
    results = sweep.Results(table, table[:0], ("fixed", "size", "kind"), [])
    assert plots.heat_map(results, ax=ax) is ax
    np.testing.assert_array_equal(ax.images[0].get_array().data, [[2, 8], [5, np.nan]])
    assert (ax.get_xlabel(), [t.get_text() for t in ax.get_yticklabels()]) == ("size", ["z", "a"])
    plots.heat_map(results, x="fixed", y="kind", ax=ax)
    assert ax.images[1].colorbar.ax.get_ylabel() == "rmse, mean over seeds and size"
    with pytest.raises(ValueError, match="did you mean 'rmse'"):
        plots.heat_map(results, "rsme", ax=ax)
