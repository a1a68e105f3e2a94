"""The values of a call's arguments, as formulas, expressions or constants."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from gamformula.calls.functions import RFunction
from gamformula.calls.passages import Passage
from gamformula.formula.constants import Constants
from gamformula.formula.faults import Fault, Span
from gamformula.formula.grammar import sides_of
from gamformula.formula.signatures import Option
from gamformula.formula.syntax import Name, Syntax, show
from gamformula.formula.tokens import Token, checked

# Prefixes that mean nothing more than the bare name. In a formula gam:: does, so it stays part of the name.
_PACKAGES = ("mgcv::", "scam::", "gamm4::", "nlme::", "lme4::")
_FLAG = Option("TRUE or FALSE", lambda value: value in (0, 1))


@dataclass
class Arguments:
    """One call, while it is being read."""

    function: RFunction
    given: Mapping[str, Passage]
    constants: Constants
    cautions: list[str] = field(default_factory=list)
    frame: str | None = None  # R's name for the data, as in d$x

    def __post_init__(self) -> None:
        match self.given["data"].words if "data" in self.given else ():
            case (name,) if name not in (".", "_"):
                self.frame = name

    def constant(self, name: str, option: Option, default: Any = None) -> Any:
        if name not in self.given:
            return default
        value = self.fold(self.given[name])
        if value is not None and not option.accepts(value):
            raise Fault(f"{name} must be {option.expected}, not {value!r:.80}.", self.given[name].span)
        return default if value is None else value

    def flag(self, name: str, default: bool) -> bool:
        return bool(self.constant(name, _FLAG, default))

    def text(self, name: str) -> str:
        """For an argument that has a parser of its own."""
        tokens = list(self._plain_names(self.given[name].tokens))
        rest = (" " * (token.span[0] > before.span[1]) + token.text for before, token in pairwise(tokens))
        return tokens[0].text + "".join(rest)

    def fold(self, passage: Passage) -> Any:
        return self.constants.fold(self.expression(passage, is_constant=True))

    def expression(self, passage: Passage, is_constant: bool = False) -> Syntax:
        if passage.is_formula:
            raise Fault("A value is needed here, not a formula. Check the order of the arguments.", passage.span)
        return self._parsed(passage, is_constant)[1]

    def sides(self, passage: Passage) -> tuple[Syntax | None, Syntax]:
        """Of a formula, which may also be text, or be in as.formula()."""
        call = passage.as_call()
        if call and call.function in ("as.formula", "formula", "(") and call.arguments:
            return self.sides(call.arguments[0].value)
        if call and call.function == "list":
            raise Fault("A list of formulas, for several linear predictors, is not supported.", call.head)
        if not passage.is_formula:
            if len(passage.tokens) == 1 and passage.tokens[0].kind == "name":
                self._require_in_context(passage)
            text = self.fold(passage)
            if not (isinstance(text, str) and Passage.of(text, passage.span).is_formula):
                raise Fault("A formula is needed here, with a ~ in it.", passage.span)
            passage = Passage.of(text, passage.span)
        return self._parsed(passage)

    def _require_in_context(self, name: Passage) -> None:
        if name.words[0] not in self.constants.context:
            advice = f'Write the formula in its place, or pass its text: context={{"{name.words[0]}": "y ~ s(x)"}}.'
            raise Fault(f"{name.words[0]} is a variable in R. {advice}", name.span)

    def _parsed(self, passage: Passage, is_constant: bool = False) -> tuple[Syntax | None, Syntax]:
        if not passage.tokens:
            raise Fault("A value is missing here.", passage.span)
        return sides_of(checked(self._plain_names(passage.tokens)), is_constant)

    def _plain_names(self, tokens: tuple[Token, ...]) -> Iterator[Token]:
        """Without packages' prefixes, and with x for d$x, d[["x"]] and d[, "x"]."""
        position = 0
        while position < len(tokens):
            token, length = tokens[position], 1
            match tokens[position : position + 6]:
                case (Token(_, prefix), Token("name") as token, *_) if prefix in _PACKAGES:
                    length = 2
                case (Token(_, "gam::"), Token("name", name, (_, end)), *_):
                    token, length = Token("name", f"gam::{name}", (tokens[position].span[0], end)), 2
                case (Token("name") as owner, Token(_, "$"), Token("name" | "quoted" | "string") as column, *_):
                    token, length = self._column(owner, column), 3
                case (
                    Token("name") as owner,
                    Token(_, "["),
                    Token(_, "["),
                    Token("string") as column,
                    Token(_, "]"),
                    _,
                ):
                    token, length = self._column(owner, column), 6
                case (
                    Token("name") as owner,
                    Token(_, "["),
                    Token(_, ","),
                    Token("string") as column,
                    Token(_, "]"),
                    *_,
                ):
                    token, length = self._column(owner, column), 5
                case _:
                    token = tokens[position]
            yield token
            position += length

    def _column(self, owner: Token, column: Token) -> Token:
        span: Span = owner.span[0], column.span[1]
        self.frame = self.frame or owner.text
        if owner.text not in (self.frame, ".", ".data"):
            advice = f"Write {column.text} alone, and make it a column of the data or an entry of context=."
            raise Fault(f"This is from {owner.text}, but the data are {self.frame}. {advice}", span)
        name = show(Name(span, checked([column])[0].text, quoted=True))
        return Token("quoted" if name.startswith("`") else "name", name, span)
