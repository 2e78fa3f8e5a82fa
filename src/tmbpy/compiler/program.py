"""A compiled model: what both front ends hand to `make_adfun`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

#: Gives the file and line for a stack of offsets in a library. The file is empty if it finds none.
FindLine = Callable[[tuple[int, ...]], tuple[str, int]]


@dataclass(frozen=True)
class Program(ABC):
    #: Whether it names its parameters as it runs, and so decides their order and may leave some out.
    declares_parameters: ClassVar[bool]
    #: Whether it sees the labels of pandas. If not, it goes by position.
    reads_labels: ClassVar[bool]
    #: Whether a recording shows which density each value has, so that draws and residuals need no code.
    shows_densities: ClassVar[bool]
    #: Whether it was written for TMB, which keeps the branches taken at the starting values.
    expects_fixed_branches: ClassVar[bool]

    name: str
    library: Path
    #: Further data that the code asks for, such as arrays that are module constants.
    constants: Mapping[str, object] = field(default_factory=dict, kw_only=True)
    #: The inputs that have defaults, and so may be left out.
    optional: tuple[str, ...] = field(default=(), kw_only=True)

    @abstractmethod
    def rebuilt(self) -> "Program":
        """With a library on this machine, from the C++ as it was when it was first compiled."""

    @property
    def find_line(self) -> FindLine | None:
        """For a program that does not keep its line current as it runs."""
        return None
