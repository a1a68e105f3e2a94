"""`te()` and `ti()`: tensor products with a smoothing parameter for each margin."""

from dataclasses import replace
from functools import partial
from itertools import accumulate, cycle

import numpy as np

from gamformula.formula import Option, Signature, SmoothTerm
from gamformula.notes import Note
from gamformula.smoothers.classical.catalogue import MARGINS, NUMBERS, REFUSED, SIZE, given_knots, given_size
from gamformula.smoothers.classical.margin import Margin, MarginRequest
from gamformula.smoothers.classical.mending import build_margin, mended_product
from gamformula.smoothers.classical.product import per_margin, plan_product
from gamformula.smoothers.links import ID
from gamformula.smoothers.options import COUNT, FLAG, NUMBER, as_tuple, is_number, one_of, one_or_more
from gamformula.smoothers.penalties import complement
from gamformula.smoothers.protocol import Plan, Request, Smoother

_DEFAULT_K = 5  # mgcv's, for each variable of a margin
_SINGULAR = 1e10  # a condition number from which values at even points no longer determine a margin's coefficients
_CENTRING = Option(FLAG.expected, lambda value: value in (0, 1))  # mgcv's own examples write mc=c(0, 1)
_OPTIONS = {
    "k": one_or_more(SIZE),
    "bs": one_or_more(one_of(*MARGINS)),
    "m": NUMBERS,
    "d": one_or_more(COUNT),
    "fx": one_or_more(FLAG),
    "sp": one_or_more(NUMBER),
    "knots": NUMBERS,
    "id": ID,
    "np": FLAG,
    "scale": FLAG,
}


def _plan(request: Request, interaction: bool) -> Plan:
    request = mended_product(request)
    dimensions = _dimensions(request.term)
    if sum(dimensions) != len(request.keys):
        raise request.formula_error(f"d= must add up to the number of variables, {len(request.keys)}.")
    count = len(dimensions)
    knots = _knots(request, count)
    sizes = _sizes(request, count)
    bases = per_margin(request, "bs", count, "cr")
    orders = per_margin(request, "m", count)
    centring = per_margin(request, "mc", count, interaction)
    margins = []
    for axis, (end, d) in enumerate(zip(accumulate(dimensions), dimensions, strict=True)):
        keys = request.keys[end - d : end]
        bs = "tp" if d > 1 and bases[axis] in ("cr", "cs", "ps", "cp") else bases[axis]
        m = (None,) if bs in ("cr", "cs", "cc") and count > 1 else as_tuple(orders[axis])  # one `m` may serve all
        margin = build_margin(
            bs, MarginRequest(request, keys, sizes[axis], m, given_knots(request, knots[axis]), _DEFAULT_K**d)
        )
        if centring[axis]:
            margin = _centred(margin, request)
        if d == 1 and not margin.by_values and request.option("np", True):
            margin = _by_values(margin, keys[0], request)
        margins.append(margin)
    centred = not interaction and "re" not in bases  # a random margin's penalty holds the level, as in mgcv
    return plan_product(request, "tensor interaction" if interaction else "tensor product", margins, centred)


def _knots(request: Request, count: int) -> tuple[object, ...]:
    """An entry for each margin. A single margin's may be written without the list()."""
    knots = request.option("knots", (None,) * count)
    if count == 1 and is_number(as_tuple(knots)[0]):
        knots = (knots,)
    if len(as_tuple(knots)) != count or not all(isinstance(entry, tuple | None) for entry in as_tuple(knots)):
        raise request.formula_error("knots= needs one entry per margin, as in knots=list(c(0, 24), NULL).")
    return knots


def _centred(margin: Margin, request: Request) -> Margin:
    means, _ = request.sample.moments(margin.basis)
    margin = margin.changed(complement(means @ margin.transform))
    return replace(margin, n_unpenalised=max(margin.n_unpenalised - 1, 0))


def _sizes(request: Request, count: int) -> tuple[int | None, ...]:
    """As in mgcv, an NA or a -1 anywhere in k= gives every margin its default."""
    sizes = tuple(given_size(request, k) for k in per_margin(request, "k", count))
    if None not in sizes:
        return sizes
    if any(sizes):
        request.notes.append(Note("k_defaulted", term=request.term.label))
    return (None,) * count


def _by_values(margin: Margin, key: str, request: Request) -> Margin:
    """With coefficients that are values at evenly spaced points, which gives the other margins' penalties a meaning."""
    size = margin.transform.shape[1]
    points = request.sample.evenly(key, size)
    values = margin.basis.evaluate({key: points}, size).dense(margin.basis.size) @ margin.transform
    return margin.changed(np.linalg.inv(values)) if np.linalg.cond(values) < _SINGULAR else margin


def _dimensions(term: SmoothTerm) -> list[int]:
    return [int(d) for d in as_tuple(term.option("d") or (1,) * len(term.variables))]


def _takes_factors(term: SmoothTerm) -> list[bool]:
    """The variables of random margins. The options are not yet checked against each other, so any length will do."""
    takes, start = [False] * len(term.variables), 0
    for bs, d in zip(cycle(as_tuple(term.option("bs"))), _dimensions(term), strict=False):
        takes[start : start + d] = [bs == "re"] * len(takes[start : start + d])
        start += d
    return takes


def _smoother(interaction: bool) -> Smoother:
    options = _OPTIONS | {"mc": one_or_more(_CENTRING)} if interaction else _OPTIONS
    refused = REFUSED | {"xt": "Leave it out.", "df": "Give k= with fx=TRUE, or use s(x, z, df=)."}
    return Smoother(
        Signature((1, 4), options, (), refused), partial(_plan, interaction=interaction), takes_factors=_takes_factors
    )


TENSOR_PRODUCT, TENSOR_INTERACTION = _smoother(False), _smoother(True)
