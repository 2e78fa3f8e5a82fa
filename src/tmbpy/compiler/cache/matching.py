"""Chooses a compiler for templates, which must have the runtime's C++ library.

Python models and the bodies of loops pass the runtime nothing of that library's, so any compiler suits them.
"""

import re
from pathlib import Path

from tmbpy import _core
from tmbpy.compiler.cache import store
from tmbpy.compiler.cache.toolchain import (
    INSTALL_COMPILER,
    LANGUAGE_FLAGS,
    Compiler,
    NoCompilerError,
    Zig,
    chosen_compiler,
    find_compilers,
    include_folder,
)
from tmbpy.errors import CompileError


@store.uses_cache
def find_template_compiler() -> Compiler:
    faults = []
    for compiler in find_compilers(for_templates=True):
        if _core.zig_target and not isinstance(compiler, Zig):  # even another libc++ has its own unwinder
            faults.append(f"{compiler} does not have the C++ library with which tmbpy was built.")
            continue
        try:
            if (library := cxx_library(compiler)) == _core.cxx_library:
                return compiler
            faults.append(f"{compiler} uses {library}, but tmbpy was built with {_core.cxx_library}.")
        except CompileError as error:
            faults.append(f"{compiler} does not work. {error}")
    if not faults:
        raise NoCompilerError(f"No C++ compiler was found, and a template needs one. {remedy()}")
    raise CompileError("\n".join(["No C++ compiler here suits a template.", *faults, remedy()]))


def remedy() -> str:
    """How to get a compiler that suits."""
    if chosen_compiler() == "none":
        return "Unset CXX, which is `none`."
    if _core.zig_target:
        return f"To get the right one, run: {INSTALL_COMPILER}"
    return (
        f"This tmbpy was built from source, by {_core.built_by}. "
        f"{'Unset CXX, or set it to' if chosen_compiler() else 'Install'} that compiler. "
        f"Or else replace tmbpy by its wheel, whose compiler comes with: {INSTALL_COMPILER}"
    )


def cxx_library(compiler: Compiler) -> str:
    """As `tmbpy/abi.hpp` names it."""

    def ask(answer: Path) -> None:
        header = include_folder() / "tmbpy" / "abi.hpp"
        macros = compiler.run([*LANGUAGE_FLAGS, "-E", "-dM", "-x", "c++", header], header.name)
        found = re.search(r'TMBPY_CXX_LIBRARY "(.*)"', macros)
        answer.write_text(found[1] if found else "no C++ library", "utf-8")

    entry = store.find_entry("compiler", compiler.identity())
    return store.built(entry.with_name(f"tmbpy.{entry.name}"), ".txt", ask).read_text("utf-8")
