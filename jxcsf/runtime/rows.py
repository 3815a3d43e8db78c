"""Feeding a table of any length to functions that are compiled for a fixed number of rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jxcsf.runtime.executor import Executor
from jxcsf.xcsf.population import Sample

RowSource = Callable[[int, int], Sample]
"""Gives the samples for `count` steps from step `start`, with the executor's batch shape."""

_SHUFFLED_AT_ONCE = 4096
_CHUNKS_AHEAD = 3


def in_order(table: Sample, execute: Executor) -> RowSource:
    """A table's rows as they stand, and zeros after its end."""

    def rows(start: int, count: int) -> Sample:
        def cut(column: np.ndarray) -> np.ndarray:
            part = column[start : start + count]
            padded = np.zeros((count, *part.shape[1:]), part.dtype)
            padded[: len(part)] = part
            return padded

        return execute.share(jax.tree.map(cut, table))

    return rows


def reading_ahead(source: RowSource) -> RowSource:
    """For one run and a costly source: rows that a short chunk left unused serve the next ones."""
    first, block = 0, None

    def rows(start: int, count: int) -> Sample:
        nonlocal first, block
        if block is None or not first <= start <= first + len(block.x) - count:
            first, block = start, jax.device_get(source(start, _CHUNKS_AHEAD * count))
        return jax.tree.map(lambda column: column[start - first :][:count], block)

    return rows


class ShuffledPasses:
    """Passes over a table, each in a new order that depends on the seed and the step alone.

    Args:
        seeds: Words of entropy, with the executor's batch shape in front.
        skipped: For each seed, a mask of the rows that come with a weight of 0.
    """

    def __init__(self, table: Sample, seeds: np.ndarray, skipped: np.ndarray | None = None) -> None:
        self._table, self._seeds, self._skipped = table, seeds, skipped
        n_rows = len(table.x)
        # Short tables are shuffled several passes at a time, as seeding costs more than they do.
        self._passes = np.tile(
            np.arange(n_rows, dtype=np.int32), (_SHUFFLED_AT_ONCE // n_rows + 1, 1)
        )
        self._latest = (-1, self._passes)

    def __call__(self, start: int, count: int) -> Sample:
        pieces, step = [], start
        while step < start + count:
            round_, offset = divmod(step, self._passes.size)
            pieces.append(self._order(round_)[..., offset : offset + start + count - step])
            step += pieces[-1].shape[-1]
        drawn = np.concatenate(pieces, axis=-1)
        samples = jax.tree.map(lambda column: column.take(drawn, axis=0, mode="clip"), self._table)
        if self._skipped is None:
            return samples
        weight: Any = np.where(np.take_along_axis(self._skipped, drawn, -1), 0, samples.weight)
        return replace(samples, weight=weight)

    def _order(self, round_: int) -> np.ndarray:
        def shuffle(seed: np.ndarray) -> np.ndarray:
            return np.random.default_rng([*seed, round_]).permuted(self._passes, axis=1).ravel()

        if self._latest[0] != round_:
            self._latest = (round_, np.apply_along_axis(shuffle, -1, self._seeds))
        return self._latest[1]
