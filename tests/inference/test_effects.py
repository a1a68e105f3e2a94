import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from simulate import additive, covariates, rms

import gamformula as gf


@pytest.mark.parametrize("term", ["s(a)", "k(a)", "lo(a, span=0.3)", "knn(a)", 's(a, bs="cr")', "poly(a, 5)"])
def test_a_derivative_is_the_slope_of_the_truth(term):
    data = covariates(2000).assign(y=lambda d: np.sin(4 * d.a) + 0.2 * d.noise)
    slope = gf.gam(f"y ~ {term}", data).fit().derivative(term, at=np.linspace(0.15, 0.85, 30))
    assert rms(slope["estimate"] - 4 * np.cos(4 * slope["a"])) < (0.8 if term == "knn(a)" else 0.4)
    assert (4 * np.cos(4 * slope["a"])).between(slope["lower"], slope["upper"]).mean() > 0.6


def test_a_lines_derivative_is_its_coefficient():
    fit = gf.gam("y ~ s(a) + c", additive(200)).fit()
    assert fit.derivative("c")[["estimate", "se"]].to_numpy() == pytest.approx(
        np.tile([fit.params["c"], fit.bse["c"]], (200, 1))
    )


def test_a_simultaneous_band_of_a_quadratic_is_scheffes():
    """Centred over the rows, a quadratic's curve takes nearly every direction of its two coefficients."""
    fit = gf.gam("y ~ poly(a, 2)", additive(60)).fit()
    band = fit.effect("a", simultaneous=True)
    multiples = (band["upper"] - band["estimate"]) / band["se"]
    assert multiples.to_numpy() == pytest.approx(np.sqrt(2 * stats.f.ppf(0.95, 2, fit.df_resid)), rel=0.02)


@pytest.mark.parametrize("term", ["s(a, by=g)", "k(a, by=g)", "s(a, by=ordered(g))"])
def test_a_difference_is_that_of_the_predictions(term):
    data, at = additive(600).assign(y=lambda d: d.y + (d.g == "q") * (1 + d.a**2)), np.linspace(0.1, 0.9, 9)
    formula = f"y ~ ordered(g) + s(a) + {term}" if "ordered" in term else f"y ~ g + {term}"
    fit = gf.gam(formula, data).fit()
    gap = fit.prediction_matrix({"a": at, "g": "q"}) - fit.prediction_matrix({"a": at, "g": "p"})
    found = fit.difference(term, "q", "p", at=at)
    assert found["estimate"].to_numpy() == pytest.approx(gap @ fit.coefficients)
    assert found["se"].to_numpy() == pytest.approx(np.sqrt((gap @ fit.covariance * gap).sum(axis=1)))
    assert list(fit.difference(term)["contrast"].unique()) == ["q - p", "r - p", "r - q"]


def test_values_are_in_the_units_of_the_name_given():
    fit = gf.gam("y ~ s(log(w))", additive(100)).fit()
    by_column = fit.effect("w", at=[1, 2])
    assert by_column["w"].tolist() == [1, 2]
    assert by_column.drop(columns="w").equals(fit.effect("s(log(w))", at=np.log([1, 2])))


def test_a_difference_needs_the_levels_to_have_their_own_means():
    with pytest.raises(gf.GamError, match="Add g to the formula"):
        gf.gam("y ~ s(a, by=g)", additive(200)).fit().difference("a", "p", "q")


def test_contrasts_are_in_plain_units():
    data = additive(500)
    logit = smf.logit("event ~ a * g + c", data).fit(disp=False)
    found = gf.gam("event ~ a * g + c", data, family="binomial").fit().contrast("a", 0.2, 0.7, at={"g": "q"})
    expected = logit.t_test("0.5 * a + 0.5 * a:g[T.q] = 0")
    assert [found.estimate, found.lower, found.upper] == pytest.approx(
        np.exp([*expected.effect, *expected.conf_int()[0]])
    )
    assert str(found).startswith(f"a 0.2 to 0.7 (at g = q): odds ratio {found.estimate:.3g}, 95% CI ")
    assert gf.gam("count ~ s(a) + g", data, family="nb").fit().contrast("g", "p", "r").measure == "rate ratio"


def test_a_contrast_goes_through_every_term_that_reads_the_column():
    fit = gf.gam("y ~ s(log(w)) + k(b) + s(w, b) + I(w > 2)", additive(300)).fit()
    before, after = fit.predict({"w": [1, 2.5], "b": 0.3})
    assert fit.contrast("w", 1, 2.5, at={"b": 0.3}).estimate == pytest.approx(after - before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.effect("s(agee)"), r"no term 's\(agee\)'"),
        (lambda fit: fit.effect("s(a)", at={"aa": [0.5]}), "Did you mean 'a'"),
        (lambda fit: fit.effect("s(a)", alpha=95), "alpha must be between 0 and 0.5"),
        (lambda fit: fit.derivative("s(a,b)"), "variable= one of a, b"),
        (lambda fit: fit.difference("s(a)"), "no factor by="),
        (lambda fit: fit.contrast("z", 0, 1), "No term reads a column 'z'"),
        (lambda fit: fit.predict(additive(5), offset=np.ones(5)), "for a model fitted with offset="),
        (lambda fit: fit.predict(type="lpmatrix"), r"prediction_matrix\(\)"),
    ],
)
def test_a_request_that_has_no_answer_says_why(call, message):
    with pytest.raises(gf.GamError, match=message):
        call(gf.gam("y ~ s(a, df=3) + s(a, b)", additive(80)).fit())
