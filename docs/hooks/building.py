"""MkDocs hooks: they add the results of the pages' code, typeset the mathematics and publish the examples."""

import html
import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page
from mkdocs.utils import get_relative_url
from running import BLOCK, ROOT, run_page

#: As arithmatex marks it.
MATHEMATICS = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
#: latex2mathml takes these for variables, which leaves no space around them.
OPERATORS = {"<mi>&#x0007E;</mi>": "<mo>∼</mo>", "<mi>log</mi>": '<mo lspace="0" rspace="0.17em">log</mo>'}


def on_files(files: Files, config: MkDocsConfig) -> None:
    for path in ROOT.glob("examples/*/*"):
        if path.suffix in (".csv", ".py"):
            files.append(File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=str(path)))


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    results = enumerate(run_page(Path(page.file.abs_src_path)) if BLOCK.search(markdown) else [])

    def with_result(block: re.Match[str]) -> str:
        number, result = next(results)
        parts = [] if block["hidden"] else [block[0]]
        if result.text:
            parts.append(f"```{{.text .output .no-copy}}\n{result.text.rstrip()}\n```\n")
        for k, picture in enumerate(result.pictures):
            uri = f"figures/{page.file.name}-{number}-{k}.png"
            files.append(File.generated(config, uri, content=picture.png))
            source, description = get_relative_url(uri, page.url), html.escape(picture.description)
            parts.append(f'<p><img class="figure" srcset="{source} 1.5x" alt="{description}"></p>\n')
        return "\n".join(parts)

    # GitHub needs a bar in a table's code to be escaped, and Python-Markdown would show the backslash.
    markdown = re.sub(r"(?m)^\|.*", lambda row: row[0].replace(r"\|", "|"), markdown)
    # In the repository the examples are beside `docs`, and in the site they are within it.
    markdown = re.sub(r"\]\(\.\./((\.\./)*examples/)", r"](\1", markdown)
    return BLOCK.sub(with_result, markdown)


def on_page_content(content: str, **_: object) -> str:
    """Browsers draw MathML themselves, so the site needs no script and no network for it."""

    def typeset(found: re.Match[str]) -> str:
        display = "block" if found[1] == "div" else "inline"
        mathml = convert(html.unescape(found[2]), display=display)
        for plain, spaced in OPERATORS.items():
            mathml = mathml.replace(plain, spaced)
        return f'<{found[1]} class="math">{mathml}</{found[1]}>'

    return MATHEMATICS.sub(typeset, content)
