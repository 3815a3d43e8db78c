"""Acting on one observation at a time, for an environment that stays on the host."""

import contextlib
import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jxcsf.pytree import pytree, static
from jxcsf.runtime import xla
from jxcsf.runtime.loops import Loops
from jxcsf.xcsf.actions import Choice, choose_action, prediction_array
from jxcsf.xcsf.keys import key_from_words, world_key
from jxcsf.xcsf.learner import Learner
from jxcsf.xcsf.population import Population


def on_cpu() -> contextlib.AbstractContextManager:
    """Compute on the CPU, if JAX has one. A trip to an accelerator takes longer than an answer."""
    try:
        return jax.default_device(jax.local_devices(backend="cpu")[0])
    except RuntimeError:
        return contextlib.nullcontext()


class Actor:
    """A population that stays as it is, made ready to answer quickly on the CPU."""

    def __init__(self, seed: np.ndarray, learner: Learner, population: Population) -> None:
        self._dtype, self._packed = population.dtype, _open(seed, learner, population)

    def choose(self, x: np.ndarray, step: int, last: Choice) -> Choice:
        """`choose_action`, whose randomness comes from the seed and `step`."""
        counters = np.array([step, last.action, last.steps_left], np.int32)
        return Choice(*np.asarray(_choose(self._packed, x.astype(self._dtype), counters)).tolist())

    def payoffs(self, x: np.ndarray) -> np.ndarray:
        """The prediction array."""
        return np.asarray(_payoffs(self._packed, x.astype(self._dtype)))


@pytree
class _Packed:
    """A pytree as one array for each dtype. Handing XLA dozens would cost more than an answer."""

    arrays: dict[str, Array]
    structure: Any = static()
    forms: tuple[tuple[str, tuple[int, ...]], ...] = static()

    @classmethod
    def of(cls, tree: Any) -> Self:
        leaves, structure = jax.tree.flatten(tree)
        forms = tuple((leaf.dtype.name, leaf.shape) for leaf in leaves)
        arrays = {
            dtype: jnp.concatenate([leaf.ravel() for leaf in leaves if leaf.dtype == dtype])
            for dtype in dict(forms)
        }
        return cls(arrays, structure, forms)

    def unpack(self) -> Any:
        leaves, taken = [], dict.fromkeys(self.arrays, 0)
        for dtype, shape in self.forms:
            start, taken[dtype] = taken[dtype], taken[dtype] + math.prod(shape)
            leaves.append(self.arrays[dtype][start : taken[dtype]].reshape(shape))
        return jax.tree.unflatten(self.structure, leaves)


@jax.jit
def _open(seed: Array, learner: Learner, population: Population) -> _Packed:
    return _Packed.of((seed, learner.astype(population.dtype), Loops.open(population)))


@xla.one_kernel
def _choose(packed: _Packed, x: Array, counters: Array) -> Array:
    seed, learner, rules = packed.unpack()
    step, *last = counters
    choice = choose_action(world_key(key_from_words(seed), step), learner, rules, x, Choice(*last))
    return jnp.stack([choice.action, choice.steps_left])


@xla.one_kernel
def _payoffs(packed: _Packed, x: Array) -> Array:
    _, learner, rules = packed.unpack()
    return prediction_array(learner, rules, x)
