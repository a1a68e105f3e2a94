"""The summary of a long column, against all of its distinct values."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gamformula.rows import QuantileSummary

N = 100_000
_RNG = np.random.default_rng(3)
U, Z = _RNG.uniform(size=N), _RNG.normal(size=N)
COLUMNS = {
    "uniform": U,
    "normal": Z,
    "lognormal": np.exp(Z),
    "timestamps": 1.7e9 + 60.0 * np.arange(N),
    "half zeros": U * (Z > 0),
    "signed zeros": np.round(Z) * np.sign(U - 0.5),
    "whole years": np.round(40 + 15 * Z),
    "tenths of a kilogram": np.round(80 + 15 * Z, 1),
    "two clusters": Z + 20 * (U < 0.5),
    "tiny units": 1e-200 * Z,
    "constant": np.ones(N),
    "far outlier": np.append(Z, 1e9),
    "cents": np.round(np.exp(4 + Z), 2),
    "one in fifty repeated": np.append(Z, Z[: N // 50]),
    "a tie amid the rest": np.where(U < 0.003, 0.123, Z),
    "neighbours by rounding error": np.where(U < 0.5, 0.1 + 0.2, 0.3) + np.round(Z).clip(-1, 1) * 1e3 * (U > 0.99),
}


def check_against_sorting(column):
    found, (distinct, counts) = QuantileSummary.of(column), np.unique(column, return_counts=True)
    places = distinct.searchsorted(found.values)
    np.testing.assert_array_equal(distinct[places], found.values)
    np.testing.assert_array_equal(found.rows, counts.cumsum()[places])
    assert (places[0], places[-1]) == (0, len(distinct) - 1)
    if len(distinct) <= 16_384:
        np.testing.assert_array_equal(found.ranks, np.arange(len(distinct)))
    else:
        np.testing.assert_array_equal(found.ranks, places)
        assert np.diff(places).max() <= 0.0003 * len(distinct)


@pytest.mark.parametrize("name", COLUMNS)
def test_agrees_with_sorting(name):
    check_against_sorting(COLUMNS[name])


@settings(max_examples=25)
@given(st.floats(0.01, 3), st.integers(0, 7), st.sampled_from([-1e6, -1, 1e-3, 1]), st.sampled_from([0, 1e9]))
def test_agrees_with_sorting_whatever_the_skew_rounding_and_units(skew, digits, unit, origin):
    check_against_sorting(origin + unit * np.round(np.exp(skew * Z), digits))


def test_a_thinned_summary_keeps_quantiles_and_outliers():
    column = np.append(np.random.default_rng(0).lognormal(size=100_000).round(5), [1e6, 1e7])
    summary, distinct = QuantileSummary.of(column), np.unique(column)
    assert len(summary.values) < 6000 < summary.n_distinct == len(distinct)
    assert summary.values[-2:].tolist() == [1e6, 1e7]
    assert summary.quantiles(np.array([0.01, 0.5, 0.99])) == pytest.approx(
        np.quantile(column, [0.01, 0.5, 0.99]), rel=0.01
    )
    assert summary.at_ranks(np.array([30_000])) == pytest.approx(distinct[30_000], rel=1e-3)


def test_the_most_extreme_values_are_all_kept():
    values, ordered = QuantileSummary.of(U).values, np.sort(U)
    np.testing.assert_array_equal(values[:50], ordered[:50])
    np.testing.assert_array_equal(values[-50:], ordered[-50:])
