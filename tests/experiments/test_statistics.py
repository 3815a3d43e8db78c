import numpy as np
import pytest
from scipy import stats

from jxcsf.experiments.statistics import POST_HOC_TESTS, compare


def groups_with_means(*means, size=10):
    """Groups whose means have a standard error of exactly 1."""
    noise = stats.zscore(np.arange(size), ddof=1) * np.sqrt(size)
    return {f"g{i}": mean + noise for i, mean in enumerate(means)}


@pytest.mark.parametrize("seed", range(6))
def test_anova_and_tukey_agree_with_scipy(seed):
    rng = np.random.default_rng(seed)
    samples = [rng.normal(mean, 1, size) for mean, size in [(0, 12), (0.8, 15), (1.6, 9)]]
    found = compare(dict(zip("abc", samples, strict=True)), confidence=0.95)
    anova = stats.f_oneway(*samples)
    np.testing.assert_allclose(found.loc[0, ["anova_f", "anova_p"]].astype(float), anova)
    tukey = stats.tukey_hsd(*samples).pvalue[np.triu_indices(3, 1)]
    assert list(found.tukey) == list(tukey < 0.05)


# From printed tables for 3 groups and 30 degrees of freedom at 5%: q(3) = 3.486, q(2) = 2.888,
# F = 3.316 and t at 5% / 3 = 2.536.
@pytest.mark.parametrize(
    ("test", "critical"),
    [
        ("tukey", 3.486),
        ("snk", 2.888),
        ("scheffe", np.sqrt(4 * 3.316)),
        ("bonferroni", 2.536 * 2**0.5),
    ],
)
def test_each_test_turns_at_its_tabulated_value(test, critical):
    for factor in (0.995, 1.005):
        found = compare(groups_with_means(0, critical * factor, 50, size=11), confidence=0.95)
        assert found[test][0] == (factor > 1)


def test_snk_stops_where_the_enclosing_range_does_not_differ():
    assert not compare(groups_with_means(0, 3.2, 3.3, size=11), confidence=0.95).snk.any()


def test_groups_without_spread():
    found = compare({"a": [1, 1], "b": [1, 1], "c": [2, 2]})
    assert found[POST_HOC_TESTS].to_numpy().tolist() == [[False] * 4, [True] * 4, [True] * 4]
