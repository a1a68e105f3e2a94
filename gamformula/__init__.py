"""Additive models from R-style formulas."""
