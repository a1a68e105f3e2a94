"""Reads R's spelling of a family, such as `Tweedie(p=1.5, link=power(0))`. The text is parsed and never run."""

import ast
import operator
import re
from typing import Any

from gamformula.errors import GamError, near_miss
from gamformula.families.links import INVERSE_SQUARE, power_link

_CALL = re.compile(r"\s*(?:(?:stats|mgcv|MASS|gamlss|gamlss\.dist)::)?([A-Za-z][\w.]*)\s*(\(.*\))?\s*", re.DOTALL)
_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}


def split_call(text: str) -> tuple[str, str]:
    """The family's name, and its arguments with their parentheses."""
    match = _CALL.fullmatch(text)
    if match is None:
        raise GamError(f'Cannot read the family {text!r}. Write it as in R, such as "poisson" or "Gamma(link=log)".')
    return match[1], match[2] or "()"


def read_arguments(family: str, arguments: str, accepted: tuple[str, ...]) -> dict[str, Any]:
    """Match arguments to the `accepted` names as R does, names before positions. Dots become underscores."""
    call = _parse(family, arguments)
    names = [name.replace(".", "_") for name in accepted]
    given: dict[str, ast.expr] = {}
    for keyword in call.keywords:
        name = str(keyword.arg)
        if name not in names:
            raise GamError(
                f"{family}() has no argument {name!r}.{near_miss(name, accepted)} It takes {', '.join(accepted)}."
            )
        if name in given:
            raise GamError(f"{family}() was given {name!r} twice.")
        given[name] = keyword.value
    unnamed = [name for name in names if name not in given]
    if len(call.args) > len(unnamed):
        raise GamError(f"Too many arguments in {family}{arguments}. It takes {', '.join(accepted)}.")
    given.update(zip(unnamed, call.args, strict=False))
    return {name: _link(node) if name == "link" else _value(node) for name, node in given.items()}


def _parse(family: str, arguments: str) -> ast.Call:
    python = re.sub(r"""(["']?)1\s*/\s*mu\s*\^\s*2\1""", "inverse_square", arguments)
    python = re.sub(r"(?<=[A-Za-z])\.(?=\w+\s*=)", "_", python)
    python = re.sub(r"(?<=\d)L\b", "", python).replace("^", "**").replace("lambda", "exponent")
    try:
        call = ast.parse("family" + python, mode="eval").body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        call = None
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
        raise GamError(
            f"Cannot read the arguments of {family}{arguments}. Separate them with commas, and put named ones last."
        )
    return call


def _link(node: ast.expr) -> Any:
    match node:
        case ast.Name(id="inverse_square"):
            return INVERSE_SQUARE
        case ast.Name(id=name) | ast.Constant(value=str(name)):
            return name
        case (
            ast.Call(func=ast.Name(id="power"), args=[exponent], keywords=[])
            | ast.Call(func=ast.Name(id="power"), args=[], keywords=[ast.keyword(arg="exponent", value=exponent)])
        ):
            return power_link(max(_number(exponent), 0.0))  # R's power() gives the log link from zero down
    raise GamError(f"Cannot read the link {ast.unparse(node)!r}. Give a name, such as log, or power(exponent).")


def _value(node: ast.expr) -> float | tuple[float, ...] | None:
    match node:
        case ast.Name(id="NULL") | ast.Constant(value=None):
            return None
        case ast.Call(func=ast.Name(id="c"), args=items, keywords=[]) | ast.Tuple(elts=items) | ast.List(elts=items):
            return tuple(_number(item) for item in items)
    return _number(node)


def _number(node: ast.expr) -> float:
    try:
        match node:
            case ast.Constant(value=int(value) | float(value)):
                return float(value)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -_number(operand)
            case ast.BinOp(left=left, op=symbol, right=right) if type(symbol) in _ARITHMETIC:
                return float(_ARITHMETIC[type(symbol)](_number(left), _number(right)))
    except ArithmeticError, TypeError:
        pass
    raise GamError(f"Expected a number in the family's arguments, not {ast.unparse(node)!r}.")
