"""Where JAX computes, unless it is told otherwise."""

from typing import Any

import jax


def default_device() -> Any:
    """The device on which JAX would put a new array."""
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    return chosen if isinstance(chosen, jax.Device) else jax.local_devices(backend=chosen)[0]
