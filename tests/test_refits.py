"""update, drop1, bootstrap and rank_interactions."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from simulate import additive

import gamformula as gf


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (". ~ . + s(d)", "y ~ s(a, df=4) + b + s(d)"),
        ("~ . - s(a, 4)", "y ~ b"),
        ("+ I(c > .5)", "y ~ s(a, df=4) + b + I(c > .5)"),
        ("exp(.) ~ . - 1", "exp(y) ~ 0 + s(a, df=4) + b"),
        ("amount ~ c * g", "amount ~ c * g"),
        (None, "y ~ s(a, df=4) + b"),
    ],
)
def test_update_edits_the_formula_and_keeps_the_rest(edit, expected):
    data = additive(100)
    updated = gf.gam("y ~ s(a, df=4) + b", data, weights="w").fit(cov_type="HC1").update(edit)
    assert str(updated.summary()) == str(gf.gam(expected, data, weights="w").fit(cov_type="HC1").summary())


def test_update_changes_arguments_and_names_unknown_ones():
    data = additive(100)
    fit = gf.gam("count ~ s(a)", data).fit()
    expected = gf.gam("count ~ s(a)", data[:80], family="poisson").fit(method="ML")
    assert fit.update(data=data[:80], family="poisson", method="ML").aic == expected.aic
    with pytest.raises(gf.GamError, match="Did you mean 'family'"):
        fit.update(famly="poisson")
    with pytest.raises(gf.GamError, match="as data="):
        pickle.loads(pickle.dumps(fit)).update()


def test_drop1_is_the_type_two_table_on_the_same_rows():
    data = additive(120).assign(c=lambda d: d.c.where(d.index > 9))
    table = gf.gam("y ~ a * g + b + c", data).fit().drop1()
    expected = sm.stats.anova_lm(smf.ols("y ~ a * g + b + c", data).fit(), typ=2).loc[["a:g", "b", "c"]]
    assert sorted(table.index) == ["<none>", "a:g", "b", "c"]
    ours = table.loc[expected.index, ["df", "statistic", "pvalue"]]
    assert ours.to_numpy() == pytest.approx(expected[["df", "F", "PR(>F)"]].to_numpy())


def test_drop1_with_smooths():
    table = gf.gam("count ~ s(a) + k(b) + s(d)", additive(500), family="poisson").fit().drop1()
    assert (table.loc[["s(a)", "k(b)"], "pvalue"] < 1e-6).all() and table.loc["s(d)", "pvalue"] > 0.01


def test_bootstrap_errors_are_the_sandwichs():
    data = additive(400).assign(y=lambda d: d.truth + d.noise * d.c)
    model = gf.gam("y ~ s(a, df=4) + k(b) + c", data)
    refits = model.fit().bootstrap(150, seed=0)
    assert refits.params.std().to_numpy() == pytest.approx(model.fit(cov_type="HC0").bse, rel=0.2)
    assert refits.predict(data[:20])["se"].mean() == pytest.approx(
        model.fit(cov_type="HC0").get_prediction(data[:20]).se_mean.mean(), rel=0.3
    )
    assert (refits.conf_int().loc["c", 0] < 0.5 < refits.conf_int().loc["c", 1]) and len(refits) == 150
    assert model.fit().bootstrap(3, seed=0).params.equals(refits.params[:3])


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("twist", [lambda u, v: 4 * u * v, lambda u, v: 0.6 * np.cos(6 * u) * np.sin(6 * v)])
def test_a_planted_pair_ranks_first_among_ten_variables(twist, family):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(-0.5, 0.5, (800, 10)), columns=[f"x{index}" for index in range(10)])
    eta = np.sin(4 * data.x0) + data.x3 + twist(data.x3, data.x7)
    data = data.assign(y=rng.normal(eta) if family == "gaussian" else rng.poisson(np.exp(eta)))
    fit = gf.gam("y ~ " + " + ".join(f"s({name})" for name in data.columns[:10]), data, family=family).fit()
    ranks = fit.rank_interactions()
    assert len(ranks) == 45 and ranks.loc[0, "term"] == "s(x3, x7)"
    assert ranks.loc[0, "pvalue"] < 1e-6 and ranks.loc[1, "pvalue"] > 1e-4
    assert len(fit.update(f". ~ . + {ranks.loc[0, 'term']}").rank_interactions()) == 44


def test_a_factors_interaction_is_ranked_with_a_term_that_fits():
    fit = gf.gam("y ~ s(a) + poly(b, 4) + g", additive(600).assign(y=lambda d: d.y + d.a * (d.g == "q"))).fit()
    term = fit.rank_interactions().loc[0, "term"]
    assert term == "s(a, by=ordered(g))"
    assert fit.update(f". ~ . + {term}").aic < fit.aic - 10


@pytest.mark.parametrize("name", ["summary", "predict", "params"])
def test_a_model_that_is_not_fitted_says_to_fit_it(name):
    with pytest.raises(gf.GamError, match=r"Call \.fit\(\) first"):
        getattr(gf.gam("y ~ a", additive(20)), name)


def test_weights_given_by_position_do_not_follow_new_data():
    data = additive(50)
    with pytest.raises(gf.GamError, match="weights was an array"):
        gf.gam("y ~ a", data, weights=data.w.to_numpy()).fit().update(data=data.sort_values("a"))


def test_an_argument_of_fit_given_to_gam_is_pointed_there():
    with pytest.raises(gf.GamError, match=r"fit\(method=\.\.\.\)"):
        gf.gam("y ~ a", additive(20), method="REML")
