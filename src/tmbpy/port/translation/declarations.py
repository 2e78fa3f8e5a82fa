"""Translates the declaration of a variable."""

import ast

from tmbpy.port.analysis import Write
from tmbpy.port.code import assign, called, constant, names_in, noted, py
from tmbpy.port.library.constructors import constructed, stored, zeros
from tmbpy.port.library.conversions import copied
from tmbpy.port.library.densities import MVNORM, N01, Density
from tmbpy.port.library.kinds import INT, REAL, SPARSE, Form, Kind
from tmbpy.port.library.values import Assembled, Value, computed, literal
from tmbpy.port.refusals import Consequence, Refusal
from tmbpy.port.source import tree as cpp
from tmbpy.port.translation.expressions import Expressions
from tmbpy.port.translation.scopes import Scope


def declaration(node: cpp.Variable, expressions: Expressions) -> list[ast.stmt]:
    scope, spelling = expressions.scope, node.name
    is_twice = spelling in scope.variables.maps[0]  # namespaces and enums have no scopes of their own here
    scope.variables[spelling] = Consequence()  # unless it is accepted
    read = node.names()[1:]
    if is_twice:
        raise Refusal(f"there are two variables named `{spelling}`. Rename one")
    if node.is_static and not scope.is_global and (not node.is_constant or any(map(scope.is_local, read))):
        raise Refusal("a `static` variable is not translated")  # it would keep the value of the first call
    if spelling in read:
        raise Refusal(f"`{spelling}` is read in its own declaration")
    if node.is_reference and not node.is_constant:
        raise Refusal("a reference is not translated. Write the variable that it refers to")
    kind, value = _initial(node, expressions)
    writes = expressions.effects.between(node.span.end, node.scope_end)
    own = [write for write in writes if write.name == spelling]
    # Each of these still looks at the variables that it was made from.
    is_slice, is_lazy = value.is_slice and kind.is_array, node.type.span.text == "auto" and kind.is_dense
    is_view = node.is_reference or is_slice or is_lazy
    if is_view and (own or any(write.name in (value.aliases if is_slice else read) for write in writes)):
        raise Refusal(f"`{spelling}` is a view, and it or what it views is changed later. Make a copy")
    match value.code:
        case ast.Call(args=[ast.Tuple() as sizes]) if kind == SPARSE and any(map(_sets_entry, own)):
            return _entries(spelling, sizes, scope)
    if isinstance(value, Density) and not own:
        return _density(spelling, value, writes, scope)
    value = expressions.owned(spelling, node, value if is_lazy else stored(value, kind))
    rank = None if any(write.replaces for write in own) else value.rank
    is_count, is_fixed = value.is_natural and not own, is_view or scope.is_global
    variable = scope.declare(spelling, kind, is_assignable=not is_fixed, is_count=is_count, rank=rank)
    line = assign(variable.code, value.code, declares=True, is_container=not kind.is_scalar)
    return [noted(line, is_implied=node.initial is None or called(value.code) == "np.zeros")]


def _initial(node: cpp.Variable, expressions: Expressions) -> tuple[Kind, Value]:
    """The variable's type, and what it starts from."""
    match node.type, (initial := node.initial):
        case cpp.Name("auto"), cpp.Node() as given:
            value = expressions.value(given)
            return value.kind, value
        case cpp.Name("parallel_accumulator"), _:
            return REAL, literal(0.0)
    kind = expressions.scope.kind_of(node.type)
    if node.length:
        return kind.vector, _plain_array(kind, expressions.value(node.length), initial, expressions)
    if initial is None:
        is_unset = kind.form is Form.DENSITY and kind != N01
        return kind, Value(zeros(kind, []), kind) if is_unset else constructed(kind, [])
    if isinstance(initial, list):
        if not kind.is_scalar:
            raise Refusal(f"a list in braces is not translated for a {kind}")
        return kind, constructed(kind, expressions.values(initial))
    value = expressions.value(initial)
    if kind.form is not Form.DENSITY or value.kind == kind:
        return kind, value
    if (kind, value.kind.name) != (MVNORM, "UNSTRUCTURED_CORR"):
        raise Refusal(f"a {value.kind} is not translated where a {kind} density is needed")
    return kind, value.but(kind=kind)


def _plain_array(item: Kind, length: Value, initial: object, expressions: Expressions) -> Value:
    """`int n[3]`"""
    if item not in (INT, REAL) or item.is_unsigned:
        raise Refusal(f"a C array of {item} is not translated")
    if initial is None:
        return constructed(item.vector, [length])
    if not (isinstance(initial, list) and 0 < len(initial) == constant(length.code)):
        raise Refusal("give a C array a value for each of its elements, or for none")
    items = [stored(value, item).code for value in expressions.values(initial)]
    return computed(f"np.array([{{0}}], dtype={'int' if item == INT else 'float'})", item.vector, items)


def _sets_entry(write: Write) -> bool:
    match write.node:
        case cpp.Assignment(cpp.Call(cpp.Member(cpp.Name(), "coeffRef" | "insert"))):
            return True
    return False


def _entries(spelling: str, sizes: ast.expr, scope: Scope) -> list[ast.stmt]:
    entries, shape = scope.new_name(f"{spelling}_entries"), scope.new_name(f"{spelling}_shape")
    matrix = py("support.assembled({0}, {1})", entries, shape)
    scope.variables[spelling] = Assembled(matrix, SPARSE, entries=entries)
    return [assign(shape, sizes, declares=True), assign(entries, py("{{}}"), declares=True)]


def _density(spelling: str, value: Density, writes: list[Write], scope: Scope) -> list[ast.stmt]:
    """Keeps the description. Arguments that take work, or that will change, get variables."""
    lines = []
    written = (scope.variables.get(write.name) for write in writes)
    changing = names_in(*(variable.code for variable in written if isinstance(variable, Value)))

    def kept(role: str, argument: Value) -> Value:
        is_plain = isinstance(argument.code, ast.Name) or constant(argument.code) is not None
        if is_plain and not names_in(argument.code) & changing:
            return argument
        variable = scope.new_name(f"{spelling}_{role}")
        lines.append(assign(variable, copied(argument).code, declares=True))
        return Value(variable, argument.kind, frozenset([variable.id] if argument.kind.is_dense else []))

    scope.variables[spelling] = value.with_values(kept)
    return lines
