"""Compiles a template against our TMB.hpp."""

import linecache
from functools import cache
from pathlib import Path

from tmbpy.compiler.cache import include_folder
from tmbpy.compiler.cache.files import compile_file
from tmbpy.compiler.program import Program
from tmbpy.compiler.template.diagnostics import explain
from tmbpy.errors import CompileError


def compile_template(path: Path) -> Program:
    path = path.absolute()
    path.open("rb").close()  # a file that cannot be read is the user's OSError, not the compiler's
    linecache.checkcache()  # messages quote the template, which may have been edited
    try:
        library, files = compile_file(path, include_folder() / "TMB.hpp", template_flags())
    except CompileError as error:
        raise explain(error, path, (include_folder(), eigen_folder())) from None
    return Program(path.stem, library, files=files)


@cache
def eigen_folder() -> Path:
    from importlib.metadata import distribution

    return Path(str(distribution("cmeel-eigen").locate_file("cmeel.prefix/include/eigen3")))


def template_flags() -> tuple[str, ...]:
    folders = (include_folder(), include_folder() / "tmb" / "compat", eigen_folder())
    return (
        *(word for folder in folders for word in ("-isystem", str(folder))),
        # An error's line comes from the stack, and optimisers merge lines. The body runs only to be
        # recorded, which optimising would speed up by a tenth, at thrice the time to compile.
        *("-O0", "-gdwarf-4", "-g1"),  # addr2line takes the wrong file from clang's DWARF 5
        # NDEBUG is TMB's setting. Our own checks stay, and entry.hpp turns those of libstdc++ into errors.
        *("-DNDEBUG", "-D_GLIBCXX_ASSERTIONS", "-D__glibcxx_assert_fail=tmbpy_check_failed"),
        # It also handles these checks, so no sanitiser is linked.
        *("-fsanitize=integer-divide-by-zero,bounds,return", "-fno-sanitize-recover=all"),
        # Runs take turns, and one that is abandoned or forked must leave no static locked.
        "-fno-threadsafe-statics",
        "-ftemplate-backtrace-limit=0",
    )
