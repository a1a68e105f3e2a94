"""Covariance, tests, predictions, effects and diagnostics. Everything here returns numbers or frames."""
