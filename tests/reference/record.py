"""Record R's numbers for the cases: `python -m reference.record`, from tests/, with Rscript on the path.

R needs the packages gam, mgcv and jsonlite.
"""

import json
import subprocess
import tempfile
from pathlib import Path

from reference.cases import CASES

RECORDED = Path(__file__).with_name("recorded.jsonl")


def run_r(cases):
    """R's numbers by case name, for each case that R can fit."""
    with tempfile.TemporaryDirectory() as folder:
        stems = [Path(folder, f"{case.tool}-{number}") for number, case in enumerate(cases)]
        for case, stem in zip(cases, stems, strict=True):
            data = case.frame()
            data.to_csv(stem.with_suffix(".csv"), index=False)
            case.new_rows(data).to_csv(stem.with_suffix(".new"), index=False)
            spelt = {"formula": case.r_formula or case.formula, "knots": case.r_knots}
            stem.with_suffix(".json").write_text(json.dumps(vars(case) | spelt))
        for tool in ("glm", "gam", "mgcv"):  # one process each, since both packages define gam() and s()
            subprocess.run(["Rscript", Path(__file__).with_suffix(".R"), folder, tool], check=True)
        outputs = {case.name: stem.with_suffix(".out") for case, stem in zip(cases, stems, strict=True)}
        return {name: json.loads(path.read_text()) for name, path in outputs.items() if path.exists()}


if __name__ == "__main__":
    RECORDED.write_text("".join(json.dumps([name, numbers]) + "\n" for name, numbers in run_r(CASES).items()))
