"""Refinement: improve all rules' conditions, models and fitness together by gradient descent."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.typing import ArrayLike

from jxcsf.checks import is_traced, require_number
from jxcsf.pytree import pytree
from jxcsf.xcsf import arguments
from jxcsf.xcsf.conditions.base import Reshapeable
from jxcsf.xcsf.learner import MAX_STEPS, Learner
from jxcsf.xcsf.population import Sample
from jxcsf.xcsf.predictors.base import Tiltable
from jxcsf.xcsf.schedule import choose
from jxcsf.xcsf.soft import SoftRules, predict_row, responsibilities

Loss = Callable[[Array, Array], Array]
"""The loss of one row, from its prediction and target as vectors. A vector of losses is summed."""

ROUND = 100
"""The steps between two looks at the held-out rows."""

# What one unit of change is worth, beside a unit of the target for a model's rise. Regions and
# fitness have far to go. The scale of an unknown part's leaves is unknown, so they move slowly.
_VOTE_UNIT, _LEAF_UNIT = 2.5, 0.1


@pytree
class Changes:
    """What is optimised: each rule's change from its start, in units that suit that rule."""

    condition: Any
    model: Any
    log_fitness: Array


@pytree
class Start:
    """The rules before refinement, with the centre and spread of the rows that each serves."""

    rules: SoftRules
    centre: Array
    spread: Array


def refine(
    key: Array,
    learner: Learner,
    rules: SoftRules,
    X: ArrayLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    n_steps: int = 3_000,
    batch_size: int = 128,
    loss: Loss = optax.l2_loss,
    optimizer: optax.GradientTransformation | None = None,
    held_out: tuple[ArrayLike, ...] | None = None,
) -> tuple[SoftRules, Array]:
    """Minimise a loss of the soft prediction. The number of rules stays the same.

    Args:
        n_steps: Gradient steps, rounded up to whole rounds of 100.
        optimizer: By default, Adam with a cosine decay, for targets of about unit variance.
        held_out: Inputs, targets and perhaps weights, which judge each round. By default the
            training rows do.

    Returns:
        The rules after their best round, and the judged loss after each round.
    """
    require_number("n_steps", n_steps, whole=True, at_least=1, at_most=MAX_STEPS)
    require_number("batch_size", batch_size, whole=True, at_least=1)
    training = arguments.samples(rules, X, y, sample_weight)
    judging = training if held_out is None else arguments.samples(rules, *held_out)
    for name, weights in {"X": training.weight, "held_out": judging.weight}.items():
        if not is_traced(weights) and not weights.any():
            raise ValueError(f"{name} must have a row of weight above 0")
    n_rounds = -(-n_steps // ROUND)
    optimizer = optimizer or default_optimizer(n_rounds * ROUND)
    return _refine(key, learner, rules, training, judging, n_rounds, batch_size, loss, optimizer)


@functools.cache
def default_optimizer(n_steps: int) -> optax.GradientTransformation:
    """Adam with a warm-up and a cosine decay."""
    rate = optax.warmup_cosine_decay_schedule(0.0, 0.02, n_steps // 20, n_steps)
    return optax.adam(rate, b1=0.95, b2=0.99)


@functools.partial(jax.jit, static_argnums=(5, 6, 7, 8))
def _refine(
    key: Array,
    learner: Learner,
    rules: SoftRules,
    training: Sample,
    judging: Sample,
    n_rounds: int,
    batch_size: int,
    loss: Loss,
    optimizer: optax.GradientTransformation,
) -> tuple[SoftRules, Array]:
    learner = learner.astype(rules.dtype)
    start = _start(learner, rules, training.x)

    def row_loss(rules: SoftRules, row: Sample) -> Array:
        return loss(predict_row(learner, rules, row.x).reshape(row.y.shape), row.y).sum()

    def batch_loss(batch: Sample, changes: Changes) -> Array:
        return jax.vmap(row_loss, (None, 0))(_changed(learner, start, changes), batch).mean()

    def descend(state: tuple[Changes, Any], rows: Array) -> tuple[tuple[Changes, Any], None]:
        changes, memory = state
        objective = functools.partial(batch_loss, jax.tree.map(lambda leaf: leaf[rows], training))
        value, gradient = jax.value_and_grad(objective)(changes)
        # Optimisers with a line search need the extra arguments, and the others ignore them.
        updates, memory = optax.with_extra_args_support(optimizer).update(
            gradient, memory, changes, value=value, grad=gradient, value_fn=objective
        )
        return (optax.apply_updates(changes, updates), memory), None

    def run_round(carry: tuple[Any, Changes, Array], key: Array) -> tuple[Any, Array]:
        state, best, least = carry
        batches = jax.random.choice(key, len(training.x), (ROUND, batch_size), p=training.weight)
        state, _ = lax.scan(descend, state, batches)
        judge = functools.partial(row_loss, _changed(learner, start, state[0]))
        judged = jnp.average(lax.map(judge, judging, batch_size=128), weights=judging.weight)
        # A round that diverges to NaN is never the best.
        return (state, *choose(judged < least, (state[0], judged), (best, least))), judged

    none = _no_changes(learner, start)
    carry = ((none, optimizer.init(none)), none, jnp.asarray(jnp.inf, rules.dtype))
    (_, best, _), losses = lax.scan(run_round, carry, jax.random.split(key, n_rounds))
    return _changed(learner, start, best), losses


def _start(learner: Learner, rules: SoftRules, X: Array) -> Start:
    X = X[:: len(X) // 2048 + 1]
    shares = jax.vmap(lambda x: responsibilities(learner, rules, x), out_axes=1)(X)
    # A rule that serves no row takes the moments of all of them.
    shares = shares + 1e-12
    shares /= shares.sum(axis=1, keepdims=True)
    centre = jnp.matmul(shares, X, precision="highest")
    variance = (shares[..., None] * jnp.square(X - centre[:, None])).sum(axis=1)
    floor = 1e-3 * X.var(axis=0)
    return Start(rules, centre, jnp.sqrt(jnp.where(floor > 0, variance + floor, 1)))


def _no_changes(learner: Learner, start: Start) -> Changes:
    rules = start.rules
    model = _zeros(rules.model)
    if isinstance(learner.predictor, Tiltable):
        shape = (len(rules.live), math.prod(rules.target_shape))
        model = jnp.zeros(shape, rules.dtype), jnp.zeros((*shape, rules.n_inputs), rules.dtype)
    return Changes(_zeros(rules.condition), model, jnp.zeros_like(rules.log_fitness))


def _changed(learner: Learner, start: Start, changes: Changes) -> SoftRules:
    rules, condition, predictor = start.rules, learner.condition, learner.predictor
    if isinstance(condition, Reshapeable):
        moves = optax.tree.scale(_VOTE_UNIT, changes.condition)
        regions = jax.vmap(condition.reshape)(rules.condition, moves)
    else:
        regions = _add(rules.condition, changes.condition)
    if isinstance(predictor, Tiltable):
        rise, slopes = changes.model
        slopes = slopes / start.spread[:, None]
        model = jax.vmap(predictor.tilt)(rules.model, start.centre, rise, slopes)
    else:
        model = _add(rules.model, changes.model)
    return replace(
        rules,
        condition=regions,
        model=model,
        log_fitness=rules.log_fitness + _VOTE_UNIT * changes.log_fitness,
    )


def _zeros(tree: Any) -> Any:
    """Zeros for the leaves that have gradients, and None for counters and flags."""
    return jax.tree.map(
        lambda leaf: jnp.zeros_like(leaf) if jnp.issubdtype(leaf.dtype, jnp.floating) else None,
        tree,
    )


def _add(tree: Any, change: Any) -> Any:
    return jax.tree.map(
        lambda leaf, step: leaf if step is None else leaf + _LEAF_UNIT * step, tree, change
    )
