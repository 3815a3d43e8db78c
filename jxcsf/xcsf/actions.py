"""Actions: the payoff that the rules predict for each, and the choice among them."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from jxcsf.xcsf.learner import Learner
from jxcsf.xcsf.match import action_set, match, or_nearest
from jxcsf.xcsf.mix import mix
from jxcsf.xcsf.schedule import RuleSet, RuleTable

T = TypeVar("T")


def choose_action(key: Array, learner: Learner, rules: RuleTable, x: Array) -> Array:
    """Explore with a random action, or exploit the best, with ties broken at random."""
    draws = jax.random.uniform(key, (1 + learner.n_actions,), jnp.float32)
    chance, priority = draws[0], draws[1:]

    def exploit(priority: Array) -> Array:
        payoffs = prediction_array(learner, rules, x)
        return jnp.where(payoffs == payoffs.max(), priority, -1)

    return lax.argmax(rules.when(chance >= learner.exploration, exploit, priority), 0, jnp.int32)


def prediction_array(learner: Learner, rules: RuleTable, x: Array) -> Array:
    """The payoff that the rules predict for each action."""
    matching = match(learner, rules, x)

    def payoff(action: Array | None) -> Array:
        return predict_action(learner, rules, action_set(rules, matching, action), x, action)

    return for_actions(rules, payoff).ravel()


def predict_action(
    learner: Learner, rules: RuleTable, members: RuleSet, x: Array, action: Array | None
) -> Array:
    """The prediction of an action set or, if it is empty, of that action's nearest rules."""
    members = or_nearest(learner, rules, members, x, action)
    prediction = mix(learner, rules, members, x)
    return prediction if action is None else jnp.where(rules.count(members), prediction, -jnp.inf)


def for_actions(rules: RuleTable, function: Callable[[Any], T]) -> T:
    """Apply a function to each action and stack the results. One action needs no axis."""
    n_actions = rules.population.n_actions
    if n_actions == 1:
        return function(None)
    return rules.for_rows(function, jnp.arange(n_actions, dtype=jnp.int32))
