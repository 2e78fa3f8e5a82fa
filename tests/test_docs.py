"""The manual's code runs: each page's Python blocks in order, as one script."""

import re
import runpy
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs(page, tmp_path, monkeypatch):
    script = tmp_path / "page.py"
    script.write_text("\n".join(BLOCK.findall(page.read_text("utf-8"))), "utf-8")
    monkeypatch.chdir(tmp_path)
    assert "tmb" in runpy.run_path(str(script), run_name="__main__")


def test_the_reference_has_every_public_name():
    listed = set(re.findall(r"^::: .*\.(\w+)$", (ROOT / "docs" / "api.md").read_text("utf-8"), re.MULTILINE))
    assert listed == set(tmbpy.__all__) - set(tmbpy.functions.__all__)
