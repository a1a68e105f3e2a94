"""Expand the right-hand side of a formula into its terms, offsets and intercept."""

from collections.abc import Iterable, Iterator

from gamformula.formula.crossing import Product, cross, raise_to
from gamformula.formula.expressions import Resolver
from gamformula.formula.faults import MAX_TERMS, Fault
from gamformula.formula.random_terms import read_random
from gamformula.formula.smooths import read_smooth
from gamformula.formula.syntax import Argument, Call, Chain, Literal, Name, Prefix, Syntax, show
from gamformula.formula.terms import Column, Expression, Formula, ParametricTerm, RandomTerm, SmoothTerm

# A term as first written, under a key that ignores the order of its variables.
Terms = dict[frozenset[str] | SmoothTerm, Product | SmoothTerm]


class Expansion:
    """One walk over a right-hand side."""

    def __init__(self, resolver: Resolver, response: Expression | None, right: Syntax) -> None:
        self.resolver = resolver
        self.response = response
        self.right = right
        self.intercept = True
        self.offsets: dict[Expression, None] = {}
        self.variables: dict[str, Expression] = {}
        self.linear: set[str] = set()
        self.written: set[str] = set()  # the columns that are named, and not only brought in by the dot
        self.dot: list[Product] | None = None

    def formula(self) -> Formula:
        found = self._sum(self.right, outermost=True)
        smooths = [term for term in found if isinstance(term, SmoothTerm)]
        smoothed = {each.text for term in smooths if not isinstance(term, RandomTerm) for each in term.variables}
        groups = [each for term in smooths if isinstance(term, RandomTerm) for each in term.groups]
        smoothed |= {column for group in groups for column in group.columns}
        # In y ~ . + s(x), the smooth takes the place of the line that the dot gave x.
        replaced = {(text,) for text in smoothed - self.written}
        terms = tuple(self._finished(term) for term in found.values() if term not in replaced)
        return Formula(self.response, self.intercept, terms, tuple(self.offsets), tuple(self.variables))

    def _finished(self, term: Product | SmoothTerm) -> ParametricTerm | SmoothTerm:
        if isinstance(term, SmoothTerm):
            finished: ParametricTerm | SmoothTerm = term
        else:
            linear = tuple(text for text in term if text in self.linear)
            finished = ParametricTerm(tuple(self.variables[text] for text in term), linear)
        if self.response in finished.variables:
            raise Fault(f"The response {self.response} cannot also be a predictor, in {finished}.", self.right.span)
        return finished

    def _sum(self, node: Syntax, outermost: bool) -> Terms:
        """Add and remove terms. Only the outermost sum may hold smooths, offsets and the intercept."""
        terms: Terms = {}
        for adds, part in _signed_parts(node):
            if outermost and isinstance(part, Literal) and part.value in (0, 1):
                self.intercept = adds == bool(part.value)
            elif outermost and adds and isinstance(part, Call) and part.function == "offset":
                self.offsets[self.resolver.expression(_only_argument(part))] = None
            elif adds:
                for key, term in self._terms(part, outermost).items():
                    terms.setdefault(key, term)
            else:
                self._remove(terms, part, outermost)
            if len(terms) > MAX_TERMS:
                raise Fault(f"The formula expands to more than {MAX_TERMS:,} terms. Simplify it.", part.span)
        return terms

    def _remove(self, terms: Terms, part: Syntax, outermost: bool) -> None:
        intercept = self.intercept
        offsets = len(self.offsets)
        unwanted = self._terms(part, outermost)
        if (intercept, offsets) != (self.intercept, len(self.offsets)):
            raise Fault("Remove the intercept with a - 1 of its own, and negate an offset inside it.", part.span)
        removed = [terms.pop(key) for key in unwanted if key in terms]
        if not removed and not (self.dot is not None and all(map(self._is_plain_column, unwanted.values()))):
            advice = "For arithmetic, use I(a - b)."
            raise Fault(f"{show(part)} is not among the terms before it, so it cannot be removed. {advice}", part.span)

    def _is_plain_column(self, term: Product | SmoothTerm) -> bool:
        return isinstance(term, tuple) and len(term) == 1 and isinstance(self.variables[term[0]].node, Column)

    def _terms(self, node: Syntax, outermost: bool) -> Terms:
        match node:
            case Chain(_, ("+" | "-", *_)) | Prefix(_, "+" | "-"):
                return self._sum(node, outermost)
            case Chain(_, ("*" | "/" | ":" | "%in%", *_)) if set(node.symbols) <= {"*", "/", ":", "%in%"}:
                return _keyed(self._crossed(node))
            case Chain(_, ("^",)):
                return _keyed(self._power(node))
            case Chain(_, ("|" | "||", *_)) if outermost:
                return {term: term for term in read_random(node, self.resolver, self._effects)}
            case Name(_, ".", False):
                return _keyed(self._other_columns(node))
            case Call(_, function) if function in self.resolver.signatures and outermost:
                smooth = read_smooth(node, self.resolver)
                return {smooth: smooth}
            case Call(_, function) if function not in self.resolver.signatures and function != "offset":
                return _keyed([self._written(node)])
            case Name():
                return _keyed([self._written(node)])
        raise Fault(_not_a_term(node), node.span)

    def _effects(self, left: Syntax) -> Formula:
        return Expansion(self.resolver, self.response, left).formula()

    def _written(self, node: Syntax) -> Product:
        product = self._variable(node)
        self.written.update(product)
        return product

    def _variable(self, node: Syntax) -> Product:
        is_linear = isinstance(node, Call) and node.function == "lin"
        variable = self.resolver.expression(_only_argument(node) if isinstance(node, Call) and is_linear else node)
        self.variables.setdefault(variable.text, variable)
        if is_linear:
            self.linear.add(variable.text)
        return (variable.text,)

    def _products(self, node: Syntax) -> list[Product]:
        products = [term for term in self._terms(node, outermost=False).values() if isinstance(term, tuple)]
        if not products:
            raise Fault("No terms are left here to cross.", node.span)
        return products

    def _crossed(self, chain: Chain) -> list[Product]:
        products = self._products(chain.operands[0])
        for symbol, operand in zip(chain.symbols, chain.operands[1:], strict=True):
            others = self._products(operand)
            if len(products) == 1 and products == others:
                raise Fault(
                    f"A term crossed with itself is unchanged. For a square, use I({show(operand)}^2).", chain.span
                )
            products = cross(symbol, products, others, self.resolver.budget, chain.span)
        return products

    def _power(self, chain: Chain) -> list[Product]:
        base = self._products(chain.operands[0])
        exponent = chain.operands[1]
        if len(base) == 1:
            raise Fault(f"Outside I(), ^ crosses terms and would do nothing here. Use I({show(chain)}).", chain.span)
        power = self.resolver.constants.fold(exponent)
        if type(power) is not int or power < 1:
            raise Fault("Terms can only be raised to a positive whole number. For arithmetic, use I().", exponent.span)
        return raise_to(base, power, self.resolver.budget, chain.span)

    def _other_columns(self, node: Name) -> list[Product]:
        columns = self.resolver.columns
        if columns is None:
            raise Fault("The . stands for the other columns of the data, so it needs the data.", node.span)
        self.resolver.budget.spend(len(columns), node.span)
        if self.dot is None:
            taken = self.response.columns if self.response else ()
            self.dot = [self._variable(Name(node.span, name, quoted=True)) for name in columns if name not in taken]
        return self.dot


def _signed_parts(node: Syntax) -> Iterator[tuple[bool, Syntax]]:
    """Yield each part of a sum, and whether it is added."""
    parts: Iterable[tuple[str, Syntax]] = [("+", node)]
    if isinstance(node, Chain) and node.symbols[0] in ("+", "-"):
        parts = zip(("+", *node.symbols), node.operands, strict=True)
    for symbol, part in parts:
        adds = symbol == "+"
        while isinstance(part, Prefix) and part.symbol != "!":
            adds = adds if part.symbol == "+" else not adds
            part = part.operand
        yield adds, part


def _keyed(products: Iterable[Product]) -> Terms:
    return {frozenset(product): product for product in products}


def _only_argument(call: Call) -> Syntax:
    match call.arguments:
        case (Argument(_, None, value),):
            return value
    raise Fault(f"{call.function}() takes one variable and no options.", call.span)


def _not_a_term(node: Syntax) -> str:
    match node:
        case Call(_, "offset"):
            return "An offset can only be added, as a term of its own. To subtract one, use offset(-x)."
        case Call(_, function):
            advice = (
                f"Use {function}(x, by=g) for a curve per level or a varying slope, or {function}(x, z) for a surface."
            )
            return f"A smooth cannot be part of an interaction. {advice}"
        case Chain(_, ("|" | "||", *_)):
            return (
                'A random effect cannot be part of an interaction. Write its slope as (x | g). For "or", use I(a | b).'
            )
        case Literal(_, str()):
            return "Text in quotes is not a term. Name a column without quotes, or in backticks."
        case Literal():
            return "The only numbers among terms are a lone 0 or 1, for the intercept. For arithmetic, use I()."
    return f"This is not a term. To compute it, use I({show(node)})."
