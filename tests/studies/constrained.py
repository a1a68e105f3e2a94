"""The error of `s(x, shape=)` against the truth, beside that of scam and pyGAM.

From tests/: `python -m studies.constrained RUNS`. It needs pygam, and Rscript with scam.
"""

import sys
import warnings

import numpy as np
import pygam
from simulate import covariates, rms
from studies.rival import mgcv_fits
from studies.shapes import GRID, SHAPES

import gamformula as gf

SPELLINGS = {"increasing": ("mpi", "monotonic_inc"), "convex": ("cx", "convex"), "concave": ("cv", "concave")}
CASES = [
    ("line", "increasing"), ("exponential", "increasing"), ("logistic", "increasing"), ("hinge", "increasing"),
    ("step", "increasing"), ("parabola", "convex"), ("hinge", "convex"), ("logarithm", "concave"),
]  # fmt: skip


def errors(curve, shape, runs):
    frames = [covariates(300, seed=run).assign(y=lambda d: curve(d["a"]) + 0.5 * d["noise"]) for run in range(runs)]
    basis, constraint = SPELLINGS[shape]
    scam = mgcv_fits(frames, ["a", "y"], f'y ~ s(a, bs="{basis}")', "gaussian", GRID, package="scam")
    searches = [pygam.LinearGAM(pygam.s(0, constraints=constraint)) for _ in frames]
    fits = {
        "ours": [gf.gam(f'y ~ s(a, shape="{shape}")', frame).fit().predict({"a": GRID}) for frame in frames],
        "scam": scam.curve + scam.intercept,
        "pyGAM": [
            search.gridsearch(frame[["a"]].to_numpy(), frame["y"], progress=False).predict(GRID)
            for search, frame in zip(searches, frames, strict=True)
        ],
    }
    return {tool: rms(np.array(curves) - curve(GRID)) for tool, curves in fits.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore", gf.ExtrapolationWarning)
    for name, shape in CASES:
        print(
            name,
            shape,
            *(f"{tool} {error:.3f}" for tool, error in errors(SHAPES[name], shape, int(sys.argv[1])).items()),
        )
