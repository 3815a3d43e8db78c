import chex
import numpy as np
import pytest

from jxcsf import sweep, xcsf
from jxcsf.runtime import slots
from jxcsf.runtime.rows import reading_ahead


def approximation():
    X = np.random.default_rng(0).random((200, 1))
    task = sweep.Table(X, np.sin(9 * X[:, 0]), X, np.sin(9 * X[:, 0]))
    return sweep.Approximation(xcsf.preset("wilson", population_size=100), task, 1_500, 2)


@pytest.fixture
def slots_held(monkeypatch):
    """The sizes that batches are given on their way."""
    held, resize = [], slots.resize

    def watched(execute, state, n_slots):
        held.append(n_slots)
        return resize(execute, state, n_slots)

    monkeypatch.setattr(slots, "LEAST_SLOTS", 64)
    monkeypatch.setattr(slots, "resize", watched)
    return held


def assert_same_under_both_schedules(experiment, grid):
    options = {"keep_states": True, "progress": False}
    expected = sweep.run(experiment, grid, 2, **options)
    grown = sweep.run(experiment, grid, 2, schedule=xcsf.Vmapped, **options)
    assert {int(state.size) for state in grown.states} == {100}
    chex.assert_trees_all_close(grown.states, expected.states, rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(grown.curves, expected.curves, rtol=1e-6)


@pytest.mark.parametrize(("rate", "sizes"), [(0.01, {64}), (0.9, {64, 128})])
def test_a_batch_that_grows_runs_as_one_that_has_all_its_slots(float64, slots_held, rate, sizes):
    assert_same_under_both_schedules(approximation(), {"mutation_rate": [0.0, rate]})
    assert set(slots_held) == sizes


def test_a_batch_grows_in_an_environment_too(float64, slots_held):
    learner = xcsf.Learner(xcsf.Interval(0.5), population_size=100, n_actions=2, exploration=1.0)
    assert_same_under_both_schedules(sweep.Reinforcement(learner, xcsf.Multiplexer(1), 600, 2), {})
    assert set(slots_held) == {64, 128}


def test_reading_ahead_gives_the_same_rows_in_fewer_calls():
    calls = []

    def source(start, count):
        calls.append(start)
        return xcsf.Sample(*[np.arange(start, start + count)] * 3)

    rows = reading_ahead(source)
    for start in [*range(0, 50, 3), 2]:
        np.testing.assert_array_equal(rows(start, 10).x, np.arange(start, start + 10))
    assert calls == [0, 21, 42, 2]
