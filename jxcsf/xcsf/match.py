"""Matching: find the rules that apply to an input."""

import jax.numpy as jnp
from jax import Array

from jxcsf.xcsf.learner import Learner
from jxcsf.xcsf.population import Rule
from jxcsf.xcsf.schedule import RuleSet, RuleTable


def match(learner: Learner, rules: RuleTable, x: Array) -> RuleSet:
    """The match set."""
    return rules.select(lambda rule: learner.condition.matches(rule.condition, x))


def action_set(rules: RuleTable, matching: RuleSet, action: Array | None) -> RuleSet:
    """The members of a match set that advocate an action. With one action, that is all of them."""
    if action is None:
        return matching
    return rules.select(lambda rule: advocates(rule, action), matching)


def advocates(rule: Rule, action: Array | None) -> Array:
    """Whether a rule predicts the payoff of an action."""
    return jnp.bool_(True) if action is None else jnp.equal(action, rule.action)  # type: ignore[arg-type]


def or_nearest(
    learner: Learner, rules: RuleTable, members: RuleSet, x: Array, action: Array | None = None
) -> RuleSet:
    """An action set or, if it is empty, the rules that come closest to being in it."""
    is_empty = rules.count(members) == 0
    return rules.when(is_empty, lambda _: nearest(learner, rules, x, action), members)


def nearest(learner: Learner, rules: RuleTable, x: Array, action: Array | None = None) -> RuleSet:
    """The rules for an action that come closest to matching."""

    def closeness(rule: Rule) -> Array:
        return -learner.condition.distance(rule.condition, x)

    _, closest = rules.best(closeness, rules.select(lambda rule: advocates(rule, action)))
    # The compiler may round the same distance differently the second time.
    slack = 1 + 64 * jnp.finfo(x.dtype).eps
    return rules.select(lambda rule: advocates(rule, action) & (closeness(rule) >= closest * slack))
