"""`s()`: which spline its options and the dialect ask for."""

from dataclasses import replace

from gamformula.formula import Option, Signature, SmoothTerm
from gamformula.notes import Note
from gamformula.smoothers.classical.catalogue import MARGINS, NUMBERS, REFUSED, SIZE, given_knots, given_size
from gamformula.smoothers.classical.margin import Margin, MarginRequest
from gamformula.smoothers.classical.mending import build_margin, mended_spline
from gamformula.smoothers.classical.product import plan_product
from gamformula.smoothers.classical.random_effects import plan_factor_curves, plan_random_effect, split_variables
from gamformula.smoothers.links import ID
from gamformula.smoothers.options import FLAG, NUMBER, POSITIVE, as_tuple, one_of, one_or_more
from gamformula.smoothers.protocol import Plan, Request, Smoother
from gamformula.smoothers.shapes import SHAPE
from gamformula.smoothers.smoothing_spline import plan_smoothing_spline
from gamformula.smoothers.surface import plan_surface

_CLASSICAL = ("k", "bs", "m", "fx", "sp", "knots", "id")  # options that ask for one of mgcv's bases
_BASIS = one_of(*MARGINS, "fs")
_PLAIN_BASIS = one_of(*(name for name in MARGINS if name != "re"))
_OPTIONS = {
    "df": POSITIVE,
    "k": SIZE,
    # mgcv takes the first of several. The parser does not know the dialect, so `_plan` refuses them.
    "bs": Option(_BASIS.expected, lambda value: _BASIS.accepts(value) or one_or_more(_PLAIN_BASIS).accepts(value)),
    "m": NUMBERS,
    "fx": FLAG,
    "sp": one_or_more(NUMBER),
    "knots": NUMBERS,
    "id": ID,
    "scale": FLAG,
    "shape": SHAPE,
    "xt": _PLAIN_BASIS,
}


def _plan(request: Request) -> Plan:
    request = mended_spline(request)
    request.refuse_together("df", "sp")
    if request.option("fx"):
        request.refuse_together("df", "sp", "fx")
    bs = request.option("bs")
    if isinstance(bs, tuple):
        raise request.formula_error("s() has one basis. For one to each variable, use te().")
    if request.given("xt") and bs != "fs":
        raise request.formula_error('xt= names the basis of the curves of bs="fs", and has no other use here.')
    if request.given("shape"):
        if len(request.keys) > 1 or request.given(*_CLASSICAL):
            raise request.formula_error("shape= takes one variable, and goes with df= and by= only.")
        return plan_smoothing_spline(request, request.checked_df(1))
    if bs == "re":
        return plan_random_effect(request)
    if bs == "fs":
        return _plan_curves(request)
    if request.given(*_CLASSICAL) or (request.dialect.bare_basis and not request.given("df")):
        margin = _margin(request, request.keys, bs or request.dialect.bare_basis or "tp")
        return plan_product(request, margin.name, [margin])
    if len(request.keys) > 3:
        raise request.formula_error("more than three variables need a basis size. Give k=.")
    if len(request.keys) > 1:
        return plan_surface(request, request.checked_df())
    df = request.checked_df(1)
    if df is None and request.dialect.bare_df:
        df = min(request.dialect.bare_df, request.sample[request.keys[0]].n_distinct - 1)
        if df < request.dialect.bare_df:
            request.notes.append(Note("df_lowered", term=request.term.label, df=df, name=request.keys[0], count=df + 1))
    return plan_smoothing_spline(request, df)


def _plan_curves(request: Request) -> Plan:
    indicators, numbers = split_variables(request)
    if len(indicators) != 1 or not numbers:
        raise request.data_error('bs="fs" needs a numeric variable and exactly one factor, as in s(x, g, bs="fs").')
    margin = _margin(request, numbers, request.option("xt", "tp"))
    return plan_factor_curves(replace(request, keys=numbers), margin, indicators[0])


def _margin(request: Request, keys: tuple[str, ...], bs: str) -> Margin:
    k = given_size(request, request.option("k"))
    knots = given_knots(request, request.option("knots"))
    return build_margin(bs, MarginRequest(request, keys, k, as_tuple(request.option("m", ())), knots))


def _takes_factors(term: SmoothTerm) -> list[bool]:
    return [term.option("bs") in ("re", "fs")] * len(term.variables)


SPLINE = Smoother(
    Signature((1, 6), _OPTIONS, ("df",), REFUSED | {"spar": "Give df= instead."}), _plan, takes_factors=_takes_factors
)
