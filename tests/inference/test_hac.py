"""cov_type="HAC", against statsmodels and under serial correlation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from studies.robust import serial

import gamformula as gf

HAC = {"cov_type": "HAC", "cov_kwds": {"maxlags": 12}}


@pytest.fixture(scope="module")
def data():
    rows = serial(np.random.default_rng(0))
    return rows.assign(y=np.exp(rows.y / 2).where(rows.index % 17 > 0))


@pytest.mark.parametrize(
    ("family", "theirs", "options"),
    [
        ("gaussian", sm.families.Gaussian(), {"maxlags": 5}),
        ("gaussian", sm.families.Gaussian(), {"maxlags": 0, "use_correction": True}),
        ("quasipoisson", sm.families.Poisson(), {"maxlags": 3, "kernel": "uniform"}),
        (
            "Gamma(link=log)",
            sm.families.Gamma(sm.families.links.Log()),
            {"maxlags": 4, "weights_func": lambda n: 0.5 ** np.arange(n + 1)},
        ),
    ],
)
def test_a_parametric_model_has_statsmodels_errors(data, family, theirs, options):
    arguments = {"cov_type": "HAC", "cov_kwds": options}
    found = gf.gam("y ~ x + t", data, family=family).fit(**arguments)
    expected = sm.GLM.from_formula("y ~ x + t", data, family=theirs).fit(
        **arguments | {"cov_kwds": {**options}}, tol=1e-13
    )
    np.testing.assert_allclose(found.cov_params(), expected.cov_params(), rtol=1e-5)
    np.testing.assert_allclose(found.pvalues, expected.pvalues, rtol=1e-4)


def test_the_tests_of_a_smooth_allow_for_serial_correlation():
    """The trend is fitted to the noise, so its own residuals would show no correlation."""
    models = [gf.gam("y ~ s(t)", serial(np.random.default_rng(seed))) for seed in range(12)]
    robust, plain = (
        [each.fit(**options).smooth_table().pvalue.item() for each in models]
        for options in (HAC, {"noise": "independent"})
    )
    assert np.mean(np.less(robust, 0.05)) < 0.2 and np.mean(np.less(plain, 0.05)) > 0.8
    rows = serial(np.random.default_rng(0))
    assert gf.gam("I(y + 1.5 * sin(6 * t)) ~ s(t)", rows).fit(**HAC).smooth_table().nonlinear_pvalue.item() < 0.01


def test_the_lags_are_reported_and_kept(data, tmp_path):
    fit = gf.gam("y ~ s(x) + t", data).fit(**HAC)
    fit.save(tmp_path / "fit.gam")
    assert "Bartlett weights up to lag 12" in " ".join(str(gf.load(tmp_path / "fit.gam").summary()).split())
    pd.testing.assert_series_equal(fit.update(data=data).bse, fit.bse)
    assert fit.drop1().pvalue["t"] == pytest.approx(fit.pvalues["t"])
    with pytest.raises(gf.GamError, match="takes rows to be independent"):
        fit.bootstrap()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (None, "needs the longest lag"),
        ({"maxlags": -1}, "whole number"),
        ({"maxlags": 2, "kernal": "uniform"}, "Did you mean 'kernel'"),
        ({"maxlags": 2, "kernel": "parzen"}, "bartlett, uniform"),
        ({"maxlags": 2, "kernel": np.ones}, "each lag from 0 to 2"),
    ],
)
def test_bad_options_are_named(data, options, message):
    with pytest.raises(gf.GamError, match=message):
        gf.gam("y ~ x", data).fit(cov_type="HAC", cov_kwds=options)
