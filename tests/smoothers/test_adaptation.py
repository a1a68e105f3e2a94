"""Automatic terms adapt their resolution to long tails, clusters and ridges, and no other term does."""

import numpy as np
import pandas as pd
import pytest
from simulate import rms
from switching_off import assert_needed

import gamformula as gf
from gamformula.bases import Warp, radial
from gamformula.rows import QuantileSummary, Rows
from gamformula.smoothers import Sample, evening, ridges, surface
from gamformula.solver import growth

pytestmark = pytest.mark.filterwarnings("ignore:.*far outliers")

TAILS = {
    "pareto": lambda rng, n: 1 / rng.uniform(size=n),
    "left tail": lambda rng, n: -rng.lognormal(0, 2, n),
    "both tails": lambda rng, n: rng.standard_cauchy(n),
    "point mass": lambda rng, n: rng.lognormal(0, 2, n) * (rng.uniform(size=n) < 0.3),
    "counts": lambda rng, n: np.floor(rng.lognormal(1, 2, n)),
}
NO_TAILS = {
    "uniform": lambda rng, n: rng.uniform(size=n),
    "normal": lambda rng, n: rng.normal(size=n),
    "gamma": lambda rng, n: rng.gamma(3, size=n),
    "outlier": lambda rng, n: np.append(rng.normal(size=n - 1), 1e9),
    "point mass": lambda rng, n: rng.uniform(size=n) * (rng.uniform(size=n) < 0.2),
    "two clusters": lambda rng, n: rng.normal(size=n) + 100 * (rng.uniform(size=n) < 0.1),
    "small clusters": lambda rng, n: rng.normal(size=n) + 20 * rng.choice(9, n, p=[0.68, *[0.04] * 8]),
}


def noisy(x, z, truth, sd=0.3):
    return pd.DataFrame({"x": x, "z": z, "truth": truth, "y": np.random.default_rng(9).normal(truth, sd)})


def tailed(name="pareto", n=2000):
    rng = np.random.default_rng(0)
    x = TAILS[name](rng, n)
    return noisy(x, rng.uniform(size=n), np.sin(np.arcsinh(3 * x)))


def ridge(width=0.02, n=1500):
    x, across = np.random.default_rng(0).normal(size=(2, n))
    return noisy(x, x + width * across, np.sin(x) + np.sin(1.5 * across))


def towns(centres, n=3000):
    """Their sizes follow Zipf's law, and each has a peak on a smooth landscape."""
    rng, sizes = np.random.default_rng(0), 1 / np.arange(1, len(centres) + 1)
    offsets = rng.normal(size=(n, 2))
    x, z = (rng.choice(centres, n, p=sizes / sizes.sum()) + offsets).T
    return noisy(x, z, np.sin(x / 15) + np.cos(z / 20) + np.exp(-(offsets**2).sum(axis=1) / 2), 0.4)


MANY_TOWNS = np.random.default_rng(1).uniform(0, 100, (20, 2))


def fitted(term, data, **options):
    return gf.gam(f"y ~ {term}", data, **options).fit()


def error(term, data):
    return rms(fitted(term, data).fittedvalues - data.truth)


def error_and_coverage(term, data):
    bands = fitted(term, data).get_prediction(data).summary_frame()
    return rms(bands["mean"] - data.truth), data.truth.between(bands.mean_ci_lower, bands.mean_ci_upper).mean()


def warp_of(x):
    return evening.evening_warp(QuantileSummary.of(x))


def ridge_of(x, z):
    return ridges.find_ridge(Sample(Rows([], {"x": x, "z": z}, len(x)), {}), ("x", "z"), lambda points: points)


@pytest.mark.parametrize("power", [0, 0.4, 1])
def test_a_warp_has_an_inverse_and_no_units(power):
    warp, x = Warp(2, 0.5, power), np.linspace(-30, 50, 41)
    assert warp.inverse(warp(x)) == pytest.approx(x)
    assert warp.standardised(7, 3)((x - 7) / 3) == pytest.approx((warp(x) - 7) / 3)


@pytest.mark.parametrize("name", NO_TAILS)
def test_a_variable_without_a_long_tail_is_left_as_it_is(name):
    assert warp_of(NO_TAILS[name](np.random.default_rng(0), 2000)).is_identity


def test_the_warp_of_a_lognormal_variable_is_its_logarithm():
    x = np.random.default_rng(0).lognormal(0, 2, 5000)
    assert np.corrcoef(warp_of(x)(x), np.log(x))[0, 1] > 0.98


def test_a_warp_comes_on_gradually():
    normal = np.random.default_rng(0).normal(size=5000)
    powers = [warp_of(np.exp(sd * normal)).power for sd in np.arange(0.5, 1.5, 0.05)]
    assert (powers[0], powers[-1]) == (1, 0)
    assert np.abs(np.diff(powers)).max() < 0.25


@pytest.mark.parametrize("name", TAILS)
@pytest.mark.parametrize("term", ["s(x)", "k(x)"])
def test_a_curve_follows_both_the_bulk_and_a_long_tail(term, name):
    found, covered = error_and_coverage(term, tailed(name))
    assert found < 0.3 * np.sqrt(35 / 2000)  # the error of an unbiased fit with 35 df
    assert covered > 0.8


@pytest.mark.parametrize(("term", "limit"), [("s(x, z)", 0.06), ("k(x, z)", 0.09), ("knn(x, z)", 0.14)])
def test_a_surface_needs_the_warp(term, limit, monkeypatch):
    data = tailed("left tail", 500).eval("y = truth + (y - truth) / 2")
    assert_needed(monkeypatch, evening, "_EVEN", np.inf, lambda: error(term, data), limit)


@pytest.mark.parametrize("term", ["s(x)", "k(x)", "s(x, z)"])
def test_a_line_in_the_variable_itself_costs_nothing(term):
    data = tailed(n=300)
    fit, steep = (fitted(term, data.assign(y=data.y - data.truth + slope * data.x)) for slope in (0, 50))
    assert steep.fittedvalues.to_numpy() == pytest.approx(fit.fittedvalues + 50 * data.x, abs=1e-3)
    assert steep.smooth_table().nonlinear_pvalue.item() > 0.05
    assert (
        fitted(term, data.assign(y=data.y - data.truth + np.log(data.x))).smooth_table().nonlinear_pvalue.item() < 1e-6
    )


@pytest.mark.parametrize(
    ("term", "make"),
    [("s(x)", tailed), ("k(x)", tailed), ("s(x, z)", tailed), ("knn(x, z)", tailed), ("s(x, z)", ridge)],
)
def test_neither_units_nor_order_nor_saving_changes_the_fit(term, make, tmp_path):
    data = make(n=400)
    moved = data.assign(x=1000 * data.x - 77, z=data.z / 50)
    fitted(term, moved[::-1]).save(tmp_path / "model.gam")
    found = gf.load(tmp_path / "model.gam").predict(moved)
    assert np.asarray(found) == pytest.approx(fitted(term, data).fittedvalues.to_numpy(), abs=1e-4)


@pytest.mark.parametrize(
    ("term", "dialect"),
    [
        *((term, None) for term in ["s(x, df=5)", "k(x, df=5)", "k(x, bw=9)", "knn(x, z, k=9)", "s(x, z, df=9)"]),
        ("s(x, z, scale=FALSE)", None),
        ("k(x)", "gam"),
    ],
)
def test_a_given_smoothness_and_the_dialects_keep_the_variable_as_it_is(term, dialect, monkeypatch):
    data = tailed(n=200)
    found = fitted(term, data, dialect=dialect).fittedvalues
    monkeypatch.setattr(evening, "_EVEN", np.inf)
    assert found.equals(fitted(term, data, dialect=dialect).fittedvalues)


def test_the_summary_names_no_bandwidth_that_would_give_another_fit():
    assert "varying bw" in str(fitted("k(x)", tailed(n=200)).summary())


def test_a_warp_does_not_spread_out_the_least_few_rows(monkeypatch):
    data = tailed()
    assert_needed(monkeypatch, evening, "_CORE", 0.001, lambda: 1 / warp_of(data.x.to_numpy()).width, 15)


@pytest.mark.filterwarnings("ignore:.*repeats the linear part")
def test_a_far_outlier_in_a_long_tail_leaves_the_other_level_its_surface():
    data = tailed(n=600).assign(g=["a", "b"] * 300)
    data.loc[0, "x"] = 1e13
    assert error("g + s(x, z, by=g)", data) < 0.15


def test_a_surface_bends_across_a_ridge(monkeypatch):
    data = ridge()
    assert error_and_coverage("s(x, z)", data)[1] > 0.88
    assert_needed(monkeypatch, ridges, "_THIN", 1e9, lambda: error("s(x, z)", data), 0.15)


def test_a_ridge_is_widened_to_a_fifth_of_its_length_whatever_its_outliers():
    data = ridge()
    data.loc[0, ["x", "z"]] = 1e4, -1e4
    points = data[["x", "z"]].to_numpy()
    width, length = (points[1:] @ ridge_of(*points.T).axes).std(axis=0)
    assert length / width == pytest.approx(5, rel=0.15)


def test_clusters_in_a_row_a_curve_and_rounding_error_are_no_ridges():
    data, x = towns(np.array([[0, 0], [80, 80]])), np.random.default_rng(0).uniform(1, 2, 2000)
    assert ridge_of(data.x.to_numpy(), data.z.to_numpy()) is None
    assert ridge_of(x, np.log(x)) is None
    assert ridge_of(x, x.astype(np.float32).astype(float)) is None


@pytest.mark.parametrize(
    ("centres", "attribute", "off", "limit"),
    [
        (MANY_TOWNS, "_HEAD_START", 0, 0.15),
        (MANY_TOWNS, "_CROWDING", (1e8, 1e9), 0.125),
        (np.array([[0, 0], [0, 40], [40, 0], [40, 40]]), "_GAP_RATIO", (1e8, 1e9), 0.065),
    ],
)
def test_a_surface_finds_the_detail_within_clusters(centres, attribute, off, limit, monkeypatch):
    data = towns(centres)
    assert_needed(monkeypatch, surface, attribute, off, lambda: error("s(x, z)", data), limit)


def test_knots_go_to_the_middles_of_clusters():
    data = towns(MANY_TOWNS, 5000)
    sample = Sample(Rows([], {key: data[key].to_numpy() for key in "xz"}, len(data)), {})
    even, weighted = (surface._filling_points(sample, ("x", "z"), 200, clustering) for clustering in (0, 1))
    from_middle = [
        np.sqrt(radial.squared_distances(knots, MANY_TOWNS).min(axis=1)).mean() for knots in (even, weighted)
    ]
    assert from_middle[1] < 0.9 * from_middle[0]


def test_clusters_on_many_rows_do_not_pay_for_the_whole_head_start(monkeypatch):
    data = towns(MANY_TOWNS, 25_000).assign(y=np.random.default_rng(0).normal(size=25_000))
    unit_energy, counts = surface._unit_energy, []
    monkeypatch.setattr(surface, "_unit_energy", lambda at, power: counts.append(len(at)) or unit_energy(at, power))
    fitted("s(x, z)", data)
    fitted("s(x, z)", data[:2000])
    assert counts == [200, 400]


@pytest.mark.parametrize("term", ["k(x, z)", "knn(x, z)"])
def test_a_local_surface_says_that_it_cannot_bend_across_a_ridge(term):
    with pytest.warns(gf.GamWarning, match=r"nearly collinear.*Use s\(x, z\)"):
        fitted(term, ridge(n=300))
    assert not fitted(term, ridge(width=1, n=300)).notes


def test_a_surface_grows_before_its_idle_knots_are_in_use(monkeypatch):
    data = towns(MANY_TOWNS, 20_000)
    assert_needed(monkeypatch, growth, "_FULL_ON_CLUSTERS", 0.85, lambda: error("s(x, z)", data), 0.1)


def test_a_map_in_true_distances_gets_knots_for_its_clusters():
    assert error_and_coverage("s(x, z, scale=FALSE)", towns(MANY_TOWNS))[1] > 0.88
