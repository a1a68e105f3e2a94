"""A switch on size may change the speed, never the answer. Each is moved past the same awkward data."""

import naive
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from simulate import rms

import gamformula as gf
from gamformula.bases import Radial
from gamformula.data.distributed import sketch
from gamformula.rows import Rows
from gamformula.rows import quantiles as marginal
from gamformula.rows import source as rows
from gamformula.smoothers import Sample, surface, tabulation
from gamformula.smoothers.classical import scaling
from gamformula.smoothers.classical.subsample import text_order
from gamformula.smoothers.local import kernel, layouts

pytestmark = pytest.mark.filterwarnings("ignore:.*(far outliers|largest basis|nearly collinear)")

KINDS = ["skewed", "clustered", "ties", "outliers", "correlated", "sorted", "rare events"]
NEVER = 10**9
NOISE = 0.5
SMALL = 0.1  # standard errors, in root mean square


def awkward(kind, n):
    rng = np.random.default_rng(0)
    x, z, w = rng.uniform(size=(3, n))
    if kind == "skewed":
        x, z = rng.lognormal(0, 1.2, (2, n))
    elif kind == "clustered":
        towns = rng.uniform(size=(2, 8))[:, rng.integers(8, size=n)] + rng.normal(0, 0.015, (2, n))
        x, z = np.where(w < 0.03, (x, z), towns)
    elif kind == "ties":
        x, z = x * (w < 0.5), z.round(2)
    elif kind == "correlated":
        z = x + rng.normal(0, 0.02, n)
    elif kind == "sorted":
        x = np.sort(rng.normal(0.5, 0.2, n))
    u, v = np.log1p([x, z]) / 2 if kind == "skewed" else (x, z)
    truth = np.sin(5 * u) * np.cos(3 * v) + u
    y = rng.uniform(size=n) < expit(truth - 5) if kind == "rare events" else rng.normal(truth, NOISE)
    if kind == "outliers":
        x[:3], z[3:5] = (30, -8, 12), (20, 9)
    return pd.DataFrame({"x": x, "z": z, "w": w, "y": y})


def fitted(formula, data):
    return gf.gam(formula, data, family="binomial" if data.y.dtype == bool else "gaussian").fit()


def gap(first, second, data):
    """Between two fits at some of the rows, in standard errors of the first."""
    points = data.iloc[:: len(data) // 500]
    bands = first.get_prediction(points).summary_frame()
    return rms((second.predict(points) - bands["mean"]) / bands["mean_se"])


@pytest.fixture
def gap_across(monkeypatch):
    def measure(module, name, sides, formula, data):
        fits = []
        for side in sides:
            monkeypatch.setattr(module, name, side)
            fits.append(fitted(formula, data))
        return gap(*fits, data)

    return measure


CURVES = ["y ~ s(x)", "y ~ s(x, k=10)", 'y ~ s(x, bs="cr")', "y ~ k(x)", "y ~ lo(x)"]
# A kernel is slow to settle on rare events, and the response has no part in a variable's summary.
SUMMARISED = [
    (formula, kind)
    for formula in [*CURVES, "y ~ s(x, z)"]
    for kind in KINDS
    if (formula, kind) != ("y ~ k(x)", KINDS[-1])
]


@pytest.mark.parametrize(("formula", "kind"), SUMMARISED)
def test_thinning_a_variables_distribution(gap_across, formula, kind):
    assert gap_across(marginal, "_EXACT_UP_TO", (NEVER, 4096), formula, awkward(kind, 17_000)) < SMALL


@pytest.mark.parametrize(("formula", "kind"), SUMMARISED)
def test_compiling_the_passes(gap_across, formula, kind):
    assert gap_across(rows, "COMPILE_FROM", (NEVER, 0), formula, awkward(kind, 36_000)) < SMALL


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("formula", [*CURVES[:3], "y ~ s(x, z)"])
def test_sketching_partitions(gap_across, monkeypatch, formula, kind):
    def sketched(source, keys):
        parts = [list(map(sketch.Sketch.of, np.array_split(source.columns[key], 3))) for key in keys]
        return [sum(others, first).summary() for first, *others in parts]

    monkeypatch.setattr(Rows, "summaries", sketched)
    assert gap_across(sketch, "_SAMPLED", (NEVER, 8192), formula, awkward(kind, 19_000)) < SMALL


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("formula", ["y ~ s(x, z)", "y ~ s(x, z, df=30)", "y ~ s(x, z, k=30)"])
def test_tabulating_a_surface(gap_across, formula, kind):
    assert gap_across(tabulation, "_FROM_ROWS", (NEVER, 0), formula, awkward(kind, 6000)) < SMALL


def test_a_surface_on_even_data_is_still_tabulated():
    data = awkward("even", 20_000)
    sample = Sample(Rows([], {key: data[key].to_numpy() for key in "xz"}, len(data)), {})
    knots = data[["x", "z"]].to_numpy()[:30]
    radial = Radial(("x", "z"), np.zeros(2), np.ones(2), knots, np.eye(30), 2, 2)
    assert tabulation.tabulated(radial, sample, fineness=2.2, tolerance=0.08)[0] is not radial


@pytest.mark.parametrize("kind", KINDS)
def test_tabulating_a_curve(gap_across, kind):
    assert gap_across(tabulation, "_MOST_TABULATED", (0, NEVER), "y ~ s(x, k=30)", awkward(kind, 1500)) < SMALL


@pytest.mark.parametrize("kind", ["skewed", "clustered", "ties", "outliers", "correlated"])
@pytest.mark.parametrize(("formula", "n"), [("y ~ s(x, z)", 5000), ("y ~ s(x, z)", 19_999), ("y ~ s(x, z, w)", 5000)])
def test_one_more_row_hardly_moves_a_surface(formula, n, kind):
    data = awkward(kind, n + 1)
    assert gap(fitted(formula, data[:n]), fitted(formula, data), data[:n]) < SMALL


def test_clusters_have_as_many_knots_as_are_asked_for():
    data = awkward("clustered", 20_000).query("w > 0.03")
    sample = Sample(Rows([], {key: data[key].to_numpy() for key in "xz"}, len(data)), {})
    assert len(surface._filling_points(sample, ("x", "z"), 800)) == 800


def test_more_rows_do_not_lower_the_limit_on_the_knots_of_three_variables():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(size=(60_000, 3)), columns=list("xzw"))
    truth = np.sin(9 * data.x) * np.sin(9 * data.z) * np.sin(9 * data.w)
    fit = fitted("y ~ s(x, z, w)", data.assign(y=rng.normal(truth, 1)))
    assert fit.smooth_table().edf.iloc[0] > 300


MGCV_TERMS = [
    's(x, bs="cr")',
    's(x, bs="cc")',
    's(x, bs="ps")',
    's(x, bs="cr", knots=c(0.2, 0.4, 0.6, 0.7))',
    "s(x, k=10)",
    "te(x, z)",
    'ti(x, z, bs=c("tp", "ps"))',
    's(x, g, bs="fs", k=5)',
]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("term", MGCV_TERMS)
def test_the_units_of_sp_are_those_of_all_the_rows(monkeypatch, term, kind):
    data = awkward(kind, 1500).assign(g=lambda data: pd.Categorical(data.w < 0.7))
    found = []
    for side in (NEVER, 0):
        monkeypatch.setattr(scaling, "_SCREEN_FROM", side)
        found.append(fitted(f"y ~ {term}", data).sp.to_numpy())
    assert found[1] == pytest.approx(found[0], rel=1e-6)


@pytest.mark.parametrize("kind", ["skewed", "clustered", "sorted"])
@pytest.mark.parametrize("term", ['s(x, bs="cr"', "s(x, k=10", "te(x, z", 's(x, g, bs="fs", k=5'])
def test_a_reported_sp_gives_the_same_model_back(term, kind):
    data = awkward(kind, 21_000).assign(g=lambda data: pd.Categorical(data.w < 0.7))
    chosen = fitted(f"y ~ {term})", data)
    given = fitted(f"y ~ {term}, sp=c({', '.join(map(str, chosen.sp))}))", data)
    assert given.smooth_table().edf.iloc[0] == pytest.approx(chosen.smooth_table().edf.iloc[0], abs=1e-4)


# With awkward(kind, 17_000) as `d`, in mgcv 1.9:
#   fit <- gam(y ~ s(x, z, k=30), data=d, method="REML"); c(fit$sp, fitted(fit)[1:4])
R_SURFACES = {
    "skewed": [0.01244448, 0.9671708, 0.8226913, 0.7653014, 0.135423],
    "clustered": [0.970318, 0.3173813, 0.7599408, 0.3581606, 0.3773113],
    "correlated": [7.410985, 0.6314877, 0.9701916, 0.2303452, 0.09804968],
}


@pytest.mark.parametrize("kind", R_SURFACES)
def test_a_thin_plate_on_many_points_has_the_knots_that_r_draws(kind):
    fit = fitted("y ~ s(x, z, k=30, scale=FALSE)", awkward(kind, 17_000))
    sp, *values = R_SURFACES[kind]
    assert fit.sp.iloc[0] == pytest.approx(sp, rel=0.01)
    assert fit.fittedvalues[:4].to_numpy() == pytest.approx(values, abs=1e-4)


def test_points_are_ordered_as_their_text():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(2000, 2)).round(1) * 10.0 ** rng.choice([-6, 0, 0, 2], (2000, 2)) + 0.0
    texts = np.array(["*".join(f"{value:.15g}" for value in point) for point in points])
    assert list(texts[text_order(points)]) == sorted(texts)


def test_a_share_of_too_many_points_does_not_depend_on_the_order_of_the_rows():
    data = awkward("ties", 20_000)
    shares = [
        Sample(Rows([], {key: frame[key].to_numpy() for key in "xz"}, len(data)), {}).some_points(("x", "z"), 1000)
        for frame in (data, data.sort_values("x"))
    ]
    np.testing.assert_array_equal(*shares)
    assert len(np.unique(shares[0], axis=0)) == 1000
    assert np.median(shares[0][:, 0]) == pytest.approx(0.5, abs=0.06)


def kernel_gap(data, keys, shape, share):
    """From the row-by-row fit in its standard errors, for a window that is this share of the bulk's range."""
    widths = [float(share * np.ptp(data[key].quantile([0.01, 0.99]))) for key in keys]
    fit = fitted(f'y ~ k({", ".join(keys)}, bw=c({str(widths)[1:-1]}), kernel="{shape}")', data)
    columns, targets = tuple(data[key] for key in keys), tuple(data[key][:100] for key in keys)
    smoother = naive.kernel(columns, np.ones(len(data)), np.array(widths), shape=shape, at=targets)
    errors = fit.fittedvalues[:100] - smoother @ data.y
    return rms((errors - errors.median()) / (NOISE * np.linalg.norm(smoother, axis=1)))


@pytest.mark.parametrize("kind", ["skewed", "clustered", "ties", "correlated"])
@pytest.mark.parametrize("most_functions", [kernel._MOST_FUNCTIONS, 0], ids=["spline", "cells"])
def test_a_kernel_curve_however_it_is_held(monkeypatch, most_functions, kind):
    monkeypatch.setattr(kernel, "_MOST_FUNCTIONS", most_functions)
    assert kernel_gap(awkward(kind, 6000), "x", "epanechnikov", 0.05) < SMALL


@pytest.mark.parametrize("kind", ["skewed", "clustered", "ties", "correlated"])
def test_a_kernel_surface_on_more_points_than_sites(kind):
    assert kernel_gap(awkward(kind, 2 * layouts.MOST_SITES), "xz", "gaussian", 0.1) < SMALL


def test_a_given_window_that_its_grid_cannot_follow_says_so():
    with pytest.warns(gf.DataWarning, match="smoother than bw= asks for on the sparsest"):
        fitted("y ~ k(x, z, bw=0.7)", awkward("skewed", 5000))


@pytest.mark.parametrize("kind", ["clustered", "correlated"])
@pytest.mark.parametrize("formula", ["y ~ k(x)", "y ~ k(x, z)", "y ~ lo(x)"])
def test_gathering_the_rows_into_sites(monkeypatch, formula, kind):
    data = awkward(kind, 1800)
    gathered = fitted(formula, data)
    monkeypatch.setattr(Sample, "count_distinct", lambda sample, keys, enough: min(enough, sample.n_rows))
    assert gap(fitted(formula, data), gathered, data) < SMALL
