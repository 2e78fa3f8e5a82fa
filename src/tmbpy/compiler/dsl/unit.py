"""One translation unit: a model with all the helpers, constants and library functions that it reaches."""

import dataclasses
import enum
import inspect
import os
from collections import ChainMap
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np

from tmbpy.compiler.dsl import adapters, refusals
from tmbpy.compiler.dsl import index as index_
from tmbpy.compiler.dsl.code import (
    Expression,
    Function,
    Member,
    Names,
    Translation,
    braces,
    comment,
    literal,
    quoted,
)
from tmbpy.compiler.dsl.frame import Module
from tmbpy.compiler.dsl.refusals import Refusal
from tmbpy.compiler.dsl.scopes import parameters
from tmbpy.compiler.dsl.source import Excerpts, Source, find_source, fingerprint
from tmbpy.compiler.dsl.statements import Statements
from tmbpy.errors import UnsupportedError
from tmbpy.functions.foreign import find_row as find_catalogued

#: What `make_adfun` passes for an argument that is left to its default.
DEFAULT = "<default>"
#: A longer list of numbers is passed as data, and not written out.
LONGEST_WRITTEN_LIST = 32


class Unit:
    def __init__(self, model: Callable[..., Any], excerpts: Excerpts | None = None) -> None:
        """`excerpts` receives the user's source as it is read, even if the model is then refused."""
        self._excerpts = excerpts
        self.name = comment(getattr(model, "__name__", "model"))
        self.names = Names()
        self.members: list[Member] = []
        #: Numbers and arrays from outside the model, passed as data so that new values need no compiling.
        self.constants: dict[str, object] = {}
        #: The fields of the named tuples met so far, and the refusals that wait for them all to be known.
        self.fields: set[str] = set()
        self.doubts: dict[str, UnsupportedError] = {}
        self._known: dict[Hashable, Expression | None] = {}
        self._held: list[object] = []  # so that no id is used twice
        self._unlowered: list[Statements] = []
        try:
            self._translate(model)
        except Refusal as refusal:
            raise UnsupportedError(f"{self.name}: {refusal}") from None
        except RecursionError:
            raise UnsupportedError(
                f"{self.name} is nested too deeply. Split its longest expression."
            ) from None

    def _translate(self, model: Callable[..., Any]) -> None:
        if refusals.is_library(model) and not isinstance(model, partial):
            raise refusals.of_object(model, self.name)
        signature = inspect.signature(model).parameters
        if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in signature.values()):
            raise Refusal("a model must name each of its arguments, without * or **")
        renamed = getattr(model, "input_names", {})
        inputs = {renamed.get(name, name): parameter for name, parameter in signature.items()}
        if len(inputs) < len(signature) or not renamed.keys() <= signature.keys():
            raise Refusal("names= must take arguments of the model to names that differ from each other")
        self.arguments = tuple(inputs)
        self.defaults = {name: DEFAULT for name, p in inputs.items() if p.default is not p.empty}
        entry = self.value(model, self.name)
        given = [self._input(name, parameter) for name, parameter in inputs.items()]
        self.translation = Translation(self.name, self.members, str(entry), given)
        while self._unlowered:
            self._unlowered.pop(0).lower()
        for name, error in self.doubts.items():
            if name not in self.fields:
                raise error

    def _input(self, name: str, parameter: inspect.Parameter) -> str:
        value = f"input({quoted(name)})"
        if name in self.defaults:
            value = f"input({quoted(name)}, {literal(DEFAULT)}, {self.value(parameter.default, name)})"
        return braces([quoted(parameter.name), value]) if parameter.kind is parameter.KEYWORD_ONLY else value

    def member(self, key: Hashable, spelling: str, make: Callable[[], str]) -> Expression:
        """The member for `key`, whose C++ is made only once. It follows the members that it is made from."""
        if key not in self._known:
            self._known[key] = None
            self._add(key, spelling, make())
        if (known := self._known[key]) is None:
            raise Refusal(f"`{spelling}` contains itself")
        return known

    def _add(self, key: Hashable, spelling: str, code: str, function: Function | None = None) -> None:
        self.members.append(Member(self.names.fresh(spelling), code, function))
        self._known[key] = Expression(self.members[-1].name, is_inert=True)

    def builtin(self, name: str, spelling: str = "") -> Expression:
        return self.member(name, spelling or name.rpartition(".")[2], lambda: f"builtin({quoted(name)})")

    def value(self, item: object, spelling: str) -> Expression:
        """The C++ for an object from outside the model, which the source calls `spelling`."""
        self._held.append(item)
        if item is None or isinstance(item, bool):
            return literal(item)
        if item is Ellipsis:
            return Expression("Ellipsis", is_inert=True)
        if isinstance(item, str):
            return literal(str.__str__(item))
        if isinstance(item, enum.Enum) and not isinstance(item, int | float):
            return literal(f"{type(item).__name__}.{item.name}")
        if isinstance(item, np.dtype):
            return self.value(item.type, spelling)
        if callable(item):
            return self._function(item, spelling)
        # Equal small numbers are one object, but which constants are equal must not change the code.
        key = (id(item), spelling) if isinstance(item, int | float) else id(item)
        return self.member(key, spelling, lambda: self._data(item, spelling))

    def _data(self, item: Any, spelling: str) -> str:
        def each(items: Any) -> str:
            return braces(self._item(part, f"{spelling}[{k}]") for k, part in enumerate(items))

        if isinstance(item, int) and abs(item) > 2**53:
            return str(literal(int(item)))
        if isinstance(item, np.generic):
            return f"{self.builtin('numpy.asarray')}({self._constant(item, spelling)})[{{}}]"
        if isinstance(item, np.matrix):
            raise Refusal(f"`{spelling}` is an np.matrix. Make it an array, and write @ for its products")
        if methods := adapters.of_frozen_distribution(item):
            return self._data(SimpleNamespace(**methods), spelling)
        if type(item).__name__ == "Series":
            return f"{self.builtin('internal.as_column')}({self._constant(item, spelling)})"
        if isinstance(item, int | float) or hasattr(item, "__array__") or hasattr(item, "tocsc"):
            return self._constant(item, spelling)
        if isinstance(item, range | slice):
            return (
                f"{self.value(type(item), type(item).__name__)}({each([item.start, item.stop, item.step])})"
            )
        if isinstance(item, Mapping):
            return f"make_dict({each(part for pair in item.items() for part in pair)})"
        if (fields := _fields(item)) and adapters.is_inert_class(type(item)):
            self.fields.update(fields)
            parts = [f"make_tuple({each(names_or_values)})" for names_or_values in (fields, fields.values())]
            return f"{self.builtin('internal.named_tuple')}({braces(parts)})"
        if fields or not isinstance(item, list | tuple):
            raise refusals.of_object(item, spelling)
        maker = "make_list" if isinstance(item, list) else "make_tuple"
        if len(item) > LONGEST_WRITTEN_LIST and {type(part) for part in item} in (
            {int},
            {float},
            {np.float64},
        ):
            return f'{maker}({{{{"*", {self._constant(item, spelling)}.call("tolist")}}}})'
        return f"{maker}({each(item)})"

    def _item(self, item: Any, spelling: str) -> Expression:
        return literal(item) if type(item) in (int, float) else self.value(item, spelling)

    def _constant(self, item: object, name: str) -> str:
        while name in self.constants or name in self.arguments:
            name += "'"
        self.constants[name] = item
        return f"input({quoted(name)})"

    def _function(self, item: Any, spelling: str) -> Expression:
        if row := index_.find_row(item):
            self.fields.update(row.fields)
            if row.implementation is None:
                return self.builtin(row.name, spelling)
            item = row.implementation
        elif catalogued := find_catalogued(item):
            return self._helper(item, spelling, *adapters.of_catalogued(item, catalogued))
        if isinstance(item, partial):
            return self._made(item, spelling, partial, [item.func, *item.args], **item.keywords)
        if isinstance(item, type) and (fields := adapters.record_fields(item)) is not None:
            self.fields.update(fields)
            return self._helper(item, spelling, *adapters.of_record(item))
        if isinstance(item, np.vectorize) and not (item.signature or item.excluded):
            return self._made(
                item, spelling, np.vectorize, [item.pyfunc, item.otypes and [np.dtype(item.otypes[0])]]
            )
        if hasattr(item, "cache_info"):
            return self._made(item, spelling, cache, [item.__wrapped__])
        if refusals.is_library(item) or isinstance(item, type):
            raise refusals.of_object(item, spelling)
        if not isinstance(item, FunctionType | MethodType):
            item = item.__call__
        function = getattr(item, "__func__", item)
        if not isinstance(function, FunctionType):
            raise refusals.of_object(item, spelling)
        if inspect.iscoroutinefunction(function):
            raise Refusal(f"`{spelling}` is an async function")
        return self._helper(item, spelling, function, find_source(function))

    def _made(
        self, item: object, spelling: str, maker: Any, args: list[Any], /, **keywords: Any
    ) -> Expression:
        """A callable that the run builds again, as `maker(*args, **keywords)`.

        `maker` runs before the members that its body names exist, so it may only return a closure.
        """

        def make() -> str:
            given = [self.value(part, getattr(part, "__name__", f"{spelling}.args")) for part in args]
            named = [braces([quoted(name), self.value(part, name)]) for name, part in keywords.items()]
            return f"{self.value(maker, maker.__name__)}({braces([*given, *named])})"

        return self.member(id(item), spelling, make)

    def _helper(self, item: Any, spelling: str, function: FunctionType, source: Source) -> Expression:
        """Its body is lowered later, so that helpers may refer to each other."""
        if item not in self._known:
            is_users = bool(source.file) and not refusals.home(function).startswith("tmbpy.")
            if is_users and self._excerpts is not None:
                self._excerpts[fingerprint(function.__code__)] = source.file, "\n".join(source.own_lines)
            outside, node = _surroundings(function), source.node
            if isinstance(item, MethodType):
                # The object is a constant, whose attributes are looked up now.
                outside = ChainMap({parameters(node)[0]: item.__self__}, outside)
                node = adapters.without_first_parameter(node)
            file = quoted(os.fsencode(source.file)) if is_users else "nullptr"
            lowering = Statements(self, Module(source, outside, file), node)
            place = f"{Path(source.file).name}, line {node.lineno}" if is_users else "provided by tmbpy"
            lowering.function.comment = comment(f"{function.__name__}: {place}")
            defaults = [
                self._item(p.default, p.name)
                for p in inspect.signature(
                    item if isinstance(item, MethodType) else function, follow_wrapped=False
                ).parameters.values()
                if p.default is not p.empty
            ]
            heading = lowering.heading(function.__name__)
            self._add(item, spelling, f"{heading}, {braces(defaults)}", lowering.function)
            self._unlowered.append(lowering)
        return self.member(item, spelling, str)


def _surroundings(function: FunctionType) -> ChainMap[str, Any]:
    """What the names that a function does not bind mean at this moment."""
    closure = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            closure[name] = cell.cell_contents
    return ChainMap(closure, function.__globals__, getattr(function, "__builtins__", {}))


def _fields(item: Any) -> dict[str, Any]:
    """Of a named tuple, a dataclass or a namespace."""
    if isinstance(item, tuple) and hasattr(item, "_asdict"):
        return item._asdict()
    if dataclasses.is_dataclass(item):
        return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
    return vars(item) if isinstance(item, SimpleNamespace) else {}
