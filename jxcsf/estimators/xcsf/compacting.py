"""Teaching a few rules to do what an ensemble does."""

from dataclasses import replace

import jax
import numpy as np
from sklearn.neighbors import NearestNeighbors

from jxcsf import xcsf
from jxcsf.estimators.xcsf import defaults, evolving, pruning, refining
from jxcsf.estimators.xcsf.ensemble import Ensemble
from jxcsf.estimators.xcsf.refining import Refined
from jxcsf.estimators.xcsf.rows import Rows, held_out_masks

MAX_RULES = 2_000

_N_EXAMPLES, _N_NEIGHBOURS = 8_000, 8
_COPIES_PER_RULE = 12
_LEAST_ROWS = 0.05
# Rules that people read should each be about right, at a small cost in joint accuracy.
_PLAN = refining.Plan(n_steps=15_000, step_size=0.01, tolerance=np.inf, legibility=0.01)


def compact(
    teacher: Ensemble,
    rows: Rows,
    max_rules: int,
    temperature: float,
    seed: np.ndarray,
    progress: evolving.Progress,
) -> Ensemble:
    """One member of at most `max_rules`, the last of which is the default rule.

    The teacher's rules are too narrow for a few of them to cover the rows, so general ones evolve.
    """
    rows, _ = rows.apart_from_strays()
    rng, teacher = np.random.default_rng(seed), teacher.widened(rows)
    lessons = teacher.scaled_rows(_with_examples(teacher, rows, rng))
    (held_out,) = held_out_masks(len(lessons), 1, seed[0])
    training, judges = lessons[~held_out], lessons[held_out]

    size, n_inputs = _COPIES_PER_RULE * max_rules, rows.X.shape[1]
    learner = evolving.with_pass(replace(teacher.learner, population_size=size), len(training))
    largest = max(size, defaults.largest_population_size(n_inputs))
    empty = evolving.empty(learner, n_inputs, teacher.target_shape, largest)
    steps = range(defaults.n_steps(len(training), size, n_passes=5))
    (population,) = evolving.evolve(learner, [empty], seed[None], training, steps)

    sample = training.X[refining.sample_of(training, rng)]
    kept = pruning.keep(learner, population, sample, max_rules)
    rules = _with_default(refining.soften(learner, kept, temperature))
    member = refining.refine(learner, rules, training, judges, len(rows), rng, _PLAN, progress)
    # Most lessons have no noise, so the teacher's own variance has to be added.
    doubt = np.square(teacher.std(rows.at_most(2_000).X) / teacher.targets.unit).mean(axis=0)
    member = replace(member, appraisal=member.appraisal.with_more_noise(doubt.astype(np.float32)))
    return replace(teacher, learner=learner, members=[_tidied(member)], trend=None, std_factor=1.0)


def _with_examples(teacher: Ensemble, rows: Rows, rng: np.random.Generator) -> Rows:
    """The rows, and points between neighbouring ones with the teacher's predictions as targets.

    Those points keep the rules from memorising, and weigh as much as the rows do together.
    """
    some = rows.at_most(_N_EXAMPLES)
    finder = NearestNeighbors(n_neighbors=min(_N_NEIGHBOURS, len(some)))
    _, neighbours = finder.fit(teacher.scaled(some.X)).kneighbors(teacher.scaled(some.X))
    first = rng.choice(len(some), _N_EXAMPLES, p=some.weight / some.weight.sum())
    second = neighbours[first, rng.integers(neighbours.shape[1], size=_N_EXAMPLES)]
    steps = rng.random((_N_EXAMPLES, some.X.shape[1]))
    X = some.X[first] + steps * (some.X[second] - some.X[first])
    return Rows(
        np.vstack([rows.X, X]),
        np.vstack([rows.y, teacher.predict(X)]),
        np.r_[rows.weight, np.full(_N_EXAMPLES, len(rows) / _N_EXAMPLES)],
    ).normalised()


def _tidied(member: Refined) -> Refined:
    """The busiest rules first and the default last, without those that serve no row."""
    rules, n_rows = member.rules, member.appraisal.n_rows
    is_default = np.asarray(rules.is_default)
    live = rules.live & ((n_rows > _LEAST_ROWS) | is_default)
    order = np.lexsort((-n_rows, is_default, ~live))
    parts = replace(rules, live=live), member.appraisal
    return Refined(*jax.tree.map(lambda leaf: leaf[order], parts))


def _with_default(rules: xcsf.SoftRules) -> xcsf.SoftRules:
    is_default = np.arange(len(rules.live)) == np.count_nonzero(rules.live) - 1
    # It starts with little say, so that it only takes the rows that others leave.
    modest = np.median(rules.log_fitness[rules.live]) - np.float32(4)
    log_fitness = np.where(is_default, modest, rules.log_fitness)
    return replace(rules, is_default=is_default, log_fitness=log_fitness)  # type: ignore[arg-type]
