import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from jxcsf import XCSFRegressor

RNG = np.random.default_rng(0)
X, X_TEST = RNG.random((2_000, 2)), RNG.uniform(0.02, 0.98, (300, 2))


def target(X):
    return np.sin(5 * X[:, 0]) * X[:, 1]


Y = target(X)


def small(**settings):
    return XCSFRegressor(
        **{"population_size": 400, "n_steps": 10_000, "random_state": 0} | settings
    )


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors), axis=0))


@pytest.fixture(scope="module")
def model():
    return small().fit(X, Y)


def test_defaults_fit_a_smooth_function():
    assert rmse(XCSFRegressor(random_state=0).fit(X, Y).predict(X_TEST) - target(X_TEST)) < 0.01


def test_defaults_do_not_memorise_noise():
    noisy = X[:400, 0] + np.random.default_rng(1).normal(size=400)
    model = XCSFRegressor(random_state=0).fit(X[:400], noisy)
    assert rmse(model.predict(X_TEST) - X_TEST[:, 0]) < 0.4
    assert model.target_error_ > 0.5


def test_any_units_work():
    scale, shift = np.array([3_600, 1e-9]), np.array([1.7e9, 0])
    model = small(target_error=1e-4).fit(X * scale + shift, 1e6 + 0.01 * Y)
    assert rmse((model.predict(X_TEST * scale + shift) - 1e6) / 0.01 - target(X_TEST)) < 0.03


def test_target_error_is_in_the_units_of_y():
    loose, tight = (small(target_error=error).fit(X, 1_000 * Y) for error in (150, 10))
    errors = [rmse(model.predict(X) - 1_000 * Y) for model in (loose, tight)]
    assert errors[1] < 25 < errors[0] < 150


def test_outputs_of_different_sizes_are_all_learned():
    errors = small().fit(X, np.column_stack([1e6 * X[:, 0], Y])).predict(X_TEST)[:, 1] - target(
        X_TEST
    )
    assert rmse(errors) < 0.03


def test_constant_and_repeated_columns_and_a_constant_target():
    def widen(X):
        return np.column_stack([X, np.full(len(X), 0.1), X[:, 0]])

    assert rmse(small().fit(widen(X), Y).predict(widen(X_TEST)) - target(X_TEST)) < 0.05
    np.testing.assert_array_equal(small().fit(X, np.full(len(X), 0.1)).predict(X_TEST), 0.1)
    np.testing.assert_allclose(small().fit(X[:1], [3]).predict(X_TEST), 3)


def test_predicting_changes_nothing(model):
    before = pickle.dumps(model)
    np.testing.assert_array_equal(model.predict(9 * X_TEST), model.predict(9 * X_TEST))
    assert pickle.dumps(model) == before


def test_unmatched_rows_are_identified_and_continue_the_fit():
    x = X[:, :1]
    model = small().fit(x, 100 + 2 * x[:, 0])
    rows = [[x.min()], [0.5], [x.max()], [1.05], [-0.05]]
    assert list(model.count_matches(rows) > 0) == [True, True, True, False, False]
    np.testing.assert_allclose(model.predict(rows)[3:], [102.1, 99.9], atol=0.11)


def test_seed_0_repeats_and_unseeded_runs_differ(model):
    np.testing.assert_array_equal(clone(model).fit(X, Y).predict(X_TEST), model.predict(X_TEST))
    first, second = (small(random_state=None).fit(X, Y).predict(X_TEST) for _ in range(2))
    assert not np.array_equal(first, second)


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
@pytest.mark.parametrize("dtype", [int, float])
def test_targets_keep_their_shape(shape, dtype):
    y = (100 * Y).astype(dtype).reshape(shape)
    predictions = small().fit(X, y).predict(X)
    assert predictions.shape == y.shape
    assert rmse(predictions - y) < 4


@pytest.mark.parametrize(
    "form",
    [np.asfortranarray, lambda X: np.repeat(X, 2, axis=1)[:, ::2], pd.DataFrame, np.ndarray.tolist],
)
def test_the_form_of_a_table_does_not_matter(model, form):
    np.testing.assert_array_equal(
        small().fit(form(X), Y).predict(form(X_TEST)), model.predict(X_TEST)
    )


def test_more_populations_are_more_accurate(model):
    several = small(n_populations=4).fit(X, Y)
    assert len(several.populations_) == 4
    assert rmse(several.predict(X_TEST) - target(X_TEST)) < rmse(
        model.predict(X_TEST) - target(X_TEST)
    )


def test_covering_dies_down_with_hundreds_of_inputs():
    X = np.random.default_rng(0).random((1_500, 200))
    model = XCSFRegressor(population_size=100, n_steps=3_000, random_state=0).fit(
        X[:1_000], X[:1_000, 0]
    )
    fresh = np.clip(X[1_000:], X[:1_000].min(axis=0), X[:1_000].max(axis=0))
    assert (model.count_matches(fresh) > 0).mean() > 0.9


def test_a_pickle_loads_in_a_new_process(model):
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).predict([[0.3, 0.6]])[0])"
    printed = subprocess.check_output([sys.executable, "-c", program], input=pickle.dumps(model))
    assert float(printed) == model.predict([[0.3, 0.6]])[0]


@pytest.mark.parametrize(
    "setting",
    [
        {"population_size": 0},
        {"population_size": 10**8},
        {"n_steps": 0},
        {"n_steps": 1.5},
        {"target_error": 0},
        {"target_error": [1, 2]},
        {"condition": "box"},
        {"n_populations": 0},
        {"random_state": -1},
    ],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        small(**setting).fit(X, Y)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (np.nan, "contains NaN in row 5"),
        (np.inf, "contains infinity in row 5"),
        ("n/a", "holds text"),
    ],
)
def test_bad_cells_are_named(cell, message):
    frame = pd.DataFrame(
        X, columns=["depth", "speed"], dtype=type(cell) if cell != "n/a" else object
    )
    frame.loc[5, "speed"] = cell
    with pytest.raises(ValueError, match=f"column 'speed' of X {message}"):
        small().fit(frame, Y)
    with pytest.raises(ValueError, match=f"y {message}"):
        small().fit(X, frame.speed)


def test_a_refused_fit_leaves_the_model_as_it_was():
    with pytest.raises(NotFittedError):
        small().predict(X)
    model = small().fit(X, Y)
    before = model.predict(X_TEST)
    with pytest.raises(ValueError, match="X has 2000 rows but y has 10"):
        model.fit(X[:, :1], Y[:10])
    np.testing.assert_array_equal(model.predict(X_TEST), before)
