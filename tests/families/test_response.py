import numpy as np
import pytest

from gamformula.errors import DataError
from gamformula.families import resolve_family


def prepare(spelling, values, weights=None, levels=None):
    weights = None if weights is None else np.array(weights, dtype=float)
    return resolve_family(spelling).prepare(np.array(values), weights, "outcome", levels)


def test_successes_and_failures_become_weighted_proportions():
    response = prepare("binomial", [[1, 3], [0, 0], [2, 0]], [2, 1, 1])
    assert response.y.tolist() == [0.25, 0, 1]
    assert response.weights.tolist() == [8, 0, 2]
    assert response.trials.tolist() == [4, 0, 2]
    assert response.notes == ()


@pytest.mark.parametrize(
    ("spelling", "codes", "levels", "y", "event"),
    [
        ("binomial", [1, 0], ("no", "yes"), [1, 0], "yes"),
        ("quasibinomial", [1, 1], ("False", "True"), [1, 1], "True"),
        ("binomial", [0, 0], ("True",), [1, 1], "True"),
        ("binomial", [0, 0], ("False",), [0, 0], "True"),
        ("gaussian", [0, 1], ("False", "True"), [0, 1], None),
    ],
)
def test_levels(spelling, codes, levels, y, event):
    response = prepare(spelling, codes, levels=levels)
    assert (response.y.tolist(), response.event, response.weights.tolist()) == (y, event, [1, 1])


@pytest.mark.parametrize(
    ("spelling", "values", "levels", "message"),
    [
        ("binomial", [0, 2, 3], None, r"outside 0 to 1 in 2 rows \(first: 2\).*cbind"),
        ("binomial", [[1, -2], [1, 1]], None, r"negative in 1 row \(first: -2\)"),
        ("binomial", [[1, 2, 3]], None, "3 columns"),
        ("binomial", [0, 1, 2], ("a", "b", "c"), r"has 3 .*I\(outcome == 'c'\)"),
        ("binomial", [0, 0], ("a",), "has 1"),
        ("poisson", [0, 1], ("a", "b"), "needs numbers"),
        ("poisson", [[1, 2]], None, "2 columns"),
        ("poisson", [1, -1.5], None, r"negative in 1 row \(first: -1.5\)"),
        ("nb", [-1], None, "negative"),
        ("tw", [0, -1], None, "negative"),
        ("Gamma", [0, 1], None, "zero in 1 row.*tw"),
        ("inverse.gaussian", [-1], None, "negative"),
        ("betar", [0.5, 40], None, "percentages"),
        ("gaussian", [1, -np.inf], None, "not finite"),
    ],
)
def test_refusals_name_the_response_and_the_problem(spelling, values, levels, message):
    with pytest.raises(DataError, match=f"'outcome'.*{message}"):
        prepare(spelling, values, levels=levels)


def test_rows_without_weight_are_not_checked():
    assert prepare("poisson", [1, -0.5], [1, 0]).notes == ()


@pytest.mark.parametrize(
    ("spelling", "values", "weights", "count"),
    [
        ("poisson", [1, 2.5], None, 1),
        ("nb", [1, 2.5], None, 1),
        ("quasipoisson", [1, 2.5], None, 0),
        ("binomial", [0.5, 1], None, 1),
        ("binomial", [0.33333, 1], [3, 2], 0),
        ("binomial", [[1, 0.5]], None, 1),
        ("quasibinomial", [0.5, 1], None, 0),
    ],
)
def test_fractional_counts_are_noted(spelling, values, weights, count):
    assert ["whole number" in note for note in prepare(spelling, values, weights).notes] == [True] * count


def test_beta_moves_zeros_and_ones_inside_and_says_so():
    response = prepare("betar(eps=0.01)", [0, 0.5, 1])
    assert response.y.tolist() == [0.01, 0.5, 0.99]
    assert "2 rows" in response.notes[0]


@pytest.mark.parametrize("spelling", ["gaussian(log)", "gaussian(inverse)", "gaussian(logit)", "scat(link=sqrt)"])
@pytest.mark.parametrize("y", [[-1.0, 0.0, 0.5, 3.0], [0.0] * 4])
def test_starting_means_suit_the_link(spelling, y):
    family, y, weights = resolve_family(spelling), np.array(y), np.ones(4)
    assert np.isfinite(family.working(y, family.link(family.start(y, weights)), weights)[0])
