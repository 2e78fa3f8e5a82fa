"""Each part of the code uses only those before it, and no modules or headers need each other in a circle.

A part is a single file, or a folder with all below it that no earlier line names. A header that models
include stands with the folder that defines what it declares.
"""

import ast
import re
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CPP, PACKAGE = ROOT / "cpp", ROOT / "src" / "tmbpy"

# One step on each line. Parts that share a line may use each other.
CPP_ORDER = """
    base               include/tmbpy/api.hpp  include/tmbpy/abi.hpp  include/tmbpy/error.hpp
    numeric/lanes      numeric/instruction_set.cpp  include/tmbpy/partials.hpp  \
                       include/tmbpy/body.hpp  include/tmbpy/numbers.hpp
    numeric/dense
    numeric/sparse
    ir
    record             include/tmbpy/real.hpp  include/tmbpy/function.hpp  include/tmbpy/context.hpp
    library/math       include/tmbpy/catalogue.hpp  include/tmbpy/distributions.hpp  \
                       include/tmbpy/function_table.hpp  include/tmbpy/random.hpp
    library/operations
    library/linalg     include/tmbpy/linalg.hpp  include/tmbpy/decompositions.hpp
    library/gaussian   include/tmbpy/gaussian.hpp
    analysis
    execute/kernel
    execute/sweep
    execute/terms
    solve
    execute/general
    plan
    integrate
    run
    simulate
    frontends/python   include/tmbpy/python
    frontends/tmb      include/tmb  include/TMB.hpp
    bindings
"""
PYTHON_ORDER = """
    version.py
    errors.py
    base
    functions
    gaussian
    compiler/program.py  compiler/__init__.py
    compiler/cache
    compiler/template
    compiler/dsl
    compiler/bodies.py
    objective
    rds
    figures
    inference/display.py  inference/options.py  inference/progress.py  inference/tasks.py
    inference/fitting
    inference/uncertainty
    inference/profiles
    inference/studies
    inference/checks
    inference/sampling
    inference
    regression/formula
    regression/families
    regression/structures
    regression/model
    regression/fitting
    regression/uncertainty
    regression/means
    regression/checks
    regression/figures
    regression/results
    regression/estimation.py  regression/__init__.py
    storage
    __init__.py
    port/refusals.py  port/code.py  port/support.py
    port/library
    port/source
    port/analysis.py
    port/translation
    port/rewriting
    port/printing.py
    port/porting.py  port/checking.py  port/__init__.py
    checkup.py
    command.py
    __main__.py
"""


def includes():
    """For each C++ file, the files that it includes, with the line of each."""
    uses = {}
    for path in sorted(file for file in CPP.rglob("*") if file.is_file()):
        uses[path] = {}
        for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
            if found := re.match(r'\s*#\s*include\s*["<](.+?)[">]', line):
                places = [folder / found[1] for folder in (CPP, CPP / "include", path.parent)]
                uses[path] |= {place.resolve(): number for place in places if place.is_file()}
    return uses


def imported_names(node, package):
    """The dotted names that a statement loads. The last part of each may be a module or a member of one."""
    match node:
        case ast.Import(names):
            return [alias.name for alias in names]
        case ast.ImportFrom(module, names, level):
            start = package[: len(package) - level + 1] if level else ()
            return [".".join(filter(None, [*start, module, alias.name])) for alias in names]
        case ast.Call(ast.Name("import_module") | ast.Attribute(attr="import_module"), [ast.Constant(name)]):
            return [name]
    return []


def module_name(path):
    parts = path.with_suffix("").relative_to(PACKAGE.parent).parts
    return parts[:-1] if path.stem == "__init__" else parts


def imports():
    """For each module, those that it imports anywhere in its text, with the line of each."""
    files = sorted({*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.pyi")} - {PACKAGE / "_core.pyi"})
    modules = {module_name(path): path for path in files}
    uses = {}
    for path in files:
        uses[path], package = {}, path.parent.relative_to(PACKAGE.parent).parts
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            for name in imported_names(node, package):
                parts = tuple(name.split("."))
                if parts[:2] == ("tmbpy", "_core"):  # the extension, which any part may use
                    continue
                way = [parts[:end] for end in range(1, len(parts) + 1) if parts[:end] in modules]
                # The packages on the way are run too, but for the importer's own, which have begun.
                run = [outer for outer in way[:-1] if package[: len(outer)] != outer] + way[-1:]
                uses[path] |= {modules[module]: node.lineno for module in run if modules[module] != path}
    return uses


class Layout:
    def __init__(self, root, order, uses):
        self.root, self.uses = root, uses
        self.steps = [line.split() for line in order.strip().splitlines()]

    def step(self, path):
        """The parts on the line that holds a file."""
        holding = (step for step in self.steps if any(path.is_relative_to(self.root / part) for part in step))
        return next(holding, [])

    def show(self, path, used):
        return f"{path.relative_to(ROOT)}:{self.uses[path][used]} uses {used.relative_to(self.root)}"

    def crossings(self, is_forbidden):
        return [
            self.show(path, used)
            for path in self.uses
            for used in self.uses[path]
            if self.step(path) and self.step(used) and is_forbidden(self.step(path), self.step(used))
        ]

    def circles(self):
        """Each is cut once it has been found, so that the others show too."""
        left, found = {path: list(used) for path, used in self.uses.items()}, []
        while True:
            try:
                TopologicalSorter(left).prepare()
                return found
            except CycleError as error:
                circle = error.args[1][::-1]
                found.append("\n    ".join(map(self.show, circle, circle[1:])))
                left[circle[-2]].remove(circle[-1])


@pytest.fixture(scope="module")
def cpp():
    return Layout(CPP, CPP_ORDER, includes())


@pytest.fixture(scope="module")
def python():
    return Layout(PACKAGE, PYTHON_ORDER, imports())


@pytest.fixture(params=["cpp", "python"])
def layout(request):
    return request.getfixturevalue(request.param)


def refuse(heading, faults):
    if faults:
        pytest.fail("\n  ".join([heading, *faults]), pytrace=False)


def test_every_file_has_a_place_in_the_order(layout):
    strays = [str(path.relative_to(ROOT)) for path in layout.uses if not layout.step(path)]
    refuse("The order in tests/test_layout.py has no place for:", strays)


def test_every_part_of_the_order_exists(layout):
    missing = [part for step in layout.steps for part in step if not (layout.root / part).exists()]
    refuse("The order in tests/test_layout.py names what is not there:", missing)


def test_each_part_uses_only_those_before_it(layout):
    place = layout.steps.index
    refuse("These use a later part:", layout.crossings(lambda user, used: place(used) > place(user)))


def test_there_are_no_circles(layout):
    refuse("These go round in a circle:", layout.circles())


def test_neither_front_end_uses_the_other(cpp):
    ends = {"frontends/python", "frontends/tmb"}
    refuse("These use the other front end:", cpp.crossings(lambda user, used: {user[0], used[0]} == ends))


def test_every_way_to_import_is_seen():
    text = """
import tmbpy.a
from . import b
from ..c import d
def later():
    if TYPE_CHECKING:
        from tmbpy.e import f
    importlib.import_module("tmbpy.g")
"""
    names = {name for node in ast.walk(ast.parse(text)) for name in imported_names(node, ("tmbpy", "here"))}
    assert names == {"tmbpy.a", "tmbpy.here.b", "tmbpy.c.d", "tmbpy.e.f", "tmbpy.g"}
