"""Learning in a pure environment, in chunks whose length is a value, so that one compiles."""

import jax
import numpy as np
from jax import Array

from jxcsf.checks import require_number
from jxcsf.runtime.executor import Executor, schedule_for
from jxcsf.runtime.training import chunk_length
from jxcsf.xcsf.environments.base import Environment
from jxcsf.xcsf.episodes import Episode, move_and_learn
from jxcsf.xcsf.interaction import Run, require_match
from jxcsf.xcsf.keys import key_from_words, seed_words
from jxcsf.xcsf.learner import MAX_STEPS, Learner
from jxcsf.xcsf.population import Population
from jxcsf.xcsf.schedule import RuleTable, Schedule


def interact(
    key: Array,
    learner: Learner,
    environment: Environment,
    run: Run,
    n_steps: int,
    *,
    schedule: Schedule | None = None,
) -> Run:
    """`xcsf.interact` as fast as the device allows. Call it from the host, not under `jit`."""
    require_match(learner, environment, run.population)
    steps_left = MAX_STEPS - int(run.population.time)
    require_number("n_steps", n_steps, whole=True, at_least=0, at_most=steps_left)
    execute, seed = Executor(schedule or schedule_for()), np.asarray(seed_words(key))
    learner = learner.astype(run.population.dtype)
    return practise(execute, seed, learner, environment, run, n_steps, n_steps)


def practise(
    execute: Executor,
    seed: np.ndarray,
    learner: Learner,
    environment: Environment,
    run: Run,
    count: int,
    n_steps: int,
) -> Run:
    """Take `count` of the steps of a run of `n_steps`, with arguments that are already checked."""
    chunk = chunk_length(execute.schedule)
    for done in range(0, count, chunk):
        length = min(chunk, count - done)
        arguments = seed, learner, environment, run, execute.share(np.int32(length))
        run = execute(interact_chunk, *arguments, schedule=execute.schedule)
        # Reading the result also keeps the queue short, so that Ctrl-C acts at once.
        require_no_nan(run.population)
        execute.advance(length / n_steps)
    return run


def require_no_nan(population: Population) -> None:
    """Refuse a population that NaN has got into."""
    learned = jax.tree.leaves((population.rules.fitness, population.rules.model))
    if not all(np.isfinite(leaf).all() for leaf in learned):
        raise ValueError(
            "learning diverged to NaN: see that observations and rewards are finite and of "
            "moderate size, or lower the discount"
        )


def interact_chunk(
    seed: Array,
    learner: Learner,
    environment: Environment,
    run: Run,
    length: Array,
    *,
    schedule: Schedule,
) -> Run:
    """The function that is compiled for learning in an environment."""

    def step(_: Array, state: tuple[RuleTable, Episode]) -> tuple[RuleTable, Episode]:
        return move_and_learn(key_from_words(seed), learner, environment, *state)[:2]

    start = schedule.open(run.population), run.episode
    rules, episode = schedule.repeat(length, step, start, at_most=chunk_length(schedule))
    return Run(rules.close(), episode)
