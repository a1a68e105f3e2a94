import csv
import importlib
import io
import os
import re
import shutil
import subprocess
import sys
import unicodedata
from html.parser import HTMLParser

import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gamformula.report.document import Document
from gamformula.report.numbers import pvalue, quantity
from gamformula.report.table import Table, visible

MARKUP = ["<b>", "a_b^2~", "a|b", "$5", r"\input{x}", "[x]", "*", "*a*", "`a`", "&amp;", "50%", '"a", b']
FORMULAS = ["=1+1", "@x", "-2+3", "+1", "a;=1", " =1", "＝1", "\t=1"]
AWKWARD = [*MARKUP, *FORMULAS, "é東京", "a\nb", "\x00\x1b\u202e\ud800"]


def document_of(text):
    return Document(text, [Table(text, [text, "value"], [[text, quantity(-1 / 3)]])], [text])


def columns_of(line):
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line if unicodedata.category(c) not in "Mn Me")


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.texts = []
        self.feed(source)

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize("text", AWKWARD, ids=ascii)
def test_html_shows_text_as_it_is(text):
    document = document_of(text)
    assert Page(document._repr_html_()).texts.count(visible(text)) == 5
    assert Page(document.tables[0].as_html()).texts.count(visible(text)) == 3


@pytest.mark.parametrize("text", AWKWARD, ids=ascii)
def test_csv_has_no_formulas_and_keeps_numbers_whole(text):
    rows = list(csv.reader(io.StringIO(document_of(text).as_csv()), quoting=csv.QUOTE_NONNUMERIC))
    label, value = rows[4]
    assert label.removeprefix("'") == visible(text)
    assert value == -1 / 3
    assert not any(re.match(r"\s*[-+=@＝]", row[0]) for row in rows)


@pytest.mark.parametrize("text", AWKWARD, ids=ascii)
def test_markdown_escapes_all_markup(text):
    _, label, value, _ = re.split(r"(?<!\\)\|", document_of(text).as_markdown().splitlines()[6])
    assert re.sub(r"\\(.)", r"\1", label).strip() == visible(text).strip()
    assert not re.search(r"[*_`<\[$~&\\]", re.sub(r"\\.", "", label))
    assert value.strip() == "-0.3333"


@pytest.mark.parametrize(
    ("text", "spelling"),
    [
        ("<b>|", r"\textless{}b\textgreater{}\textbar{}"),
        ("a_b^2~", r"a\_b\textasciicircum{}2$\sim$"),
        ("$5 & 6% #", r"\$5 \& 6\% \#"),
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("[x]", "{[}x{]}"),
        ("*a", "{*}a"),
        ("a--b\n", r"a-{}-{}b\textbackslash{}n"),
        ("é≥β", r"é$\geq$$\beta$"),
        ("Śląskie", r"\'{S}l\gamchar{ą}{{\tiny[U+0105]}}skie"),
        ("S\u0301ǐ", r"\'{S}\v{\i}"),
        ("Ω\u2126", r"$\Omega$$\Omega$"),
        ("CO₂ m⁻¹", r"CO\textsubscript{2} m\textsuperscript{$-$}\textsuperscript{1}"),
        ("ệ", r"\gamchar{ệ}{\d{\^{e}}}"),
        ("％東", r"\gamchar{％}{\%}\gamchar{東}{{\tiny[U+6771]}}"),
    ],
)
def test_latex_escapes_cells_titles_and_notes(text, spelling):
    latex = document_of(text).as_latex()
    assert f"\n{spelling} & $-$0.3333 \\\\\n\\bottomrule" in latex
    assert latex.count(spelling) == 5


def every_script():
    characters = "".join(map(chr, [*range(0x3100), 0x6771, 0xD800, 0xE000, *range(0xFB00, 0x10000), 0x1D400, 0x1F600]))
    labels = [characters[start : start + 8] for start in range(0, len(characters), 8)]
    return Document("ą東", [Table("ą東", ["ą東", "n"], [[label, quantity(1)] for label in labels])], labels)


def test_latex_guards_every_character_that_pdflatex_may_lack():
    latex = every_script().as_latex()
    assert latex.index(r"\def\gamchar") < latex.index(r"\gamchar{")
    bare = set(re.sub(r"\\gamchar\{.\}", "", latex))
    assert {character for character in bare if ord(character) > 255} <= set("ıŁłŒœ–—‘’“”")
    assert not bare & set("ÐÞðþ«»")  # in Latin-1, and not in TeX's default fonts
    assert "gamchar" not in document_of("é Ω CO₂").as_latex()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("preamble", ["", r"\usepackage[T1]{fontenc}"])
def test_pdflatex_compiles_every_script(preamble, tmp_path):
    opening = rf"\documentclass{{article}}\usepackage{{booktabs}}{preamble}\begin{{document}}"
    (tmp_path / "a.tex").write_text(opening + every_script().as_latex() + r"\end{document}", encoding="utf-8")
    subprocess.run(["pdflatex", "-interaction=batchmode", "-halt-on-error", "a.tex"], cwd=tmp_path, check=True)
    assert b"Missing character" not in (tmp_path / "a.log").read_bytes()


def test_long_latex_table_can_break_across_pages():
    latex = Document("", [Table("", ["", "n"], [[f"row{i}", quantity(i)] for i in range(100)])]).as_latex()
    assert latex.count(r"\toprule") == 3
    assert re.findall(r"row(\d+)", latex) == [str(i) for i in range(100)]


def test_word_shows_text_as_it_is(tmp_path):
    Document("\x00", [Table("", ["", "p"], [[text, pvalue(0)] for text in AWKWARD])], AWKWARD).to_docx(tmp_path / "a")
    rows = docx.Document(str(tmp_path / "a")).tables[0].rows[1:]
    assert [[cell.text for cell in row.cells] for row in rows] == [[visible(text), "<0.001"] for text in AWKWARD]


def test_word_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "docx", None)
    monkeypatch.delitem(sys.modules, "gamformula.report.formats.word", raising=False)
    with pytest.raises(ImportError, match=r"gamformula\[word\]"):
        importlib.import_module("gamformula.report.formats.word")


def test_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "a.docx").write_text("old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="No space.*a.docx"):
        document_of("a").to_docx(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@given(
    st.builds(lambda text, times: text * times, st.text("x東e\u0301 _\n", max_size=12), st.integers(0, 30)),
    st.lists(st.floats(), min_size=1, max_size=14),
)
def test_text_fits_80_columns_and_loses_nothing(text, values):
    numbers = [quantity(value) for value in values]
    table = Table(
        text, ["", *[text] * len(values)], [[text, *numbers], ["", *[text] * len(values)], [text], ["", text]]
    )
    printed = Document(text, [table], [text]).as_text()
    assert max(map(columns_of, printed.split("\n"))) <= 80
    assert all(number.text in printed.split() for number in numbers)
    panels = printed.count("=" * 80) - 1
    assert printed.count("東") == text.count("東") * (2 + 4 * panels + 2 * len(values))


def test_wide_characters_keep_columns_in_line():
    rows = [[label, quantity(1)] for label in ("東京", "e\u0301", "abc")]
    lines = Document("", [Table("", ["", "value"], rows)]).as_text().splitlines()
    assert set(map(columns_of, lines)) == {80}


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0, "0.0000"),
        (1.234e-9, "1.23e-09"),
        (-0.00456, "-0.00456"),
        (1700000030.94, "1700000030.9"),
        (float("nan"), "-"),
    ],
)
def test_quantities_of_any_size_stay_readable(value, text):
    assert quantity(value).text == text
