"""The rows of the table of library functions, methods and attributes that models may use.

A row is prebuilt (`Rows` in cpp/frontends/python/table.hpp), or is written in the language itself
(`provides`). The elementwise distributions and special functions have their own table, in `tmbpy.functions`.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import FunctionType
from typing import Any, TypeVar

from tmbpy import _core

F = TypeVar("F", bound=Callable[..., Any])

#: The name of a member of `OnLabels` in tmbpy/python/value.hpp, against which the C++ compiler checks it.
OnLabels = str


@dataclass(frozen=True)
class Row:
    #: The dotted path of a callable, or an owner with its method or attribute.
    name: str
    #: As in a `def`, if it is prebuilt. An attribute has none.
    parameters: str | None = None
    #: Whether a call changes something, as any of the user's own may, so that it must keep its turn.
    changes: bool = False
    #: Whether its second argument is an index.
    takes_index: bool = False
    implementation: FunctionType | None = None
    #: Those of the named tuple that it returns.
    fields: tuple[str, ...] = ()
    #: What its implementation does with a Series, a DataFrame or a Categorical.
    labels: OnLabels = "passes"

    @property
    def is_attribute(self) -> bool:
        return self.parameters is None and self.implementation is None

    @property
    def is_member(self) -> bool:
        return self.name.partition(".")[0] in _core.OWNERS

    @property
    def shown(self) -> str:
        """The signature as a model calls it, so without a method's owner."""
        return str(self.signature.replace(parameters=[*self.signature.parameters.values()][self.is_member :]))

    @cached_property
    def signature(self) -> inspect.Signature:
        written = inspect.signature(self.implementation or eval(f"lambda {self.parameters or ''}: None"))
        return inspect.Signature([p.replace(annotation=p.empty) for p in written.parameters.values()])


#: Those that `provides` has added so far.
WRITTEN: list[Row] = []


def provides(*names: str, labels: OnLabels = "drops", **traits: Any) -> Callable[[F], F]:
    """Makes a function in the modelling language stand for the functions or methods of these names.

    `traits` are further fields of its rows.
    """

    def register(function: F) -> F:
        assert isinstance(function, FunctionType)
        WRITTEN.extend(Row(name, implementation=function, labels=labels, **traits) for name in names)
        return function

    return register
