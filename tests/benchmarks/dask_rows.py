"""Fit four automatic splines to Parquet files on two workers of 2 GB each.

From tests/: python -m benchmarks.dask_rows [ROWS]. The files take about 40 bytes a row, in a temporary folder.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.distributed import Client, LocalCluster

import gamformula as gf

ROWS_PER_FILE = 1_000_000


def truth(data):
    return np.sin(6 * data["a"]) + np.exp(2 * data["b"]) / 3 + 4 * (data["c"] - 0.5) ** 2 + 0.5 * np.cos(12 * data["d"])


def simulated(n_rows, seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({name: rng.random(n_rows) for name in "abcd"})
    return data.assign(y=truth(data) + rng.normal(size=n_rows))


def write(folder, n_rows):
    for number, start in enumerate(range(0, n_rows, ROWS_PER_FILE)):
        data = simulated(min(ROWS_PER_FILE, n_rows - start), [1, number])
        data.to_parquet(Path(folder) / f"part.{number}.parquet", compression=None, use_dictionary=False)


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def main(n_rows):
    workers = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "2GB"}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(host="127.0.0.1", dashboard_address=None, **workers) as cluster,
        Client(cluster) as client,
    ):
        write(folder, n_rows)
        started = client.run(peak_gigabytes).keys()
        start = time.perf_counter()
        fit = gf.gam("y ~ s(a) + s(b) + s(c) + s(d)", dd.read_parquet(folder)).fit()
        seconds, peaks = time.perf_counter() - start, client.run(peak_gigabytes)
    new = 0.001 + 0.998 * simulated(100_000, 0)[list("abcd")]
    error = np.sqrt(np.mean((fit.predict(new) - truth(new)) ** 2))
    print(f"rows                {fit.nobs:,}")
    print(f"time                {seconds:.1f} s")
    print(f"peak worker memory  {max(peaks.values()):.2f} GB, with {len(started - peaks.keys())} workers restarted")
    print(f"peak client memory  {peak_gigabytes():.2f} GB")
    print(f"error against truth {error:.2e} rms; noise alone would give {np.sqrt(fit.edf / fit.nobs):.2e}")


if __name__ == "__main__":
    main(int(float(sys.argv[1])) if len(sys.argv) > 1 else 100_000_000)
