"""Argument checks. Traced values have no contents to check, so they pass."""

import operator
from typing import Any

import jax
import numpy as np


def is_traced(value: Any) -> bool:
    """Whether `value` stands for an array inside `jit`, `vmap` or `grad`."""
    return isinstance(value, jax.core.Tracer)


def as_array(value: Any) -> Any:
    """A NumPy array, unless the value is traced."""
    return value if is_traced(value) else np.asarray(value)


def require_number(
    name: str,
    value: Any,
    *,
    above: float | None = None,
    at_least: float | None = None,
    at_most: float | None = None,
    below: float | None = None,
    whole: bool = False,
) -> None:
    """Raise a ValueError naming `name` unless `value` holds only finite numbers in range."""
    if is_traced(value):
        return
    limits = [
        (words, compare, limit)
        for words, compare, limit in [
            ("above", operator.gt, above),
            ("at least", operator.ge, at_least),
            ("at most", operator.le, at_most),
            ("below", operator.lt, below),
        ]
        if limit is not None
    ]
    array = np.asarray(value)
    if (
        array.dtype.kind in ("iu" if whole else "iuf")
        and np.isfinite(array).all()
        and all(compare(array, limit).all() for _, compare, limit in limits)
    ):
        return
    kind = "a whole number" if whole else "a finite number"
    span = " and".join(f" {words} {limit:,}" for words, _, limit in limits)
    raise ValueError(f"{name} must be {kind}{span}, got {value!r}")


def require_finite(name: str, array: Any) -> None:
    """Raise a ValueError naming the first element of `array` that is NaN or infinite."""
    if is_traced(array):
        return
    values = np.asarray(array)
    finite = np.isfinite(values)
    if not finite.all():
        index = np.unravel_index(np.argmin(finite), finite.shape)
        place = f"{name}[{', '.join(map(str, index))}]" if index else name
        raise ValueError(f"{name} must hold no NaN or infinity, but {place} is {values[index]}")


def require_flag(name: str, value: Any) -> None:
    """Raise a ValueError naming `name` unless `value` is true or false."""
    if not is_traced(value) and np.asarray(value).dtype != bool:
        raise ValueError(f"{name} must be True or False, got {value!r}")
