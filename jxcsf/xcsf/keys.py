"""The random number generator of a run.

Steps draw from Philox, which is a few multiplications. JAX's default generator would cost more
than the rest of a small step.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


@jax.jit
def seed_words(key: Array) -> Array:
    """Two random words from a key of any kind. Unlike a key, they are a plain array."""
    return jax.random.bits(key, (2,), jnp.uint32)


def key_from_words(words: ArrayLike) -> Array:
    """The Philox key that two words make."""
    return jax.random.wrap_key_data(jnp.asarray(words), impl="philox4x32")


def world_key(key: Array, step: Array) -> Array:
    """The key for what happens outside the population at a step, such as drawing a sample."""
    # The learner folds in its steps from 1, which leaves 0 for the world.
    return jax.random.fold_in(jax.random.fold_in(key, 0), step)
