"""What `tmbpy info` finds out about an installation, by trying each part of it."""

import ctypes
import platform
import re
from collections.abc import Callable, Iterator
from importlib import metadata

from tmbpy import _core
from tmbpy.base.blas import require_32_bit_integers
from tmbpy.compiler.cache import store
from tmbpy.compiler.cache.matching import find_template_compiler, remedy
from tmbpy.compiler.cache.toolchain import (
    LANGUAGE_FLAGS,
    Compiler,
    NoCompilerError,
    find_compiler,
    include_folder,
)
from tmbpy.compiler.template.compiling import eigen_folder
from tmbpy.errors import CompileError, ModelError
from tmbpy.version import __version__

PACKAGES = (
    *("numpy", "scipy", "pandas", "formulaic", "ziglang"),
    *("matplotlib", "nutpie", "pymetis", "rdata", "tree-sitter-cpp"),
)
# Each needs what its kind of model needs of the compiler and the loader.
LIKE_PYTHON_MODEL = """#include "tmbpy/python/model.hpp"
extern "C" TMBPY_API void trial() { tmbpy::python::make_list({1, 2.0}); }
"""
LIKE_TEMPLATE = """#include <iostream>
#include "tmb/runtime.hpp"
extern "C" TMBPY_API void trial(std::string& text) { std::cout << text.append(tmbpy::tmb::print("", {})); }
"""


def facts() -> dict[str, str]:
    build = f"portable, for {_core.zig_target}" if _core.zig_target else "from source"
    return {
        "tmbpy": f"{__version__}, built {build}, by {_core.built_by} with {_core.cxx_library}",
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "SIMD": _core.instruction_set,
        **{name: _version(name) or "not installed" for name in PACKAGES},
    }


def trials() -> Iterator[tuple[str, str, bool]]:
    """The name of each part, what was found, and whether that is a fault."""
    checks: dict[str, Callable[[], str]] = {
        "dependencies": _dependencies,
        "BLAS": _blas,
        "glmm": _glmm,
        "Python models": _python_models,
        "templates": _templates,
    }
    for name, check in checks.items():
        try:
            yield name, check(), False
        except (ModelError, ImportError) as error:
            yield name, str(error), True


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return ""


def _dependencies() -> str:
    """pip lets a later command replace a package by one that is too old, or leaves an optional one so."""
    try:
        requirements = metadata.requires("tmbpy") or []
    except metadata.PackageNotFoundError:
        return "not checked, since tmbpy was not installed as a package"
    wanted = []
    for requirement in requirements:
        bound = re.match(r"([\w-]+).*?([>=]=)([\d.]+)", requirement)
        if not bound or re.search("extra == .(test|docs|lint)", requirement):
            continue
        name, relation, least = bound.groups()
        if not (found := _version(name)):
            is_fine = ";" in requirement
        else:
            is_fine = found == least if relation == "==" else _release(found) >= _release(least)
        if not is_fine:
            wanted.append(f'"{name}{relation}{least}"')
    if wanted:
        raise ImportError(f"Some are missing or of the wrong version. Run: pip install {' '.join(wanted)}")
    return "all are new enough"


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def _blas() -> str:
    from threadpoolctl import threadpool_info

    require_32_bit_integers()
    found = {
        f"{each['internal_api']} {each['version']}"
        for each in threadpool_info()
        if each["user_api"] == "blas"
    }
    return ", ".join(sorted(found)) or "the system's"


@store.uses_cache
def _glmm() -> str:
    with store.scratch_folder():
        return "needs no compiler"


def _python_models() -> str:
    try:
        compiler = find_compiler()
    except NoCompilerError as error:
        return f"interpreted, so long recursions are slower. {error}"
    return _try(compiler, LIKE_PYTHON_MODEL, "Unset CXX, or set it to none or to another compiler.")


@store.uses_cache
def _templates() -> str:
    if not (eigen_folder() / "Eigen").is_dir():
        raise ImportError(
            "Eigen's headers are missing. Run: pip install --force-reinstall cmeel-eigen==3.4.1"
        )
    return _try(find_template_compiler(), LIKE_TEMPLATE, remedy())


@store.uses_cache
def _try(compiler: Compiler, text: str, advice: str) -> str:
    with store.scratch_folder() as scratch:
        (source := scratch / "trial.cpp").write_text(text, "utf-8")
        flags = [*LANGUAGE_FLAGS, "-O0", "-I", str(include_folder())]
        try:
            compiler.build(source, flags, library := scratch / "trial.so", f"A trial of {compiler}")
        except CompileError as error:
            raise CompileError("\n".join([*str(error).splitlines()[:5], advice])) from None
        try:
            ctypes.CDLL(str(library))
        except OSError as error:
            if "failed to map" in str(error):
                advice = "Code may not run from the cache's disk. Name another folder in TMBPY_CACHE_DIR."
            reason = str(error).replace(str(library), "it").removeprefix("it: ")
            raise CompileError(f"What {compiler} builds cannot be loaded: {reason}\n{advice}") from None
    return (
        f"compiled by {compiler} ({compiler.run(['--version'], 'its version').partition(chr(10))[0].strip()})"
    )
