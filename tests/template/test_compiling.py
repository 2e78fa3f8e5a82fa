import pickle
import shutil
import subprocess

import pytest

import tmbpy
from tmbpy.compiler.cache.store import cache_folder


def write(path, body, before=""):
    path.parent.mkdir(exist_ok=True)
    path.write_text(
        f"#include <TMB.hpp>\n{before}\n"
        f"template <class Type> Type objective_function<Type>::operator()() {{\nPARAMETER(a);\n{body}\n}}\n"
    )
    return path


def build(path):
    return tmbpy.make_adfun(path, {}, {"a": 2.0})


def refusal(path):
    with pytest.raises(tmbpy.CompileError) as error:
        build(path)
    return str(error.value)


def test_an_edit_to_an_included_file_gives_a_new_model(tmp_path, monkeypatch):
    folder = tmp_path / "it's a #1 $(folder); é"
    model = write(folder / "-o model.cpp", "return a * FACTOR;", '#include "outer part.hpp"')
    (folder / "outer part.hpp").write_text('#include "../inner.hpp"\n')
    (tmp_path / "inner.hpp").write_text("#define FACTOR 3\n")
    old = build(model)
    (tmp_path / "inner.hpp").write_text("#define FACTOR 4\n")
    assert (build(model).fn(), old.fn()) == (8, 6)

    monkeypatch.delattr(subprocess, "Popen")  # both versions are in the cache
    (tmp_path / "inner.hpp").write_text("#define FACTOR 3\n")
    assert build(model).fn() == 6


def test_a_file_as_windows_saves_it(tmp_path):
    model = write(tmp_path / "model.cpp", "return a; // Größe")
    model.write_bytes(b"\xef\xbb\xbf" + model.read_text().replace("\n", "\r\n").encode("cp1252"))
    assert build(model).fn() == 2


def test_a_member_may_take_the_name_of_a_template(tmp_path):
    traits = "template <class T> struct traits { typedef data_indicator<vector<T>, T> data_indicator; };"
    assert build(write(tmp_path / "model.cpp", "return a;", traits)).fn() == 2


@pytest.mark.parametrize(
    ("body", "line", "words"),
    [
        ("return vector<Type>(2);", 5, "vector<Type>"),
        ("return undeclared;", 5, "undeclared"),
        ("vector<Type> x(2); return x(a);", 5, "CppAD::Integer"),
        ("matrix<Type> m; vector<Type> x; return (m + x).sum();", 5, ""),
        ("REPORT(objective_function<Type>()); return a;", 5, ""),
        ("return density::contAR2(a, a)(a);", 5, "feature of TMB that tmbpy lacks: density::contAR2"),
    ],
)
def test_a_compile_error_starts_from_the_users_line(tmp_path, body, line, words):
    model = write(tmp_path / "model.cpp", body)
    message = refusal(model)
    assert message.splitlines()[1] == f'  File "{model}", line {line}'
    assert words in message
    assert len(message) < 1500


def test_globals_are_initialised_once_and_in_order(tmp_path):
    before = "int calls = 0; std::vector<int> table(3, ++calls); int last = 10 * table[2] + ++calls;"
    model = write(tmp_path / "model.cpp", "return a * last;", before)
    assert build(model).fn() == build(model).fn() == 24


def test_a_mistake_in_the_initialiser_of_a_global(tmp_path):
    before = "int pick(int k) { if (k) return k; }\nstd::vector<int> first(3);\nint second = pick(0);"
    model = write(tmp_path / "model.cpp", "return a;", before)
    for _ in range(2):
        with pytest.raises(tmbpy.ModelError, match="without a `return`") as error:
            build(model)
        assert not shutil.which("addr2line") or "int pick" in str(error.value)


def test_a_template_that_has_travelled_still_names_its_line(tmp_path):
    model = write(tmp_path / "model.cpp", 'DATA_INTEGER(k);\nif (k) error("far away");\nreturn a;')
    sent = pickle.dumps(tmbpy.make_adfun(model, {"k": 0}, {"a": 2.0}))
    model.unlink()
    with pytest.raises(RuntimeError, match="far away") as error:
        pickle.loads(sent).with_data(k=1)
    assert not shutil.which("addr2line") or "if (k)" in str(error.value)


def test_a_file_without_an_objective(tmp_path):
    (tmp_path / "empty.cpp").write_text("#include <TMB.hpp>\n")
    assert "does not define objective_function" in refusal(tmp_path / "empty.cpp")


def test_the_header_is_precompiled_once(tmp_path):
    build(write(tmp_path / "first.cpp", "return a;"))
    before = {file: file.stat().st_mtime_ns for file in cache_folder().rglob("*.gch")}
    build(write(tmp_path / "second.cpp", "return a;"))
    assert before
    assert {file: file.stat().st_mtime_ns for file in cache_folder().rglob("*.gch")} == before
