"""Smoothers that fit a polynomial in a window around each point."""
