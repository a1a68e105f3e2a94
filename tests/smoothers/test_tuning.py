"""The tuning constants of the smoothers and of the searches over them, each on a case that goes worse without it.

Costs are counted, and never timed.
"""

import warnings
from functools import partial

import naive
import numpy as np
import pandas as pd
import pytest
from simulate import rms
from studies.shapes import SHAPES
from switching_off import assert_needed

import gamformula as gf
from gamformula.bases import Spline, Tensor
from gamformula.rows import Rows
from gamformula.smoothers import Sample, penalties, sample, smoothing_spline, surface, tabulation
from gamformula.smoothers.classical import thin_plate
from gamformula.smoothers.local import kernel, knn, layouts, loess, projection, regression
from gamformula.smoothers.sites import Sites
from gamformula.solver import fitting, growth, scoring, tapers, windows

pytestmark = pytest.mark.filterwarnings("ignore:.*(far outliers|largest basis|nearly collinear)")

NEVER = 10**9
NOISE = 0.1


def fitted(term, data):
    """With the noise taken at its word, since judging it is a second way to make a basis grow."""
    return gf.gam(f"y ~ {term}", data).fit(noise="independent")


def scattered(n, seed=1):
    return np.random.default_rng(seed).uniform(size=(2, n))


def wavy(x, z=0.0, frequency=4, noise=NOISE, seed=0):
    truth = np.sin(frequency * np.minimum(x, 1)) + np.minimum(z, 1) ** 2
    return pd.DataFrame({"x": x, "z": z, "truth": truth, "y": np.random.default_rng(seed).normal(truth, noise)})


def curve(n, seed=0, **shape):
    return wavy(scattered(n, seed + 1)[0], seed=seed, **shape)


def sample_of(x, z):
    return Sample(Rows([], {"x": x, "z": z}, len(x)), {})


def error(term, *frames):
    return np.mean([rms(fitted(term, data).fittedvalues - data.truth) for data in frames])


def calls(owner, name, action):
    """The arguments of each call that `action` leads to."""
    method, made = getattr(owner, name), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, lambda *arguments: made.append(arguments) or method(*arguments))
        action()
    return made


def basis_sizes(term, data):
    """Of each basis that the term is fitted with, in turn."""
    return [smooths[0].plan.basis.size for *_, smooths in calls(fitting, "ModelBasis", lambda: fitted(term, data))]


def n_drafts(action):
    return len(calls(regression.LocalRegression, "draft", action))


# Splines and surfaces


def fits_of_ten_small_curves():
    return sum(len(basis_sizes("s(x)", curve(100, seed, frequency=14))) for seed in range(10))


def knots(x, z):
    return surface._filling_points(sample_of(x, z), ("x", "z"), 50)


def n_moved(before, after):
    return np.sum(np.linalg.norm(before[:, None] - after, axis=2).min(axis=1) > 0.01)


def outliers_without_a_knot():
    missed = 0
    for seed in range(10):
        x, z = scattered(2000, seed)
        x[0] = 1e3
        missed += knots(x, z).max() < 2
    return missed


def least_penalty_after_rounding():
    """Of two functions whose penalty would be singular, had rounding not made it indefinite."""
    penalty, functions = np.array([[1, 1 + 1e-10], [1 + 1e-10, 1]]), np.eye(3)
    return penalties.demmler_reinsch(functions[:, 1:], penalty, functions[:, :1], np.eye(3))[1].min()


def passes_for_the_knots():
    return len(calls(Sample, "sites", lambda: knots(*scattered(2000))))


def knots_moved_by_rounding():
    grid = np.indices((11, 11)).reshape(2, -1) / 10
    before, places = knots(*grid), Sites.places.fget
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Sites, "places", property(lambda sites: np.nextafter(places(sites), 2)))
        return n_moved(before, knots(*grid))


def gap_across(switch, sides, term, data):
    fits = []
    for side in sides:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(tabulation, switch, side)
            fits.append(fitted(term, data).fittedvalues)
    return rms(fits[0] - fits[1])


def error_of_a_small_table():
    return gap_across("_MOST_TABULATED", (0, NEVER), "s(x, k=4, fx=TRUE)", curve(300))


def error_of_a_table_on_a_narrow_band():
    """In standard errors."""
    x, z = scattered(600)
    gap = gap_across("_FROM_ROWS", (0, NEVER), "s(x, z, k=30)", wavy(x, x + 0.02 * z, frequency=12))
    return gap / (NOISE * np.sqrt(30 / 600))


def breaks_tried_on_skewed_rows():
    data = wavy(*np.exp(3 * scattered(600)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tabulation, "_FROM_ROWS", 0)
        return [count for *_, count in calls(tabulation, "_interpolated", lambda: fitted("s(x, z, df=10)", data))]


def breaks_tried_on_even_rows(term):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tabulation, "_FROM_ROWS", 0)
        return len(calls(tabulation, "_interpolated", lambda: fitted(term, wavy(*scattered(600)))))


# Local smoothers


def errors_of_a_kernel(data, at):
    """Against the row-by-row fit, apart from the constant that centring moves."""
    exact = naive.kernel((data.x,), np.ones(len(data)), 0.1, at=(at,)) @ data.y
    return np.std(fitted("k(x, bw=0.1)", data).predict({"x": at}) - exact)


def error_of_a_given_width(x, width, kernel="gaussian"):
    data = wavy(x)
    exact = naive.kernel((data.x,), np.ones(len(data)), width, shape=kernel) @ data.y
    return np.std(fitted(f'k(x, bw={width}, kernel="{kernel}")', data).fittedvalues - exact)


def error_of_neighbours_on_a_narrow_band():
    x, z = scattered(700)
    return error("knn(x, z)", wavy(x, x + 0.02 * z, frequency=60, noise=0.02))


def steps_in_a_mean_of_many_neighbours():
    return rms(np.diff(fitted("knn(x, k=1300)", curve(2600)).predict({"x": np.linspace(0.3, 0.7, 2000)})))


def error_of_a_kernel_on_twelve_values(n_points):
    return errors_of_a_kernel(wavy(np.linspace(0, 1, 12).repeat(3)), np.linspace(0, 1, n_points))


def tilt_across_a_line_of_points():
    """The points and their values are symmetric about the diagonal, and so should the coefficients be."""
    along = np.linspace(0, 1, 20)
    basis = Tensor.of(*(Spline.between(key, np.linspace(0, 1, 6)) for key in "xz"))
    onto = projection.Projection.of(basis.evaluate({"x": along, "z": along}, 20), np.ones(20), [8, 8], 1e-6)
    coefficients = onto.solve(onto.shares @ np.sin(4 * along)).reshape(8, 8)
    return np.abs(coefficients - coefficients.T).max()


def error_of_a_skewed_surface_on_merged_rows():
    rng, n = np.random.default_rng(1), 40_000
    x, z = rng.lognormal(size=n) * (rng.uniform(size=n) < 0.6), rng.uniform(size=n)
    truth = np.sin(2 * np.log1p(x)) + np.cos(3 * z) / 2
    data = pd.DataFrame({"x": x, "z": z, "truth": truth, "y": rng.normal(truth, 0.5)})
    return error('k(x, z, kernel="tricube")', data)


def error_of_a_loess_surface():
    """Against the exact fit, as a share of that fit's own error."""
    data = wavy(*scattered(400))
    exact = naive.loess((data.x, data.z), np.ones(400), 0.5) @ data.y
    return np.std(fitted("lo(x, z)", data).fittedvalues - exact) / rms(exact - data.truth)


def error_of_chosen_widths():
    return error("k(x)", *(curve(200, seed, frequency=6 + seed) for seed in range(8)))


def drafts_of(term):
    return n_drafts(lambda: fitted(term, wavy(*scattered(200))))


# The search for a window, and the growth of a basis


def error_on_a_rippled_line():
    """A line is one minimum of the criterion, and the ripples are another."""
    frames = [curve(300, seed, frequency=60, noise=1) for seed in range(3)]
    return error("k(x)", *(data.assign(y=data.y + 5 * data.x, truth=data.truth + 5 * data.x) for data in frames))


def error_on_ripples_under_a_later_term():
    frames = []
    for seed in range(4):
        x, z = scattered(300, seed)
        truth = x + 0.1 * np.sin(60 * x) + 2 * np.sin(9 * z)
        y = np.random.default_rng(seed).normal(truth, NOISE)
        frames.append(pd.DataFrame({"x": x, "z": z, "truth": truth, "y": y}))
    return error("k(x) + k(z)", *frames)


def mean_edf_of_slow_waves():
    return np.mean([fitted("s(x)", curve(200, seed)).smooth_table().edf.iloc[0] for seed in range(10)])


def error_on_waves_that_fill_the_first_basis():
    return error("s(x)", *(curve(60, seed, frequency=36) for seed in range(8)))


def mean_standard_error():
    return fitted("k(x)", wavy(*scattered(200))).get_prediction().summary_frame().mean_se.mean()


def log_odds_against_a_lone_row():
    x, z = scattered(200)
    data = pd.DataFrame({"x": np.append(x, 3), "y": np.append(z < 0.3, False)})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a fit that runs away also says so
        return -np.log(gf.gam("y ~ k(x, bw=0.1)", data, family="binomial").fit().fittedvalues.iloc[-1])


def error_on_a_chirp():
    frames = [curve(100, seed).assign(truth=lambda d: SHAPES["chirp"](d.x)) for seed in range(6)]
    return error("s(x)", *(data.assign(y=np.random.default_rng(9).normal(data.truth, 0.15)) for data in frames))


def fits_of_waves_that_need_no_more():
    return sum(len(basis_sizes("s(x)", curve(200, seed, frequency=22))) for seed in range(15))


def functions_spent_on_correlated_noise():
    x, shocks = np.linspace(0, 1, 2000), np.random.default_rng(0).normal(0, NOISE, 2001)
    return basis_sizes("s(x)", pd.DataFrame({"x": x, "y": np.sin(4 * x) + shocks[1:] + shocks[:-1]}))[-1]


def error_on_a_fast_wave():
    return error("s(x)", curve(1000, frequency=200))


# Where it is, what switches it off, and a loss that it must keep below a limit.
CONSTANTS = {
    "no negative penalty": (penalties, "_LEAST_SHARE", -np.inf, lambda: -least_penalty_after_rounding(), 0),
    "a first basis that few rows do not outgrow": (
        smoothing_spline, "_LEAST_FIRST_KNOTS", 0, fits_of_ten_small_curves, 14,
    ),
    "a first grid that is coarse": (sample, "_COARSEST_GRID", 64, outliers_without_a_knot, 2),
    "a first grid that is fine enough": (sample, "_COARSEST_GRID", 2, passes_for_the_knots, 2),
    "settling ties between knots": (surface, "_TIE_BREAK", 0, knots_moved_by_rounding, 5),
    "enough breaks for a small curve": (tabulation, "_LEAST_BREAKS", 0, error_of_a_small_table, 5e-7),
    "refining a table in few steps": (tabulation, "_REFINEMENT", 1.05, lambda: len(breaks_tried_on_skewed_rows()), 4),
    "refining a table no further than needed": (
        tabulation, "_REFINEMENT", NEVER, lambda: breaks_tried_on_skewed_rows()[-1], 40,
    ),
    "checking a thin plate's table": (thin_plate, "_TOLERANCE", np.inf, error_of_a_table_on_a_narrow_band, 0.1),
    "room for a given df at once": (
        kernel, "_WINDOWS_PER_DF", 2.5, lambda: len(basis_sizes("k(x, df=40)", curve(200))), 1.5,
    ),
    "fewer knots for a grown curve": (
        kernel, "_GROWN_KNOTS", 1, lambda: basis_sizes("k(x)", curve(300, frequency=40, noise=0.05))[-1], 420,
    ),
    "points between the rows": (layouts, "_FILLER_WEIGHT", 0, partial(error_of_a_kernel_on_twelve_values, 50), 1e-3),
    "those points yielding to the rows": (
        layouts, "_FILLER_WEIGHT", 1, partial(error_of_a_kernel_on_twelve_values, 12), 1e-6,
    ),
    "a stiffer spline on merged rows": (
        layouts, "_MERGED_STIFFNESS", layouts._STIFFNESS, error_of_a_skewed_surface_on_merged_rows, 0.055,
    ),
    "settling the plane across a line": (projection, "_SIZE_PENALTY", 0, tilt_across_a_line_of_points, 1e-5),
    "breaks for a surface's kinks": (loess, "_BREAKS_PER_POINT", 0, error_of_a_loess_surface, 1.5e-3),
    "widths close enough together": (regression, "_WIDTHS_PER_DOUBLING", 1, error_of_chosen_widths, 0.0285),
    "widths no closer than that": (regression, "_WIDTHS_PER_DOUBLING", 32, partial(drafts_of, "k(x)"), 18),
    "more sites for a small k": (
        knn, "_MOST_DOUBLINGS", 0, lambda: error("knn(x)", curve(800, frequency=100, noise=0.02)), 0.065,
    ),
    "scanning all the widths": (windows, "_SCANS", 0, error_on_a_rippled_line, 0.5),
    "scanning them again": (windows, "_SCANS", 1, error_on_ripples_under_a_later_term, 0.058),
    "striding over them": (windows, "_SCAN_STRIDE", 1, partial(drafts_of, "k(x)"), 16),
    "remembering rules": (windows, "_KEEP_UP_TO", 0, partial(drafts_of, "k(x) + k(z)"), 50),
    "bands that allow for other widths": (windows, "_IMPLAUSIBLE", 0, lambda: -mean_standard_error(), -0.056),
    "but not for implausible ones": (windows, "_IMPLAUSIBLE", NEVER, lambda: n_drafts(mean_standard_error), 15),
    "nor for every plausible one": (windows, "_SPREAD_STRIDE", 2, lambda: n_drafts(mean_standard_error), 14),
    "anchoring a window without events": (scoring, "_ANCHOR", 0, log_odds_against_a_lone_row, 10),
    "dropped modes that take no df": (tapers, "_DROPPED", 1, mean_edf_of_slow_waves, 6.3),
    "growing a full basis": (growth, "_FULL", np.inf, error_on_waves_that_fill_the_first_basis, 0.06),
    "growing for a pattern": (growth, "_SIGNIFICANT", np.inf, error_on_a_fast_wave, 0.1),
    "cells that show a fine pattern": (growth, "_MOST_CELLS", 32, error_on_a_fast_wave, 0.1),
    "not growing once the fit is exact": (
        growth, "_EXACT", 0, lambda: basis_sizes("s(x)", curve(300, noise=0))[-1], 50,
    ),
    "growing for signal in the roughest modes": (growth, "_BUSY", growth._FULL, error_on_a_chirp, 0.1),
    "but not for noise in them": (growth, "_NOISE_SDS", 0, fits_of_waves_that_need_no_more, 18),
    "a higher bar for a pattern that growth did not cure": (
        growth, "_STILL_SIGNIFICANT", growth._SIGNIFICANT, functions_spent_on_correlated_noise, 500,
    ),
    "a limit on one enlargement": (growth, "_MOST_DOUBLINGS", 99, functions_spent_on_correlated_noise, 500),
    "growing a window's basis for a pattern": (
        growth, "_FUNCTIONS_PER_WINDOW", 1, lambda: error("k(x)", curve(500, frequency=130)), 0.2,
    ),
    "more knots for a given width": (
        kernel, "_GIVEN_KNOTS", 1, partial(error_of_a_given_width, scattered(300)[0], 0.02), 1e-5,
    ),
    "more sites for it": (kernel, "_GIVEN_SITES", 300, partial(error_of_a_given_width, scattered(600)[0], 0.1), 1e-6),
    "more points kept apart for a given hard edge": (
        kernel, "_GIVEN", kernel._CHOSEN, partial(error_of_a_given_width, scattered(600)[0], 0.1, "uniform"), 1e-8,
    ),
    "fewer for a chosen one": (
        kernel, "_CHOSEN", kernel._GIVEN, lambda: basis_sizes('k(x, kernel="uniform")', curve(600))[0], 550,
    ),
    "a finer grid where rows leave cells empty": (
        layouts, "_FULL_ENOUGH", 0, error_of_neighbours_on_a_narrow_band, 0.15,
    ),
    "enough sites for a large k": (knn, "_LEAST_SITES", 0, steps_in_a_mean_of_many_neighbours, 0.002),
    "a first table that is fine enough": (surface, "_FINENESS", 1, partial(breaks_tried_on_even_rows, "s(x, z)"), 1.5),
    "and for mgcv's basis": (thin_plate, "_FINENESS", 1, partial(breaks_tried_on_even_rows, "s(x, z, k=30)"), 1.5),
}  # fmt: skip


@pytest.mark.parametrize("name", CONSTANTS)
def test_it_is_needed(name, monkeypatch):
    assert_needed(monkeypatch, *CONSTANTS[name])


@pytest.mark.parametrize("far", [1e15, 1e20])
@pytest.mark.parametrize("term", ["k(x)", "k(x, bw=0.05)"])
def test_a_value_far_above_the_rest_does_not_coarsen_a_kernel(term, far):
    data = wavy(np.append(scattered(200)[0], far))
    assert rms((fitted(term, data).fittedvalues - data.truth)[:-1]) < 0.04
