"""mgcv's bases, with its coefficients, so that its smoothing parameters and criteria carry over."""
