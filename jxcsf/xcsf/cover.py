"""Covering: make a rule for an input that has none."""

import jax
import jax.numpy as jnp
from jax import Array

from jxcsf.xcsf.learner import Learner
from jxcsf.xcsf.population import Rule, Sample, newborn
from jxcsf.xcsf.schedule import RuleSet, RuleTable


def cover(
    key: Array, learner: Learner, rules: RuleTable, members: RuleSet, sample: Sample
) -> tuple[RuleTable, RuleSet]:
    """Insert a covering rule if the set is empty."""

    def insert(state: tuple[RuleTable, RuleSet]) -> tuple[RuleTable, RuleSet]:
        rules, members = state
        return rules.insert(covering_rule(key, learner, sample.x, len(sample.y)), members)

    return rules.when(rules.count(members) == 0, insert, (rules, members))


def covering_rule(key: Array, learner: Learner, x: Array, n_outputs: int) -> Rule:
    """A new rule that matches `x`."""
    condition_key, model_key = jax.random.split(key)
    return newborn(
        condition=learner.condition.cover(condition_key, x),
        model=learner.predictor.init(model_key, x, n_outputs),
        estimate=learner.error.init(x.dtype),
        fitness=jnp.asarray(learner.initial_fitness),
        set_size=jnp.ones((), x.dtype),
    )
