"""The random number generator of a run.

Steps draw from Philox, which is a few multiplications. JAX's default generator would cost more
than the rest of a small step.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def seed_words(key: Array) -> Array:
    """Two random words from a key of any kind. Unlike a key, they are a plain array."""
    return jax.random.bits(key, (2,), jnp.uint32)


def key_from_words(words: ArrayLike) -> Array:
    """The Philox key that two words make."""
    return jax.random.wrap_key_data(jnp.asarray(words), impl="philox4x32")
