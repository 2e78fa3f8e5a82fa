"""Finds the line of a template from the stack at the moment of an error."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from tmbpy.base.children import run_child
from tmbpy.compiler.cache.files import sources_of


@lru_cache(maxsize=256)
def find_line(trace: str) -> tuple[str | None, int]:
    """The innermost line in the user's own files, given a library's path and then offsets in it, by lines.

    It needs addr2line, which comes with the linker on Linux. Without it there is no line.
    """
    library, *offsets = trace.split("\n0x")
    library = re.sub(r"(?<=\.so)\.\w{6}$", "", library)  # what the core has loaded is a copy
    with suppress(OSError, ValueError):
        sources = {os.path.realpath(source): str(source) for source in sources_of(Path(library))}
        found = run_child(["addr2line", "--inlines", "-e", library, *offsets], {})
        for place in os.fsdecode(found.stdout).splitlines():
            file, _, rest = place.rpartition(":")
            line = rest.partition(" ")[0]
            if (source := sources.get(os.path.realpath(file))) and line.isdigit() and int(line):
                return source, int(line)
    return None, 0
