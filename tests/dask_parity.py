"""Hold a fit on Dask to the fit in memory."""

import warnings

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from simulate import HEADLINE, additive

import gamformula as gf


def split(data, *ends):
    """A Dask frame whose partitions end at these rows; a repeated end makes an empty one."""
    bounds = [0, *ends, len(data)]
    pieces = [data.iloc[start:stop] for start, stop in zip(bounds, bounds[1:], strict=False)]
    return dd.from_delayed(list(map(dask.delayed, pieces)), meta=data.iloc[:0], verify_meta=False)


def quiet_fit(formula, data, fit=None, **options):
    """The warnings are compared as `notes`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gf.GamWarning)
        return gf.gam(formula, data, **options).fit(**fit or {})


def assert_same_fit(found, expected, data):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gf.GamWarning)
        ours, theirs = (each.get_prediction(data, "link").summary_frame() for each in (found, expected))
    np.testing.assert_allclose(ours["mean"], theirs["mean"], rtol=0, atol=1e-3 * theirs["mean"].std())
    np.testing.assert_allclose(ours["mean_se"], theirs["mean_se"], rtol=1e-3)
    np.testing.assert_allclose(found.smooth_table()["edf"], expected.smooth_table()["edf"], rtol=1e-3, atol=1e-3)
    pd.testing.assert_series_equal(found.bse, expected.bse, rtol=1e-3)
    np.testing.assert_allclose((found.params - expected.params) / expected.bse, 0, atol=1e-2)
    assert found.aic == pytest.approx(expected.aic, abs=0.05, nan_ok=True)
    assert (found.nobs, found.notes, found.converged) == (expected.nobs, expected.notes, expected.converged)


def check_parity(formula, data, frame=None, **options):
    frame = split(data, len(data) // 4, len(data) // 4, len(data) // 2) if frame is None else frame
    found, expected = quiet_fit(formula, frame, **options), quiet_fit(formula, data, **options)
    assert_same_fit(found, expected, data if "weights" not in options else data[data[options["weights"]] > 0])
    return found, expected


def responses(n):
    """Sorted by `a`, with levels that differ by partition, and a response for every family."""
    data, rng = additive(n).sort_values("a"), np.random.default_rng(5)
    mean, trials = np.exp(data["truth"]), rng.integers(1, 9, n)
    share = mean / (1 + mean)
    wins = rng.binomial(trials, share)
    return data.assign(
        site=np.array(list("zyxwvu"))[(6 * data["a"]).astype(int)],
        late=data["a"] > 0.6,
        spread=rng.negative_binomial(3, 3 / (3 + 3 * mean)),
        share=rng.beta(20 * share, 20 * (1 - share)),
        heavy=data["truth"] + 0.3 * rng.standard_t(4, n),
        claims=rng.gamma(2 * rng.poisson(mean), 0.5),
        wins=wins,
        losses=trials - wins,
    )


FAMILIES = {
    "gaussian": "y",
    "binomial": "event",
    "binomial(link=probit)": "cbind(wins, losses)",
    "quasibinomial": "share",
    "poisson": "count",
    "quasipoisson": "spread",
    "Gamma(link=log)": "amount",
    "inverse.gaussian(link=log)": "amount",
    "nb": "spread",
    "negbin(3)": "spread",
    "betar": "share",
    "scat": "heavy",
    "tw": "claims",
    "Tweedie(1.4)": "claims",
}
SMOOTHS = [
    HEADLINE,
    "y ~ s(a) + s(b, by=g) + g",
    "y ~ s(a, bs='cr') + s(b, bs='cc') + s(c, bs='ps') + s(d, k=6)",
    "y ~ te(a, b) + s(site, bs='re')",
    "y ~ s(a) + s(b) + ti(a, b) + s(d, by=c)",
    "y ~ s(a) + s(b, g, bs='fs', k=5)",
    "y ~ lo(a) + knn(b, k=60)",
    "y ~ k(a, b) + site",
    "y ~ k(b, by=late, bw=0.1) + late",
]
