"""Acting on one observation at a time, for an environment that stays on the host."""

import contextlib

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jxcsf.runtime.executor import Executor
from jxcsf.runtime.loops import Loops
from jxcsf.runtime.packing import Packed
from jxcsf.xcsf.actions import Choice, choose_action, prediction_array
from jxcsf.xcsf.keys import key_from_words, world_key
from jxcsf.xcsf.learner import Learner
from jxcsf.xcsf.population import Population
from jxcsf.xcsf.schedule import Schedule


def on_cpu() -> contextlib.AbstractContextManager:
    """Compute on the CPU, if JAX has one. A trip to an accelerator takes longer than an answer."""
    try:
        return jax.default_device(jax.local_devices(backend="cpu")[0])
    except RuntimeError:
        return contextlib.nullcontext()


class Actor:
    """A population that stays as it is, made ready to answer quickly on the CPU."""

    def __init__(self, seed: np.ndarray, learner: Learner, population: Population) -> None:
        execute, packed = Executor(Loops), _open(seed, learner, population)
        self._dtype = population.dtype
        self._choose = execute.bind(_choose, packed, schedule=Loops)
        self._payoffs = execute.bind(_payoffs, packed, schedule=Loops)

    def choose(self, x: np.ndarray, step: int, last: Choice) -> Choice:
        """`choose_action`, whose randomness comes from the seed and `step`."""
        if last.steps_left:
            return last.held()
        return Choice(*np.asarray(self._choose(x.astype(self._dtype), np.int32(step))).tolist())

    def payoffs(self, x: np.ndarray) -> np.ndarray:
        """The prediction array."""
        return np.asarray(self._payoffs(x.astype(self._dtype)))


@jax.jit
def _open(seed: Array, learner: Learner, population: Population) -> Packed:
    return Packed.of((seed, learner.astype(population.dtype), Loops.open(population)))


def _choose(packed: Packed, x: Array, step: Array, *, schedule: Schedule) -> Array:
    seed, learner, rules = packed.unpack()
    choice = choose_action(world_key(key_from_words(seed), step), learner, rules, x, Choice.none())
    return jnp.stack([choice.action, choice.steps_left])


def _payoffs(packed: Packed, x: Array, *, schedule: Schedule) -> Array:
    _, learner, rules = packed.unpack()
    return prediction_array(learner, rules, x)
