"""Titled tables with notes, and their exports."""

import os
from collections.abc import Iterable
from typing import Any

import pandas as pd
lazy from statsmodels.iolib.table import SimpleTable

from gamformula.files import write_whole
from gamformula.report.formats import csv, html, latex, markdown
from gamformula.report.table import Table, visible
lazy from gamformula.report.formats import text, word
lazy from gamformula.report.simple_table import EscapedTable


class Document:
    """Print it, show it in a notebook, or export it. All the text given to it is plain, and each format escapes it."""

    def __init__(self, title: str, tables: Iterable[Table], notes: Iterable[str] = ()) -> None:
        self.title = visible(title)
        self._tables = tuple(tables)
        self.notes = tuple(map(visible, notes))

    @property
    def tables(self) -> list[SimpleTable]:
        """Each table as a statsmodels `SimpleTable`."""
        return [EscapedTable(table) for table in self._tables]

    def as_text(self) -> str:
        """Plain text within 80 columns."""
        return text.render(self.title, self._tables, self.notes)

    def as_html(self) -> str:
        """An HTML fragment with its own style."""
        return html.render(self.title, self._tables, self.notes)

    def as_latex(self) -> str:
        """A LaTeX fragment, which needs the booktabs package."""
        return latex.render(self.title, self._tables, self.notes)

    def as_markdown(self) -> str:
        """Markdown with pipe tables."""
        return markdown.render(self.title, self._tables, self.notes)

    def as_csv(self) -> str:
        """The tables one below another, with numbers at full precision."""
        return csv.render(self.title, self._tables, self.notes)

    def to_docx(self, path: str | os.PathLike[str]) -> None:
        """Write a Word file. This needs python-docx: `pip install "gamformula[word]"`."""
        write_whole(path, word.render(self.title, self._tables, self.notes))

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()


class FramedDocument(Document):
    """A document whose numbers are also a DataFrame: `.frame`, `.to_frame()`, or `document["column"]`."""

    def __init__(self, title: str, tables: Iterable[Table], notes: Iterable[str], frame: pd.DataFrame) -> None:
        super().__init__(title, tables, notes)
        self._frame = frame

    def to_frame(self) -> pd.DataFrame:
        """The numbers, unrounded."""
        return self._frame.copy()

    frame = property(to_frame)

    def __getitem__(self, column: Any) -> Any:
        return self.frame[column]
