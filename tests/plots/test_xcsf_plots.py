import numpy as np
from matplotlib.figure import Figure

from jxcsf import plots, sweep, xcsf


def test_plots_draw_what_a_sweep_found():
    experiment = sweep.Approximation(xcsf.Learner(), sweep.Function(lambda x: x[0] ** 2), 2_000, 4)
    results = sweep.run(
        experiment, {"target_error": [0.01, 0.1]}, 3, keep_states=True, progress=False
    )
    left, right = Figure().subplots(1, 2)

    assert plots.learning_curves(results, ax=left) is left
    assert [line.get_label() for line in left.lines] == [
        "target_error = 0.01",
        "target_error = 0.1",
    ]
    np.testing.assert_allclose(left.lines[1].get_ydata()[-1], results.table.rmse[3:].median())

    x = np.linspace(1, 0, 50)
    plots.fit_1d(experiment.learner, results.states[0], x, x**2, ax=right)
    assert len(right.lines) == results.states[0].n_rules + 3
    np.testing.assert_allclose(right.lines[-1].get_ydata(), x[::-1] ** 2, atol=0.05)
