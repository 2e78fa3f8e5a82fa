"""The build cache.

An entry is a folder named by a hash of all that decides the result. It holds files named by the checksums of
their own bytes. They arrive by rename, so racing builds need no lock and a killed one does no harm. Whatever
is missing, fails its checksum or is in the way is made again.
"""

import hashlib
import os
import re
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from tmbpy import _core
from tmbpy.compiler.cache.toolchain import LANGUAGE_FLAGS, find_compiler, include_folder
from tmbpy.errors import CompileError
from tmbpy.version import __version__

P = ParamSpec("P")
Result = TypeVar("Result")

#: No build takes this long, so an older scratch folder is that of one that was killed.
SCRATCH_LIFE_SECONDS = 24 * 3600
NAME_LENGTH, HASH_DIGITS = 40, 32  # enough to tell a model, and for no two keys ever to collide
#: The cache may share its folder with a user's own files, so all of ours have this form. Only those that are
#: not a model's have the prefix.
ENTRY = re.compile(rf"(tmbpy\.)?\w{{0,{NAME_LENGTH}}}-[0-9a-f]{{{HASH_DIGITS}}}")


def cache_folder() -> Path:
    """`TMBPY_CACHE_DIR`, or else the platform's cache folder."""
    if chosen := os.environ.get("TMBPY_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("tmbpy")


def uses_cache(work: Callable[P, Result]) -> Callable[P, Result]:
    """`work` gets a second try after an `OSError`, since the cache may be emptied at any moment."""

    @wraps(work)
    def attempt(*args: P.args, **kwargs: P.kwargs) -> Result:
        with suppress(OSError):
            return work(*args, **kwargs)
        try:
            return work(*args, **kwargs)
        except OSError as error:
            raise CompileError(
                f"The build cache {cache_folder()} cannot be used ({error}). Name another in TMBPY_CACHE_DIR."
            ) from None

    return attempt


@uses_cache
def compile_source(source: str, name: str, flags: Sequence[str] = ()) -> Path:
    """The library built from `source`. `name` is for people to read.

    `flags` follow the default ones, and so override them. Only tmbpy's own headers are part of the key.
    """
    compiler = find_compiler()
    text = source.encode(errors="surrogateescape")

    def make(library: Path) -> None:
        (file := library.with_suffix(".cpp")).write_bytes(text)
        compiler.build(file, [*LANGUAGE_FLAGS, "-I", include_folder(), *flags], library, name)

    return built(find_entry(name, compiler.identity(), tuple(flags), text), ".so", make)


@uses_cache
def keep_source(source: str, name: str) -> Path:
    """A file that holds `source`."""
    text = source.encode(errors="surrogateescape")
    return built(find_entry(name, text), ".cpp", lambda file: file.write_bytes(text))


def built(entry: Path, suffix: str, make: Callable[[Path], object]) -> Path:
    """The entry's file of that kind. If there is none, `make` writes one in a scratch folder."""
    if kept := intact(entry, suffix):
        return kept
    with scratch_folder() as scratch:
        make(file := scratch / f"model{suffix}")
        return publish(file, entry)


def find_entry(name: str, *inputs: object) -> Path:
    """The folder for what this installation makes of `inputs`, whose reprs must tell them apart."""
    settings = (__version__, _headers_digest(), _core.cxx_library, _core.zig_target, LANGUAGE_FLAGS, inputs)
    return cache_folder() / f"{re.sub('[^A-Za-z0-9]', '_', name)[:NAME_LENGTH]}-{digest(settings)}"


def digest(item: object) -> str:
    return hashlib.sha256(ascii(item).encode()).hexdigest()[:HASH_DIGITS]


def entries(pattern: str = "*") -> list[Path]:
    return [
        path for path in cache_folder().glob(pattern) if ENTRY.fullmatch(path.name) and not path.is_symlink()
    ]


def intact(entry: Path, suffix: str) -> Path | None:
    """A published file that still has its checksum."""
    with suppress(OSError):
        for file in sorted(entry.glob(f"*{suffix}")):
            with suppress(OSError):
                if file.is_file() and file.name == _checked_name(file):
                    return file
    return None


def publish(file: Path, entry: Path) -> Path:
    return _move(file, entry / _checked_name(file))


def keep(content: bytes, target: Path) -> Path:
    """Writes a file that needs a name of its own, unless it is there."""
    with suppress(OSError):
        if target.is_file() and target.read_bytes() == content:
            return target
    with scratch_folder() as scratch:
        (scratch / "file").write_bytes(content)
        return _move(scratch / "file", target)


def discard(path: Path) -> None:
    """Removes a file or a folder, whatever its permissions."""
    with suppress(FileNotFoundError):
        if path.is_symlink() or not path.is_dir():
            return path.unlink()
        if not _is_usable_folder(path):
            path.chmod(0o700)
        for item in list(path.iterdir()):
            discard(item)
        path.rmdir()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    for abandoned in entries("tmbpy.scratch-*"):
        with suppress(OSError):
            if time.time() - abandoned.stat().st_mtime > SCRATCH_LIFE_SECONDS:
                discard(abandoned)
    folder, process = cache_folder() / f"tmbpy.scratch-{os.urandom(HASH_DIGITS // 2).hex()}", os.getpid()
    folder.mkdir(0o700, parents=True)
    try:
        yield folder
    except CompileError:
        folder.stat()  # if it has gone, that is why
        raise
    finally:
        with suppress(OSError):
            if process == os.getpid():  # a forked child may collect the frames of its parent's threads
                discard(folder)


def _move(file: Path, target: Path) -> Path:
    root = cache_folder()
    for folder in (root / step for step in reversed(target.relative_to(root).parents[:-1])):
        with suppress(FileExistsError):
            folder.mkdir()
        if not _is_usable_folder(folder):
            discard(folder)
            folder.mkdir(exist_ok=True)
    if target.is_dir():
        discard(target)
    return file.replace(target)


def _is_usable_folder(path: Path) -> bool:
    return path.is_dir() and os.access(path, os.R_OK | os.W_OK | os.X_OK)


@cache
def _headers_digest() -> str:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(include_folder().rglob("*.h*"))))).hexdigest()


def _checked_name(file: Path) -> str:
    checksum = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):  # a precompiled header is larger than most fits
            checksum = zlib.crc32(block, checksum)
        return f"{stream.tell()}-{checksum:08x}{file.suffix}"
