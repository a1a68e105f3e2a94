"""The error of `s(x)` against the truth, over mgcv's with REML, on curves of many shapes.

From tests/: `python -m studies.shapes RUNS`.
"""

import sys
import warnings

import numpy as np
from simulate import covariates, rms
from studies.rival import mgcv_fits

import gamformula as gf

GRID = np.linspace(0.005, 0.995, 100)
SHAPES = {
    "flat": lambda x: 0 * x,
    "line": lambda x: 2 * x,
    "parabola": lambda x: 8 * (x - 0.5) ** 2,
    "exponential": lambda x: 0.4 * np.exp(2 * x),
    "logarithm": lambda x: 0.6 * np.log(x + 0.05),
    "one sine": lambda x: np.sin(2 * np.pi * x),
    "two sines": lambda x: np.sin(4 * np.pi * x),
    "logistic": lambda x: 2 / (1 + np.exp(-20 * (x - 0.5))),
    "hinge": lambda x: 4 * np.maximum(x - 0.5, 0),
    "step": lambda x: 1.5 * (x > 0.4),
    "two humps": lambda x: 0.05 * x**11 * (10 * (1 - x)) ** 6 + 2.5 * (10 * x) ** 3 * (1 - x) ** 10,
    "Runge": lambda x: 2 / (1 + 25 * (2 * x - 1) ** 2),
    # Too fine for mgcv's default basis:
    "spike": lambda x: 3 * np.exp(-(((x - 0.5) / 0.03) ** 2)),
    "sin(40x)": lambda x: np.sin(40 * x),
    "chirp": lambda x: np.sin(40 * x**2),
}


def error_ratio(shape, n, runs):
    frames = [covariates(n, seed=run).assign(y=lambda d: shape(d["a"]) + 0.5 * d["noise"]) for run in range(runs)]
    theirs = mgcv_fits(frames, ["a", "y"], "y ~ s(a)", "gaussian", GRID)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", gf.ExtrapolationWarning)
        ours = [gf.gam("y ~ s(a)", frame).fit().predict({"a": GRID}) for frame in frames]
    return rms(np.array(ours) - shape(GRID)) / rms(theirs.curve + theirs.intercept - shape(GRID))


if __name__ == "__main__":
    for name, shape in SHAPES.items():
        print(name, *(f"n={n}: {error_ratio(shape, n, int(sys.argv[1])):.3f}" for n in (200, 2000)), flush=True)
