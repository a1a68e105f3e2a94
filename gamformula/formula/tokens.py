"""Split formula text into tokens."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gamformula.formula.faults import Fault, Span

# \w leaves out combining marks, which accented, Indic and Thai names need.
NAME = r"(?![0-9]|\.[0-9])[\w.\u0300-\u036f\u0900-\u0eff]+"

_TOKEN = re.compile(
    rf"""(?P<space>\s+|\#[^\n]*)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(?:(?:splines|stats|base)::)?(?P<name>{NAME})(?!::|[\w.])
    |(?P<quoted>`(?:[^`\\]|\\.)*`)
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<refused>(?:{NAME})?::|&&|//|\|>|%(?!in%|%|/%)(?:[^%\s]*%)?)
    |(?P<symbol>%in%|\|\||%%|%/%|\*\*|[<>=!]=|[-+*/^:~(),=<>!&|\[\]])
    |(?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)

_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", '"': '"', "'": "'", "`": "`"}
_ADVICE = {
    "$": "Name the column alone, as in x rather than data$x.",
    "&&": "Use &.",
    "//": "Use %/%.",
    "%": "Use %% for a remainder, or backticks around a column name.",
    "{": "Use I(...) for arithmetic.",
    "|>": "Write nested calls.",
    **dict.fromkeys("“”‘’", "Use plain quotes."),
    **dict.fromkeys("−–—", "Use a plain minus sign."),
    **dict.fromkeys("∼˜", "Use a plain ~."),
}


class Token(NamedTuple):
    kind: str
    text: str
    span: Span


def tokenize(text: str) -> list[Token]:
    """Return the tokens of `text`, closed by one of kind "end"."""
    return checked(scan(text))


def scan(text: str) -> Iterator[Token]:
    """Yield the tokens as they are written, with those that no formula may hold."""
    for match in _TOKEN.finditer(text):
        kind = str(match.lastgroup)
        if kind != "space":
            yield Token(kind, match[kind], match.span())


def checked(scanned: Iterable[Token]) -> list[Token]:
    """Return scanned tokens ready for the grammar, closed by one of kind "end"."""
    tokens = []
    for kind, word, span in scanned:
        if kind in ("refused", "other"):
            raise Fault(_refusal(word), span)
        if kind in ("quoted", "string"):
            word = _unquote(word, span)
        elif word == "**":
            word = "^"
        tokens.append(Token(kind, word, span))
    end = tokens[-1].span[1] if tokens else 0
    return [*tokens, Token("end", "", (end, end + 1))]


def _unquote(word: str, span: Span) -> str:
    def unescape(match: re.Match[str]) -> str:
        if match[1] not in _ESCAPES:
            raise Fault(f"Unknown escape {match[0]}. Write the character itself, or \\\\ for a backslash.", span)
        return _ESCAPES[match[1]]

    return re.sub(r"\\(.)", unescape, word[1:-1], flags=re.DOTALL)


def _refusal(word: str) -> str:
    if word in "`'\"":
        return f"This {word} is never closed."
    if word.endswith("::"):
        return f"The prefix {word} is not supported. Leave it out; dialect= chooses between mgcv and gam."
    return f"{word!r} is not supported. {_ADVICE.get(word, 'If it is part of a column name, use backticks.')}"
