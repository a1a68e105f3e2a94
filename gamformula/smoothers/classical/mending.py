"""The options that mgcv ignores or puts right where we would refuse them. Under its dialect, so do we."""

from dataclasses import dataclass, replace
from typing import Any

from gamformula.notes import Note
from gamformula.smoothers.classical.catalogue import MARGINS
from gamformula.smoothers.classical.margin import Margin, MarginRequest
from gamformula.smoothers.options import as_tuple
from gamformula.smoothers.protocol import Request

_LEAST_MARGIN = 3  # with a smaller k anywhere, mgcv gives a whole tensor product its default sizes
_THIN_PLATES = ("tp", "ts")
_CUBICS = ("cr", "cs", "cc")
_DEFAULT_THIN_PLATE = {1: 10, 2: 30, 3: 110}  # mgcv's k, for one, two, and more variables


def mended_spline(request: Request) -> Request:
    """The request that mgcv takes an s() for."""
    if not request.dialect.mends_options:
        return request
    bs = as_tuple(request.option("bs"))[0]
    changes: dict[str, Any] = {"bs": bs, "k": _rounded(request.option("k"))}
    if bs == "re":
        changes |= {"k": None, "m": None, "knots": None}
    if bs in ("re", "fs") and not request.option("fx"):
        changes["fx"] = None
    if bs != "fs":
        changes["xt"] = None
    return _changed(request, changes)


def mended_product(request: Request) -> Request:
    """The request that mgcv takes a te() or ti() for."""
    if not request.dialect.mends_options:
        return request
    d = as_tuple(request.option("d", ()))
    ignored = ["d"] if d and sum(d) != len(request.keys) else []
    count = len(d) if d and not ignored else len(request.keys)
    ignored += [name for name in ("k", "bs", "m", "fx") if len(as_tuple(request.option(name))) not in (1, count)]
    if {"d", "bs"} & {*ignored} and "re" in as_tuple(request.option("bs")):
        return request  # without them, a factor would be smoothed as if it were a number
    for name in ignored:
        _note(request, f"ignores {name}=, which does not fit its {count} margins")
    sizes = tuple(map(_rounded, as_tuple(request.option("k"))))
    if "k" not in ignored and any(size and 0 < size < _LEAST_MARGIN for size in sizes):
        _note(request, f"ignores k=, which must be at least {_LEAST_MARGIN} for every margin")
        ignored.append("k")
    return _changed(request, {"k": sizes} | dict.fromkeys(ignored))


def build_margin(bs: str, asked: MarginRequest) -> Margin:
    if not asked.request.dialect.mends_options:
        return MARGINS[bs](asked)
    if bs in _CUBICS:
        asked = replace(asked, m=())
    if bs in _THIN_PLATES:
        asked = replace(asked, m=_thin_plate_order(asked), knots=asked.knots if _has_enough_knots(asked) else None)
    return MARGINS[bs](_RaisingK(**vars(asked)) if bs in (*_CUBICS, *_THIN_PLATES) else asked)


@dataclass(frozen=True)
class _RaisingK(MarginRequest):
    """Only the basis knows its least size, so a k below that is raised when the basis asks."""

    def size(self, default: int, least: int, limited_by_data: bool = True) -> int:
        if self.k is None or self.k >= least:
            return super().size(default, least, limited_by_data)
        _note(self.request, f"uses k={least}, the least for its basis")
        return replace(self, k=least).size(default, least, limited_by_data)


def _thin_plate_order(asked: MarginRequest) -> tuple[Any, ...]:
    """An order too low for the dimension gives the default. Of two, the second counts only if it is 0."""
    orders = asked.m if 0 in asked.m[1:] else asked.m[:1]
    is_too_low = len(orders) == 1 and isinstance(orders[0], int) and 2 * orders[0] <= len(asked.keys)
    return () if is_too_low else orders


def _has_enough_knots(asked: MarginRequest) -> bool:
    """mgcv ignores fewer knots than k, such as the two ends that were meant for a cyclic term of the same variable."""
    size = asked.k or asked.default_k or _DEFAULT_THIN_PLATE[min(len(asked.keys), 3)]
    return asked.knots is not None and len(asked.knots) >= size


def _rounded(k: float | None) -> int | None:
    """Any negative k asks for the default, and halves go to the even number, as in R."""
    return None if k is None else -1 if round(k) < 0 else max(round(k), 1)


def _note(request: Request, mend: str) -> None:
    request.notes.append(Note("mended", term=request.term.label, mend=mend))


def _changed(request: Request, changes: dict[str, Any]) -> Request:
    options = tuple((name, changes.get(name, value)) for name, value in request.term.options)
    return replace(request, term=replace(request.term, options=options))
