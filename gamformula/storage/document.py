"""Format version 2: every entry of the document, and the attribute that it holds.

The entries' names belong to the format, and stay when an attribute is renamed. A new entry must be `optional`.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gamformula import bases
from gamformula.arrays import Array
from gamformula.data import Kind, Recipe
from gamformula.design import Piece, Term
from gamformula.families import Family, family_from_dict
from gamformula.formula import terms as nodes
from gamformula.inference.model import Extent, FittedModel, Goodness, StoredStatistics, SurveyDesign
from gamformula.inference.support import Support
from gamformula.notes import WORDS, Note
from gamformula.storage.codecs import (
    ARRAY,
    FLAG,
    FREE,
    INTEGER,
    NUMBER,
    TEXT,
    Converted,
    DictOf,
    Field,
    Functions,
    ListOf,
    OneOf,
    OrNull,
    Record,
    Section,
    SingleSection,
    unsupported,
)
from gamformula.storage.faults import require
from gamformula.storage.matrices import MATRIX

_TEXTS, _MAYBE_TEXT = ListOf(TEXT), OrNull(TEXT)

# How new data become the model's variables

NODE = OneOf(column=Record(nodes.Column, name=TEXT), constant=Record(nodes.Constant, value=FREE))
NODE.add(
    operation=Record(nodes.Operation, text=TEXT, symbols=_TEXTS, operands=ListOf(NODE)),
    transform=Record(
        nodes.Transform,
        text=TEXT,
        function=TEXT,
        operands=ListOf(NODE),
        options=Converted(DictOf(FREE), dict, lambda options: tuple(options.items())),
    ),
    context_call=Record(
        nodes.ContextCall, text=TEXT, function=TEXT, operands=ListOf(NODE), keywords=ListOf(_MAYBE_TEXT)
    ),
)
_EXPRESSION = Record(nodes.Expression, text=TEXT, node=NODE, source=TEXT)
_KIND = Record(
    Kind,
    type=TEXT,
    width=OrNull(INTEGER),
    zone=_MAYBE_TEXT,
    levels=_TEXTS,
    ordered=FLAG,
    contrast=TEXT,
    reference=_MAYBE_TEXT,
    open=FLAG,
    n_contrasts=Field(OrNull(INTEGER), optional=True),
)
_RECIPE = Record(
    Recipe,
    expressions=DictOf(_EXPRESSION),
    kinds=DictOf(_KIND),
    column_types=DictOf(ListOf(_MAYBE_TEXT)),
    states=DictOf(FREE),
    offsets=ListOf(_EXPRESSION),
    offset_argument=FREE,
    functions=Functions(),
)

# A linear predictor

_WARPS = Field(ListOf(Record(bases.Warp, centre=NUMBER, width=NUMBER, power=NUMBER)), optional=True)
BASIS = OneOf(
    constant=Record(bases.Constant),
    indicator=Record(bases.Indicator, key=TEXT, size=INTEGER),
    level=Record(bases.Level, key=TEXT, code=INTEGER),
    products=Record(bases.Products, keys=_TEXTS, centres=ListOf(ARRAY), scales=ListOf(ARRAY)),
    spline=Record(bases.Spline, key=TEXT, knots=ARRAY, degree=INTEGER, cyclic=FLAG),
    radial=Record(
        bases.Radial,
        keys=_TEXTS,
        centres=ARRAY,
        scales=ARRAY,
        knots=ARRAY,
        combinations=ARRAY,
        order=INTEGER,
        power=INTEGER,
        reach=OrNull(NUMBER),
        warps=_WARPS,
        axes=Field(OrNull(ARRAY), optional=True),
    ),
    nearest=Record(bases.Nearest, keys=_TEXTS, centres=ARRAY, scales=ARRAY, points=ARRAY, warps=_WARPS),
)
BASIS.add(
    tensor=Record(bases.Tensor, margins=ListOf(BASIS)),
    wide=Record(bases.Wide, basis=BASIS),
    combinations=Record(bases.Combinations, keys=_TEXTS, counts=ListOf(INTEGER), cells=ARRAY),
    mixed=Record(bases.Mixed, parts=ListOf(BASIS), matrix=ARRAY),
)
_PIECES = ListOf(Record(Piece, basis=TEXT, matrix=ARRAY, row=INTEGER, column=INTEGER))
_NUMBERS = Converted(ListOf(NUMBER), list, np.array)
_TERM = Record(
    Term,
    label=TEXT,
    source=TEXT,
    kind=TEXT,
    smoother=TEXT,
    keys=_TEXTS,
    by=_MAYBE_TEXT,
    level=OrNull(INTEGER),
    cyclic=_TEXTS,
    lower_keys=_TEXTS,
    pieces=_PIECES,
    coefficients=ARRAY,
    aliased=FLAG,
    centred=FLAG,
    local=Field(FLAG, "is_local"),
    iid=Field(FLAG, "is_iid"),
    interaction=Field(FLAG, "is_interaction"),
    smoothness=TEXT,
    sp=_NUMBERS,
    variances=_NUMBERS,
    groups=Field(_TEXTS, optional=True),
    effects=Field(_TEXTS, optional=True),
)

# The family, the covariance, the statistics and the notes


def _family_entries(family: Family) -> dict[str, Any]:
    if family_from_dict(entries := family.to_dict()) != family:
        raise unsupported(family)
    return entries


def _read_note(entries: dict[str, Any]) -> Note:
    require(entries["code"] in WORDS, f"it holds the unknown note {entries['code']!r}. Upgrade gamformula")
    return Note(entries["code"], **entries["fields"])


class _Table(NamedTuple):
    rows: tuple[str, ...]
    columns: dict[str, Array]


_TABLE = Converted(
    Record(_Table, rows=_TEXTS, columns=DictOf(_NUMBERS)),
    lambda frame: _Table(frame.index, dict(frame.items())),
    lambda table: pd.DataFrame(table.columns, pd.Index(table.rows, dtype=str), dtype=float),
)
_STATISTICS = Record(
    StoredStatistics,
    goodness=Record(Goodness, null_deviance=NUMBER, llf=NUMBER, df_model=NUMBER, rsquared_adj=NUMBER),
    smooth_tests=Field(_TABLE, "smooth_table"),
    parametric_tests=Field(_TABLE, "parametric_table"),
    supports=DictOf(Record(Support, low=ARRAY, high=ARRAY, near=OrNull(ARRAY))),
    components=Field(_TABLE, optional=True),
    covariance_errors=Field(OrNull(ARRAY), optional=True),
)

_SURVEY = Record(
    SurveyDesign,
    weights=TEXT,
    strata=_MAYBE_TEXT,
    psu=_MAYBE_TEXT,
    fpc=_MAYBE_TEXT,
    n_strata=INTEGER,
    n_psus=INTEGER,
    test_df=NUMBER,
)
_NOTE = Converted(Section(code=TEXT, fields=DictOf(FREE)), lambda note: note, _read_note)

MODEL = Record(
    FittedModel,
    model=Section(
        formula=TEXT,
        response=TEXT,
        event=_MAYBE_TEXT,
        dialect=_MAYBE_TEXT,
        method=_MAYBE_TEXT,
        gamma=NUMBER,
        select=FLAG,
    ),
    data=Section(
        nobs=INTEGER,
        n_missing=INTEGER,
        missing=DictOf(INTEGER),
        n_zero_weight=INTEGER,
        n_outside_subset=Field(INTEGER, optional=True),
        weighted=FLAG,
        recipe=_RECIPE,
        extents=DictOf(Record(Extent, low=ARRAY, high=ARRAY, typical=ARRAY)),
    ),
    family=Converted(DictOf(FREE), _family_entries, family_from_dict),
    scale=NUMBER,
    correlation=Field(_MAYBE_TEXT, optional=True),
    time_unit=Field(_MAYBE_TEXT, optional=True),
    predictors=SingleSection(
        intercept=FLAG,
        bases=DictOf(BASIS),
        pieces=_PIECES,
        terms=ListOf(_TERM),
        names=_TEXTS,
        to_named=ARRAY,
        unbounded=ARRAY,
    ),
    coefficients=ARRAY,
    covariance=Section(
        type=Field(TEXT, "cov_type"),
        matrix=Field(MATRIX, "covariance"),
        df_resid=NUMBER,
        use_t=FLAG,
        n_clusters=OrNull(INTEGER),
        noise_df=Field(OrNull(NUMBER), optional=True),
        survey=Field(OrNull(_SURVEY), optional=True),
        lag_window=Field(_MAYBE_TEXT, optional=True),
        undetermined=OrNull(ARRAY),
        unbounded=Field(OrNull(ARRAY), "unbounded_directions"),
    ),
    fit=Section(deviance=NUMBER, converged=FLAG, history=ARRAY),
    statistics=_STATISTICS,
    notes=ListOf(_NOTE),
)
