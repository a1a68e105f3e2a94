"""A surface leaves to lower-order terms whatever those can express."""

import numpy as np
import pytest
from simulate import HEADLINE, additive, centred, rms

import gamformula as gf


def test_without_an_interaction_the_main_effects_are_recovered_and_the_surface_vanishes():
    errors, sizes, edf = [], [], []
    for seed in range(11):
        data = additive(500, 0.5, seed)
        fit = gf.gam(HEADLINE, data).fit()
        terms = fit.predict(type="terms")
        errors.append(
            [
                rms(terms.iloc[:, 0] - centred(np.sin(3 * data.a))),
                rms(terms["k(b)"] - centred(0.6 * np.cos(6 * data.b))),
            ]
        )
        sizes.append(rms(terms["s(a, b)"]))
        edf.append(fit.smooth_table().loc["s(a, b)", "edf"])
    assert np.max(errors) < 0.09
    assert np.median(sizes) < 0.01 and np.mean(edf) < 1.5


@pytest.mark.parametrize(
    "surface", ["s(a, b)", "te(a, b)", "k(a, b)", "lo(a, b, span=0.25)", "knn(a, b)", "s(a, b, df=8)"]
)
def test_the_surface_finds_an_interaction_and_nothing_else(surface):
    data = additive(700, seed=1).assign(twist=lambda d: 6 * (d.a - 0.5) * (d.b - 0.5))
    fit = gf.gam(HEADLINE.replace("s(a, b)", surface), data.assign(y=data.y + data.twist)).fit()
    found = fit.predict(type="terms")[surface]
    assert rms(found - data.twist) < 0.14
    assert fit.smooth_table().loc[surface, "pvalue"] < 1e-10
    assert gf.gam("found ~ poly(a, 3) + poly(b, 3)", data.assign(found=found)).fit().deviance_explained < 0.002
    assert fit.predict(data.iloc[:5]).to_numpy() == pytest.approx(fit.fittedvalues[:5])


def test_a_linear_term_takes_only_its_line():
    data = additive(400)
    fit = gf.gam("y ~ lin(a) + s(a, b)", data).fit()
    surface = fit.predict(type="terms")["s(a, b)"]
    assert abs(np.corrcoef(surface, data.a)[0, 1]) < 1e-8
    assert rms(fit.fittedvalues - gf.gam("y ~ s(a, b)", data).fit().fittedvalues) < 1e-4


@pytest.mark.parametrize("formula", ["y ~ s(log(w)) + s(w, b)", "y ~ s(w) + s(log(w), b)"])
def test_a_transformed_variable_counts_as_the_same_one(formula):
    data = additive(400)
    fit = gf.gam(formula, data).fit()
    label = fit.smooth_table().index[1]
    surface = fit.predict(type="terms")[label]
    assert abs(np.corrcoef(surface, np.log(data.w))[0, 1]) < 0.01
    assert fit.effect(label, at=data)["estimate"].to_numpy() == pytest.approx(surface)
    assert len(fit.effect(label)) == 1600


@pytest.mark.parametrize("smooth", ["s(a)", "k(a)", "lo(a)"])
def test_a_line_beside_its_own_smooth_takes_the_linear_part(smooth):
    data = additive(300)
    both = gf.gam(f"y ~ a + {smooth}", data).fit()
    assert rms(both.fittedvalues - gf.gam(f"y ~ {smooth}", data).fit().fittedvalues) < 0.02
    assert abs(np.corrcoef(both.predict(type="terms")[smooth], data.a)[0, 1]) < 1e-6


@pytest.mark.parametrize("main", ["s(a, by=g)", "k(a, by=g)"])
def test_curves_by_level_count_as_a_main_effect(main):
    data = additive(900)
    surface = gf.gam(f"y ~ g + {main} + te(a, b)", data).fit().predict(type="terms")["te(a, b)"]
    assert rms(surface - centred(0.6 * np.cos(6 * data.b))) < 0.08


def test_two_local_smooths_of_one_variable_are_refused():
    with pytest.raises(gf.FormulaError, match=r"s\(a\) and k\(a\) smooth the same"):
        gf.gam("y ~ s(a) + k(a)", additive(100)).fit()
