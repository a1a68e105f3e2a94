"""R's model functions: the arguments on their help pages, and what becomes of each here."""

from dataclasses import dataclass

from gamformula.calls.passages import Passage, RCall
from gamformula.errors import near_miss
from gamformula.formula.faults import Fault


@dataclass(frozen=True)
class RFunction:
    name: str
    package: str
    usage: str  # in R's order, which positional and partly spelt arguments follow
    method: str | None = None  # R's default, as fit() spells it
    methods: tuple[str, ...] = ()  # the values of method= that we can follow, as R spells them

    @property
    def dialect(self) -> str:
        return "gam" if self.package == "gam" else "mgcv"


GAM = RFunction(
    "gam",
    "mgcv",
    "formula family data weights subset na.action offset method optimizer control scale select knots sp min.sp H "
    "gamma fit paraPen G in.out drop.unused.levels drop.intercept nei discrete",
    "GCV",
    ("GCV.Cp", "REML", "ML"),
)
BAM = RFunction(
    "bam",
    "mgcv",
    "formula family data weights subset na.action offset method control select scale gamma knots sp min.sp paraPen "
    "chunk.size rho AR.start discrete cluster nthreads gc.level use.chol samfrac coef drop.unused.levels G fit "
    "drop.intercept in.out nei",
    "REML",
    ("fREML", "REML", "ML", "GCV.Cp"),
)
GAMM = RFunction(
    "gamm",
    "mgcv",
    "formula random correlation family data weights subset na.action knots control niterPQL verbosePQL method "
    "drop.unused.levels mustart etastart",
    "ML",
    ("ML", "REML"),
)
GAMM4 = RFunction(
    "gamm4",
    "gamm4",
    "formula random family data weights subset na.action knots drop.unused.levels REML control start verbose",
    "REML",
)
SCAM = RFunction(
    "scam",
    "scam",
    "formula family data gamma sp weights offset optimizer optim.method scale knots not.exp start etastart mustart "
    "control AR1.rho AR.start drop.unused.levels",
    "GCV",
)
HASTIE = RFunction(
    "gam",
    "gam",
    "formula family data weights subset na.action start etastart mustart control model method x y ... offset",
    methods=("glm.fit",),
)
_FUNCTIONS = (GAM, BAM, GAMM, GAMM4, SCAM, HASTIE)

# These steer only R's computation or what it keeps, so every function may have them, as R's "..." allows.
_COMPUTATION = (
    "control optimizer discrete nthreads cluster chunk.size gc.level use.chol samfrac in.out coef start etastart "
    "mustart niterPQL verbosePQL verbose trace maxit epsilon keepData bf.maxit bf.epsilon devtol steptol model "
    "drop.unused.levels"
)
_REFUSED = {
    "min.sp": "Leave it out, or fix a term's smoothness with sp=.",
    "H": "A fixed penalty of your own cannot be added.",
    "paraPen": 'For a ridge penalty on a factor, use s(g, bs="re").',
    "G": "Paste the call that made it, without fit=FALSE.",
    "drop.intercept": "Remove the intercept in the formula, with - 1.",
    "nei": 'It belongs to method="NCV". Use method="REML".',
}
# The settings of gam.control() and lmeControl() that change the fit, with the spellings of their defaults.
_FIXED_CONTROLS = {
    "idLinksBases": ("TRUE", "T"),
    "scalePenalty": ("TRUE", "T"),
    "scale.est": ('"fletcher"', "'fletcher'"),
    "irls.reg": ("0", "0.0"),
    "sigma": ("NULL",),
}
_NOT_AVAILABLE = {
    **dict.fromkeys(("qgam", "mqgam"), "Quantile models cannot be fitted."),
    **dict.fromkeys(("lm", "glm"), "Write gam( in its place, which fits the same model."),
    **dict.fromkeys(("lmer", "glmer"), "Write it as gamm4(y ~ x, random=~(1 | g))."),
    "update": "Paste the whole call, or use fit.update().",
}


def find_function(call: RCall) -> RFunction:
    """Without a prefix, gam is mgcv's."""
    for function in _FUNCTIONS:
        if call.function == function.name and call.package in (None, function.package):
            return function
    names = list(dict.fromkeys(function.name for function in _FUNCTIONS))
    written = f"{call.package}::{call.function}" if call.package else call.function
    advice = _NOT_AVAILABLE.get(call.function) or near_miss(call.function, {*names} - {call.function}).strip()
    raise Fault(
        f"{written}() is not supported. {advice} The functions are {', '.join(names)}.".replace("  ", " "), call.head
    )


def match_call(call: RCall, function: RFunction) -> dict[str, Passage]:
    """The arguments by their full names, with none that we can neither honour nor do without."""
    own = function.usage.split()
    usage = [*own, *(name for name in ("...", *_COMPUTATION.split()) if name not in own)]
    for argument in call.arguments:
        _refuse_another_functions(argument.name, usage, function, argument.value)
    given = call.matched(usage)
    for name, advice in _REFUSED.items():
        if name in given and given[name].words not in (("FALSE",), ("F",)):
            raise Fault(f"{name}= is not supported. {advice}", given[name].span)
    if "control" in given and (control := given["control"].as_call()):
        for setting, value, span in control.arguments:
            if setting in _FIXED_CONTROLS and "".join(value.words) not in _FIXED_CONTROLS[setting]:
                raise Fault(f"{setting}= in control= changes the fit, and is not supported. Leave it out.", span)
    return given


def _refuse_another_functions(name: str | None, usage: list[str], function: RFunction, value: Passage) -> None:
    """R lets these pass without effect, though whoever wrote them meant something by them."""
    if name is None or any(known.startswith(name) for known in usage):
        return
    if owners := [f"{other.package}::{other.name}" for other in _FUNCTIONS if name in other.usage.split()]:
        raise Fault(
            f"{function.package}::{function.name}() has no argument {name}=, which belongs to {', '.join(owners)}. "
            "Leave it out for the fit that R gave, or change the function.",
            value.span,
        )
