"""Actions: the payoff that the rules predict for each, and the choice among them."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jxcsf.pytree import pytree
from jxcsf.xcsf.learner import Learner
from jxcsf.xcsf.match import by_action, match, or_nearest
from jxcsf.xcsf.mix import mix, say
from jxcsf.xcsf.population import Rule
from jxcsf.xcsf.schedule import RuleSet, RuleTable, choose


@pytree
class Choice:
    """An action, and the number of further steps for which it is held."""

    action: Any
    steps_left: Any

    @classmethod
    def none(cls) -> "Choice":
        """What comes before an episode's first choice."""
        return cls(jnp.int32(0), jnp.int32(0))

    def held(self) -> "Choice":
        """The next choice, while steps are left."""
        return Choice(self.action, self.steps_left - 1)


def choose_action(key: Array, learner: Learner, rules: RuleTable, x: Array, last: Choice) -> Choice:
    """Hold the last action, explore with a random one, or exploit the best."""
    draws = jax.random.uniform(key, (2 + learner.n_actions,), jnp.float32)
    chance, patience, priority = draws[0], draws[1], draws[2:]
    holding = last.steps_left > 0

    def best(_: Array) -> Array:
        payoffs = prediction_array(learner, rules, x)
        return payoffs == payoffs.max()

    exploiting = ~holding & (chance >= learner.exploration)
    eligible = rules.when(exploiting, best, jnp.ones(learner.n_actions, bool))
    action = lax.argmax(jnp.where(eligible, priority, -1), 0, jnp.int32)
    # One random action in n is held for n steps or more. Where the rules prefer none, it is random.
    duration = jnp.minimum((1 / (1 - patience)).astype(jnp.int32), learner.longest_exploration)
    return choose(holding, last.held(), Choice(action, jnp.where(eligible.all(), duration - 1, 0)))


def prediction_array(learner: Learner, rules: RuleTable, x: Array) -> Array:
    """The payoff that the rules predict for each action."""
    return predict_actions(learner, rules, match(learner, rules, x), x).ravel()


def predict_actions(learner: Learner, rules: RuleTable, matching: RuleSet, x: Array) -> Array:
    """Mix the rules of each action apart. One that has no rule anywhere gets minus infinity."""
    members = or_nearest(learner, rules, matching, x)
    if learner.n_actions == 1:
        return mix(learner, rules, members, x)

    def vote(rule: Rule) -> tuple[Array, Array]:
        weight = say(learner, rule, x)[None]
        return weight * learner.predictor.predict(rule.model, x), weight

    weighted, total_weight = rules.total(by_action(learner, vote), members)
    known = total_weight != 0
    return jnp.where(known, weighted / jnp.where(known, total_weight, 1), -jnp.inf)
