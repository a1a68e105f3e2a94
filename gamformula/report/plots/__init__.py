"""Figures of a fit's terms and of its residuals."""

from gamformula.report.plots.residuals import plot_checks
from gamformula.report.plots.terms import plot_terms

__all__ = ["plot_checks", "plot_terms"]
