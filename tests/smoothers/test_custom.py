"""Users' own smoothers."""

import pickle

import naive
import numpy as np
import pytest
from simulate import additive, centred, covariates, rms
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

import gamformula as gf

ISOTONIC = {"iso": IsotonicRegression()}


def test_a_regressor_alone_is_that_regressor():
    data = additive(300)
    fit = gf.gam("y ~ iso(c)", data, weights="w", context=ISOTONIC).fit()
    alone, at = IsotonicRegression().fit(data.c, data.y, data.w), np.linspace(0.05, 0.95, 30)
    assert fit.predict({"c": at}).to_numpy() == pytest.approx(alone.predict(at))
    assert not hasattr(ISOTONIC["iso"], "f_")
    with pytest.warns(gf.ExtrapolationWarning):
        assert fit.predict({"c": [9.0]}).item() == pytest.approx(fit.fittedvalues.max())


@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("event", "binomial"), ("amount", "Gamma(log)")])
def test_a_linear_regressor_beside_other_terms_is_a_linear_term(response, family):
    data, others = additive(400, 0.5), f"{response} ~ s(a, df=4) + k(b, bw=0.1) + g"
    own = gf.gam(f"{others} + line(c, d)", data, family=family, context={"line": LinearRegression()}).fit()
    expected = gf.gam(f"{others} + c + d", data, family=family).fit()
    assert own.converged
    assert np.abs(own.predict(type="link") - expected.predict(type="link")).max() < 2e-3
    assert own.null_deviance == pytest.approx(expected.null_deviance)


@pytest.mark.parametrize("returns_curve", [False, True])
def test_a_function_is_backfitted_as_the_built_in_smoother_is(returns_curve):
    def local_line(x, y, weights):
        def curve(at):
            return naive.kernel(x, weights, 0.1, at=at) @ y

        return curve if returns_curve else curve(x)

    data = additive(120, 0.4)
    own = gf.gam("y ~ s(a, df=4) + mine(b)", data, context={"mine": local_line}).fit()
    expected = gf.gam("y ~ s(a, df=4) + k(b, bw=0.1)", data).fit()
    assert np.abs(own.predict(type="terms").to_numpy() - expected.predict(type="terms")).max().max() < 2e-3


def test_a_function_given_all_its_arguments_is_still_a_transform():
    data = additive(50)
    fit = gf.gam("y ~ mix(a, b, c)", data, context={"mix": lambda a, b, c: a + b * c}).fit()
    assert fit.params.to_numpy() == pytest.approx(gf.gam("y ~ I(a + b * c)", data).fit().params)


@pytest.mark.parametrize(("response", "family"), [("event", "binomial"), ("count", "poisson"), ("count", "nb")])
def test_isotonic_regression_with_other_families(response, family):
    data = additive(1500)
    fit = gf.gam(f"{response} ~ s(a) + s(b) + iso(c)", data, family=family, context=ISOTONIC).fit()
    assert fit.converged
    assert (np.diff(fit.effect("iso(c)")["estimate"]) >= 0).all()
    assert fit.deviance <= gf.gam(f"{response} ~ s(a) + s(b) + c", data, family=fit.family).fit().deviance + 3


def test_nothing_is_invented_for_a_smoother_that_is_not_linear():
    fit = gf.gam("y ~ s(a) + tree(b)", additive(300), context={"tree": DecisionTreeRegressor(max_depth=2)}).fit()
    assert fit.smooth_table().loc["tree(b)"].isna().all() and fit.smooth_table().loc["s(a)"].notna().all()
    assert np.isnan([fit.aic, fit.edf]).all()
    assert fit.effect("tree(b)")["se"].isna().all() and np.isnan(fit.get_prediction().se_mean).all()
    assert np.isfinite(fit.get_prediction(exclude="tree(b)").se_mean).all()
    assert "nan" not in str(fit.summary()).lower() and "bootstrap()" in str(fit.summary())
    assert len(fit.plot(pyplot=False).axes) == 2
    assert "tree(b)" in str(fit.check())
    assert pickle.loads(pickle.dumps(fit)).predict().equals(fit.predict())


def test_the_bootstrap_gives_its_band():
    data = covariates(400).assign(y=lambda d: 3 * d.a**2 + d.b + 0.5 * d.noise)
    fit = gf.gam("y ~ iso(a) + b", data, context=ISOTONIC).fit()
    band = fit.bootstrap(60, seed=1).effect("iso(a)", at=np.linspace(0.05, 0.95, 40))
    truth = 3 * band["a"] ** 2 - (3 * data.a**2).mean()
    assert ((band["lower"] <= truth) & (truth <= band["upper"])).mean() > 0.8
    assert 0.05 < rms(band["se"]) < 0.2
    assert rms(centred(band["estimate"] - truth)) < 0.15


@pytest.mark.parametrize(
    ("smoother", "message"),
    [
        (KNeighborsRegressor(), "takes no sample_weight"),
        (lambda x, y, weights: y[:3], "one finite number for each of the 50 rows"),
        (lambda x, y, weights: 1 / 0, r"smoother of own\(a\) failed: division by zero"),
    ],
)
def test_a_smoother_that_cannot_work_is_named(smoother, message):
    with pytest.raises(gf.GamError, match=message):
        gf.gam("y ~ own(a)", additive(50), context={"own": smoother}).fit()


def test_it_cannot_be_saved_and_says_so(tmp_path):
    fit = gf.gam("y ~ iso(c)", additive(50), context=ISOTONIC).fit()
    with pytest.raises(gf.GamError, match=r"iso\(c\).*Pickle"):
        fit.save(tmp_path / "model.gam")
    assert not list(tmp_path.iterdir())
