"""Read generated and garbled R calls.

From tests/: `python -m studies.fuzz_calls SECONDS [FIRST_CASE]`. Any text must be read or raise a FormulaError within
a second. The Python that is printed must hold nothing but the reading, as literals, and its formula must parse or
raise a FormulaError.
"""

import ast
import random
import time
from contextlib import suppress

from studies import fuzz_parser
from studies.fuzzing import fault, run

import gamformula as gf
from gamformula.calls import as_python, read_call
from gamformula.calls.functions import BAM, GAM, GAMM, GAMM4, HASTIE, SCAM

CONTEXT = fuzz_parser.CONTEXT | {"form": "y ~ s(a)", "fam": "Gamma(link=log)", "kn": {"a": [0, 1]}, "v": [3, 4]}
FRAMES = ["{}", "{}", "m <- {}", "m[[1]] = {};", "> {}", "library(gam)\n{} # end", "try({})", "d |> {}", "{} -> m"]
FORMULAS = ["form", '"y ~ s(a)"', "as.formula(paste('y ~', 'a'))", "d$y ~ s(d[['a']], k=v[2])", "list(y ~ a, ~b)"]
FORMULAS += ["y ~ s(a, bs='mpi') + te(a, b, d=2)", "y ~ lo(a, 0.3) + gam::s(b)", "y ~ s(a, b, xt=list(bs='cr'), by=g)"]
FORMULAS += ['y ~ I(a == \'""")\\n__import__(1) #\')', "y ~ s(a, k=round(max(v) / length(v), 1))"]
VALUES = {
    "family": ["poisson", "'binomial'", "Gamma(log)", "Tweedie(1.5, power(0))", "fam", "scat(c(3, d))", "gaulss()"],
    "data": ["d", "d[d$a > 1, ]", "d %>% filter(a > 0)", "."],
    "method": ["'REML'", "'ML'", "'fREML'", "'GCV.Cp'"],
    "knots": ["kn", "list(a=c(0, 1), b=v)", "list(a=NULL, 3)"],
    "sp": ["1", "c(1, -1)", "v"],
    "random": ["~(1|g)", "~(a|g) + (1|g/b)", "list(g=~1, b=pdDiag(~a))", "list(`a b`=pdIdent(form=~a - 1))"],
    "correlation": ["corAR1()", "nlme::corCAR1(0.2, ~a|g/b)", "corARMA(p=2, form=~1|d$g)", "corExp(form=~a + b)"],
    "na.action": ["na.omit", "'na.fail'"],
    "control": ["gam.control(maxit=9)", "list(sigma=1)"],
    "rho": ["0.5"],
    "AR1.rho": ["0.5"],
    **{name: ["a", "d$b > 1", "log(`a b`)"] for name in ("weights", "subset", "offset", "AR.start")},
    **{name: ["TRUE", "F"] for name in ("select", "REML", "discrete")},
}


def argument(rng, name):
    choices = VALUES.get(name) if rng.random() < 0.9 else rng.choice([*VALUES.values()])
    value = rng.choice(choices) if choices and rng.random() < 0.9 else fuzz_parser.constant(rng, 2)
    return rng.choice([f"{name}="] * 12 + [f"{name[:3]} = ", ""]) + value


def pasted(rng):
    function = rng.choice([GAM, GAM, BAM, GAMM, GAMM4, SCAM, HASTIE])
    names = [name for name in function.usage.split()[1:] if name in VALUES or rng.random() < 0.2]
    formula = rng.choice(FORMULAS) if rng.random() < 0.6 else f"y ~ {fuzz_parser.term(rng, 2)}"
    arguments = [formula, *(argument(rng, name) for name in rng.sample(names, rng.randint(0, 3)))]
    prefix = rng.choice(["", f"{function.package}::"])
    text = rng.choice(FRAMES).format(f"{prefix}{function.name}({', '.join(arguments)})")
    for _ in range(rng.choice([0, 0, 1, 1, 4])):
        text = fuzz_parser.garbled(text, rng)
    return text


def judge(text):
    start = time.process_time()
    try:
        reading = read_call(text, CONTEXT)
    except gf.FormulaError:
        reading = None
    assert time.process_time() - start < 1, "slow to read"
    if reading is None:
        return "refused"
    fit = ast.parse(as_python(reading), mode="eval").body
    model = fit.func.value
    assert (ast.unparse(model.func), fit.func.attr, fit.args) == ("gf.gam", "fit", []), "printed other code"
    assert list(map(ast.unparse, model.args)) == [repr(reading.formula), "data"], "printed another formula"
    for call, expected in ((model, reading.model), (fit, reading.fit)):
        printed = {each.arg: ast.literal_eval(each.value) for each in call.keywords if each.arg != "context"}
        assert printed == expected, "printed other arguments"
    with suppress(gf.FormulaError):
        gf.parse(reading.formula, context=CONTEXT)
    return "read"


def attempt(case):
    text = pasted(random.Random(case))
    try:
        return judge(text)
    except Exception as error:
        return f"{fault(error)} for {text[:200]!a}"


if __name__ == "__main__":
    run(attempt)
