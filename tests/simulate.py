"""Seeded data with a known truth."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

HEADLINE = "y ~ s(a, df=4) + k(b) + lin(c) + s(a, b)"


def covariates(n, correlation=0.0, seed=0):
    """Four uniform columns with this correlation between their normal scores, a factor, and standard normal noise."""
    rng = np.random.default_rng(seed)
    scores = np.sqrt(correlation) * rng.normal(size=(n, 1)) + np.sqrt(1 - correlation) * rng.normal(size=(n, 4))
    frame = pd.DataFrame(ndtr(scores), columns=list("abcd"))
    return frame.assign(g=rng.choice(list("pqr"), n), w=rng.uniform(0.5, 3, n), noise=rng.normal(size=n))


def additive(n, correlation=0.0, seed=0, noise=0.4):
    """`y`, `count`, `event` and `amount` all follow `truth`, each on its family's usual scale."""
    data, rng = covariates(n, correlation, seed), np.random.default_rng([seed, 1])
    truth = np.sin(3 * data["a"]) + 0.6 * np.cos(6 * data["b"]) + 0.5 * data["c"] - 0.5
    return data.assign(
        truth=truth,
        y=truth + noise * data["noise"],
        count=rng.poisson(np.exp(truth + 0.5)),
        event=rng.binomial(1, 1 / (1 + np.exp(-2 * truth))),
        amount=rng.gamma(5, np.exp(truth) / 5),
    )


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def centred(values):
    return values - np.mean(values)
