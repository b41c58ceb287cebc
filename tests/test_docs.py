"""The examples in the docs run, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


def run(page):
    exec(compile(examples(page), page.name, "exec"), {"__name__": "example"})


@pytest.mark.parametrize("page", [*filter(examples, PAGES[1:])], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(page)


def test_the_readme_shows_its_real_output(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run(PAGES[0])
    shown = re.findall(r"^print.*  # (.*)", examples(PAGES[0]), re.MULTILINE)
    assert capsys.readouterr().out.splitlines() == shown


def test_links_lead_to_pages_and_headings():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            text = (page.parent / (target or page.name)).read_text("utf-8")
            headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
            assert anchor in ["", *anchors], f"{page.name} links to {target}#{anchor}"
