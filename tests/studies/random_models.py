"""Fit random models to random, awkward data, and count how they end.

From tests/: `python -m studies.random_models COUNT [FIRST_SEED]`.
"""

import sys
import traceback
import warnings
from collections import Counter

import numpy as np
import pandas as pd
from scipy.special import expit

import gamformula as gf

CURVES = [
    "s({})", "s({})", "s({}, df=4)", "k({})", "k({}, df=3)", 'k({}, kernel="epanechnikov")', 'k({}, kernel="uniform")',
    "k({}, degree=0)", "knn({})", "knn({}, k=20)", "lo({})", "lo({}, span=0.8, degree=2)", "lin({})", "poly({}, 2)",
    "s({}, k=6)", 's({}, bs="cr", k=6)', 's({}, bs="cs", k=6)', 's({}, bs="ps")', 's({}, bs="cc", k=6)',
    's({}, bs="cp")',
    's({}, bs="ts", k=6)', 's({}, shape="increasing")', "s({}, by=g)", "k({}, by=g)", 's({}, g, bs="fs", k=4)',
]  # fmt: skip
EXTRAS = [
    "1",
    "1",
    "1",
    "g",
    "g",
    's(id, bs="re")',
    "s(a, b)",
    "te(a, b)",
    "ti(a, b)",
    "knn(a, b)",
    "lo(a, b)",
    "g * d",
]
COLUMNS = [
    lambda rng, n: rng.uniform(size=n),
    lambda rng, n: rng.normal(1e6, 50, n),
    lambda rng, n: rng.lognormal(size=n),
    lambda rng, n: rng.integers(12, size=n),
    lambda rng, n: rng.exponential(size=n) * (rng.uniform(size=n) < 0.6),
]
RESPONSES = {
    "gaussian": lambda rng, eta: rng.normal(eta),
    "scat": lambda rng, eta: eta + rng.standard_t(4, len(eta)),
    "binomial": lambda rng, eta: rng.binomial(1, expit(eta)),
    "binomial(probit)": lambda rng, eta: rng.binomial(1, expit(eta)),
    "quasibinomial": lambda rng, eta: rng.binomial(5, expit(eta)) / 5,
    "betar": lambda rng, eta: rng.beta(10 * expit(eta), 10 * expit(-eta)).clip(1e-4, 1 - 1e-4),
    "poisson": lambda rng, eta: rng.poisson(np.exp(eta + 1)),
    "quasipoisson": lambda rng, eta: 2 * rng.poisson(np.exp(eta)),
    "nb": lambda rng, eta: rng.poisson(rng.gamma(2, np.exp(eta))),
    "tw": lambda rng, eta: rng.gamma(2 * rng.poisson(np.exp(eta)), 0.5),
    "Gamma(log)": lambda rng, eta: rng.gamma(3, np.exp(eta)),
    "Gamma": lambda rng, eta: rng.gamma(3, 1 / (4 + eta.clip(-3))),
    "inverse.gaussian(log)": lambda rng, eta: rng.wald(np.exp(eta), 10),
}


def random_model(seed):
    rng = np.random.default_rng(seed)
    n, family = int(rng.choice([60, 150, 400, 1000])), str(rng.choice(list(RESPONSES)))
    data = pd.DataFrame({name: COLUMNS[rng.integers(len(COLUMNS))](rng, n) for name in "abcd"})
    eta = sum(
        rng.uniform(0, 0.8) * np.sin(rng.uniform(1, 8) * data[name].rank(pct=True) + rng.normal()) for name in "abc"
    )
    data = data.assign(g=rng.choice(list("pqr"), n), id=rng.choice(list("ABCDEFGHIJ"), n), w=rng.integers(1, 3, n))
    terms = [rng.choice(CURVES).format(name) for name in "abc"[: rng.integers(1, 4)]] + [rng.choice(EXTRAS)]
    options = {"method": rng.choice(["REML", "REML", "ML", "GCV"]).item(), "select": bool(rng.uniform() < 0.15)}
    model = {"formula": "y ~ " + " + ".join(terms), "family": family, "weights": "w" if rng.uniform() < 0.15 else None}
    return model | {"data": data.assign(y=RESPONSES[family](rng, eta.to_numpy()))}, options


def outcome(seed):
    model, options = random_model(seed)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("error")
            warnings.simplefilter("always", gf.GamWarning)
            fit = gf.gam(**model).fit(**options)
            text, errors = str(fit.summary()), fit.get_prediction().se_mean
        said = any(each.category is gf.ConvergenceWarning for each in caught) and "did not converge" in text
        assert np.isfinite(errors).all() and np.isfinite(fit.fittedvalues).all()
        result = "converged" if fit.converged else "said that it did not converge" if said else "SILENT"
    except gf.GamError as error:
        result = f"refused: {error}"
    except Exception:
        result = "CRASHED: " + " ".join(traceback.format_exc().splitlines()[-4:])
    if result != "converged":
        print(seed, model["formula"], model["family"], len(model["data"]), options, result, flush=True)
    return result.partition(":")[0]


if __name__ == "__main__":
    count, first = [*map(int, sys.argv[1:]), 0][:2]
    print(Counter(map(outcome, range(first, first + count))))
