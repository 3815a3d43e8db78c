"""Matching: find the rules that apply to an input."""

import jax.numpy as jnp
from jax import Array

from jxcsf.xcsf.learner import Learner
from jxcsf.xcsf.population import Rule
from jxcsf.xcsf.schedule import RuleSet, RuleTable


def match(learner: Learner, rules: RuleTable, x: Array) -> RuleSet:
    """The match set."""
    return rules.select(lambda rule: learner.condition.matches(rule.condition, x))


def nearest(learner: Learner, rules: RuleTable, x: Array) -> RuleSet:
    """The rules that come closest to matching."""

    def closeness(rule: Rule) -> Array:
        return -learner.condition.distance(rule.condition, x)

    _, closest = rules.best(closeness, rules.select(lambda rule: rule.live))
    # The compiler may round the same distance differently the second time.
    slack = 1 + 64 * jnp.finfo(x.dtype).eps
    return rules.select(lambda rule: closeness(rule) >= closest * slack)
