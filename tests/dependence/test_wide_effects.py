"""Holding random effects in sparse matrices changes no result."""

from functools import cache

import numpy as np
import pytest
from simulate import additive

import gamformula as gf
from gamformula.design import model_basis
from gamformula.errors import GamError
from gamformula.linalg import Arrow, tails

CLUSTERED = {"cov_type": "cluster", "cov_kwds": {"groups": "site"}}
ONE_EFFECT = [
    ('y ~ s(a) + g + s(id, bs="re") + s(b)', "gaussian", {}),
    ('y ~ s(a, df=4) + s(a, b) + s(c, id, bs="re") + s(g, bs="re")', "gaussian", {"method": "ML"}),
    ('y ~ s(a) + s(id, bs="re")', "gaussian", {"method": "GCV", "cov_type": "HC1"}),
    ('y ~ a + s(id, bs="re")', "gaussian", {"cov_type": "cluster", "cov_kwds": {"groups": "id"}}),
    ('y ~ s(a) + s(id, bs="re")', "gaussian", CLUSTERED),
    ('y ~ a + s(id, bs="re") + s(site, bs="re")', "gaussian", {"cov_type": "cluster", "cov_kwds": {"groups": "day"}}),
    ('amount ~ a + s(id, bs="re") + s(site, bs="re")', "Gamma(link=log)", {"cov_type": "HC0"}),
    ('y ~ a + s(site, bs="re") + s(id, bs="re")', "gaussian", {}),
    ('y ~ a + s(id, bs="re") + s(site, bs="re")', "gaussian", {}),
    ('count ~ s(site, bs="re") + s(id, bs="re") + s(a, k=5)', "quasipoisson", {}),
    ('count ~ s(a) + s(id, bs="re")', "nb", {}),
    ("y ~ k(a) + s(b) + (1 | id) + lo(c)", "gaussian", {}),
    ("amount ~ k(a, bw=0.1) + (1 | id)", "Gamma(link=log)", {"cov_type": "HC0"}),
    ('y ~ s(a) + s(noise, shape="increasing") + (1 | id)', "gaussian", {}),
]
SEVERAL = [
    ("y ~ s(a) + (1 | id) + (1 | item)", "gaussian", {}),
    ("y ~ s(a) + (1 | id) + (1 | item)", "gaussian", {"method": "GCV"}),
    ("y ~ s(a) + (1 | id) + (1 | item)", "gaussian", CLUSTERED),
    ("y ~ k(a) + (1 | id) + (1 | item)", "gaussian", {"cov_type": "sampling"}),
    ("y ~ k(a) + (c | id) + (1 | item)", "gaussian", {}),
    ("y ~ s(a) + (c | id)", "gaussian", {"method": "GCV"}),
    ('y ~ s(a, k=6) + s(id, bs="re") + s(c, id, bs="re")', "gaussian", {}),
    ("y ~ s(a) + (c || id)", "gaussian", {"cov_type": "HC1"}),
    ("y ~ s(a) + (1 | id/half) + (c | g)", "gaussian", {}),
    ("count ~ s(a, k=5) + (c | id) + (1 | item)", "nb", {}),
    ('y ~ s(a) + s(c, id, bs="fs", k=4) + (1 | item)', "gaussian", {}),
]


@cache
def rows():
    data, rng = additive(1500), np.random.default_rng(0)
    codes, items = rng.integers(120, size=len(data)), rng.integers(105, size=len(data))
    effects = rng.normal(0, [0.1, 0.2, 0.1], (120, 3))
    shift = effects[codes, 0] + effects[codes, 1] * data.c + effects[items, 2]
    return data.assign(
        id=[f"id{code}" for code in codes],
        site=[f"site{code % 40}" for code in codes],
        item=items,
        noise=np.random.default_rng(1).random(len(data)),
        half=np.arange(len(data)) % 2,
        day=np.arange(len(data)) % 25,
        y=data.y + shift,
        amount=data.amount * np.exp(2 * shift),
        count=rng.poisson(rng.gamma(4, np.exp(data.truth + 2 * shift))),
    )


def both_ways(monkeypatch, formula, family="gaussian", options=(), **arguments):
    fits = []
    for threshold in 100, 10**6:
        monkeypatch.setattr(model_basis, "_WIDE_FROM", threshold)
        fits.append(gf.gam(formula, rows(), family=family, **arguments).fit(**dict(options)))
    assert [isinstance(fit._fitted.covariance, Arrow) for fit in fits] == [True, False]
    return fits


def assert_alike(wide, dense, tolerance):
    data = rows()
    label = next(label for label in wide.smooth_table().index if "id" in label)
    new = data.assign(item=data.item.to_numpy()[::-1])  # pairs of levels that no row has
    views = {
        "predictions": lambda fit: fit.get_prediction(new).summary_frame(),
        "without the term": lambda fit: fit.get_prediction(data, exclude=label).se_mean,
        "effects": lambda fit: fit.random_effects().select_dtypes("number"),
        "edf": lambda fit: fit.smooth_table().edf,
        "checks": lambda fit: fit.check().rows.select_dtypes("number"),
        "contrast": lambda fit: fit.contrast("a", 0.2, 0.6).se,
        "covariance": lambda fit: fit.covariance,
        "errors": lambda fit: fit.bse,
    }
    for name, view in views.items():
        found, expected = np.asarray(view(wide)), np.asarray(view(dense))
        np.testing.assert_allclose(
            found, expected, tolerance, tolerance * np.nanmean(np.abs(expected)) / 10, err_msg=name
        )


def log_pvalues(fit):
    return np.log(np.maximum(fit.smooth_table()[["pvalue", "nonlinear_pvalue"]].to_numpy(), 1e-12))


@pytest.mark.parametrize(("formula", "family", "options"), ONE_EFFECT)
def test_one_wide_effect(formula, family, options, monkeypatch):
    wide, dense = both_ways(monkeypatch, formula, family, options)
    assert_alike(wide, dense, 1e-5)
    assert wide.aic == pytest.approx(dense.aic, abs=1e-3, nan_ok=True)
    np.testing.assert_allclose(log_pvalues(wide), log_pvalues(dense), 1e-4, 1e-6)


@pytest.mark.parametrize(("formula", "family", "options"), SEVERAL)
def test_several_wide_effects(formula, family, options, monkeypatch):
    """The search may stop elsewhere within its tolerance, and some traces are estimates."""
    wide, dense = both_ways(monkeypatch, formula, family, options)
    assert_alike(wide, dense, 1e-3)
    assert wide.aic == pytest.approx(dense.aic, abs=0.05)
    np.testing.assert_allclose(log_pvalues(wide), log_pvalues(dense), 0.03, 0.03)
    np.testing.assert_allclose(wide.variance_components(), dense.variance_components(), 0.02, 1e-4)


def test_wide_effects_beside_correlated_errors(monkeypatch):
    wide, dense = both_ways(monkeypatch, "y ~ s(a) + (c | id) + (1 | item)", correlation="corARMA(form=~1|site, p=2)")
    assert_alike(wide, dense, 1e-3)


@pytest.mark.parametrize("full", [True, False])
def test_concurvity(full, monkeypatch):
    wide, dense = (fit.concurvity(full) for fit in both_ways(monkeypatch, "y ~ s(a) + g + (1 | id) + (1 | item)"))
    np.testing.assert_allclose(wide, dense, atol=1e-4)


def test_a_saved_model_keeps_an_implicit_inverse(monkeypatch, tmp_path):
    wide, dense = both_ways(monkeypatch, "y ~ s(a) + (c | id) + (1 | item)")
    wide.save(tmp_path / "fit.gam")
    loaded = gf.load(tmp_path / "fit.gam")
    assert isinstance(loaded._fitted.covariance.tail, tails.Implicit)
    assert str(loaded.summary()) == str(wide.summary())
    np.testing.assert_allclose(loaded.get_prediction(rows()).se_mean, wide.get_prediction(rows()).se_mean, 1e-12)
    np.testing.assert_allclose(loaded.random_effects().se, wide.random_effects().se, 1e-12)
    draws = loaded.posterior(4000, rows().head(50), seed=0)
    np.testing.assert_allclose(draws.std(axis=1), dense.get_prediction(rows().head(50)).se_mean, 0.06)
    matrix = loaded.prediction_matrix(rows(), sparse=True)
    np.testing.assert_allclose(matrix.toarray(), wide.prediction_matrix(rows()), atol=1e-10)


def test_a_robust_covariance_past_its_limit_is_refused(monkeypatch):
    monkeypatch.setattr(tails, "MOST_DENSE", 100)
    with pytest.raises(GamError, match="225 random coefficients by the 105 .* limit is 10,000"):
        both_ways(monkeypatch, "y ~ a + (1 | id) + (1 | item)", options={"cov_type": "HC1"})
