"""The manual's code runs, and its reference leaves nothing out."""

import re
import runpy
from inspect import isfunction
from pathlib import Path

import pytest

import tmbpy
from tmbpy.command import main
from tmbpy.regression.families.links import LINKS
from tmbpy.regression.families.registry import FAMILIES

ROOT = Path(__file__).parents[1]
RUNNING = runpy.run_path(str(ROOT / "docs" / "hooks" / "running.py"))
run_page = RUNNING["run_page"]
PAGES = [page for page in sorted(ROOT.glob("docs/**/*.md")) if "\n```python\n" in page.read_text("utf-8")]


def text_of(name):
    return (ROOT / name).read_text("utf-8")


# `make docs` runs the same pages, so CI leaves this test out.
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs(page):
    assert len(run_page(page)) == page.read_text("utf-8").count("\n```python\n")


def test_the_readme_shows_what_its_code_prints():
    (result,) = run_page(ROOT / "README.md")
    (shown,) = re.findall(r"^```\n\n```text\n(.*?)^```", text_of("README.md"), re.DOTALL | re.MULTILINE)
    assert result.text == shown
    assert [picture.description for picture in result.pictures] == ["Count against Year"]


def test_each_block_has_its_own_result(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\nx = 1\nprint(x, 2, sep='+')\n```\n\n```py\nnot run\n```\n\n"
        "<!--\n```python\nfrom matplotlib import pyplot\npyplot.plot([0, x])\n```\n-->\n"
    )
    assert [(result.text, len(result.pictures)) for result in run_page(page)] == [("1+2\n", 0), ("", 1)]


def test_a_warning_fails_a_page_at_its_own_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# Title\n\n```python\nimport warnings\n```\n\n```python\nwarnings.warn('stale')\n```\n")
    with pytest.raises(UserWarning, match="stale") as raised:
        run_page(page)
    assert raised.traceback[-1].lineno + 1 == 8


def test_the_readme_links_to_every_page():
    linked = {ROOT / path for path in re.findall(r"\]\(([^)#]+)", text_of("README.md"))}
    assert [path for path in linked if not path.exists()] == []
    assert set(ROOT.glob("docs/**/*.md")) <= linked


def test_the_reference_has_every_public_name():
    listed = set(re.findall(r"^::: .*\.(\w+)$", text_of("docs/api.md"), re.MULTILINE))
    # A method that is defined outside its class needs an entry of its own.
    methods = [*vars(tmbpy.Glmm).values(), *vars(tmbpy.SdReport).values()]
    borrowed = {each.__name__ for each in methods if isfunction(each) and "." not in each.__qualname__}
    assert listed == set(tmbpy.__all__) - set(tmbpy.functions.__all__) | borrowed


def test_the_reference_has_every_command(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    commands = re.findall(r"^    (\w+) ", capsys.readouterr().out, re.MULTILINE)
    assert sorted(commands) == sorted(
        re.findall(r"^## `tmbpy (\w+)`", text_of("docs/command.md"), re.MULTILINE)
    )


def test_the_reference_has_every_family_with_its_link():
    page = text_of("docs/families.md")
    rows = re.findall(r"^\| (`.*?) \| (identity|log|logit) \|", page, re.MULTILINE)
    listed = {name: link for names, link in rows for name in re.findall(r"`(\w+)`", names)}
    assert listed == {name: family.link for name, family in FAMILIES.items()}
    assert [link for link in LINKS if f"`{link}`" not in page] == []
