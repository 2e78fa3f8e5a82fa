"""Takes a model, and each helper that it reaches, through the stages.

Only `lookup` and `link` see the user's objects, and they run each time. The other stages are pure functions
that remember their results, so a model whose names still mean the same kinds of thing costs little again.
"""

import ast
import inspect
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple

from tmbpy.base.signatures import parameters_of
from tmbpy.compiler.dsl import code, refusals
from tmbpy.compiler.dsl.code import Constant, Routine, Unit, braces, comment, quoted
from tmbpy.compiler.dsl.desugar import desugar
from tmbpy.compiler.dsl.link import Linker
from tmbpy.compiler.dsl.lookup import look_up, meaning
from tmbpy.compiler.dsl.lower import lower
from tmbpy.compiler.dsl.refusals import Refusal, blaming
from tmbpy.compiler.dsl.resolve import resolve
from tmbpy.compiler.dsl.source import Source, find_source
from tmbpy.compiler.dsl.syntax import Method
from tmbpy.errors import UnsupportedError


class Translation(NamedTuple):
    unit: Unit
    #: The inputs, as `Program` describes them.
    arguments: tuple[str, ...]
    optional: tuple[str, ...]
    constants: dict[str, object]


def translate(model: Callable[..., Any], find: Callable[[FunctionType], Source] = find_source) -> Translation:
    name = comment(getattr(model, "__name__", "model"))
    try:
        inputs = _inputs(model, name)
        linker = Linker(inputs, find)
        entry = linker.value(model, name)
        given = tuple(_argument(key, parameter, linker) for key, parameter in inputs.items())
        unit = Unit(name, _members(linker), entry.text, given)
    except Refusal as refusal:
        raise UnsupportedError(f"{name}: {refusal}") from None
    except RecursionError:
        raise UnsupportedError(f"{name} is nested too deeply. Split its longest expression.") from None
    optional = tuple(key for key, p in inputs.items() if p.default is not p.empty)
    return Translation(unit, tuple(inputs), optional, linker.constants)


def _members(linker: Linker) -> tuple[Constant | Routine, ...]:
    members: list[Constant | Routine] = []
    doubts: list[tuple[Source, ast.Attribute]] = []
    for member in linker.members:  # the list grows as helpers reach others
        if isinstance(member, Constant):
            members.append(member)
            continue
        name, source, outside, _, is_method = member.helper
        function = desugar(source.node, is_method)
        found = look_up(function.scope, outside)
        resolved = resolve(function, source, tuple((node, meaning(node, found)) for node in found))
        needs = []
        for need in resolved.needs:
            with blaming(source, need):
                needs.append((need, linker.supply(need, found)))
        body = lower(resolved.function, source, tuple(needs))
        doubts += [(source, doubt) for doubt in resolved.doubts]
        heading = code.heading(name, function.signature, code.blamed_file(source), member.defaults)
        members.append(Routine(member.name, comment(f"{name}: {source.place}"), heading, body))
    for source, doubt in doubts:
        if not {doubt.attr, "__dict__"} & linker.fields:  # a SimpleNamespace may have any
            with blaming(source, doubt):
                raise refusals.of_member(doubt.attr, isinstance(doubt, Method))
    return tuple(members)


def _inputs(model: Callable[..., Any], name: str) -> dict[str, inspect.Parameter]:
    """The model's parameters, by the names that data and starting values have."""
    if refusals.is_library(model) and not isinstance(model, partial):
        raise refusals.of_object(model, name)
    signature = parameters_of(model)
    if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in signature.values()):
        raise Refusal("a model must name each of its arguments, without * or **")
    renamed = getattr(model, "input_names", {})
    inputs = {renamed.get(key, key): parameter for key, parameter in signature.items()}
    if len(inputs) < len(signature) or not renamed.keys() <= signature.keys():
        raise Refusal("names= must take arguments of the model to names that differ from each other")
    return inputs


def _argument(name: str, parameter: inspect.Parameter, linker: Linker) -> str:
    value = f"input({quoted(name)})"
    if parameter.default is not parameter.empty:
        value = f"input({quoted(name)}, {linker.value(parameter.default, name)})"
    return braces([quoted(parameter.name), value]) if parameter.kind is parameter.KEYWORD_ONLY else value
