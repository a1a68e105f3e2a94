"""The defaults that differ between this package and R's two."""

from dataclasses import dataclass

from gamformula.errors import GamError, near_miss


@dataclass(frozen=True)
class Dialect:
    name: str | None = None
    method: str = "REML"
    bare_df: float | None = None  # of `s(x)` without options
    bare_basis: str | None = None  # likewise its `bs`
    standardise: bool = True  # the variables of a thin-plate surface
    mgcv_conventions: bool | None = None  # for the scale and AIC, rather than glm's; None: when there are smooths
    rank_knots: bool = False  # place the knots of `s(x, df=)` as R's smooth.spline does
    nominal_df: bool = False  # count each term's own trace, and test nonlinearity, as Hastie (1992) does
    mends_options: bool = False  # ignore or put right the options that mgcv does, rather than refuse them


_DIALECTS = {
    None: Dialect(),
    "gam": Dialect("gam", bare_df=4.0, mgcv_conventions=False, rank_knots=True, nominal_df=True),
    "mgcv": Dialect(
        "mgcv", method="GCV", bare_basis="tp", standardise=False, mgcv_conventions=True, mends_options=True
    ),
}


def resolve_dialect(name: str | None) -> Dialect:
    if not isinstance(name, str | None) or name not in _DIALECTS:
        hint = near_miss(str(name), filter(None, _DIALECTS))
        raise GamError(f"dialect must be 'gam', 'mgcv' or None, not {name!r}.{hint}")
    return _DIALECTS[name]
