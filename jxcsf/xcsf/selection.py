"""Ways to choose two parents from a set."""

from typing import Protocol, runtime_checkable

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jxcsf.checks import require_number
from jxcsf.pytree import pytree
from jxcsf.xcsf.population import Rule
from jxcsf.xcsf.schedule import RuleSet, RuleTable


@runtime_checkable
class Selection(Protocol):
    """A way to choose parents."""

    def check(self) -> None:
        """Raise a ValueError that names any bad setting."""

    def parents(self, key: Array, rules: RuleTable, members: RuleSet) -> tuple[Array, Array]:
        """The slots of two members, drawn independently."""


@pytree
class Roulette:
    """Choose in proportion to fitness."""

    def check(self) -> None:
        pass

    def parents(self, key: Array, rules: RuleTable, members: RuleSet) -> tuple[Array, Array]:
        spins = jax.random.uniform(key, (2,), rules.population.dtype)
        first, second = (rules.roulette(lambda rule: rule.fitness, s, members) for s in spins)
        return first, second


@pytree
class Tournament:
    """Choose the fittest micro-classifier among a random share of the set."""

    share: ArrayLike = 0.4
    """tau: each micro-classifier's chance to take part."""

    def check(self) -> None:
        require_number("share", self.share, above=0, at_most=1)

    def parents(self, key: Array, rules: RuleTable, members: RuleSet) -> tuple[Array, Array]:
        log_absent = jnp.log1p(jnp.negative(self.share))

        def score(rule: Rule) -> Array:
            # Half of a word for each of the two tournaments, since a draw is most of the cost.
            word = jax.random.bits(jax.random.fold_in(key, rule.id), dtype=jnp.uint32)
            halves = (word >> jnp.uint32([0, 16])) & 0xFFFF
            luck = (halves + 1).astype(jnp.int32).astype(rule.fitness.dtype) / 2**16
            # The round in which the rule's first copy is called, if rounds repeat until one is.
            rounds = jnp.floor(jnp.log(luck) / (rule.copies * log_absent))
            # Fitness is at most 1, so it only decides within a round.
            return jnp.where(rounds > 0, rule.fitness_per_copy / 2 - rounds, rule.fitness_per_copy)

        (first, second), _ = rules.best(score, members)
        return first, second
