"""Many rows take their dear functions from a grid. SciPy's densities are the judge."""

import numpy as np
import pytest
from scipy import special, stats

from gamformula.families.beta import _GRID_STEP, Beta
from gamformula.families.interpolation import is_worth_a_grid


@pytest.mark.parametrize("precision", [0.01, 8.0, 1e4])
def test_a_beta_likelihood_on_many_rows(precision):
    rng, family = np.random.default_rng(0), Beta(theta=precision)
    eta, y, ones = rng.uniform(-4, 4, 10_000), rng.uniform(size=10_000), np.ones(10_000)
    assert is_worth_a_grid(eta, _GRID_STEP)
    mu = special.expit(eta)
    left, right, slope = precision * mu, precision * (1 - mu), precision * mu * (1 - mu)
    deviance, score, information = family.working(y, eta, ones)
    loglik = family.saturated_loglik(y, ones, 1.0) - deviance / 2
    assert loglik == pytest.approx(stats.beta.logpdf(y, left, right).sum(), rel=1e-11)
    expected = slope * (special.logit(y) - special.digamma(left) + special.digamma(right))
    np.testing.assert_allclose(score, expected, rtol=1e-9, atol=1e-10)
    expected = slope**2 * (special.polygamma(1, left) + special.polygamma(1, right))
    np.testing.assert_allclose(information, expected, rtol=1e-10)
    few = family.observed(y[:50], eta[:50], ones[:50])
    np.testing.assert_allclose(np.array(family.observed(y, eta, ones))[:, :50], few, rtol=1e-8, atol=1e-9)
