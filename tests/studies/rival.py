"""mgcv on the same simulated data. It needs Rscript on the path."""

import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Fits(NamedTuple):
    """One row per data set. The curve is the first smooth's."""

    pvalues: np.ndarray
    curve: np.ndarray
    se: np.ndarray
    intercept: np.ndarray


def mgcv_fits(frames, columns, formula, family, grid, package="mgcv"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data")
        np.array([frame[columns].to_numpy(float).T for frame in frames]).tofile(path)
        arguments = [path, ",".join(columns), str(len(frames[0])), formula, family, ",".join(map(str, grid))]
        subprocess.run(["Rscript", Path(__file__).with_name("mgcv.R"), *arguments, package], check=True)
        table = np.fromfile(f"{path}.out").reshape(len(frames), -1)
    return Fits(*np.split(table, [-2 * len(grid) - 1, -len(grid) - 1, -1], axis=1))
