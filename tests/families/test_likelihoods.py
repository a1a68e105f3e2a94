"""Likelihoods and distributions against SciPy and against their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from gamformula.errors import GamError
from gamformula.families import Beta, FixedTweedie, NegativeBinomial, Response, ScaledT, resolve_family
from gamformula.families.compound_poisson import saturated_log_density

Y, MU, WEIGHTS = np.random.default_rng(1).uniform(0.05, 0.95, (3, 20))
COUNTS = np.floor(Y * 12)


def assert_loglik(family, y, mu, log_density, scale=1.0):
    expected = pytest.approx(WEIGHTS @ log_density, rel=1e-9, abs=1e-9)
    deviance = family.working(y, family.link(mu), WEIGHTS)[0]
    assert family.saturated_loglik(y, WEIGHTS, scale) - deviance / (2 * scale) == expected
    assert family.loglik(Response(y, WEIGHTS), mu, scale) == expected


def tweedie_log_density(y, mu, power, scale):
    rate, shape = mu ** (2 - power) / (scale * (2 - power)), (2 - power) / (power - 1)
    j = np.arange(1, 2 * np.max(y ** (2 - power)) / (scale * (2 - power)) + 200)[:, None]
    terms = stats.poisson.logpmf(j, rate) + stats.gamma.logpdf(y, j * shape, scale=mu / (rate * shape))
    return np.where(y > 0, special.logsumexp(terms, axis=0), -rate)


@given(st.floats(-8, 8))
def test_negative_binomial(log_theta):
    theta, mu = np.exp(log_theta), 9 * MU
    assert_loglik(NegativeBinomial(theta), COUNTS, mu, stats.nbinom.logpmf(COUNTS, theta, theta / (theta + mu)))


@given(st.floats(-8, 10))
def test_beta(log_theta):
    theta = np.exp(log_theta)
    assert_loglik(Beta(theta), Y, MU, stats.beta.logpdf(Y, theta * MU, theta * (1 - MU)))
    assert (Beta(theta).unit_deviance(Y, Y, WEIGHTS) >= 0).all()


@given(st.floats(2.1, 1e4), st.floats(1e-3, 1e3))
def test_scaled_t(df, sigma):
    assert_loglik(ScaledT((df, sigma)), Y, MU, stats.t.logpdf(Y, df, MU, sigma))


@pytest.mark.parametrize("power", [1.01, 1.1, 1.5, 1.9, 1.99])
@pytest.mark.parametrize("scale", [0.02, 0.3, 2.0, 50.0])
def test_tweedie(power, scale):
    y, mu = np.where(Y < 0.2, 0, 30 * Y**3), 5 * MU
    with np.errstate(invalid="ignore"):
        log_density = tweedie_log_density(y, mu, power, scale)
    assert_loglik(FixedTweedie(power), y, mu, log_density, scale)


@pytest.mark.parametrize("power", [1.1, 1.5, 1.95])
def test_tweedie_series_is_the_same_for_many_rows_as_for_few(power):
    y = np.geomspace(0.01, 100, 60_000)
    many, few = saturated_log_density(y, power, 0.4), saturated_log_density(y[::499], power, 0.4)
    np.testing.assert_allclose(many[::499], few, atol=1e-10)


def test_tweedie_with_a_tiny_scale_is_normal():
    np.testing.assert_allclose(saturated_log_density(Y, 1.5, 1e-12), -np.log(2 * np.pi * 1e-12 * Y**1.5) / 2, atol=1e-8)


def test_negative_binomial_nears_poisson_smoothly_at_its_bound():
    family, response, mu = resolve_family("nb"), Response(COUNTS, WEIGHTS), 9 * MU
    limit = family.parameter_bounds[1]
    gain = family.with_parameters(limit).loglik(response, mu, 1) - resolve_family("poisson").loglik(response, mu, 1)
    assert gain * np.exp(limit[0]) == pytest.approx(WEIGHTS @ ((COUNTS - mu) ** 2 - COUNTS) / 2, rel=1e-5)


@pytest.mark.parametrize("spelling", ["nb", "tw", "betar", "scat"])
def test_parameters_round_trip_and_work_at_their_bounds(spelling):
    family = resolve_family(spelling).initialised(Y, WEIGHTS)
    for parameters in (family.parameters + 0.3, *family.parameter_bounds):
        moved = family.with_parameters(parameters)
        np.testing.assert_allclose(moved.parameters, parameters, atol=1e-8)
        assert np.isfinite(moved.loglik(Response(Y, WEIGHTS), MU, 1.0))
        assert np.isfinite(moved.observed(Y, moved.link(MU), WEIGHTS)).all()


def test_starting_values_follow_the_units_and_yield_to_the_user():
    df, sigma = resolve_family("scat").initialised(Y, WEIGHTS).theta
    assert resolve_family("scat").initialised(1e9 * Y + 5, WEIGHTS).theta == pytest.approx((df, 1e9 * sigma))
    assert resolve_family("nb(-3)").initialised(COUNTS, WEIGHTS).theta == 3


@pytest.mark.parametrize("theta", [0.01, 1.0, 30.0, 1e5])
def test_beta_deviance_is_measured_from_the_best_mean(theta):
    family = Beta(theta)
    mu = special.expit(np.linspace(-16, 16, 20_001))
    for y in (family.eps, 0.02, 0.5, 1 - family.eps):
        lost = -2 * stats.beta.logpdf(y, theta * mu, theta * (1 - mu))
        reported = family.reported_deviance(np.array([y]), np.array([0.3]), np.ones(1))[0]
        expected = -2 * stats.beta.logpdf(y, 0.3 * theta, 0.7 * theta) - lost.min()
        assert reported == pytest.approx(expected, rel=1e-4, abs=1e-4)


WITH_DISTRIBUTIONS = ["gaussian", "binomial", "poisson", "Gamma", "inverse.gaussian", "nb(2)", "Tweedie(1.4)"]
WITH_DISTRIBUTIONS += ["tw(1.9)", "betar(6)", "scat(c(9, 2))"]


@pytest.mark.parametrize("spelling", WITH_DISTRIBUTIONS)
def test_draws_have_the_stated_moments_and_uniform_quantile_residuals(spelling):
    family, count = resolve_family(spelling), 10_000
    scale = 1.0 if family.known_scale else 2.0
    weight = 1.0 if family.extended or family.name == "poisson" else 7.0
    mu = np.full(count, 0.3)
    distribution = family.distribution(mu, np.full(count, weight), scale)
    y = distribution.rvs(random_state=0)
    variance = scale * family.variance(mu)[0] / weight
    assert y.mean() == pytest.approx(0.3, abs=4 * np.sqrt(variance / count))
    assert y.var() == pytest.approx(variance, rel=0.15)
    below, through = distribution.cdf_below(y), distribution.cdf(y)
    assert (through > below).any() == distribution.discrete
    assert stats.kstest(np.random.default_rng(1).uniform(below, through), "uniform").pvalue > 1e-3


@pytest.mark.parametrize("spelling", [*WITH_DISTRIBUTIONS, "Tweedie(1.01)", "Tweedie(1.99)"])
@pytest.mark.parametrize("scale", [1e-4, 3.0])
def test_quantiles_invert_the_distribution_function(spelling, scale):
    distribution = resolve_family(spelling).distribution(MU[:4], np.full(4, 3.0), scale)
    levels = np.array([[0.025], [0.5], [0.975]])
    quantiles = distribution.ppf(levels)
    assert (distribution.cdf_below(quantiles) <= levels + 1e-7).all()
    assert (distribution.cdf(quantiles) >= levels - 1e-7).all()


@pytest.mark.parametrize("scale", [2e-3, 0.5])
def test_tweedie_distribution_function_integrates_its_density(scale):
    distribution = FixedTweedie(1.4).distribution(np.array([2.0]), np.ones(1), scale)
    nodes, weights = special.roots_legendre(20)
    mass = 0.1 * weights @ np.exp(tweedie_log_density(2.05 + 0.1 * nodes, 2.0, 1.4, scale))
    assert (distribution.cdf(2.15) - distribution.cdf(1.95))[0] == pytest.approx(mass, rel=1e-8)
    assert distribution.cdf(0.0)[0] == pytest.approx(np.exp(-(2**0.6) / (0.6 * scale)))


@pytest.mark.parametrize("spelling", ["quasipoisson", "quasibinomial"])
def test_quasi_families_have_no_distribution(spelling):
    with pytest.raises(GamError, match="only a mean and a variance"):
        resolve_family(spelling).distribution(MU, WEIGHTS, 1.0)
