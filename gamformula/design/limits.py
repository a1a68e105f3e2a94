"""Refuse models with too many coefficients."""

from collections.abc import Mapping, Sequence
from math import prod, sqrt

from gamformula.bases import Basis, Wide
from gamformula.design.smooths import Smooth
from gamformula.errors import DataError, GamError
from gamformula.formula import SmoothTerm
from gamformula.smoothers import Sample
from gamformula.smoothers.options import as_tuple
from gamformula.smoothers.protocol import SmoothKind

MOST_FUNCTIONS = 12_000  # a Gram matrix then takes over a gigabyte, and a fit holds several


def check_sizes_asked(terms: Sequence[SmoothTerm]) -> None:
    """Refuse before building any basis, which for a large `k` takes seconds."""
    sizes = [prod(k or 1 for k in as_tuple(term.option("k"))) for term in terms if term.function in ("s", "te", "ti")]
    if sum(sizes) > MOST_FUNCTIONS and len(sizes) > 1:
        raise GamError(
            f"The terms' k= add up to {sum(sizes):,} functions, and the limit is {MOST_FUNCTIONS:,}. Lower k."
        )


def check_size(bases: Mapping[str, Basis]) -> None:
    """Limit the entries of a Gram matrix, in which the wide random effects' own block takes no room."""
    dense = {name: basis.size for name, basis in bases.items() if not isinstance(basis, Wide)}
    size, total = sum(dense.values()), sum(basis.size for basis in bases.values())
    if size * total <= MOST_FUNCTIONS**2:
        return
    n_random = total - size
    most = int((sqrt(n_random**2 + 4 * MOST_FUNCTIONS**2) - n_random) / 2)
    beside = f" beside the {n_random:,} of {' and '.join(name for name in bases if name not in dense)}"
    raise GamError(
        f"The model needs {size:,} basis functions, and the limit is {most:,}{beside if n_random else ''}. "
        f"Simplify {max(dense, key=dense.__getitem__).removeprefix('~')}, its largest part."
    )


def refuse_groups_of_one(smooths: Sequence[Smooth], sample: Sample) -> None:
    """Where the scale is estimated, an intercept for each row is the noise over again."""
    for smooth in smooths:
        if smooth.plan.kind == SmoothKind.RANDOM_CURVES:
            n_groups = max(len(sample.levels.get(key, ())) for key in smooth.keys)
        else:
            n_groups = smooth.basis.size // len(smooth.plan.effects) if "Intercept" in smooth.plan.effects else 0
        if n_groups == sample.n_rows:
            raise DataError(
                f"{smooth.label} has a group for each row, so its variance cannot be told from the noise. Remove it."
            )
