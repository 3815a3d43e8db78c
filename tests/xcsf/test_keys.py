import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jxcsf import xcsf
from jxcsf.xcsf.keys import key_from_words, placeholder_key

N_STEPS = 20_000


def keys_of_a_step(key, time):
    """More branches, and deeper ones, than a learning step takes."""
    level, keys = jax.random.fold_in(key, time)[None], []
    for _ in range(4):
        level = jax.vmap(lambda key: jax.random.split(key, 3))(level).ravel()
        keys.append(level)
    return jnp.concatenate(keys)


@pytest.fixture(scope="module", params=[(0, 0), (0x12345678, 0x9ABCDEF0)])
def keys(request):
    key = xcsf.Vmapped.own_key(key_from_words(np.uint32(request.param)))
    return jax.jit(jax.vmap(keys_of_a_step, (None, 0)))(key, 1 + jnp.arange(N_STEPS))


def test_no_two_branches_of_a_run_share_a_key(keys):
    words = np.asarray(jax.random.key_data(keys)).view(np.uint64)
    assert np.unique(words).size == words.size == 120 * N_STEPS


def test_neighbouring_branches_and_steps_draw_independent_uniform_numbers(keys):
    draws = np.asarray(jax.jit(jax.vmap(jax.vmap(jax.random.uniform)))(keys))
    assert stats.kstest(draws.ravel(), "uniform").pvalue > 1e-4
    correlations = np.corrcoef(np.hstack([draws[1:], draws[:-1]]).T)
    assert np.abs(np.triu(correlations, 1)).max() < 5.5 / np.sqrt(N_STEPS)
    for one, other in itertools.combinations([draws[1:, 0], draws[1:, 1], draws[:-1, 0]], 2):
        counts, *_ = np.histogram2d(one, other, 16, [(0, 1)] * 2)
        assert stats.chisquare(counts.ravel()).pvalue > 1e-4


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.float32, jnp.float64])
def test_placeholders_are_finite_and_differ(float64, dtype):
    values = np.asarray(jax.random.normal(placeholder_key(), (4, 4), dtype), float)
    assert np.linalg.matrix_rank(values) == 4
