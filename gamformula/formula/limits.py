"""Limits on a formula, set well above real use, so that an absurd one is refused quickly."""

from gamformula.formula.faults import Fault, Span

MAX_LENGTH = 50_000
MAX_DEPTH = 50
MAX_TERMS = 10_000
MAX_WORK = 200_000


class Budget:
    """Counts the variables and numbers that a formula expands to, before they are made."""

    def __init__(self) -> None:
        self.left: float = MAX_WORK

    def spend(self, amount: float, span: Span) -> None:
        self.left -= amount
        if self.left < 0:
            raise Fault(f"The formula expands to more than {MAX_WORK:,} variables and numbers. Simplify it.", span)
