"""Separation is told apart from outliers, and costs only the estimates that it touches."""

import numpy as np
import pytest
from scipy.special import expit
from simulate import covariates

import gamformula as gf


def outcomes(family, n=600):
    data, rng = covariates(n), np.random.default_rng(1)
    eta = 1 - 3 * data.a + 0.5 * data.b + 0.4 * (data.g == "q")
    return data.assign(y=rng.binomial(1, expit(eta)) if family == "binomial" else rng.poisson(np.exp(eta)))


def with_outlier(data, value=1e6):
    return data.assign(a=data.a.where(data.index > 0, value), y=data.y.where(data.index > 0, 0))


@pytest.mark.filterwarnings("ignore::gamformula.errors.GamWarning")
@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("term", ["lo(a)", "lo(a, span=0.3)", "k(a)", "knn(a)", "s(a)", "s(a, k=10)"])
def test_an_outlier_under_a_smooth_is_not_separation(term, family):
    fit = gf.gam(f"y ~ {term} + b", with_outlier(outcomes(family)), family=family).fit()
    assert not any("Separation" in note for note in fit.notes)
    assert fit.term_table().loc[term, "pvalue"] < 1e-6
    found = fit.contrast("a", 0.2, 0.8)
    assert found.lower < np.exp(-3 * 0.6) < found.upper


def test_the_outlier_is_named():
    with pytest.warns(gf.DataWarning, match="^a is far from its other values in 1 row,"):
        gf.gam("y ~ lo(a) + b", with_outlier(outcomes("binomial")), family="binomial").fit()


@pytest.mark.parametrize("size", [1, 40])
def test_an_outlier_neither_hides_nor_joins_a_separated_level(size):
    data = with_outlier(outcomes("binomial"))
    data.loc[1:size, ["g", "y"]] = "none", 0
    with pytest.warns(gf.DataWarning) as caught:
        fit = gf.gam("y ~ lo(a) + g", data, family="binomial").fit()
    assert "g 'none' has no events" in str(caught[0].message)
    assert fit.term_table().pvalue.isna().to_dict() == {"lo(a)": False, "g": True}


def test_a_level_whose_only_row_is_an_outlier_is_separated():
    data = with_outlier(outcomes("binomial"), 3)
    data.loc[0, "g"] = "none"
    with pytest.warns(gf.DataWarning, match="g 'none' has no events"):
        gf.gam("y ~ s(a) + g", data, family="binomial").fit()


def test_a_few_rows_separate_a_smooth_whose_variable_is_otherwise_constant():
    data = outcomes("binomial").assign(dose=0.0)
    data.loc[:19, ["dose", "y"]] = np.column_stack([np.arange(1, 21), np.zeros(20)])
    with pytest.warns(gf.DataWarning, match=r"Separation: s\(dose\) predicts 20 of the rows"):
        gf.gam("y ~ s(dose) + a", data, family="binomial").fit()
