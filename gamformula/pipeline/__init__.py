"""From a formula and its data to a fitted model."""
