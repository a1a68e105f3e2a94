"""Design-based inference, against R's survey package and against its own definitions."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from dask_parity import split
from studies.surveys import DESIGN, GRID, curve, sample

import gamformula as gf
from gamformula.inference.covariance import design_smoothness
from gamformula.sklearn import GAMRegressor

CASES = [json.loads(line) for line in Path(__file__).with_name("surveys.jsonl").read_text().splitlines()]


def words(document):
    return " ".join(str(document).split())


@pytest.fixture(scope="module")
def data():
    return sample(np.random.default_rng(0), 12, 3, 15).reset_index(drop=True)


@pytest.fixture(scope="module")
def fit(data):
    return gf.gam("y ~ s(a) + s(area) + g", data, survey=DESIGN, subset="d > 0.1").fit()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["formula"])
def test_without_smooths_it_is_svyglm(case):
    rows = gf.datasets.blood_pressure()
    design = gf.Survey(**case["design"])
    found = gf.gam(case["formula"], rows, family=case["family"], survey=design, subset=case["subset"]).fit()
    for name in "params", "bse", "pvalues":
        np.testing.assert_allclose(getattr(found, name), case[name], rtol=1e-4)
    np.testing.assert_allclose(found.conf_int()[0], case["lower"], rtol=1e-4)
    for name in "statistic", "pvalue":
        np.testing.assert_allclose(found.term_table()[name], case[name], rtol=1e-4)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "nb", "tw"])
def test_nothing_depends_on_the_weights_scale_or_the_rows_order(data, family):
    responses = {"gaussian": data.y, "binomial": data.y > 0.5}
    rows = data.assign(y=responses.get(family, np.exp(data.y).round()))
    other = rows.assign(weight=rows.weight * 12_345.6, psu=rows.psu % 3).sample(frac=1, random_state=0)
    first, second = (gf.gam("y ~ s(a) + g", each, family=family, survey=DESIGN).fit() for each in (rows, other))
    pd.testing.assert_frame_equal(first.term_table(), second.term_table(), rtol=1e-4)
    pd.testing.assert_frame_equal(first.effect("a", GRID), second.effect("a", GRID), atol=1e-6)
    assert first.deviance == pytest.approx(second.deviance)


def test_a_curve_does_not_follow_the_psus_and_does_not_flatten_the_others():
    """With one gamma for both smooths, either `area` gets dozens of df or `a` loses its shape."""
    rows = sample(np.random.default_rng(1), 20, 2, 60)
    edf = gf.gam("y ~ s(a) + s(area)", rows, survey=DESIGN).fit().smooth_table()["edf"]
    alone = gf.gam("y ~ s(a)", rows, survey=DESIGN).fit().smooth_table()["edf"]
    assert edf["s(area)"] < 3 and edf["s(a)"] == pytest.approx(alone["s(a)"], rel=0.05)
    assert (
        gf.gam("y ~ s(a) + s(area)", rows, weights="weight").fit(noise="independent").smooth_table()["edf"]["s(area)"]
        > 20
    )


def copies_and_once(height, beside=""):
    """The band of x from ten copies of each row, as a PSU, and from the rows themselves."""
    rng = np.random.default_rng(2)
    x = rng.random(200)
    rows = pd.DataFrame({"x": x, "y": height * curve(x) + rng.normal(size=200), "id": np.arange(200), "w": 1.0})
    copies = pd.concat([rows] * 10).assign(z=rng.random(2000))
    models = gf.gam("y ~ s(x)" + beside, copies, survey=gf.Survey("w", psu="id")), gf.gam("y ~ s(x)", rows)
    return [model.fit().effect("x", GRID) for model in models]


def test_copies_of_a_row_in_its_psu_add_no_information():
    copied, once = copies_and_once(height=1)
    np.testing.assert_allclose(copied["estimate"], once["estimate"], atol=0.5 * once["se"].min())
    assert (copied["se"] / once["se"]).mean() == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize(
    ("name", "idle"), [("_with_wider_allowance", lambda solution, _: solution), ("_carried_over", lambda *_: [])]
)
def test_a_flat_curves_band_keeps_its_allowance_for_the_choice_of_smoothness(monkeypatch, name, idle):
    copied, once = copies_and_once(height=0, beside=" + s(z)")
    monkeypatch.setattr(design_smoothness, name, idle)
    without, _ = copies_and_once(height=0, beside=" + s(z)")
    assert abs((copied["se"] / once["se"]).mean() - 1) < abs((without["se"] / once["se"]).mean() - 1) - 0.03


@pytest.mark.parametrize("term", ["s(d, bs='cs')", "s(g, bs='re')", "k(d)"])
def test_a_term_without_effect_is_not_found(data, term):
    table = gf.gam(f"y ~ s(a) + {term}", data, survey=DESIGN).fit().smooth_table()
    assert table["pvalue"].iloc[0] < 1e-4 and table["pvalue"].iloc[1] > 0.05


def test_a_domain_keeps_the_design(data):
    """Rows of zero weight, with missing values, or outside the subset all leave their PSUs in the design."""
    inside = data.psu % 3 > (data.stratum % 2)
    expected = gf.gam("y ~ a", data, survey=DESIGN, subset=inside).fit()
    for rows in data.assign(y=data.y.where(inside)), data.assign(weight=data.weight * inside):
        pd.testing.assert_series_equal(gf.gam("y ~ a", rows, survey=DESIGN).fit().bse, expected.bse)
    with pytest.raises(gf.DataError, match=r"only one PSU in the strata stratum = '1', '3'.*Merge.*subset="):
        gf.gam("y ~ a", data[inside], survey=DESIGN)


def test_the_design_is_reported_and_kept(fit, tmp_path):
    fit.save(tmp_path / "fit.gam")
    text = words(fit.summary())
    assert "12 strata (stratum), 36 primary sampling units (psu)" in text and "Df for Tests: 24" in text
    assert np.isnan([fit.llf, fit.aic, fit.bic]).all() and "design has no likelihood" in words(gf.compare(fit, fit))
    for copy in gf.load(tmp_path / "fit.gam"), pickle.loads(pickle.dumps(fit)):
        assert str(copy.summary()) == str(fit.summary())
        pd.testing.assert_frame_equal(copy.effect("a", GRID), fit.effect("a", GRID))
    fit.report(tmp_path / "fit.html")
    assert "design effect" in (tmp_path / "fit.html").read_text(encoding="utf-8")


def test_checks_do_not_take_sampling_weights_for_trials(data):
    found = gf.gam("I(y > 0) ~ a", data, family="binomial", survey=DESIGN).fit()
    check = found.check()
    assert check.dispersion.empty and check.rows["residual"].std() == pytest.approx(1, abs=0.08)
    assert found.get_prediction().summary_frame()["obs_ci_upper"].isin([0, 1]).all()


def test_the_search_for_interactions_uses_the_design(data):
    """Its one test of two binary variables is a score test, which is close to the Wald test when both are small."""
    found = gf.gam(
        "y ~ I(a > 0.5) + I(treated > 0)", data, survey=gf.Survey("weight", "stratum", "psu", "0 * a + 0.9")
    ).fit()
    wald = found.update(". ~ . + I(a > 0.5):I(treated > 0)").term_table()["statistic"].iloc[-1]
    assert found.rank_interactions()["statistic"].item() == pytest.approx(wald, rel=0.25)


def test_comparisons_use_the_design(fit):
    pvalues = fit.term_table()["pvalue"]
    pd.testing.assert_series_equal(fit.drop1()["pvalue"][1:], pvalues, check_index_type=False)
    assert gf.anova(fit.update(". ~ . - g"), fit).frame["pvalue"][2] == pytest.approx(pvalues["g"])
    with pytest.raises(gf.GamError, match="survey design"):
        gf.anova(fit.update(". ~ . - g", survey=gf.Survey("weight")), fit)
    assert np.isfinite(fit.update(". ~ g", survey=None).aic)


def test_scikit_learn_takes_the_design_from_its_columns(data):
    found = GAMRegressor(survey=DESIGN).fit(data[["a", "weight", "stratum", "psu"]], data.y).results_
    pd.testing.assert_frame_equal(found.term_table(), gf.gam("y ~ s(a)", data, survey=DESIGN).fit().term_table())


@pytest.mark.parametrize(
    ("design", "options"),
    [
        ({"survey": gf.Survey("weight", "stratum", "psu", "fraction"), "subset": "psu %% 5 > 0"}, {}),
        ({}, {"cov_type": "cluster", "cov_kwds": {"groups": "psu"}}),
    ],
)
def test_the_bootstrap_resamples_clusters(data, design, options):
    rows = data.assign(y=data.y + data.treated + 3 * (data.stratum % 2), fraction=0.5)
    found = gf.gam("y ~ 1", rows, **design).fit(**options)
    assert found.bootstrap(300, seed=0).params.std().item() == pytest.approx(found.bse.item(), rel=0.12)


def test_a_model_too_large_for_the_design_says_so(data):
    few = data[data.stratum == 0]
    with pytest.warns(gf.DataWarning, match="uses up the design's 2 degrees"):
        found = gf.gam("y ~ g + a", few, survey=DESIGN).fit()
    assert np.isnan(found.term_table()["pvalue"]["g"]) and "g has no joint test" in str(found.summary())
    given = found.update(survey=gf.Survey("weight", psu="psu", df=2))
    assert (given.conf_int()[1] - given.params).a == pytest.approx(4.302653 * given.bse.a)


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"weights": "a - 0.5"}, "is negative"),
        ({"weights": "wieght"}, "Did you mean 'weight'"),
        ({"weights": np.ones(3)}, "takes the name of a column"),
        ({"strata": "ifelse(a > 0.5, stratum, NA)"}, "the design's strata is unknown"),
        ({"strata": "stratum", "fpc": "a"}, "a varies within the strata stratum"),
        ({"strata": "stratum", "psu": "psu", "fpc": "0 * a + 2"}, "where 3 PSUs were drawn"),
    ],
)
def test_a_bad_design_is_named(data, design, message):
    with pytest.raises(gf.GamError, match=message):
        gf.gam("y ~ a", data, survey=gf.Survey(**{"weights": "weight"} | design))


def test_what_cannot_go_with_a_design_is_refused(data):
    with pytest.raises(gf.GamError, match="leave out cov_type='HC1'"):
        gf.gam("y ~ a", data, survey=DESIGN).fit(cov_type="HC1")
    with pytest.raises(gf.GamError, match="Leave out correlation="):
        gf.gam("y ~ a", data, survey=DESIGN, correlation="corAR1()")
    with pytest.raises(gf.GamError, match="needs the data in memory"):
        gf.gam("y ~ a", split(data, 50), survey=DESIGN)
