"""Time us and each installed peer, from data frame to fitted model. Linux only.

From tests/: `python -m benchmarks.peers [MODEL_NUMBER ...]`. The peers are R's gam, mgcv and lme4, gamrs and pygam.
"""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

from benchmarks.models import MODELS
from benchmarks.tools import PYTHON_TOOLS, R_TOOLS

_LONGEST = 25  # seconds; only the fastest peer matters
_PATIENCE = 1.5  # times the fastest so far, plus `_START_UP`, that a peer gets
_START_UP = 4


def measure(number, tool, limit):
    """Seconds, MB and error; or why there are none."""
    # These pin OpenBLAS to an older processor's kernels.
    environment = {
        name: value for name, value in os.environ.items() if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    }
    command = ["timeout", f"{limit:.0f}", sys.executable, "-m", "benchmarks.tools", str(number), tool]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        return f"stopped after {limit:.0f} s" if done.returncode == 124 else f"failed: {done.stderr.splitlines()[-1:]}"
    return tuple(map(float, done.stdout.split())) or "has no such model"


def compare(number):
    model, results = MODELS[number], {}
    peers = [
        *reversed(R_TOOLS if shutil.which("Rscript") else ()),
        *(tool for tool in PYTHON_TOOLS[1:] if find_spec(tool.split()[0])),
    ]
    print(f"{number}. {model}")
    for tool in ["gamformula", *peers]:
        fastest = min((result[0] for name, result in results.items() if name != "gamformula"), default=_LONGEST)
        if isinstance(
            result := measure(number, tool, _START_UP + _PATIENCE * fastest + 20 * (tool == "gamformula")), tuple
        ):
            results[tool], result = result, "{:9.4f} s {:7.0f} MB   error {:.4f}".format(*result)
        print(f"    {tool:15} {result}", flush=True)
    ours = results.pop("gamformula")
    if results:
        fastest = min(results, key=results.get)
        print(f"    {results[fastest][0] / ours[0]:.2g}x the speed of {fastest}; the target is {model.target}x")


if __name__ == "__main__":
    for number in map(int, sys.argv[1:] or range(len(MODELS))):
        compare(number)
