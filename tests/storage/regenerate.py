"""Rewrite the schema in docs/saving.md, and the version-1 fixtures with their numbers.

From tests/: `python -m storage.regenerate`. Once a release has written version 1, raise the version instead.
"""

import json
import re
from collections.abc import Callable
from pathlib import Path
from types import NoneType, UnionType
from typing import Union, get_args, get_origin

import pandas as pd
from storage.saved_models import CONTEXT, numbers, rows

import gamformula as gf
from gamformula.inference.fitted import FittedRows
from gamformula.storage.schema import NAMES, RECORDS, field_types

FIXTURE = Path(__file__).with_name("version1.gam")
PAGE = Path(__file__).parents[2] / "docs" / "saving.md"
SCHEMA = re.compile(r"\| Record \| Fields \|\n(?:\|.*\n)+")
# Two models, since a random effect is not stored as wide beside a local smoother.
FIXTURES = {
    FIXTURE: (
        "count ~ s(a, k=5, bs='cr') + knn(noise, k=20, by=flag) + te(b, c, k=3) + s(d, w, k=6) + "
        "g + flag + I(when > '2020-06-01') + offset(log(w))",
        {"data": rows(120), "family": "nb"},
    ),
    FIXTURE.with_stem("version1_wide"): (
        "y ~ s(noise, by=flag, k=4, bs='cr') + flag + s(person, bs='re') + C(g, Sum) + hinge(truth, at=0.5) + "
        "poly(wait, 2)",
        {"data": rows(800)},
    ),
}
_WORDS = {NoneType: "null", Callable: "function", "ndarray": "array", "DataFrame": "table"}


def spelling(annotation):
    """A field's type, in the names of the format."""
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (Union, UnionType):
        return " or ".join(spelling(each) for each in arguments if each is not FittedRows)
    if origin in (tuple, dict):
        inner = ", ".join("..." if each is ... else spelling(each) for each in arguments)
        return f"[{inner}]" if origin is tuple else f"{{{inner}}}"
    return NAMES.get(origin) or _WORDS.get(origin) or _WORDS.get(origin.__name__, origin.__name__.lower())


def schema_table():
    lines = ["| Record | Fields |", "|---|---|"]
    for name, record in RECORDS.items():
        fields = "; ".join(f"`{field}` {spelling(type)}" for field, type in field_types(record).items())
        lines.append(f"| `{name}` | {fields or 'none'} |")
    return "\n".join(lines) + "\n"


def new_rows():
    """Written out, so that they do not depend on a random generator."""
    values = {name: [0.2, 0.5, 0.8] for name in ("a", "b", "c", "d", "noise", "truth")}
    labels = {"g": ["p", "q", "r"], "flag": [True, False, True], "person": ["p0", "p7", "p300"]}
    times = {
        "when": pd.to_datetime(["2020-02-01", "2020-07-01", "2020-12-01"], utc=True),
        "wait": pd.to_timedelta([10, 30, 50], "min"),
    }
    return pd.DataFrame({**values, **labels, **times, "w": [1.0, 1.5, 2.5]})


def recorded(fit):
    tables = {name: table for name, table in numbers(fit, new_rows()).items() if not name.startswith("effect")}
    return {name: table.to_numpy().tolist() for name, table in tables.items()}


if __name__ == "__main__":
    PAGE.write_text(SCHEMA.sub(lambda _: schema_table(), PAGE.read_text("utf-8")), "utf-8")
    for path, (formula, options) in FIXTURES.items():
        fit = gf.gam(formula, context=CONTEXT, **options).fit()
        fit.save(path)
        lines = (f"{json.dumps(name)}: {json.dumps(values)}" for name, values in recorded(fit).items())
        path.with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
