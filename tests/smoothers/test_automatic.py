"""Smoothness and basis size, chosen from the data."""

import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator
from scipy.optimize import brentq
from scipy.special import ndtri
from simulate import centred, covariates, rms

import gamformula as gf


@pytest.mark.parametrize("term", ["s(x)", "k(x)"])
@pytest.mark.parametrize(("span", "n"), [(1, 400), (3, 1000), (2 * np.pi, 2000)])
def test_fine_detail_is_fitted_without_options(term, span, n):
    data = covariates(n).assign(x=lambda d: span * d.a, truth=lambda d: np.sin(40 * d.x) + d.b)
    fit = gf.gam(f"y ~ {term} + s(b)", data.assign(y=data.truth + 0.3 * data.noise)).fit()
    assert rms(fit.fittedvalues - data.truth) < 0.12


def test_fine_detail_is_found_beside_a_strong_trend_in_counts():
    data = covariates(3000).assign(truth=lambda d: 3 * d.a + 0.4 * np.sin(150 * d.a))
    fit = gf.gam(
        "y ~ s(a)", data.assign(y=np.random.default_rng(0).poisson(np.exp(data.truth))), family="poisson"
    ).fit()
    assert rms(fit.predict(type="link") - data.truth) < 0.12


@pytest.mark.parametrize(("term", "error"), [("s(a, b)", 0.06), ("k(a, b)", 0.08), ("knn(a, b)", 0.11)])
def test_a_surface_grows_too(term, error):
    data = covariates(2500).assign(truth=lambda d: np.sin(9 * d.a) * np.cos(8 * d.b))
    fit = gf.gam(f"y ~ {term}", data.assign(y=data.truth + 0.2 * data.noise)).fit()
    assert rms(fit.fittedvalues - data.truth) < error


def test_a_surface_of_three_variables():
    data = covariates(1000).assign(truth=lambda d: np.sin(3 * d.a * d.b) + np.cos(4 * d.c) * d.a)
    fit = gf.gam("y ~ s(a, b, c)", data.assign(y=data.truth + 0.2 * data.noise)).fit()
    assert rms(fit.fittedvalues - data.truth) < 0.06


@pytest.mark.parametrize("term", ["s(a)", "k(a)"])
def test_a_line_stays_about_a_line(term):
    fits = [gf.gam(f"I(a + noise) ~ {term}", covariates(300, seed=seed)).fit() for seed in range(9)]
    assert np.median([fit.smooth_table()["edf"].iloc[0] for fit in fits]) < 1.3


@pytest.mark.parametrize(
    "term", ["s(a, df=7)", "s(a, b, df=7)", "s(a, b, c, df=7)", "k(a, df=7)", "k(a, b, df=7)", 's(a, bs="cr", df=7)']
)
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_df_is_the_trace_at_the_converged_weights(term, family):
    data = covariates(300).assign(y=lambda d: np.random.default_rng(0).poisson(np.exp(2 * d.a)))
    assert gf.gam(f"y ~ {term}", data, family=family).fit().smooth_table()["edf"].iloc[0] == pytest.approx(7, abs=1e-3)


def test_one_df_is_a_line():
    data = covariates(100)
    line = gf.gam("noise ~ a", data).fit().fittedvalues
    assert gf.gam("noise ~ s(a, df=1)", data).fit().fittedvalues.to_numpy() == pytest.approx(line)


def test_a_surface_with_every_point_as_a_knot_is_the_exact_thin_plate_spline():
    data = covariates(80).assign(y=lambda d: np.sin(4 * d.a * d.b) + 0.2 * d.noise)
    fit = gf.gam("y ~ s(a, b, df=12)", data).fit()
    points = data[["a", "b"]].to_numpy() / data[["a", "b"]].std().to_numpy()

    def hat(log_sp):
        return RBFInterpolator(points, np.eye(80), smoothing=np.exp(log_sp))(points)

    expected = hat(brentq(lambda log_sp: np.trace(hat(log_sp)) - 13, -5, 10)) @ data.y
    assert fit.fittedvalues.to_numpy() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "term", ["s(a, df=6, by=g)", "k(a, by=g)", "lo(a, span=0.3, by=g)", "knn(a, by=g)", "s(a, by=g)"]
)
def test_each_level_of_by_gets_its_own_curve(term):
    data = covariates(900).assign(truth=lambda d: np.sin(d.a * d.g.map({"p": 2, "q": 4, "r": 6})))
    fit = gf.gam(f"y ~ g + {term}", data.assign(y=data.truth + 0.2 * data.noise)).fit()
    assert list(fit.smooth_table().index) == [f"{term}:{level}" for level in "pqr"]
    assert rms(fit.fittedvalues - data.truth) < 0.06


@pytest.mark.parametrize("term", ["s(a, df=6, by=w)", "k(a, by=w)", "lo(a, span=0.3, by=w)", "knn(a, by=w)"])
def test_a_numeric_by_gives_a_varying_coefficient(term):
    data = covariates(600).assign(slope=lambda d: 2 + np.sin(5 * d.a))
    fit = gf.gam(f"y ~ {term}", data.assign(y=data.slope * data.w + 0.2 * data.noise)).fit()
    assert rms(fit.effect(term, at=data.a)["estimate"] - data.slope) < 0.05
    assert rms(centred(fit.fittedvalues - data.slope * data.w)) < 0.08


@pytest.mark.parametrize(
    ("curve", "limit"),
    [
        (lambda x: np.sin(2 * np.pi * x), 0.9),
        (lambda x: 0.05 * x**11 * (10 * (1 - x)) ** 6 + 2.5 * (10 * x) ** 3 * (1 - x) ** 10, 1.04),
    ],
)
def test_on_many_rows_a_very_smooth_curve_is_fitted_as_well_as_by_a_well_chosen_basis(curve, limit):
    squares = np.zeros(2)
    for seed in range(10):
        x, noise = (
            np.random.default_rng(seed).uniform(size=40_000),
            np.random.default_rng([seed, 1]).normal(size=40_000),
        )
        fits = (gf.gam(f"y ~ {s}", {"x": x, "y": curve(x) + noise / 2}).fit() for s in ("s(x)", 's(x, bs="cr", k=20)'))
        squares += [np.mean((fit.fittedvalues - curve(x)) ** 2) for fit in fits]
    assert np.sqrt(squares[0] / squares[1]) < limit


@pytest.mark.parametrize("family", ["betar", "scat"])
@pytest.mark.parametrize(("frequency", "n", "noise"), [(6, 500, 0.001), (20, 200, 0.02), (90, 1500, 0.02)])
def test_a_precision_that_has_to_be_found_leaves_as_much_detail_as_a_gaussian_fit(family, frequency, n, noise):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        x = rng.uniform(size=n)
        truth = np.sin(frequency * x)
        y = truth + noise * rng.normal(size=n)
        fit = gf.gam("y ~ s(x)", {"x": x, "y": 1 / (1 + np.exp(-y)) if family == "betar" else y}, family=family).fit()
        assert rms(fit.predict(type="link") - truth) < 1.3 * rms(
            gf.gam("y ~ s(x)", {"x": x, "y": y}).fit().fittedvalues - truth
        )


@pytest.mark.parametrize("term", ["k(x)", "k(x, bw=0.05)"])
def test_a_narrow_window_on_a_skewed_variable_has_a_valid_test(term):
    data = covariates(1000)
    data = data.assign(x=np.exp(1.5 * ndtri(data["a"])), y=np.sin(40 * data["a"]) + 0.3 * data["noise"])
    found = gf.gam(f"y ~ {term} + s(b)", data).fit().smooth_table().loc[term]
    assert found["statistic"] > 20
    assert max(found["pvalue"], found["nonlinear_pvalue"]) < 1e-20
    nulls = [data.assign(y=np.random.default_rng(seed).normal(size=1000)) for seed in range(5)]
    assert all(gf.gam(f"y ~ {term}", null).fit().smooth_table().loc[term, "pvalue"] > 0.01 for null in nulls)
