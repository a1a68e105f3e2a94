"""Every example and every Python block of the manual runs, without a warning, and every link leads somewhere."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import gamformula as gf

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert "====" in capsys.readouterr().out


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda path: path.name)
def test_a_pages_code_runs_and_prints_what_it_shows(page, capsys):
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {"__name__": "page"})
    printed = capsys.readouterr().out
    assert [shown for shown in blocks(page, "output") if shown not in printed] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in (page.parent / target).read_text(encoding="utf-8").lower()


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    names = [*gf.__all__, *(name for name in vars(gf.GamResults) if not name.startswith("_"))]
    assert [name for name in names if not re.search(rf"`(gf\.)?{name}\b", page)] == []
