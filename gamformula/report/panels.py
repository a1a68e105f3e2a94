"""Fit a table to a page's width, by narrowing its text and, failing that, by splitting its columns."""

from collections.abc import Sequence
from typing import NamedTuple

from gamformula.report.table import Number, Table
from gamformula.report.wrapping import width_of

_SQUEEZES = ((2, 16), (1, 16), (1, 11))  # the gap between columns, and the least that text is narrowed to


class Panel(NamedTuple):
    """Some columns of a table, with their widths in characters."""

    table: Table
    widths: list[int]
    gap: int

    @property
    def width(self) -> int:
        return self.room(range(len(self.widths)))

    def room(self, columns: range) -> int:
        return sum(self.widths[place] + self.gap for place in columns) - self.gap


def split_to_fit(table: Table, room: int) -> list[Panel]:
    """Each panel repeats the first column."""
    for gap, least in _SQUEEZES:
        if (panel := _narrowed(table, room, gap, least)).width <= room:
            return [panel]
    middle = table.n_columns // 2 + 1
    halves = range(middle), [0, *range(middle, table.n_columns)]
    return [panel for half in halves for panel in split_to_fit(_only(table, half), room)]


def _narrowed(table: Table, room: int, gap: int, least: int) -> Panel:
    widths, floors = [], []
    for place in range(table.n_columns):
        cells = [*table.column(place), *table.headings[place : place + 1]]
        widths.append(min(max([1, *(width_of(str(cell)) for cell in cells)]), room))
        floors.append(max([least, *(len(cell.text) for cell in cells if isinstance(cell, Number))]))
    panel = Panel(table, widths, gap)
    for name, columns, _ in table.placed_groups():
        widths[columns[0]] += max(width_of(str(name)) - panel.room(columns), 0)
    while panel.width > room and (loose := [place for place, floor in enumerate(floors) if widths[place] > floor]):
        widths[max(loose, key=widths.__getitem__)] -= 1
    return panel


def _only(table: Table, columns: Sequence[int]) -> Table:
    def pick(cells: Sequence) -> Sequence:
        return [cells[place] for place in columns] if len(cells) == table.n_columns else cells[:2]

    rows = [pick(row) for row in table.rows]
    return Table(table.title, pick(table.headings), rows, pick(table.groups), "".join(pick(table.align)))
