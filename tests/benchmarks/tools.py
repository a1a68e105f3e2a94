"""Time one tool on one model, in a process of its own: `python -m benchmarks.tools MODEL_NUMBER TOOL`.

It prints seconds, peak memory in MB beyond the data, and the error against the truth, or nothing if it cannot fit it.
"""

import operator
import subprocess
import sys
import tempfile
import time
from functools import reduce
from pathlib import Path

import numpy as np
from benchmarks.models import MODELS

R_TOOLS = ("lme4", "gam", "mgcv::gam", "bam, 1 thread", "bam, 2 threads")
PYTHON_TOOLS = ("gamformula", "gamrs REML", "gamrs fREML", "pygam")
_SECONDS_OF_REPEATS = 1.5


def gamformula_fit(model, data, _):
    import gamformula as gf

    correlation = f"corAR1({model.rho}, fixed=TRUE)" if model.rho else None

    def fit():
        return gf.gam(model.formula("gamformula"), data, family=model.family, correlation=correlation).fit()

    return fit, lambda fitted: fitted.predict(type="link")


def gamrs_fit(model, data, tool):
    from gamrs import CrTerm, Gam, ReTerm, TeTerm

    terms = [CrTerm(name, k=20) for name in model.variables] + [ReTerm("g")] * (model.kind == "random")
    terms = [TeTerm(("x0", "x1"), k=(8, 8)), terms[2]] if model.kind == "tensor" else terms
    columns = data.drop(columns=["y", "truth"]).astype(float)
    if model.kind in ("splines", "tensor", "random"):
        options = {"terms": terms, "family": model.family, "method": tool.split()[1]}
        return lambda: Gam(**options).fit(columns, data["y"]), lambda fitted: fitted.predict(columns, scale="link")
    return None


def pygam_fit(model, data, _):
    import pygam

    terms = reduce(operator.add, [pygam.s(index, n_splines=20) for index in range(model.n_variables)])
    columns, kind = data[model.variables].to_numpy(), {"gaussian": pygam.LinearGAM, "binomial": pygam.LogisticGAM}
    if model.kind == "splines":  # its search is over one smoothing parameter shared by all terms
        return (
            lambda: kind[model.family](terms).gridsearch(columns, data["y"], progress=False),
            lambda fitted: fitted.link.link(fitted.predict_mu(columns), fitted.distribution),
        )
    return None


def time_python(model, tool):
    data, maker = model.data(), {"gamformula": gamformula_fit, "gamrs": gamrs_fit, "pygam": pygam_fit}[tool.split()[0]]
    if (made := maker(model, data, tool)) is None:
        return None
    if tool == "gamformula":  # load the compiled kernels, which a process does once
        maker(model, data.head(60_000), tool)[0]()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, seconds = _memory("VmRSS"), []
    while sum(seconds) < _SECONDS_OF_REPEATS and len(seconds) < 30:
        fitted, start = None, time.perf_counter()
        fitted = made[0]()
        seconds.append(time.perf_counter() - start)
    return np.median(seconds), _memory("VmHWM") - before, np.sqrt(np.mean((made[1](fitted) - data["truth"]) ** 2))


def time_r(model, tool, seed=1, seconds=_SECONDS_OF_REPEATS):
    if (formula := model.formula(tool if tool in ("gam", "lme4") else "mgcv")) is None or (
        model.rho and "bam" not in tool
    ):
        return None
    data = model.data(seed)
    with tempfile.TemporaryDirectory() as folder:
        data.to_numpy(float).T.tofile(path := Path(folder, "data"))
        arguments = [path, ",".join(data), formula, model.family, tool, str(seconds), str(model.rho)]
        script = Path(__file__).with_name("tools.R")
        return subprocess.run(
            ["Rscript", script, *arguments], stdout=subprocess.PIPE, text=True, check=True
        ).stdout.split()


def _memory(name):
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(name))
    return int(line.split()[1]) / 1024


if __name__ == "__main__":
    print(*(time_r if sys.argv[2] in R_TOOLS else time_python)(MODELS[int(sys.argv[1])], sys.argv[2]) or ())
