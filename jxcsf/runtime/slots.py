"""Letting a batch hold fewer slots than N, and more as its rules need them.

A step under `Vmapped` costs the same for a free slot as for a rule, and most runs keep far fewer
distinct rules than N. A rule takes the lowest free slot, so as long as the last slot has never been
used, a run has gone exactly as it would with all of them.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax import Array

from jxcsf.pytree import pytree
from jxcsf.runtime.executor import Executor
from jxcsf.xcsf.delete import spare_slots
from jxcsf.xcsf.interaction import Run
from jxcsf.xcsf.population import Population
from jxcsf.xcsf.schedule import Vmapped

State = TypeVar("State", Population, Run)

LEAST_SLOTS = 128
_SPAN = 500
"""The steps between looks at the last slot, and so the most that are taken again."""


def narrowed(execute: Executor, state: State) -> State:
    """A new run, with the slots that it should start with."""
    if execute.schedule is not Vmapped:
        return state
    population = _population(state)
    return resize(execute, state, _sizes(population.capacity, population.n_actions)[0])


def growing(
    execute: Executor,
    take: Callable[[Executor, State, range], State],
    state: State,
    steps: range,
    n_steps: int,
    capacity: int,
) -> State:
    """`take` some of the `n_steps` of a run whose state stands for one with `capacity` slots."""
    narrow = dataclasses.replace(execute, schedule=_Narrow, advance=lambda share: None)
    sizes = _sizes(capacity, _population(state).n_actions)
    while steps and (n_slots := _population(state).capacity) < capacity:
        span = steps[:_SPAN]
        after = take(narrow, state, span)
        if np.any(execute(_has_used_last_slot, _population(after))):
            state = resize(execute, state, next(size for size in sizes if size > n_slots))
        else:
            state, steps = after, steps[_SPAN:]
            execute.advance(len(span) / n_steps)
    return take(execute, state, steps)


def resize(execute: Executor, state: State, n_slots: int) -> State:
    """Drop slots that were never used, or add more like the last, which was not."""

    def resized(node: Any) -> Any:
        is_due = isinstance(node, Population) and node.capacity != n_slots
        return execute(_resized, node, n_slots=n_slots) if is_due else node

    return jax.tree.map(resized, state, is_leaf=lambda node: isinstance(node, Population))


def _population(state: Population | Run) -> Population:
    return state.population if isinstance(state, Run) else state


def _resized(population: Population, *, n_slots: int) -> Population:
    slots = np.minimum(np.arange(n_slots), population.capacity - 1)
    rules = jax.tree.map(lambda leaf: leaf[slots], population.rules)
    return dataclasses.replace(population, rules=rules)


def _sizes(capacity: int, n_actions: int) -> list[int]:
    """Each size compiles, so there are at most two below `capacity`."""
    least = max(LEAST_SLOTS, 2 * spare_slots(n_actions))
    return [size for size in (capacity // 4, capacity // 2) if size >= least] + [capacity]


def _has_used_last_slot(population: Population) -> Array:
    # An id outlives its rule, and only the first slot ever holds the id 0.
    return population.rules.id[-1] != 0


@pytree
class _Narrow(Vmapped):
    @property
    def room(self) -> int:
        """Slots are added as they are needed, so N alone limits the copies."""
        return np.iinfo(np.int32).max
