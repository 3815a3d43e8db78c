"""Running the same host code for one run on a core, or for a batch of runs on an accelerator."""

import dataclasses
import functools
import os
import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jxcsf.runtime import xla
from jxcsf.runtime.loops import Loops
from jxcsf.xcsf.schedule import Schedule, Vmapped

T = TypeVar("T")

BATCH_SIZE = 512

_compile_lock = threading.Lock()


def default_device() -> Any:
    """The device on which JAX would put a new array."""
    return jax.device_put(np.int32(0)).device


def schedule_for(device: Any = None) -> Schedule:
    """`Loops` for a CPU and `Vmapped` for anything else. The default is JAX's default device."""
    return Loops if (device or default_device()).platform == "cpu" else Vmapped


@dataclasses.dataclass(frozen=True)
class Executor:
    """Compiles and calls pure functions that are written for one run.

    With a `batch_shape` of `(n,)`, every argument and result has a leading axis of n runs.
    Compilations are cached by function, so pass functions that are defined once.
    """

    schedule: Schedule
    batch_shape: tuple[int, ...] = ()
    advance: Callable[[float], None] = lambda share: None
    """Reports that a further share of the work is done. It raises if the work is cancelled."""

    def __call__(self, function: Callable[..., T], /, *arguments: Any, **static: Hashable) -> T:
        """Call a compiled function. Keyword arguments are static.

        A function that is given `schedule=executor.schedule` is compiled as suits that schedule.
        """
        # Threads that start together must get the same function, or each would compile its own.
        with _compile_lock:
            compiled = _compile(function, bool(self.batch_shape), **static)
        return compiled(*arguments)

    def share(self, tree: T) -> T:
        """Arrays that are the same for every run, as arguments."""
        if not self.batch_shape:
            return tree
        return jax.tree.map(
            lambda leaf: jnp.broadcast_to(leaf, self.batch_shape + np.shape(leaf)), tree
        )


def map_runs(
    work: Callable[[Any, Executor], T],
    runs: Sequence[Any],
    *,
    schedule: Schedule | None = None,
    batch_size: int = BATCH_SIZE,
    progress: Callable[[float], Any] = lambda n_runs: None,
) -> list[T]:
    """`[work(run, executor) for run in runs]`, on all of the device.

    Under `Loops` each core takes one run at a time. Under `Vmapped`, runs with the same pytree
    structure are stacked, so `work` must leave its arrays to the executor or allow for the batch.

    Args:
        progress: Called with the number of runs, which may be a fraction, done since last time.
    """
    schedule = schedule or schedule_for()
    if schedule is Vmapped:
        return _in_batches(work, runs, batch_size, progress)
    return _in_threads(work, runs, schedule, progress)


def n_cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.lru_cache(maxsize=256)
def _compile(function: Callable, batched: bool, /, **static: Hashable) -> Callable:
    function = functools.partial(function, **static)
    if static.get("schedule") is Loops:
        return xla.one_kernel(function)
    return xla.jit(jax.vmap(function) if batched else function)


def _in_threads(work: Callable, runs: Sequence, schedule: Schedule, progress: Callable) -> list:
    # These settings belong to a thread, so each worker has to take them on.
    x64, device = jax.config.jax_enable_x64, default_device()  # type: ignore[attr-defined]
    cancelled, reporting = threading.Event(), threading.Lock()

    def advance(share: float) -> None:
        if cancelled.is_set():
            raise CancelledError
        with reporting:
            progress(share)

    def perform(run: Any) -> Any:
        with jax.enable_x64(x64), jax.default_device(device):
            return jax.block_until_ready(work(run, Executor(schedule, (), advance)))

    if len(runs) == 1:
        return [perform(runs[0])]
    # Taking the groups in turn lets the cores start on different compilations.
    turns = sorted((turn, i) for group in _groups(runs) for turn, i in enumerate(group))
    with ThreadPoolExecutor(n_cores()) as pool:
        try:
            results = dict(pool.map(lambda turn: (turn[1], perform(runs[turn[1]])), turns))
        finally:
            cancelled.set()
            pool.shutdown(cancel_futures=True)
    return [results[i] for i in range(len(runs))]


def _in_batches(work: Callable, runs: Sequence, batch_size: int, progress: Callable) -> list:
    results = {}
    for group in _groups(runs):
        batches = np.array_split(group, -(-len(group) // batch_size))
        width = len(batches[0])
        for batch in batches:
            # A short batch repeats a run, so that it needs no compilation of its own.
            stacked = jax.tree.map(
                lambda *leaves: np.stack(leaves), *(runs[i] for i in np.resize(batch, width))
            )
            advance = functools.partial(lambda n_runs, share: progress(n_runs * share), len(batch))
            outcome = jax.device_get(work(stacked, Executor(Vmapped, (width,), advance)))
            for position, i in enumerate(batch):
                results[i] = jax.tree.map(lambda leaf, at=position: leaf[at], outcome)
    return [results[i] for i in range(len(runs))]


def _groups(runs: Sequence) -> list[list[int]]:
    """The indices of the runs, grouped by what would be compiled for them."""
    groups: dict[Any, list[int]] = {}
    for i, run in enumerate(runs):
        leaves, structure = jax.tree.flatten(run)
        groups.setdefault((structure, *map(np.shape, leaves)), []).append(i)
    return list(groups.values())
