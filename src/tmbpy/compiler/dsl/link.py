"""Turns the objects from outside a model into the members of its C++ class."""

import enum
import inspect
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from functools import cache, partial
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any, NamedTuple, assert_never

import numpy as np

from tmbpy.compiler.dsl import helpers, index, interpolants, refusals
from tmbpy.compiler.dsl.code import Constant, Expression, Names, braces, literal, quoted
from tmbpy.compiler.dsl.external import External
from tmbpy.compiler.dsl.helpers import Helper
from tmbpy.compiler.dsl.library.primitives import named_tuple
from tmbpy.compiler.dsl.lookup import Objects
from tmbpy.compiler.dsl.refusals import Refusal
from tmbpy.compiler.dsl.source import Source
from tmbpy.compiler.dsl.syntax import Entry, Found, Need
from tmbpy.compiler.dsl.table import Row
from tmbpy.functions.foreign import find_row as find_catalogued

#: A longer list of numbers is passed as data, since writing it out would slow the compiler.
LONGEST_WRITTEN_LIST = 32


class Pending(NamedTuple):
    """A helper whose body is translated later, so that helpers may refer to each other."""

    name: str
    helper: Helper
    defaults: dict[str, Expression]


class Linker:
    def __init__(self, arguments: Collection[str], find: Callable[[FunctionType], Source]) -> None:
        """`arguments` are the model's, whose names no constant may take."""
        #: Each follows those that it is made from.
        self.members: list[Constant | Pending] = []
        #: Numbers and arrays, which are passed as data so that new values need no compiling.
        self.constants: dict[str, object] = {}
        #: Those of the named tuples met so far.
        self.fields: set[str] = set()
        self._arguments, self._find, self._names = arguments, find, Names()
        self._known: dict[Hashable, Expression] = {}
        self._begun: set[Hashable] = set()
        self._held: list[object] = []  # so that no id is used twice

    def supply(self, need: Need, found: Objects) -> Expression:
        match need.target:
            case Row() as row:
                return self._row(row, need.spelling)
            case Entry(name, labels) as entry:
                code = f"on_labels(catalogued({quoted(name)}), OnLabels::{labels})"
                return self._member(entry, name, lambda: code)
            case Found(node):
                return self.value(found[node], need.spelling)
            case _:
                assert_never(need.target)

    def value(self, item: object, spelling: str) -> Expression:
        """The C++ for an object that the source calls `spelling`."""
        self._held.append(item)
        if item is None or item is Ellipsis or isinstance(item, bool | str):
            return literal(item)
        if isinstance(item, enum.Enum) and not isinstance(item, int | float):
            return literal(f"{type(item).__name__}.{item.name}")
        if isinstance(item, np.dtype):
            return self.value(item.type, spelling)
        if row := index.find_row(item):
            return self._row(row, spelling)
        if callable(item):
            key: Hashable = item if isinstance(item, MethodType) else id(item)
            if isinstance(item, External):
                return self._member(key, spelling, lambda: self._external(item, spelling))
            function = self._member(key, spelling, lambda: self._function(item, spelling))
            for mark in ("terminal", "direction"):  # of an event of solve_ivp
                if isinstance(number := getattr(item, mark, None), int | float | np.number | np.bool_):
                    given = braces([function, literal(mark), literal(float(number))])
                    code = f'builtin("internal.mark_event")({given})'
                    function = self._member((key, mark), spelling, partial(str, code))
            return function
        # Equal small numbers are one object, but which constants are equal must not change the code.
        key = (id(item), spelling) if isinstance(item, int | float) else id(item)
        return self._member(key, spelling, lambda: self._data(item, spelling))

    def _row(self, row: Row, spelling: str) -> Expression:
        self.fields.update(row.fields)
        if (function := row.implementation) is None:
            return self._member(row, spelling, lambda: f"builtin({quoted(row.name)})")
        helper = self._member(id(function), spelling, lambda: self._function(function, spelling))
        code = f"on_labels({helper}, OnLabels::{row.labels}, {literal(row.is_member)})"
        return helper if row.labels == "passes" else self._member(row, spelling, lambda: code)

    def _member(self, key: Hashable, spelling: str, make: Callable[[], str | Helper]) -> Expression:
        """The member for `key`, which is made only once."""
        if key not in self._known:
            if key in self._begun:
                raise Refusal(f"`{spelling}` contains itself")
            self._begun.add(key)
            made, name = make(), self._names.fresh(spelling)
            self.members.append(
                Pending(name, made, self._values(made.defaults))
                if isinstance(made, Helper)
                else Constant(name, made)
            )
            self._known[key] = Expression(name, is_inert=True)
        return self._known[key]

    def _values(self, items: Mapping[str, Any]) -> dict[str, Expression]:
        """From items by their spellings. Python's own numbers are written out."""
        return {
            name: literal(x) if type(x) in (int, float) else self.value(x, name) for name, x in items.items()
        }

    def _input(self, item: object, name: str) -> str:
        while name in self.constants or name in self._arguments:
            name += "'"
        self.constants[name] = item
        return f"input({quoted(name)})"

    def _data(self, item: Any, spelling: str) -> str:
        def each(parts: Iterable[Any]) -> str:
            return braces(self._values({f"{spelling}[{k}]": part for k, part in enumerate(parts)}).values())

        if isinstance(item, int) and abs(item) > 2**53:
            return str(literal(int(item)))
        if isinstance(item, complex | np.ndarray) and np.iscomplexobj(item):
            return f"{self.value(complex, 'complex')}({each([np.array(item.real), np.array(item.imag)])})"
        if isinstance(item, np.generic):
            return f"{self.value(np.asarray, 'asarray')}({self._input(item, spelling)})[{{}}]"
        if isinstance(item, np.matrix):
            raise Refusal(f"`{spelling}` is an np.matrix. Make it an array, and write @ for its products")
        if methods := helpers.frozen_methods(item):
            return self._data(SimpleNamespace(**methods), spelling)
        if isinstance(item, int | float) or hasattr(item, "__array__") or hasattr(item, "tocsc"):
            return self._input(item, spelling)
        if isinstance(item, range | slice):
            bounds = each([item.start, item.stop, item.step])
            return f"{self.value(type(item), type(item).__name__)}({bounds})"
        if isinstance(item, Mapping):
            return f"make_dict({each(part for pair in item.items() for part in pair)})"
        if (fields := helpers.record_values(item)) and helpers.is_inert_class(type(item)):
            self.fields.update(fields)
            parts = [f"make_tuple({each(names_or_values)})" for names_or_values in (fields, fields.values())]
            return f"{self.value(named_tuple, 'named_tuple')}({braces(parts)})"
        if fields or not isinstance(item, list | tuple):
            raise refusals.of_object(item, spelling)
        maker = "make_list" if isinstance(item, list) else "make_tuple"
        if len(item) > LONGEST_WRITTEN_LIST and set(map(type, item)) in ({int}, {float}, {np.float64}):
            return f'{maker}({{{{"*", {self._input(item, spelling)}.call("tolist")}}}})'
        return f"{maker}({each(item)})"

    def _external(self, item: External, spelling: str) -> str:
        """Its number is data, so that it does not change the code."""
        number = self._input(item.number, spelling)
        return f'builtin("internal.external")({braces([number, literal(item.elementwise)])})'

    def _function(self, item: Any, spelling: str) -> str | Helper:
        def made(maker: Any, /, *args: Any, **keywords: Any) -> str:
            """The run builds it again, before all the members exist. So `maker` may only return a closure."""
            given = [self.value(part, getattr(part, "__name__", f"{spelling}.args")) for part in args]
            named = [braces([quoted(name), self.value(part, name)]) for name, part in keywords.items()]
            return f"{self.value(maker, maker.__name__)}({braces([*given, *named])})"

        if catalogued := find_catalogued(item):
            return helpers.of_catalogued(item, catalogued)
        if methods := interpolants.methods_of(item):
            return self._data(SimpleNamespace(**methods), spelling)
        if method := interpolants.methods_of(getattr(item, "__self__", None)).get(
            getattr(item, "__name__", "")
        ):
            return self._function(method, spelling)
        if isinstance(item, partial):
            return made(partial, item.func, *item.args, **item.keywords)
        if isinstance(item, type) and (fields := helpers.record_fields(item)) is not None:
            self.fields.update(fields)
            return helpers.of_record(item, fields)
        if isinstance(item, np.vectorize) and not (item.signature or item.excluded):
            return made(np.vectorize, item.pyfunc, item.otypes and [np.dtype(item.otypes[0])])
        if hasattr(item, "cache_info"):
            return made(cache, item.__wrapped__)
        bound: Any = item if isinstance(item, FunctionType | MethodType) else item.__call__
        function = getattr(bound, "__func__", bound)
        if refusals.is_library(item) or isinstance(item, type) or not isinstance(function, FunctionType):
            raise refusals.of_object(item, spelling)
        if inspect.iscoroutinefunction(function):
            raise Refusal(f"`{spelling}` is an async function")
        if function is not bound and not function.__code__.co_argcount:  # it takes its owner among its *args
            return made(partial, function, bound.__self__)
        return helpers.of_function(bound, self._find(function))
