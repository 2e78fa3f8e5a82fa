"""A compiler that does not suit is passed over or refused, and `tmbpy info` says what to do."""

import ctypes
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from scipy.linalg import cython_lapack

import tmbpy as tmb
from tmbpy import _core, checkup
from tmbpy.base.blas import require_32_bit_integers
from tmbpy.command import main
from tmbpy.compiler.cache import zig
from tmbpy.compiler.cache.store import compile_source
from tmbpy.compiler.cache.toolchain import find_compilers

TEMPLATE = """#include <TMB.hpp>
template <class Type> Type objective_function<Type>::operator()() { PARAMETER(x); return x * x; }
"""


def square(x):
    return x * x


@pytest.fixture
def template(tmp_path, monkeypatch):
    monkeypatch.setattr(zig, "find_zig", lambda: None)
    (path := tmp_path / "square.cpp").write_text(TEMPLATE)
    return path


@pytest.mark.skipif(_core.cxx_library != "libstdc++" or not shutil.which("g++"), reason="they are its modes")
@pytest.mark.parametrize(
    ("flag", "words"), [("-D_GLIBCXX_USE_CXX11_ABI=0", "old strings"), ("-D_GLIBCXX_DEBUG", "debug mode")]
)
def test_another_layout_of_the_library(template, monkeypatch, flag, words):
    monkeypatch.setenv("CXX", f"g++ {flag}")
    with pytest.raises(tmb.CompileError, match=rf"(?s){words}.*Unset CXX, or set it to that compiler"):
        tmb.make_adfun(template, {}, {"x": 3.0})
    assert tmb.make_adfun(square, {}, {"x": 3.0}).fn() == 9


@pytest.mark.skipif(not list(Path("/usr/lib").glob("llvm-*/lib/libc++.so")), reason="it needs clang's libc++")
def test_an_error_passes_through_a_model_built_for_another_library(monkeypatch):
    monkeypatch.setenv("CXX", "clang++ -stdlib=libc++")
    with pytest.raises(tmb.ModelError, match="one number"):
        tmb.make_adfun(square, {}, {"x": [1.0, 2.0]})


def test_without_a_compiler_the_message_gives_the_command(template, monkeypatch, capsys):
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv("PATH", str(template.parent))
    with pytest.raises(tmb.CompileError, match=r'pip install "tmbpy\[compiler\]"'):
        tmb.make_adfun(template, {}, {"x": 3.0})
    main(["info"])
    printed = capsys.readouterr().out
    assert "interpreted" in printed and printed.endswith("There is a problem with: templates.\n")


@pytest.mark.skipif(sys.platform == "win32", reason="its compiler is a shell script")
def test_a_broken_compiler_matters_only_if_it_was_asked_for(template, monkeypatch):
    (broken := template.with_name("c++")).write_text("#!/bin/sh\necho error: no developer tools >&2; exit 1")
    broken.chmod(0o755)
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv("PATH", str(template.parent))
    assert tmb.make_adfun(square, {}, {"x": 3.0}).fn() == 9
    fault = "does not have the C.. library" if _core.zig_target else "no developer tools"
    with pytest.raises(tmb.CompileError, match=rf"(?s){fault}.*pip install"):
        tmb.make_adfun(template, {}, {"x": 3.0})
    monkeypatch.setenv("CXX", str(broken))
    with pytest.raises(tmb.CompileError, match="no developer tools"):
        tmb.make_adfun(square, {}, {"x": 3.0})


def test_folders_and_macros_in_cxx_reach_the_compiler_that_stands_in(monkeypatch):
    monkeypatch.setattr(zig, "find_zig", lambda: Path("zig"))
    monkeypatch.setattr(_core, "zig_target", zig.host())
    monkeypatch.setenv(
        "CXX", f"{shlex.quote(sys.executable)} -fopenmp -I 'my headers' -march=native -DAGES=5"
    )
    _, stand_in = find_compilers(for_templates=True)
    assert stand_in.command[-3:] == ("-I", "my headers", "-DAGES=5") and "-fopenmp" not in stand_in.command


def test_cxx_may_hold_only_options(monkeypatch):
    monkeypatch.setenv("CXX", "-DANSWER=7")
    library = compile_source('extern "C" [[gnu::visibility("default")]] int f() { return ANSWER; }', "answer")
    assert ctypes.CDLL(str(library)).f() == 7


def test_info_names_old_packages_and_a_cache_that_cannot_be_written(template, monkeypatch, capsys):
    wanted = ["numpy>=2", "scipy>=99.1", 'absent>=1; extra == "plot"', "missing==2.0"]
    monkeypatch.setattr(checkup.metadata, "requires", lambda name: wanted)
    monkeypatch.setenv("TMBPY_CACHE_DIR", str(template))
    main(["info"])
    printed = capsys.readouterr().out
    assert 'pip install "scipy>=99.1" "missing==2.0"\n' in printed
    assert "Name another in TMBPY_CACHE_DIR" in printed


def test_a_lapack_with_64_bit_integers_is_refused(monkeypatch):
    require_32_bit_integers()

    @ctypes.CFUNCTYPE(None, *[ctypes.POINTER(ctypes.c_int64)] * 3)
    def ilaver(major, minor, patch):
        major[0], minor[0], patch[0] = 3, 12, 0

    signature = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
    capsule = signature(("PyCapsule_New", ctypes.pythonapi))(ilaver, None, None)
    monkeypatch.setitem(cython_lapack.__pyx_capi__, "ilaver", capsule)
    with pytest.raises(tmb.ModelError, match="64-bit BLAS integers"):
        require_32_bit_integers()
