"""A table as statsmodels' class, for code written against `summary().tables`."""

from typing import Any

from statsmodels.iolib.table import SimpleTable

from gamformula.report.formats import csv, html, latex, text
from gamformula.report.table import Table


class EscapedTable(SimpleTable):
    """SimpleTable's own exports escape almost nothing, so these use ours, and take no formatting options."""

    def __init__(self, table: Table) -> None:
        super().__init__([[*map(str, table.padded(row))] for row in table.rows], table.flat_headings, title=table.title)
        self._table = table

    def as_text(self) -> str:
        return text.render("", [self._table], ())

    def as_html(self) -> str:
        return html.render("", [self._table], ())

    def as_csv(self) -> str:
        return csv.render("", [self._table], ())

    def as_latex_tabular(self, *_: Any) -> str:
        return latex.render("", [self._table], ())
