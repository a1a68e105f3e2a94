import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask_parity import check_parity, quiet_fit, responses, split

import gamformula as gf
from gamformula.data.distributed import reading, representatives

pytestmark = pytest.mark.usefixtures("synchronous")


def varied():
    data = responses(600)
    place = np.arange(len(data))
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(place, "D")
    return data.assign(
        day=day,
        written=day.strftime("%Y-%m-%d"),
        born=pd.Series(day.date, data.index).where(place >= 150, None),
        dose=5 * (place // 100),
        digits=data["b"].round(3).astype(str),
        grade=pd.Categorical(data["site"], list("uwvyxzt"), ordered=True),
        flag=data["a"] > 0.8,
        answer=np.where(data["event"] * (place >= 150), "yes", "no"),
        holed=data["b"].mask((place < 150) | (place % 17 == 0)),
        kept=data["w"] * (place >= 150) * (place % 13 > 0),
        won=data["wins"] * (data["site"] != "z"),
        lost=data["losses"] * (data["site"] != "z"),
        wild=data["c"].mask(place % 200 == 170, np.inf),
    )


DATA = varied()


@pytest.mark.parametrize(
    "terms",
    [
        "site * c + flag",
        "grade + s(day, df=3)",
        "factor(dose) + s(digits, df=3)",
        "lin(as.Date(written))",
        "interaction(g, flag) + relevel(site, 'x')",
        "C(site, sum) + I(g == 'r') + I(g %in% c('p', 'absent'))",
        "factor(dose, labels=c('a', 'b', 'c', 'd', 'e', 'f')) + b",
        "as.numeric(grade) + I(grade >= 'y') + as.numeric(factor(dose)):b",
        "scale(a) + center(b) + scale(c, center=FALSE) + I((d - mean(d)) / sd(d)) + I(var(a) * a^2)",
        "cut(a, 4) + cut(scale(b)^2, 3) + I(c / max(c) - min(a)) + cut(digits, 2)",
        "ns(a, knots=c(0.3, 0.6)) + bs(b, knots=0.5, Boundary.knots=c(0.1, 0.9)) + poly(c, 2, raw=TRUE)",
        "cut(a, c(0.1, 0.5, 0.9)) + holed",
        "ifelse(is.na(holed), 0, holed) + is.na(holed) + ifelse(a > 0.9, 'high', g)",
        "holed + site + offset(log(w))",
    ],
)
def test_terms_read_as_in_memory(terms):
    found, expected = check_parity(f"y ~ {terms}", DATA.assign(y=DATA["y"].mask(DATA["d"] < 0.02)))
    assert found.summary().as_text() == expected.summary().as_text()
    assert found._fitted.recipe.kinds == expected._fitted.recipe.kinds


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("answer ~ b", {"family": "binomial"}),
        ("answer ~ b", {"family": "binomial", "weights": "w"}),
        ("flag ~ b", {"family": "binomial"}),
        ("digits ~ c", {}),
        ("amount ~ holed", {"family": "poisson", "offset": "c"}),
        ("y ~ scale(a) + factor(dose) + holed", {"weights": "kept"}),
        ("cbind(won, lost) ~ scale(a) + site + I(holed^2)", {"family": "binomial"}),
    ],
)
def test_responses_weights_and_counts(formula, options):
    found, expected = quiet_fit(formula, split(DATA, 150, 150, 300), **options), quiet_fit(formula, DATA, **options)
    assert found.summary().as_text() == expected.summary().as_text()
    assert found.notes == expected.notes
    pd.testing.assert_series_equal(found.params, expected.params, rtol=1e-6)


def test_unknown_categories():
    frame = split(DATA, 150, 300).astype({"site": "category"})
    assert not frame["site"].cat.known
    check_parity("y ~ site + b", frame.compute(), frame)


def test_objects_that_are_all_missing_in_a_partition():
    with dask.config.set({"dataframe.convert-string": False}):
        check_parity("y ~ I(born > '2021-01-01') + born + site", DATA)


def test_functions_from_context():
    check_parity("y ~ bend(holed)", DATA, context={"bend": lambda x: np.cos(6 * x)})
    with pytest.raises(gf.DataError, match=r"centred\(a\) depends on the other rows"):
        gf.gam("y ~ centred(a)", split(DATA, 300), context={"centred": lambda x: x - x.mean()})


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ wild", {}),
        ("y ~ log(c - 0.5)", {}),
        ("y ~ scale(c)", {"weights": "noise"}),
        ("y ~ holed", {"missing": "raise"}),
        ("y ~ holed", {"missing": "ignore"}),
        ("y ~ I(holed + NA)", {}),
        ("y ~ c", {"weights": "absent"}),
        ("y ~ c", {"weights": 0}),
        ("y ~ scale(c)", {"weights": 0}),
        ("y ~ c", {"family": "poisson"}),
        ("count ~ c", {"family": "Gamma"}),
        ("y ~ c", {"family": "binomial"}),
        ("y ~ c", {"family": "betar"}),
        ("cbind(wins, losses - 2) ~ c", {"family": "binomial"}),
        ("y ~ I(1 / count)", {}),
        ("y ~ total(c)", {"context": {"total": np.sum}}),
        ("site ~ c", {"family": "binomial"}),
        ("cbind(0 * wins, 0 * wins) ~ c", {"family": "binomial"}),
        ("y ~ written", {}),
        ("y ~ relevel(site, 'q')", {}),
        ("~ c", {}),
    ],
)
def test_errors_are_those_in_memory(formula, options):
    with pytest.raises(gf.GamError) as expected:
        gf.gam(formula, DATA, **options)
    with pytest.raises(type(expected.value)) as found:
        gf.gam(formula, split(DATA, 150, 150, 300, 450), **options)
    assert str(found.value) == str(expected.value)


def test_a_name_that_reads_like_a_count_of_rows_is_left_alone():
    frame = split(DATA.rename(columns={"wild": "first 2 rows"}), 300)
    with pytest.raises(gf.DataError, match=r"^`?first 2 rows`? is infinite in 3 rows"):
        gf.gam("y ~ `first 2 rows`", frame)


@pytest.mark.parametrize("formula", ["y ~ c", "y ~ scale(c)"])
def test_no_rows(formula):
    with pytest.raises(gf.DataError, match="no rows"):
        gf.gam(formula, split(DATA.iloc[:0], 0))


@pytest.mark.parametrize(
    ("term", "remedy"),
    [("poly(a, 2)", "raw=TRUE"), ("ns(a, df=3)", "knots="), ("bs(a, df=5)", "knots="), ("I(a > median(a))", "number")],
)
def test_calls_that_need_all_rows_are_refused(term, remedy):
    with pytest.raises(gf.FormulaError, match=f"all the rows at once.*{remedy}"):
        gf.gam(f"y ~ {term}", split(DATA, 300))


def test_arrays_of_weights_are_refused():
    with pytest.raises(gf.DataError, match="name of a column"):
        gf.gam("y ~ c", split(DATA, 300), weights=DATA["w"])


def test_a_plain_formula_is_read_in_one_pass():
    reads = []
    frame = dd.from_pandas(DATA, 3).map_partitions(lambda part: reads.append(1) or part, meta=DATA.iloc[:0])
    gf.gam("count ~ s(a) + site + factor(dose) + log(b)", frame, family="poisson", weights="kept")
    assert len(reads) == 3


def test_text_that_is_no_factor_brings_few_rows_to_the_client(monkeypatch):
    sizes, checked_rows = [], reading.checked_rows
    monkeypatch.setattr(
        reading, "checked_rows", lambda spec, rows, *rest: sizes.append(len(rows)) or checked_rows(spec, rows, *rest)
    )
    gf.gam("y ~ lin(digits)", split(DATA, 300))
    assert max(sizes) < 100 < DATA["digits"].nunique()


def test_too_many_levels_are_refused(monkeypatch):
    monkeypatch.setattr(representatives, "MOST_LEVELS", 3)
    with pytest.raises(gf.DataError, match="site has more than 3 levels"):
        gf.gam("y ~ site", split(DATA, 300))


def test_starting_values_are_those_in_memory():
    found, expected = (gf.gam("y ~ c", data, family="scat")._data.family for data in (split(DATA, 300), DATA))
    assert found.theta == pytest.approx(expected.theta, rel=0.01)
