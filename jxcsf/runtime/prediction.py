"""Prediction in blocks of rows, so that memory is bounded and new data does not compile."""

import functools
from collections.abc import Callable
from typing import TypeVar

import jax
import numpy as np
from jax.typing import ArrayLike

from jxcsf import xcsf
from jxcsf.runtime.executor import Executor, schedule_for
from jxcsf.xcsf import arguments

T = TypeVar("T")


def lookup(
    learner: xcsf.Learner,
    population: xcsf.Population,
    X: ArrayLike,
    *,
    schedule: xcsf.Schedule | None = None,
) -> xcsf.Lookup:
    """`xcsf.lookup` as fast as the device allows, in NumPy arrays."""
    arguments.require_rules(population)
    execute, learner = Executor(schedule or schedule_for()), learner.astype(population.dtype)
    look_up = functools.partial(
        execute, xcsf.lookup, learner, population, schedule=execute.schedule
    )
    return in_blocks(look_up, arguments.inputs(population, X))


def predict(
    learner: xcsf.Learner,
    rules: xcsf.Population | xcsf.SoftRules,
    X: ArrayLike,
    *,
    schedule: xcsf.Schedule | None = None,
) -> np.ndarray:
    """`xcsf.predict` or, for soft rules, `xcsf.soft_predict`, as fast as the device allows."""
    if isinstance(rules, xcsf.Population):
        return np.asarray(lookup(learner, rules, X, schedule=schedule).prediction)
    soft_predict = functools.partial(xcsf.soft_predict, learner, rules)
    return np.asarray(in_blocks(soft_predict, arguments.inputs(rules, X)))


def in_blocks(function: Callable[[np.ndarray], T], rows: np.ndarray) -> T:
    """Apply a compiled function of rows to a few at a time, and join the results."""
    block = 16 if len(rows) <= 128 else 1024
    results = [
        # Padding repeats real rows, because zeros might be slow or out of range.
        function(np.resize(rows[start : start + block], (block, *rows.shape[1:])))
        for start in range(0, max(len(rows), 1), block)
    ]
    return jax.tree.map(lambda *blocks: np.concatenate(blocks)[: len(rows)], *results)
