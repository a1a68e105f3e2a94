"""Reading data at fitting and at prediction: types, missing values, and every refusal."""

import dataclasses
import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gamformula.data import code_terms, column_names, read_frame
from gamformula.data.functions.transforms import TRANSFORMS
from gamformula.data.selection import Selection
from gamformula.errors import DataError, DataWarning, ExtrapolationWarning
from gamformula.formula import Signature, parse
from gamformula.formula.functions import FUNCTIONS

SIGNATURES = {"s": Signature((1, 2), {})}
DATA = pd.DataFrame(
    {"y": [1.0, 2, 3, 4], "x": [0.0, 1, 4, 9], "g": ["b", "a", "b", "c"], "w": [1.0, 0, 2, 3]}, index=[7, 7, 8, 9]
)


def read(text, data=DATA, **options):
    formula = parse(text, SIGNATURES, column_names(data), options.get("context"))
    return read_frame(formula, data, selection=Selection(options.pop("weights", None)), **options)


def with_x(values):
    return pd.DataFrame({"x": values}).assign(y=1.0)


def labels(factor):
    return [factor.levels[code] for code in factor.codes]


def test_every_function_of_the_language_is_implemented():
    assert FUNCTIONS.keys() == TRANSFORMS.keys()


@pytest.mark.parametrize(
    "dtype",
    ["int8", "uint8", "float32", "Int16", "Float64", "int64[pyarrow]", "Sparse[float]", object, str, "category"],
)
def test_numeric_dtypes(dtype):
    frame = read("y ~ I(x * x) + s(x)", with_x(pd.Series([100, 2, 3]).astype(dtype)), numeric={"x"})
    assert frame.variables["I(x * x)"].values.tolist() == [10_000, 4, 9]
    assert frame.variables["x"].values.dtype == np.float64


@pytest.mark.parametrize("dtype", [object, "string", "string[pyarrow]", pd.ArrowDtype(pa.string()), "category"])
def test_text_dtypes(dtype):
    frame = read("y ~ x", with_x(pd.Series(["b", None, "a"], dtype=dtype)))
    assert (labels(frame.variables["x"]), frame.variables["x"].levels) == (["b", "a"], ("a", "b"))
    assert frame.missing == {"x": 1}


@pytest.mark.parametrize("dtype", [object, "boolean", "bool[pyarrow]"])
def test_booleans_are_factors_as_terms_and_numbers_in_arithmetic(dtype):
    frame = read("y ~ x + I(2 * x)", with_x(pd.Series([True, None, False], dtype=dtype)))
    assert labels(frame.variables["x"]) == ["True", "False"]
    assert frame.variables["I(2 * x)"].values.tolist() == [2, 0]


COLUMNS = {
    "y": [1.5, 2.5, 3.5, 4.5],
    "i": [2**60, 2**60 + 1, None, 5],
    "g": ["b", "a", "a", None],
    "b": [True, False, None, True],
    "m": [Decimal("1.5"), Decimal("2.5"), None, None],
    "d": [datetime.date(1970, 1, 3), datetime.date(1969, 12, 31), None, None],
    "t": [datetime.datetime(1970, 1, 1, hour, tzinfo=datetime.UTC) for hour in (6, 12, 18)] + [None],
    "e": [datetime.timedelta(hours=12), datetime.timedelta(days=2), None, None],
}
BUILDERS = {
    "dict": dict,
    "objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "pyarrow": pa.table,
    "arrow dtypes": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars series": lambda columns: pl.DataFrame(columns).to_dict(),
}


@pytest.mark.parametrize("builder", BUILDERS)
def test_kinds_of_frame(builder):
    frame = read("y ~ factor(i) + g + b + m + d + t + e", BUILDERS[builder](COLUMNS))
    for variables in (frame.variables, frame.recipe.evaluate(COLUMNS).variables):
        found = [labels(each) if hasattr(each, "codes") else each.values.tolist() for each in variables.values()]
        identifiers = [str(2**60), str(2**60 + 1)]
        assert found == [identifiers, ["b", "a"], ["True", "False"], [1.5, 2.5], [2, -1], [0.25, 0.5], [0.5, 2]]


def test_categories_keep_their_order_and_lose_unused_levels():
    pandas = with_x(pd.Categorical(["z", "a"], ["z", "m", "a"]))
    polars = pl.DataFrame({"y": [1, 2], "x": pl.Series(["z", "a"], dtype=pl.Enum(["z", "m", "a"]))})
    for data in (pandas, polars, pa.table(pandas)):
        assert read("y ~ x", data).variables["x"].levels == ("z", "a")


def test_clean_columns_are_not_copied_and_others_are_not_read():
    data = DATA.assign(junk=[{}, [], 1j, None])
    values = read("y ~ x", pd.concat([data, data[["junk"]]], axis=1)).variables["x"].values
    assert not values.flags.writeable
    assert np.shares_memory(read("y ~ x").variables["x"].values, DATA["x"].to_numpy())


def test_one_mask_covers_response_variables_weights_and_offset():
    nan = np.nan
    data = pd.DataFrame({"y": [nan, 1, 1, 1, 1, 1, 1], "x": [0, nan, 1, 1, np.inf, 2, 3], "g": list("aaaaqbc")})
    weights, offset = [1, 1, nan, 1, 0, 2, 3], [0, nan, 0, nan, 0, 10, 20]
    frame = read("y ~ log(x) + g + offset(x)", data.set_axis([0, 0, 1, 1, 2, 2, 3]), weights=weights, offset=offset)
    assert frame.used.tolist() == [False] * 5 + [True] * 2
    assert (frame.n_rows, frame.n_missing, frame.n_zero_weight) == (7, 4, 1)
    assert frame.missing == {"y": 1, "x": 1, "weights": 1, "offset": 2}
    assert (frame.index.tolist(), frame.weights.tolist(), frame.offset.tolist()) == ([2, 3], [2, 3], [12, 23])
    assert frame.variables["g"].levels == ("b", "c")


def test_transforms_do_not_learn_from_rows_of_zero_weight():
    weighted, dropped = read("y ~ scale(x)", weights="w"), read("y ~ scale(x)", DATA[DATA["w"] > 0])
    np.testing.assert_array_equal(weighted.variables["scale(x)"].values, dropped.variables["scale(x)"].values)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("y ~ log(x)", {}, r"log\(x\) is infinite in 1 row \(first at index 7\), where x = 0"),
        ("y ~ I(sqrt(x - 2) > 1)", {}, r"not a number \(NaN\) in 2 rows"),
        ("y ~ poly(log(x), 2)", {}, "where x = 0"),
        ("y ~ x", {"offset": [0, np.inf, 0, 0]}, "offset is infinite"),
        ("y ~ x", {"weights": [1, -1, 1, 1]}, "weights is negative"),
        ("y ~ x", {"weights": [0, 0, 0, 0]}, "No rows are left"),
        ("y ~ x", {"weights": [1, 2]}, "2 values, but the data have 4 rows"),
        ("y ~ x", {"weights": np.ones((4, 2))}, "shape"),
        ("y ~ x", {"weights": "W"}, "Did you mean 'w'"),
        ("y ~ x", {"weights": DATA["w"][::-1]}, "index of weights differs"),
        ("y ~ x", {"offset": [np.nan] * 4}, "No rows are left"),
        ("y ~ x", {"offset": [np.nan, 0, 0, 0], "missing": "raise"}, "offset in 1 row"),
        ("y ~ lin(g)", {}, "g must be numbers, but it holds 'b'"),
        ("y ~ log(g)", {}, "g must be numbers"),
        ("y ~ I(cbind(x, w) > as.Date('2020-01-01'))", {}, "several columns"),
        ("y ~ s(poly(x, 2))", {}, "matrix"),
        ("y ~ poly(x, 4)", {}, "Lower the degree"),
        ("y ~ ns(x, knots=20)", {}, "strictly between 0 and 9"),
        ("y ~ relevel(g, 'B')", {}, "Did you mean 'b'"),
        ("y ~ relevel(factor(x), 9)", {}, "position from 1 to 4 .* text in quotes"),
        ("y ~ relevel(factor(x > 1), TRUE)", {}, "text in quotes"),
        ("y ~ C(g, contr.poly, 3)", {}, "3 contrasts, but has 3 levels"),
        ("y ~ C(g, contr.treatment(2))", {}, "contrasts for 2 levels"),
        ("y ~ C(g, contr.sum, base=2)", {}, "contr.treatment alone"),
        ("y ~ I(log(x) > median(log(x)))", {}, r"log\(x\) has infinite values"),
        ("y ~ as.Date(as.Date(ifelse(x > 1, '2020-01-01', '2020-01-02')), 'Asia/Tokyo')", {}, "write tz="),
        ("y ~ as.Date(g, tz='Asia/Tokyo')", {}, "g has no time zone"),
        ("y ~ cut(x, 2, labels=c('a', 'b', 'c'))", {}, "3 labels for 2 levels"),
        ("y ~ f(x)", {"context": {"f": np.sum}}, "a value for each of 4 rows"),
        ("y ~ f(x)", {"context": {"f": float}}, "failed with TypeError"),
    ],
)
def test_bad_values(text, options, message):
    with pytest.raises(DataError, match=message):
        read(text, **options)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (DATA[["y", "x", "x"]], "more than one column called 'x'"),
        (DATA.iloc[:0], "no rows"),
        ({"y": [1, 2], "x": [1]}, "differ in length"),
        ({"y": DATA["y"], "x": DATA["x"][::-1]}, "different indexes"),
        (np.ones((3, 2)), "not a ndarray"),
        (with_x([1j, 2j]), "complex"),
        (with_x([datetime.date(2020, 1, 1), "soon"]), "date, str"),
    ],
)
def test_bad_frames(data, message):
    with pytest.raises(DataError, match=message):
        read("y ~ x", data)


@pytest.mark.parametrize("term", ["x", "s(x)", "s(y2, by=x)"])
@pytest.mark.parametrize(
    ("values", "remedy"),
    [
        ([f"{i},5" for i in range(20)], "decimal=','"),
        ([f"{i},200" for i in range(20)], "thousands=','"),
        ([f"{i} kg" for i in range(20)], "'0 kg'.*Remove the units"),
        ([*range(20), "n/a"], "'n/a'.*na_values="),
        (["1", "2", "3", "?"], "na_values="),
        ([f"2020-01-{i:02}" for i in range(1, 20)], "pd.to_datetime"),
    ],
)
def test_numbers_and_dates_read_as_text(term, values, remedy):
    data = with_x(values).assign(y2=1.0)
    with pytest.raises(DataError, match=remedy):
        read(f"y ~ {term}", data, numeric={"x"} if term == "s(x)" else ())
    assert len(read("y ~ factor(x)", data).variables["factor(x)"].levels) == len(values)


def test_clean_numbers_as_text_need_a_choice_as_a_bare_term():
    data = with_x([f" {i}.5" for i in range(20)])
    assert read("y ~ lin(x)", data).variables["x"].values[1] == 1.5
    with pytest.raises(DataError, match=r"lin\(x\).*factor\(x\)"):
        read("y ~ x", data)


@pytest.mark.parametrize(
    "levels",
    [
        ["5 mg", "10 mg", "20 mg"],
        ["0", "1", "2", "3+"],
        ["1. < HS Grad", "2. HS Grad"],
        [f"{i}-{i + 4}" for i in range(20)],
    ],
)
def test_ordinary_labels_with_digits_are_factors(levels):
    frame = read("y ~ x", with_x(levels))
    assert (labels(frame.variables["x"]), frame.notes) == (levels, ())


@pytest.mark.parametrize(
    ("term", "values", "note"),
    [
        ("x", ["Male", "male ", "Female"], "differ only in case, spaces"),
        ("x", ["1", "2", "3"], "taken as a factor"),
        ("I(x == 'Mal')", ["Male", "Female"], "Did you mean 'Male'"),
        ("as.numeric(x)", pd.Categorical([10, 20]), "positions of the levels"),
        ("ifelse(y > 0, x, 'c')", pd.Categorical(["a", "b"]), "R would take their positions"),
        ("cbind(x, y)", pd.Categorical([10, 20]), "R would take their positions"),
        ("cut(x, c(0, 1, 2))", [0, 1, 2], "no value for 1 row"),
        ("centred(x)", [1, 2, 3, 4, 5], "depends on the other rows"),
    ],
)
def test_notes(term, values, note):
    (found,) = read(f"y ~ {term}", with_x(values), context={"centred": lambda x: x - x.mean()}).notes
    assert note in found


@pytest.mark.parametrize(
    "pair",
    ["Jan|Jan.", "Jan|jan. ", "U.S.A.|USA", "St. Louis|St Louis", "Washington, DC|Washington DC", "yes|yes,"]
    + ["full-time|Full time", "full_time|fulltime", "e-mail|email", "Don't know|Dont know", "Don't|Don’t"]
    + ['"Yes"|Yes', "São Paulo|Sao Paulo", "R & D|R and D", "18-24|18–24", "18-24|18 - 24", "No|No\u200b"]
    + ["5 mg|5mg.", "No. 5|No 5", "A+|a +", "ＡＢＣ|ABC", "Ａ|a", "１０|10", "ｶﾞｽ|ガス", "A（1）|A(1)", "Ａ　Ｂ|A B"],
)
def test_levels_typed_in_two_ways_are_named(pair):
    (note,) = read("y ~ x", with_x([*pair.split("|"), "other"])).notes
    assert all(repr(level) in note for level in pair.split("|")) and "other" not in note


@pytest.mark.parametrize(
    "levels",
    ["A+|A-|A", "C|C++|C#", "1.5|15|1,5|1-5|1 5", ".5|5|-5", "1 1/2|11/2", "<5|>5|5|5+|5%", "t-1|t1|t+1", "A1.5|A15"]
    + ["A-B|AB", "A|A'|A*", "a|ä|á", ".|..|-|?", "ER-PR+|ER+PR+|ER-PR-", "(0,1]|[0,1)", "5'|5\"", "かき|かぎ"]
    + ["10²|102", "Ａ＋|A-"],
)
def test_marks_that_carry_meaning_raise_no_alarm(levels):
    assert read("y ~ factor(x)", with_x(levels.split("|"))).notes == ()


def test_responses():
    assert read("cbind(x, 9 - x) ~ 1").response.values.tolist() == [[0, 9], [1, 8], [4, 5], [9, 0]]
    assert read("y > 0 ~ 1").response.levels == ("False", "True")
    assert read("x ~ 1", with_x(["yes", "No"])).response.levels == ("No", "yes")
    assert read("x ~ 1", with_x(["1", "2", "3.5"])).response.values.tolist() == [1, 2, 3.5]


def test_context_functions_get_copies_and_constants():
    def shift(x, by):
        x += by
        return x

    frame = read("y ~ shift(x, by=d)", context={"shift": shift, "d": 2})
    assert (frame.variables["shift(x, by=d)"].values.tolist(), frame.notes) == ([2, 3, 6, 11], ())
    assert DATA["x"].tolist() == [0, 1, 4, 9]


def test_a_context_function_cannot_hide_a_missing_value():
    frame = read("y ~ f(x)", with_x([1, None, 3]), context={"f": np.vectorize(lambda x: "hi" if x > 2 else "lo")})
    assert (labels(frame.variables["f(x)"]), frame.missing) == (["lo", "hi"], {"x": 1})
    assert frame.recipe.evaluate({"x": None}).used.tolist() == [False]


def test_prediction_keeps_the_index_and_replays_summaries():
    recipe = read("y ~ I(x - mean(x)) + g").recipe
    rows = recipe.evaluate(pd.DataFrame({"x": [None, 4.5], "g": ["never seen", "c"]}, index=["p", "q"]))
    assert (rows.index.tolist(), rows.used.tolist()) == (["p", "q"], [False, True])
    assert (rows.variables["I(x - mean(x))"].values.tolist(), rows.variables["g"].codes.tolist()) == ([1], [2])
    assert recipe.evaluate({"x": [1, 2], "g": None}).used.tolist() == [False, False]
    assert recipe.evaluate(DATA.iloc[:0]).variables["g"].codes.size == 0


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"x": 1, "g": "B"}, "'B', which the model was not fitted to. Did you mean 'b'"),
        ({"x": 1, "g": 0}, "was given numbers"),
        ({"x": "one", "g": "a"}, "must be numbers"),
        ({"x": pd.Timestamp("2020"), "g": "a"}, "held numbers at fitting"),
        ({"x": np.inf, "g": "a"}, "infinite"),
        ({"X": 1, "g": "a"}, "Did you mean 'X'"),
    ],
)
def test_bad_new_data(new, message):
    with pytest.raises(DataError, match=message):
        read("y ~ x + g").recipe.evaluate(new)


def test_numeric_categories_match_plain_numbers():
    recipe = read("y ~ x", with_x(pd.Categorical([10, 2]))).recipe
    assert recipe.evaluate({"x": [10.0, 2.0]}).variables["x"].codes.tolist() == [1, 0]


@pytest.mark.parametrize("dtype", [bool, "category"])
@pytest.mark.parametrize("word", ["TRUE", "True"])
def test_a_truth_value_has_two_spellings_in_the_formula_and_in_new_rows(dtype, word):
    recipe = read(f"y ~ I(factor(x) == '{word}')", with_x(pd.Series([True, False], dtype=dtype))).recipe
    for new in ([True, False], ["True", "False"], ["TRUE", "FALSE"]):
        (variable,) = recipe.evaluate({"x": new}).variables.values()
        assert labels(variable) == ["True", "False"]


def test_a_new_level_is_allowed_only_in_a_pure_random_effect():
    new = {"g": ["a", "new"]}
    with pytest.warns(DataWarning, match="'new'"):
        assert read("y ~ s(g)", open_levels={"g"}).recipe.evaluate(new).variables["g"].codes.tolist() == [0, -1]
    with pytest.raises(DataError, match="'new'"):
        read("y ~ s(g) + g", open_levels={"g"}).recipe.evaluate(new)


def test_values_beyond_a_transform_warn():
    with pytest.warns(DataWarning, match="NaN"):
        assert read("y ~ cut(x, 2)").recipe.evaluate({"x": [1, 99]}).used.tolist() == [True, False]
    with pytest.warns(ExtrapolationWarning):
        read("y ~ bs(x)").recipe.evaluate({"x": 99})


def test_offsets_at_prediction():
    recipe = read("y ~ g + s(y2) + offset(2 * x)", DATA.assign(y2=1), offset="w").recipe
    assert recipe.evaluate({"g": "a"}, keys=["g"]).offset is None
    assert recipe.evaluate({"x": 1, "w": 5}, keys=[], offsets=True).offset.tolist() == [7]
    recipe = read("y ~ x", offset=np.ones(4)).recipe
    assert recipe.evaluate({"x": [1, 2]}, offset=3).offset.tolist() == [3, 3]
    with pytest.raises(DataError, match="Pass offset="):
        recipe.evaluate({"x": 1})


@pytest.mark.parametrize("zone", [None, "Europe/Oslo", datetime.timezone(datetime.timedelta(hours=-3))])
def test_dates_are_restored_exactly(zone):
    dates = pd.date_range("2024-03-31 00:30:00.000001", periods=50, freq="1234567891us", tz=zone)
    frame = read("y ~ x + I(x - min(x))", with_x(dates))
    restored = frame.recipe.restore("x", frame.variables["x"].values)
    assert list(map(str, restored)) == list(map(str, dates))
    assert frame.recipe.kinds["I(x - min(x))"].type == "duration"


def test_time_zones():
    dates = pd.date_range("2024-01-01", periods=2, tz="Asia/Tokyo")
    frame = read("y ~ x + I(x >= '2024-01-02') + as.Date(x) + as.Date(x, tz='Asia/Tokyo')", with_x(dates))
    assert labels(frame.variables['I(x >= "2024-01-02")']) == ["False", "True"]
    assert frame.variables["as.Date(x)"].values.tolist() == [19722, 19723]
    assert frame.variables['as.Date(x, tz="Asia/Tokyo")'].values.tolist() == [19723, 19724]
    elsewhere = frame.recipe.evaluate({"x": dates.tz_convert("America/Lima")})
    for key in ("x", "as.Date(x)"):
        np.testing.assert_array_equal(elsewhere.variables[key].values, frame.variables[key].values)
    assert labels(elsewhere.variables['I(x >= "2024-01-02")']) == ["False", "True"]
    with pytest.raises(DataError, match="time zone"):
        frame.recipe.evaluate({"x": dates.tz_localize(None)})


def leaves(value):
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        value = (*value, *value.values())
    return [leaf for each in value for leaf in leaves(each)] if isinstance(value, tuple) else [value]


def test_a_recipe_is_plain_data_without_rows():
    data = pd.DataFrame({"y": 1.0, "x": np.linspace(1, 2, 5000), "g": ["a", "b"] * 2500})
    recipe = read("y ~ poly(x, 2) + ns(x, 3) + cut(x, 3) + scale(x) + C(g, Sum) + I(x > sd(x))", data).recipe
    assert {type(leaf) for leaf in leaves(recipe)} <= {str, int, float, bool, type(None), np.ndarray}
    assert len(pickle.dumps(recipe)) < 4000


@pytest.mark.parametrize("right", ["factor(x)", "a:b", " + ".join(f"ns(x, {df})" for df in range(900, 920))])
def test_too_many_coefficients(right):
    rows = np.arange(20_000)
    data = {"y": rows, "x": rows, "a": pd.Categorical(rows % 500), "b": pd.Categorical(rows // 40)}
    formula = parse(f"y ~ {right}", {})
    with pytest.raises(DataError, match="limit of 10,000 coefficients"):
        code_terms(formula, read_frame(formula, data).recipe)


CELLS = st.none() | st.floats() | st.integers() | st.booleans() | st.text(max_size=3) | st.dates() | st.timedeltas()


@given(st.lists(CELLS, min_size=1, max_size=5), st.sampled_from(["x", "lin(x)", "log(x)", "factor(x)", "scale(x)"]))
def test_any_column_gives_usable_values_or_a_data_error(values, term):
    try:
        frame = read(f"y ~ {term}", {"y": np.ones(len(values)), "x": values})
    except DataError:
        return
    variable = next(iter(frame.variables.values()))  # any other is the column under it
    assert (variable.codes >= 0).all() if hasattr(variable, "codes") else np.isfinite(variable.values).all()
    assert len(frame.index) + frame.n_missing == len(values)
