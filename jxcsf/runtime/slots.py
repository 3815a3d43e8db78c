"""Letting a batch hold fewer slots than N, and more as its rules need them.

A step under `Vmapped` costs the same for a free slot as for a rule, and most runs keep far fewer
distinct rules than N. A rule takes the lowest free slot, so as long as the last slot has never been
used, a run has gone exactly as it would with all of them.
"""

import dataclasses

import jax
import numpy as np
from jax import Array

from jxcsf.pytree import pytree
from jxcsf.runtime.executor import Executor
from jxcsf.runtime.rows import RowSource
from jxcsf.runtime.training import train
from jxcsf.xcsf.learner import Learner
from jxcsf.xcsf.population import Population
from jxcsf.xcsf.schedule import Vmapped

LEAST_SLOTS = 128
_SPAN = 500
"""The steps between looks at the last slot, and so the most that are taken again."""


def first_slots(execute: Executor, capacity: int) -> int:
    """The slots to start with. Each size compiles, so there are at most two below `capacity`."""
    return _sizes(capacity)[0] if execute.schedule is Vmapped else capacity


def train_and_grow(
    execute: Executor,
    seed: np.ndarray,
    learner: Learner,
    population: Population,
    rows: RowSource,
    steps: range,
    n_steps: int,
    capacity: int,
) -> Population:
    """`train` a population that stands for one with `capacity` slots, of which the rest are new."""
    narrow = dataclasses.replace(execute, schedule=_Narrow, advance=lambda share: None)
    while steps and population.capacity < capacity:
        span = steps[:_SPAN]
        trained = train(narrow, seed, learner, population, rows, span, n_steps)
        if np.any(execute(_has_used_last_slot, trained)):
            larger = next(size for size in _sizes(capacity) if size > population.capacity)
            population = resize(execute, population, larger)
        else:
            population, steps = trained, steps[_SPAN:]
            execute.advance(len(span) / n_steps)
    return train(execute, seed, learner, population, rows, steps, n_steps)


def resize(execute: Executor, population: Population, n_slots: int) -> Population:
    """Drop slots that were never used, or add more like the last, which was not."""
    if population.capacity == n_slots:
        return population
    return execute(_resized, population, n_slots=n_slots)


def _resized(population: Population, *, n_slots: int) -> Population:
    slots = np.minimum(np.arange(n_slots), population.capacity - 1)
    rules = jax.tree.map(lambda leaf: leaf[slots], population.rules)
    return dataclasses.replace(population, rules=rules)


def _sizes(capacity: int) -> list[int]:
    return [size for size in (capacity // 4, capacity // 2) if size >= LEAST_SLOTS] + [capacity]


def _has_used_last_slot(population: Population) -> Array:
    # An id outlives its rule, and only the first slot ever holds the id 0.
    return population.rules.id[-1] != 0


@pytree
class _Narrow(Vmapped):
    @property
    def room(self) -> int:
        """Slots are added as they are needed, so N alone limits the copies."""
        return np.iinfo(np.int32).max
