"""Mixing: combine the predictions of a set of rules."""

from jax import Array

from jxcsf.xcsf.learner import Learner
from jxcsf.xcsf.population import Rule
from jxcsf.xcsf.schedule import RuleSet, RuleTable


def mix(learner: Learner, rules: RuleTable, members: RuleSet, x: Array) -> Array:
    """The fitness-weighted mean of the members' predictions."""

    def vote(rule: Rule) -> tuple[Array, Array]:
        weight = say(learner, rule)
        return weight * learner.predictor.predict(rule.model, x), weight

    weighted, total_weight = rules.total(vote, members)
    return weighted / total_weight


def say(learner: Learner, rule: Rule) -> Array:
    """A rule's weight in predictions: its fitness, less while it is young."""
    youth = learner.maturity / (rule.experience + 1).astype(rule.fitness.dtype)
    return rule.fitness / (1 + youth * youth)
