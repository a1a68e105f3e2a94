"""After fitting, a date in text is the same as the timestamp, or is refused with the reason."""

import numpy as np
import pandas as pd
import pytest
from dateutil import tz
from numpy.testing import assert_allclose
from simulate import covariates

import gamformula as gf


def dated_fit(zone=None, right="s(day) + b"):
    data = covariates(366).assign(day=pd.date_range("2020-01-01", periods=366, tz=zone))
    return gf.gam(f"y ~ {right}", data.assign(y=np.sin(data.index / 30) + data.noise / 5)).fit()


@pytest.mark.parametrize("zone", [None, "UTC", "America/Chicago", tz.gettz("Asia/Tokyo"), tz.tzoffset(None, 19800)])
@pytest.mark.parametrize("right", ["s(day) + b", "day * b", 's(day) + I(day >= "2020-03-01") + b'])
def test_text_is_the_timestamp_in_the_fits_zone(zone, right):
    fit, text = dated_fit(zone, right), ["2020-03-01", "2020-07-04 18:30"]
    stamps, term = [pd.Timestamp(each, tz=zone) for each in text], right.split()[0]
    expected = fit.predict({"day": stamps, "b": 0.5})
    for given in (text, np.array(text), pd.Categorical(text)):
        assert_allclose(fit.predict({"day": given, "b": 0.5}), expected, rtol=1e-9)
    pd.testing.assert_frame_equal(fit.effect(term, at=text), fit.effect(term, at=stamps))
    pd.testing.assert_frame_equal(fit.effect(term, at=text[0]), fit.effect(term, at=stamps[:1]))
    for ends in (text, [text[0], stamps[1]]):
        assert fit.contrast("day", *ends, at={"b": 0.5}).estimate == pytest.approx(expected[1] - expected[0])


def test_offsets_name_instants_and_may_differ_by_row():
    fit = dated_fit("Europe/Paris")
    text = ["2020-07-01 12:00", "2020-07-01T10:00Z", "2020-07-01 12:00+02:00", "2020-07-01 05:00:00-0500", None]
    expected = fit.predict({"day": pd.Timestamp("2020-07-01 10:00", tz="UTC"), "b": 0.5}).item()
    assert_allclose(fit.predict({"day": text, "b": 0.5}), [expected] * 4 + [np.nan], rtol=1e-9)


def test_text_serves_for_a_held_date_and_for_a_date_made_in_the_formula():
    fit, day = dated_fit(right="day * b"), pd.Timestamp("2020-03-01")
    assert fit.contrast("b", 0, 1, at={"day": "2020-03-01"}).estimate == fit.contrast("b", 0, 1, {"day": day}).estimate
    fit = dated_fit(right="s(as.Date(day))")
    assert fit.effect("s(as.Date(day))", at="2020-03-01").equals(fit.effect("s(as.Date(day))", at=[day]))


@pytest.mark.parametrize(
    ("zone", "text", "message"),
    [
        (None, "03/01/2020", "'03/01/2020', in a form that may put the day or the month first"),
        (None, "1.3.20", "day or the month first"),
        (None, "2020-02-30", "cannot read '2020-02-30' as a date"),
        (None, "2020.5", "cannot read '2020.5'"),
        (None, "today", "cannot read 'today'"),
        (None, "2020-03-01T00:00Z", "no time zone at fitting, but '2020-03-01T00:00Z' has one"),
        ("Europe/Paris", "2020-03-29 02:30", "02:30:00, which a change of the clocks in Europe/Paris skips"),
        ("Europe/Paris", "2020-10-25 02:30", "skips or repeats"),
    ],
)
def test_text_that_names_no_one_time_is_refused(zone, text, message):
    fit = dated_fit(zone)
    for call in (
        lambda: fit.predict({"day": text, "b": 0.5}),
        lambda: fit.effect("day", at=[text]),
        lambda: fit.contrast("day", "2020-01-01", text),
    ):
        with pytest.raises(gf.GamError, match=f"^day .*{message}"):
            call()
