"""The model that is compiled is the one in memory, wherever it was defined and whatever it is called."""

import importlib.util
import pickle
import resource
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import tmbpy as tmb
from tmbpy.compiler.dsl.model import compile_model

SHIFT = 1.0
WEIGHTS = np.array([1.0, 2.0])


def value(model, **data):
    return tmb.make_adfun(model, data, {"a": 3.0}).fn([3.0])


def imported(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def penalty(a):
    return a * a


@tmb.model
def shifted(a):
    assert SHIFT > 0, "pytest rewrites this line"
    return penalty(a - SHIFT) * WEIGHTS.sum()


def test_constants_and_helpers_are_read_afresh(monkeypatch):
    first = tmb.make_adfun(shifted, {}, {"a": 3.0})
    library = compile_model(shifted).library
    monkeypatch.setitem(globals(), "SHIFT", 2)
    monkeypatch.setitem(globals(), "WEIGHTS", np.ones(5, int))
    assert value(shifted) == 5
    assert compile_model(shifted).library == library
    WEIGHTS[0] = 2
    assert value(shifted) == 6
    monkeypatch.setitem(globals(), "penalty", lambda a: 7 * a)
    assert value(shifted) == 42
    assert first.fn([3.0]) == 12


def test_closures_share_a_library_and_keep_their_values():
    def scaled(factor):
        return tmb.model(lambda a: factor * a)

    assert [value(scaled(factor)) for factor in (2, 0.5)] == [6, 1.5]
    assert compile_model(scaled(2)).library == compile_model(scaled(9.5)).library


def test_files_and_their_helpers_are_read_afresh(tmp_path):
    model, helpers = tmp_path / "fit.py", tmp_path / "tools.py"
    model.write_text("import tmbpy, tools\n@tmbpy.model\ndef f(a):\n    return tools.g(a) + 1\n")
    helpers.write_text("K = 2\ndef g(a):\n    return K * a\n")
    assert value(model) == 7
    helpers.write_text("K = 4\ndef g(a):\n    return K + a\n")
    assert value(model) == 8
    model.write_text(model.read_text().replace("+ 1", "- 1"))
    assert value(model) == 6
    assert "tools" not in sys.modules


def test_an_edit_after_import_is_not_taken_for_the_function(tmp_path):
    path = tmp_path / "edited.py"
    path.write_text(
        "import tmbpy\ndef g(a):\n    return 2 * a\n@tmbpy.model\ndef f(a):\n    return g(a) + 1\n"
    )
    module = imported(path)
    path.write_text(path.read_text().replace("+ 1", "+ 5").replace("2 *", "3 *"))
    assert "g(a) + 1" in module.f.cpp()
    assert "2 * a" in module.f.cpp()

    path = tmp_path / "statistics.py"
    path.write_text("def f(a):\n    return a + 1\n")
    module = imported(path)
    path.write_text("def f(a):\n    return a - 1\n")
    with pytest.raises(tmb.UnsupportedError, match="has changed since f was loaded"):
        value(module.f)


def test_a_function_without_source_is_refused():
    with pytest.raises(tmb.UnsupportedError, match="source of <lambda> cannot be found"):
        value(eval("lambda a: a"))


@pytest.mark.parametrize("text", ["", "f = tmbpy.model(lambda a: a)\ng = tmbpy.model(lambda a: -a)"])
def test_a_file_must_hold_one_model(tmp_path, text):
    (tmp_path / "several.py").write_text(f"import tmbpy\n{text}\n")
    with pytest.raises(ValueError, match="must hold one function"):
        value(tmp_path / "several.py")


def test_any_path_and_encoding_is_safe(tmp_path):
    folder = tmp_path / '-o "a\\ $(b) */ %s ??/\n é'
    folder.mkdir(parents=True)
    text = (
        '# coding: latin-1\nimport tmbpy\n@tmbpy.model\ndef é(a, k):\n    "*/ é"\n    return [a][k]  # \\\n'
    )
    (folder / "m.py").write_bytes(text.replace("\n", "\r\n").encode("latin-1"))
    assert value(folder / "m.py", k=0) == 3
    with pytest.raises(IndexError) as caught:
        value(folder / "m.py", k=1)
    assert f'File "{folder / "m.py"}", line 6' in str(caught.value)


NOTEBOOK = """
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell()
for cell in [
    "import numpy as np, tmbpy as tmb\\ndef g(a):\\n    return np.square(a)",
    "%pwd\\nimport math\\n@tmb.model\\ndef f(a):\\n    return g(a) + math.sqrt(4)\\nf(1)",
    "first = tmb.make_adfun(f, {}, {'a': 0}).fn([3])",
    "g = lambda a: np.abs(a)",
    "assert (first, tmb.make_adfun(f, {}, {'a': 0}).fn([3])) == (11, 5)",
]:
    shell.run_cell(cell, store_history=True).raise_error()

import tmbpy
assert "return 2 * a;" in tmbpy.model(lambda a: 2 * a).cpp()
"""


def test_models_in_ipython_and_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    done = subprocess.run([sys.executable, "-c", NOTEBOOK], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@tmb.model
def flexible(y, a, lags=(1, 2), link=np.exp, *, task="sum"):
    y *= 2
    if task == "sum":
        return link(a) * np.sum(y) + len(lags * 2)
    if task == "groups":
        return sum(a * k * part.sum() for k, part in enumerate(lags["parts"])) + lags["table"]["x"][-1]
    if task == "columns":
        return a * lags["x"].sum() + (lags @ [1, 0]).sum()
    if task == "cycles":
        ring = [np.zeros(100_000)]

        def holds_itself():
            return holds_itself, ring

        ring.append(holds_itself)
        return a
    while True:
        pass


def test_one_library_serves_every_kind_of_data():
    y = np.array([1, 2])
    for given in (y, 3, 3.0, [[1.0], [2.0]], pd.Series(y)):
        assert value(flexible, y=given) == pytest.approx(6 * np.exp(3) + 4)
    assert y.tolist() == [1, 2]
    assert value(flexible, y=0, lags=[5, 6, 7]) == 3
    table = pd.DataFrame({"x": [1.5, 2.5], "site": ["a", "b"]})
    assert value(flexible, y=0, task="groups", lags={"parts": [y, np.ones(5)], "table": table}) == 17.5
    assert value(flexible, y=0, task="columns", lags=pd.DataFrame({"w": y, "x": 2 * y})) == 21


def test_inputs_can_be_renamed_and_reports_keep_their_form():
    @tmb.model(names={"lambda_": "lambda", "Q": "Q.prior"})
    def renamed(Q, lambda_):
        tmb.report(Q=lambda_ * Q, parts=[np.ones(2), Q @ np.eye(2)], numbers=[1, lambda_])
        return lambda_**2

    obj = tmb.make_adfun(renamed, {"Q.prior": sparse.eye_array(2)}, {"lambda": 3.0})
    reported = obj.report()
    assert list(obj.names) == ["lambda"]
    assert reported["Q"].toarray().tolist() == [[3, 0], [0, 3]]
    assert [part.shape for part in reported["parts"]] == [(2,), (2, 2)]
    assert reported["numbers"].tolist() == [1, 3]


def by_rows(tables, a):
    total = 0
    for table in tables:
        total += table[["x", "k"]].to_numpy()[:, 0].sum() * table.shape[1]
        for row in range(len(table)):
            total += a * table.x[table["k"][row]]
    return total


def test_tables_keep_their_rows_and_columns():
    numbers = pd.DataFrame({"k": [1, 1, 0, 2], "x": [0.5, 2, 4, 8]})
    tables = [numbers, numbers.assign(site=list("abcd"))]
    assert value(by_rows, tables=tables) == by_rows(tables, 3)
    with pytest.raises(AttributeError, match="no attribute 'x'"):
        value(lambda table, a: table.x, table={"x": 1})


def test_text_among_numbers_is_named():
    with pytest.raises(TypeError, match=r"y\[0\] is the text 'a'"):
        value(flexible, y=["a", "b"])


def test_a_partial_is_a_model():
    assert value(partial(flexible, link=abs), y=1) == 10


def test_a_model_pickles_by_name_and_shows_its_cpp():
    assert pickle.loads(pickle.dumps(flexible)) is flexible
    assert "// y *= 2\n" in flexible.cpp()
    assert "y *= 2;\n" in flexible.cpp()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_cycles_are_freed():
    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    obj = tmb.make_adfun(flexible, {"y": 0, "task": "cycles"}, {"a": 0.0})
    before = resident_bytes()
    for k in range(100):
        obj.report([k])
    assert resident_bytes() - before < 50e6  # 240 MB if they stayed


def test_an_endless_loop_can_be_interrupted():
    program = compile_model(flexible)
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
    try:
        with pytest.raises(KeyboardInterrupt):
            value(program, y=0, task="endless")
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    assert value(program, y=0) == 4
