"""XCSF as an experiment."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jxcsf import xcsf
from jxcsf.checks import require_number
from jxcsf.pytree import pytree, static
from jxcsf.runtime import Executor
from jxcsf.runtime.slots import growing, narrowed, resize
from jxcsf.runtime.training import train
from jxcsf.sweep.experiment import Footprint, Record
from jxcsf.sweep.tasks import Function, Table
from jxcsf.xcsf import arguments
from jxcsf.xcsf.keys import seed_words
from jxcsf.xcsf.learner import MAX_STEPS

WORKING_COPIES = 8
"""Of a population, while it trains. XLA's plan for a batch on a CPU holds a little over 4."""
_ROWS_AT_ONCE = 8
"""Of the test rows, in a batch. Each takes memory for every slot of every run."""


@pytree
class Approximation:
    """Train a learner on a task, and measure it on the task's test rows as it goes.

    The metrics are `rmse`, `macroclassifiers`, `generality` (the fitness-weighted share of rows
    that a rule matches) and `unmatched` (the share of rows that no rule matches). Runs are in
    float32, or in float64 where JAX has that enabled and the task's inputs are float64.
    """

    learner: xcsf.Learner
    task: Function | Table
    n_steps: int = 10_000
    n_checkpoints: int = 20
    """The number of evenly spaced points on the learning curve. It does not change the run."""

    @classmethod
    def prepare(cls, settings: Sequence[Self]) -> Sequence["_Training"]:
        tasks: dict[tuple[int, ...], _TestedTask] = {}
        prepared = [setting._checked(tasks) for setting in settings]
        # One capacity for all makes the population size just another number.
        largest = max(int(np.asarray(training.learner.population_size)) for training in prepared)
        return [replace(training, capacity=xcsf.capacity_for(largest)) for training in prepared]

    def _checked(self, tasks: dict[tuple[int, ...], "_TestedTask"]) -> "_Training":
        if not isinstance(self.learner, xcsf.Learner):
            raise ValueError(f"learner must be an xcsf.Learner, got {self.learner!r}")
        if not isinstance(self.task, Function | Table):
            raise ValueError(f"task must be a Function or a Table, got {self.task!r}")
        require_number("n_steps", self.n_steps, whole=True, at_least=1, at_most=MAX_STEPS)
        require_number("n_checkpoints", self.n_checkpoints, whole=True, at_least=1)
        # A grid copies the task, and copies with the same contents can share a batch.
        contents = tuple(map(id, vars(self.task).values()))
        if contents not in tasks:
            tasks[contents] = _TestedTask(self.task, *self.task.test_rows())
        tested = tasks[contents]
        n_inputs, _, dtype = arguments.describe(tested.X, tested.y)
        self.learner.check(n_inputs)
        n_checkpoints = min(self.n_checkpoints, self.n_steps)
        return _Training(self.learner.astype(dtype), tested, self.n_steps, n_checkpoints)


@dataclass(frozen=True, eq=False)
class _TestedTask:
    task: Function | Table
    X: np.ndarray
    y: np.ndarray


@pytree
class _Training:
    learner: xcsf.Learner
    tested: _TestedTask = static()
    n_steps: int = static()
    n_checkpoints: int = static()
    capacity: int = static(default=0)

    def footprint(self) -> Footprint:
        X, y = self.tested.X, self.tested.y
        init = functools.partial(xcsf.init, self.learner, X, y, capacity=self.capacity)
        state = sum(a.size * a.dtype.itemsize for a in jax.tree.leaves(jax.eval_shape(init)))
        rows = 8 * (X.size + y.size) + self.tested.task.bytes_per_run
        return Footprint(WORKING_COPIES * state + rows, 5 * 4 * self.n_checkpoints, state)

    def run(self, key: Array, execute: Executor) -> Record:
        learner, X, y = execute.place(
            (self.learner, *execute.share((self.tested.X, self.tested.y)))
        )
        seed = np.asarray(execute(seed_words, key))
        population = execute(xcsf.init, learner, X, y, capacity=self.capacity)
        rows = self.tested.task.rows(execute, seed, population)
        population = narrowed(execute, population)

        def take(execute: Executor, population: xcsf.Population, steps: range) -> xcsf.Population:
            return train(execute, seed, learner, population, rows, steps, self.n_steps)

        marks = [self.n_steps * i // self.n_checkpoints for i in range(self.n_checkpoints + 1)]
        points = []
        for start, stop in itertools.pairwise(marks):
            steps = range(start, stop)
            population = growing(execute, take, population, steps, self.n_steps, self.capacity)
            points.append(execute(_measure, learner, population, X, y, schedule=execute.schedule))
        return Record.of_checkpoints(points, resize(execute, population, self.capacity))


def _measure(
    learner: xcsf.Learner,
    population: xcsf.Population,
    X: Array,
    y: Array,
    *,
    schedule: xcsf.Schedule,
) -> dict[str, Array]:
    look_up = functools.partial(xcsf.lookup, learner, population, schedule=schedule)
    if schedule is xcsf.Vmapped:
        found = jax.lax.map(lambda x: look_up(x[None]), X, batch_size=_ROWS_AT_ONCE)
        found = jax.tree.map(lambda column: column[:, 0], found)
    else:
        found = look_up(X)
    return {
        "step": population.time,
        "rmse": jnp.sqrt(jnp.square(found.prediction - y.astype(population.dtype)).mean()),
        "macroclassifiers": population.n_rules,
        "generality": found.generality.mean(),
        "unmatched": (found.n_matching == 0).mean(dtype=population.dtype),
    }
