"""Frozen dataclasses that are pytrees, and operations on all of their leaves."""

import dataclasses
from typing import Any, TypeVar, dataclass_transform

import jax
import jax.numpy as jnp

T = TypeVar("T")


def static(**options: Any) -> Any:
    """A field that fixes a shape or a code path, so that changing it compiles again."""
    return dataclasses.field(metadata={"static": True}, **options)


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field, static))
def pytree(cls: type[T]) -> type[T]:
    """Make a class a frozen dataclass whose fields are leaves, unless they are `static`."""
    return jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True)(cls))


def equal(tree: Any, other: Any) -> jax.Array:
    """Whether two pytrees of one form hold the same values."""
    return jnp.stack(jax.tree.leaves(jax.tree.map(jnp.array_equal, tree, other))).all()


def no_change(tree: Any) -> Any:
    """Zeros for the leaves that have gradients, and None for counters and flags."""
    return jax.tree.map(
        lambda leaf: jnp.zeros_like(leaf) if jnp.issubdtype(leaf.dtype, jnp.floating) else None,
        tree,
    )


def nudge(tree: T, change: Any, unit: float) -> T:
    """Add `unit` times a change that has the form of `no_change(tree)`."""
    return jax.tree.map(
        lambda leaf, step: leaf if step is None else leaf + unit * step, tree, change
    )
