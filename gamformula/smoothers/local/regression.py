"""Local polynomial regression, as a rule for the solver.

At a target t, the fit is the intercept of a weighted polynomial in x - t. With Z that polynomial's terms at the sites,
K the window and W the sites' weights, it is e1'(Z'KWZ)^-1 Z'K times the weighted sums of the response at the sites.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
from math import prod

import numpy as np

from gamformula.arrays import Array
from gamformula.linalg.decompositions import least_squares
from gamformula.rows.source import in_threads
from gamformula.smoothers.local.layouts import Layout
from gamformula.smoothers.penalties import centre
from gamformula.smoothers.protocol import Block, Local, Penalised, Plan, Room

REFUSED = {"id": "A window has no smoothing parameter to share. Give the terms one width, or use s()."}

# Ridges on the local slopes. The larger one tames fits far from any data, which only ever serve prediction.
_RIDGE_AT_DATA, _RIDGE_ELSEWHERE = 1e-9, 1e-3
_NO_SLOPE = 1e-100  # of a window's weight: keeps Z'KWZ regular when the window holds one point
_WIDTHS_PER_DOUBLING = 8  # so 9% apart: finer steps change the error by less than half a percent
_PAIRS_PER_ROW = 8  # of a target and a site that cost as much as a row of a pass, for deciding on threads


@dataclass(frozen=True, eq=False)
class LocalRegression:
    layout: Layout
    window: Callable[[Layout, float], Array]  # the (targets, sites) weights of one of its batches, for a width
    degree: int
    describe: Callable[[float], str]

    def plan(
        self,
        name: str,
        widths: Array,
        df: float | None = None,
        room: Room = Room.FIXED,
        joint_polynomials: bool = False,
    ) -> Plan:
        """With `joint_polynomials`, its polynomial part is solved for with the parametric terms, as in R's gam."""
        layout = self.layout
        constant = np.ones(layout.basis.size)
        polynomials = layout.polynomials(max(self.degree, 1))
        local = Local(
            self, layout.find_sites, len(layout.sites), widths, polynomials, layout.flexible, df, joint_polynomials
        )

        def blocks(gram: Array, means: Array | None) -> list[Block]:
            if not joint_polynomials:
                return [local]
            return [
                Penalised.free(polynomials if means is None else centre(polynomials[:, 1:], constant, means)),
                local,
            ]

        return Plan(name, layout.basis, blocks, constant, layout.nodes, room=room)

    def matrix(self, width: float, site_weights: Array, gram: Array, anchor: float) -> Array:
        def kernel(batch: Layout) -> Array:
            return self._equivalent_kernel(batch, self.window(batch, width), site_weights, anchor)

        layout = self.layout
        work = len(layout.targets) * len(layout.sites) // _PAIRS_PER_ROW
        rule = np.concatenate(list(in_threads(kernel, layout.batches, work)))
        if layout.from_targets is None or layout.from_sites is None:
            return rule
        # From (targets, sites) to (functions, functions), by projecting each side on the spline.
        sums = layout.from_sites.shares @ (layout.from_targets.shares @ rule).T
        return self._exact_on_polynomials(layout.from_targets.solve(layout.from_sites.solve(sums).T), gram)

    def draft(self, width: float, site_weights: Array, gram: Array, anchor: float) -> Array:
        if self._coarse is None:
            return self.matrix(width, site_weights, gram, anchor)
        return self._exact_on_polynomials(self._coarse.matrix(width, gram.sum(axis=0), gram, anchor), gram)

    @cached_property
    def _coarse(self) -> LocalRegression | None:
        return None if self.layout.coarse is None else replace(self, layout=self.layout.coarse)

    def _exact_on_polynomials(self, rule: Array, gram: Array) -> Array:
        """Correct the projected rule R so that RGP = P for its polynomials P, however large the trend in the data."""
        polynomials = self._polynomials
        sums = gram @ polynomials
        rule += (polynomials - rule @ sums) @ least_squares(polynomials.T @ sums, polynomials.T)
        return rule

    def _equivalent_kernel(self, batch: Layout, window: Array, weights: Array, anchor: float) -> Array:
        """The matrix that takes weighted sums at the sites to the fits at the targets."""
        features = _features(batch, self.degree)
        weighted = [window, *(window * feature for feature in features)]
        moments = np.empty((len(window), len(weighted), len(weighted)))  # Z'KWZ for each target
        for i, each in enumerate(weighted):
            moments[:, i, 0] = moments[:, 0, i] = each @ weights
            for j in range(1, i + 1):
                moments[:, i, j] = moments[:, j, i] = (each * features[j - 1]) @ weights
        moments[:, 0, 0] += anchor
        slopes = np.arange(1, len(weighted))
        moments[:, slopes, slopes] *= 1 + np.where(batch.to_data > 0, _RIDGE_ELSEWHERE, _RIDGE_AT_DATA)
        moments[:, slopes, slopes] += _NO_SLOPE * moments[:, :1, 0]
        factors = np.linalg.solve(moments, np.eye(len(weighted))[:, :1])
        kernel = window * factors[:, 0]
        for i in range(1, len(weighted)):
            weighted[i] *= factors[:, i]
            kernel += weighted[i]
        return kernel + factors[:, 0] * (anchor / weights.sum()) if anchor else kernel

    @cached_property
    def _polynomials(self) -> Array:
        return self.layout.polynomials(self.degree)


def _features(layout: Layout, degree: int) -> list[Array]:
    """The local polynomial's terms but the constant, each as (targets, sites)."""
    if degree == 0:
        return []
    sites = np.ascontiguousarray(layout.sites.T)
    offsets = [sites[axis] - layout.targets[:, axis, None] for axis in range(len(sites))]
    return [
        prod(others, start=first)
        for order in range(1, degree + 1)
        for first, *others in combinations_with_replacement(offsets, order)
    ]


def candidate_widths(low: float, high: float) -> Array:
    """Evenly spaced in the logarithm, from `low` to the step nearest `high`."""
    n_steps = max(1, int(_WIDTHS_PER_DOUBLING * np.log2(high / low) + 0.5))
    return low * 2 ** (np.arange(n_steps + 1) / _WIDTHS_PER_DOUBLING)
