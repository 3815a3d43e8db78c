"""Target functions on the unit cube, each written for one input vector."""

import jax.numpy as jnp
from jax import Array


def f_p(x: Array) -> Array:
    """The cubic of Loiacono et al.'s Table 1."""
    return 1 + x[0] + x[0] ** 2 + x[0] ** 3


def f_s3(x: Array) -> Array:
    """The sum of three sines, from the same table."""
    return sum(jnp.sin(2 * jnp.pi * k * x[0]) for k in (1, 2, 3))  # type: ignore[return-value]


def f_s4(x: Array) -> Array:
    """The sum of four sines, from the same table."""
    return f_s3(x) + jnp.sin(8 * jnp.pi * x[0])


def f_abs(x: Array) -> Array:
    """The function with corners, from the same table."""
    angle = 2 * jnp.pi * x[0]
    return jnp.abs(jnp.sin(angle) + jnp.abs(jnp.cos(angle)))


def sine_in_sine(x: Array, m: float = 4) -> Array:
    """A curved wave in two inputs (Butz, Lanzi and Wilson 2008)."""
    return jnp.sin(m * jnp.pi * (x[0] + jnp.sin(jnp.pi * x[1])))


def crossed_ridge(x: Array) -> Array:
    """Two ridges and a bump, in two inputs (Butz, Lanzi and Wilson 2008)."""
    u, v = jnp.square(2 * x[:2] - 1)
    return jnp.max(jnp.stack([jnp.exp(-10 * u), jnp.exp(-50 * v), 1.25 * jnp.exp(-5 * (u + v))]))


def oblique_sine(x: Array, m: float = 2) -> Array:
    """A wave along the diagonal of any number of inputs (Butz, Lanzi and Wilson 2008)."""
    return jnp.sin(m * jnp.pi * x.sum())
