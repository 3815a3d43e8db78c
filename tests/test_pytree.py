import jax
import numpy as np

from jxcsf import xcsf
from jxcsf.pytree import pytree


def test_classes_with_the_same_fields_never_share_a_trace():
    assert jax.tree.structure(xcsf.TrackedError()) != jax.tree.structure(xcsf.AbsoluteError())
    parts = [pytree(type("Part", (), {"size": size}))() for size in range(300)]
    zeros = jax.jit(lambda part: np.zeros(part.size))
    assert [zeros.eval_shape(part).size for part in parts] == list(range(300))
