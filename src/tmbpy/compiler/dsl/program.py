"""A Python model, compiled."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from tmbpy.compiler.cache import compile_source
from tmbpy.compiler.program import Program

# A model's own code only calls the prebuilt runtime, so optimising it would gain nothing.
FLAGS = ("-O0", "-w")


@dataclass(frozen=True)
class PythonProgram(Program):
    declares_parameters = expects_fixed_branches = False
    reads_labels = shows_densities = True

    cpp: str = field(repr=False)
    arguments: tuple[str, ...]
    #: Values for the arguments that the user need not give.
    defaults: Mapping[str, object]

    def rebuilt(self) -> Program:
        return replace(self, library=compile_source(self.cpp, self.name, FLAGS))
