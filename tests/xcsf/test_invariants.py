"""Properties that hold after every step, whatever the settings and the data."""

import functools
from dataclasses import replace

import jax
import numpy as np
import pytest

from jxcsf import runtime, xcsf

N_STEPS = 300


@functools.partial(jax.jit, static_argnames="schedule")
def history(key, learner, X, y, weights, schedule):
    def step(population, row):
        population, info = xcsf.step(key, learner, population, *row, schedule=schedule)
        return population, (population, info)

    # No more slots than the largest population needs.
    return jax.lax.scan(step, xcsf.init(learner, X, y, capacity=128), (X, y, weights))[1]


def random_learner(rng, variant, selection):
    return xcsf.preset(
        variant,
        condition=xcsf.Interval(
            cover_spread=10 ** rng.uniform(-2, 0),
            mutation_rate=rng.random(),
            mutation_size=rng.uniform(0, 2),
            relative_mutation=variant in ("rb", "wilson"),
            domain=(0.0, 1.0),
        ),
        selection=selection,
        population_size=rng.choice([1, 2, 10, 126]),
        target_error=10 ** rng.uniform(-6, 2),
        learning_rate=rng.choice([0.01, 0.2, 1]),
        accuracy_exponent=rng.choice([0.0, 5, 50]),
        evolution_interval=rng.integers(1, 10),
        subsumption_experience=rng.integers(5),
        deletion_experience=rng.integers(5),
        set_subsumption=variant in ("rls", "rb"),
    )


@pytest.mark.parametrize(
    ("variant", "selection", "schedule"),
    [
        ("rls", xcsf.Roulette(), xcsf.Vmapped),
        ("rb", xcsf.Tournament(1.0), runtime.Loops),
        ("b", xcsf.Tournament(), xcsf.Vmapped),
        ("wilson", xcsf.Roulette(), runtime.Loops),
    ],
)
def test_invariants(variant, selection, schedule):
    for seed in range(25):
        rng = np.random.default_rng(seed)
        learner = random_learner(rng, variant, selection)
        # Rounding gives repeated rows, and rows on and beyond the edge of the domain.
        X = rng.uniform(-0.1, 1.1, (N_STEPS, 2)).round(rng.choice([0, 1, 6])).astype(np.float32)
        y = 10 ** rng.uniform(-3, 3) * np.sin(5 * X)
        weights = rng.choice([0.01, 1, 100], N_STEPS)
        states, infos = jax.device_get(
            history(jax.random.key(seed), learner, X, y, weights, schedule)
        )
        rules, box = states.rules, states.rules.condition

        assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((states, infos))), seed
        assert (rules.numerosity >= 0).all()
        assert (box.lower <= box.upper).all()
        assert ((rules.fitness > 0) & (rules.fitness <= 1 + 1e-6)).all()
        np.testing.assert_array_equal(states.time, np.arange(N_STEPS) + 1)

        # Only covering and evolution add copies, and only the limit takes any away.
        added = np.cumsum((infos.n_matching == 0) + 2 * infos.evolved)
        np.testing.assert_array_equal(states.size, np.minimum(added, learner.population_size))

        matched = ((box.lower <= X[:, None]) & (X[:, None] <= box.upper)).all(axis=-1) & rules.live
        assert matched[added <= learner.population_size].any(axis=1).all()
        for live, ids in zip(rules.live, rules.id, strict=True):
            assert len(set(ids[live])) == live.sum()


def test_condensation_shrinks_a_population_and_keeps_it_accurate():
    X = np.random.default_rng(0).random((5_000, 1))
    y, learner = np.sin(2 * np.pi * X[:, 0]), xcsf.Learner(condense_after=10_000)
    key = jax.random.key(0)
    evolved = runtime.fit(key, learner, xcsf.init(learner, X, y), X, y, n_steps=10_000)
    condensed = runtime.fit(key, learner, evolved, X, y, n_steps=20_000)
    assert condensed.n_rules < evolved.n_rules / 2
    assert np.sqrt(np.mean((runtime.predict(learner, condensed, X) - y) ** 2)) < 0.05
    unchecked = runtime.fit(
        key, replace(learner, condense_after=10**6), evolved, X, y, n_steps=20_000
    )
    assert condensed.n_rules < unchecked.n_rules
