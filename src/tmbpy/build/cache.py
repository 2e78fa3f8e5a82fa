"""The build cache.

An entry is a folder named by a hash of all that decides the result. It holds the source, and a library named
by the checksum of its own bytes. Files arrive by rename, so racing builds need no lock and a killed one does
no harm. Loading a damaged library would crash the process, so one that fails its checksum is rebuilt.
"""

import hashlib
import os
import re
import shutil
import tempfile
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from tmbpy.build.compiler import LIBRARY_FLAGS, Compiler, find_compiler, include_folder
from tmbpy.errors import CompileError
from tmbpy.version import __version__

SCRATCH_LIFE_SECONDS = 24 * 3600


def cache_folder() -> Path:
    """`TMBPY_CACHE_DIR`, or else the platform's cache folder."""
    if chosen := os.environ.get("TMBPY_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("tmbpy")


def compile_source(source: str, name: str, flags: Sequence[str] = ()) -> Path:
    """The library built from `source`, which lies beside it as model.cpp. `name` is for people to read.

    `flags` follow the default ones, and so override them. Only tmbpy's own headers are part of the key.
    """
    compiler = find_compiler()
    text = source.encode(errors="surrogateescape")
    settings = (__version__, _headers_digest(), compiler.identity(), LIBRARY_FLAGS, tuple(flags))
    key = hashlib.sha256(ascii(settings).encode() + text).hexdigest()[:32]
    entry = cache_folder() / f"{re.sub('[^A-Za-z0-9]', '_', name)[:40]}-{key}"
    try:
        return _intact_library(entry) or _build(entry, text, name, compiler, flags)
    except OSError as error:
        raise CompileError(
            f"The build cache {entry.parent} cannot be used ({error}). Name another in TMBPY_CACHE_DIR."
        ) from None


@cache
def _headers_digest() -> str:
    digest = hashlib.sha256()
    for header in sorted(include_folder().rglob("*.hpp")):
        digest.update(header.read_bytes())
    return digest.hexdigest()


def _checked_name(library: Path) -> str:
    content = library.read_bytes()
    return f"{len(content)}-{zlib.crc32(content):08x}.so"


def _intact_library(entry: Path) -> Path | None:
    for library in sorted(entry.glob("*.so")):
        with suppress(FileNotFoundError):
            if library.name == _checked_name(library):
                return library
    return None


def _build(entry: Path, text: bytes, name: str, compiler: Compiler, flags: Sequence[str]) -> Path:
    scratch_root = entry.parent / "scratch"
    scratch_root.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(scratch_root)
    with tempfile.TemporaryDirectory(dir=scratch_root, ignore_cleanup_errors=True) as scratch:
        source, library = Path(scratch, "model.cpp"), Path(scratch, "model.so")
        source.write_bytes(text)
        compiler.run([*LIBRARY_FLAGS, "-I", include_folder(), *flags, source, "-o", library], name)
        entry.mkdir(exist_ok=True)
        source.replace(entry / source.name)
        return library.replace(entry / _checked_name(library))


def _remove_abandoned(scratch_root: Path) -> None:
    """Clears away what killed builds have left."""
    for folder in scratch_root.iterdir():
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > SCRATCH_LIFE_SECONDS:
                shutil.rmtree(folder)
