"""Response distributions and link functions, with R's names and conventions."""

from gamformula.families.base import Family
from gamformula.families.beta import Beta
from gamformula.families.binomial import Binomial, QuasiBinomial
from gamformula.families.distributions import Distribution
from gamformula.families.gamma import Gamma
from gamformula.families.gaussian import Gaussian
from gamformula.families.inverse_gaussian import InverseGaussian
from gamformula.families.links import Link, resolve_link
from gamformula.families.negative_binomial import FixedNegativeBinomial, NegativeBinomial
from gamformula.families.poisson import Poisson, QuasiPoisson
from gamformula.families.resolve import family_from_dict, resolve_family
from gamformula.families.response import Response
from gamformula.families.scaled_t import ScaledT
from gamformula.families.tweedie import FixedTweedie, Tweedie

__all__ = [
    "Beta",
    "Binomial",
    "Distribution",
    "Family",
    "FixedNegativeBinomial",
    "FixedTweedie",
    "Gamma",
    "Gaussian",
    "InverseGaussian",
    "Link",
    "NegativeBinomial",
    "Poisson",
    "QuasiBinomial",
    "QuasiPoisson",
    "Response",
    "ScaledT",
    "Tweedie",
    "family_from_dict",
    "resolve_family",
    "resolve_link",
]
