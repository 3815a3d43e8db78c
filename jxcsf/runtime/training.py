"""Training, in chunks of one shape so that new data does not compile again."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jxcsf.checks import require_number
from jxcsf.runtime.executor import Executor, map_runs
from jxcsf.runtime.loops import Loops
from jxcsf.runtime.rows import RowSource, ShuffledPasses, in_order
from jxcsf.xcsf import arguments
from jxcsf.xcsf.cycle import learn_or_skip
from jxcsf.xcsf.keys import key_from_words, seed_words
from jxcsf.xcsf.learner import MAX_STEPS, Learner
from jxcsf.xcsf.population import Population, Sample
from jxcsf.xcsf.schedule import RuleTable, Schedule

_WORK_BETWEEN_LOOKS = 3e8
"""The numbers of local models that are updated between two looks for Ctrl-C."""


def fit(
    key: Array,
    learner: Learner,
    population: Population,
    X: ArrayLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    actions: ArrayLike | None = None,
    n_steps: int | None = None,
    schedule: Schedule | None = None,
) -> Population:
    """Train a population as fast as the device allows. Call it from the host, not under `jit`.

    Args:
        actions: With several actions, the one that earned each row's target.
        n_steps: Take this many steps, in passes over the rows that are each shuffled anew. The
            order follows the population's time, so two calls equal one that is as long as both.
            By default take one step for each row in order, as `xcsf.fit` does.
        schedule: By default, the one that suits the device.
    """
    options: dict[str, Any] = {"actions": actions, "n_steps": n_steps, "schedule": schedule}
    (fitted,) = fit_many([key], learner, [population], X, y, sample_weight, **options)
    return fitted


def fit_many(
    keys: Sequence[Array] | Array,
    learner: Learner,
    populations: Sequence[Population],
    X: ArrayLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    actions: ArrayLike | None = None,
    n_steps: int | None = None,
    schedule: Schedule | None = None,
    progress: Callable[[float], Any] = lambda n_runs: None,
) -> list[Population]:
    """`fit` for independent populations of the same age, each with its key, on all cores."""
    first, *others = populations
    learner.check(first.n_inputs)
    arguments.require_room(learner, min(population.capacity for population in populations))
    arguments.require_parts(learner, first)
    start = int(first.time)
    if any(int(population.time) != start for population in others):
        raise ValueError("populations must all have taken the same number of steps")
    table = arguments.with_actions(first, arguments.samples(first, X, y, sample_weight), actions)
    if not table.weight.all():
        table = jax.tree.map(lambda column: column[table.weight > 0], table)
    if len(table.x) == 0:
        raise ValueError("X has no rows to learn from, or sample_weight is zero for all of them")
    length = len(table.x) if n_steps is None else n_steps
    require_number("n_steps", length, whole=True, at_least=0, at_most=MAX_STEPS - start)
    steps = None if n_steps is None else range(start, start + length)
    seeds = [np.asarray(seed_words(key)) for key in keys]
    return train_many(seeds, learner, populations, table, steps, None, schedule, progress)


def train_many(
    seeds: Sequence[np.ndarray] | np.ndarray,
    learner: Learner,
    populations: Sequence[Population],
    table: Sample,
    steps: range | None,
    held_out: np.ndarray | None = None,
    schedule: Schedule | None = None,
    progress: Callable[[float], Any] = lambda n_runs: None,
) -> list[Population]:
    """`fit_many`, with arguments that are already checked.

    Args:
        seeds: Two random words for each population.
        steps: Those to take of the shuffled passes over the table, or None for each row in order.
        held_out: For each population, a mask of the rows whose steps it skips in those passes.
    """
    settings = learner.astype(populations[0].dtype)
    taken = range(len(table.x)) if steps is None else steps

    def work(run: tuple[np.ndarray, Any, Population], execute: Executor) -> Population:
        seed, skipped, population = run
        rows = in_order(table, execute) if steps is None else ShuffledPasses(table, seed, skipped)
        shared = execute.share(settings)
        # An accelerator would compute a whole chunk for each short span.
        span = _span(learner, population) if execute.schedule is Loops else MAX_STEPS
        for start in range(0, len(taken), span):
            part = taken[start : start + span]
            population = train(execute, seed, shared, population, rows, part, len(taken))
            jax.block_until_ready(population.time)
        return population

    masks = [None] * len(seeds) if held_out is None else held_out
    runs = list(zip(seeds, masks, populations, strict=True))
    trained = map_runs(work, runs, schedule=schedule, progress=progress)
    if not all(np.isfinite(population.rules.fitness).all() for population in trained):
        parts = f"{type(learner.predictor).__name__} or {type(learner.error).__name__}"
        raise ValueError(f"training diverged to NaN in {parts}: try a smaller step, or scaled data")
    return trained


def train(
    execute: Executor,
    seed: np.ndarray,
    learner: Learner,
    population: Population,
    rows: RowSource,
    steps: range,
    n_steps: int,
) -> Population:
    """Take some of the steps of a run of `n_steps`, with arguments that are already checked."""
    chunk = chunk_length(execute.schedule)
    for start in steps[::chunk]:
        samples, count = rows(start, chunk), min(chunk, steps.stop - start)
        state, before = (seed, learner, population, samples), population.time
        length = execute.share(np.int32(count))
        population = execute(learn_chunk, *state, length, schedule=execute.schedule)
        if start % chunk < count:
            # Once in a chunk's worth of steps, and a call behind, so that the device stays busy
            # while progress is true and Ctrl-C acts soon.
            jax.block_until_ready(before)
        execute.advance(count / n_steps)
    return population


def chunk_length(schedule: Schedule) -> int:
    """The most steps that one compiled call takes."""
    # A loop stops where the padding starts, while an accelerator computes all of it.
    return 4096 if schedule is Loops else 250


def learn_chunk(
    seed: Array,
    learner: Learner,
    population: Population,
    samples: Sample,
    length: Array,
    *,
    schedule: Schedule,
) -> Population:
    """The function that is compiled for learning from the first `length` samples."""

    def step(i: Array, rules: RuleTable) -> RuleTable:
        sample = jax.tree.map(lambda column: column[i], samples)
        return learn_or_skip(key_from_words(seed), learner, rules, sample, predicts=False)[0]

    return schedule.repeat(length, step, schedule.open(population), at_most=len(samples.x)).close()


def _span(learner: Learner, population: Population) -> int:
    """Few enough steps that large models still answer Ctrl-C."""
    n_numbers = sum(leaf.size for leaf in jax.tree.leaves(population.rules.model))
    n_matching = 10 * math.sqrt(np.asarray(learner.population_size))  # A generous guess.
    per_step = n_matching * n_numbers / population.capacity
    return max(int(_WORK_BETWEEN_LOOKS / per_step), 16)
