"""Runs a page's Python blocks in order, as one script, and keeps what each prints and draws.

tmbpy translates a model from its source, so the blocks must run from a file. That rules out the tools that
only `exec` them, such as markdown-exec. Run as a program, this file draws the README's figure again.
"""

import io
import re
import runpy
import warnings
from contextlib import chdir, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from matplotlib import pyplot

ROOT = Path(__file__).parents[2]
#: A block within a comment runs too, but only its result is shown. One that is marked `py` does not run.
BLOCK = re.compile(r"^(?P<hidden><!--\n)?```python\n(?P<code>.*?)^```\n(?(hidden)-->\n)", re.DOTALL | re.M)


@dataclass
class Picture:
    description: str
    png: bytes


@dataclass
class Result:
    text: str
    pictures: list[Picture]


def run_page(page: Path) -> list[Result]:
    """In an empty folder that has the repository's `examples`. A warning is an error."""
    results, output = [], io.StringIO()

    def end_block() -> None:
        pictures = [_picture(pyplot.figure(number)) for number in pyplot.get_fignums()]
        results.append(Result(output.getvalue().replace(str(script), script.name), pictures))
        output.seek(0)
        output.truncate()
        pyplot.close("all")

    pyplot.switch_backend("agg")
    pyplot.close("all")
    with TemporaryDirectory() as folder, chdir(folder), redirect_stdout(output):
        Path("examples").symlink_to(ROOT / "examples")
        script = Path(folder, f"{page.stem}.py")
        script.write_text(_script(page.read_text("utf-8")), "utf-8")
        with warnings.catch_warnings(action="error"):
            warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing")
            runpy.run_path(str(script), {"_end_block": end_block}, "__main__")
    return results


def _script(markdown: str) -> str:
    """Each line keeps its number, so that an error points into the page."""
    script = ""
    for block in BLOCK.finditer(markdown):
        script += "\n" * (markdown.count("\n", 0, block.start("code")) - script.count("\n"))
        script += f"{block['code']}_end_block()\n"
    return script


def _picture(figure: pyplot.Figure) -> Picture:
    figure.savefig(png := io.BytesIO(), format="png", dpi=160, bbox_inches="tight")
    panels = [(ax.get_title(), ax.get_ylabel(), ax.get_xlabel()) for ax in figure.axes]
    phrases = (f"{title} {y} against {x}".strip() if x and y else title or x or y for title, y, x in panels)
    return Picture("; ".join(filter(None, phrases)), png.getvalue())


if __name__ == "__main__":
    (readme,) = run_page(ROOT / "README.md")
    (ROOT / "docs" / "readme.png").write_bytes(readme.pictures[0].png)
    print(readme.text, end="")
