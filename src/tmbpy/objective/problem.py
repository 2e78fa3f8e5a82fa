"""All that defines an objective, checked and copied, and its hand-over to the core."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tmbpy import _core
from tmbpy.compiler.program import Program
from tmbpy.errors import model_error
from tmbpy.objective.data import input_labels, to_input
from tmbpy.objective.labels import Labels, orders_for
from tmbpy.objective.layout import Layout, listed
from tmbpy.objective.nesting import nested
from tmbpy.objective.parameters import lay_out
from tmbpy.objective.relabelling import by_position, take_labels


@dataclass(frozen=True)
class Settings:
    inner_tolerance: float
    inner_iterations: int
    #: None leaves the choice to the machine on which the object is used.
    threads: int | None
    #: The nodes in each dimension of a cluster. One is the Laplace approximation.
    quadrature: int = 1


@dataclass(frozen=True)
class Problem:
    program: Program
    #: In the plain forms of `data`.
    data: Mapping[str, Any]
    #: Of data, constants and starting values, by the name of each array.
    labels: Mapping[str, Labels]
    parameters: Mapping[str, np.ndarray]
    #: From `map_codes`.
    codes: Mapping[str, np.ndarray]
    random: tuple[str, ...]
    profile: tuple[str, ...]
    settings: Settings
    one_step: _core.OneStep | None = None

    def with_data(self, copies: Mapping[str, Any]) -> Problem:
        """With these items replaced. They are plain copies, whose labels join those that are known."""
        taken, labels = take_labels(copies, self.labels)
        return replace(self, data={**self.data, **taken}, labels=labels)

    def bind(self) -> tuple[_core.Model, Layout, np.ndarray]:
        """The model on its inputs, with the layout and starting values of all free parameters."""
        inner, order = (*self.random, *self.profile), list(self.parameters)
        layout, start = lay_out(order, self.parameters, self.codes)
        model = self.model(layout, inner)
        if self.program.declares_parameters and (declared := model.parameter_order(start)) != order:
            if unused := [name for name in inner if name not in declared]:
                raise model_error(
                    ValueError, f"{self.program.name} never uses the random effect {listed(unused)}"
                )
            layout, start = lay_out(declared, self.parameters, self.codes)
            model = self.model(layout, inner)
        if (bad := np.flatnonzero(~np.isfinite(start))).size:
            raise model_error(ValueError, f"The starting value of {layout.labels[bad[0]]} is {start[bad[0]]}")
        layout.orders = {name: orders_for(name, self.labels) for name in layout.blocks}
        return model, layout, start

    def model(self, layout: Layout, random: tuple[str, ...] | np.ndarray) -> _core.Model:
        """`random` is the names of parameters, or a mask."""
        program, items = self.program, {**self.data, **self.program.constants}
        # The model meets an array within a list or a dict as data, which the parameter of its name replaces.
        trees = nested(self.parameters)
        items |= {
            name: tree for name, tree in trees.items() if name not in self.parameters and name not in items
        }
        items = items if program.reads_labels else by_position(items, self.labels)
        return _core.Model(
            program.library,
            {name: to_input(name, value) for name, value in items.items()},
            [_core.Parameter(block.name, block.values, block.positions) for block in layout.blocks.values()],
            random if isinstance(random, np.ndarray) else layout.mask(random),
            input_labels(items, self.labels) if program.reads_labels else {},
            self.one_step,
            program.find_line,
        )
