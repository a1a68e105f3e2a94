import base64
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from matplotlib import pyplot as plt

import gamformula as gf
from gamformula.report.methods import methods_paragraph
from gamformula.report.page import write_report

DATA = gf.datasets.blood_pressure().head(300)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))
        self.images = [attributes for tag, attributes in self.tags if tag == "img"]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def fitted():
    data = DATA.assign(**{'<b>"': DATA.sex.replace("male", "z<script>")})
    return gf.gam('sbp ~ k(age) + `<b>"`', data).fit()._fitted


def test_page_is_whole_escaped_and_self_contained(fitted, tmp_path):
    figures = plt.get_fignums()
    write_report(fitted, tmp_path / "page.html", alpha=0.1)
    page = Page(tmp_path / "page.html")
    for words in ("Smooth terms", "Model Checks", "Concurvity", "z<script>", "level 90%", "gamformula 0.", "[0.05"):
        assert words in page.text
    assert not {"b", "script", "link"} & {tag for tag, _ in page.tags}
    assert len(page.images) == 2 and '<b>"' in page.images[0]["alt"]
    for image in page.images:
        assert base64.b64decode(image["src"].removeprefix("data:image/png;base64,")).startswith(b"\x89PNG")
    assert plt.get_fignums() == figures


def test_a_model_without_rows_leaves_out_the_diagnostics(fitted, tmp_path):
    write_report(fitted.without_rows(), tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert len(page.images) == 1
    assert "Diagnostics and concurvity are left out" in page.text


def test_bad_alpha_writes_nothing(fitted, tmp_path):
    with pytest.raises(gf.GamError, match="alpha"):
        write_report(fitted, tmp_path / "page.html", alpha=5)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("sbp ~ s(age) + k(weight)", {}, r"dropped for missing.*cubic spline.*\(REML\) for penalised.*corrected AIC"),
        ("sbp ~ s(age)", {"method": "GCV", "gamma": 1.4}, r"\(GCV\)\. Each degree of freedom was counted 1.4"),
        ("sbp ~ s(age, df=3)", {"cov_type": "HC1"}, "formula fixed the smoothness.*chi-squared.*HC1"),
    ],
)
def test_methods_say_what_was_done(formula, options, words):
    assert re.search(words, methods_paragraph(gf.gam(formula, DATA).fit(**options)._fitted, 0.05))


def test_the_documentation_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "reporting.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), {})
    assert sorted(file.name for file in tmp_path.iterdir()) == ["report.html", "summary.docx"]
