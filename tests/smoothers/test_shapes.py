"""`s(x, shape=)`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from simulate import additive, covariates, rms

import gamformula as gf
from gamformula.linalg.factors import factorise
from gamformula.solver.constraints import Constraints

SLOPES, BENDS = {"increasing": 1, "decreasing": -1}, {"convex": 1, "concave": -1}
SHAPES = [(name,) for name in (*SLOPES, *BENDS)] + [(slope, bend) for slope in SLOPES for bend in BENDS]


@pytest.mark.filterwarnings(
    "ignore::gamformula.errors.ExtrapolationWarning", "ignore:Overdispersion", "ignore:The data contradict"
)
@pytest.mark.parametrize("shape", SHAPES, ids="-".join)
@settings(max_examples=5)
@given(
    seed=st.integers(0, 1000),
    model=st.sampled_from([("y", "gaussian"), ("event", "binomial"), ("count", "poisson"), ("amount", "Gamma(log)")]),
    others=st.sampled_from(["1", "s(a) + g", "k(a) + c"]),
)
def test_the_shape_holds_on_any_grid_whatever_the_data_do(shape, seed, model, others):
    term = f"s(b, shape=c{shape!r})".replace(",)", ")")
    fit = gf.gam(f"{model[0]} ~ {term} + {others}", additive(200, 0.3, seed), family=model[1]).fit()
    curve = fit.effect("b", at=np.linspace(-1, 2, 1001))["estimate"]
    assert fit.converged
    for order, signs in enumerate((SLOPES, BENDS), 1):
        assert (sum(signs.get(name, 0) for name in shape) * np.diff(curve, order)).min() > -1e-12


def test_the_solution_is_that_of_a_general_optimiser():
    rng = np.random.default_rng(0)
    root, sums, conditions = rng.normal(size=(12, 6)), rng.normal(size=6), rng.normal(size=(4, 6))
    spec = gf.smoothers.Penalised(np.eye(6), np.zeros((6, 0)), conditions=conditions)
    constraints = Constraints([gf.design.PenalisedBlock(spec, slice(0, 6), slice(0, 0), False)])
    inverse, within = np.linalg.inv(root.T @ root), {"type": "ineq", "fun": lambda b: conditions @ b}
    best = minimize(lambda b: ((root @ b) ** 2).sum() / 2 - sums @ b, np.zeros(6), constraints=within, tol=1e-14).x
    assert (conditions @ inverse @ sums).min() < 0
    assert constraints.solve(factorise(root.T @ root, np.zeros(6)), sums) == pytest.approx(best, abs=1e-6)
    assert constraints.holding(inverse) @ sums == pytest.approx(best, abs=1e-6)


def test_a_true_shape_lowers_the_error_and_the_band_covers():
    errors, covered = [], []
    for seed in range(20):
        data = covariates(200, seed=seed).assign(truth=lambda d: 2 / (1 + np.exp(-25 * (d.a - 0.5))))
        fits = [gf.gam(f"I(truth + noise / 2) ~ {term}", data).fit() for term in ('s(a, shape="increasing")', "s(a)")]
        errors.append([rms(fit.fittedvalues - data.truth) for fit in fits])
        lower, upper = fits[0].get_prediction().conf_int().T
        covered.append(np.mean((lower <= data.truth) & (data.truth <= upper)))
    shaped, free = np.mean(errors, axis=0)
    assert shaped < 0.95 * free
    assert np.mean(covered) > 0.93


def test_data_that_go_the_other_way_give_a_flat_curve_and_no_effect():
    with pytest.warns(gf.DataWarning, match="contradict the shape"):
        fit = gf.gam('I(noise - 3 * a) ~ s(a, shape="increasing")', covariates(200)).fit()
    assert np.ptp(fit.fittedvalues) < 1e-9
    assert fit.smooth_table().iloc[0][["edf", "pvalue"]].tolist() == pytest.approx([0, 1], abs=1e-6)


@pytest.mark.parametrize("shape", BENDS)
def test_a_line_has_either_bend(shape):
    data = additive(100)
    line = gf.gam("y ~ c", data).fit().fittedvalues
    assert gf.gam(f'y ~ s(c, df=1, shape="{shape}")', data).fit().fittedvalues.to_numpy() == pytest.approx(line)


@pytest.mark.filterwarnings("ignore:The data contradict")
def test_each_level_of_by_keeps_the_shape():
    fit = gf.gam('y ~ g + s(b, by=g, shape="decreasing", df=5)', additive(400)).fit()
    assert fit.effect("b").groupby("g")["estimate"].diff().max() < 1e-12


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ('s(a, shape="rising")', "shape must be"),
        ('s(a, shape=c("convex", "concave"))', "shape must be"),
        ('s(a, b, shape="convex")', "one variable"),
        ('s(a, k=5, shape="convex")', "df= and by= only"),
        ('a + s(a, shape="increasing")', "another term has its linear part"),
    ],
)
def test_what_has_no_meaning_is_refused(term, message):
    with pytest.raises(gf.FormulaError, match=message):
        gf.gam(f"y ~ {term}", additive(50)).fit()
