"""The short cuts to radial functions, against the functions written out."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.special import xlogy

import gamformula as gf
from gamformula.bases import Radial, panels, radial
from gamformula.smoothers import surface, tabulation

LAYOUTS = {
    "even": lambda rng, n: rng.uniform(size=(n, 2)),
    "skewed": lambda rng, n: rng.lognormal(size=(n, 2)),
    "on a line": lambda rng, n: rng.uniform(size=(n, 1)) * [1, 0],
    "all but tied": lambda rng, n: rng.integers(2, size=(n, 1)) + rng.normal(0, 1e-13, (n, 2)),
}


def plate(knots, combinations):
    return Radial(("x", "z"), np.zeros(2), np.ones(2), knots, combinations, 2, 2)


def written_out(points, knots, combinations):
    squares = cdist(points, knots, "sqeuclidean")
    return xlogy(squares, squares) / (16 * np.pi) @ combinations


@pytest.mark.parametrize("layout", LAYOUTS)
def test_panels_give_the_plain_sums(layout):
    rng = np.random.default_rng(0)
    knots, weights = LAYOUTS[layout](rng, 600), rng.normal(size=(600, 3))
    points = np.vstack([[[-50, 3]], knots[:20], LAYOUTS[layout](rng, 5000)])
    found = plate(knots, weights).at(points)[:300, :3]
    assert found == pytest.approx(written_out(points[:300], knots, weights), rel=1e-9, abs=1e-9)


def test_panels_spare_most_of_the_logarithms(monkeypatch):
    rng, sizes, function = np.random.default_rng(0), [], radial._radial
    monkeypatch.setattr(
        radial, "_radial", lambda squares, *rest: sizes.append(squares.size) or function(squares, *rest)
    )
    plate(rng.uniform(size=(2000, 2)), np.ones((2000, 1))).at(rng.uniform(size=(20_000, 2)))
    assert 20_000 * panels.TERMS / 2 < sum(sizes) < 20_000 * 2000 / 2


def test_a_deflation_is_evaluated_as_any_other_combinations():
    rng = np.random.default_rng(0)
    knots, points = rng.uniform(size=(2, 40, 2))
    combinations = radial.deflation(np.linalg.qr(rng.normal(size=(40, 4)))[0])
    for each in (combinations, combinations + 1e-6):
        assert plate(knots, each).at(points)[:, :44] == pytest.approx(written_out(points, knots, each), abs=1e-12)


def test_deflating_a_surface_changes_no_number_and_survives_saving(monkeypatch, tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.lognormal(size=(500, 3)), columns=list("xzw"))
    data["y"] = rng.normal(np.sin(data.x) * np.log(data.z), 0.2)
    model = gf.gam("y ~ s(x, z, w, df=25)", data)
    plain = model.fit().get_prediction(data).summary_frame()
    made, deflation = [], tabulation.deflation
    monkeypatch.setattr(tabulation, "deflation", lambda modes: made.append(modes) or deflation(modes))
    monkeypatch.setattr(tabulation, "_FROM_ROWS", 0)
    model.fit().save(tmp_path / "model.gam")
    assert made
    found = gf.load(tmp_path / "model.gam").get_prediction(data).summary_frame()
    pd.testing.assert_frame_equal(found, plain, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(("width", "is_deflated"), [(0.3, True), (1e-3, False)])
def test_tight_clusters_of_knots_are_not_deflated(width, is_deflated):
    rng = np.random.default_rng(0)
    knots = rng.uniform(size=(30, 2)).repeat(5, axis=0) + rng.normal(0, width / 3, (150, 2))
    whole = plate(knots, surface._unit_energy(knots, 2))
    assert (tabulation._deflated(whole)[0] is not whole) == is_deflated
