"""Writes the reference page from the table: `python -m tmbpy.compiler.dsl.reference > docs/library.md`."""

from collections import defaultdict

from tmbpy._core import OWNERS
from tmbpy.compiler.dsl import index
from tmbpy.functions.foreign import FOREIGN

OPENING = """\
# Library functions in models

These are the functions, methods and attributes of Python, NumPy and SciPy that [a model](language.md) may
use, with the arguments that each takes there. Other names for the same object work too, such as `np.concat`.
A default of `...` marks an argument that may be left out. A call of SciPy may also name `check_finite`,
`copy`, `driver`, `lapack_driver`, `workers` and the `overwrite_` keywords, which have no effect. tmbpy's own
[distributions](distributions.md) and [multivariate densities](multivariate.md) have their own pages.

`python -m tmbpy.compiler.dsl.reference` writes this page from the translator's table.
"""

TITLES = {
    **{owner: f"Methods of `{owner}`" for owner in OWNERS},
    "builtins": "Built-in functions",
    "ndarray": "Methods and attributes of arrays",
    "sparse": "Methods and attributes of sparse matrices",
}


def page() -> str:
    # By section, the names that share each signature.
    sections: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in index.rows():
        root, *path = row.name.split(".")
        if root in ("internal", "tmbpy"):
            continue
        section = f"{root}.{path.pop(0)}" if root == "scipy" else root
        shown = row.shown.replace("Ellipsis", "...").replace("<class 'float'>", "float")
        sections[section]["attribute" if row.is_attribute else f"`{shown}`"].append(".".join(path))
    for module, functions in FOREIGN.items():
        listed = {name for names in sections[module].values() for name in names}
        sections[module]["by position"] += [name for name in functions if name not in listed]
    parts = [OPENING]
    for section in sorted(sections, key=lambda name: (name in OWNERS, name)):
        rows = sorted((sorted(names), shown) for shown, names in sections[section].items())
        parts += [f"## {TITLES.get(section, f'`{section}`')}", "", "| Name | Arguments |", "|---|---|"]
        parts += [f"| `{'`, `'.join(names)}` | {shown} |" for names, shown in rows] + [""]
    return "\n".join(parts)


if __name__ == "__main__":
    print(page(), end="")
