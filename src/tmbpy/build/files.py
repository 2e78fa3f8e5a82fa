"""Compiles a user's own file where it lies, with the headers that it includes.

Which headers those are is known only after compiling. So the file's entry lists those of its last build, and
holds one folder for each state of their contents.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tmbpy.build.cache import cache_errors, find_entry, intact, publish, scratch_folder
from tmbpy.build.compiler import LANGUAGE_FLAGS, LIBRARY_FLAGS, Compiler, find_compiler
from tmbpy.errors import CompileError

SOURCES = "sources.json"
# Each takes over 100 MB, and only another compiler or another installation needs another.
PRECOMPILED_KEPT = 4


def compile_file(file: Path, header: Path, flags: Sequence[str]) -> Path:
    """The library built from `file` after `header`, which is precompiled once for all files.

    `flags` are not given to the linker. The key covers every included file but `header` and
    those in system folders (`-isystem`).
    """
    compiler = find_compiler()
    entry = find_entry(file.stem, compiler, tuple(flags), file)
    with cache_errors():
        with suppress(FileNotFoundError, ValueError):
            if library := intact(entry / _digest(_read_sources(entry)), ".so"):
                return library
        prefix = _precompiled(header, compiler, flags)
        with scratch_folder() as scratch:
            started = scratch.stat().st_ctime_ns
            code, library, rules = scratch / "model.o", scratch / "model.so", scratch / "model.d"
            inputs = ("-include", prefix, "-idirafter", file.parent, "-x", "c++", file)
            outputs = ("-MMD", "-MT", "model", "-MF", rules, "-c", "-o", code)
            _compile(compiler, [*LANGUAGE_FLAGS, *flags, *inputs, *outputs], file.name)
            compiler.run([*LIBRARY_FLAGS, code, "-o", library], file.name)
            ours = (prefix.parent, header.parent)
            included = [path for path in _prerequisites(rules) if not any(map(path.is_relative_to, ours))]
            sources = list(dict.fromkeys([file, *included]))
            state = _digest(sources)
            if any(path.stat().st_ctime_ns > started for path in sources):
                state = scratch.name  # edited meanwhile: no later call may take this library for the new text
            library = publish(library, entry / state)
            for folder in (library.parent, entry):
                (scratch / SOURCES).write_text(json.dumps(list(map(str, sources))))
                (scratch / SOURCES).replace(folder / SOURCES)
            return library


def sources_of(library: Path) -> list[Path]:
    """The user's files from which `compile_file` built a library."""
    return _read_sources(library.parent)


def _compile(compiler: Compiler, arguments: Sequence[str | Path], name: str) -> None:
    try:
        compiler.run(arguments, name)
    except CompileError as error:
        # g++ 12 refuses `typedef name<T> name;` in a class, which later versions and clang++ take.
        if not all("changes meaning" in text for text in re.findall("error: .*", str(error)) or [""]):
            raise
        compiler.run(["-fpermissive", *arguments], name)


def _read_sources(folder: Path) -> list[Path]:
    return [Path(name) for name in json.loads((folder / SOURCES).read_text())]


def _digest(files: Sequence[Path]) -> str:
    return hashlib.sha256(ascii([(file, file.read_bytes()) for file in files]).encode()).hexdigest()[:32]


def _prerequisites(rules: Path) -> list[Path]:
    """The files in a rule for make, which cannot spell names that hold a newline."""
    text = os.fsdecode(rules.read_bytes()).removeprefix("model:").replace("\\\n", " ")
    words = re.findall(r"(?:\\ |[^ \n])+", text)
    paths = [Path(re.sub(r"\\([ #])|\$(\$)", r"\1\2", word)).absolute() for word in words]
    return [path for path in paths if path.is_file()]


def _precompiled(header: Path, compiler: Compiler, flags: Sequence[str]) -> Path:
    """A header to pass with `-include`, beside which g++ and clang++ find its compiled form."""
    # clang++ refuses a precompiled header whose sources have been touched, even if they are the same.
    folders = [header.parent, *(Path(flag) for flag in flags if Path(flag).is_absolute())]
    touched = [max(path.stat().st_mtime_ns for path in folder.rglob("*.h*")) for folder in folders]
    entry = find_entry("precompiled", compiler, tuple(flags), header, touched)
    entry = entry.parent / "precompiled" / entry.name
    if not (compiled := intact(entry, ".gch")):
        with scratch_folder() as scratch:
            output = scratch / "header.gch"
            compiler.run([*LANGUAGE_FLAGS, *flags, "-x", "c++-header", header, "-o", output], header.name)
            compiled = publish(output, entry)
        with suppress(OSError):
            newest_first = sorted(entry.parent.iterdir(), key=lambda folder: -folder.stat().st_mtime)
            for folder in newest_first[PRECOMPILED_KEPT:]:
                shutil.rmtree(folder)
    # The compiler reads this instead if it finds the compiled form unfit.
    prefix = compiled.with_suffix("")
    with scratch_folder() as scratch:
        (scratch / "prefix").write_text(f"#include <{header.name}>\n")
        return (scratch / "prefix").replace(prefix)
