"""subset=, and expressions in weights= and offset=."""

import pickle

import numpy as np
import pandas as pd
import pytest
from dask_parity import split

import gamformula as gf
from gamformula.sklearn import GAMRegressor


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, pop = rng.uniform(-1, 3, 120), rng.uniform(1, 9, 120)
    frame = pd.DataFrame({"x": x, "pop": pop, "g": np.tile(list("abc"), 40), "y": rng.poisson(pop * np.exp(0.3 * x))})
    return frame.assign(age=np.where(np.arange(120) % 10, rng.uniform(5, 60, 120), np.nan), w=np.arange(120) % 7)


def assert_same(found, expected):
    pd.testing.assert_series_equal(found.params, expected.params, rtol=1e-7)
    pd.testing.assert_series_equal(found.bse, expected.bse, rtol=1e-7)
    assert found.nobs == expected.nobs


@pytest.mark.parametrize("on_dask", [False, True])
def test_expressions_give_the_fit_to_columns_made_by_hand(data, on_dask, tmp_path):
    inside = (data.age >= 18) & (data.g != "a") & (data.x > data.x.mean() - 1)
    by_hand = data.assign(v=data.w / data.w.mean(), o=np.log(data["pop"]))[inside]
    expected = gf.gam("y ~ log(x + 0.5) + g", by_hand, family="quasipoisson", weights="v", offset="o").fit()
    found = gf.gam(
        "y ~ log(x + 0.5) + g",  # which is NaN in rows outside the subset
        split(data, 30, 30, 70) if on_dask else data,
        family="quasipoisson",
        weights="w / mean(w)",
        offset="log(pop)",
        subset="age >= adult & g != 'a' & x > mean(x) - 1",
        context={"adult": 18},
    ).fit()
    assert_same(found, expected)
    assert list(found.params.index) == ["Intercept", "log(x + 0.5)", "g[T.c]"]
    found.save(tmp_path / "fit.gam")
    for fit in (gf.load(tmp_path / "fit.gam"), pickle.loads(pickle.dumps(found))):
        np.testing.assert_allclose(fit.predict(data[inside]), expected.predict(by_hand))
        text = str(fit.summary())
        assert f"{(~inside).sum()} rows were outside the subset" in text and "missing" not in text
        assert f"{(by_hand.w == 0).sum()} rows were dropped for having zero weight" in text


def test_transforms_learn_from_rows_outside_the_subset_as_in_r(data):
    found = gf.gam("y ~ scale(x)", data, subset="x > 1").fit()
    slope = np.polyfit(data.x[data.x > 1], data.y[data.x > 1], 1)[0]
    assert found.params.iloc[1] == pytest.approx(slope * data.x.std())


def test_a_subset_is_carried_through_refits(data):
    inside = data[data.age >= 18]
    found, expected = gf.gam("y ~ x + g", data, subset="age >= 18").fit(), gf.gam("y ~ x + g", inside).fit()
    assert_same(found.update(". ~ . + pop"), expected.update(". ~ . + pop"))
    assert_same(found.update(data=data[:60]), expected.update(data=inside.loc[:59]))
    pd.testing.assert_frame_equal(found.drop1(), expected.drop1())
    pd.testing.assert_frame_equal(found.bootstrap(3, seed=0).params, expected.bootstrap(3, seed=0).params)
    assert_same(GAMRegressor("x + g", subset="age >= 18").fit(data.drop(columns="y"), data.y).results_, expected)
    by_array = gf.gam("y ~ x + g", data, subset=data.age.astype("Float64") >= 18).fit()
    assert_same(by_array, expected)
    with pytest.raises(gf.GamError, match="subset was an array for the old rows"):
        by_array.update(data=data[:60])


def test_rows_without_trials_are_counted_apart_from_those_outside(data):
    fit = gf.gam("cbind(w, w * (x > 0)) ~ 1", data, family="binomial", subset="g == 'a'").fit()
    assert "80 rows were outside" in (text := str(fit.summary())) and "6 rows were dropped for having zero" in text


def test_a_column_wins_over_an_expression(data):
    named = data.assign(**{"log(pop)": data.x})
    assert_same(gf.gam("y ~ 1", named, offset="log(pop)").fit(), gf.gam("y ~ 1", data, offset="x").fit())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"subset": "w"}, "true or false in each row, and w is not"),
        ({"subset": np.arange(120)}, "by position"),
        ({"subset": "g == 'A'"}, "true in no row.*Did you mean 'a'"),
        ({"subset": "w == 0", "weights": "w"}, "w is zero in every row of the subset"),
        ({"subset": "agee > 1"}, "In subset=.*Did you mean 'age'"),
        ({"subset": "~ age > 1"}, "without a ~"),
        ({"weights": "1 / w"}, "1/w is infinite in 18 rows"),
        ({"weights": "x + 0"}, "is negative"),
        ({"offset": "cumsum(x)"}, "compute it as a column"),
    ],
)
def test_bad_arguments_are_named(data, arguments, message):
    with pytest.raises(gf.GamError, match=message):
        gf.gam("y ~ x", data, **arguments)
