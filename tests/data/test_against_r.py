"""Model matrices, at fitting and on new rows, against those recorded from R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gamformula.data import code_terms, column_names, read_frame
from gamformula.formula import parse

RECORDED = json.loads(Path(__file__).with_name("model_matrices.json").read_text("utf-8"))
SORTED = json.loads(Path(__file__).with_name("sorted_labels.json").read_text("utf-8")) | {"words": RECORDED["sorted"]}


def table(name):
    data = pd.DataFrame(RECORDED[name])
    return data.assign(o=pd.Categorical(data["o"], ["lo", "mid", "hi", "top"], ordered=True))


def read(text):
    data = table("data")
    formula = parse(f"y ~ {text}", {}, column_names(data))
    frame = read_frame(formula, data)
    return formula, frame, code_terms(formula, frame.recipe)


def model_matrix(formula, codings, variables):
    blocks = []
    for coding in codings:
        parts = [np.eye(len(variables[key].levels))[variables[key].codes] for key in coding.factors]
        parts += [np.column_stack([variables[key].values]) for key in coding.numerics]
        raw = np.ones((len(parts[0]), 1))
        for part in parts:
            raw = np.einsum("ij,ik->ijk", raw, part).reshape(len(raw), -1)
        blocks.append(raw @ coding.matrix)
    return np.hstack([np.ones((len(blocks[0]), int(formula.intercept))), *blocks])


@pytest.mark.filterwarnings("ignore::gamformula.errors.ExtrapolationWarning")
@pytest.mark.parametrize("text", RECORDED["cases"])
def test_model_matrix(text):
    expected = RECORDED["cases"][text]
    formula, frame, codings = read(text)
    np.testing.assert_allclose(model_matrix(formula, codings, frame.variables).T, expected["fitted"], 1e-9, 1e-10)
    if "new" in expected:
        rows = frame.recipe.evaluate(table("new"))
        np.testing.assert_allclose(model_matrix(formula, codings, rows.variables).T, expected["new"], 1e-9, 1e-10)


@pytest.mark.parametrize("text", RECORDED["cases"])
def test_a_row_alone_gets_the_values_it_had_at_fitting(text):
    formula, frame, codings = read(text)
    rows = frame.recipe.evaluate(table("data").iloc[[0]])
    expected = model_matrix(formula, codings, frame.variables)[:1]
    np.testing.assert_allclose(model_matrix(formula, codings, rows.variables), expected, atol=1e-12)


@pytest.mark.parametrize("text", [text for text in RECORDED["cases"] if text.startswith("cut")])
def test_interval_names(text):
    _, frame, codings = read(text)
    (key,) = codings[0].factors
    expected = [name.replace(" ", "") for name in RECORDED["cases"][text]["names"][1:]]
    assert all(map(str.endswith, expected, frame.variables[key].levels[1:], strict=False))


@pytest.mark.parametrize("alphabet", SORTED)
def test_levels_sort_as_in_an_english_locale(alphabet):
    data = {"y": np.arange(len(SORTED[alphabet])), "g": sorted(SORTED[alphabet])}
    assert list(read_frame(parse("y ~ factor(g)", {}), data).variables["factor(g)"].levels) == SORTED[alphabet]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("g:x + x", ["x", "g[T.b]:x", "g[T.C]:x"]),
        ("0 + g + lin(x)", ["g[A]", "g[b]", "g[C]", "lin(x)"]),
        ("o", ["o[.L]", "o[.Q]", "o[.C]"]),
        ("poly(x, 2):h", ["poly(x, 2)[1]:h[u]", "poly(x, 2)[2]:h[u]", "poly(x, 2)[1]:h[v]", "poly(x, 2)[2]:h[v]"]),
        ("C(g, Treatment('b'))", ['C(g, Treatment("b"))[T.A]', 'C(g, Treatment("b"))[T.C]']),
        ("C(h, Sum) + I(z > 0)", ["C(h, Sum)[S.u]", "I(z > 0)[T.True]"]),
        ("factor(i)", ["factor(i)[T.2]", "factor(i)[T.10]"]),
    ],
)
def test_coefficient_names(text, names):
    assert [name for coding in read(text)[2] for name in coding.names] == names
