"""What a pasted call is read as."""

import pytest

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
    reading = read(call, n=4)
    assert (reading["dialect"], reading.get("method")) == (dialect, method)


def test_the_printed_python():
    assert (
        gf.translate("bam(y~s(x), nb())") == 'gf.gam("y ~ s(x)", data, family="nb", dialect="mgcv").fit(method="REML")'
    )
