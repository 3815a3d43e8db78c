"""The rows of a fit, and the folds into which they are split."""

import dataclasses
from typing import Self

import numpy as np

LEAST_ROWS = 8
"""With fewer, none can be held out."""
_LEAST_FOLDS, _LARGEST_FOLD = 16, 512
_MOST_COPIES = 4
_STRAY_DISTANCE = 10
"""In spans of a column's middle 98%."""


@dataclasses.dataclass(frozen=True)
class Rows:
    """Inputs, target vectors and weights above 0, in float64."""

    X: np.ndarray
    y: np.ndarray
    weight: np.ndarray

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, chosen: np.ndarray | slice) -> Self:
        return type(self)(self.X[chosen], self.y[chosen], self.weight[chosen])

    def __add__(self, other: Self) -> Self:
        return type(self)(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def apart_from_strays(self) -> tuple[Self, Self]:
        """Most rows, and those with an input so far out that the rest would shrink to a dot."""
        ordered = np.sort(self.at_most(10_000).X, axis=0)
        n_trimmed = len(ordered) // 100 + 1
        if len(ordered) < _LEAST_FOLDS:
            return self, self[:0]
        low, high = ordered[n_trimmed], ordered[-1 - n_trimmed]
        reach = np.where(high > low, _STRAY_DISTANCE * (high - low), np.inf)
        is_stray = ((low - reach > self.X) | (high + reach < self.X)).any(axis=1)
        # Many strays are just what the table is like.
        is_stray &= is_stray.mean() < 0.1
        return self[~is_stray], self[is_stray]

    def merged(self) -> Self:
        """Each different row once, with its copies' weight, in an order that depends on no input's.

        A copy is no further support for a rule, and must not be held out from its twin. But a
        table of little else than copies is a sample of a few cases, which new rows will repeat.
        """
        table = np.hstack([self.X, self.y])
        order = np.lexsort(table.T)
        table = table[order]
        starts = np.flatnonzero(np.r_[True, (table[1:] != table[:-1]).any(axis=1)])
        if len(self) >= _MOST_COPIES * len(starts):
            return self[order]
        weight = np.add.reduceat(self.weight[order], starts)
        return dataclasses.replace(self[order[starts]], weight=weight)

    def normalised(self) -> Self:
        """The rows with weights whose mean is 1."""
        weight = self.weight / self.weight.max()
        return dataclasses.replace(self, weight=weight / weight.mean())

    def at_most(self, n_rows: int) -> Self:
        """Rows spread evenly over the table."""
        return self[:: (len(self) - 1) // n_rows + 1]

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The weighted mean of something that each row has."""
        return np.average(values, axis=0, weights=self.weight)


def held_out_masks(n_rows: int, n_masks: int, seed: int) -> np.ndarray:
    """For each of several runs, the rows kept from it: an eighth, and at most 1,024.

    Each run shares half of its rows with the one before and half with the one after, so that
    together they learn from every row, and each row that judges has two opinions.
    """
    n_folds = max(_LEAST_FOLDS, -(-n_rows // _LARGEST_FOLD))
    folds = np.random.default_rng(seed).permutation(n_rows) % n_folds
    runs, n_used = np.arange(n_masks)[:, None], np.clip(n_masks, 2, min(_LEAST_FOLDS, n_rows))
    return (folds == runs % n_used) | (folds == (runs + 1) % n_used)
