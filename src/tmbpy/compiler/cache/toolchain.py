"""Finds and runs the C++ compiler."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from tmbpy import _core
from tmbpy.base.children import run_child
from tmbpy.compiler.cache import zig
from tmbpy.errors import CompileError

LANGUAGE_FLAGS = ("-std=c++17", "-O1", "-ffp-contract=off", "-fPIC", "-fvisibility=hidden", "-pipe")
#: What a model links to. The loader finds it by its name, since the process has it already.
RUNTIME = Path(_core.__file__).with_name(
    {"darwin": "libtmbpy.dylib", "win32": "libtmbpy.lib"}.get(sys.platform, "libtmbpy.so")
)
INSTALL_COMPILER = 'pip install "tmbpy[compiler]"'
PREPROCESSOR_OPTIONS = ("-I", "-D", "-U", "-isystem", "-iquote", "-idirafter")

Arguments = Sequence[str | Path]


class NoCompilerError(CompileError):
    """None is installed, or `CXX` is `none`."""


def include_folder() -> Path:
    """The headers that models include."""
    return Path(_core.__file__).parent / "include"


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]

    def __str__(self) -> str:
        return shlex.join(self.command)

    def identity(self) -> str:
        """Changes when the compiler does, and is found without running it."""
        files = [
            Path(path).stat() for word in self.command if word[0] != "-" and (path := shutil.which(word))
        ]
        return repr((self.command, [(file.st_size, file.st_mtime_ns) for file in files]))

    def run(self, arguments: Arguments, name: str) -> str:
        """Gives its output. A `CompileError`'s first line names the model, and its rest is the compiler's."""
        return _run([*self.command, *arguments], name)

    def link(self, inputs: Arguments, library: Path, name: str) -> None:
        self.run(["-shared", *inputs, RUNTIME, "-o", library], name)

    def build(self, source: Path, flags: Arguments, library: Path, name: str) -> None:
        """Compiles and links."""
        self.link([*flags, source], library, name)


@dataclass(frozen=True)
class Zig(Compiler):
    """The clang of the `ziglang` package."""

    def __str__(self) -> str:
        return "ziglang"

    def link(self, inputs: Arguments, library: Path, name: str) -> None:
        # On Linux the loader finds the C library's names, which saves zig building anything.
        program = Path(self.command[0])
        plain: Arguments = [program, "ld.lld", "-shared", "--eh-frame-hdr", "-z", "noexecstack"]
        linker = plain if sys.platform == "linux" else zig.link_command(program, zig.host())
        _run([*linker, *inputs, RUNTIME, "-o", library], name)

    def build(self, source: Path, flags: Arguments, library: Path, name: str) -> None:
        self.run([*flags, source, "-c", "-o", code := library.with_suffix(".o")], name)
        self.link([code], library, name)


def find_compiler() -> Compiler:
    for compiler in find_compilers():
        return compiler
    raise NoCompilerError(f"No C++ compiler was found. To get one, run: {INSTALL_COMPILER}")


def find_compilers(for_templates: bool = False) -> Iterator[Compiler]:
    """The best first: the one that `CXX` names, and then the kind that built the runtime."""
    if (chosen := chosen_compiler()) == "none":
        return
    words = _words_of_cxx()
    if chosen:
        yield _named(words)
    # Folders and macros decide what a template means, so they go to whichever compiler stands in.
    options = _preprocessor_options(words) if chosen else words
    for compiler in _unnamed(for_templates):
        if not chosen or (_core.zig_target and isinstance(compiler, Zig)):
            yield replace(compiler, command=(*compiler.command, *options))


def chosen_compiler() -> str:
    """`CXX`, unless that holds only options."""
    return "" if (command := os.environ.get("CXX", "").strip()).startswith("-") else command


def _words_of_cxx() -> list[str]:
    command = os.environ.get("CXX", "").strip()
    try:
        words = [command] if shutil.which(command) else shlex.split(command, posix=os.name == "posix")
    except ValueError as error:
        raise CompileError(f"CXX is no command ({error}): {command}") from None
    return words[:1] + [word for word in words[1:] if word]


def _preprocessor_options(words: list[str]) -> list[str]:
    return [
        word
        for before, word in pairwise(words)
        if word.startswith(PREPROCESSOR_OPTIONS) or before in PREPROCESSOR_OPTIONS
    ]


def _named(words: list[str]) -> Compiler:
    if path := shutil.which(words[0]):
        return Compiler((path, *words[1:]))
    raise CompileError(f"CXX names the C++ compiler {words[0]!r}, which was not found. Correct or unset CXX.")


def _unnamed(for_templates: bool) -> Iterator[Compiler]:
    if _core.zig_target:
        yield from _zig(own_headers=True)
    # Only on Linux does the system's compiler share its unwinder with a runtime that zig has built.
    if sys.platform == "linux" or not _core.zig_target:
        yield from (Compiler((path,)) for name in ("c++", "g++", "clang++") if (path := shutil.which(name)))
    if sys.platform == "linux" and not _core.zig_target:
        yield from _zig(own_headers=not for_templates)


def _zig(own_headers: bool) -> Iterator[Compiler]:
    if (program := zig.find_zig()) and zig.host() in zig.TARGETS:
        yield Zig((str(program), "clang", *zig.compile_flags(program, zig.host(), own_headers)))


def _run(command: Arguments, name: str) -> str:
    try:
        done = run_child(command, {"LC_ALL": "C"})  # its messages are parsed
    except OSError as error:
        raise CompileError(f"The C++ compiler {command[0]} cannot be run: {error}") from None
    if done.returncode:
        output = (done.stdout + done.stderr).decode(errors="replace").strip()
        output = output or f"{command[0]} ended with status {done.returncode}"
        raise CompileError(f"{name} does not compile:\n{output}")
    return done.stdout.decode(errors="replace")
