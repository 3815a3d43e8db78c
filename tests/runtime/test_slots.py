import chex
import numpy as np

from jxcsf import sweep, xcsf
from jxcsf.runtime import slots
from jxcsf.runtime.rows import reading_ahead


def test_a_batch_that_grows_its_slots_runs_as_one_that_has_them_all(float64, monkeypatch):
    X = np.random.default_rng(0).random((200, 1))
    task = sweep.Table(X, np.sin(9 * X[:, 0]), X, np.sin(9 * X[:, 0]))
    learner = xcsf.preset("wilson", population_size=100)
    experiment = sweep.Approximation(learner, task, 1_500, 2)
    options = {"keep_states": True, "progress": False}
    held, train = [], slots.train

    def watched(execute, seed, learner, population, rows, steps, n_steps):
        held.extend([population.capacity] if steps else [])
        return train(execute, seed, learner, population, rows, steps, n_steps)

    monkeypatch.setattr(slots, "LEAST_SLOTS", 64)
    monkeypatch.setattr(slots, "train", watched)
    for rate, sizes in [(0.01, {64}), (0.9, {64, 128})]:
        grid = {"mutation_rate": [0.0, rate]}
        expected = sweep.run(experiment, grid, 2, **options)
        held.clear()
        grown = sweep.run(experiment, grid, 2, schedule=xcsf.Vmapped, **options)
        assert set(held) == sizes
        assert [state.size for state in grown.states] == [100] * 4
        chex.assert_trees_all_close(grown.states, expected.states, rtol=1e-6, atol=1e-8)
        np.testing.assert_allclose(grown.curves, expected.curves, rtol=1e-6)


def test_reading_ahead_gives_the_same_rows_in_fewer_calls():
    calls = []

    def source(start, count):
        calls.append(start)
        return xcsf.Sample(*[np.arange(start, start + count)] * 3)

    rows = reading_ahead(source)
    for start in [*range(0, 50, 3), 2]:
        np.testing.assert_array_equal(rows(start, 10).x, np.arange(start, start + 10))
    assert calls == [0, 21, 42, 2]
