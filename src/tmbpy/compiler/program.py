"""A compiled model: what both front ends hand to `make_adfun`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Program:
    name: str
    library: Path
    #: A Python model's arguments, in order. A template has None: it names its inputs as it runs.
    arguments: tuple[str, ...] | None = None
    #: Values for arguments that the user need not give.
    defaults: Mapping[str, object] = field(default_factory=dict)
    #: Further data that the code asks for, such as arrays that are module constants.
    constants: Mapping[str, object] = field(default_factory=dict)
    #: The C++ that was compiled, by path. The model's own file is the first.
    files: dict[str, bytes] | None = field(default=None, repr=False)
