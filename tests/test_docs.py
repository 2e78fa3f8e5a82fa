"""The manual's code runs: each page's Python blocks in order, as one script."""

import re
import runpy
from contextlib import chdir
from pathlib import Path

import pytest

import tmbpy

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]


def run(page, folder):
    script = folder / "page.py"
    script.write_text("\n".join(BLOCK.findall(page.read_text("utf-8"))), "utf-8")
    with chdir(folder):
        return runpy.run_path(str(script), run_name="__main__")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs(page, tmp_path):
    assert "tmb" in run(page, tmp_path)


def test_the_readme_shows_what_its_code_prints(tmp_path, capsys):
    readme = ROOT / "README.md"
    run(readme, tmp_path)
    (shown,) = re.findall(r"^```\n\n```text\n(.*?)^```", readme.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    assert capsys.readouterr().out == shown


def test_the_reference_has_every_public_name():
    listed = set(re.findall(r"^::: .*\.(\w+)$", (ROOT / "docs" / "api.md").read_text("utf-8"), re.MULTILINE))
    assert listed == set(tmbpy.__all__) - set(tmbpy.functions.__all__)
