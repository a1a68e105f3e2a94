"""Parse generated and garbled formulas.

From tests/: `python -m studies.fuzz_parser SECONDS [FIRST_CASE]`. Any text must parse or raise a FormulaError within
a second, and printing a formula and parsing that must give the same terms.
"""

import random
import time

from studies.fuzzing import fault, run

import gamformula as gf
from gamformula.formula.functions import ALIASES, FUNCTIONS
from gamformula.formula.syntax import INFIX
from gamformula.smoothers import SMOOTHERS

COLUMNS = ["y", "a", "b", "c", "g", "x.1", "a b", "a:b", "T", "größe", "lambda", "s", "a`b"]
NAMES = [*"aabbccg", "x.1", "`a b`", "`a:b`", "`T`", "größe", "lambda", "s", r"`a\`b`", 'Q("a b")']
CONSTANTS = ["0", "1", "2", "3", "4", "5", "10", "0.5", "-1", "4L", "1e3", "1e308", "1e999", "1e-320"]
CONSTANTS += ["TRUE", "F", "NULL", "NA", "Inf", "pi", "d", "'cr'", "'re'", "'cc'", "'a\"b'", "''", "Sum"]
CONSTANTS += ["9" * 400, "c()", "c(3, 4)", "1:3", "[0, 1]", "seq(0, 1, length=5)", "rep(5, 2)", "list(c(0, 9), NULL)"]
CONSTANTS += ["c(3, 4)[2]", "d[[0]]", "length(1:3)", "round(d/3, 1)", "range(d, 1)", "paste0('c', 'r')"]
MARKS = [*INFIX, *"()[],~=!.`'\"\\#$;{} \n\t\0", "**", "::", "\u0301", "\ud800", "٣", "²", "−", "by=", "- 1", "0 +"]
CONTEXT = {"d": 4, "f": abs}


def constant(rng, depth):
    if depth <= 0 or rng.random() < 0.75:
        return rng.choice(CONSTANTS)
    pattern = rng.choice(["c({}, {})", "seq({}, {})", "rep({}, {})", "exp({})", f"({{}} {rng.choice([*INFIX])} {{}})"])
    return pattern.format(constant(rng, depth - 1), constant(rng, depth - 1))


def call(rng, name, operands, options):
    chosen = rng.sample(list(options), min(len(options), rng.choice([0, 0, 1, 1, 2])))
    arguments = [f"{option}=" * (rng.random() < 0.9) + constant(rng, 2) for option in chosen]
    return f"{name}({', '.join(operands + arguments)})"


def expression(rng, depth):
    choice = rng.random()
    if depth <= 0 or choice < 0.5:
        return rng.choice(NAMES)
    if choice < 0.7:
        right = rng.choice([expression, constant])(rng, depth - 1)
        return f"I({rng.choice(['', '', '-', '!'])}{expression(rng, depth - 1)} {rng.choice([*INFIX])} {right})"
    name = rng.choice([*FUNCTIONS, *ALIASES, "f"])
    function = FUNCTIONS.get(ALIASES.get(name, name), FUNCTIONS["cbind"])
    return call(rng, name, [expression(rng, depth - 1) for _ in function.operands or "ab"], function.options)


def term(rng, depth):
    choice = rng.random()
    if choice < 0.3 and depth > 0:
        pattern = rng.choice(["{} + {}", "{}:{}", "{} * {}", "({}) / ({})", "({} + {})^2", "{} - {}", "{} %in% {}"])
        return pattern.format(term(rng, depth - 1), term(rng, depth - 1))
    if choice < 0.55:
        name = rng.choice([*SMOOTHERS])
        operands = [expression(rng, 1) for _ in range(rng.choice([1, 1, 2]))] + ["by=g"] * (rng.random() < 0.2)
        return call(rng, name, operands, SMOOTHERS[name].signature.options)
    return rng.choice(["{}"] * 8 + ["lin({})", "offset({})", "0", "1", "."]).format(expression(rng, 3))


def garbled(text, rng):
    start = rng.randrange(len(text) + 1)
    stop = start + rng.choice([0, 1, 1, 3, 10])
    repeated = text[start:stop] * rng.choice([2, 2, 60, 4000])
    return text[:start] + rng.choice(["", rng.choice(MARKS), chr(rng.randrange(0x3000)), repeated]) + text[stop:]


def judge(text, columns):
    start = time.process_time()
    try:
        formula = gf.parse(text, columns, CONTEXT)
    except gf.FormulaError:
        formula = None
    assert time.process_time() - start < 1, "slow to parse"
    if formula is None:
        return "refused"
    copy = gf.parse(str(formula), columns, CONTEXT)
    assert copy == formula and [each.label for each in copy] == [each.label for each in formula], "printed wrongly"
    return "parsed"


def attempt(case):
    rng = random.Random(case)
    response = rng.choice(["y", "y", "", expression(rng, 2)])
    text = f"{response} ~ {' + '.join(term(rng, 2) for _ in range(rng.randint(1, 3)))}"
    for _ in range(rng.choice([0, 0, 1, 1, 4])):
        text = garbled(text, rng)
    try:
        return judge(text, rng.choice([None, COLUMNS]))
    except Exception as error:
        return f"{fault(error)} for {text[:200]!a}"


if __name__ == "__main__":
    run(attempt)
