"""What a pasted call is read as."""

import time

import pytest
from studies import fuzz_calls

import gamformula as gf
from gamformula.calls import read_call


def read(call, **context):
    reading = read_call(call, context)
    return {"formula": reading.formula, **reading.model, **reading.fit}


@pytest.mark.parametrize(
    "call",
    [
        'm <- mgcv::gam(y ~ s(x), family=stats::poisson(), data=d, method="REML")',
        "fits[['a']] = gam(y~s(x), 'poisson', d, meth='REML');",
        'gam(y ~ s(x), poisson, d, NULL, , , NULL, "REML") -> m',
        '# A (model\nlibrary(mgcv)\nm <-\n  gam(y ~  # it\'s counts\n s(x),\n fam = poisson, method = "REML",\n)\n',
        '> m <- gam(y ~ s(x),\n+   family=poisson, method="REML")',
        'system.time(m <- try(gam(as.formula("y ~ s(x)"), family=c("poisson"), method="REML"), silent=TRUE))',
        'm <- d %>% gam(data=., formula=y ~ s(x), family="poisson"(), method="REML")',
        'with(d, gam(y ~ mgcv::s(x), family=poisson, method="REML", control=list(f=function(a) {a$b %o% 2})))',
        'gam(d$y ~ s(d[["x"]]), family=poisson, method="REML", paraPen=NULL, na.action="na.exclude")',
        'gam(d[, "y"] ~ s(x), family=poisson, optimizer="efs", data=d, select=F, gamma=1, scale=1)',
        "bam(y ~ s(x), poisson, data=na.omit(d), discrete=T, nthreads=parallel::detectCores() - 1, rho=0)",
        "gam(f, family=fam, method=how)",
    ],
)
def test_a_call_is_taken_as_people_write_it(call):
    expected = {"formula": "y ~ s(x)", "family": "poisson", "dialect": "mgcv", "method": "REML"}
    assert read(call, f="y~s(x)", fam="poisson", how="REML") == expected


@pytest.mark.parametrize(
    ("call", "dialect", "method"),
    [
        ("gam(y ~ s(x))", "mgcv", None),
        ("gam(y ~ s(x, z))", "mgcv", None),
        ("gam::gam(y ~ s(x))", "gam", None),
        ("library(gam)\ngam(y ~ s(x))", "gam", None),
        ("gam(y ~ s(x, 3))", "gam", None),
        ("gam(y ~ s(x, n))", "gam", None),
        ("gam(y ~ s(x, n[1] + 1))", "gam", None),
        ("gam(data=d, y ~ s(x) + lo(z))", "gam", None),
        ("bam(y ~ s(x))", "mgcv", "REML"),
        ("gamm(y ~ s(x))", "mgcv", "ML"),
        ("gamm4(y ~ s(x))", "mgcv", "REML"),
        ("gamm4(y ~ s(x), REML=FALSE)", "mgcv", "ML"),
        ("gamm4(y ~ s(x), family=binomial)", "mgcv", "ML"),
        ("scam(y ~ s(x))", "mgcv", None),
    ],
)
def test_each_function_has_its_own_defaults(call, dialect, method):
    reading = read(call, n=4, z=[0.1, 0.2])
    assert (reading["dialect"], reading.get("method")) == (dialect, method)


@pytest.mark.parametrize(
    ("call", "name", "expected"),
    [
        ("gam(y ~ x, Tweedie(l=power(p - 1.5), p))", "family", "Tweedie(link=power(0), p=1.5)"),
        ('gam(y ~ x, "Gamma(link = how)")', "family", 'Gamma(link="log")'),
        ("bam(y ~ x, binomial(probit), scale=-1)", "family", "quasibinomial(link=probit)"),
        ("gam(y ~ x, weights=d$`n of trials`)", "weights", "n of trials"),
        ("gam(y ~ x, na.action=na.fail)", "missing", "raise"),
        ('gam(as.formula(paste("y ~", paste0("s(", c("a", "b"), ")", collapse="+"))))', "formula", "y ~ s(a) + s(b)"),
        ('scam(y ~ s(x, k=9, bs="micv", fx=F))', "formula", 'y ~ s(x, shape=c("increasing", "concave"))'),
        ("gamm4(y ~ x, ~(x | g) + (1 | a/b))", "formula", "y ~ x + (x | g) + (1 | a/b)"),
        ("gamm(y ~ x, list(a=~1, b=pdDiag(~x)))", "formula", "y ~ x + (1 | a) + (lin(x) || a:b)"),
        ("gamm(y ~ x, list(a=~1), corAR1(form=~d$t | b))", "correlation", "corAR1(form=~t|a/b)"),
        ("bam(y ~ x, rho=p - 1, AR.start=d$first)", "correlation", "corAR1(0.5, form=~1|cumsum(first), fixed=TRUE)"),
        ("bam(y ~ x, poisson, rho=0.5, discrete=TRUE)", "correlation", "corAR1(0.5, form=~1, fixed=TRUE)"),
    ],
)
def test_an_argument_in_our_spelling(call, name, expected):
    assert read(call, p=1.5, how="log")[name] == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("", "Paste one call"),
        ("y ~ s(x)", "Paste one call"),
        ("d$x <- log(d$x)\ngam(y ~ s(x), data=d)", "Paste one call"),
        ("d |> filter(x > 0) |> gam(y ~ s(x), data=_)", "Paste one call"),
        ("gam(y ~ s(x), data=d", r"This \( is never closed"),
        ("qgam(y ~ s(x), qu=0.5)", r"qgam\(\) is not supported"),
        ("VGAM::gam(y ~ s(x))", r"VGAM::gam\(\) is not supported"),
        ("gam(data=d)", "needs a formula"),
        ("gam(~ s(x))", "needs a response"),
        ("gam(f, data=d)", "f is a variable in R"),
        ("gam(list(y ~ s(x), ~ s(x)), gaulss())", "list of formulas"),
        ("gam(y ~ s(x), family=ocat(R=4))", "'ocat' .* is not available"),
        ("gam(y ~ s(x), family=fam)", "pass its text in context="),
        ("gam(y ~ s(x), famly=poisson)", "no option 'famly'. Did you mean 'family'"),
        ("gam(y ~ s(x), s=1)", "s= could be subset or scale"),
        ("gam(y ~ s(x), correlation=corAR1())", "correlation=, which belongs to mgcv::gamm"),
        ("gamm(y ~ s(x), select=TRUE)", "no argument select="),
        ("gam(y ~ s(x), paraPen=list(X=list(S)))", "paraPen= is not supported"),
        ("gam(y ~ s(x), fit=FALSE)", "fit=FALSE"),
        ('gam(y ~ s(x), method="NCV")', "method must be one of"),
        ('gam(y ~ lo(x), method="REML")', "glm.fit"),
        ("gam(y ~ s(x), gamma=g)", "'g' is not one"),
        ("gam(y ~ s(x), gamma=c(1, 2)[0])", "from 1 to 2"),
        ("gam(y ~ s(x), scale=1)", "scale=1 is not supported for the gaussian"),
        ("gam(y ~ s(x), poisson, scale=2)", "scale=2 is not supported"),
        ('gam(y ~ s(x), control=gam.control(irls.reg=0, scale.est="pearson"))', "scale.est= in control="),
        ("gam(y ~ s(x), na.action=na.roughfix)", "na.roughfix is not supported"),
        ("gam(y ~ s(other$x), data=d)", "from other, but the data are d"),
        ("gam(y ~ s(x) + s(z), sp=1)", r"none is left for s\(z\)"),
        ("gam(y ~ s(x, by=g), sp=1:3)", "each level"),
        ("gam(y ~ s(x), sp=1:2, select=TRUE)", "together with select"),
        ("gam(y ~ s(x), knots=c(0, 1))", "list by variable"),
        ("gamm(y ~ s(x), weights=varPower())", r"varPower\(\) is not supported"),
        ("gamm(y ~ s(x), random=~1 | g)", "list by group"),
        ("gamm(y ~ s(x), random=list(g=pdCompSymm(~x)))", r"pdCompSymm\(\) is not supported"),
        ("gamm(y ~ s(x), correlation=corGaus(form=~a + b))", r"corGaus\(\) is not supported"),
        ("gamm(y ~ s(x), random=list(g=pdDiag(~poly(x, 2))))", "numeric variables only"),
        ("gamm4(y ~ s(x), random=~g)", "only lme4's bars"),
        ("bam(y ~ s(x), rho=1)", "rho must be a number between -1 and 1"),
        (None, "must be text"),
    ],
)
def test_what_cannot_be_followed_is_refused_by_name(call, message):
    with pytest.raises(gf.FormulaError, match=message):
        gf.translate(call)


def test_a_mistake_is_shown_in_its_line():
    with pytest.raises(gf.FormulaError, match=r"\n      H=S\)\n        \^$"):
        gf.translate("m <- gam(y ~ s(x),\n  H=S)")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("gam(y ~ s(x), data=d[d$x > 0, ])", "all of the data that you pass"),
        ("gam(y ~ s(x), data=d %>% filter(x > 0))", "all of the data that you pass"),
        ("gam(y ~ lo(x, 0.3))", "0.3 is taken as the span"),
    ],
)
def test_a_call_that_r_would_fit_otherwise_warns(call, message):
    with pytest.warns(gf.GamWarning, match=message):
        gf.translate(call)


@pytest.mark.parametrize(
    "call",
    [
        "gam(y ~ x" + " + x" * 20_000 + ")",
        "(" * 20_000 + "gam(y ~ x)" + ")" * 20_000,
        "gam(y ~ x" + ", 1" * 15_000 + ")",
        "gam(y ~ x, gamma=1" + "[1]" * 15_000 + ")",
        "gam(paste(rep(paste(1:20000, collapse='+'), 20000), collapse='+'))",
    ],
    ids=["length", "depth", "arguments", "indices", "text"],
)
def test_absurd_calls_are_refused_quickly(call):
    start = time.process_time()
    with pytest.raises(gf.FormulaError):
        gf.translate(call)
    assert time.process_time() - start < 1


def test_the_printed_python_asks_for_a_context_only_if_it_needs_one():
    assert (
        gf.translate("bam(y~s(x), nb())") == 'gf.gam("y ~ s(x)", data, family="nb", dialect="mgcv").fit(method="REML")'
    )
    assert "context=context" in gf.translate("gam(y ~ ns(x, n))")
    assert "context=context" in gf.translate("gam(y ~ I(x - a))", {"a": 1})
    assert "context" not in gf.translate("gam(y ~ s(x, by=g, fx=T), gamma=a)", {"a": 1.4})


def test_any_text_is_read_or_refused_and_stays_text():
    outcomes = {fuzz_calls.attempt(case) for case in range(500)}
    assert outcomes == {"read", "refused"}
