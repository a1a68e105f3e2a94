import numpy as np
import pytest
from simulate import HEADLINE, additive

import gamformula as gf


@pytest.mark.parametrize("correlation", [0, 0.5, 0.99])
@pytest.mark.parametrize(("response", "family"), [("y", "gaussian"), ("event", "binomial"), ("count", "poisson")])
def test_the_headline_formula_needs_few_cycles(response, family, correlation):
    for seed in range(3):
        fit = gf.gam(HEADLINE.replace("y", response), additive(500, correlation, seed), family=family).fit()
        assert fit.converged
        assert fit.n_cycles < (20 if correlation < 0.9 else 40)
        assert fit.history["deviance"].iloc[-1] == pytest.approx(fit.deviance)
        assert fit.history["change"].iloc[-1] < 1e-5 < fit.history["change"].iloc[0]


def test_stopping_early_gives_a_warning_a_flag_and_a_line_in_the_summary():
    with pytest.warns(gf.ConvergenceWarning, match="did not converge in 2 cycles"):
        fit = gf.gam("event ~ s(a) + k(b)", additive(300), family="binomial").fit(max_cycles=2)
    assert not fit.converged
    assert "did not converge" in str(fit.summary())


def test_steps_are_halved_when_they_leave_the_familys_range():
    rng = np.random.default_rng(2)
    x = rng.uniform(size=200)
    y = rng.poisson(0.15 + 3 * x**2)
    fit = gf.gam("y ~ x", {"x": x, "y": y}, family="poisson(link=identity)").fit()
    assert fit.converged and fit.history["halvings"].sum() > 0
    assert fit.fittedvalues.min() > 0
    scores = fit.resid / fit.fittedvalues
    assert [scores.sum(), scores @ x] == pytest.approx([0, 0], abs=1e-8)
