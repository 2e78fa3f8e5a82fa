"""All that defines an objective, checked and copied, and its hand-over to the core."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tmbpy import _core
from tmbpy.compiler.program import Program
from tmbpy.errors import model_error
from tmbpy.objective.data import headers, to_input
from tmbpy.objective.labels import Labels, orders_for
from tmbpy.objective.layout import Layout, listed
from tmbpy.objective.parameters import lay_out
from tmbpy.objective.relabelling import for_template, take_labels
from tmbpy.objective.source import Source


@dataclass(frozen=True)
class Settings:
    inner_tolerance: float
    inner_iterations: int
    #: None leaves the choice to the machine on which the object is used.
    threads: int | None


@dataclass(frozen=True)
class Problem:
    program: Program
    #: In the plain forms of `data`.
    data: Mapping[str, Any]
    parameters: Mapping[str, np.ndarray]
    #: From `map_codes`.
    codes: Mapping[str, np.ndarray]
    random: tuple[str, ...]
    profile: tuple[str, ...]
    settings: Settings
    #: None for a `Program` that the caller has compiled, which can then travel only by its path.
    source: Source | None
    #: Of data, constants and starting values, by the name of each array. Those of new data join them.
    labels: Mapping[str, Labels] | None = None
    #: The data to which `labels` belong, by which a copy made with `replace` tells its new items.
    labelled_data: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        known = self.labelled_data or {}
        new = {name: value for name, value in self.data.items() if value is not known.get(name)}
        taken, labels = take_labels(new, self.labels or {})
        data = {**self.data, **taken}
        vars(self).update(data=data, labels=labels, labelled_data=data)

    def rebuilt(self) -> Problem:
        """With the library of this machine."""
        if self.source is None:
            return self
        return replace(self, program=replace(self.program, library=self.source.build()))

    def bind(self) -> tuple[_core.Model, Layout, np.ndarray]:
        """The model on its inputs, with the layout and starting values of all free parameters."""
        inner, arguments = (*self.random, *self.profile), self.program.arguments
        order = [name for name in arguments or self.parameters if name in self.parameters]
        layout, start = lay_out(order, self.parameters, self.codes)
        model = self.model(layout, inner)
        if arguments is None and (declared := model.parameter_order(start)) != order:
            # As in TMB, a template ignores parameters that it does not declare.
            if unused := [name for name in inner if name not in declared]:
                raise model_error(
                    ValueError, f"{self.program.name} never uses the random effect {listed(unused)}"
                )
            layout, start = lay_out(declared, self.parameters, self.codes)
            model = self.model(layout, inner)
        if (bad := np.flatnonzero(~np.isfinite(start))).size:
            raise model_error(ValueError, f"The starting value of {layout.labels[bad[0]]} is {start[bad[0]]}")
        layout.orders = {name: orders_for(name, self.labels or {}) for name in layout.blocks}
        return model, layout, start

    def model(self, layout: Layout, random: tuple[str, ...] | np.ndarray) -> _core.Model:
        """`random` is the names of parameters, or a mask."""
        is_random = random if isinstance(random, np.ndarray) else layout.mask(random)
        items, labels = {**self.data, **self.program.constants}, self.labels or {}
        is_template = self.program.arguments is None
        items = for_template(items, labels) if is_template else items | headers(items, labels)
        data = {name: to_input(name, value) for name, value in items.items()}
        parameters = [_core.Parameter(b.name, b.values, b.positions) for b in layout.blocks.values()]
        return _core.Model(str(self.program.library), data, parameters, is_random)
