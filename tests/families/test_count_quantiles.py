import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gamformula.families import Binomial, Poisson


@given(seed=st.integers(0, 1000))
def test_quantiles_are_scipys(seed):
    rng = np.random.default_rng(seed)
    levels, means, trials = (
        rng.beta(0.3, 0.3, 200).clip(1e-9, 1 - 1e-9),
        rng.lognormal(0, 4, 200),
        rng.geometric(0.1, 200),
    )
    assert (Poisson().distribution(means, np.ones(200), 1).ppf(levels) == stats.poisson.ppf(levels, means)).all()
    shares = means / (1 + means)
    assert (
        Binomial().distribution(shares, trials, 1).ppf(levels) == stats.binom.ppf(levels, trials, shares) / trials
    ).all()
