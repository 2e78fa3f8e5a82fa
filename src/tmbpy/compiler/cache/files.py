"""Compiles a user's own file where it lies, with the headers that it includes.

Which headers those are is known only after compiling. So the file's entry lists those of its last build, and
holds one folder for each state of their contents.
"""

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tmbpy.compiler.cache.store import (
    digest,
    discard,
    entries,
    find_entry,
    intact,
    publish,
    scratch_folder,
    store,
    uses_cache,
)
from tmbpy.compiler.cache.toolchain import LANGUAGE_FLAGS, LIBRARY_FLAGS, Compiler, find_compiler
from tmbpy.errors import CompileError

SOURCES = "sources.json"
# Each takes over 100 MB, and only another compiler or another installation needs another.
PRECOMPILED_KEPT = 4
# How clang++ refuses one after a change to itself or to any header in it, if only to the header's date.
STALE_PRECOMPILED = re.compile(r"error: .*\b(PCH|AST file|precompiled (header|file))\b.*")


@uses_cache
def compile_file(
    file: Path, header: Path, flags: Sequence[str], link_flags: Sequence[str] = ()
) -> tuple[Path, dict[str, bytes]]:
    """The library built from `file` after `header`, and the user's own files in it, by path.

    `header` is precompiled once for all files. Only `link_flags` are given to the linker. The key covers
    every included file but `header` and those in system folders (`-isystem`).
    """
    compiler = find_compiler()
    entry = find_entry(file.stem, compiler, (*flags, *link_flags), file)
    files = _last_sources(entry)
    if library := intact(entry / digest(files), ".so"):
        with suppress(OSError):  # the cache may be read-only
            _list_sources(files, library.parent)
        return library, files
    prefix = _precompiled(header, compiler, flags)
    with scratch_folder() as scratch:
        started = scratch.stat().st_ctime_ns
        code, library, rules = scratch / "model.o", scratch / "model.so", scratch / "model.d"
        inputs = ("-include", prefix, "-idirafter", file.parent, "-x", "c++", file)
        outputs = ("-MMD", "-MT", "model", "-MF", rules, "-c", "-o", code)
        try:
            _compile(compiler, [*LANGUAGE_FLAGS, *flags, *inputs, *outputs], file.name)
        except CompileError as error:
            if stale := STALE_PRECOMPILED.search(str(error)):
                discard(prefix.parent)
                raise OSError(stale[0]) from None  # and the second try builds it again
            prefix.stat()  # another process may have discarded it
            raise
        compiler.run([*LIBRARY_FLAGS, *link_flags, code, "-o", library], file.name)
        ours = (prefix.parent, header.parent)
        sources = [file, *(path for path in _prerequisites(rules) if not any(map(path.is_relative_to, ours)))]
        files = _contents(sources)
        state = digest(files)
        if any(path.stat().st_ctime_ns > started for path in sources):
            state = scratch.name  # edited meanwhile: no later call may take this library for the new text
        library = publish(library, entry / state)
    for folder in (library.parent, entry):
        _list_sources(files, folder)
    return library, files


def sources_of(library: Path) -> list[Path]:
    """The user's files from which `compile_file` built a library, or none if the cache has lost them."""
    return _read_sources(library.parent)


def _compile(compiler: Compiler, arguments: Sequence[str | Path], name: str) -> None:
    try:
        compiler.run(arguments, name)
    except CompileError as error:
        # g++ 12 refuses `typedef name<T> name;` in a class, which later versions and clang++ take.
        if not all("changes meaning" in text for text in re.findall("error: .*", str(error)) or [""]):
            raise
        compiler.run(["-fpermissive", *arguments], name)


def _list_sources(files: dict[str, bytes], folder: Path) -> None:
    store(json.dumps(list(files)).encode(), folder / SOURCES)


def _read_sources(folder: Path) -> list[Path]:
    with suppress(OSError, ValueError, TypeError):
        return [Path(name) for name in json.loads((folder / SOURCES).read_bytes())]
    return []


def _last_sources(entry: Path) -> dict[str, bytes]:
    with suppress(OSError, ValueError):
        return _contents(_read_sources(entry))
    return {}


def _contents(files: Sequence[Path]) -> dict[str, bytes]:
    return {str(file): file.read_bytes() for file in files}


def _prerequisites(rules: Path) -> list[Path]:
    """The files in a rule for make, which cannot spell names that hold a newline."""
    text = os.fsdecode(rules.read_bytes()).removeprefix("model:").replace("\\\n", " ")
    words = re.findall(r"(?:\\ |[^ \n])+", text)
    paths = [Path(re.sub(r"\\([ #])|\$(\$)", r"\1\2", word)).absolute() for word in words]
    return [path for path in paths if path.is_file()]


def _precompiled(header: Path, compiler: Compiler, flags: Sequence[str]) -> Path:
    """A header to pass with `-include`, beside which g++ and clang++ find its compiled form."""
    entry = find_entry("precompiled", compiler, tuple(flags), header)
    entry = entry.with_name(f"tmbpy.{entry.name}")
    if not (compiled := intact(entry, ".gch")):
        with scratch_folder() as scratch:
            output = scratch / "header.gch"
            compiler.run([*LANGUAGE_FLAGS, *flags, "-x", "c++-header", header, "-o", output], header.name)
            compiled = publish(output, entry)
        with suppress(OSError):
            newest_first = sorted(entries("tmbpy.precompiled-*"), key=lambda folder: -folder.stat().st_mtime)
            for folder in newest_first[PRECOMPILED_KEPT:]:
                discard(folder)
    with suppress(OSError):
        os.utime(entry)  # those in use are the ones to keep
    # The compiler reads this instead if it finds the compiled form unfit.
    return store(f"#include <{header.name}>\n".encode(), compiled.with_suffix(""))
