import contextlib
import pickle
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gamformula.errors import FormulaError
from gamformula.formula import Option, Signature, parse

ANYTHING = Option("anything", lambda _: True)
POSITIVE = Option("a positive number", lambda value: type(value) in (int, float) and value > 0)
SIGNATURES = {
    "s": Signature((1, 3), {"df": POSITIVE, "k": ANYTHING, "bs": ANYTHING}, ("df",), {"id": "Use sp=."}),
    "k": Signature((1, 2), {"bw": POSITIVE}),
}


def read(text, columns=None, **context):
    return parse(text, SIGNATURES, columns, context)


def labels(text, columns=None):
    return [term.label for term in read(text, columns)]


# The expansions are those of R's terms(), before it sorts them by degree.
@pytest.mark.parametrize(
    ("right", "expected"),
    [
        ("a * b * c", "a b a:b c a:c b:c a:b:c"),
        ("a / b / c", "a a:b a:b:c"),
        ("(a + b) / c", "a b a:b:c"),
        ("(a + b + c)^2", "a a:b a:c b b:c c"),
        ("(a + b + c)**9 - a:b:c - c:a", "a a:b b b:c c"),
        ("a + b %in% c", "a b:c"),
        ("(a + b) %in% (c + d)", "a:c:d b:c:d"),
        ("(a + b):(c + d)", "a:c a:d b:c b:d"),
        ("a:b + b:a + a", "a:b a"),
        ("a +\n  b # a comment\n + c", "a b c"),
        ("x + lin(x) + s(x) + lin(x):g", "lin(x) s(x) lin(x):g"),
        ("s(s) + k(k) + Solar.R + class + größe + आय", "s(s) k(k) Solar.R class größe आय"),
        ("(s(x) + a) + s(z) - s(x)", "a s(z)"),
    ],
)
def test_operators(right, expected):
    assert labels(f"y ~ {right}") == expected.split()


@pytest.mark.parametrize(
    ("right", "intercept"),
    [("a", True), ("a - 1", False), ("-1 + a", False), ("a + (0 + b)", False), ("a - 1 + 1", True), ("a - 0", True)],
)
def test_intercept(right, intercept):
    assert read(f"y ~ {right}").intercept is intercept


@pytest.mark.parametrize(
    ("written", "label"),
    [
        ("s(age,4L)", "s(age, df=4)"),
        ("s(x,by=g,bs='cr',k=6)", 's(x, by=g, bs="cr", k=6)'),
        ("s(x, k=T, by=NA)", "s(x, k=TRUE)"),
        ("s(Q('a b'), `a b c`)", "s(`a b`, `a b c`)"),
        ("I((x+1)**2/((z)))", "I((x + 1)^2/z)"),
        ("splines::ns(x,3)", "ns(x, 3)"),
        ("`body weight`", "body weight"),
        ("`log(x)`", "`log(x)`"),
        ("`a:b`", "`a:b`"),
    ],
)
def test_labels(written, label):
    assert labels(f"y ~ {written}") == [label]


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("c(5, 5)", (5, 5)),
        ("c(1:3, -2^2)", (1, 2, 3, -4)),
        ("seq(0, 1, length=5)", (0, 0.25, 0.5, 0.75, 1)),
        ("seq(0, 0.3, 0.1)", pytest.approx((0, 0.1, 0.2, 0.3))),
        ("rep(c('a', 'b'), 2)", ("a", "b", "a", "b")),
        ("list(c(0, 24), NULL)", ((0, 24), None)),
        ("[[0, 2 * pi], None]", ((0, 2 * np.pi), None)),
        ("d * 2 + sqrt(4)", 8),
        ("grid / 2", (0, 0.5, 1)),
        ("F", False),
    ],
)
def test_option_values(written, value):
    assert read(f"y ~ s(x, k={written})", d=np.int64(3), grid=np.arange(3.0))[0].option("k") == value


def test_the_spelling_and_order_of_options_do_not_make_a_new_term():
    assert len(read("y ~ s(x, 4, k=5) + s(x, k=5L, df=4.0) + s(x, d, k=5)", d=4)) == 1


@pytest.mark.parametrize(
    ("right", "expected"),
    [
        (". + s(x, by=g)", "g|a b|T|s(x, by=g)"),
        (". - x - T + s(x)", "g|a b|s(x)"),
        (". + x + s(x)", "x|g|a b|T|s(x)"),
        (". + s(x) - s(x)", "x|g|a b|T"),
        ("(. - T - `a b`)^2 + s(x)", "x:g|g|s(x)"),
    ],
)
def test_a_smooth_takes_the_place_of_the_line_that_the_dot_gave(right, expected):
    assert labels(f"log(y) ~ {right}", ["y", "x", "g", "a b", "T"]) == expected.split("|")


def test_a_column_comes_before_a_constant_of_the_same_name():
    formula = read("y ~ I(T * d * e * pi)", ["y", "T", "d"], d=2, e=3)
    assert formula[0].variables[0].columns == {"T", "d"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ s(x, dff=4)", "no option 'dff'. Did you mean 'df'"),
        ("y ~ s(x, df=-1)", "df must be a positive number, not -1"),
        ("y ~ s(x, df=3, df=4)", "df twice"),
        ("y ~ s(x, 3, 4)", "unnamed"),
        ("y ~ s(x, id=1)", "Use sp="),
        ("y ~ s(x, bs=cr)", 'use quotes: "cr"'),
        ("y ~ s(x, k=list(x=1))", "Named elements"),
        ("y ~ k(a, b, c)", "1 to 2 variables, not 3"),
        ("y ~ s(x, x)", "same variable"),
        ("y ~ s('x')", "without quotes"),
        ("y ~ s(x):g", "by=g"),
        ("y ~ (s(x) + a) * z", "by=g"),
        ("y ~ log(s(x))", "term of its own"),
        ("y ~ t2(x, z)", r"Use te\(\)"),
        ("y ~ d$x", r"data\$x"),
        ("y ~ x[1]", "Indexing"),
        ("y ~ mgcv::s(x)", "dialect="),
        ("y ~ x^2", r"I\(x\^2\)"),
        ("y ~ x * x", r"I\(x\^2\)"),
        ("y ~ x / 2", r"use I\(\)"),
        ("y ~ x > 2", r"I\(x > 2\)"),
        ("y ~ x - z", "cannot be removed"),
        ("y ~ x - offset(z)", r"offset\(-x\)"),
        ("y ~ x - (x + offset(z))", "negate an offset"),
        ("y ~ g:offset(z)", "only be added"),
        ("y ~ s(y)", "also be a predictor"),
        ("y ~ .", "needs the data"),
        ("y ~ body weight", "backticks"),
        ("y ~ s(x", "never closed"),
        ("y ~ x +", "formula ends"),
        ("y ~ x ~ z", "one ~"),
        ("y ~ sqr(x)", "Did you mean 'sqrt'"),
        ("y ~ poly(x, z, degree=2)", "constant"),
        ("y ~ ns(x, df=3, knots=1)", "either df or knots"),
        ("y ~ factor(x, l=1:2)", "could be levels or labels"),
        ("y ~ factor(x, 1:2, 3:4, TRUE)", "does not support R's argument exclude"),
        ("y ~ factor(x, exclude=NULL)", "does not support R's argument exclude"),
        ("y ~ I(x - mean(x, 0.1))", "does not support R's argument trim"),
        ("y ~ I(x - min(x, TRUE))", "unnamed"),
        ("y ~ poly(x, 2, TRUE)", "unnamed"),
        ("y ~ poly(x, 2, r=TRUE)", "no option 'r'"),
        ("y ~ log(x, NA)", "base must be a positive number, not NA"),
        ("y ~ C(g, contr.sum, c('b', 'a'))", "how.many must be a whole number"),
        ("y ~ C(g, contr.poly, scores=1:3)", "does not support R's argument scores"),
        ("y ~ C(g, contr.treatment(3, 2), base=1)", "base twice"),
        ("y ~ as.Date(x, tz='Paris')", "name of a time zone"),
        ("y ~ s(x, k=seq(0, 1, by=-1))", "step towards its end"),
        ("y ~ s(x, k=seq(0, 1e299, by=1e-299))", "more than"),
        ("y ~ I(0 < x < 1)", "chained"),
        ("y ~ open('file')", "Unknown function"),
        (None, "must be text"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(FormulaError, match=message):
        read(text)


def test_a_missing_column_is_marked():
    with pytest.raises(FormulaError) as caught:
        read("y ~ x +\n s(agee)", ["y", "x", "Age"])
    assert str(caught.value) == "The data have no column 'agee'. Did you mean 'Age'?\n     s(agee)\n       ^^^^"


@pytest.mark.parametrize(("columns", "hint"), [(["y;x"], "sep=';'"), (["Table 1", "Unnamed: 1"], "skiprows=")])
def test_a_misread_file_is_diagnosed(columns, hint):
    with pytest.raises(FormulaError, match=hint):
        read("y ~ x", columns)


def names(count, joiner):
    return joiner.join(f"x{i}" for i in range(count))


ABSURD = {
    "length": "x + " * 100_000 + "x",
    "brackets": "(" * 5000 + "x" + ")" * 5000,
    "signs": "-" * 5000 + "x",
    "crossing": names(40, "*"),
    "power": f"({names(200, '+')})^50",
    "degree": names(5000, ":"),
    "nesting": names(5000, "/"),
    "sequence": "s(x, k=1:1e12)",
    "repeat": "s(x, k=rep(1:1000, 1e9))",
}


@pytest.mark.parametrize("case", ABSURD)
def test_absurd_formulas_are_refused_quickly(case):
    read("y ~ a:b")
    start = time.process_time()
    with pytest.raises(FormulaError, match="limit|more than"):
        read(f"y ~ {ABSURD[case]}")
    assert time.process_time() - start < 1


def test_large_real_formulas_are_within_the_limits():
    assert len(read(f"y ~ {names(3000, ' + ')} + I({names(300, ' + ')})")) == 3001
    assert len(read(f"y ~ ({names(100, ' + ')})^2")) == 5050


PIECES = [
    *"xyzgsk.~+-*/:^(),=|&![]`'\" 012",
    "s(",
    "I(",
    "c(",
    "seq(",
    "rep(",
    "lin(",
    "C(",
    "%in%",
    "k=",
    "by=",
    "T",
    "NA",
]


@settings(max_examples=300)
@given(st.text(max_size=30) | st.lists(st.sampled_from(PIECES), max_size=12).map(lambda p: "y ~ " + "".join(p)))
def test_any_text_parses_or_raises_a_formula_error(text):
    with contextlib.suppress(FormulaError):
        formula = read(text)
        assert read(str(formula)) == formula


def combined(parts, patterns):
    return st.builds(str.format, st.sampled_from(patterns), parts, parts)


NAMES = st.sampled_from(["a", "b", "x.1", "`a b`", "`a:b`", r"`a\`b`", "`T`", "lambda"])
ARITHMETIC = st.recursive(
    NAMES,
    lambda parts: combined(
        parts, ["({}) - ({})", "{}/({})", "-{}^-{}", "({})^({})", "(!{}) & {}", "log({}) * 1e-7 * {}", "{} %% {}"]
    ),
    max_leaves=5,
)
PARAMETRIC = st.recursive(
    NAMES | ARITHMETIC.map("I({})".format) | NAMES.map("lin({})".format),
    lambda parts: combined(parts, ["({} + {})", "({} + u)*{}", "({}):({} + v)", "({} + w)/({})", "({} + {} + t)^2"]),
    max_leaves=4,
)
OTHERS = combined(ARITHMETIC, ["s({}, by={}, k=c(3, 4))", "k({}) + offset({})", "0 + s({}, 2.5) + s({}, bs='a\"b')"])


@given(ARITHMETIC, st.lists(PARAMETRIC | OTHERS, min_size=1, max_size=3))
def test_printing_then_parsing_gives_the_same_terms(response, terms):
    formula = read(f"y + ({response}) ~ {' + '.join(terms)}")
    for copy in (read(str(formula)), pickle.loads(pickle.dumps(formula))):
        assert copy == formula
        assert hash(copy) == hash(formula)
        assert [term.label for term in copy] == [term.label for term in formula]
