"""Whatever happens to the cache, a model is built again, and an object that lives goes on."""

import ctypes
import os
import pickle
import shutil

import pytest

import tmbpy as tmb
from tmbpy.command import main
from tmbpy.compiler.cache.files import compile_file
from tmbpy.compiler.cache.toolchain import Compiler


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TMBPY_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def build(tmp_path):
    """Compiles a file as a template is compiled, but after a header of one line."""
    for name, text in {"ours/small.hpp": "#include <base.h>\n", "system/base.h": "#define BASE 40\n"}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)

    def answer(added=2):
        file = tmp_path / "model.cpp"
        file.write_text(
            f'extern "C" __attribute__((visibility("default"))) int f() {{ return BASE + {added}; }}'
        )
        flags = ["-isystem", str(tmp_path / "ours"), "-isystem", str(tmp_path / "system")]
        library, files = compile_file(file, tmp_path / "ours" / "small.hpp", flags)
        assert files == {str(file): file.read_bytes()}
        return ctypes.CDLL(shutil.copy(library, tmp_path / os.urandom(8).hex())).f()

    return answer


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def swap_kind(path):
    was_folder = path.is_dir()
    remove(path)
    path.write_text("a file") if was_folder else (path / "inner").mkdir(parents=True)


FILE_DAMAGE = {
    "deleted": remove,
    "truncated": lambda path: os.truncate(path, 0),
    "garbled": lambda path: path.write_bytes(b"[1]" if path.suffix == ".json" else b"\xff" * 5000),
    "swapped": swap_kind,
    "unreadable": lambda path: path.chmod(0),
}
FOLDER_DAMAGE = {
    "swapped": swap_kind,
    "unreadable": lambda path: path.chmod(0),
    "looped": lambda path: (remove(path), path.symlink_to(path)),
}


@pytest.mark.parametrize("damage", FILE_DAMAGE)
def test_damaged_files_are_made_again(damage, build, cache):
    build()
    for file in [path for path in cache.rglob("*") if path.is_file()]:
        FILE_DAMAGE[damage](file)
    assert build() == 42


@pytest.mark.parametrize("damage", FOLDER_DAMAGE)
def test_damaged_folders_are_made_again(damage, build, cache):
    build()
    for pattern in ("model-*/*/", "*/"):
        for folder in [path for path in cache.glob(pattern) if path.is_dir()]:
            FOLDER_DAMAGE[damage](folder)
        assert build() == 42


def test_the_cache_is_deleted_during_a_build(build, cache, monkeypatch):
    def delete_and_run(*arguments):
        monkeypatch.setattr(Compiler, "run", run)
        shutil.rmtree(cache)
        run(*arguments)

    build()
    run = Compiler.run
    monkeypatch.setattr(Compiler, "run", delete_and_run)
    assert build(3) == 43


@pytest.mark.skipif(not shutil.which("clang++"), reason="only clang++ refuses one")
def test_a_stale_precompiled_header_is_built_again(build, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "clang++")
    build()
    os.utime(tmp_path / "ours" / "small.hpp", (0, 0))
    assert build(3) == 43
    (tmp_path / "system" / "base.h").write_text("#define BASE 100\n")
    assert build(4) == 104


def test_clean_removes_precompiled_headers(build, cache):
    build()
    assert list(cache.rglob("*.gch"))
    assert main(["clean"]) == 0
    assert not list(cache.iterdir())


@tmb.model
def mean(y, mu):
    return ((y - mu) ** 2).sum()


def test_an_object_outlives_its_library(cache):
    obj = tmb.make_adfun(mean, {"y": [1.0, 3.0]}, {"mu": 0.0})
    for file in cache.glob("*/*"):
        os.truncate(file, 0)
    assert obj.with_data(y=[4.0]).fn() == 16
    shutil.rmtree(cache)
    assert obj.with_data(y=[5.0]).fn() == 25
    assert pickle.loads(pickle.dumps(obj)).fn() == 10
