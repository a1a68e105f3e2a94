"""Smoothers on many rows that are clustered or skewed, where the rows are gathered before they are smoothed."""

import naive
import numpy as np
import pandas as pd
import pytest
from simulate import rms

import gamformula as gf
from gamformula.bases import Spline, Tensor
from gamformula.data.distributed.sketch import Sketch
from gamformula.rows import QuantileSummary
from gamformula.smoothers.local.projection import Projection


def two_clusters(n):
    rng = np.random.default_rng(1)
    x = rng.normal(size=n) + 30 * (rng.uniform(size=n) < 0.5)
    return pd.DataFrame({"x": x, "y": np.sin(x) + rng.normal(size=n)})


def skewed_surface(n):
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"x": rng.lognormal(size=n) * (rng.uniform(size=n) < 0.5), "z": rng.uniform(size=n)})
    truth = 2 * np.sin(2 * np.log1p(data.x)) * data.z + np.sin(5 * data.z)
    return data.assign(truth=truth, y=truth + rng.normal(0, 0.5, n))


@pytest.mark.parametrize("n", [30_000, 60_000])
def test_a_loess_window_of_one_cluster_does_not_reach_into_the_other(n):
    data = two_clusters(n)
    x, exact = data.x.to_numpy(), []
    for target in x[:60]:
        radius = np.sort(np.abs(x - target))[n // 2 - 1]
        weights = naive.KERNELS["tricube"](np.abs(x - target) / radius)
        exact.append(np.polyfit(x - target, data.y, 1, w=np.sqrt(weights))[1])
    gap = gf.gam("y ~ lo(x)", data).fit().fittedvalues.to_numpy()[:60] - exact
    # The straight line is fitted by least squares instead.
    assert np.abs(gap - np.polyval(np.polyfit(x[:60], gap, 1), x[:60])).max() < 0.01 * data.y.std()


@pytest.mark.parametrize("summarise", [QuantileSummary.of, lambda x: Sketch.of(x).summary()])
def test_no_rank_falls_in_a_gap(summarise):
    x = two_clusters(150_000).x.to_numpy()
    values = summarise(x).at_ranks(np.arange(len(x)))
    assert not ((values > x[x < 15].max()) & (values < x[x > 15].min())).any()


def test_a_kernel_surface_on_a_skewed_variable_is_close_to_the_exact_one():
    data, widths = skewed_surface(4000), np.array([0.5, 0.07])
    exact = naive.kernel((data.x, data.z), np.ones(len(data)), widths, at=(data.x[:200], data.z[:200])) @ data.y
    gap = gf.gam("y ~ k(x, z, bw=c(0.5, 0.07))", data).fit().fittedvalues[:200] - exact
    assert gap.std() < 0.01 * data.y.std()


@pytest.mark.parametrize("kernel", ["gaussian", "tricube", "uniform"])
def test_the_bands_of_a_kernel_surface_on_a_skewed_variable_cover_it(kernel):
    data = skewed_surface(40_000)
    bands = gf.gam(f'y ~ k(x, z, kernel="{kernel}")', data).fit().get_prediction().summary_frame()
    assert data.truth.between(bands.mean_ci_lower, bands.mean_ci_upper).mean() > 0.88
    assert rms(bands["mean"] - data.truth) < 0.06


def test_a_window_that_cannot_narrow_enough_says_so():
    data = skewed_surface(20_000)
    with pytest.warns(gf.DataWarning, match="may be too smooth"):
        gf.gam("y ~ k(x, z)", data.assign(y=data.y + np.sin(40 * data.z))).fit()


@pytest.mark.parametrize("sizes", [[9], [5, 7]])
def test_a_projection_is_weighted_least_squares(sizes):
    rng, n = np.random.default_rng(0), 600
    splines = [Spline.between(key, np.linspace(0, 1, size - 2)) for key, size in zip("xz", sizes, strict=False)]
    band = Tensor.of(*splines).evaluate({key: rng.uniform(size=n) for key in "xz"}, n)
    root, values = rng.uniform(1, 3, (n, 1)), rng.normal(size=(n, 2))
    projection = Projection.of(band, root[:, 0] ** 2, sizes, stiffness=0)
    expected = np.linalg.lstsq(band.dense(np.prod(sizes)) * root, values * root)[0]
    assert projection.solve(projection.shares @ values) == pytest.approx(expected, rel=1e-6)
