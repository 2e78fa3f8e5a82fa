"""The C++ that a model is lowered to, and the spelling of users' names and text in it."""

from __future__ import annotations

import math
import os
import re
import sys
import unicodedata
from collections.abc import Hashable, Iterable, Mapping
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from tmbpy.compiler.cache.toolchain import include_folder
from tmbpy.compiler.dsl.refusals import Refusal, of_object
from tmbpy.compiler.dsl.source import Source


class Binding(IntEnum):
    """How tightly an expression holds together, the tightest first."""

    ATOM = 0
    UNARY = 1
    PRODUCT = 2
    SUM = 3
    LOOSE = 4


class Expression(NamedTuple):
    text: str
    binding: Binding = Binding.ATOM
    #: A C++ number or bool, and not yet a Value.
    is_native: bool = False
    #: It gives the same whenever its statement evaluates it.
    is_inert: bool = False

    def __str__(self) -> str:
        return self.text

    def within(self, binding: Binding) -> str:
        return self.text if self.binding <= binding else f"({self.text})"

    def as_value(self) -> Expression:
        return Expression(f"Value({self.text})", is_inert=self.is_inert) if self.is_native else self

    def as_owner(self) -> str:
        """As it must be written before a dot or a bracket."""
        return self.as_value().within(Binding.ATOM)


def braces(items: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"


def literal(value: object) -> Expression:
    if value is None or value is Ellipsis or isinstance(value, str):
        return Expression(f"{quoted(value)}_s" if isinstance(value, str) else str(value), is_inert=True)
    if not isinstance(value, int | float):
        raise of_object(value, repr(value))
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        raise Refusal("this integer is too large for a model")
    if isinstance(value, int) and abs(value) >= 2**31:
        return Expression(f"Value(Type::integer, {literal(float(value))})", is_inert=True)
    if isinstance(value, float) and not math.isfinite(value):
        text = '__builtin_nan("")' if math.isnan(value) else "-" * (value < 0) + "__builtin_inf()"
    else:
        text = repr(value).lower()
    return Expression(text, Binding.UNARY if text[0] == "-" else Binding.ATOM, is_native=True, is_inert=True)


def quoted(text: str | bytes) -> str:
    """A C++ string literal of the text's UTF-8. An octal escape has three digits, so it cannot run on."""
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\?' else f"\\{b:03o}" for b in data) + '"'


def comment(text: str) -> str:
    """Text that stays within a // comment: one line, whose end cannot join it to the next."""
    return "".join(c if c.isprintable() else " " for c in text).replace("??/", "?? /").rstrip(" \\")


def blamed_file(source: Source) -> str:
    """Errors in tmbpy's own functions belong to their caller's line."""
    return quoted(os.fsencode(source.file)) if source.is_users else "nullptr"


def heading(name: str, signature: list[str], file: str, defaults: Mapping[str, Expression]) -> str:
    """What `make_function` is given before the body. An = marks each parameter that has a default."""
    marked = ", ".join(f"{part}=" if part in defaults else part for part in signature)
    given = [defaults[part] for part in signature if part in defaults]
    return f"{braces([quoted(name), quoted(marked), file])}, {braces(given)}"


# C++'s own words, the macros that compilers define, and the names that only the template has.
_WORDS = """
    alignas alignof and_eq asm auto bitand bitor bool case catch char char8_t char16_t char32_t co_await
    co_return co_yield compl concept const const_cast consteval constexpr constinit decltype default delete do
    double dynamic_cast enum explicit export extern false float friend goto inline int long mutable namespace
    new noexcept not_eq nullptr operator or_eq private protected public register reinterpret_cast requires
    signed sizeof static static_assert static_cast struct switch template this thread_local throw true typedef
    typeid typename typeof union unsigned using virtual void volatile wchar_t xor xor_eq
    short and break class continue else for if not or return try while
    NULL errno i386 linux offsetof unix
    Model evaluate line loop poll_interrupt scope
"""


@cache
def _reserved() -> list[str]:
    """With the runtime's names: its functions are exported, and its types and constants have capitals."""
    headers = "".join(file.read_text("utf-8") for file in include_folder().glob("tmbpy/python/*.hpp"))
    functions, types = re.findall(r"TMBPY_API.*?(\w+)\(", headers), re.findall(r"[A-Z][a-z]\w+", headers)
    return [*_WORDS.split(), *functions, *types]


class Names:
    """Gives each thing a C++ name of its own, as near to its Python name as is safe."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._given: dict[Hashable, str] = {}
        self._taken = {*_reserved(), *taken}

    def of(self, key: Hashable, wish: str) -> str:
        """The same for the same key, so that an inner function finds a variable wherever Python does."""
        if key not in self._given:
            self._given[key] = self.fresh(wish)
        return self._given[key]

    def fresh(self, wish: str) -> str:
        spelt = "".join(
            c if c.isascii() else f"_{unicodedata.name(c, 'u').split()[-1].lower()}_" for c in wish
        )
        name = stem = re.sub("[^A-Za-z0-9]+", "_", spelt).strip("_")
        if not name[:1].isalpha():
            name = stem = f"unnamed{name}"
        count = 1
        # Headers keep names such as INT8_MAX for their macros.
        if name in self._taken or ("_" in name and name.isupper()):
            name += "_"
        while name in self._taken:
            count += 1
            name = f"{stem}_{count}"
        self._taken.add(name)
        return name


class SourceLine(NamedTuple):
    line: int
    text: tuple[str, ...]


class Do(NamedTuple):
    code: str


class Define(NamedTuple):
    """Names the body of an inner function, which has no effect until an expression uses it."""

    name: str
    body: Block


class Branch(NamedTuple):
    condition: str
    body: Block
    otherwise: Block


class Repeat(NamedTuple):
    body: Block


class Each(NamedTuple):
    item: str
    iterable: str
    body: Block


Statement = SourceLine | Do | Define | Branch | Repeat | Each
Block = tuple[Statement, ...]


class Constant(NamedTuple):
    name: str
    code: str


class Routine(NamedTuple):
    name: str
    comment: str
    heading: str
    body: Block


class Unit(NamedTuple):
    """All that the template is given."""

    name: str
    members: tuple[Constant | Routine, ...]
    #: The member that is the model, and its arguments.
    entry: str
    inputs: tuple[str, ...]
