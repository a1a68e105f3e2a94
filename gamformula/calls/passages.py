"""Stretches of R code, taken apart by their brackets alone, so that what we have no use for may be any R at all."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gamformula.formula.faults import MAX_DEPTH, Fault, Span
from gamformula.formula.signatures import match_usage
from gamformula.formula.syntax import Argument, Call, Name
from gamformula.formula.tokens import Token, checked, scan

_CLOSERS = {"(": ")", "[": "]", "{": "}"}


@dataclass(frozen=True)
class Passage:
    """Scanned tokens whose brackets are balanced."""

    tokens: tuple[Token, ...]
    span: Span

    @classmethod
    def of(cls, text: str, span: Span | None = None) -> Passage:
        """Text that was itself a value in the call has the `span` of that value throughout."""
        tokens = tuple(token._replace(span=span or token.span) for token in scan(text))
        _check_brackets(tokens)
        return cls(tokens, span or (0, len(text)))

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(token.text for token in self.tokens)

    def part(self, start: int, stop: int | None = None) -> Passage:
        tokens = self.tokens[start:stop]
        return Passage(tokens, (tokens[0].span[0], tokens[-1].span[1]) if tokens else self.span)

    def outermost(self) -> Iterator[tuple[int, str]]:
        """Yield the position and text of each token that is outside all brackets. An opening bracket is."""
        depth = 0
        for position, token in enumerate(self.tokens):
            if not depth:
                yield position, token.text
            depth += (token.text in _CLOSERS) - (token.text in _CLOSERS.values())

    @property
    def is_formula(self) -> bool:
        return any(word == "~" for _, word in self.outermost())

    def as_call(self) -> RCall | None:
        """The call that this is, if it is one and no more. Plain brackets are a call of "("."""
        outside = [self.tokens[position] for position, _ in self.outermost()]
        package = outside.pop(0).text.removesuffix("::") if outside and outside[0].text.endswith("::") else None
        match outside:
            case [Token(_, "(", span)] if package is None:
                function, opener = "(", 0
            case [Token("name" | "string" as kind, word, span), Token(_, "(")]:  # R lets a function's name be quoted
                function, opener = word if kind == "name" else word[1:-1], 1 if package is None else 2
            case _:
                return None
        return RCall(package, function, span, tuple(self.part(opener + 1, -1)._arguments()))

    def _arguments(self) -> Iterator[RArgument]:
        commas = [position for position, word in self.outermost() if word == ","]
        for start, stop in zip([-1, *commas], [*commas, len(self.tokens)], strict=True):
            whole = self.part(start + 1, stop)
            match whole.tokens:
                case (Token("name" | "quoted" | "string") as name, Token(_, "="), *_):
                    yield RArgument(checked([name])[0].text, whole.part(2), whole.span)
                case _ if whole.tokens or stop < len(self.tokens):  # an empty argument still takes its place
                    yield RArgument(None, whole, whole.span)


class RArgument(NamedTuple):
    name: str | None
    value: Passage
    span: Span


class RCall(NamedTuple):
    package: str | None
    function: str
    head: Span
    arguments: tuple[RArgument, ...]

    def matched(self, usage: Sequence[str], supported: Collection[str] | None = None) -> dict[str, Passage]:
        """The arguments by their full names, as R matches them to `usage`. An empty or NULL one is not given."""
        # The matching only needs each argument's name, so its value is a stand-in that says which one it is.
        stand_ins = tuple(
            Argument(each.span, each.name, Name(each.span, str(position)))
            for position, each in enumerate(self.arguments)
        )
        call = Call(self.head, self.function, stand_ins)
        matched = match_usage(call, stand_ins, usage, usage if supported is None else supported)
        values = {each.value: argument.value for each, argument in zip(stand_ins, self.arguments, strict=True)}
        given = {name: values[each.value] for name, each in matched.items()}
        return {name: value for name, value in given.items() if value.words not in ((), ("NULL",))}


def _check_brackets(tokens: Sequence[Token]) -> None:
    opened: list[Token] = []
    for token in tokens:
        if token.text in _CLOSERS:
            opened.append(token)
            if len(opened) > MAX_DEPTH:
                raise Fault(f"The call nests more than {MAX_DEPTH} brackets deep. Simplify it.", token.span)
        elif token.text in _CLOSERS.values():
            if not opened or _CLOSERS[opened.pop().text] != token.text:
                raise Fault(f"This {token.text} closes nothing. Check the brackets.", token.span)
        elif token.kind == "other" and token.text in "`'\"":
            checked([token])
    if opened:
        raise Fault(f"This {opened[-1].text} is never closed. Paste the whole call.", opened[-1].span)
