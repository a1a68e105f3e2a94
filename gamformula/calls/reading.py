"""Read an R call into the arguments of `gam()` and `fit()`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gamformula.calls.arguments import Arguments
from gamformula.calls.dependence import random_terms, read_correlation, read_rho
from gamformula.calls.family import read_family, with_scale
from gamformula.calls.functions import BAM, GAM, GAMM, GAMM4, HASTIE, SCAM, find_function, match_call
from gamformula.calls.passages import RCall
from gamformula.calls.pasting import find_call
from gamformula.calls.terms import calls_in, completed_terms, has_hasties_terms, has_variable_options
from gamformula.dialects import resolve_dialect
from gamformula.errors import FormulaError
from gamformula.families import Family
from gamformula.formula.constants import Constants
from gamformula.formula.faults import MAX_LENGTH, Budget, Fault
from gamformula.formula.syntax import Chain, Name, Syntax, show
from gamformula.formula.tokens import scan
from gamformula.smoothers.options import POSITIVE, as_tuple, one_of

_METHODS = {"GCV.Cp": "GCV", "fREML": "REML", "REML": "REML", "ML": "ML"}
# Nothing is filled in here, so na.gam.replace is followed only on complete data.
_MISSING = {"na.omit": "drop", "na.exclude": "drop", "na.fail": "raise", "na.pass": "raise", "na.gam.replace": "raise"}
_DEFAULTS = {"family": "gaussian", "missing": "drop", "select": False, "gamma": 1}
_SELECTING = ("[", "subset", "filter", "head", "tail", "slice", "sample_n", "sample_frac")


@dataclass(frozen=True)
class Reading:
    """`gam(formula, data, **model).fit(**fit)`, with only the arguments that differ from their defaults."""

    formula: str
    model: Mapping[str, Any]
    fit: Mapping[str, Any]
    needs_context: bool
    cautions: tuple[str, ...]  # where the call does not do what it appears to


def read_call(text: str, context: Mapping[str, object] | None) -> Reading:
    if not isinstance(text, str):
        raise FormulaError(f'The call must be text, such as "gam(y ~ s(x), data=d)", not a {type(text).__name__}.')
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"The call has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
    if context is not None and not (isinstance(context, Mapping) and all(isinstance(name, str) for name in context)):
        raise FormulaError('context must be a dict from the names of R\'s variables to values, such as {"k": 5}.')
    try:
        return _read(find_call(text), Constants(context or {}, Budget()))
    except Fault as fault:
        raise FormulaError(fault.shown_in(text)) from None


def _read(call: RCall, constants: Constants) -> Reading:
    function = find_function(call)
    if function is GAM and call.package is None and _can_only_be_hasties(call, constants):
        function = HASTIE
    arguments = Arguments(function, match_call(call, function), constants)
    if not arguments.flag("fit", True):
        raise Fault(
            "fit=FALSE is not supported. gf.gam() gives a model that is not fitted.", arguments.given["fit"].span
        )
    left, right = _sides(arguments, call)
    terms = completed_terms(right, arguments)
    spelling, family = read_family(arguments)
    method = _method(arguments, family, right)
    model = {
        "family": with_scale(arguments, spelling, family, method),
        "weights": _weights(arguments),
        "offset": _offset(arguments),
        "subset": _column(arguments, "subset"),
        "correlation": read_correlation(arguments) or read_rho(arguments, _uses_rho(arguments, family)),
        "missing": _missing(arguments),
        "dialect": function.dialect,
    }
    fit = {
        "method": None if method == resolve_dialect(function.dialect).method else method,
        "select": arguments.flag("select", False),
        "gamma": arguments.constant("gamma", POSITIVE),
    }
    _note_selected_rows(arguments)
    fixed = f"({show(terms)})" if isinstance(terms, Chain) and terms.symbols[0] in ("|", "||") else show(terms)
    formula = f"{show(left)} ~ {' + '.join([fixed, *random_terms(arguments)])}"
    texts = [formula, *(model[name] or "" for name in ("weights", "offset", "subset", "correlation"))]
    needs_context = has_variable_options(terms) or any(
        token.text.strip("`") in constants.context for text in texts for token in scan(text)
    )
    return Reading(formula, _without_defaults(model), _without_defaults(fit), needs_context, tuple(arguments.cautions))


def _without_defaults(arguments: Mapping[str, Any]) -> frozendict[str, Any]:
    return frozendict({name: value for name, value in arguments.items() if value not in (None, _DEFAULTS.get(name))})


def _can_only_be_hasties(call: RCall, constants: Constants) -> bool:
    """The two functions match their other arguments differently, so this looks at the formula alone."""
    named = [each for each in call.arguments if each.name and "formula".startswith(each.name)]
    candidates = named or [each for each in call.arguments if each.name is None]
    if not candidates:
        return False
    return has_hasties_terms(Arguments(GAM, {}, constants).sides(candidates[0].value)[1], constants.context)


def _sides(arguments: Arguments, call: RCall) -> tuple[Syntax, Syntax]:
    if "formula" not in arguments.given:
        raise Fault(f"{call.function}() needs a formula, such as y ~ s(x).", call.head)
    left, right = arguments.sides(arguments.given["formula"])
    if left is None:
        raise Fault("The formula needs a response, before the ~.", arguments.given["formula"].span)
    return left, right


def _is_linear(family: Family) -> bool:
    return family.name == "gaussian" and family.link.name == "identity"


def _method(arguments: Arguments, family: Family, right: Syntax) -> str | None:
    """The criterion that R would use, which is not always the one asked for."""
    function = arguments.function
    asked = arguments.constant("method", one_of(*function.methods))
    method = _METHODS.get(asked, function.method)
    if function is GAMM4:  # glmer has no REML
        return "REML" if arguments.flag("REML", True) and _is_linear(family) else "ML"
    if function is GAMM and method == "REML":
        has_offset = any(call.function == "offset" for call in calls_in(right))
        if has_offset or "weights" in arguments.given or not _is_linear(family):  # gamm then goes by way of PQL
            arguments.cautions.append(
                'R\'s gamm ignores method="REML" when there are weights, an offset, or another family or link than the '
                "Gaussian's, and uses ML. So does this fit."
            )
            return "ML"
    if function in (GAM, SCAM) and "optimizer" in arguments.given:
        return "REML" if "efs" in as_tuple(arguments.fold(arguments.given["optimizer"])) else method
    return method


def _uses_rho(arguments: Arguments, family: Family) -> bool:
    if _is_linear(family) or arguments.function is not BAM or "rho" not in arguments.given:
        return _is_linear(family)
    is_discrete = "discrete" in arguments.given and arguments.fold(arguments.given["discrete"])  # or a number of bins
    return bool(is_discrete) and arguments.constant("method", one_of(*BAM.methods), "fREML") == "fREML"


def _column(arguments: Arguments, name: str) -> str | None:
    """A column's name, or else an expression."""
    if name not in arguments.given:
        return None
    node = arguments.expression(arguments.given[name])
    return node.name if isinstance(node, Name) else show(node)


def _weights(arguments: Arguments) -> str | None:
    call = arguments.given["weights"].as_call() if "weights" in arguments.given else None
    if call and arguments.function is GAMM and call.function.startswith("var") and call.function != "var":
        advice = "If the variances are known up to a factor, give their inverses as weights=."
        raise Fault(f"nlme's variance function {call.function}() is not supported. {advice}", call.head)
    return _column(arguments, "weights")


def _offset(arguments: Arguments) -> str | None:
    if arguments.function is HASTIE and "offset" in arguments.given:
        arguments.cautions.append(
            "R's gam::gam ignores offset=, and so does this fit. To use it, add offset(...) to the formula."
        )
        return None
    return _column(arguments, "offset")


def _missing(arguments: Arguments) -> str | None:
    if "na.action" not in arguments.given:
        return None
    passage = arguments.given["na.action"]
    name = "".join(passage.words).strip("'\"")
    if name not in _MISSING:
        advice = "Use na.omit or na.fail, or fill in the missing values first."
        raise Fault(f"na.action={name:.40} is not supported. {advice}", passage.span)
    return _MISSING[name]


def _note_selected_rows(arguments: Arguments) -> None:
    words = arguments.given["data"].words if "data" in arguments.given else ()
    if any(word in _SELECTING for word in words[:-1]) and words[1:3] != ("[", "["):
        arguments.cautions.append(
            "The call's data= selects from a frame, but it is not run: the fit uses all of the data that you pass. "
            "Make that selection yourself, and leave data= out of the call."
        )
