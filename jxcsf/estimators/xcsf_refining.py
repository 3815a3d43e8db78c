"""Refinement and soft prediction for the estimators, on arrays of a few sizes."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jax import Array

from jxcsf import runtime, xcsf
from jxcsf.sizes import padded_size
from jxcsf.xcsf import arguments

LEAST_ROWS = 8
"""One row in this many is held out, and refinement needs at least one."""


def hold_out(n_rows: int, rng: np.random.RandomState) -> np.ndarray:
    """A mask of the rows that decide when refinement stops."""
    if n_rows < LEAST_ROWS:
        raise ValueError(f"refinement needs {LEAST_ROWS} rows, but X has {n_rows} sample(s)")
    return rng.permutation(n_rows) < min(n_rows // LEAST_ROWS, 1024)


def soften(
    learner: xcsf.Learner, population: xcsf.Population, temperature: float
) -> xcsf.SoftRules:
    """A population's soft rules, without most of its free slots: each one costs as a rule does."""
    live = np.asarray(population.rules.live)
    kept = np.argsort(~live, kind="stable")[: padded_size(live.sum(), 64)]
    rules = jax.tree.map(lambda leaf: np.asarray(leaf)[kept], population.rules)
    return xcsf.soften(learner, replace(population, rules=rules), temperature)


def refine(
    key: Array,
    learner: xcsf.Learner,
    rules: xcsf.SoftRules,
    table: tuple[np.ndarray, np.ndarray],
    held_out: np.ndarray,
    n_steps: int,
) -> xcsf.SoftRules:
    """The rules after their best round, as judged by the held-out rows."""

    arguments.samples(rules, *table)  # Inside `jit` the values could not be checked.

    def padded(rows: np.ndarray) -> tuple[np.ndarray, ...]:
        indices = np.resize(rows, padded_size(len(rows), 256))
        return *(column[indices] for column in table), np.arange(len(indices)) < len(rows)

    training, judging = padded(np.flatnonzero(~held_out)), padded(np.flatnonzero(held_out))
    execute = runtime.Executor(xcsf.Vmapped)
    refined, losses = execute(_refine, key, learner, rules, training, judging, n_steps=n_steps)
    if not np.isfinite(losses).any():
        raise ValueError("refinement gave NaN: check that the parts have finite gradients")
    return jax.device_get(refined)


def _refine(
    key: Array,
    learner: xcsf.Learner,
    rules: xcsf.SoftRules,
    training: Any,
    judging: Any,
    n_steps: int,
) -> tuple[xcsf.SoftRules, Array]:
    return xcsf.refine(key, learner, rules, *training, n_steps=n_steps, held_out=judging)
