"""The benchmark's models and data, as each tool spells them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

_CURVES = [
    lambda x: 2 * np.sin(np.pi * x),
    lambda x: np.exp(2 * x),
    lambda x: 0.2 * x**11 * (10 * (1 - x)) ** 6 + 10 * (10 * x) ** 3 * (1 - x) ** 10,
    lambda x: 0 * x,
]  # Gu and Wahba (1991)


class Model(NamedTuple):
    kind: str  # "splines", "df", "tensor", "headline", "random", "serial", "crossed" or "curves"
    n: int
    target: float  # times the speed of the fastest peer
    family: str = "gaussian"
    n_variables: int = 4

    def __str__(self):
        return f"{self.kind} x{self.n_variables} {self.family} {self.n:,}"

    @property
    def variables(self):
        return [f"x{index}" for index in range(self.n_variables)]

    @property
    def rho(self):
        return 0.6 if self.kind == "serial" else 0

    def data(self, seed=1):
        """With the true linear predictor as `truth`."""
        rng = np.random.default_rng(seed)
        data = pd.DataFrame({name: rng.uniform(size=self.n) for name in self.variables})
        truth = sum(_CURVES[index % 4](data[name]) for index, name in enumerate(self.variables))
        if self.kind in ("tensor", "headline"):
            last = _CURVES[2](data.x2) if self.kind == "tensor" else 2 * data.x2
            truth = _CURVES[0](data.x0) + _CURVES[1](data.x1) + np.sin(3 * data.x0) * np.cos(4 * data.x1) + last
        truth = (truth - truth.mean()) * {"gaussian": 1, "binomial": 0.33, "poisson": 0.15}[self.family]
        if self.kind == "random":
            groups = rng.integers(1000, size=self.n)
            data, truth = data.assign(g=pd.Categorical(groups)), truth + rng.normal(0, 0.3, 1000)[groups]
        if self.kind == "crossed":
            g, h = rng.integers([3000, 1100], size=(self.n, 2)).T
            truth = data.x0 + rng.normal(0, 0.7, 3000)[g] + rng.normal(0, 1, 1100)[h]
            data = data.assign(g=pd.Categorical(g), h=pd.Categorical(h))
        if self.kind == "curves":
            g, own = rng.integers(300, size=self.n), rng.normal(0, 0.5, (300, 2))
            data, truth = data.assign(g=pd.Categorical(g)), truth + own[g, 0] + own[g, 1] * np.sin(5 * data.x0)
        draw = {
            "gaussian": lambda: rng.normal(truth, 2),
            "binomial": lambda: rng.binomial(1, expit(truth)),
            "poisson": lambda: rng.poisson(np.exp(truth)),
        }
        if self.kind == "serial":
            return data.assign(y=truth + lfilter([2 * 0.8], [1, -0.6], rng.normal(size=self.n)), truth=truth)
        return data.assign(y=draw[self.family]().astype(float), truth=truth)

    def formula(self, tool):
        """For "gamformula", "gam", "mgcv" or "lme4"; None where the tool has no such term."""
        spline = {"gamformula": "s({})", "mgcv": 's({}, bs="cr", k=20)'}.get(tool)
        if self.kind == "crossed" or tool == "lme4":
            return "y ~ x0 + (1 | g) + (1 | h)" if self.kind == "crossed" and tool in ("gamformula", "lme4") else None
        if self.kind == "df":
            return None if tool == "mgcv" else "y ~ " + " + ".join(f"s({name}, df=4)" for name in self.variables)
        if self.kind == "headline":
            return {
                "gamformula": "y ~ s(x0, df=4) + k(x1) + lin(x2) + s(x0, x1)",
                "mgcv": 'y ~ s(x0, bs="cr", k=20) + s(x1, bs="cr", k=20) + x2 + ti(x0, x1)',
                "gam": "y ~ s(x0, df=4) + lo(x1) + x2 + lo(x0, x1)" if self.n <= 1000 else None,
            }[tool]
        if spline is None:
            return None
        if self.kind == "curves":
            return f'y ~ {spline.format("x0")} + s(x0, g, bs="fs", k=5)'
        if self.kind == "tensor":
            return f"y ~ te(x0, x1, k=8) + {spline.format('x2')}"
        return "y ~ " + " + ".join(map(spline.format, self.variables)) + ' + s(g, bs="re")' * (self.kind == "random")


MODELS = [
    Model("splines", 1_000_000, 30),
    Model("splines", 1_000_000, 30, "binomial"),
    Model("df", 1_000_000, 30),
    Model("tensor", 1_000_000, 30, n_variables=3),
    Model("splines", 100_000, 10),
    Model("headline", 100_000, 10, n_variables=3),
    Model("splines", 100_000, 10, n_variables=20),
    Model("random", 100_000, 10, "poisson"),
    Model("splines", 1000, 1),
    Model("splines", 1000, 1, "binomial"),
    Model("df", 1000, 2),
    Model("headline", 1000, 2, n_variables=3),
    Model("serial", 1_000_000, 20),
    Model("crossed", 75_000, 2, n_variables=1),
    Model("curves", 50_000, 5, n_variables=1),
]
