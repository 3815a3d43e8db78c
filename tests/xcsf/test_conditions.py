"""The geometry of ellipsoids, and the conditions that wrap others."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jxcsf import runtime, xcsf

KEYS = jax.random.split(jax.random.key(0), 200)


def lineage(condition, n_inputs):
    """A covering region's descendants, each the child of the one before."""
    first = condition.cover(KEYS[0], jnp.full(n_inputs, 0.5))
    return jax.lax.scan(lambda region, key: 2 * (condition.mutate(key, region),), first, KEYS)[1]


def test_mutation_and_refinement_turn_axes_but_keep_them_at_right_angles():
    condition = xcsf.RotatedEllipsoid(mutation_rate=0.5)
    regions = lineage(condition, 4)
    change = jax.tree.map(lambda leaf: jax.random.normal(KEYS[1], leaf.shape), regions)
    for axes in (regions.axes, jax.vmap(condition.reshape)(regions, change).axes):
        np.testing.assert_allclose(axes @ axes.mT, np.tile(np.eye(4), (200, 1, 1)), atol=1e-4)
        assert np.abs(axes[-1] - np.eye(4)).max() > 0.3


@pytest.mark.parametrize("kind", [xcsf.Ellipsoid, xcsf.RotatedEllipsoid])
def test_a_contained_ellipsoid_has_its_whole_surface_inside(kind):
    condition = kind(mutation_rate=0.5)
    regions = jax.tree.map(lambda leaf: leaf[:60], lineage(condition, 2))
    angles = np.linspace(0, 2 * np.pi, 200, dtype=np.float32)

    def compare(region, other):
        surface = other.centre + jax.vmap(other.from_ball)(np.c_[np.cos(angles), np.sin(angles)])
        reach = jnp.linalg.norm(jax.vmap(region.to_ball)(surface - region.centre), axis=1).max()
        return condition.contains(region, other), reach

    contains, reach = jax.vmap(jax.vmap(compare, (None, 0)), (0, None))(regions, regions)
    assert contains.diagonal().all()
    assert contains.sum() > len(contains)
    assert reach[contains].max() < 1.001


def test_a_rate_changes_only_along_with_its_region():
    regions = lineage(xcsf.SelfAdaptive(xcsf.Interval(mutation_rate=0.2)), 2)
    moved = np.diff(np.hstack([regions.region.lower, regions.region.upper]), axis=0).any(axis=1)
    assert 0 < moved.mean() < 1
    assert not np.diff(regions.mutation_rate)[~moved].any()
    assert len(np.unique(regions.mutation_rate)) > 5


def test_rules_learn_to_ignore_an_idle_input():
    X = np.random.default_rng(0).random((20_000, 2))
    y, learner = np.sin(8 * X[:, 0]), xcsf.Learner(xcsf.Ignoring(xcsf.Interval(cover_spread=0.2)))
    rules = runtime.fit(KEYS[0], learner, xcsf.init(learner, X, y), X, y).rules
    needed, idle = np.average(rules.condition.ignored, axis=0, weights=rules.numerosity)
    assert needed < 0.2 < 0.8 < idle
