"""Measure and wrap text by the columns that it takes on a terminal."""

import re
import unicodedata

# A line ends after spaces if it can, or else after punctuation, or else anywhere.
_PIECES = (re.compile(r" *[^ ]+ *| +"), re.compile(r".+?(?:[:,_(\[/+]|$)"), re.compile("."))


def width_of(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_character_width, text))


def _character_width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def wrap(text: str, room: int) -> list[str]:
    """At least one line. Nothing is lost but the spaces at which lines break."""
    lines = [""]
    for piece in _pieces(text, room, 0):
        if lines[-1] and width_of((lines[-1] + piece).rstrip(" ")) > room:
            lines.append("")
        lines[-1] += piece
    return [line.rstrip(" ") for line in lines]


def _pieces(text: str, room: int, level: int) -> list[str]:
    if level == len(_PIECES) or width_of(text.rstrip(" ")) <= room:
        return [text]
    return [piece for part in _PIECES[level].findall(text) for piece in _pieces(part, room, level + 1)]
