"""A LaTeX fragment that needs only the booktabs package."""

import re
from collections.abc import Iterable, Sequence

from gamformula.report.panels import Panel, split_to_fit
from gamformula.report.table import Cell, Number, Table
from gamformula.report.wrapping import width_of

_ROOM = 80  # characters of small type across an article's page
_ROWS_PER_BLOCK = 36  # a tabular cannot break across pages
_LONG_WORD = 16
_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
_SPELLINGS = {
    **{character: "\\" + character for character in "#$%&_{}"},
    **{character: "{" + character + "}" for character in "[]*"},  # else read as options of the preceding \\
    "\\": r"\textbackslash{}",
    "~": r"$\sim$",  # the text glyph is an accent, too faint for a formula
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\texttt{\char34}",
    "-": "-{}",  # two would join into a dash
    # pdflatex has no text glyphs for these, which are common in the names of levels and units.
    **{letter: f"$\\{name}$" for letter, name in zip("αβγδεζηθικλμνξπρστφχψω", _GREEK.split(), strict=True)},
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≠": r"$\neq$",
    "−": "$-$",
    "Δ": r"$\Delta$",
}


def render(title: str, tables: Sequence[Table], notes: Sequence[str]) -> str:
    parts = [rf"\textbf{{{_escaped(title)}}}\par\nopagebreak\medskip"] * bool(title) + [
        r"\footnotesize\setlength{\tabcolsep}{2.5pt}"
    ]
    parts += [block for table in tables for panel in split_to_fit(table, _ROOM) for block in _blocks(panel)]
    parts += [rf"{{\raggedright [{number}] {_breakable(note)}\par}}" for number, note in enumerate(notes, 1)]
    return "\n".join([r"% Needs \usepackage{booktabs}", r"\begin{center}", *parts, r"\end{center}", ""])


def _escaped(text: str) -> str:
    return "".join(_SPELLINGS.get(character, character) for character in text)


def _breakable(text: str) -> str:
    """TeX would let a long label without spaces run off the page."""
    words = [
        re.findall(r".{1,8}?[:_(\[]|.{1,8}", word) if len(word) > _LONG_WORD else [word] for word in text.split(" ")
    ]
    return " ".join(r"\linebreak[0]{}".join(map(_escaped, pieces)) for pieces in words)


def _blocks(panel: Panel) -> list[str]:
    table = panel.table
    # Numbers spread across the line, so that tables are equally wide; mere text stays beside its label.
    if set(table.align) == {"l"}:
        environment, columns = "tabular", f"{{{table.align}}}"
    else:
        environment, columns = "tabular*", rf"{{\linewidth}}{{@{{\extracolsep{{\fill}}}}{table.align}}}"
    opening, closing = [rf"\begin{{{environment}}}{columns}"], [r"\bottomrule", rf"\end{{{environment}}}\par\medskip"]
    opening += [_row(panel, table.placed([table.title]), "textbf")] * bool(table.title) + [r"\toprule"]
    if table.groups:
        rules = [rf"\cmidrule(lr){{{at.start + 1}-{at.stop}}}" for name, at, _ in table.placed_groups() if name]
        opening += [_row(panel, table.placed_groups()), *rules]
    if table.headings:
        opening += [_row(panel, table.placed(table.headings)), r"\midrule"]
    rows = [_row(panel, table.placed(row), "textit" if len(row) == 1 else "") for row in table.rows]
    return [
        "\n".join([*opening, *rows[start : start + _ROWS_PER_BLOCK], *closing])
        for start in range(0, max(len(rows), 1), _ROWS_PER_BLOCK)
    ]


def _row(panel: Panel, placed: Iterable[tuple[Cell, range, str]], font: str = "") -> str:
    cells = []
    for cell, columns, align in placed:
        # A cell that reaches the right edge may also use whatever the table leaves of the page.
        spare = _ROOM - panel.width if columns.stop == len(panel.widths) else 0
        text = _cell(cell, panel.room(columns) + spare)
        text = f"\\{font}{{{text}}}" if font else text
        cells.append(rf"\multicolumn{{{len(columns)}}}{{{align}}}{{{text}}}" if len(columns) > 1 else text)
    return " & ".join(cells) + r" \\"


def _cell(cell: Cell, room: int) -> str:
    if isinstance(cell, Number):
        return re.sub(r"-\{\}(?=\d)", "$-$", _escaped(cell.text))
    if width_of(cell) <= room:
        return _escaped(cell)
    return rf"\parbox[t]{{{0.9 * room / _ROOM:.2f}\linewidth}}{{\raggedright\strut {_breakable(cell)}\strut}}"
