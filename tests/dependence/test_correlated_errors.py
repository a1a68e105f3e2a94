"""Correlated errors against dense generalised least squares, and what users do with such a fit."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, signal, stats
from statsmodels.tsa.arima_process import arma_acf

import gamformula as gf
from gamformula.errors import GamError
from gamformula.rows import source
from gamformula.solver.autoregression import Autoregression


def series(n_series=6, length=60, phi=0.6, seed=0):
    rng = np.random.default_rng(seed)
    noise = signal.lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.normal(size=(n_series, length + 50)))[:, 50:].ravel()
    data = pd.DataFrame({"id": np.arange(n_series).repeat(length), "t": np.tile(np.arange(length), n_series)})
    data = data.assign(x=rng.normal(size=len(data)), w=rng.uniform(0.5, 2, len(data)))
    truth = np.sin(6 * data.t / length) + 0.3 * data.x
    return data.assign(y=truth + noise, count=stats.poisson.ppf(stats.norm.cdf(noise), np.exp(1 + truth / 2)))


def dense_correlation(data, function):
    lags = np.abs(np.subtract.outer(*[data.t.to_numpy()] * 2))
    return function(lags) * np.equal.outer(*[data.id.to_numpy()] * 2)


@settings(max_examples=25)
@given(st.lists(st.floats(-0.9, 0.9), min_size=1, max_size=4), st.floats(0, 0.5), st.integers(0, 99))
def test_whitening_inverts_the_correlation_across_any_gaps(partials, missing, seed):
    process, data = Autoregression(np.arctanh(partials)), series(3, 20)
    data = data[np.random.default_rng(seed).random(len(data)) >= missing]
    diagonals = process.whitening(data.id.to_numpy(), data.t.to_numpy(float))
    root = sum(np.diag(diagonal[lag:], -lag) for lag, diagonal in enumerate(diagonals))
    correlation = dense_correlation(data, arma_acf(np.append(1, -process.coefficients), [1], 20).__getitem__)
    np.testing.assert_allclose(root @ correlation @ root.T, np.eye(len(data)), atol=1e-7)
    np.testing.assert_allclose(Autoregression.of(process.coefficients, None).parameters, process.parameters, atol=1e-9)


@pytest.mark.parametrize(
    ("structure", "function"),
    [
        ("corAR1(-0.5, form=~t|id, fixed=TRUE)", lambda lags: (-0.5) ** lags),
        ("corCAR1(0.5, form=~I(t / 7)|id, fixed=TRUE)", lambda lags: 0.5 ** (lags / 7)),
        ("corARMA(c(0.5, 0.3), form=~t|id, p=2, fixed=TRUE)", arma_acf([1, -0.5, -0.3], [1], 60).__getitem__),
    ],
)
@pytest.mark.parametrize("compiled", [False, True])
def test_shuffled_rows_with_gaps_and_weights_are_generalised_least_squares(structure, function, compiled, monkeypatch):
    monkeypatch.setattr(source, "_CHUNK_ROWS", 50)
    monkeypatch.setattr(source, "_COMPILED_CHUNK_ROWS", 50)
    monkeypatch.setattr(source, "COMPILE_FROM", 1 if compiled else 10**6)
    data = series().sample(frac=1, random_state=0)
    data.loc[data.index[:60], "y"] = np.nan
    formula = 'y ~ x + s(t, bs="cr", k=6, fx=TRUE) + factor(id)'
    fit, used = gf.gam(formula, data, weights="w", correlation=structure).fit(), data.dropna()
    covariance = dense_correlation(used, function) / np.sqrt(np.outer(used.w, used.w))
    expected = sm.GLS(used.y, fit.prediction_matrix(), covariance).fit()
    np.testing.assert_allclose(fit.fittedvalues, expected.fittedvalues, 1e-8)
    np.testing.assert_allclose(fit.covariance, expected.cov_params(), 1e-7, 1e-12)
    assert fit.llf == pytest.approx(expected.llf, abs=0.5)  # mgcv's scale has the residual df, and statsmodels' n


def test_a_working_correlation_solves_the_estimating_equations():
    data = series()
    fit = gf.gam("count ~ x + t", data, family="quasipoisson", correlation="corAR1(form=~t|id)").fit()
    phi, mu, x = fit.correlations().estimate["phi"], fit.fittedvalues.to_numpy(), fit.prediction_matrix().to_numpy()
    precision = linalg.inv(dense_correlation(data, lambda lags: phi**lags) * np.sqrt(np.outer(mu, mu)))
    slopes = x * mu[:, None]
    np.testing.assert_allclose(slopes.T @ precision @ (data["count"] - mu), 0, atol=1e-3)
    np.testing.assert_allclose(fit.covariance, fit.scale * linalg.inv(slopes.T @ precision @ slopes), 1e-5)
    assert np.isnan(fit.aic) and "working one" in str(fit.summary())


@pytest.mark.parametrize("structure", ["corAR1(form=~t|id)", "corARMA(form=~t|id, p=2)"])
def test_dask_gives_the_fit_in_memory(structure):
    data = series().drop(index=[70, 71, 178, 181])
    fits = [gf.gam("y ~ s(t) + x", each, correlation=structure).fit() for each in (data, dd.from_pandas(data, 7))]
    np.testing.assert_allclose(*(fit.predict(data) for fit in fits), atol=1e-6)
    np.testing.assert_allclose(*(fit.correlations() for fit in fits), 1e-4)


def test_the_units_of_continuous_time_change_only_phi():
    data = series()
    fits = [gf.gam("y ~ s(t)", data, correlation=f"corCAR1(form=~I({unit} * t)|id)").fit() for unit in (1, 86400)]
    np.testing.assert_allclose(*(fit.fittedvalues for fit in fits), atol=1e-7)
    assert fits[1].correlations().estimate["phi"] ** 86400 == pytest.approx(fits[0].correlations().estimate["phi"])


def test_an_automatic_spline_does_not_follow_the_noise():
    fit = gf.gam("y ~ s(t) + x", series(1, 1500, 0.8), correlation="corAR1(form=~t)").fit()
    assert fit.edf < 10 and fit.correlations().estimate["phi"] == pytest.approx(0.8, abs=0.04)


def test_check_shows_the_autocorrelation_before_and_after():
    data = series(20)
    check = gf.gam("y ~ s(t) + x", data.sample(frac=1, random_state=0), correlation="corAR1(form=~t|id)").fit().check()
    first = check.autocorrelation.loc[1]
    assert first.pairs == 20 * 59 and first.before == pytest.approx(0.6, abs=0.06) and abs(first.after) < first.limit
    assert "still correlated" not in str(check) and len(check.figure.axes) == 6
    seasonal = data.assign(y=data.y + np.sin(2 * data.t + data.id))
    assert "still correlated" in str(gf.gam("y ~ x", seasonal, correlation="corAR1(form=~t|id)").fit().check())


def test_saving_and_the_bootstrap(tmp_path):
    fit = gf.gam("y ~ t + x", series(30, 12), correlation="corAR1(form=~t|id)").fit()
    fit.save(tmp_path / "fit.gam")
    assert str(gf.load(tmp_path / "fit.gam").summary()) == str(fit.summary())
    np.testing.assert_allclose(
        fit.update(correlation="corAR1(0.6, ~t|id, TRUE)").bootstrap(100, seed=0).params.std(), fit.bse, 0.35
    )


def test_anova_tests_the_correlation_by_likelihood():
    data = series(phi=0.15)
    plain, first = (
        gf.gam("y ~ t + x", data, correlation=each).fit(method="ML") for each in (None, "corAR1(form=~t|id)")
    )
    expected = stats.chi2.sf(2 * (first.llf - plain.llf), 1)
    table = gf.anova(plain, first)
    assert table.frame.pvalue[2] == pytest.approx(expected, rel=1e-6)
    assert table.frame.deviance[2] == pytest.approx(2 * (first.llf - plain.llf), rel=1e-6)
    assert "y ~ t + x, with corAR1" in str(table)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda model: model("y ~ k(t)").fit(), r"k\(t\) .* cannot go with correlation="),
        (lambda model: model("y ~ t").fit(cov_type="HC1"), "Use one of them"),
        (lambda model: model("y ~ t").fit().bootstrap(), "needs 10 of them, not 6"),
        (lambda model: model("y ~ t + x").fit().rank_interactions(), "takes the errors to be independent"),
        (lambda model: model("y ~ x", subset="t == 3").fit(), "No series .* has two rows"),
    ],
)
def test_what_would_be_wrong_is_refused(use, message):
    with pytest.raises(GamError, match=message):
        use(lambda formula, **more: gf.gam(formula, series(), correlation="corAR1(form=~t|id)", **more))
