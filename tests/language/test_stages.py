"""The translator's stages, each by itself, and what a second translation may take from the first."""

import ast
import functools
import gc
import keyword
import re
import symtable
import weakref
from collections import ChainMap

import numpy as np
import pytest

import tmbpy as tmb
from tmbpy.compiler.dsl.desugar import desugar
from tmbpy.compiler.dsl.lookup import look_up
from tmbpy.compiler.dsl.lower import lower
from tmbpy.compiler.dsl.model import cpp_of
from tmbpy.compiler.dsl.resolve import resolve
from tmbpy.compiler.dsl.translate import translate


def desugared(text):
    return desugar(ast.parse(text).body[0])


def test_the_signature_is_written_as_the_runtime_reads_it():
    def f(a: int, /, b=1, *rest, c, d=2, **more):
        pass

    _, routine = translate(lambda a: f(a, c=0)).unit.members
    assert '"a, /, b=, *rest, c, d=, **more"' in routine.heading


def value(model, **data):
    obj = tmb.make_adfun(model, data, {"a": 1.5})
    return obj.fn(obj.par)


def test_defaults_are_those_that_the_function_has_now():
    def helper(x, k=3.0, shift=4.0, *, p=1.0, q=2.0):
        return (x * k + shift) * p + q

    def model(a):
        def inner(x, /, k=2, *, p, q=3):
            return x * k * p + q

        return helper(inner(a, p=5), 2.0)

    helper.__kwdefaults__ = {"q": 5.0, "p": 7.0}
    for helper.__defaults__ in [(9.0,), (1.0, 2.0, 3.0)]:
        assert value(model) == model(1.5)


def test_only_an_input_that_is_left_out_takes_its_default():
    def model(a=0.0, word="abc"):
        return a * len(word)

    assert value(model) == 4.5
    assert value(model, word="<default>") == 13.5
    obj = tmb.make_adfun(model, {}, {"a": 1.5})
    assert obj.with_data(word="ab").fn(obj.par) == 3
    with pytest.raises(tmb.ModelError, match="among the model's data"):
        obj.with_data(a=1)


def test_variables_may_have_any_name_of_the_generated_code(tmp_path):
    body = """
    b, *c = [k for k in range(3) if k][:2]
    d = {f"{b}": (lambda: c[-1])(), "big": 2**40, "rest": (..., None)}
    b //= 1
    while b in c:
        assert b
    for k in c:
        a = a + abs(k) + tmb.dpois(1, 1.0)
    return a + d["1"]
"""
    plain, crowded = tmp_path / "plain.py", tmp_path / "crowded.py"
    opening = "import tmbpy as tmb\n@tmb.model\ndef model(a):"
    plain.write_text(opening + body)
    words = set(re.findall(r"\b[A-Za-z]\w*", cpp_of(plain))) - {"a", "abs", "range", "tmb", *keyword.kwlist}
    crowded.write_text(f"{opening}\n    {' = '.join(sorted(words))} = 0{body}")
    assert value(crowded) == pytest.approx(5.5 + np.exp(-1))


@pytest.mark.parametrize(
    "body",
    [
        "y = [k * a for k in b]",
        "y = [z := k for k in a]",
        "y = [(lambda: (b := 1)) for k in a]",
        "y = [lambda: k + a for k in b]",
        "y = lambda k=a: k",
        "y: int\n def g():\n  nonlocal y\n  y = b",
        "for y, *z in a: del b",
        "match a:\n  case 1 | 2: pass\n  case y: pass",
    ],
)
def test_variables_are_those_that_python_finds(body):
    text = f"def f(a, b):\n {body}"
    scope = desugared(text).scope
    table = symtable.symtable(text, "f", "exec").get_children()[-1]  # after 3.14's __annotate__
    assert set(scope.variables) - {"k"} == set(table.get_locals()) - {"k"}  # Python 3.12 counts k too
    assert "k" not in scope.variables
    functions = [inner for inner in table.get_children() if isinstance(inner, symtable.Function)]
    used_inside = {name for inner in functions for name in inner.get_frees()}
    assert scope.shared >= used_inside - {"k"}


def test_lookup_stops_at_data_and_at_variables():
    function = desugared("def f(x): return np.linalg.solve(A.T, x.T)")
    found = look_up(function.scope, ChainMap({"np": np, "A": np.eye(2), "x": 1}))
    assert [ast.unparse(node) for node in found] == ["np", "np.linalg", "np.linalg.solve", "A"]


def scaled(factor, link=np.exp):
    return lambda a: link(factor * a)


def test_new_constants_repeat_no_pure_stage():
    first = translate(scaled(2.0))
    before = [stage.cache_info().misses for stage in (desugar, resolve, lower)]
    second = translate(scaled(np.ones(3)))
    assert [stage.cache_info().misses for stage in (desugar, resolve, lower)] == before
    assert second.unit == first.unit
    assert second.constants["factor"].shape == (3,)


def test_a_name_that_changes_its_meaning_is_seen():
    links = [np.exp, np.log, tmb.invlogit, print, lambda x: x]
    assert len({translate(scaled(2.0, link)).unit for link in links}) == len(links)
    with pytest.raises(tmb.UnsupportedError, match="missing a required argument"):
        translate(scaled(2.0, np.add))


def test_no_stage_keeps_the_users_data():
    data = np.ones(3)
    translate(scaled(data))
    held = weakref.ref(data)
    del data
    gc.collect(0)
    assert held() is None


def test_what_print_is_given_is_not_read():
    def chatty(a):
        print("%d" % a, {1, 2}, np.fft.fft(a), undefined)  # noqa: F821, UP031
        return a

    assert [member.name for member in translate(chatty).unit.members] == ["chatty"]


def test_a_variable_outside_the_model_cannot_be_assigned():
    calls = 0

    def counting(a):
        nonlocal calls
        calls += 1
        return a

    with pytest.raises(tmb.UnsupportedError, match=r"(?s)'calls' is outside the model.*calls \+= 1"):
        translate(counting)


def test_a_decorated_method_is_refused_in_words():
    def passed_on(method):
        return functools.wraps(method)(lambda *args: method(*args))

    class Stock:
        @passed_on
        def length(self, age):
            return age

    cod = Stock()
    with pytest.raises(tmb.UnsupportedError, match=r"(?s)is a Stock.*cod.length\(a\)"):
        translate(lambda a: cod.length(a))
