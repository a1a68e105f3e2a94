"""The kinds of value in a document. Each writes a value as JSON, and reads it back with its type checked."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from gamformula.arrays import Array
from gamformula.errors import GamError
from gamformula.storage.faults import Unreadable, expect, require


@dataclass
class Attachments:
    """What a document refers to but does not hold: its arrays by number, and the user's functions by name."""

    arrays: dict[int, Array] = field(default_factory=dict)
    functions: Mapping[str, Any] = field(default_factory=dict)


class Codec(Protocol):
    def write(self, value: Any, attachments: Attachments) -> Any: ...

    def read(self, content: Any, attachments: Attachments, place: str) -> Any:
        """`place` is where in the document it is, for the message if it is damaged."""


@dataclass(frozen=True)
class Plain:
    type: type

    def write(self, value: Any, attachments: Attachments) -> Any:
        return self.type(value)

    def read(self, content: Any, attachments: Attachments, place: str) -> Any:
        is_vast = isinstance(content, int) and abs(content) >= 2**63
        expect(type(content) is self.type and not is_vast, place)
        return content


class Number:
    """JSON has no infinity or NaN, so those are the text "inf", "-inf" and "nan"."""

    def write(self, value: Any, attachments: Attachments) -> Any:
        return float(value) if math.isfinite(value) else str(float(value))

    def read(self, content: Any, attachments: Attachments, place: str) -> Any:
        expect(type(content) in (int, float) or content in ("nan", "inf", "-inf"), place)
        return float(content)


class StoredArray:
    def write(self, value: Any, attachments: Attachments) -> Any:
        attachments.arrays[number := len(attachments.arrays)] = value
        return {"array": number}

    def read(self, content: Any, attachments: Attachments, place: str) -> Any:
        expect(isinstance(content, dict) and [*content] == ["array"] and content["array"] in attachments.arrays, place)
        return attachments.arrays.pop(content["array"])  # each once, so that the model is no larger than its file


class Functions:
    """Code is never stored: a function leaves only the name that `context` gave it."""

    def write(self, value: Any, attachments: Attachments) -> Any:
        return list(value)

    def read(self, content: Any, attachments: Attachments, place: str) -> Any:
        names = ListOf(TEXT).read(content, attachments, place)
        for name in names:
            if not callable(attachments.functions.get(name)):
                raise Unreadable(
                    f"its formula calls {name}(), and functions are not stored. "
                    f"Give the same function again: gf.load(path, context={{{name!r}: ...}})"
                )
        return {name: attachments.functions[name] for name in names}


class Free:
    """A constant of the formula, or what a call learned: plain values, arrays and dicts, nested in tuples."""

    def write(self, value: Any, attachments: Attachments) -> Any:
        match value:
            case np.generic():
                return self.write(value.item(), attachments)
            case float() if not math.isfinite(value):
                return {"float": str(value)}
            case None | bool() | int() | float() | str():
                return value
            case tuple():
                return ListOf(self).write(value, attachments)
            case dict():
                return {"dict": DictOf(self).write(value, attachments)}
            case np.ndarray():
                return ARRAY.write(value, attachments)
        raise unsupported(value)

    def read(self, content: Any, attachments: Attachments, place: str) -> Any:
        match content:
            case list():
                return ListOf(self).read(content, attachments, place)
            case {"float": text}:
                return NUMBER.read(text, attachments, place)
            case {"dict": entries}:
                return DictOf(self).read(entries, attachments, place)
            case dict():
                return ARRAY.read(content, attachments, place)
        return content


@dataclass(frozen=True)
class OrNull:
    codec: Codec

    def write(self, value: Any, attachments: Attachments) -> Any:
        return None if value is None else self.codec.write(value, attachments)

    def read(self, content: Any, attachments: Attachments, place: str) -> Any:
        return None if content is None else self.codec.read(content, attachments, place)


@dataclass(frozen=True)
class ListOf:
    codec: Codec

    def write(self, value: Any, attachments: Attachments) -> Any:
        return [self.codec.write(each, attachments) for each in value]

    def read(self, content: Any, attachments: Attachments, place: str) -> Any:
        expect(isinstance(content, list), place)
        return tuple(self.codec.read(each, attachments, place) for each in content)


@dataclass(frozen=True)
class DictOf:
    codec: Codec

    def write(self, value: Any, attachments: Attachments) -> Any:
        return {key: self.codec.write(each, attachments) for key, each in value.items()}

    def read(self, content: Any, attachments: Attachments, place: str) -> Any:
        expect(isinstance(content, dict), place)
        return {key: self.codec.read(each, attachments, place) for key, each in content.items()}


@dataclass(frozen=True)
class Converted:
    """A value that is stored as another."""

    codec: Codec
    to_stored: Callable[[Any], Any]
    from_stored: Callable[[Any], Any]

    def write(self, value: Any, attachments: Attachments) -> Any:
        return self.codec.write(self.to_stored(value), attachments)

    def read(self, content: Any, attachments: Attachments, place: str) -> Any:
        return self.from_stored(self.codec.read(content, attachments, place))


@dataclass(frozen=True)
class Field:
    """An entry whose attribute has another name, or that files from before it was added do not have."""

    codec: Codec
    attribute: str | None = None
    optional: bool = False


class Section:
    """A JSON object that holds some of an object's attributes. It reads as a dict of them, a nested section's too."""

    def __init__(self, **entries: Codec | Field) -> None:
        self._entries = {key: each if isinstance(each, Field) else Field(each) for key, each in entries.items()}

    def write(self, value: Any, attachments: Attachments) -> Any:
        return {
            key: each.codec.write(value if _is_section(each) else getattr(value, each.attribute or key), attachments)
            for key, each in self._entries.items()
        }

    def read(self, content: Any, attachments: Attachments, place: str) -> dict[str, Any]:
        expect(isinstance(content, dict), place)
        for key in content.keys() - self._entries.keys():
            raise Unreadable(f"it has an entry {key!r} that this release does not know. Upgrade gamformula")
        attributes: dict[str, Any] = {}
        for key, each in self._entries.items():
            inner = f"{place}.{key}".removeprefix(".")
            expect(key in content or each.optional, inner)
            if key in content:
                value = each.codec.read(content[key], attachments, inner)
                attributes |= value if _is_section(each) else {each.attribute or key: value}
        return attributes


class SingleSection(Section):
    """A section in a list, of which this release has one."""

    def write(self, value: Any, attachments: Attachments) -> Any:
        return [super().write(value, attachments)]

    def read(self, content: Any, attachments: Attachments, place: str) -> dict[str, Any]:
        expect(isinstance(content, list) and content, place)
        require(len(content) == 1, f"it has several {place}, and this release reads one. Upgrade gamformula")
        return super().read(content[0], attachments, place)


class Record:
    """An object of one class."""

    def __init__(self, type: type, /, **entries: Codec | Field) -> None:
        self.type = type
        self._section = Section(**entries)

    def write(self, value: Any, attachments: Attachments) -> Any:
        return self._section.write(value, attachments)

    def read(self, content: Any, attachments: Attachments, place: str) -> Any:
        return self.type(**self._section.read(content, attachments, place))


class OneOf:
    """An object of one of several classes, which its entry "kind" names. Records that nest it are `add`ed later."""

    def __init__(self, **kinds: Record) -> None:
        self.kinds = kinds

    def add(self, **kinds: Record) -> None:
        self.kinds |= kinds

    def write(self, value: Any, attachments: Attachments) -> Any:
        for kind, record in self.kinds.items():
            if type(value) is record.type:
                return {"kind": kind, **record.write(value, attachments)}
        raise unsupported(value)

    def read(self, content: Any, attachments: Attachments, place: str) -> Any:
        expect(isinstance(content, dict) and isinstance(content.get("kind"), str), place)
        entries = dict(content)
        kind = entries.pop("kind")
        require(kind in self.kinds, f"it holds the unknown kind {kind!r}. Upgrade gamformula")
        return self.kinds[kind].read(entries, attachments, place)


def unsupported(value: Any) -> GamError:
    return GamError(f"This model cannot be saved: the format has no place for its {type(value).__name__}. Pickle it.")


def _is_section(entry: Field) -> bool:
    return isinstance(entry.codec, Section)


TEXT, INTEGER, FLAG = Plain(str), Plain(int), Plain(bool)
NUMBER, ARRAY, FREE = Number(), StoredArray(), Free()
