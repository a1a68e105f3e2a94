"""The parsed formula: frozen objects that describe a model and hold no data."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Column:
    name: str


@dataclass(frozen=True)
class Constant:
    """A bool, number or string, None for a missing value, or a tuple of these."""

    value: Any


@dataclass(frozen=True)
class Operation:
    """Operators applied from left to right; a prefix operator has as many symbols as operands, one."""

    text: str
    symbols: tuple[str, ...]
    operands: tuple[Node, ...]


@dataclass(frozen=True)
class Transform:
    """A built-in function, by its main name, with its options checked."""

    text: str
    function: str
    operands: tuple[Node, ...]
    options: tuple[tuple[str, Any], ...] = ()


@dataclass(frozen=True)
class ContextCall:
    """A call of a function from `context`. `keywords` has a name, or None, for each operand."""

    text: str
    function: str
    operands: tuple[Node, ...]
    keywords: tuple[str | None, ...]


Node = Column | Constant | Operation | Transform | ContextCall


def walk(node: Node) -> Iterator[Node]:
    """Yield `node` and everything below it."""
    yield node
    if not isinstance(node, Column | Constant):
        for operand in node.operands:
            yield from walk(operand)


@dataclass(frozen=True, repr=False)
class Expression:
    """One variable: a column, or something computed from columns.

    `text` is the key of its values, and `source` the same thing as a formula spells it, with any backticks.
    """

    text: str
    node: Node
    source: str = field(compare=False)

    @property
    def columns(self) -> frozenset[str]:
        return frozenset(node.name for node in walk(self.node) if isinstance(node, Column))

    def __str__(self) -> str:
        return self.source

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"


@dataclass(frozen=True, eq=False, repr=False)
class ParametricTerm:
    """A variable or an interaction. `linear` has the texts of the variables written in lin(), which must be numbers."""

    variables: tuple[Expression, ...]
    linear: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return ":".join(map(self.label_of, self.variables))

    def label_of(self, variable: Expression) -> str:
        return f"lin({variable})" if variable.text in self.linear else variable.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ParametricTerm) and set(self.variables) == set(other.variables)

    def __hash__(self) -> int:
        return hash(frozenset(self.variables))

    def __str__(self) -> str:
        return ":".join(f"lin({each})" if each.text in self.linear else str(each) for each in self.variables)

    def __repr__(self) -> str:
        return f"ParametricTerm({self.label!r})"


@dataclass(frozen=True, eq=False, repr=False)
class SmoothTerm:
    """A call of a smoother. `options` has only what was written, in that order."""

    label: str
    function: str
    variables: tuple[Expression, ...]
    by: Expression | None = None
    options: tuple[tuple[str, object], ...] = ()

    def option(self, name: str, default: Any = None) -> Any:
        return dict(self.options).get(name, default)

    def _identity(self) -> tuple[object, ...]:
        return self.function, self.variables, self.by, frozenset(self.options)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SmoothTerm) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __str__(self) -> str:
        return self.label

    def __repr__(self) -> str:
        return f"SmoothTerm({self.label!r})"


@dataclass(frozen=True, eq=False, repr=False)
class RandomTerm(SmoothTerm):
    """Random effects in lme4's spelling. Its `variables` are the slopes', and then the grouping factors."""

    intercept: bool = True
    slopes: tuple[ParametricTerm, ...] = ()
    n_groups: int = 1

    @property
    def groups(self) -> tuple[Expression, ...]:
        return self.variables[-self.n_groups :]

    def _identity(self) -> tuple[object, ...]:
        return self.intercept, frozenset(self.slopes), frozenset(self.groups)

    def __repr__(self) -> str:
        return f"RandomTerm({self.label!r})"


@dataclass(frozen=True, repr=False)
class Formula:
    """A model's response and terms. Iterating goes over the terms.

    `mentioned` lists the parametric variables by first mention, which in R orders the columns of an interaction.
    """

    response: Expression | None
    intercept: bool
    terms: tuple[ParametricTerm | SmoothTerm, ...]
    offsets: tuple[Expression, ...] = ()
    mentioned: tuple[str, ...] = field(default=(), compare=False)

    def __iter__(self) -> Iterator[ParametricTerm | SmoothTerm]:
        return iter(self.terms)

    def __len__(self) -> int:
        return len(self.terms)

    def __getitem__(self, position: int) -> ParametricTerm | SmoothTerm:
        return self.terms[position]

    def __str__(self) -> str:
        parts = [*([] if self.intercept else ["0"]), *map(str, self.terms), *(f"offset({x})" for x in self.offsets)]
        return f"{self.response or ''} ~ {' + '.join(parts) or '1'}".lstrip()

    def __repr__(self) -> str:
        return f"Formula({str(self)!r})"
