"""Join the stages of saving and loading."""

import os
from collections.abc import Mapping
from dataclasses import replace
from io import BytesIO
from typing import Any, BinaryIO

import numpy as np

from gamformula.arrays import Array
from gamformula.errors import GamError
from gamformula.files import as_path, write_whole
from gamformula.inference.fitted import Fitted
from gamformula.storage.archive import pack, unpack
from gamformula.storage.consistency import check_model
from gamformula.storage.decoding import Decoder
from gamformula.storage.encoding import encode
from gamformula.storage.faults import Unreadable, expect
from gamformula.storage.recipe_checks import nodes_of


def save(fitted: Fitted, path: str | os.PathLike[str]) -> None:
    """Write a fit without its rows. A failure leaves any earlier file as it was."""
    for term in fitted.estimates.terms:
        if not term.linear:
            raise GamError(
                f"This model cannot be saved: {term.label} is your own code, which no file holds. Pickle it."
            )
    arrays: list[Array] = []
    content = pack(encode(_without_response(fitted.without_rows()), arrays), arrays)
    # Better to hear now than when the data are gone.
    _read(BytesIO(content), fitted.estimates.recipe.functions, "This model was not saved, as its file would not load")
    write_whole(path, content)


def read(path: str | os.PathLike[str], context: Mapping[str, Any] | None) -> Fitted:
    if not isinstance(context, Mapping | None):
        raise GamError('context must be a dict from names to functions, such as {"hinge": hinge}.')
    with as_path(path).open("rb") as stream:
        return _read(stream, context or {}, f"Cannot load {os.fspath(path)}")


def _without_response(fitted: Fitted) -> Fitted:
    """Drop what calls in the response learned: in I(y > median(y)), that is one of its values."""
    recipe = fitted.estimates.recipe
    needed = {getattr(node, "text", None) for node in nodes_of(recipe)}
    states = {text: state for text, state in recipe.states.items() if text in needed}
    return replace(fitted, estimates=replace(fitted.estimates, recipe=replace(recipe, states=states)))


def _read(stream: BinaryIO, context: Mapping[str, Any], failure: str) -> Fitted:
    try:
        document, arrays = unpack(stream)
        with np.errstate(all="ignore"):
            fitted = Decoder(arrays, context).decode(document)
            expect(isinstance(fitted, Fitted), "its outermost record")
            check_model(fitted)
    except Unreadable as fault:
        raise GamError(f"{failure}: {fault}.") from None
    except MemoryError:
        raise
    except Exception as error:  # zipfile, json, NumPy and pandas each have many ways to reject bad content
        raise GamError(f"{failure}: it is damaged ({type(error).__name__}: {error}).") from error
    return fitted
