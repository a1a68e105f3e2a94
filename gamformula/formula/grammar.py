"""Tokens to a syntax tree, by precedence climbing."""

import math

from gamformula.formula.faults import MAX_DEPTH, Fault
from gamformula.formula.syntax import (
    COMPARISONS,
    INDEX,
    INFIX,
    PREFIX,
    Argument,
    Call,
    Chain,
    Literal,
    Name,
    Prefix,
    Syntax,
    children,
    tidy_number,
)
from gamformula.formula.tokens import Token, tokenize

_TOO_DEEP = f"The formula nests more than {MAX_DEPTH} levels deep. Compute part of it as a column."
_MISPLACED = {
    "~": "A formula has one ~, between the response and the terms.",
    "=": "Unexpected =. Use ~ after the response, and == to compare.",
    "[": "Indexing with [ is not supported. Select the rows or the column in the data.",
    **{word: f"Use {symbol} for {word!r}." for word, symbol in (("and", "&"), ("or", "|"), ("in", "%in%"))},
}


def read_sides(text: str) -> tuple[Syntax | None, Syntax]:
    """Return the trees of the response, if there is one, and of the right-hand side."""
    return sides_of(tokenize(text))


def sides_of(tokens: list[Token], is_constant: bool = False) -> tuple[Syntax | None, Syntax]:
    """As `read_sides`, for text that is already split, and that may be known to read no column."""
    reader = _Reader(tokens, is_constant)
    left = None
    if reader.take("~"):
        right = reader.expression()
    else:
        right = reader.expression()
        if reader.take("~"):
            left, right = right, reader.expression()
    if reader.next.kind != "end":
        raise _unexpected(reader.next)
    _check_depth((right,) if left is None else (left, right))
    return left, right


class _Reader:
    def __init__(self, tokens: list[Token], in_option: bool) -> None:
        self.tokens = tokens
        self.position = 0
        self.depth = 0
        self.in_option = in_option  # where a constant may stand, and so may be indexed

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    @property
    def symbol(self) -> str:
        token = self.tokens[self.position]
        return token.text if token.kind == "symbol" else ""

    @property
    def last_end(self) -> int:
        return self.tokens[self.position - 1].span[1]

    def advance(self) -> Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def take(self, symbol: str) -> bool:
        found = self.symbol == symbol
        self.position += found
        return found

    def expression(self, looser: int = 0) -> Syntax:
        """Read until an operator that binds no tighter than `looser`."""
        self.depth += 1
        # Brackets recurse without deepening the tree, so a printed formula can need twice its depth.
        if self.depth > 2 * MAX_DEPTH:
            raise Fault(_TOO_DEEP, self.next.span)
        start = self.next.span[0]
        node = self.operand()
        while self.in_option and self.symbol == "[":
            node = self.indexed(node, start)
        while INFIX.get(self.symbol, 0) > looser:
            node = self.chain(node, start)
        self.depth -= 1
        return node

    def chain(self, first: Syntax, start: int) -> Chain:
        precedence = INFIX[self.symbol]
        symbols: list[str] = []
        operands = [first]
        while INFIX.get(self.symbol) == precedence:
            if symbols and self.symbol in COMPARISONS:
                raise Fault("Comparisons cannot be chained. Write a < x & x < b.", self.next.span)
            symbols.append(self.advance().text)
            groups_right = symbols[-1] == "^"
            operands.append(self.expression(precedence - groups_right))
        return Chain((start, self.last_end), tuple(symbols), tuple(operands))

    def indexed(self, vector: Syntax, start: int) -> Call:
        """v[i] or v[[i]], which are the same for one position."""
        openers = [self.advance()]
        if self.symbol == "[":
            openers.append(self.advance())
        position = self.expression()
        for opener in openers:
            self.close(opener, "]")
        arguments = tuple(Argument(each.span, None, each) for each in (vector, position))
        return Call((start, self.last_end), INDEX, arguments)

    def operand(self) -> Syntax:
        token = self.advance()
        if token.kind == "name" and self.take("("):
            return _unwrap_quoting(self.call(token, ")"))
        if token.kind in ("name", "quoted"):
            return Name(token.span, token.text, token.kind == "quoted")
        if token.kind == "string":
            return Literal(token.span, token.text)
        if token.kind == "number":
            return _number(token)
        if token.text in PREFIX:
            operand = self.expression(PREFIX[token.text])
            return Prefix((token.span[0], self.last_end), token.text, operand)
        if token.text == "[":
            return self.call(token, "]")
        if token.text == "(":
            inside = self.expression()
            self.close(token, ")")
            return inside
        found = "the formula ends" if token.kind == "end" else f"found {token.text!r}"
        raise Fault(f"Expected a column, a number or a call, but {found}.", token.span)

    def call(self, head: Token, closer: str) -> Call:
        opener = self.tokens[self.position - 1]
        arguments = [] if self.symbol == closer else [self.argument(is_first=True)]
        while self.take(",") and self.symbol != closer:
            arguments.append(self.argument())
        self.close(opener, closer)
        return Call((head.span[0], self.last_end), head.text, tuple(arguments))

    def argument(self, is_first: bool = False) -> Argument:
        first = self.next
        name = None
        if first.kind == "name" and self.tokens[self.position + 1][:2] == ("symbol", "="):
            name = first.text
            self.position += 2
        was_in_option = self.in_option
        self.in_option |= name != "by" and not (is_first and name is None)
        value = self.expression()
        self.in_option = was_in_option
        return Argument((first.span[0], self.last_end), name, value)

    def close(self, opener: Token, closer: str) -> None:
        if self.next.kind == "end":
            raise Fault(f"This {opener.text} is never closed.", opener.span)
        if not self.take(closer):
            raise _unexpected(self.next)


def _number(token: Token) -> Literal:
    value = float(token.text.removesuffix("L"))
    if math.isinf(value):
        raise Fault("This number is too large.", token.span)
    return Literal(token.span, tidy_number(value))


def _unwrap_quoting(call: Call) -> Syntax:
    """Read Q("a b") as `a b`."""
    match call:
        case Call(span, "Q", (Argument(_, None, Literal(_, str(name))),)):
            return Name(span, name, quoted=True)
        case Call(span, "Q"):
            raise Fault('Q() takes one column name in quotes, as in Q("body weight").', span)
    return call


def _unexpected(token: Token) -> Fault:
    if token.text in _MISPLACED:
        return Fault(_MISPLACED[token.text], token.span)
    if token.kind == "symbol" and token.text != "(":
        return Fault(f"Unexpected {token.text!r}.", token.span)
    advice = "A column name with spaces or symbols, or that starts with a digit, needs backticks: `body weight`."
    return Fault(f"An operator or a comma is missing before {token.text!r}. {advice}", token.span)


def _check_depth(level: tuple[Syntax, ...]) -> None:
    for _ in range(MAX_DEPTH):
        level = tuple(child for node in level for child in children(node))
        if not level:
            return
    raise Fault(_TOO_DEEP, level[0].span)
