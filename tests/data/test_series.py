"""correlation=: its spelling, and each row's series and time."""

import numpy as np
import pandas as pd
import pytest
from dask_parity import split

import gamformula as gf
from gamformula.data.model_data import SERIES, TIME
from gamformula.formula.correlation import parse_correlation


def read(columns, correlation, on_dask=False, **options):
    data = pd.DataFrame(columns)
    data = data if "y" in data else data.assign(y=1.0)
    found = gf.gam("y ~ 1", split(data, 1, 1, 2, 4) if on_dask else data, correlation=correlation, **options)._data
    series, times = found.rows.total(lambda chunk: [chunk.columns[key].tolist() for key in (SERIES, TIME)])
    return series, times, found.time_unit


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("corAR1()", "corAR1(form=~1)"),
        ("nlme::corAR1(-.5, ~ t | a / b, TRUE)", "corAR1(-0.5, form=~t|a/b, fixed=TRUE)"),
        ("corCAR1(form = ~`t 1`, val=0.2)", "corCAR1(0.2, form=~`t 1`)"),
        ("corARMA(c(1.2, -0.5), ~1|cumsum(first), 2, 0)", "corARMA(c(1.2, -0.5), form=~1|cumsum(first), p=2)"),
    ],
)
def test_the_text_parses_back(text, shown):
    assert str(parse_correlation(text)) == shown
    assert parse_correlation(shown) == parse_correlation(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("corExp(form=~x)", "corExp.. is not supported"),
        ("corAR1", "must be a call"),
        ("corARMA(p=1, q=1)", "q=1 is not supported"),
        ("corARMA()", "needs the order"),
        ("corARMA(0.5, p=2)", "each lag: 2, not 1"),
        ("corAR1(1)", "not stationary"),
        ("corCAR1(-0.2)", "above 0"),
        ("corAR1(fixed=TRUE)", "needs the value"),
        ("corAR1(form=t)", "must start with ~"),
        ("corAR1(~t)", "belongs at the start of form="),
        ("corAR1(form=~t + u)", "one time"),
    ],
)
def test_other_structures_and_values_are_refused(text, message):
    with pytest.raises(gf.FormulaError, match=message):
        parse_correlation(text)


def test_stationarity_agrees_with_the_roots():
    for values in np.random.default_rng(0).uniform(-1, 1, (40, 3)).tolist():
        text = f"corARMA(c{tuple(values)}, p=3)"
        if np.abs(np.roots([1, *np.negative(values)])).max() < 1:
            assert parse_correlation(text).values == tuple(values)
        else:
            pytest.raises(gf.FormulaError, parse_correlation, text)


@pytest.mark.parametrize("on_dask", [False, True])
@pytest.mark.parametrize("form", ["~1|a/b", "~1|cumsum(first) / b"])
def test_a_dropped_row_is_a_gap(form, on_dask):
    columns = {
        "a": list("pppppppqq"),
        "b": [1, 1, 1, 1, 1, None, 2, 2, 2],
        "first": [True, *[False] * 6, True, False],
        "y": [1, None, 1, 1, 1, 1, 1, 1, 1],
        "w": [1, 1, 0, 1, 1, 1, 1, 2, 1],
    }
    found = read(columns, f"corAR1(form={form})", on_dask, weights="w", subset="w < 2")
    assert found == ([0, 0, 0, 1, 2], [1, 4, 5, 1, 2], None)


def test_rows_in_memory_may_come_in_any_order():
    columns = {"id": list("ababa"), "t": [3, 9, 1, None, 2]}
    assert read(columns, "corAR1(form=~t|id)")[:2] == ([0, 1, 0, 0], [3, 9, 1, 2])
    assert read(columns, "corAR1(form=~1|id)")[1] == [1, 1, 2, 2, 3]
    assert read(columns, "corAR1()")[:2] == ([0] * 5, [1, 2, 3, 4, 5])
    with pytest.raises(gf.DataError, match=r"id = a is in several places.*sort_values\(\['id', 't'\]\)"):
        read(columns, "corAR1(form=~t|id)", on_dask=True)
    with pytest.raises(gf.DataError, match="goes back in time at t = 1"):
        read(columns, "corAR1(form=~t)", on_dask=True)


@pytest.mark.parametrize("on_dask", [False, True])
@pytest.mark.parametrize(
    ("frequency", "unit"), [("ME", "1 month"), ("QS", "3 months"), ("W", "7 days"), ("D", "1 day"), ("6h", "6 hours")]
)
def test_regular_dates_count_steps_across_a_change_of_the_clocks(frequency, unit, on_dask):
    dates = pd.date_range("2024-03-30", periods=7, freq=frequency, tz="Europe/Paris").delete(3)
    _, times, found = read({"t": dates}, "corAR1(form=~t)", on_dask)
    assert (np.diff(times).tolist(), found) == ([1, 1, 2, 1, 1], unit)


@pytest.mark.parametrize("on_dask", [False, True])
def test_times_that_cannot_be_steps_are_refused(on_dask):
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta([0, 2, 5, 9, 11], "D")
    assert read({"t": dates}, "corCAR1(form=~t)", on_dask)[1:] == ([19723, 19725, 19728, 19732, 19734], "1 day")
    for times, message in [
        (dates, "t is not evenly spaced"),
        ([1, 2, 2.5, 3, 4], "whole numbers, but a row has t = 2.5"),
        (dates[[0, 1, 1, 1, 1]], "at t = 2024-01-03 in the series id = a"),
    ]:
        with pytest.raises(gf.DataError, match=message):
            read({"t": times, "id": "a"}, "corAR1(form=~t|id)", on_dask)
