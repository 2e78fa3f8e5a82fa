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
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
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
    entry = find_entry(name, compiler, tuple(flags), text)
    with cache_errors():
        if library := intact(entry, ".so"):
            return library
        with scratch_folder() as scratch:
            file, library = scratch / "model.cpp", scratch / "model.so"
            file.write_bytes(text)
            compiler.run([*LIBRARY_FLAGS, "-I", include_folder(), *flags, file, "-o", library], name)
            entry.mkdir(exist_ok=True)
            file.replace(entry / file.name)
            return publish(library, entry)


def find_entry(name: str, compiler: Compiler, *inputs: object) -> Path:
    """The folder for what this compiler makes of `inputs`, whose reprs must tell them apart."""
    settings = (__version__, _headers_digest(), compiler.identity(), LIBRARY_FLAGS, inputs)
    key = hashlib.sha256(ascii(settings).encode()).hexdigest()[:32]
    return cache_folder() / f"{re.sub('[^A-Za-z0-9]', '_', name)[:40]}-{key}"


def intact(entry: Path, suffix: str) -> Path | None:
    """A published file that still has its checksum."""
    for file in sorted(entry.glob(f"*{suffix}")):
        with suppress(FileNotFoundError):
            if file.name == _checked_name(file):
                return file
    return None


def publish(file: Path, entry: Path) -> Path:
    entry.mkdir(parents=True, exist_ok=True)
    return file.replace(entry / _checked_name(file))


@contextmanager
def scratch_folder() -> Iterator[Path]:
    root = cache_folder() / "scratch"
    root.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(root)
    with tempfile.TemporaryDirectory(dir=root, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextmanager
def cache_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CompileError(
            f"The build cache {cache_folder()} cannot be used ({error}). Name another in TMBPY_CACHE_DIR."
        ) from None


@cache
def _headers_digest() -> str:
    digest = hashlib.sha256()
    for header in sorted(include_folder().rglob("*.h*")):
        digest.update(header.read_bytes())
    return digest.hexdigest()


def _checked_name(file: Path) -> str:
    checksum = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):  # a precompiled header is larger than most fits
            checksum = zlib.crc32(block, checksum)
        return f"{stream.tell()}-{checksum:08x}{file.suffix}"


def _remove_abandoned(scratch_root: Path) -> None:
    """Clears away what killed builds have left."""
    for folder in scratch_root.iterdir():
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > SCRATCH_LIFE_SECONDS:
                shutil.rmtree(folder)
