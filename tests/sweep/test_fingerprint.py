import sys
import types

import numpy as np
import pytest

from jxcsf.sweep.fingerprint import describe

SOURCE = """
import functools, jax, optax, pandas, numpy as np, jax.numpy as jnp
from jxcsf import xcsf
from jxcsf.pytree import pytree

RATE = 3
TABLE = np.zeros((2000, 3)); TABLE[999, 1] = 7
FRAME = pandas.DataFrame({"a": [1.5, 2.5], "b": ["p", "q"]})
KEY, NAMES, OPTIMISER = jax.random.key(5), {"u", "v"}, optax.sgd(0.25)

def inner(x, depth=2):
    return inner(x, depth - 1) if depth else jnp.sin(RATE * x) + helpers.shift(x)

def make(offset):
    return jax.jit(lambda x: [inner(x) + offset for _ in (TABLE, FRAME, KEY, NAMES, OPTIMISER)])

class Scaled:
    def __init__(self, factor):
        self.factor = factor
    def __call__(self, x):
        return x * self.factor

@pytree
class Own(xcsf.NLMS):
    def check(self):
        return 11

value = xcsf.Learner(predictor=Own(), error=[make(0.5), functools.partial(Scaled(4), x=6)])
"""
HELPERS = "def shift(x):\n    return x + 13\ndef unused():\n    return 17"


def described(old="", new=""):
    assert old in SOURCE + HELPERS
    helpers = types.ModuleType("helpers")
    exec(HELPERS.replace(old, new), vars(helpers))
    names = {"helpers": helpers, "__name__": "__main__"}
    exec(SOURCE.replace(old, new), names)
    return describe(names["value"], "learner")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("RATE = 3", "RATE = 4"),
        ("= 7", "= 8"),
        ("(2000, 3)", "(3000, 2)"),
        ('"q"', '"r"'),
        ("key(5)", "key(6)"),
        ('"v"', '"w"'),
        ("0.25", "0.26"),
        ("depth=2", "depth=3"),
        ("jnp.sin", "jnp.cos"),
        ("make(0.5)", "make(0.6)"),
        ("x * self", "x / self"),
        ("Scaled(4)", "Scaled(5)"),
        ("x=6", "x=7"),
        ("11", "12"),
        ("13", "14"),
    ],
)
def test_a_change_anywhere_in_data_or_code_shows(old, new):
    assert described(old, new) != described()


@pytest.mark.parametrize(("old", "new"), [("RATE = 3", "# Hertz\n\nRATE = 3"), ("17", "18")])
def test_comments_and_unused_code_do_not(old, new):
    assert described(old, new) == described()


def test_an_arrays_layout_does_not_matter():
    X = np.arange(12.0).reshape(3, 4)
    assert describe(np.asfortranarray(X), "X") == describe(X, "X") != describe(X.T, "X")
    assert describe(sys.stdout, "file")
