"""The files and lines behind offsets in a compiled template, from its debugging information."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import pairwise
from pathlib import Path
from typing import Any

from tmbpy.base.children import run_child

Place = tuple[str, int]


def places_of(library: Path, offsets: Sequence[int]) -> Iterator[Place]:
    """For each offset in turn, its own place and then those of the calls that were inlined there."""
    if shutil.which("addr2line"):
        found = run_child(["addr2line", "--inlines", "-e", library, *map(hex, offsets)], {})
        for place in os.fsdecode(found.stdout).splitlines():
            file, _, rest = place.rpartition(":")
            if (line := rest.partition(" ")[0]).isdigit():
                yield file, int(line)
    elif sys.platform == "linux":
        yield from _by_elftools(library, offsets)


def _by_elftools(library: Path, offsets: Sequence[int]) -> Iterator[Place]:
    """A template is one unit of DWARF 4. It is not optimised, so each inlined call is one stretch of code."""
    from elftools.elf.elffile import ELFFile

    dwarf: Any = ELFFile(BytesIO(library.read_bytes())).get_dwarf_info()
    unit = next(dwarf.iter_CUs())
    program = dwarf.line_program_for_CU(unit)
    folders = [unit.get_top_DIE().attributes["DW_AT_comp_dir"].value, *program["include_directory"]]
    files = [
        str(Path(*map(os.fsdecode, (folders[0], folders[file.dir_index], file.name))))
        for file in program["file_entry"]
    ]
    rows = [entry.state for entry in program.get_entries() if entry.state]
    stretches = [(a.address, b.address, a.file, a.line) for a, b in pairwise(rows) if not a.end_sequence]
    for entry in reversed(list(unit.iter_DIEs())):  # inner calls first
        if entry.tag == "DW_TAG_inlined_subroutine" and "DW_AT_low_pc" in entry.attributes:
            names = ("low_pc", "high_pc", "call_file", "call_line")
            first, size, file, line = (entry.attributes[f"DW_AT_{name}"].value for name in names)
            stretches.append((first, first + size, file, line))
    for offset in offsets:
        yield from ((files[file - 1], line) for first, end, file, line in stretches if first <= offset < end)
