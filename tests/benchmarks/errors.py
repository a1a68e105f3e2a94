"""Our error against the truth over the fastest peer's, on many data sets, since on one the ratio is mostly chance.

From tests/: `python -m benchmarks.errors [MODEL_NUMBER ...]`.
"""

import sys

import numpy as np
from benchmarks.models import MODELS
from benchmarks.tools import gamformula_fit, gamrs_fit, time_r
from simulate import rms

_RUNS = {1000: 60, 100_000: 20, 1_000_000: 10}


def errors(model, peer, seed):
    data = model.data(seed)

    def error(maker):
        fit, predict = maker(model, data, peer)
        return rms(predict(fit()) - data["truth"])

    return error(gamformula_fit), error(gamrs_fit) if "gamrs" in peer else float(time_r(model, peer, seed, 1e-9)[-1])


if __name__ == "__main__":
    for number in map(int, sys.argv[1:] or range(len(MODELS))):
        model = MODELS[number]
        small = model.kind == "splines" and model.n == 1000
        peer = "gam" if model.kind == "df" else "gamrs fREML" if small else "bam, 1 thread"
        ours, theirs = np.transpose([errors(model, peer, seed) for seed in range(_RUNS[model.n])])
        ratio = ours.mean() / theirs.mean()
        se = np.std(ours - ratio * theirs, ddof=1) / theirs.mean() / np.sqrt(len(ours))
        print(f"{number}. {model}: {ratio:.3f} (se {se:.3f}) of the error of {peer}", flush=True)
