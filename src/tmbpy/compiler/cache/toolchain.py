"""Finds and runs the C++ compiler."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tmbpy import _core
from tmbpy.base.children import run_child
from tmbpy.errors import CompileError

LANGUAGE_FLAGS = ("-std=c++17", "-O1", "-ffp-contract=off", "-fPIC", "-fvisibility=hidden", "-pipe")
# A model links nothing: it finds the runtime's symbols in the process that loads it.
LIBRARY_FLAGS = (
    *LANGUAGE_FLAGS,
    "-shared",
    *(("-undefined", "dynamic_lookup") if sys.platform == "darwin" else ()),
)


def include_folder() -> Path:
    """The headers that models include."""
    return Path(_core.__file__).parent / "include"


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]

    def identity(self) -> str:
        """Changes when the compiler does, and is found without running it."""
        files = [Path(path).stat() for word in self.command if (path := shutil.which(word))]
        return repr((self.command, [(file.st_size, file.st_mtime_ns) for file in files]))

    def run(self, arguments: Sequence[str | Path], name: str) -> None:
        """Raises a `CompileError` whose first line names the model, and whose rest is the compiler's."""
        try:
            done = run_child([*self.command, *arguments], {"LC_ALL": "C"})  # its messages are parsed
        except OSError as error:
            raise CompileError(f"The C++ compiler {self.command[0]} cannot be run: {error}") from None
        if done.returncode:
            output = (done.stdout + done.stderr).decode(errors="replace").strip()
            output = output or f"{self.command[0]} ended with status {done.returncode}"
            raise CompileError(f"{name} does not compile:\n{output}")


def find_compiler() -> Compiler:
    """The command in `CXX`, or else the first of c++, g++ and clang++ on `PATH`."""
    if chosen := os.environ.get("CXX", "").strip():
        program, *options = [chosen] if shutil.which(chosen) else shlex.split(chosen)
        if path := shutil.which(program):
            return Compiler((path, *options))
        raise CompileError(f"CXX names the C++ compiler {program!r}, which was not found")
    for program in ("c++", "g++", "clang++"):
        if path := shutil.which(program):
            return Compiler((path,))
    raise CompileError(
        "No C++ compiler was found. Install g++ or clang++ (Debian and Ubuntu: apt install g++; "
        "macOS: xcode-select --install), or name one in the environment variable CXX."
    )
