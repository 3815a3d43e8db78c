"""Deletion: keep the population within its size."""

import jax
import jax.numpy as jnp
from jax import Array

from jxcsf.xcsf.evolve import N_CHILDREN
from jxcsf.xcsf.learner import Learner
from jxcsf.xcsf.population import Rule
from jxcsf.xcsf.schedule import RuleTable


def spare_slots(n_actions: int) -> int:
    """The most rules that a step adds, which need slots until deletion has run.

    A set that was just covered does not evolve, but the other actions' may be covered as well.
    """
    return n_actions - 1 + N_CHILDREN


def delete(key: Array, learner: Learner, rules: RuleTable) -> RuleTable:
    """Remove micro-classifiers over the limit, most often from crowded sets and unfit rules."""
    size, total_fitness = rules.total(lambda rule: (rule.numerosity, rule.fitness))
    mean_fitness = total_fitness / size.astype(total_fitness.dtype)

    def vote(rule: Rule) -> Array:
        shortfall = mean_fitness * rule.copies / rule.fitness
        experienced = rule.experience > learner.deletion_experience
        unfit = experienced & (shortfall * learner.unfit_share > 1)
        return rule.set_size * rule.copies * jnp.where(unfit, shortfall, 1)

    def remove_one(i: Array, rules: RuleTable) -> RuleTable:
        spin = jax.random.uniform(jax.random.fold_in(key, i), dtype=total_fitness.dtype)
        return rules.add_copies(rules.roulette(vote, spin), -1)

    spare = spare_slots(learner.n_actions)
    limit = jnp.minimum(learner.population_size, rules.room - spare)
    return rules.repeat(size - limit, remove_one, rules, at_most=spare)
