"""Translates whatever is written with parentheses: indexing, casts, constructors, methods and calls."""

import ast
from dataclasses import replace

from tmbpy.port import densities, library, members
from tmbpy.port.code import name, noted, py, statement
from tmbpy.port.conversions import converted, flat, integer, zeros
from tmbpy.port.effects import root_name
from tmbpy.port.expressions import Expressions, cast
from tmbpy.port.helpers import Helper
from tmbpy.port.kinds import REAL, VECTOR, VOID, Kind, Value, computed
from tmbpy.port.refusals import Refusal
from tmbpy.port.syntax import Node, split_name

NAMES = ("identifier", "qualified_identifier", "template_function", "primitive_type", "template_type")


def stored(value: Value, kind: Kind) -> Value:
    """`value` as a variable or an argument of this type holds it."""
    return converted(densities.held(value) if value.kind.form == "density" else value, kind)


def constructed(kind: Kind, arguments: list[Value]) -> Value:
    """`kind(arguments)`"""
    if kind.form == "density":
        return densities.construct(kind.label, arguments)
    if kind.is_scalar and len(arguments) == 1:
        return cast(arguments[0], kind)
    if kind.form == "array" and arguments and arguments[-1].kind in (members.INDICES, members.DIM):
        extents = arguments[-1]
        shape = extents.code if extents.kind == members.DIM else py("tuple({0})", extents.code)
        if len(arguments) == 1:
            return Value(zeros(kind, [shape]), kind)
        if len(arguments) == 2 and arguments[0].kind.element == kind.element:
            return flat(arguments[0]).view("{0}.reshape({1}, order='F')", kind, shape)
    counts = {"column": (1,), "list": (1,), "grid": (2,), "sparse": (2,), "array": range(1, 8)}
    if all(x.kind.is_scalar for x in arguments) and len(arguments) in (0, *counts.get(kind.form, ())):
        if any(x.kind == REAL for x in arguments):
            raise Refusal("a size must be an integer")
        rank = len(arguments) if kind.form == "array" and arguments else None
        return Value(zeros(kind, [integer(x).code for x in arguments]), kind, rank=rank)
    if len(arguments) == 1:
        return converted(members.extents(arguments[0]), kind).but(is_assignable=False, pending=frozenset())
    raise Refusal(f"this way to construct a {kind} is not translated")


class Calls(Expressions):
    def arguments(self, node: Node) -> list[Value]:
        return [self.value(part) for part in node["arguments"].children]

    def call(self, node: Node) -> Value:
        function = node["function"].bare()
        if (
            function.kind == "field_expression"
            and function["field"].text != "dim"
            and not self.find(function.text)
        ):
            return self._method(node, function)
        if function.kind in NAMES and not (function.kind == "identifier" and self.find(function.text)):
            return self._named_call(node, function)
        owner, arguments = self.expression(function), self.arguments(node)
        if owner.kind.form != "density":
            return members.element(owner, arguments)
        if len(arguments) != 1:
            raise Refusal("a density is translated with one argument only")
        return densities.applied(owner, arguments[0])

    def sparse_entry(self, node: Node) -> tuple[Value, ast.expr] | None:
        """The dict and the key for `Q.coeffRef(i, j)`."""
        owner, _, method = (
            node["function"].text.partition(".") if node.kind == "call_expression" else ("", "", "")
        )
        if method not in ("coeff", "coeffRef", "insert") or not (entries := self.find(f"{owner}.entries")):
            return None
        return entries, py("({0},)", [integer(index).code for index in self.arguments(node)])

    def _method(self, node: Node, function: Node) -> Value:
        if entry := self.sparse_entry(node):
            return computed("{0}.get({1}, 0.0)", REAL, *entry)
        owner, arguments = self.expression(function["argument"]), self.arguments(node)
        _, method, types = split_name(function["field"])
        if owner.kind.form == "density":
            return densities.density_method(owner, method, arguments)
        if method == "cast" and len(types) == 1 and owner.kind.is_dense:
            owner = flat(owner) if owner.kind.form == "array" else owner
            element = self.type_of(types[0]).element
            if element == owner.kind.element:
                return owner.but(is_assignable=False)
            if element == "real":
                return computed("{0}.astype(float)", replace(owner.kind, element=element), owner)
        return members.method(owner, method, arguments)

    def _named_call(self, node: Node, function: Node) -> Value:
        space, spelling, types = split_name(function)
        if spelling == "static_cast" and len(types) == len(node["arguments"].children) == 1:
            return cast(self.arguments(node)[0], self.type_of(types[0]))
        if kind := self.find_type(function):
            return constructed(kind, [self.expression(part) for part in node["arguments"].children])
        given = [self.type_of(part) for part in types]
        translate = library.find_function(spelling) if space in library.NAMESPACES else None
        is_density = spelling in densities.CLASSES and space in library.NAMESPACES
        own = self.module.helpers.definitions(space, spelling)
        if not (own or translate or is_density):
            raise Refusal(f"the function `{function.text}` is not translated")
        arguments = self.arguments(node)
        if own:
            is_shared = bool(translate or is_density)
            has_vectors = {x.kind for x in arguments if x.kind.is_dense} == {VECTOR}
            is_mapped = has_vectors and spelling in self.module.helpers.vectorized
            seen = [Value(x.code, REAL) if is_mapped and x.kind.is_dense else x for x in arguments]
            if helper := self.module.helpers.resolve(own, node, given, seen, is_shared):
                return (self._vectorized if is_mapped else self._helper)(node, helper, arguments)
        if is_density:
            return densities.construct(spelling, arguments)
        if translate and all(kind == REAL for kind in given):
            arguments = [cast(x, REAL) if given and spelling in ("max", "min") else x for x in arguments]
            if result := translate(spelling, list(arguments)):
                return result
        raise Refusal(f"`{spelling}({', '.join(str(x.kind) for x in arguments)})` is not translated")

    def _helper(self, node: Node, helper: Helper, arguments: list[Value]) -> Value:
        parts = node["arguments"].children
        values = [stored(value, kind) for value, kind in zip(arguments, helper.parameters, strict=False)]
        for position, value in enumerate(arguments):
            is_slice = value.is_slice and helper.parameters[position].form == "array"
            is_part = value.aliases and not (value.is_assignable and parts[position].kind == "identifier")
            if (is_slice and position in helper.changed_copies) or (is_part and position in helper.deduced):
                raise Refusal(f"the function would write through `{parts[position].text}`. Pass a copy")
            if position in helper.references:
                self._require_reference(node, parts[position], value, helper.parameters[position])
        call = Value(py("{0}({1})", name(helper.name), [value.code for value in values]), helper.result)
        if not helper.outputs:
            return call
        result = [] if helper.result == VOID else [self.new_name(f"{helper.name}_value")]
        targets = [*result, *(arguments[position].code for position in helper.outputs)]
        unpacked = targets[0] if len(targets) == 1 else py("({0},)", targets)
        self.before.append(noted(statement("{0} = {1}", unpacked, call.code), is_container=True))
        return Value(result[0] if result else ast.Constant(None), helper.result)

    def _require_reference(self, call: Node, part: Node, value: Value, kind: Kind) -> None:
        if not value.is_assignable or value.kind != kind or value.is_slice or self.effects.within(part):
            raise Refusal(f"the function changes `{part.text}`, which must then be a plain {kind}")
        # `total = f(total)` is in order, since the assignment comes last.
        outer = self.full_expression
        is_last = outer.kind == "assignment_expression" and outer.operator == "=" and outer["right"] is call
        if is_last and outer["left"].text == root_name(part) and call.names().count(root_name(part)) == 1:
            return
        self.require_single_effect(part)

    def _vectorized(self, node: Node, helper: Helper, arguments: list[Value]) -> Value:
        if helper.references or helper.result != REAL or self.effects.within(node):
            raise Refusal("VECTORIZE is translated only for functions that change nothing")
        with self.scope():
            items = {
                k: self.new_name(f"{helper.names[k]}_i") for k, x in enumerate(arguments) if x.kind.is_dense
            }
        scalars = [Value(items[k], x.kind.scalar) if k in items else x for k, x in enumerate(arguments)]
        call, vectors = self._helper(node, helper, scalars), [flat(arguments[k]).code for k in items]
        if len(items) == 1:
            return computed("np.array([{0} for {1} in {2}], float)", VECTOR, call, *items.values(), *vectors)
        template = "np.array([{0} for {1}, in zip({2}, strict=True)], float)"
        return computed(template, VECTOR, call, list(items.values()), vectors)
