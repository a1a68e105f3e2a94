"""From whatever the user passed as `family=` to a family object."""

from typing import Any

from gamformula.errors import GamError, near_miss
from gamformula.families.base import Family
from gamformula.families.beta import Beta
from gamformula.families.binomial import Binomial, QuasiBinomial
from gamformula.families.from_statsmodels import is_statsmodels_family, translate
from gamformula.families.gamma import Gamma
from gamformula.families.gaussian import Gaussian
from gamformula.families.inverse_gaussian import InverseGaussian
from gamformula.families.links import power_link
from gamformula.families.negative_binomial import FixedNegativeBinomial, NegativeBinomial
from gamformula.families.poisson import Poisson, QuasiPoisson
from gamformula.families.scaled_t import ScaledT
from gamformula.families.spelling import read_arguments, split_call
from gamformula.families.tweedie import FixedTweedie, Tweedie

_KINDS: tuple[type[Family], ...] = (
    Gaussian,
    Binomial,
    Poisson,
    Gamma,
    InverseGaussian,
    QuasiBinomial,
    QuasiPoisson,
    NegativeBinomial,
    FixedNegativeBinomial,
    Tweedie,
    FixedTweedie,
    Beta,
    ScaledT,
)
_BY_NAME = {kind.name: kind for kind in _KINDS}
_FOLDED = {name.lower(): kind for name, kind in _BY_NAME.items()}
# Names from other packages, which spelling alone would not lead to ours.
_KNOWN_AS = {
    "normal": "gaussian",
    "bernoulli": "binomial",
    "logistic": "binomial",
    "negative.binomial": "nb",
    "negativebinomial": "nb",
    "t": "scat",
    "student": "scat",
}


def resolve_family(spec: object) -> Family:
    """The family meant by R's spelling as text, by one of our families, or by one of statsmodels'."""
    if isinstance(spec, Family):
        return spec
    if isinstance(spec, str):
        name, arguments = split_call(spec)
        kind = _find(name)
        return kind() if arguments == "()" else kind(**read_arguments(kind.name, arguments, kind.r_arguments))
    if isinstance(spec, type) and issubclass(spec, Family):
        return spec()
    if is_statsmodels_family(spec):
        return translate(spec)
    raise GamError(
        'family must be text such as "binomial" or "Gamma(link=log)", a gamformula family, '
        f"or one of statsmodels' own families, not {spec!r}."
    )


def family_from_dict(saved: dict[str, Any]) -> Family:
    """The inverse of `Family.to_dict`."""
    arguments = dict(saved)
    kind, link = _find(arguments.pop("name")), arguments.pop("link")
    return kind(link=power_link(link["exponent"]) if "exponent" in link else link["name"], **arguments)


def _find(name: str) -> type[Family]:
    folded = name.lower().replace("_", ".")
    if folded in _FOLDED:
        return _FOLDED[folded]
    hint = near_miss(_KNOWN_AS.get(folded, name), _BY_NAME)
    raise GamError(f"Unknown family {name!r}.{hint} The families are {', '.join(_BY_NAME)}.")
