"""Training, in chunks of one shape so that new data does not compile again."""

from collections.abc import Callable, Sequence
from dataclasses import replace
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
from jxcsf.xcsf.cycle import learn_each
from jxcsf.xcsf.keys import key_from_words, seed_words
from jxcsf.xcsf.learner import MAX_STEPS, Learner
from jxcsf.xcsf.population import Population, Sample
from jxcsf.xcsf.schedule import Schedule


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
    first = populations[0]
    learner.check(first.n_inputs)
    arguments.require_room(learner, min(population.capacity for population in populations))
    arguments.require_parts(learner, first)
    start = int(first.time)
    if any(population.time != start for population in populations):
        raise ValueError("populations must all have taken the same number of steps")
    table = arguments.with_actions(first, arguments.samples(first, X, y, sample_weight), actions)
    if not table.weight.all():
        table = jax.tree.map(lambda column: column[table.weight > 0], table)
    if len(table.x) == 0:
        raise ValueError("X has no rows to learn from, or sample_weight is zero for all of them")
    length = len(table.x) if n_steps is None else n_steps
    require_number("n_steps", length, whole=True, at_least=0, at_most=MAX_STEPS - start)
    learner = learner.astype(first.dtype)

    def work(run: tuple[np.ndarray, Population], execute: Executor) -> Population:
        seed, population = run
        rows = (
            in_order(table, start, execute.batch_shape)
            if n_steps is None
            else ShuffledPasses(table, seed)
        )
        steps = range(start, start + length)
        return train(execute, seed, execute.share(learner), population, rows, steps, length)

    runs = [(np.asarray(seed_words(key)), p) for key, p in zip(keys, populations, strict=True)]
    return require_converged(learner, map_runs(work, runs, schedule=schedule, progress=progress))


def require_converged(learner: Learner, populations: list[Population]) -> list[Population]:
    """The populations, unless training has filled one with NaN."""
    if not all(np.isfinite(population.rules.fitness).all() for population in populations):
        parts = f"{type(learner.predictor).__name__} or {type(learner.error).__name__}"
        raise ValueError(f"training diverged to NaN in {parts}: try a smaller step, or scaled data")
    return populations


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
        if count < chunk:
            weight: Any = np.where(np.arange(chunk) < count, samples.weight, 0)
            samples = replace(samples, weight=weight)
        # Waiting keeps the queue short, so progress is true and Ctrl-C acts at once.
        jax.block_until_ready(population.time)
        population = execute(
            learn_chunk, seed, learner, population, samples, schedule=execute.schedule
        )
        execute.advance(count / n_steps)
    return population


def chunk_length(schedule: Schedule) -> int:
    """The steps that one compiled call takes."""
    # A loop skips padding for next to nothing, while an accelerator computes all of it.
    return 4096 if schedule is Loops else 250


def learn_chunk(
    seed: Array, learner: Learner, population: Population, samples: Sample, *, schedule: Schedule
) -> Population:
    """The function that is compiled for training."""
    rules, _ = learn_each(
        key_from_words(seed), learner, schedule.open(population), samples, predicts=False
    )
    return rules.close()
