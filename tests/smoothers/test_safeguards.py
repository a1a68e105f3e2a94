"""The awkward cases for which the tolerances, limits and sizes of `design` and `smoothers` exist."""

import naive
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from simulate import additive, covariates, rms

import gamformula as gf
from gamformula.bases import Spline
from gamformula.rows import QuantileSummary, Rows
from gamformula.smoothers import Sample, breaks, penalties, smoothing_spline, tabulation
from gamformula.smoothers.local import layouts
from gamformula.smoothers.local.projection import Projection

pytestmark = pytest.mark.filterwarnings("ignore:.*(far outliers|largest basis)")


def fitted(formula, data, **options):
    return gf.gam(formula, data, **options).fit()


def wavy(x, z=0.0, noise=0.1):
    truth = np.sin(4 * np.minimum(x, 1)) + np.minimum(z, 1) ** 2
    return pd.DataFrame({"x": x, "z": z, "truth": truth, "y": np.random.default_rng(0).normal(truth, noise)})


def scattered(n):
    return np.random.default_rng(1).uniform(size=(2, n))


def gridded(side):
    return np.indices((side, side)).reshape(2, -1) / (side - 1)


# Rounding must not decide anything


@pytest.mark.parametrize(("scale", "shift"), [(0.3, 0.7), (7.0, 1e7)])
@pytest.mark.parametrize(
    ("term", "points"),
    [
        ("s(x)", [np.linspace(0, 1, 64)]),
        ("k(x)", [np.linspace(0, 1, 45)]),
        ("knn(x, k=6)", [np.linspace(0, 1, 41)]),
        ("s(x, z)", gridded(11)),
        ("knn(x, z, k=7)", gridded(7)),
    ],
)
def test_the_units_of_evenly_spaced_data_do_not_matter(term, points, scale, shift):
    data = wavy(*points)
    new = pd.concat([data, data.assign(x=data.x * 0.9873 + 0.0041)])
    plain = fitted(f"y ~ {term}", data).predict(new)
    moved = fitted(f"y ~ {term}", data.assign(x=data.x * scale + shift)).predict(new.assign(x=new.x * scale + shift))
    assert_allclose(moved, plain, atol=1e-6)


@pytest.mark.parametrize(
    ("values", "count"),
    [([0, 1, 1 + 1e-10, 2, 3, 4], 5), (1e12 + np.array([0, 1, 1 + 2e-4, 2, 3, 4]), 5), ([0, 1, 1 + 1e-5, 2, 3, 4], 6)],
)
def test_values_that_differ_by_rounding_make_one_knot(values, count):
    assert len(breaks.apart(np.array(values))) == count


def test_the_knots_of_evenly_spaced_data_are_the_same_points_in_any_units():
    for n in range(23, 60):
        steps = np.arange(n, dtype=float)
        plain, moved = (breaks.balanced_breaks(QuantileSummary.of(x), 21) for x in (steps, 0.3 * steps + 0.7))
        assert_allclose(moved, 0.3 * plain + 0.7)


def test_neighbours_on_both_sides_of_zero_tie():
    x = np.concatenate([-0.1 * np.arange(20, 0, -1), [0], np.arange(1, 21) / 10])
    data = pd.DataFrame({"x": x, "y": x})
    for k in range(2, 40, 2):  # an odd neighbour out would tilt the mean
        fit = fitted(f"y ~ knn(x, k={k})", data).fittedvalues
        assert fit[20] == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize("scale", [0.1, 0.3, 0.7, 1.1])
def test_a_lattice_of_breaks_is_the_same_in_any_units(scale):
    def lattice(values, spacing):
        return layouts.lattice_breaks(Sample(Rows([], {"x": values}, len(values)), {}), "x", spacing)

    values = np.array([0, 3, 12, 21, 29, 57.0])
    assert_allclose(lattice(scale * values, scale), scale * lattice(values, 1))


def test_a_span_that_is_a_whole_number_of_points_takes_them_all():
    data = wavy(scattered(100)[0])
    exact, above = (fitted(f"y ~ lo(x, span={span})", data).fittedvalues for span in (0.29, 0.29001))
    assert_allclose(exact, above, atol=1e-10)


# In R 4.5: sapply(c(49, 120, 500, 800, 9000), .nknots.smspl). At 200 that rounds down, and gam's own does not.
@pytest.mark.parametrize(("n", "count"), [(49, 49), (120, 69), (200, 100), (500, 118), (800, 140), (9000, 205)])
def test_rs_dialect_takes_as_many_knots_as_r(n, count):
    assert len(smoothing_spline._rank_breaks(QuantileSummary.of(np.arange(n, dtype=float)))) == count


def test_rounding_leaves_no_wiggly_function_unpenalised():
    values, _ = penalties.spectrum(np.diag([0, -1e-18, 1.0]), n_unpenalised=1)
    assert values[0] == 0 < values[1]


def test_a_function_that_one_penalty_leaves_alone_stays_so_when_centred():
    means = np.random.default_rng(0).uniform(size=6)
    _, centred = penalties.constrain(means, np.array([[1, 2, 3, 4, 5, 6.0], [0, 0, 0, 1, 2, 3]]).T)
    assert (centred[:, 1] == 0).sum() == 2


# Outliers, gaps and degenerate points


def test_gaps_cost_only_one_knot_each():
    summary = QuantileSummary.of(np.append(np.linspace(0, 1, 500), 2.0 ** np.arange(1, 14)))
    assert len(breaks.balanced_breaks(summary, 30)) >= 30


@pytest.mark.parametrize("far", [1e5, 1e9])
@pytest.mark.parametrize("term", ["s(x) + s(z)", "s(x, z)", "k(x, df=6) + s(z)"])
def test_a_far_outlier_leaves_the_rest_of_the_fit(term, far):
    x, z = scattered(200)
    data = wavy(np.append(x[1:], far), z)
    assert rms((fitted(f"y ~ {term}", data).fittedvalues - data.truth)[:-1]) < 0.06


@pytest.mark.parametrize("far", [1e4, 1e7, 1e12])
@pytest.mark.parametrize("term", ["s(x, by=g)", "s(x, by=g, df=6)"])
def test_a_far_outlier_leaves_the_curves_of_the_other_levels(term, far):
    data = wavy(np.append(scattered(600)[0][1:], far)).assign(g=list("abc") * 200)
    assert rms((fitted(f"y ~ g + {term}", data).fittedvalues - data.truth)[:-1]) < 0.04


def test_levels_far_apart_have_their_own_curves():
    data = wavy(scattered(400)[0]).assign(g=list("ab") * 200)
    data.loc[data.g == "b", "x"] += 1e6
    assert rms(fitted("y ~ g + s(x, by=g)", data).fittedvalues - data.truth) < 0.04


@pytest.mark.filterwarnings("ignore:.*repeats the linear part")
def test_a_level_with_one_value_is_fitted_by_its_mean():
    data = wavy(np.append(scattered(200)[0], np.full(20, 0.3))).assign(g=["a"] * 200 + ["b"] * 20)
    assert_allclose(fitted("y ~ g + s(x, by=g)", data).fittedvalues[200:], data.y[200:].mean(), rtol=1e-6)


@pytest.mark.parametrize("term", ["s(x, z)", "k(x, z, bw=0.1)", "lo(x, z, span=0.2)"])
def test_a_surface_on_points_along_a_line(term):
    x, _ = scattered(80)
    data = wavy(x, x / 2)
    assert rms(fitted(f"y ~ {term}", data).fittedvalues - data.truth) < 0.06


def test_a_surface_on_points_that_nearly_coincide():
    x, z = np.repeat(gridded(4), 12, axis=1) + 1e-10 * scattered(192)
    data = wavy(x, z)
    assert rms(fitted("y ~ s(x, z)", data).fittedvalues - data.truth) < 0.06


@pytest.mark.parametrize("term", ['k(x, bw=0.04, kernel="tricube")', "k(x, bw=0.02)", "knn(x, k=5)", "lo(x, span=0.1)"])
def test_a_prediction_in_a_gap_is_near_the_data_beside_it(term):
    x, _ = scattered(120)
    data = wavy(np.where(x < 0.5, 0.6 * x, 0.4 + 0.6 * x))
    inside = fitted(f"y ~ {term}", data).predict(pd.DataFrame({"x": np.linspace(0.3, 0.7, 21)}))
    assert inside.min() > 0 and inside.max() < 1.6


def test_the_middle_of_a_gap_has_neighbours_on_both_sides():
    x = np.concatenate([np.linspace(0, 0.3, 20), np.linspace(0.7, 1, 20)])
    fit = fitted("y ~ knn(x, k=6)", pd.DataFrame({"x": x, "y": x}))
    assert fit.predict({"x": [0.5]}).item() == pytest.approx(0.5, abs=0.01)


def test_two_close_points_beside_a_gap_do_not_set_a_wild_slope_across_it():
    x = np.concatenate([np.linspace(0, 0.2, 20), [0.4, 0.4001], np.linspace(0.9, 1, 10)])
    data = pd.DataFrame({"x": x, "y": np.resize([0.0, 1.0], 32)})
    assert np.abs(fitted("y ~ k(x, bw=0.02)", data).predict({"x": np.linspace(0.45, 0.6, 7)})).max() < 10


@pytest.mark.filterwarnings("ignore:.*as many degrees of freedom as rows")
def test_loess_between_two_points_that_are_its_whole_window():
    data = wavy(np.arange(34) / 33, noise=0.01)
    between = fitted("y ~ lo(x, span=0.085)", data).predict({"x": np.linspace(0, 1, 200)})
    assert np.abs(between).max() < 1.1


def test_a_window_that_holds_one_point_returns_it():
    data = wavy(np.linspace(0, 1, 12))
    with pytest.warns(gf.DataWarning, match="as many degrees of freedom as rows"):
        fit = fitted('y ~ k(x, bw=0.01, kernel="uniform")', data)
    assert_allclose(fit.fittedvalues, data.y, atol=1e-6)


def test_a_cyclic_margin_whose_ends_have_one_value():
    data = wavy(*scattered(150))
    assert rms(fitted('y ~ te(x, z, bs=c("cr", "cp"))', data).resid) < rms(data.y - data.y.mean()) / 2


# The ends of a search, and of a basis


def test_a_kernel_of_one_df_is_a_line():
    data = wavy(scattered(80)[0])
    assert_allclose(fitted("y ~ k(x, df=1)", data).fittedvalues, fitted("y ~ x", data).fittedvalues, atol=1e-3)


def test_a_kernel_can_have_many_df():
    fit = fitted("y ~ k(x, df=40)", wavy(scattered(200)[0], noise=0.01))
    assert fit.smooth_table().edf.iloc[0] == pytest.approx(40, abs=0.01)


@pytest.mark.parametrize("k", [4, 100])
def test_a_thin_plate_curve_is_tabulated_closely_whatever_its_size(monkeypatch, k):
    data, formula = wavy(scattered(300)[0]), f"y ~ s(x, k={k}, fx=TRUE)"
    tabulated = fitted(formula, data).fittedvalues
    monkeypatch.setattr(tabulation, "_MOST_TABULATED", 0)
    assert rms(tabulated - fitted(formula, data).fittedvalues) < 5e-6


def test_a_loess_surface_is_the_exact_one():
    data = wavy(*scattered(100))
    exact = naive.loess((data.x, data.z), np.ones(100), 0.3) @ data.y
    errors = fitted("y ~ lo(x, z, span=0.3)", data).fittedvalues - exact
    assert errors.std() < 1e-3 * rms(exact - data.truth)


def test_a_line_that_two_terms_have_is_left_out_of_a_surface_once():
    data = additive(80, 0.5)
    once, twice = (fitted(f"y ~ {line} s(a, k=5) + s(b, k=5) + te(a, b, k=3)", data) for line in ("", "a + b +"))
    assert_allclose(twice.fittedvalues, once.fittedvalues, atol=1e-4)


def test_a_smooth_of_a_near_copy_repeats_its_line():
    with pytest.warns(gf.DataWarning, match="repeats the linear part"):
        fitted("y ~ copy + s(a)", additive(80).assign(copy=lambda data: data.a + 1e-6 * data.noise))


def test_curves_on_very_few_rows_can_still_bend():
    data = covariates(12).assign(y=lambda data: (data.a - 0.5) ** 2 + 1e-3 * data.noise)
    assert rms(fitted("y ~ s(a) + s(b) + s(c)", data).resid) < 0.01


def test_a_curve_of_three_values_says_so():
    with pytest.warns(gf.DataWarning, match="can use at most 2 df"):
        fitted("y ~ s(x)", wavy(np.resize([0, 0.5, 1], 30)))


@pytest.mark.parametrize(
    ("term", "df", "limit"), [("s(x, df=2)", 2, 0.003), ("s(x, df=40)", 40, 0.03), ("s(x, z, df=4)", 4, 0.2)]
)
def test_a_given_df_has_enough_knots_that_more_would_not_matter(monkeypatch, term, df, limit):
    data = wavy(*scattered(260))
    usual = fitted(f"y ~ {term}", data)
    monkeypatch.setattr("gamformula.smoothers.smoothing_spline._LEAST_KNOTS_FOR_DF", 260)
    monkeypatch.setattr("gamformula.smoothers.surface._LEAST_KNOTS_FOR_DF", 260)
    standard_error = 0.1 * np.sqrt(df / len(data))
    assert rms(fitted(f"y ~ {term}", data).fittedvalues - usual.fittedvalues) < limit * standard_error


def test_a_surface_on_few_rows_leaves_small_curves_whole():
    terms = fitted("y ~ s(a, k=5) + s(b, k=5) + te(a, b, k=3, fx=TRUE)", additive(26, 0.5)).predict(type="terms")
    assert_allclose(terms.corr().iloc[-1, :2], 0, atol=1e-6)


def test_neighbours_of_exact_data_are_as_few_as_three():
    x = np.linspace(0, 1, 60)
    assert "k=3" in str(fitted("y ~ knn(x)", pd.DataFrame({"x": x, "y": np.sin(30 * x)})).summary())


def test_a_given_number_of_neighbours_is_exact_on_over_a_thousand_points():
    data = wavy(scattered(1100)[0])
    errors = fitted("y ~ knn(x, k=50)", data).fittedvalues - naive.knn((data.x,), np.ones(1100), 50) @ data.y
    assert np.ptp(errors) < 1e-3


def test_a_neighbourhood_smaller_than_a_few_sites_is_refused():
    with pytest.raises(gf.DataError, match="k must be at least 7"):
        fitted("y ~ knn(x, k=6)", wavy(scattered(5000)[0]))


def test_a_random_effect_can_have_more_levels_than_a_dense_matrix():
    data = wavy(scattered(26_000)[0]).assign(g=pd.Categorical(np.arange(26_000) // 2))
    assert fitted('y ~ x + s(g, bs="re")', data).converged


@pytest.mark.parametrize("weight", [1, 1e14])
def test_a_projection_of_one_point_passes_through_it(weight):
    spline = Spline.between("x", np.linspace(0, 1, 6))
    band = spline.evaluate({"x": np.array([0.3])}, 1)
    projection = Projection.of(band, np.array([weight]), [spline.size], stiffness=1e-6)
    coefficients = projection.solve(projection.shares @ np.ones(1))
    assert band.dense(spline.size) @ coefficients == pytest.approx(1, abs=1e-6)


def test_a_repeated_function_adds_nothing_to_the_error_of_a_table():
    exact = scattered(50).T[:, [0, 1, 1]]
    errors = 1e-6 * np.random.default_rng(0).normal(size=exact.shape)
    assert tabulation._relative_error(exact, exact + errors, np.ones(50)) < 1e-4


# The parametric terms


def test_a_minute_of_timestamps_is_not_aliased_but_a_copy_is():
    data = additive(40).assign(t=lambda data: 1.7e9 + 60 * data.a)
    with pytest.warns(gf.DataWarning, match=r"^I\(b/3 \+ c\) cannot be estimated"):
        fit = fitted("y ~ t + b + c + I(b/3 + c)", data)
    assert_allclose(fit.fittedvalues, fitted("y ~ a + b + c", data).fittedvalues, atol=1e-6)


def test_a_warning_names_only_the_first_aliased_coefficients():
    with pytest.warns(gf.DataWarning, match="and 3 more cannot be estimated"):
        fitted("y ~ a + " + " + ".join(f"I({times} * a)" for times in range(2, 11)), additive(40))


def test_a_factor_can_stand_in_for_the_intercept():
    data = additive(60).assign(y=lambda data: data.y + 1e9)
    with_intercept, without = (fitted(f"y ~ {start} + g + s(a)", data) for start in "10")
    assert_allclose(without.smooth_table().edf, with_intercept.smooth_table().edf, rtol=1e-5)
    assert without.scale == pytest.approx(with_intercept.scale, rel=1e-5)


# Limits


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ('s(x, bs="ps", m=9)', "from 0 to 8"),
        ("s(x, m=7)", "from 1 to 6"),
        ("s(x, k=2001)", "at most 2000"),
        (" + ".join(f"s(I(x + {shift}), k=2000)" for shift in range(7)), "limit is 12,000"),
    ],
)
def test_what_would_be_too_large_or_inexact_is_refused(term, message):
    labels = pd.Categorical(np.arange(450))
    with pytest.raises(gf.GamError, match=message):
        fitted(f"y ~ {term}", wavy(scattered(450)[0]).assign(one=labels, other=labels))


def test_an_even_basis_says_when_outliers_flatten_it():
    with pytest.warns(gf.DataWarning, match="far outliers"):
        fitted('y ~ s(x, bs="ps")', wavy(np.append(scattered(200)[0], 1e3)))


def test_fifty_distinct_values_get_rs_knots():
    i = np.arange(1, 51)
    data = {"x": (i / 50) ** 2, "y": np.sin(25 * (i / 50) ** 2) + np.cos(7 * i) / 3}
    fitted = gf.gam("y ~ s(x, 20)", data, dialect="gam").fit().fittedvalues.to_numpy()
    assert fitted[[4, 24, 39, 44, 47]] == pytest.approx([0.22258, 0.13642, -0.57281, 1.15231, -1.15074], abs=1e-3)


@pytest.mark.parametrize("width", [1e-5, 1e-6, 1e-7])
def test_half_of_the_rows_in_a_tight_cluster_can_be_fitted(width):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x = rng.uniform(size=200) * np.tile([width, 1], 100)
        fit = gf.gam("y ~ s(x)", {"x": x, "y": rng.normal(np.sin(6 * x + 1), 0.1)}).fit()
        assert np.std(fit.fittedvalues - np.sin(6 * x + 1)) < 0.04
