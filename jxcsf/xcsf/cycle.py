"""One learning step."""

from dataclasses import replace

import jax
import jax.numpy as jnp
from jax import Array

from jxcsf.pytree import pytree
from jxcsf.xcsf.cover import cover
from jxcsf.xcsf.delete import delete
from jxcsf.xcsf.evolve import evolve, is_due
from jxcsf.xcsf.learner import Learner
from jxcsf.xcsf.match import action_set, match
from jxcsf.xcsf.mix import mix
from jxcsf.xcsf.population import Sample
from jxcsf.xcsf.schedule import RuleTable
from jxcsf.xcsf.subsume import subsume
from jxcsf.xcsf.update import update


@pytree
class Info:
    """What a step saw and did."""

    prediction: Array
    """The prediction for the sample and its action, made before learning from it."""
    n_matching: Array
    """The rules that matched before covering, so 0 means that the step covered."""
    evolved: Array
    """Whether the genetic algorithm ran."""


def learn(
    key: Array, learner: Learner, rules: RuleTable, sample: Sample, predicts: bool = True
) -> tuple[RuleTable, Info]:
    """The cycle of XCSF, on one sample. Learning needs no prediction, so that can be left out."""
    rules, key = rules.tick(), rules.own_key(key)
    cover_key, evolve_key, delete_key = jax.random.split(jax.random.fold_in(key, rules.time), 3)

    found = match(learner, rules, sample.x)
    rules, matching = cover(cover_key, learner, rules, found, sample)
    members = action_set(rules, matching, sample.action)
    prediction = mix(learner, rules, members, sample.x) if predicts else jnp.zeros_like(sample.y)
    rules, prediction = rules.settle(prediction)
    rules = update(learner, rules, members, sample)
    rules = subsume(learner, rules, members)
    due = is_due(learner, rules, members)
    rules, _ = rules.when(
        due, lambda s: evolve(evolve_key, learner, *s, sample.x, sample.action), (rules, matching)
    )
    rules = delete(delete_key, learner, rules)
    return rules, Info(prediction, rules.count(found), due)


def learn_or_skip(
    key: Array, learner: Learner, rules: RuleTable, sample: Sample, predicts: bool = True
) -> tuple[RuleTable, Info]:
    """`learn`, unless the sample has a weight of 0. That is not counted as a step."""
    skipped = Info(jnp.zeros_like(sample.y), jnp.int32(0), jnp.bool_(False))
    counts = sample.weight > 0
    # A schedule may compute a skipped step and discard it, so that step must stay finite.
    sample = replace(sample, weight=jnp.where(counts, sample.weight, 1))
    return rules.when(
        counts, lambda s: learn(key, learner, s[0], sample, predicts), (rules, skipped)
    )
