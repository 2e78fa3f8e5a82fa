"""Finds the line of a template from the stack at the moment of an error."""

import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from tmbpy.base.children import run_child


@lru_cache(maxsize=256)
def find_line(library: Path, files: tuple[str, ...], offsets: tuple[int, ...]) -> tuple[str, int]:
    """The innermost line in the user's own files, given the offsets of the calls in their library.

    It needs addr2line, which comes with the linker on Linux. Without it there is no line.
    """
    with suppress(OSError, ValueError):
        sources = {os.path.realpath(source): source for source in files}
        found = run_child(["addr2line", "--inlines", "-e", library, *map(hex, offsets)], {})
        for place in os.fsdecode(found.stdout).splitlines():
            file, _, rest = place.rpartition(":")
            line = rest.partition(" ")[0]
            if (source := sources.get(os.path.realpath(file))) and line.isdigit() and int(line):
                return source, int(line)
    return "", 0
