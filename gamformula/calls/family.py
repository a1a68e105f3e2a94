"""`family=` and `scale=` as the text that `gam()` takes."""

from dataclasses import replace

from gamformula.calls.arguments import Arguments
from gamformula.calls.functions import BAM
from gamformula.calls.passages import Passage
from gamformula.errors import GamError
from gamformula.families import Family, resolve_family
from gamformula.formula.faults import Fault
from gamformula.formula.syntax import Call, Literal, Name, show, written
from gamformula.smoothers.options import NUMBER

_QUASI = {"poisson": "quasipoisson", "binomial": "quasibinomial"}


def read_family(arguments: Arguments) -> tuple[str, Family]:
    """R's spelling with constants in the place of any variables, and the family that it names."""
    if "family" not in arguments.given:
        return "gaussian", resolve_family("gaussian")
    passage = _unquoted(arguments.given["family"], arguments)
    try:
        text = _spelling(passage, arguments)
        return text, resolve_family(text)
    except GamError as error:
        may_be_variable = [token.kind for token in passage.tokens] == ["name"]
        advice = " If it is a variable in R, pass its text in context=." * may_be_variable
        raise Fault(f"{error}{advice}", passage.span) from None


def _unquoted(passage: Passage, arguments: Arguments) -> Passage:
    call = passage.as_call()
    is_lone = len(passage.tokens) == 1
    is_text = is_lone and (passage.tokens[0].kind == "string" or passage.words[0] in arguments.constants.context)
    if not (is_text or (call and call.function in ("c", "("))):
        return passage
    text = arguments.fold(passage)
    if not isinstance(text, str):
        raise Fault('A family in context= must be text, such as "Gamma(link=log)".', passage.span)
    return Passage.of(text, passage.span)


def _spelling(passage: Passage, arguments: Arguments) -> str:
    call = passage.as_call()
    if call is None:
        return " ".join(word for word in passage.words if not word.endswith("::"))
    # Tweedie() and negbin() cannot be made without their first argument.
    kind = resolve_family({"Tweedie": "Tweedie(1.5)", "negbin": "negbin(1)"}.get(call.function, call.function))
    given = call.matched(kind.r_arguments)
    values = (f"{name}={_value(name, value, arguments)}" for name, value in given.items())
    return f"{call.function}({', '.join(values)})" if given else call.function


def _value(name: str, passage: Passage, arguments: Arguments) -> str:
    node = arguments.expression(passage, is_constant=True)
    match node:
        case Name(_, link) if name == "link" and link not in arguments.constants.context:
            return show(node)
        case Call(span, "power", (exponent,)):
            value = written(arguments.constants.fold(exponent.value), span)
            return show(replace(node, arguments=(replace(exponent, value=value),)))
    if name == "link" and show(node) == "1/mu^2":
        return show(Literal(node.span, "1/mu^2"))
    return show(written(arguments.constants.fold(node), node.span))


def with_scale(arguments: Arguments, text: str, family: Family, method: str | None) -> str:
    """A negative scale asks for it to be estimated, which is what a quasi family does."""
    scale = arguments.constant("scale", NUMBER, 0)
    if scale > 0 and not (scale == 1 and family.known_scale):
        raise Fault(
            f"scale={scale:g} is not supported for the {family.name} family: a scale cannot be fixed. "
            "Leave it out, or give scale=-1 to have it estimated.",
            arguments.given["scale"].span,
        )
    if scale >= 0 or family.name not in _QUASI:
        return text
    if method == "GCV" or arguments.function is BAM:
        return _QUASI[family.name] + text[len(family.name) :]
    arguments.cautions.append(
        f'R ignores a negative scale= with method="{method}", and so does this fit. '
        f"To estimate the scale, use family={_QUASI[family.name]}."
    )
    return text
