"""Save a fit to a file of JSON and arrays, and load it again."""

from gamformula.storage.saving import read, save

__all__ = ["read", "save"]
