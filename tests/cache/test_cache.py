import ctypes
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tmbpy import CompileError
from tmbpy.compiler.cache import zig
from tmbpy.compiler.cache.store import compile_source

SOURCE = '#include "tmbpy/api.hpp"\nextern "C" TMBPY_API int answer() { return ANSWER; }\n'


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    folder = tmp_path / "a cache; $(it's) é"
    monkeypatch.setenv("TMBPY_CACHE_DIR", str(folder))
    return folder


def build(number=42, name="model"):
    return compile_source(SOURCE, name, [f"-DANSWER={number}"])


def answer(library):
    return ctypes.CDLL(str(library)).answer()


def test_a_warm_hit_starts_no_process(monkeypatch):
    library = build()
    monkeypatch.delattr(subprocess, "Popen")
    assert build() == library
    assert answer(library) == 42


def test_flags_and_source_are_in_the_key():
    edited = compile_source(SOURCE.replace("ANSWER", "ANSWER + 1"), "model", ["-DANSWER=2"])
    assert [answer(build(1)), answer(build(2)), answer(edited)] == [1, 2, 3]


def test_any_name_stays_inside_the_cache(cache):
    library = build(name="../-o x\n\0é" * 100)
    assert library.parent.parent == cache
    assert answer(library) == 42


def test_a_damaged_library_is_rebuilt():
    library = build()
    library.write_bytes(library.read_bytes()[:2000])
    assert answer(build()) == 42


def test_racing_builds_all_succeed():
    with ThreadPoolExecutor(3) as pool:
        assert [answer(library) for library in pool.map(build, [7] * 3)] == [7] * 3


def test_what_a_killed_build_left_is_cleared(cache):
    abandoned = cache / f"tmbpy.scratch-{0:032}"
    abandoned.mkdir(parents=True)
    (users := cache / "scratch" / "notes").mkdir(parents=True)
    for folder in (abandoned, users):
        os.utime(folder, (0, 0))
    build()
    assert not list(cache.glob("tmbpy.scratch-*")) and users.is_dir()


def test_a_compile_error_carries_the_diagnostic():
    with pytest.raises(CompileError, match=r"(?s)broken does not compile.*undeclared_name"):
        compile_source("int f() { return undeclared_name; }", "broken")


def test_no_compiler(monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(CompileError, match="CXX names"):
        build()
    monkeypatch.delenv("CXX")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(zig, "find_zig", lambda: None)
    with pytest.raises(CompileError, match=r"No C\+\+ compiler"):
        build()


def test_a_cache_that_cannot_be_written(cache):
    cache.write_text("a file")
    with pytest.raises(CompileError, match="TMBPY_CACHE_DIR"):
        build()
