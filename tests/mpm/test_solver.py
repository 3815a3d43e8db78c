import cvxpy as cp
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq

from jxcsf import mpm

pytestmark = pytest.mark.usefixtures("float64")

# Problems share one width, so that each form of the solver compiles once.
WIDTH = 64


def class_moments(rows, ddof=0):
    rows = np.pad(rows, ((0, 0), (0, WIDTH - rows.shape[1])))
    return mpm.Moments(rows.mean(axis=0), np.cov(rows.T, ddof=ddof))


def random_classes(seed, n_positive=40, n_inputs=6):
    rng = np.random.default_rng(seed)
    mixing = rng.normal(size=(2, n_inputs, n_inputs))
    positive = rng.normal(size=(n_positive, n_inputs)) @ mixing[0] * rng.uniform(0.3, 2) + 2
    return positive, rng.normal(size=(24, n_inputs)) @ mixing[1]


def cvxpy_minimum(positive, negative, ridge=0.0, weights=(1, 1)):
    a = cp.Variable(positive.shape[1])
    spreads = [
        cp.norm(cp.hstack([(rows - rows.mean(axis=0)) / len(rows) ** 0.5 @ a, ridge**0.5 * a]))
        for rows in (positive, negative)
    ]
    objective = cp.Minimize(weights[0] * spreads[0] + weights[1] * spreads[1])
    return cp.Problem(objective, [a @ (positive.mean(axis=0) - negative.mean(axis=0)) == 1]).solve()


def accuracy(kappa):
    return kappa**2 / (1 + kappa**2)


@pytest.mark.parametrize(
    ("name", "over_n_minus_1", "over_n"),
    [
        ("breast_cancer_wisconsin", 0.842954, 0.843423),
        ("ionosphere", 0.624944, 0.626592),
        ("heart_statlog", 0.543438, 0.545333),
        ("sonar", 0.621538, 0.623807),
    ],
)
def test_exact_linear_bounds(shared_data, name, over_n_minus_1, over_n):
    groups = pd.read_csv(shared_data / f"uci_{name}.csv").groupby("label")
    classes = [rows.drop(columns="label").to_numpy(float) for _, rows in groups]
    for ddof, expected in [(1, over_n_minus_1), (0, over_n)]:
        solution = mpm.solve(*(class_moments(rows, ddof) for rows in classes))
        assert solution.bound == pytest.approx(expected, abs=1e-6)


def test_two_unit_gaussians_four_apart():
    mean = np.zeros(WIDTH)
    solution = mpm.solve(mpm.Moments(mean + 0.5, np.eye(WIDTH)), mpm.Moments(mean, np.eye(WIDTH)))
    assert solution.bound == pytest.approx(0.8, abs=1e-12)
    assert solution.direction @ (mean + 0.25) == pytest.approx(solution.offset)


# With fewer rows than inputs a class has flat directions, and the optimum is often at a kink.
@pytest.mark.parametrize("n_positive", [40, 5, 2])
@pytest.mark.parametrize("seed", range(5))
def test_linear_bound_matches_cvxpy(seed, n_positive):
    classes = random_classes(seed, n_positive)
    solution = mpm.solve(*map(class_moments, classes))
    assert solution.converged
    assert solution.bound == pytest.approx(accuracy(1 / cvxpy_minimum(*classes)), abs=1e-6)


@pytest.mark.parametrize("p", [1.0, 2.0, 5.0, np.inf])
@pytest.mark.parametrize("ridge", [1e-6, 1e-2])
def test_kernel_bound_matches_cvxpy(p, ridge):
    x, y = np.concatenate(random_classes(1)), np.arange(WIDTH) < 40
    columns = np.exp(-((np.linalg.norm(x[:, None] - x, p, axis=-1) / 15) ** 2))
    solution = mpm.Classifier(mpm.Minkowski(15.0, p), ridge).fit(x, y).solution
    expected = accuracy(1 / cvxpy_minimum(columns[y], columns[~y], ridge))
    assert solution.bound == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("nu", "rho"), [(0.2, 0.0), (0.0, 0.7), (0.1, 0.3), (50.0, 0.1)])
def test_robust_bound_matches_cvxpy(nu, rho):
    classes = random_classes(2)
    form = mpm.Minimax(mean_uncertainty=nu, covariance_uncertainty=rho)
    expected = accuracy(max(1 / cvxpy_minimum(*classes, rho) - nu, 0))
    assert mpm.solve(*map(class_moments, classes), form).bound == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_biased_bound_is_the_largest_that_cvxpy_finds_feasible(seed):
    classes = random_classes(seed)
    solution = mpm.solve(*map(class_moments, classes), mpm.Biased(0.2))
    kappa = brentq(lambda k: cvxpy_minimum(*classes, weights=(k, 0.5)) - 1, 0, 100, xtol=1e-8)
    np.testing.assert_allclose(solution.accuracies, [accuracy(kappa), 0.2], atol=1e-6)


def test_an_impossible_promise_gives_a_bound_of_zero():
    assert mpm.solve(*map(class_moments, random_classes(0)), mpm.Biased(0.99999)).bound == 0


@pytest.mark.parametrize("seed", range(8))
def test_minimum_error_matches_an_exhaustive_search(seed):
    classes, prior = random_classes(seed), np.random.default_rng(seed).uniform(0.2, 0.8)
    gap = classes[0].mean(axis=0) - classes[1].mean(axis=0)
    covariances = np.array([np.cov(rows.T, ddof=0) for rows in classes])
    thresholds, best = np.linspace(0, 1, 2001), 0
    for share in 1 / (1 + np.exp(np.linspace(-12, 12, 1001))):
        a = np.linalg.solve(share * covariances[0] + (1 - share) * covariances[1], gap)
        spreads = np.sqrt(covariances @ a @ a) / (a @ gap)
        positive, negative = (1 - thresholds) / spreads[0], thresholds / spreads[1]
        best = max(best, np.max(prior * accuracy(positive) + (1 - prior) * accuracy(negative)))
    solution = mpm.solve(*map(class_moments, classes), mpm.MinimumError(prior))
    assert solution.converged
    assert best - 1e-9 <= solution.bound <= best + 1e-4


@pytest.mark.parametrize("seed", range(5))
def test_the_bound_ignores_units_and_repeated_columns(seed):
    classes = random_classes(seed)
    scales = np.random.default_rng(seed).permutation(np.logspace(-4, 4, 6))
    changed = [np.column_stack([rows * scales, rows[:, 0]]) for rows in classes]
    before, after = (mpm.solve(*map(class_moments, pair)).bound for pair in (classes, changed))
    assert after == pytest.approx(float(before), abs=1e-10)


def test_failures_are_reported():
    positive, negative = map(class_moments, random_classes(0))
    assert not mpm.solve(positive, negative, max_steps=1).converged
    same = mpm.solve(positive, mpm.Moments(positive.mean, negative.covariance))
    assert (same.distinct_means, same.converged, same.bound) == (False, False, 0)
    assert not mpm.solve(
        positive, mpm.Moments(negative.mean * np.nan, negative.covariance)
    ).converged


def test_float32_under_vmap_follows_its_input():
    problems = [tuple(map(class_moments, random_classes(seed))) for seed in range(4)]
    batch = jax.tree.map(lambda *leaves: np.float32(leaves), *problems)
    solutions = jax.jit(jax.vmap(mpm.solve))(*batch)
    assert solutions.bound.dtype == np.float32
    assert solutions.converged.all()
    np.testing.assert_allclose(solutions.bound, [mpm.solve(*p).bound for p in problems], atol=1e-3)


@jax.jit
@jax.value_and_grad
def outputs_and_gradient(arguments):
    learner, x = arguments
    model = mpm.Classifier(*learner).fit(x, jnp.arange(len(x)) < 10)
    return model.solution.bound + jnp.sin(model.predict(x)).mean()


def with_duplicates():
    x = np.random.default_rng(0).normal(size=(20, 2)) + (np.arange(20) < 10)[:, None]
    x[[1, 19]] = x[0]
    return x


ROBUST = {"mean_uncertainty": 0.05, "covariance_uncertainty": 0.01}


@pytest.mark.parametrize(
    ("kernel", "form"),
    [
        (mpm.Minkowski(np.array([1.5, 2.0]), 2.5, 1.8), mpm.Minimax(**ROBUST)),
        (None, mpm.Biased(0.2, **ROBUST)),
        (None, mpm.MinimumError(0.55, **ROBUST)),
    ],
)
def test_gradients_in_data_and_settings_match_finite_differences(kernel, form):
    x = with_duplicates() + (kernel is None) * 2 * (np.arange(20) < 10)[:, None]
    leaves, structure = jax.tree.flatten(((kernel, 0.02, form), x))
    gradients = jax.tree.leaves(outputs_and_gradient(structure.unflatten(leaves))[1])
    rng = np.random.default_rng(1)
    for i, leaf in enumerate(leaves):
        step = 1e-5 * rng.normal(size=np.shape(leaf))
        step = float(step) if isinstance(leaf, float) else step
        above, below = (
            outputs_and_gradient(structure.unflatten([*leaves[:i], moved, *leaves[i + 1 :]]))[0]
            for moved in (leaf + step, leaf - step)
        )
        assert np.sum(gradients[i] * step) == pytest.approx(float(above - below) / 2, rel=1e-4)


@pytest.mark.parametrize("p", [1.0, 1.5, 2.0, 5.0, np.inf])
def test_gradients_are_finite_on_duplicate_rows(p):
    learner = (mpm.Minkowski(np.array([1.5, 2.0]), p, 2.0), 0.02, mpm.Minimax(**ROBUST))
    gradients = jax.tree.leaves(outputs_and_gradient((learner, with_duplicates()))[1])
    assert all(np.isfinite(leaf).all() for leaf in gradients)
    assert np.abs(gradients[-1]).max() > 0


def test_the_closed_form_of_regression_is_the_solvers_answer_from_a_cold_start():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(WIDTH - 1, 2))
    y, kernel, ridge = np.sin(x).sum(axis=1) + 5, mpm.Minkowski(2.0, 3.0), 1e-3
    model = mpm.Regressor(kernel, ridge).fit(x, y)
    joint = mpm.moments(np.column_stack([y, mpm.kernel_matrix(kernel, x, x)]))
    start = np.append(1, rng.normal(size=len(x)))
    solution = mpm.solve(*mpm.shifted_classes(joint, 0.4), ridge=ridge, start=start)
    assert solution.converged
    assert solution.n_steps > 0
    a = solution.direction  # Eq. 9
    np.testing.assert_allclose(model.coefficients, -a[1:] / a[0], atol=1e-7)
    assert model.intercept == pytest.approx(float(solution.offset / a[0]), abs=1e-6)
    variance = np.var(model.predict(x) - y) + ridge * (1 + np.sum(model.coefficients**2))
    assert solution.bound == pytest.approx(float(mpm.one_sided_bound(variance, 0.4)), abs=1e-9)
