"""The simulated data and the models of the calibration study."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from simulate import covariates

GRID = np.linspace(0.02, 0.98, 49)
MODELS = {
    "splines": 'y ~ s(a) + s(b) + s(c) + s(d) + s(group, bs="re") + g',
    "kernels": "y ~ k(a) + k(b) + k(c) + k(d)",
    "headline": "y ~ s(a, df=4) + k(b) + lin(c) + s(a, b) + k(d)",
}
# The noise of each family on its link scale, which sets how large a weak effect is.
_NOISE = {"gaussian": 1.0, "binomial": 2.2, "poisson": 0.6}


class Setting(NamedTuple):
    family: str
    n: int
    correlation: float

    def curve(self, a):
        """The effect of `a`: plain to see."""
        return min(_NOISE[self.family], 1.3) * (np.sin(4 * a + 0.3) + 0.5 * a)

    def weak(self, b):
        """The effect of `b`: detected about half the time."""
        return 4.2 * _NOISE[self.family] / np.sqrt(self.n) * np.cos(1.5 * np.pi * b)

    def data(self, run):
        """`c` acts linearly; `d`, `g`, `group` and the interaction of `a` and `b` have no effect."""
        data, rng = covariates(self.n, self.correlation, run), np.random.default_rng([run, 7])
        eta = self.curve(data["a"]) + self.weak(data["b"]) + 0.6 * data["c"] - 0.8
        if self.family == "gaussian":
            y = eta + data["noise"]
        else:
            y = rng.binomial(1, expit(eta)) if self.family == "binomial" else rng.poisson(np.exp(eta + 1))
        return data.assign(y=y, group=rng.choice(list("ABCDEFGHIJKL"), self.n))


SETTINGS = [Setting(*values) for values in product(_NOISE, (200, 2000), (0.0, 0.7))]
