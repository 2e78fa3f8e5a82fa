"""Translates the declaration of a variable."""

import ast

from tmbpy.port.analysis import Effects, Write
from tmbpy.port.code import assign, called, constant, names_in, noted, py
from tmbpy.port.library.constructors import constructed, stored
from tmbpy.port.library.conversions import copied
from tmbpy.port.library.densities import MVNORM, Density
from tmbpy.port.library.kinds import INT, REAL, SEXP, SPARSE, Form, Kind
from tmbpy.port.library.objects import PIVOTS
from tmbpy.port.library.standard import optional
from tmbpy.port.library.values import Pointer, Value, computed, literal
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
    if node.is_output:
        raise Refusal("a reference is not translated. Write the variable that it refers to")
    kind, value = _initial(node, expressions)
    value = optional(value) if kind == SEXP else value
    writes = expressions.effects.between(node.span.end, node.scope_end)
    own = [write for write in writes if write.name == spelling]
    if kind.is_line and not own and (value.kind.form is Form.UNORDERED or value.kind == PIVOTS):
        kind = value.kind  # only what needs no order can be done with it
    # Each of these still looks at the variables that it was made from.
    is_slice, is_lazy = value.is_slice and kind.is_array, node.type.span.text == "auto" and kind.is_dense
    is_view = node.is_reference or is_slice or is_lazy
    if is_view and (own or any(write.name in (value.aliases if is_slice else read) for write in writes)):
        raise Refusal(f"`{spelling}` is a view, and it or what it views is changed later. Make a copy")
    if (
        (found := scope.definition(kind))
        and spelling != cpp.SELF
        and any(x.is_reference for x in found[0].fields)
    ):
        _require_references_alone(node, expressions.effects, any(x.is_output for x in found[0].fields))
    if isinstance(value, Pointer):
        return _pointer(spelling, value, writes, scope)
    match value.code:
        case ast.Call(args=[ast.Tuple() as sizes]) if kind == SPARSE and any(map(_sets_entry, own)):
            value = (
                value.but(code=py("sparse.lil_array({0})", sizes))
                if called(value.code) == "sparse.csc_array"
                else value
            )
    if isinstance(value, Density) and not own:
        return _density(spelling, value, writes, scope)
    value = expressions.owned(spelling, node, value if is_lazy else stored(value, kind))
    rank = None if any(write.replaces for write in own) else value.rank
    is_count, is_fixed = value.is_natural and not own, is_view or scope.is_global
    variable = scope.declare(spelling, kind, is_assignable=not is_fixed, is_count=is_count, rank=rank)
    line = assign(variable.code, value.code, declares=True, is_container=not kind.is_scalar)
    return [noted(line, is_implied=node.initial is None or _is_blank(value))]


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
    match initial:
        case None:
            return kind, expressions.default(kind)
        case cpp.Operation("{}", items):
            return kind, expressions.braced(kind, items)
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
    given = initial.operands if isinstance(initial, cpp.Operation) and initial.operator == "{}" else []
    if not 0 < len(given) == constant(length.code):
        raise Refusal("give a C array a value for each of its elements, or for none")
    items = [stored(value, item).code for value in expressions.values(given)]
    return computed(f"np.array([{{0}}], dtype={'int' if item == INT else 'float'})", item.vector, items)


def _is_blank(value: Value) -> bool:
    """A container that is made of its size alone."""
    match value.code:
        case ast.Call(args=[ast.Tuple()]) if called(value.code).startswith("sparse."):
            return True
    return called(value.code) == "np.zeros" or ast.unparse(value.code) == "[]"


def _sets_entry(write: Write) -> bool:
    match write.node:
        case cpp.Assignment(cpp.Call(cpp.Member(cpp.Name(), "coeffRef" | "insert"))):
            return True
    return False


def _require_references_alone(node: cpp.Variable, effects: Effects, may_change: bool) -> None:
    """While a struct holds references, nothing else may change what they refer to, or see it change."""
    later = [x for x in effects.nodes if node.span.end <= x.span.start < node.scope_end]
    called_on = {x.function for x in later if isinstance(x, cpp.Call)} | {
        x.owner for x in later if isinstance(x, cpp.Member)
    }
    named = {
        x.name for x in later if isinstance(x, cpp.Name) and not (x.name == node.name and x in called_on)
    }
    changed = {write.name for write in effects.between(node.span.end, node.scope_end)}
    hidden = {node.name, *(write.name for write in effects.within(node))} if may_change else set()
    if clashes := named & hidden | changed & set(node.names()[1:]):
        raise Refusal(
            f"`{node.name}` holds a reference, so this use of `{min(clashes)}` after it is not translated"
        )


def _pointer(spelling: str, value: Pointer, writes: list[Write], scope: Scope) -> list[ast.stmt]:
    """The variable holds the position."""
    if not value.base.aliases or any(write.name in (spelling, *value.base.aliases) for write in writes):
        raise Refusal(f"the pointer `{spelling}` is translated only if neither it nor its vector changes")
    scope.variables[spelling] = value.but(code=(position := scope.new_name(spelling, is_invented=False)))
    return [assign(position, value.code, declares=True)]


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
