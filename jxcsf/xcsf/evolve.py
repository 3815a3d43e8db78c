"""Evolution: the niche genetic algorithm."""

import functools
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jxcsf.pytree import equal
from jxcsf.xcsf.learner import Learner
from jxcsf.xcsf.match import action_set, advocates
from jxcsf.xcsf.population import Rule, newborn
from jxcsf.xcsf.schedule import RuleSet, RuleTable, choose
from jxcsf.xcsf.subsume import may_subsume

N_CHILDREN = 2


def is_due(learner: Learner, rules: RuleTable, members: RuleSet) -> Array:
    """Whether the set's micro-classifiers have on average waited long enough to evolve."""

    def overdue(rule: Rule) -> Array:
        steps = rules.time - rule.timestamp - learner.evolution_interval
        return rule.copies * steps.astype(rule.fitness.dtype)

    return rules.total(overdue, members) >= 0


def evolve(
    key: Array,
    learner: Learner,
    rules: RuleTable,
    matching: RuleSet,
    x: Array,
    action: Array | None = None,
) -> tuple[RuleTable, RuleSet]:
    """Breed two children from an action set, and add them to the population and the match set."""
    members = action_set(rules, matching, action)
    selection_key, crossover_key, *mutation_keys = jax.random.split(key, 2 + N_CHILDREN)
    first, second = learner.selection.parents(selection_key, rules, members)
    parents = jax.vmap(rules.read)(jnp.stack([first, second]))
    mates = jax.vmap(rules.read)(jnp.stack([second, first]))
    # The children share a crossover key, so each gets the genes that the other gave up.
    children = jax.vmap(functools.partial(breed, crossover_key, learner=learner, x=x))(
        jnp.stack(mutation_keys), parents, mates
    )
    now = rules.time
    condition, new_action = choose(now > learner.condense_after, _genes(parents), _genes(children))
    rules, children = rules.settle(replace(children, condition=condition, action=new_action))

    def add_child(i: Array, state: tuple[RuleTable, RuleSet]) -> tuple[RuleTable, RuleSet]:
        child = jax.tree.map(lambda leaf: leaf[i.astype(jnp.uint32)], children)
        return _adopt(learner, *state, child, choose(i == 0, (first, second), (second, first)))

    rules = rules.update(lambda rule: replace(rule, timestamp=now), members)
    return rules.repeat(jnp.int32(N_CHILDREN), add_child, (rules, matching), at_most=N_CHILDREN)


def breed(
    crossover_key: Array, mutation_key: Array, parent: Rule, mate: Rule, learner: Learner, x: Array
) -> Rule:
    """A child with its parent's model, and genes varied by crossover and mutation."""
    chance_key, genes_key = jax.random.split(crossover_key)
    crossed = jax.random.uniform(chance_key, dtype=x.dtype) < learner.crossover_rate
    mixed = learner.condition.cross(genes_key, parent.condition, mate.condition)
    blended_fitness = (parent.fitness_per_copy + mate.fitness_per_copy) / 2
    condition, fitness = choose(
        crossed, (mixed, blended_fitness), (parent.condition, parent.fitness_per_copy)
    )
    action = parent.action
    if action is not None:
        mutation_key, action_key = jax.random.split(mutation_key)
        action = _mutate_action(action_key, learner, action)
    return newborn(
        condition=learner.condition.mutate(mutation_key, condition),
        model=learner.predictor.inherit(parent.model, x, parent.evidence),
        estimate=parent.estimate,
        fitness=fitness * learner.child_fitness,
        set_size=parent.set_size,
        action=action,
    )


def _mutate_action(key: Array, learner: Learner, action: Array) -> Array:
    chance, pick = jax.random.uniform(key, (2,), jnp.float32)
    another = (action + 1 + (pick * (learner.n_actions - 1)).astype(jnp.int32)) % learner.n_actions
    return jnp.where(chance < learner.action_mutation_rate, another, action)


def _adopt(
    learner: Learner, rules: RuleTable, matching: RuleSet, child: Rule, parents: tuple[Array, Array]
) -> tuple[RuleTable, RuleSet]:
    """Count a child as a copy of a parent that subsumes it or of its twin, or else insert it."""

    def sameness(rule: Rule) -> Array:
        return equal(_genes(rule), _genes(child)).astype(rule.fitness.dtype)

    # Bounds that were inherited still match the input, so a twin is found within the match set.
    host, found = rules.best(sameness, matching)
    absorbed = found > 0
    for slot in reversed(parents):
        parent = rules.read(slot)
        subsumes = may_subsume(learner, parent) & jnp.asarray(learner.ga_subsumption)
        subsumes &= learner.condition.contains(parent.condition, child.condition)
        subsumes &= advocates(parent, child.action)
        host, absorbed = jnp.where(subsumes, slot, host), absorbed | subsumes

    rules = rules.add_copies(host, absorbed.astype(jnp.int32))
    return rules.when(~absorbed, lambda state: state[0].insert(child, state[1]), (rules, matching))


def _genes(rule: Rule) -> tuple[Any, Array | None]:
    return rule.condition, rule.action
