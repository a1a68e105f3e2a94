"""Save a fit to a file of JSON and arrays, and load it again."""

from gamformula.storage.saving import load, save

__all__ = ["load", "save"]
