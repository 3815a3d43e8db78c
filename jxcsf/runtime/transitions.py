"""Learning from recorded transitions, such as those of an environment that stays on the host."""

import functools

import jax
import numpy as np
from jax import Array

from jxcsf.checks import require_number
from jxcsf.runtime.executor import Executor, schedule_for
from jxcsf.runtime.interaction import require_no_nan
from jxcsf.xcsf import arguments, payoff
from jxcsf.xcsf.keys import key_from_words, seed_words
from jxcsf.xcsf.learner import MAX_STEPS, Learner
from jxcsf.xcsf.payoff import Transition
from jxcsf.xcsf.population import Population
from jxcsf.xcsf.schedule import RuleTable, Schedule

CHUNK = 250
"""Transitions mostly come a few at a time, between which the population has to act."""


def reinforce(
    key: Array,
    learner: Learner,
    population: Population,
    transitions: Transition,
    *,
    schedule: Schedule | None = None,
) -> Population:
    """Take one learning step for each row of recorded transitions, in order.

    They may come from any policy. Call it from the host, not under `jit`.
    """
    learner.check(population.n_inputs)
    arguments.require_room(learner, population.capacity)
    arguments.require_parts(learner, population)
    execute, seed = Executor(schedule or schedule_for()), np.asarray(seed_words(key))
    return digest(execute, seed, learner.astype(population.dtype), population, transitions)


def digest(
    execute: Executor,
    seed: np.ndarray,
    learner: Learner,
    population: Population,
    transitions: Transition,
) -> Population:
    """`reinforce`, with a learner that is already checked."""
    transitions = arguments.transitions(population, transitions)
    n_rows = len(transitions.x)
    require_number("the number of transitions", n_rows, at_most=MAX_STEPS - int(population.time))
    for start in range(0, n_rows, CHUNK):
        rows = np.arange(start, start + CHUNK)
        chunk = jax.tree.map(
            functools.partial(np.take, indices=rows, axis=0, mode="clip"), transitions
        )
        length = np.int32(min(CHUNK, n_rows - start))
        population = execute(
            reinforce_chunk, seed, learner, population, chunk, length, schedule=execute.schedule
        )
        require_no_nan(population)
    return population


def reinforce_chunk(
    seed: Array,
    learner: Learner,
    population: Population,
    transitions: Transition,
    length: Array,
    *,
    schedule: Schedule,
) -> Population:
    """The function that is compiled for learning from the first `length` transitions."""

    def step(i: Array, rules: RuleTable) -> RuleTable:
        transition = jax.tree.map(lambda column: column[i], transitions)
        return payoff.reinforce(key_from_words(seed), learner, rules, transition)

    return schedule.repeat(length, step, schedule.open(population), at_most=CHUNK).close()
