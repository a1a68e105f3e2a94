"""Models that between them hold every kind of term and family, and all that a saved one must reproduce."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from simulate import additive

import gamformula as gf


def hinge(x, at):
    return np.maximum(x - at, 0)


CONTEXT = {"hinge": hinge, "three": 3}
FAMILIES = {
    "gaussian(link=log)": "amount",
    "binomial(link=probit)": "event",
    "quasibinomial": "cbind(count, 20 - count)",
    "poisson": "count",
    "quasipoisson(link=power(0.3))": "count",
    "Gamma(link=log)": "amount",
    "inverse.gaussian(link=log)": "amount",
    "nb": "count",
    "negbin(3)": "count",
    "tw": "amount",
    "Tweedie(1.5)": "count",
    "betar": "plogis(y)",
    "scat": "y",
}
MODELS = {
    "splines": ("y ~ s(a) + s(b, df=4) + lin(c) + s(a, b)", {}),
    "local": ("y ~ k(a) + lo(b) + knn(c, k=20)", {}),
    "local by": ("y ~ flag + k(a, by=flag, bw=0.3)", {}),
    "kernel surface": ("y ~ k(a, b, bw=0.5)", {}),
    "loess surface": ("y ~ lo(coarse, other)", {}),
    "neighbours surface": ("y ~ knn(a, b, k=15)", {}),
    "mgcv": (
        "y ~ s(a, bs='cr', k=5) + s(b, bs='cc', k=5) + s(c, bs='ps', k=6) + s(d, bs='ts', k=5) + s(w, bs='cp', k=5)",
        {"dialect": "mgcv"},
    ),
    "tensors": ("y ~ te(a, b, k=3) + s(c, bs='cs', k=4) + ti(c, d, k=3)", {}),
    "three variables": ("y ~ s(a, b, c, k=14)", {}),
    "by": ("y ~ g + s(a, by=g, k=4) + s(b, by=w, k=4)", {"weights": "w"}),
    "random": ("y ~ s(a, g, bs='fs', k=4) + s(grade, bs='re') + s(grade, b, bs='re')", {}),
    "shaped": ("y ~ s(a, shape='concave') + s(c, shape='increasing')", {}),
    "wide": ("y ~ s(a, k=5) + s(person, bs='re')", {}),
    "parametric": (
        "y ~ C(g, Sum) * poly(a, 2) + ns(b, three) + bs(c, df=4) + cut(d, c(-Inf, 0.5, Inf)) + grade + scale(w) + flag",
        {},
    ),
    "expressions": (
        "y ~ hinge(a, at=0.5) + I(b - mean(b)) + I(g %in% c('p', 'q')) + ifelse(grade > 'low', c, 0) + "
        "as.numeric(grade) + offset(log(w))",
        {"offset": "d"},
    ),
    "times": ("y ~ s(when, k=4) + wait + s(`größe (cm)`, k=4)", {}),
    "aliased": ("y ~ 0 + g + a + I(2 * a) + s(gaps, k=4)", {}),
    "separated": ("I(g == 'p' | event > 0) ~ g + a", {"family": "binomial"}),
    "intercept": ("y ~ 1", {}),
    **{family: (f"{response} ~ s(a, k=4) + b", {"family": family}) for family, response in FAMILIES.items()},
}


def rows(n=120):
    data, place = additive(n), np.arange(n)
    return data.assign(
        coarse=data["a"].round(1),
        other=(3 * data["b"]).round(),
        grade=pd.cut(data["w"], 3, labels=["low", "mid", "top"]),
        flag=place % 3 == 0,
        person=[f"p{each // 2}" for each in place],
        when=pd.Timestamp("2020-01-01", tz="Europe/Paris") + pd.to_timedelta(data["a"] * 400, "D"),
        wait=pd.to_timedelta(data["c"], "h"),
        gaps=data["b"].where(place % 10 > 0),
        **{"größe (cm)": data["b"]},
    )


def wide_rows():
    return pd.concat([rows(), rows(800)], ignore_index=True)


@cache
def fitted(name):
    formula, options = MODELS[name]
    with warnings.catch_warnings(action="ignore", category=gf.DataWarning):
        return gf.gam(formula, wide_rows() if name == "wide" else rows(), context=CONTEXT, **options).fit()


def numbers(fit, data):
    """The tables of a fit, by name."""
    tables = {
        "intervals": fit.get_prediction(data).summary_frame(),
        "terms": fit.predict(data, "terms"),
        "coefficients": fit.conf_int(),
        "tests": fit.term_table(),
        "statistics": pd.Series([fit.aic, fit.bic, fit.scale, fit.null_deviance, fit.edf, *fit.sp]),
    }
    return tables | {f"effect of {label}": fit.effect(label) for label in tables["terms"]}


def drawn(fit):
    """The data behind every line, band and surface of `plot()`."""
    found = []
    for ax in fit.plot(rug=False, pyplot=False).axes:
        found += [line.get_xydata() for line in ax.lines] + [ax.get_xlim(), ax.get_ylim()]
        for collection in ax.collections:
            found += [path.vertices for path in collection.get_paths()]
            found += [collection.get_offsets(), collection.get_array()]
    return np.concatenate([np.ma.filled(np.ma.ravel(each).astype(float), np.nan) for each in found if each is not None])


def behaviour(fit):
    """Everything that a loaded fit must give exactly as the original does."""
    found = numbers(fit, rows().head(25))
    if len(found["tests"]):
        found["plot"] = pd.Series(drawn(fit))
    return found | {"summary": pd.Series(str(fit.summary()).splitlines())}
