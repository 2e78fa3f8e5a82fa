"""Each stage alone, from text or values that the test gives it. None needs a compiler."""

import ast
import inspect
import re

import pytest

import tmbpy as tmb
from tmbpy.functions.table import IN_TMB, numbers
from tmbpy.port.analysis import find_count, find_effects
from tmbpy.port.code import Function, Module, name, noted
from tmbpy.port.library.functions import FUNCTIONS
from tmbpy.port.library.kinds import ARRAY, INT, MATRIX, REAL, VECTOR
from tmbpy.port.library.methods import method
from tmbpy.port.library.rows import look_up
from tmbpy.port.library.values import Value
from tmbpy.port.refusals import Obstacles, Refusal
from tmbpy.port.rewriting.branches import flatten_branches
from tmbpy.port.rewriting.dependence import LENIENCIES
from tmbpy.port.source import tree as cpp
from tmbpy.port.source.parsing import parse

M, A, N = Value(name("M"), MATRIX), Value(name("A"), ARRAY), Value(name("n"), INT)


def parsed(body, before=""):
    return parse(f"{before} template <class T> T objective_function<T>::operator()() {{ {body} }}")


def first(kind, template):
    return next(node for node in template.objective.walk() if isinstance(node, kind))


@pytest.mark.parametrize(
    ("spelling", "same_as"),
    [
        ("x[i] = 0;", "x(i) = 0;"),
        ("++i;", "i += 1;"),
        ("y = (int) x;", "y = static_cast<int>(x);"),
        ("matrix<T> m(n, n);", "matrix<T> m = matrix<T>(n, n);"),
        ("y = (n) * 010;", "y = n * 8;"),
        ("while (a and b) i--;", "for (; a && b;) { i--; }"),
    ],
)
def test_one_meaning_has_one_tree(spelling, same_as):
    trees = [re.sub(r"scope_end=\d+", "", repr(parsed(text).objective)) for text in (spelling, same_as)]
    assert trees[0] == trees[1]


def test_a_change_is_found_through_references():
    functions = "void set(T& x) { x = 1; } void pass(T y, T& z) { set(y); set(z); }"
    template = parsed("pass(a, b); c.col(0) = d; e.resize(2);", functions)
    writes = find_effects(template)[template.objective].writes
    found = {write.name: (write.in_place, write.replaces) for write in writes}
    assert found == {"b": (True, True), "c": (True, False), "e": (False, True)}


@pytest.mark.parametrize(
    ("loop", "step"),
    [
        ("for (int i = 0; i < x.size(); i++) x(i) = 1;", 1),
        ("for (i = n; i >= 0; i = i - 2) {}", -2),
        ("for (int i = 0; i < x.size(); i++) x = y;", None),
        ("for (int i = 0; i < x(0); i++) x(i) = 1;", None),
        ("for (int i = 0; i < n; i++) i++;", None),
        ("for (int i = 0; i < n; i--) {}", None),
        ("for (int i = 0, j = i; i < n; i++) {}", None),
        ("for (int i = 0; i < rpois(x); i++) {}", None),
    ],
)
def test_which_loops_only_count(loop, step):
    template = parsed(loop)
    count = find_count(first(cpp.Loop, template), find_effects(template)[template.objective])
    assert (count and count.step) == step


def test_a_row_is_chosen_by_the_types():
    assert ast.unparse(method(M, "col", N).code) == "M[:, n]"
    assert ast.unparse(method(A, "col", N).code) == "A[..., n]"
    assert look_up(FUNCTIONS, "exp", [method(M, "col", N)]).kind == VECTOR
    assert look_up(FUNCTIONS, "exp", [M]) is None
    with pytest.raises(Refusal, match=r"`.trace\(\)` of a array<Type>"):
        method(A, "trace")


def test_every_function_that_a_template_can_call_is_ported():
    for key, entry in IN_TMB.items():
        call = look_up(FUNCTIONS, key, [Value(name(x.name), REAL) for x in numbers(entry)]).code
        assert call.func.attr == key
        given = inspect.signature(getattr(tmb, key)).bind(
            *call.args, **{x.arg: x.value for x in call.keywords}
        )
        expected = {x.name: f"1 / {x.name}" if key == "rexp" else x.name for x in numbers(entry)}
        assert {word: ast.unparse(code) for word, code in given.arguments.items()} == expected


def test_a_branch_on_a_parameter_becomes_a_choice_behind_its_test_on_data():
    model = Function(ast.parse("def f(n, a):\n  if a > 0 and n: n += a\n  return n").body[0])
    model.tree.body.insert(0, noted(ast.parse("a = a").body[0], reads_parameter=True))
    module, obstacles = Module([model.tree], [model], model), Obstacles()
    flatten_branches(module, obstacles, LENIENCIES[0])
    assert ast.unparse(model.tree.body[1]) == "if n:\n    n += np.where(a > 0, a, 0)"
    assert not obstacles
