import numpy as np
import pandas as pd
import pytest
from simulate import additive

import gamformula as gf

MIXED = 'y ~ s(a, df=4) + k(b) + lin(c) + s(a, b) + knn(d) + lo(w) + s(g, bs="re")'


@pytest.fixture(scope="module")
def data():
    return additive(300)


@pytest.fixture(scope="module")
def fit(data):
    return gf.gam(MIXED, data).fit()


def test_new_rows_keep_their_index_and_gaps(fit, data):
    new = data.iloc[[5, 3, 3, 8]].set_axis(list("wxxz")).assign(b=lambda d: d.b.where(d.index != "z"))
    frame = fit.get_prediction(new).summary_frame()
    assert list(frame.index) == list("wxxz") and frame.loc["z"].isna().all()
    assert frame[:3].to_numpy() == pytest.approx(fit.get_prediction().summary_frame().iloc[[5, 3, 3]].to_numpy())
    assert fit.predict(new, type="terms").loc["z"].isna().all()
    assert fit.predict(new[:0]).empty and fit.get_prediction(new[3:]).summary_frame().isna().all().all()


def test_terms_are_centred_in_formula_order_and_add_up(fit):
    terms = fit.predict(type="terms")
    assert list(terms) == MIXED.removeprefix("y ~ ").split(" + ")
    assert terms.iloc[:, :-1].mean().abs().max() < 1e-10
    assert np.ptp(fit.predict(type="link") - terms.sum(axis=1)) < 1e-10


@pytest.mark.parametrize(("label", "column"), [("s(g)", "g"), ("lin(c)", "c"), ("knn(d)", "d")])
def test_an_excluded_term_needs_no_column(fit, data, label, column):
    left = fit.predict(data.drop(columns=column), exclude=label)
    assert left.to_numpy() == pytest.approx(fit.fittedvalues - fit.effect(label, at=data)["estimate"])


def test_matrix_coefficients_and_covariance_give_the_predictions(fit, data):
    matrix, predicted = fit.prediction_matrix(data), fit.get_prediction(data)
    assert (matrix @ fit.coefficients).to_numpy() == pytest.approx(predicted.predicted_mean)
    assert np.sqrt((matrix @ fit.covariance * matrix).sum(axis=1)).to_numpy() == pytest.approx(predicted.se_mean)
    assert matrix["lin(c)"].to_numpy() == pytest.approx(data.c)
    draws = fit.posterior(4000, data[:5], seed=1)
    assert draws.std(axis=1).to_numpy() == pytest.approx(predicted.se_mean[:5], rel=0.05)
    assert fit.posterior(3, seed=1).equals(fit.posterior(3, seed=1))


def test_extrapolation_is_a_line_with_a_warning(data):
    for term in ("s(a)", "k(a)", "lo(a)", 's(a, bs="ps")', "s(a, k=8)"):
        with pytest.warns(gf.ExtrapolationWarning, match="3 rows lie outside the fitted range of a"):
            beyond = gf.gam(f"y ~ {term}", data).fit().predict({"a": [0.5, 2, 3, 4]})
        assert np.diff(beyond[1:], 2).item() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("response", "family"),
    [("y", "gaussian"), ("amount", "Gamma"), ("amount", "inverse.gaussian(log)"), ("count", "nb"), ("y", "scat")],
)
def test_intervals_hold_new_observations(response, family):
    new = additive(3000, seed=1)
    new = new[new[["a", "b"]].apply(pd.Series.between, args=(0.02, 0.98)).all(axis=1)]
    frame = (
        gf.gam(f"{response} ~ s(a) + k(b) + c", additive(600), family=family)
        .fit()
        .get_prediction(new)
        .summary_frame(0.2)
    )
    inside = new[response].between(frame["obs_ci_lower"], frame["obs_ci_upper"]).mean()
    assert 0.76 < inside < (0.94 if family == "nb" else 0.85)  # whole numbers can only hold more
    assert (frame["mean_ci_lower"] < frame["mean"]).all() and (frame["mean"] < frame["mean_ci_upper"]).all()


def test_results_do_not_change_with_the_callers_data():
    data = {name: column.to_numpy(copy=True) for name, column in additive(100)[["y", "a", "w"]].items()}
    fit, twin = (gf.gam("y ~ s(a)", data, weights="w").fit() for _ in range(2))
    expected = str(twin.summary()), twin.resid
    for column in data.values():
        column[:] = 1
    for returned in (fit.fittedvalues, fit.params, fit.smooth_table()):
        returned.iloc[:] = 0
    assert str(fit.summary()) == expected[0] and fit.resid.equals(expected[1])
