"""Mixing: combine the predictions of a set of rules."""

from jax import Array

from jxcsf.xcsf.learner import Learner
from jxcsf.xcsf.population import Rule
from jxcsf.xcsf.schedule import RuleSet, RuleTable


def mix(learner: Learner, rules: RuleTable, members: RuleSet, x: Array) -> Array:
    """The fitness-weighted mean of the members' predictions."""

    def vote(rule: Rule) -> tuple[Array, Array]:
        return rule.fitness * learner.predictor.predict(rule.model, x), rule.fitness

    weighted, total_weight = rules.total(vote, members)
    return weighted / total_weight
