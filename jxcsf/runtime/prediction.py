"""Prediction in blocks of rows, so that memory is bounded and new data does not compile."""

import functools
from typing import Any

import numpy as np
from jax.typing import ArrayLike

from jxcsf import xcsf
from jxcsf.runtime import xla
from jxcsf.runtime.executor import Executor, schedule_for
from jxcsf.sizes import in_blocks
from jxcsf.xcsf import arguments, explanation

BLOCK = 256
"""Where speed matters less than a second compilation, rows always come in this number."""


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
    soft_predict = functools.partial(Executor(xcsf.Vmapped), xcsf.soft_predict, learner, rules)
    return np.asarray(in_blocks(soft_predict, arguments.inputs(rules, X)))


def votes(
    learner: xcsf.Learner, rules: xcsf.Population | xcsf.SoftRules, X: Any
) -> tuple[Any, Any]:
    """For each row and slot, the rule's share in the prediction and what it predicts alone."""
    of_block = functools.partial(Executor(xcsf.Vmapped), _votes, learner.astype(rules.dtype), rules)
    # A hard rule's say needs a matrix for every row and slot.
    block = BLOCK if isinstance(rules, xcsf.SoftRules) else 16
    return in_blocks(of_block, X.astype(rules.dtype), (block,))


def _votes(learner: xcsf.Learner, rules: Any, X: Any) -> Any:
    is_soft = isinstance(rules, xcsf.SoftRules)
    return explanation.votes(learner, xla.slots_last(rules) if is_soft else rules, X)
