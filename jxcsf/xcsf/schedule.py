"""How "do this to these rules" is carried out.

The algorithm is written once, as functions of one rule, against the operations of `RuleTable`.
A schedule is a subclass: `Vmapped` here, and the CPU's loops in `jxcsf.runtime`.
"""

import abc
import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from jxcsf.device import default_device
from jxcsf.pytree import pytree
from jxcsf.xcsf.keys import STEP_KEYS
from jxcsf.xcsf.population import Population, Rule, Sample

S = TypeVar("S")
T = TypeVar("T")

_MOST_UNROLLED = 4

RuleSet = Any
"""Some of a table's rules, such as a match set. Its form belongs to the schedule."""


@pytree
class RuleTable(abc.ABC):
    """A population, opened for a schedule to work on."""

    population: Population

    @classmethod
    @abc.abstractmethod
    def open(cls, population: Population) -> Self:
        """Lay a population out for this schedule."""

    @abc.abstractmethod
    def close(self) -> Population:
        """Undo `open`."""

    @abc.abstractmethod
    def read(self, slot: Array) -> Rule:
        """The rule in a slot."""

    @abc.abstractmethod
    def edit(self, slot: Array, change: Callable[[Rule], Rule]) -> Self:
        """Change the rule in a slot."""

    @abc.abstractmethod
    def claim(self, members: RuleSet) -> tuple[Self, RuleSet, Array]:
        """Find the first free slot, and add it to a set."""

    @abc.abstractmethod
    def select(self, test: Callable[[Rule], Array], members: RuleSet = None) -> RuleSet:
        """The live rules of a set, or of the whole population, that pass a test."""

    @abc.abstractmethod
    def count(self, members: RuleSet) -> Array:
        """The number of rules in a set."""

    @abc.abstractmethod
    def update(self, change: Callable[[Rule], Rule], members: RuleSet) -> Self:
        """Change every rule in a set."""

    @abc.abstractmethod
    def total(self, term: Callable[[Rule], T], members: RuleSet = None) -> T:
        """Sum a pytree over the live rules of a set, or of the whole population."""

    @abc.abstractmethod
    def best(self, score: Callable[[Rule], Array], members: RuleSet) -> tuple[Array, Array]:
        """The first slot of a set with the highest score, and that score.

        Scores may be arrays, for several contests at once. A free slot scores minus infinity.
        """

    @abc.abstractmethod
    def roulette(
        self, weight: Callable[[Rule], Array], spin: Array, members: RuleSet = None
    ) -> Array:
        """The slot at which the running sum of weights passes `spin` times their total."""

    @staticmethod
    @abc.abstractmethod
    def repeat(count: Array, body: Callable[[Array, T], T], state: T, *, at_most: int) -> T:
        """Apply `body(i, state)` for i below both `count` and `at_most`.

        A table that `body` changes must come to it in `state`.
        """

    @staticmethod
    @abc.abstractmethod
    def for_rows(function: Callable[[Array], T], X: Array) -> T:
        """Apply a function that reads the table to each row, and stack the results."""

    @staticmethod
    def for_samples(
        visit: Callable[[S, Sample], tuple[S, T]], state: S, samples: Sample
    ) -> tuple[S, T]:
        """`lax.scan` over samples. `visit` ignores those of weight 0."""
        return lax.scan(visit, state, samples)

    def settle(self, value: T) -> tuple[Self, T]:
        """Finish reading `value` before the table next changes, so that it can change in place."""
        return self, value

    @staticmethod
    def own_key(key: Array) -> Array:
        """A run's key in the form that steps use. Every schedule's gives the same numbers."""
        return jax.random.wrap_key_data(jax.random.key_data(key), impl=STEP_KEYS)

    def when(self, needed: Array, action: Callable[[T], T], state: T) -> T:
        """Apply `action` only if it is needed."""
        count = needed.astype(jnp.int32)
        return self.repeat(count, lambda _, state: action(state), state, at_most=1)

    def insert(self, rule: Rule, members: RuleSet) -> tuple[Self, RuleSet]:
        """Put a new rule into the population and into a set."""
        rule = replace(rule, id=self.population.n_born, timestamp=self.time)
        table, members, slot = self.claim(members)
        return table.edit(slot, lambda _: rule)._with(n_born=rule.id + 1), members

    def add_copies(self, slot: Array, count: Array | int) -> Self:
        """Raise or lower a rule's numerosity."""
        return self.edit(slot, lambda rule: replace(rule, numerosity=rule.numerosity + count))

    def tick(self) -> Self:
        """Count a step."""
        return self._with(time=self.time + 1)

    @property
    def time(self) -> Array:
        return self.population.time

    @property
    def room(self) -> int:
        """The most copies that the table can hold, if each is a rule of its own."""
        return self.population.capacity

    def _with(self, **changes: Any) -> Self:
        return replace(self, population=replace(self.population, **changes))


Schedule = type[RuleTable]


@pytree
class Vmapped(RuleTable):
    """Every operation runs on all slots under a mask, with no branch or loop that depends on data.

    That suits accelerators, and composes with `vmap` and `grad`. A set is a mask of slots.
    """

    active: Any = True
    """False within a step that is not due. Its writes are masked, so no old copy need be kept."""

    @classmethod
    def open(cls, population: Population) -> Self:
        return cls(population)

    def close(self) -> Population:
        return self.population

    def read(self, slot: Array) -> Rule:
        return jax.tree.map(
            lambda leaf: jnp.take(leaf, slot, 0, mode="clip"), self.population.rules
        )

    def edit(self, slot: Array, change: Callable[[Rule], Rule]) -> Self:
        # A masked write fuses with its neighbours, where a scatter would be a kernel of its own.
        return self.update(change, self._slots == slot)

    def claim(self, members: Array) -> tuple[Self, Array, Array]:
        slot = lax.argmin(self.population.rules.live, 0, jnp.int32)
        return self, members | (self._slots == slot), slot

    def select(self, test: Callable[[Rule], Array], members: Array | None = None) -> Array:
        passed = jax.vmap(lambda rule: rule.live & test(rule))(self.population.rules)
        return passed if members is None else passed & members

    def count(self, members: Array) -> Array:
        return members.sum(dtype=jnp.int32)

    def update(self, change: Callable[[Rule], Rule], members: Array) -> Self:
        def change_member(rule: Rule, member: Array) -> Rule:
            return choose(member, change(rule), rule)

        members = members & self.active
        return self._with(rules=jax.vmap(change_member)(self.population.rules, members))

    def total(self, term: Callable[[Rule], T], members: Array | None = None) -> T:
        terms = self._evaluate(term, members, elsewhere=0)
        return jax.tree.map(lambda leaf: leaf.sum(axis=0, dtype=leaf.dtype), terms)

    def best(self, score: Callable[[Rule], Array], members: Array) -> tuple[Array, Array]:
        scores = self._evaluate(score, members, elsewhere=-jnp.inf)
        return lax.argmax(scores, 0, jnp.int32), scores.max(axis=0)

    def roulette(
        self, weight: Callable[[Rule], Array], spin: Array, members: Array | None = None
    ) -> Array:
        weights = self._evaluate(weight, members, elsewhere=0)
        running = jnp.cumsum(weights)
        # The last weighted slot that starts in time, so rounding cannot land on an empty one.
        reached = (running - weights <= spin * running[-1]) & (weights > 0)
        return jnp.where(reached, self._slots, lax.argmax(weights > 0, 0, jnp.int32)).max()

    @staticmethod
    def repeat(count: Array, body: Callable[[Array, T], T], state: T, *, at_most: int) -> T:
        def turn(state: T, i: Array) -> tuple[T, None]:
            return _only_if(i < count, functools.partial(body, i), state), None

        if at_most == 1:
            return turn(state, jnp.int32(0))[0]
        # Unrolled turns share one pass over a GPU's memory. A CPU would make a child again for
        # every slot that it might go to.
        unroll = at_most <= _MOST_UNROLLED and default_device().platform != "cpu"
        return lax.scan(turn, state, jnp.arange(at_most, dtype=jnp.int32), unroll=unroll)[0]

    @staticmethod
    def for_rows(function: Callable[[Array], T], X: Array) -> T:
        # In blocks, so that memory does not grow as rows times slots.
        return lax.map(function, X, batch_size=256)

    @staticmethod
    def for_samples(
        visit: Callable[[S, Sample], tuple[S, T]], state: S, samples: Sample
    ) -> tuple[S, T]:
        # A gradient then keeps one population for each block, and recomputes the steps of one
        # block at a time, so that its memory grows only as the square root of the steps.
        n_samples = len(samples.x)
        block = max(math.isqrt(n_samples) // 3, 1)
        padding = -n_samples % block

        def in_blocks(leaf: Array) -> Array:
            padded = jnp.pad(leaf, [(0, padding)] + [(0, 0)] * (leaf.ndim - 1))
            return padded.reshape(len(padded) // block, block, *leaf.shape[1:])

        # Within a block too, recomputing a step costs less than storing all that it computed.
        recomputed = functools.partial(jax.checkpoint, prevent_cse=False)
        run_block = recomputed(functools.partial(lax.scan, recomputed(visit)))
        state, results = lax.scan(run_block, state, jax.tree.map(in_blocks, samples))
        return state, jax.tree.map(lambda leaf: lax.collapse(leaf, 0, 2)[:n_samples], results)

    @property
    def _slots(self) -> Array:
        return jnp.arange(self.population.capacity, dtype=jnp.int32)

    def _evaluate(self, term: Callable[[Rule], T], members: Array | None, elsewhere: float) -> T:
        rules = self.population.rules
        counted = rules.live if members is None else rules.live & members
        return jax.vmap(lambda rule, keep: masked(keep, term(rule), elsewhere))(rules, counted)


def _only_if(due: Array, action: Callable[[T], T], state: T) -> T:
    """`choose(due, action(state), state)`, except that tables mask their own rules' changes."""

    def is_table(node: Any) -> bool:
        return isinstance(node, Vmapped)

    def guard(node: Any) -> Any:
        return replace(node, active=node.active & due) if is_table(node) else node

    def keep(new: Any, old: Any) -> Any:
        if is_table(old):
            old = old._with(rules=new.population.rules)
            new = replace(new, active=old.active)
        return choose(due, new, old)

    after = action(jax.tree.map(guard, state, is_leaf=is_table))
    return jax.tree.map(keep, after, state, is_leaf=is_table)


def choose(flag: Array, chosen: T, otherwise: T) -> T:
    """`jnp.where` on pytrees. Leaves that the two share are passed through untouched."""
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(flag, a, b), chosen, otherwise)


def masked(flag: Array, tree: T, elsewhere: float) -> T:
    """A pytree where `flag` holds, and a constant where it does not."""
    return jax.tree.map(lambda leaf: jnp.where(flag, leaf, elsewhere), tree)
