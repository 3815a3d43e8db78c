"""Prediction in blocks of rows, so that memory is bounded and new data does not compile."""

import functools

import numpy as np
from jax.typing import ArrayLike

from jxcsf import xcsf
from jxcsf.runtime.executor import Executor, schedule_for
from jxcsf.sizes import in_blocks
from jxcsf.xcsf import arguments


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
