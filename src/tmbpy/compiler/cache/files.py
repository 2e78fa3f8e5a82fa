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

from tmbpy.compiler.cache import store
from tmbpy.compiler.cache.matching import find_template_compiler
from tmbpy.compiler.cache.toolchain import LANGUAGE_FLAGS, Compiler
from tmbpy.errors import CompileError

SOURCES = "sources.json"
# Each takes over 100 MB, and only another compiler or another installation needs another.
PRECOMPILED_KEPT = 4
# How clang++ refuses one after a change to itself or to any header in it, if only to the header's date.
STALE_PRECOMPILED = re.compile(r"error: .*\b(PCH|AST file|precompiled (header|file))\b.*")


@store.uses_cache
def compile_file(
    file: Path, header: Path, flags: Sequence[str], link_flags: Sequence[str] = ()
) -> tuple[Path, dict[str, bytes]]:
    """The library built from `file` after `header`, and the user's own files in it, by path.

    `header` is precompiled once for all files. Only `link_flags` are given to the linker. The key covers
    every included file but `header` and those in system folders (`-isystem`).
    """
    compiler = find_template_compiler()
    entry = store.find_entry(file.stem, compiler.identity(), (*flags, *link_flags), file)
    files = _last_sources(entry)
    if library := store.intact(entry / store.digest(files), ".so"):
        return library, files
    prefix = _precompiled(header, compiler, flags)
    with store.scratch_folder() as scratch:
        started = _changed(scratch)
        code, library, rules = scratch / "model.o", scratch / "model.so", scratch / "model.d"
        inputs = ("-include", prefix, "-idirafter", file.parent, "-x", "c++", file)
        outputs = ("-MMD", "-MT", "model", "-MF", rules, "-c", "-o", code)
        try:
            _compile(compiler, [*LANGUAGE_FLAGS, *flags, *inputs, *outputs], file.name)
        except CompileError as error:
            if stale := STALE_PRECOMPILED.search(str(error)):
                store.discard(prefix.parent)
                raise OSError(stale[0]) from None  # and the second try builds it again
            prefix.stat()  # another process may have discarded it
            raise
        compiler.link([*link_flags, code], library, file.name)
        ours = (prefix.parent, header.parent)
        sources = [file, *(path for path in _prerequisites(rules) if not any(map(path.is_relative_to, ours)))]
        files = _contents(sources)
        state = store.digest(files)
        if any(_changed(path) > started for path in sources):
            state = scratch.name  # edited meanwhile: no later call may take this library for the new text
        library = store.publish(library, entry / state)
    store.keep(json.dumps(list(files)).encode(), entry / SOURCES)
    return library, files


def _compile(compiler: Compiler, arguments: Sequence[str | Path], name: str) -> None:
    try:
        compiler.run(arguments, name)
    except CompileError as error:
        # g++ 12 refuses `typedef name<T> name;` in a class, which later versions and clang++ take.
        if not all("changes meaning" in text for text in re.findall("error: .*", str(error)) or [""]):
            raise
        compiler.run(["-fpermissive", *arguments], name)


def _changed(path: Path) -> int:
    return path.stat().st_mtime_ns if os.name == "nt" else path.stat().st_ctime_ns  # there, that of creation


def _last_sources(entry: Path) -> dict[str, bytes]:
    with suppress(OSError, ValueError, TypeError):
        return _contents([Path(name) for name in json.loads((entry / SOURCES).read_bytes())])
    return {}


def _contents(files: Sequence[Path]) -> dict[str, bytes]:
    return {str(file): file.read_bytes() for file in files}


def _prerequisites(rules: Path) -> list[Path]:
    """The files in a rule for make, which cannot spell names that hold a newline."""
    text = os.fsdecode(rules.read_bytes()).removeprefix("model:").replace("\r\n", "\n").replace("\\\n", " ")
    words = re.findall(r"(?:\\ |[^ \n])+", text)
    paths = [Path(re.sub(r"\\([ #])|\$(\$)", r"\1\2", word)).absolute() for word in words]
    return [path for path in paths if path.is_file()]


def _precompiled(header: Path, compiler: Compiler, flags: Sequence[str]) -> Path:
    """A header to pass with `-include`, beside which g++ and clang++ find its compiled form."""
    entry = store.find_entry("precompiled", compiler.identity(), tuple(flags), header)
    entry = entry.with_name(f"tmbpy.{entry.name}")
    arguments: list[str | Path] = [*LANGUAGE_FLAGS, *flags, "-x", "c++-header", header, "-o"]
    compiled = store.built(entry, ".gch", lambda output: compiler.run([*arguments, output], header.name))
    with suppress(OSError):
        os.utime(entry)  # those in use are the ones to keep
        by_age = sorted(store.entries("tmbpy.precompiled-*"), key=lambda folder: -folder.stat().st_mtime)
        for folder in by_age[PRECOMPILED_KEPT:]:
            store.discard(folder)
    # The compiler reads this instead if it finds the compiled form unfit.
    return store.keep(f"#include <{header.name}>\n".encode(), compiled.with_suffix(""))
