"""Compiles a template against our TMB.hpp."""

import linecache
import os
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

from tmbpy import _core
from tmbpy.compiler.cache.files import compile_file
from tmbpy.compiler.cache.matching import find_template_compiler
from tmbpy.compiler.cache.store import cache_folder, digest, keep, uses_cache
from tmbpy.compiler.cache.toolchain import include_folder
from tmbpy.compiler.program import FindLine, Program
from tmbpy.compiler.template.diagnostics import explain, find_line
from tmbpy.errors import CompileError

LIBSTDCXX_CHECKS = ("-D_GLIBCXX_ASSERTIONS", "-D__glibcxx_assert_fail=tmbpy_check_failed")
LIBCXX_CHECKS = (
    "-D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_FAST",
    "-D_LIBCPP_VERBOSE_ABORT(...)=__builtin_trap()",
    "-ftrap-function=tmbpy_trapped",
)


@dataclass(frozen=True)
class Template(Program):
    declares_parameters = expects_fixed_branches = True
    reads_labels = shows_densities = False

    #: The user's files by absolute path. The model's own is the first.
    files: dict[str, bytes] = field(repr=False)

    def rebuilt(self) -> Program:
        return compile_template(self._on_disk())

    @property
    def find_line(self) -> FindLine:
        return partial(find_line, self.library, tuple(self.files))

    @uses_cache
    def _on_disk(self) -> Path:
        """The original if it is here and unchanged, or else a copy of its tree of files in the cache."""
        with suppress(OSError):
            if all(Path(path).read_bytes() == content for path, content in self.files.items()):
                return Path(next(iter(self.files)))
        root = cache_folder() / f"tmbpy.received-{digest(self.files)}"
        copies = [
            keep(content, root.joinpath(*Path(os.path.normpath(path)).parts[1:]))
            for path, content in self.files.items()
        ]
        return copies[0]


def compile_template(path: Path) -> Template:
    path = path.absolute()
    path.open("rb").close()  # a file that cannot be read is the user's OSError, not the compiler's
    linecache.checkcache()  # messages quote the template, which may have been edited
    script = ("-T", str(include_folder() / "tmb" / "globals.ld")) if sys.platform == "linux" else ()
    find_template_compiler()  # if there is none, that is no fault of the template's to explain
    try:
        library, files = compile_file(path, include_folder() / "TMB.hpp", template_flags(), script)
    except CompileError as error:
        raise explain(error, path, (include_folder(), eigen_folder())) from None
    return Template(path.stem, library, files)


@cache
def eigen_folder() -> Path:
    from importlib.metadata import PackageNotFoundError, distribution

    try:
        return Path(str(distribution("cmeel-eigen").locate_file("cmeel.prefix/include/eigen3")))
    except PackageNotFoundError:
        raise CompileError("A template needs Eigen's headers. Run: pip install cmeel-eigen==3.4.1") from None


def template_flags() -> tuple[str, ...]:
    folders = (include_folder(), include_folder() / "tmb" / "compat", eigen_folder())
    return (
        *(word for folder in folders for word in ("-isystem", str(folder))),
        # An error's line comes from the stack, and optimisers merge lines. The body runs only to be
        # recorded, which optimising would speed up by a tenth, at thrice the time to compile.
        *("-O0", "-gdwarf-4", "-g1"),  # addr2line takes the wrong file from clang's DWARF 5
        # NDEBUG is TMB's setting. Our own checks stay, and entry.hpp turns the C++ library's into errors.
        *("-DNDEBUG", *(LIBCXX_CHECKS if _core.cxx_library == "libc++" else LIBSTDCXX_CHECKS)),
        # It also handles these checks, so no sanitiser is linked.
        *("-fsanitize=integer-divide-by-zero,bounds,return", "-fno-sanitize-recover=all"),
        *(("-fno-rtlib-defaultlib",) if sys.platform == "win32" else ()),
        # Runs take turns, and one that is abandoned or forked must leave no static locked.
        "-fno-threadsafe-statics",
        "-ftemplate-backtrace-limit=0",
    )
