"""Gradients through soft matching, refinement and learning."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree

from jxcsf import runtime, xcsf

KEY = jax.random.key(0)
LEARNER = xcsf.Learner(
    xcsf.Interval(0.4, 0.3), population_size=30, evolution_interval=5, maturity=3
)
X = np.random.default_rng(0).random((60, 2))
Y = np.sin(4 * X[:, 0]) * X[:, 1]
AWKWARD = np.float32([[0.5, 0.5]] * 20 + [[0, 0], [1, 1], [30, -30]] * 4)


def quick_jit(function):
    """These runs are short, so optimising them would take far longer than they do."""
    return jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})


def evolved():
    return runtime.fit(KEY, LEARNER, xcsf.init(LEARNER, X, Y), X, Y, n_steps=600)


def assert_matches_finite_differences(function, arguments, step=1e-7):
    """Along random directions in each argument, with the gradient under `jit` and `vmap`."""
    point, unravel = ravel_pytree(arguments)
    both = quick_jit(jax.vmap(jax.value_and_grad(lambda point: function(*unravel(point)))))
    owner = np.repeat(np.arange(len(arguments)), [ravel_pytree(a)[0].size for a in arguments])
    rng = np.random.default_rng(0)
    for i in range(len(arguments)):
        direction = rng.normal(size=len(point)) * (owner == i)
        values, gradients = both(point + step * np.outer([-1, 0, 1], direction))
        slope = gradients[1] @ direction
        assert abs(slope) > 1e-6, i
        np.testing.assert_allclose((values[2] - values[0]) / (2 * step), slope, rtol=1e-4)


def all_finite(tree):
    return all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree))


def soft_loss(rules):
    def loss(condition, model, log_fitness, temperature, X):
        changed = replace(
            rules,
            condition=condition,
            model=model,
            log_fitness=log_fitness,
            temperature=temperature,
        )
        return jnp.sin(xcsf.soft_predict(LEARNER, changed, X)).sum()

    return loss, (rules.condition, rules.model, rules.log_fitness, rules.temperature)


def test_soft_prediction_becomes_the_hard_one(float64):
    population = evolved()
    live = np.asarray(population.rules.live)
    # Corners too: an edge belongs to its rule at every temperature.
    rows = np.vstack([X, np.asarray(population.rules.condition.lower)[live]])
    hard = xcsf.lookup(LEARNER, population, rows)
    gaps = [
        np.abs(
            xcsf.soft_predict(LEARNER, xcsf.soften(LEARNER, population, t), rows) - hard.prediction
        )
        for t in (1e-1, 1e-3, 1e-9)
    ]
    wide, narrow, none = (gap[hard.n_matching > 0].max() for gap in gaps)
    assert wide > narrow > none
    assert none < 1e-6


def test_soft_gradients_match_finite_differences(float64):
    loss, arguments = soft_loss(xcsf.soften(LEARNER, evolved()))
    assert_matches_finite_differences(loss, (*arguments, 2 * X - 0.5))


@pytest.mark.parametrize("temperature", [1e-4, 0.3])
def test_soft_gradients_are_finite_in_float32(temperature):
    rules = xcsf.soften(LEARNER, evolved(), temperature)
    box = rules.condition
    # One rule is a single point, and most slots are free.
    rules = replace(rules, condition=xcsf.Box(box.lower, box.upper.at[0].set(box.lower[0])))
    loss, arguments = soft_loss(rules)
    assert all_finite(quick_jit(jax.grad(loss, range(5)))(*arguments, AWKWARD))


def run_loss(learner, y):
    def loss(learning_rate, target_error, predictor, X, y_scale):
        tuned = replace(
            learner, learning_rate=learning_rate, target_error=target_error, predictor=predictor
        )
        empty = xcsf.init(tuned, X, y, capacity=32)
        population, info = xcsf.fit(KEY, tuned, empty, X, y_scale * y)
        final = xcsf.predict(tuned, population, 3 * X[:5])
        return jnp.square(info.prediction - y).sum() + jnp.sin(final).sum()

    return loss


PARTS = {
    "rb": {"predictor": xcsf.RLS(50.0, 2.0), "selection": xcsf.Tournament()},
    "b": {"predictor": xcsf.BayesLinear(), "error": xcsf.BayesError()},
    "mlp": {"predictor": xcsf.Descent(xcsf.MLP(3)), "error": xcsf.SquaredError()},
}


@pytest.mark.parametrize("name", PARTS)
def test_gradients_through_learning_match_finite_differences(float64, name):
    learner = replace(LEARNER, **PARTS[name])
    loss = run_loss(learner, Y)
    assert_matches_finite_differences(
        lambda rate, error, X, rest: loss(rate, error, rest[0], X, rest[1]),
        (0.2, 0.03, X, (learner.predictor, 1.0)),
    )


@pytest.mark.parametrize("name", PARTS)
def test_gradients_through_learning_are_finite_in_float32(name):
    learner = replace(LEARNER, **PARTS[name])
    y = np.float32([1] * 10 + [0, 2] * 11)
    gradient = quick_jit(jax.grad(run_loss(learner, y), range(5)))
    for target_error, y_scale in [(0.05, 1.0), (0.05, 0.0), (1e-7, 100.0)]:
        assert all_finite(gradient(0.2, target_error, learner.predictor, AWKWARD, y_scale))


def test_a_gradients_memory_grows_slower_than_the_run():
    def bytes_needed(n_steps):
        def loss(rate, X):
            learner = replace(LEARNER, learning_rate=rate)
            _, info = xcsf.fit(KEY, learner, xcsf.init(learner, X, X[:, 0]), X, X[:, 0])
            return jnp.square(info.prediction - X[:, 0]).mean()

        X = jax.ShapeDtypeStruct((n_steps, 2), np.float32)
        return (
            quick_jit(jax.grad(loss)).lower(0.2, X).compile().memory_analysis().temp_size_in_bytes
        )

    # Keeping even one population for each of these steps would take 1 GB.
    assert bytes_needed(100_000) < 50e6


@pytest.mark.parametrize(
    "optimizer", [optax.sgd(0.3), optax.lbfgs()], ids=["plain", "with a line search"]
)
def test_refinement_takes_any_loss_and_optimiser(optimizer):
    def upper_quantile(prediction, target):
        return jnp.maximum(0.9 * (target - prediction), 0.1 * (prediction - target))

    rng = np.random.default_rng(1)
    X_noisy = rng.random((3_000, 2))
    y = np.sin(4 * X_noisy[:, 0]) * X_noisy[:, 1] + 0.3 * rng.normal(size=3_000)
    rules = xcsf.soften(LEARNER, evolved())
    refined, losses = xcsf.refine(
        KEY,
        LEARNER,
        rules,
        X_noisy,
        y,
        n_steps=200,
        batch_size=512,
        loss=upper_quantile,
        optimizer=optimizer,
    )
    assert losses.shape == (2,)
    assert refined.n_rules == rules.n_rules
    assert (refined.condition.lower <= refined.condition.upper).all()
    assert np.mean(y < xcsf.soft_predict(LEARNER, refined, X_noisy)) == pytest.approx(0.9, abs=0.05)


def test_held_out_rows_choose_the_round_under_vmap():
    rules = xcsf.soften(LEARNER, evolved())

    @jax.jit
    @jax.vmap
    def run(y_held_out):
        held_out = (X[40:], y_held_out)
        refined, losses = xcsf.refine(
            KEY, LEARNER, rules, X[:40], Y[:40], n_steps=500, held_out=held_out
        )
        return losses, optax.l2_loss(xcsf.soft_predict(LEARNER, refined, X[40:]), y_held_out).mean()

    losses, kept = run(np.stack([Y[40:], -Y[40:]]))
    np.testing.assert_allclose(kept, losses.min(axis=1), rtol=1e-3)
    assert (losses.min(axis=1) < losses.max(axis=1)).all()
