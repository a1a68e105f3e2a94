"""For each threshold of the inference, data on which the answer would be wrong without it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gamformula as gf
from gamformula.inference.checks.outliers import find_outliers
from gamformula.inference.covariance.ladder import orthonormal_beyond
from gamformula.inference.significance import robust_variance_test
from gamformula.inference.significance.pvalues import cauchy_combination
from gamformula.rows import Rows


def uniform(n, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"x": rng.random(n), "z": rng.random(n), "noise": rng.normal(size=n)}), rng


def codes(fit):
    return [note.code for note in fit.notes]


def test_a_chain_of_nearly_dependent_functions_stays_orthonormal():
    """In Kahan's matrix each column is well apart from those before it, and yet the whole is singular."""
    size = 40
    kahan = np.sin(1.0) ** np.arange(size)[:, None] * (np.eye(size) - np.cos(1.0) * np.triu(np.ones((size, size)), 1))
    found = kahan @ orthonormal_beyond(np.empty((size, 0)), np.eye(size), kahan.T @ kahan)
    assert_allclose(found.T @ found, np.eye(found.shape[1]), atol=1e-6)


def test_a_function_that_is_only_rounding_error_on_the_rows_is_not_tested():
    assert orthonormal_beyond(np.empty((2, 0)), np.eye(2), np.diag([1, 1e-16])).shape == (2, 1)


def test_a_fast_wave_is_found_to_be_nonlinear():
    data, _ = uniform(500)
    fit = gf.gam("y ~ s(x)", data.assign(y=0.6 * np.cos(10 * np.pi * data.x) + data.noise)).fit()
    assert fit.smooth_table().nonlinear_pvalue.item() < 1e-4


def test_a_pvalue_of_one_does_not_cancel_a_small_one():
    assert cauchy_combination(np.array([1e-6, 1.0])) == pytest.approx(2e-6, rel=1e-3)


def test_overdispersion_is_not_claimed_from_a_few_rows_or_for_a_mild_excess():
    rng = np.random.default_rng(0)
    few = [rng.poisson(20, 8) for _ in range(60)]
    assert any(counts.var(ddof=1) > 2 * counts.mean() for counts in few)
    for counts in *few, rng.poisson(rng.gamma(40, 0.5, 5000)):
        assert not gf.gam("y ~ 1", {"y": counts}, family="poisson").fit().notes


@pytest.mark.parametrize(("place", "count", "expected"), [(50, 2, 2), (2, 2, 0), (50, 40, 0)])
def test_outliers_are_both_far_and_few(place, count, expected):
    x = np.append(np.random.default_rng(0).normal(size=100), np.full(count, place))
    rows = Rows([], {"x": x, "is_suspect": np.arange(len(x)) >= 100}, len(x))
    found = find_outliers(
        rows, ["x"], lambda chunk: chunk.columns["is_suspect"], lambda chunk: ~chunk.columns["is_suspect"]
    )
    assert found.n_rows == expected


@pytest.mark.filterwarnings("ignore::gamformula.errors.GamWarning")
def test_a_fit_that_stopped_early_is_not_taken_for_a_separated_one():
    data, rng = uniform(2000)
    fit = gf.gam("y ~ x", data.assign(y=rng.random(2000) < 0.01 + 0.5 * data.x**4), family="binomial").fit(max_cycles=1)
    assert codes(fit) == ["not_converged"]


@pytest.mark.filterwarnings("ignore::gamformula.errors.GamWarning")
@pytest.mark.parametrize("seed", [1, 3, 7])
def test_a_sharp_threshold_is_unbounded_though_the_rows_beside_it_still_look_sound(seed):
    data, _ = uniform(3000, seed)
    fit = gf.gam("I(x > 0.5) ~ poly(x, 3) + z", data, family="binomial(link=cloglog)").fit()
    assert fit.bse.filter(like="poly").isna().all() and np.isnan(fit.contrast("x", 0.2, 0.8).estimate)


def test_smooths_of_correlated_variables_keep_their_tests():
    data, _ = uniform(300)
    fit = gf.gam("y ~ s(x) + s(z)", data.assign(z=data.x + 0.2 * data.z, y=data.noise)).fit()
    assert fit.smooth_table().pvalue.notna().all()


def test_unrelated_smooths_of_few_rows_are_not_found_to_imitate_each_other():
    worst = [gf.gam("noise ~ s(x) + s(z)", uniform(30, seed)[0]).fit().concurvity().worst.max() for seed in range(9)]
    assert np.median(worst) < 0.5


def test_a_nearly_full_basis_is_pointed_out_before_any_pattern_shows():
    data, _ = uniform(300)
    fit = gf.gam("y ~ s(x, k=4)", data.assign(y=np.sin(6 * data.x) + 0.5 * data.noise)).fit()
    assert "nearly all of its basis" in fit.check().basis.advice.item()


def test_rows_that_are_sorted_by_their_response_show_no_pattern_among_ties():
    data = uniform(600)[0].assign(x=lambda d: d.x.round(1)).sort_values(["x", "noise"])
    assert gf.gam("noise ~ s(x, k=5)", data).fit().check().basis.pvalue.item() > 0.01


def test_pattern_is_sought_among_rows_of_one_level():
    data, rng = uniform(600)
    group = rng.integers(2, size=600)
    data = data.assign(g=pd.Categorical(group), y=(2 * group - 1) * np.sin(40 * data.x) + 0.3 * data.noise)
    assert gf.gam('y ~ s(x, g, bs="fs", k=4)', data).fit().check().basis.k_index.item() < 0.5


def test_a_smooth_is_nested_in_a_basis_that_only_approximates_it():
    data, _ = uniform(300)
    data["y"] = np.sin(4 * data.x) + data.z + 0.3 * data.noise
    fits = (gf.gam(formula, data).fit() for formula in ("y ~ s(x, k=4)", "y ~ z + bs(x, 25)"))
    assert gf.anova(*fits).frame.pvalue[2] < 1e-6


def test_a_robust_test_of_a_shrinking_smooth_weighs_its_smoothest_part_most(monkeypatch):
    def pvalues():
        for seed in range(60):
            data, _ = uniform(200, seed)
            data["y"] = 0.3 * np.sin(4 * data.x) + data.noise
            yield gf.gam('y ~ s(x, bs="cs", k=20)', data).fit(cov_type="HC1").smooth_table().pvalue.item()

    found = [*pvalues()]
    monkeypatch.setattr(robust_variance_test, "_HALVED_SMOOTH", robust_variance_test._HALVED_LEVEL)
    assert np.mean(np.less(found, [*pvalues()])) > 0.5
