"""Vectors that show the trace of a matrix through its products alone."""

import numpy as np

from gamformula.arrays import Array

EXACT_UP_TO = 400  # rows, up to which every unit vector is a probe
_FEWEST = 32
_ENTRIES = EXACT_UP_TO**2  # of all the probes. An estimate's relative error goes as one over its root


def probes(size: int) -> Array:
    """Columns Z for which tr(Z'MZ) is tr(M): exactly if M is small or diagonal, and else on average (Hutchinson)."""
    return np.eye(size) if size <= EXACT_UP_TO else random_signs(size, max(_ENTRIES // size, _FEWEST))


def random_signs(size: int, count: int = _FEWEST, seed: int = 0) -> Array:
    """Scaled so that ZZ' has a diagonal of ones."""
    return (np.random.default_rng(seed).integers(0, 2, (size, count), np.int8) * 2 - 1) / np.sqrt(count)
