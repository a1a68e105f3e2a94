"""The automatic splines' scan: each one's smoothing parameter and taper, chosen together on a grid.

A taper multiplies the penalties of a spline's modes, so that the rough ones fade faster than under a cubic spline.
"""

from dataclasses import replace

import numpy as np

from gamformula.arrays import Array
from gamformula.design import Design, PenalisedBlock
from gamformula.smoothers import Penalised
from gamformula.solver.criterion import Criterion
from gamformula.solver.likelihood import WorkingModel
from gamformula.solver.spectra import Spectrum
from gamformula.solver.starts import BELOW

_DROPPED = 1e6  # times the largest factor of a kept mode: the factor of a dropped one, which keeps H + S finite
_MOST_SCANS = 10  # since two tapers can alternate for ever


class Tapers:
    """`penalties` is the design's, with the tapers applied, and `kept` marks the coefficients that none has dropped."""

    def __init__(self, design: Design) -> None:
        self._blocks = [block for block in design.penalised if block.spec.scan and block.spec.penalties.size]
        self._plain = design.penalties
        self.penalties = design.penalties.copy()
        self.kept = np.ones(len(self.penalties), bool)
        self.is_due = bool(self._blocks)
        self._n_scans = 0
        self._factors: dict[int, Array] = {}  # by a block's first coefficient, as are the spectra
        self._spectra: dict[int, Spectrum] = {}
        self._spectra_serial: int | None = None

    def scan_again(self) -> None:
        self.is_due = bool(self._blocks) and self._n_scans < _MOST_SCANS

    def scan(self, partial: WorkingModel, coefficients: Array, log_sp: Array, criterion: Criterion) -> Array:
        """Give each block its best taper with the others held, and return `log_sp` with its best parameter."""
        self._n_scans += 1
        self.is_due = False
        log_sp = log_sp.copy()
        for block in self._blocks:
            parameter = block.parameters.start
            residual = partial.partial(block.coefficients, coefficients)
            log_sp[parameter], factors = self.spectrum(block, partial).best(residual, criterion)
            self._factors[block.coefficients.start] = factors
            modes, is_kept = np.flatnonzero(self._plain[:, parameter]), np.isfinite(factors)
            factors = np.minimum(factors, _DROPPED * factors[is_kept].max())
            self.penalties[modes, parameter] = factors * self._plain[modes, parameter]
            self.kept[modes] = is_kept
        return log_sp

    def spectrum(self, block: PenalisedBlock, working: WorkingModel) -> Spectrum:
        """Remembered for as long as the weights stand."""
        if self._spectra_serial != working.serial:
            self._spectra_serial, self._spectra = working.serial, {}
        if block.coefficients.start not in self._spectra:
            self._spectra[block.coefficients.start] = Spectrum(block, working)
        return self._spectra[block.coefficients.start]

    def smoothness_covariance(
        self, working: WorkingModel, coefficients: Array, log_sp: Array, criterion: Criterion, scale: float
    ) -> list[tuple[slice, Array]]:
        """For each automatic spline, what the uncertainty in its smoothness adds to its covariance."""
        additions, working = [], working.towards_fisher()
        for block in self._blocks:
            if block.coefficients.start not in self._factors:  # the fit stopped before any scan
                continue
            own = log_sp[block.parameters]
            choices = [
                (block.coefficients, self.spectrum(block, working), own[0], self._factors[block.coefficients.start])
            ]
            if len(own) > 1:  # `select`: the line is orthogonal to the modes, so the two choices are independent
                line = _null_space(block)
                choices.append(
                    (line.coefficients, Spectrum(line, working, BELOW), own[1], np.ones(len(line.spec.penalties)))
                )
            for at, spectrum, chosen, factors in choices:
                partial = working.partial(at, coefficients)
                additions.append((at, spectrum.smoothness_covariance(partial, criterion, chosen, factors, scale)))
        return additions


def _null_space(block: PenalisedBlock) -> PenalisedBlock:
    """The leading coefficients, which only the block's second penalty shrinks, as a block of their own."""
    count = np.count_nonzero(block.spec.penalties[:, 1])
    spec = Penalised(block.spec.transform[:, :count], block.spec.penalties[:count, 1:])
    return replace(block, spec=spec, coefficients=slice(block.coefficients.start, block.coefficients.start + count))
