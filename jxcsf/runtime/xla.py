"""Everything that rests on the internals of XLA's CPU compiler.

None of it changes a result's meaning, and where it does not apply the plain loop runs.
"""

import functools
import re
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import jaxprs_in_params

from jxcsf.xcsf.keys import quick_branching

T = TypeVar("T")

_DISABLED_PASSES = [
    # It would lift the body out of a loop that runs once or never, and so always run it.
    "while-loop-invariant-code-motion",
    # These cost compile time, or split what one kernel does in a single pass.
    "reshape-mover",
    "small-while-loop-hoisting",
    "tree_reduction_rewriter",
]
# Library fusions cannot be part of a kernel, and in some releases they slow short sums sixfold.
NO_LIBRARY_FUSIONS = {"xla_cpu_experimental_ynn_fusion_type": ""}
# A seventh less time to compile, for a twentieth more to run.
_QUICK_TO_COMPILE = {"xla_backend_optimization_level": 1}
COMPILER_OPTIONS = {
    **NO_LIBRARY_FUSIONS,
    **_QUICK_TO_COMPILE,
    "xla_disable_hlo_passes": ",".join(_DISABLED_PASSES),
    # Proves more writes safe to do in place.
    "xla_cpu_copy_insertion_use_region_analysis": True,
}
_NEEDS_RUNTIME = re.compile(r"scatter|sort|fft|conv_general|ffi_call|.*top_k|.*callback|debug_")
_LINEAR_ALGEBRA = [value for name, value in vars(jax.lax.linalg).items() if name.endswith("_p")]


def one_kernel(function: Callable[..., T]) -> Callable[..., T]:
    """`jax.jit`, but as one piece of machine code, where XLA would dispatch each operation.

    For the small operations of a learning step, that is several times faster. The result is
    for calling from the host, not from inside a transform.
    """
    tuned = marked(function)
    return _or_plain(lambda *arguments: tuned(*arguments)[0], function)


def jit(function: Callable[..., T]) -> Callable[..., T]:
    """`jax.jit` with the options that suit sums over rules. It too is for the outermost call."""
    return _or_plain(jax.jit(function, compiler_options=NO_LIBRARY_FUSIONS), function)


def quick_jit(function: Callable[..., T]) -> Callable[..., T]:
    """`jit` for a function that runs for about as long as it takes to compile."""
    options = NO_LIBRARY_FUSIONS | _QUICK_TO_COMPILE
    return _or_plain(jax.jit(function, compiler_options=options), function)


def marked(function: Callable[..., Any]) -> Any:
    """The jitted function that `one_kernel` tries first. Its first result is the function's."""
    return jax.jit(functools.partial(_marked_call, function), compiler_options=COMPILER_OPTIONS)


def fence(values: T) -> T:
    """The same values, all computed before any is used.

    XLA otherwise repeats a read inside each write that depends on it, and then has to copy whole
    arrays to keep the old values. Some releases drop `optimization_barrier` too early for this.
    """
    return set_xla_metadata(_identity(values), inlineable="false")


@jax.custom_jvp
def slots_last(rules: T) -> T:
    """The same arrays, stored with their first axis last, and computed before any row reads them.

    XLA would otherwise compute each rule's values again for each row, from scattered memory.
    """
    stored = fence(jax.tree.map(lambda leaf: jnp.moveaxis(leaf, 0, -1), rules))
    return jax.tree.map(lambda leaf: jnp.moveaxis(leaf, -1, 0), stored)


slots_last.defjvp(lambda primals, tangents: (slots_last(*primals), *tangents))


def drawing_once(key: Array) -> Array:
    """A key for a step, whose draws are each computed before they are used.

    XLA otherwise repeats the generator inside every operation that reads one of its numbers.
    """
    return jax.random.wrap_key_data(jax.random.key_data(key), impl=_FENCED_DRAWS)


_FENCED_DRAWS = quick_branching(fence)


@jax.jit
def _identity(values: T) -> T:
    return values


def _marked_call(function: Callable[..., T], *arguments: Any) -> tuple[T, Any]:
    @jax.jit
    def kernel(*arguments: Any) -> tuple[T, Any]:
        # A kernel with an unused parameter aborts the compiler, so this uses each one.
        used = functools.reduce(lax.add, map(_first_number, jax.tree.leaves(arguments)))
        return function(*arguments), used

    if any(leaf.size == 0 for leaf in jax.tree.leaves(arguments)):
        return function(*arguments), None
    if _needs_runtime(kernel.trace(*arguments).jaxpr.jaxpr):
        return function(*arguments), None
    return set_xla_metadata(kernel(*arguments), xla_cpu_small_call="true", inlineable="false")


def _first_number(array: Array) -> Array:
    # In primitives, which trace several times faster than indexing does.
    corner = lax.slice(array, [0] * array.ndim, [1] * array.ndim)
    return lax.convert_element_type(lax.reshape(corner, ()), jnp.float32)


def _needs_runtime(jaxpr: Any) -> bool:
    """Whether some operation calls a library or the host, which a kernel cannot."""
    return any(
        _NEEDS_RUNTIME.match(equation.primitive.name)
        or equation.primitive in _LINEAR_ALGEBRA
        or any(map(_needs_runtime, jaxprs_in_params(equation.params)))
        for equation in jaxpr.eqns
    )


def _or_plain(tuned: Callable[..., T], function: Callable[..., T]) -> Callable[..., T]:
    plain = jax.jit(function)
    refused: set[Any] = set()

    def call(*arguments: Any) -> T:
        if not (refused and jax.tree.structure(arguments) in refused):
            try:
                return tuned(*arguments)
            except jax.errors.JaxRuntimeError:
                # Any fault that is not the tuning's own will come again below.
                refused.add(jax.tree.structure(arguments))
        return plain(*arguments)

    return call
