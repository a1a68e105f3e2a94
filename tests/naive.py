"""Backfitting as the textbooks give it: one dense smoother matrix per term, built row by row."""

import numpy as np
from scipy.optimize import brentq

KERNELS = {
    "gaussian": lambda u: np.exp(-(u**2) / 2),
    "epanechnikov": lambda u: np.maximum(1 - u**2, 0),
    "tricube": lambda u: np.maximum(1 - u**3, 0) ** 3,
    "uniform": lambda u: 1.0 * (u <= 1 + 1e-9),
}


def _points(x):
    return np.column_stack(x) if isinstance(x, tuple) else np.asarray(x)[:, None]


def _polynomials(offsets, degree):
    columns = [np.ones(len(offsets)), *(offsets.T if degree else ())]
    if degree == 2:
        columns += [a * b for i, a in enumerate(offsets.T) for b in offsets.T[i:]]
    return np.column_stack(columns)


def _local(points, window, weights, degree, targets=None):
    rows = []
    for target in points if targets is None else targets:
        root = np.sqrt(window(np.linalg.norm(points - target, axis=1), target) * weights)
        rows.append(np.linalg.pinv(_polynomials(points - target, degree) * root[:, None])[0] * root)
    return np.array(rows)


def projection(columns, weights):
    return columns @ np.linalg.solve(columns.T @ (columns * weights[:, None]), columns.T * weights)


def linear(x, weights):
    return projection(_polynomials(_points(x), 1), weights)


def kernel(x, weights, bw, degree=1, shape="gaussian", at=None):
    targets = None if at is None else _points(at) / bw
    return _local(_points(x) / bw, lambda distances, _: KERNELS[shape](distances), weights, degree, targets)


def knn(x, weights, k):
    points = _points(x) / _points(x).std(axis=0)
    return _local(points, lambda distances, _: distances <= np.sort(distances)[k - 1] * (1 + 1e-9), weights, 0)


def loess(x, weights, span, degree=1):
    """The loess fit beyond its polynomial, plus that polynomial by least squares."""
    points = _points(x) / _points(x).std(axis=0)
    distinct = np.unique(points, axis=0)

    def window(distances, target):
        radius = np.sort(np.linalg.norm(distinct - target, axis=1))[int(span * len(distinct) + 1e-5) - 1]
        return KERNELS["tricube"](distances / radius)

    polynomial = projection(_polynomials(points, degree), weights)
    return polynomial + (np.eye(len(points)) - polynomial) @ _local(points, window, weights, degree)


def spline(x, weights, df):
    """The cubic smoothing spline with a knot at every distinct value (Green and Silverman 1994, 2.1)."""
    knots, which = np.unique(x, return_inverse=True)
    gaps, inner = np.diff(knots), np.arange(len(knots) - 2)
    second = np.zeros((len(knots), len(inner)))
    second[inner, inner], second[inner + 2, inner] = 1 / gaps[:-1], 1 / gaps[1:]
    second[inner + 1, inner] = -1 / gaps[:-1] - 1 / gaps[1:]
    bands = np.diag((gaps[:-1] + gaps[1:]) / 3) + np.diag(gaps[1:-1] / 6, 1) + np.diag(gaps[1:-1] / 6, -1)
    incidence, totals = np.eye(len(knots))[which], np.bincount(which, weights)
    scaled = second / totals[:, None]

    def at_knots(log_sp):  # Reinsch's form
        return np.eye(len(knots)) - scaled @ np.linalg.solve(bands / np.exp(log_sp) + second.T @ scaled, second.T)

    smoother = at_knots(brentq(lambda log_sp: np.trace(at_knots(log_sp)) - 1 - df, -20, 20, xtol=1e-6))
    return incidence @ (smoother / totals) @ incidence.T * weights


def backfit(smoothers, response, weights, tolerance=1e-9):
    """The terms' fits, the whole fit, and the number of cycles. The identity as `response` gives the operators."""
    fits = [np.zeros(response.shape) for _ in smoothers]
    for cycle in range(1, 20_000):
        level, change = np.average(response - sum(fits), axis=0, weights=weights), 0
        for index, smoother in enumerate(smoothers):
            new = smoother @ (response - level - sum(fits) + fits[index])
            new -= new.mean(axis=0)
            change, fits[index] = max(change, np.abs(new - fits[index]).max()), new
        if change < tolerance:
            return fits, np.average(response - sum(fits), axis=0, weights=weights) + sum(fits), cycle
    raise AssertionError("plain backfitting did not converge")
