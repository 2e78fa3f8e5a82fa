"""Translates structs. One is a SimpleNamespace, and its constructors and methods are functions."""

import ast
import keyword
from collections.abc import Sequence
from dataclasses import replace

from tmbpy.compiler.dsl.desugar import NOT_FIELDS
from tmbpy.port.code import free_name, name, of_struct, py
from tmbpy.port.library import constructors, densities, objects
from tmbpy.port.library.constructors import stored, zeros
from tmbpy.port.library.conversions import copied
from tmbpy.port.library.kinds import SEXP, Form, Kind
from tmbpy.port.library.values import Part, Value, computed
from tmbpy.port.refusals import Refusal
from tmbpy.port.source import tree as cpp
from tmbpy.port.translation.context import Context


class Structs(Context):
    def field(self, owner: Value, key: str) -> Value | None:
        if not (found := self.scope.definition(owner.kind)):
            return objects.setting(owner, key) if owner.kind.form is Form.STRUCT else None
        struct, scope = found
        if not (declared := next((x for x in struct.fields if x.name == key), None)):
            return None
        kind = replace(self, scope=scope).field_kind(declared)
        code = of_struct(ast.Attribute(owner.code, _attribute(key, struct), ast.Load()), struct.name)
        if not (kind.is_mutable or kind.form is Form.DENSITY):
            return Value(code, kind, is_assignable=owner.is_assignable)
        pending = frozenset(Part(f"{whole.variable}.{key}", code) for whole in owner.pending)
        return Value(code, kind, owner.aliases, pending, owner.is_assignable, is_view=declared.is_output)

    def field_kind(self, declared: cpp.Variable) -> Kind:
        kind = self.scope.kind_of(declared.type)
        if declared.is_output and not kind.is_dense:
            raise Refusal(f"the field `{declared.name}` is a reference to a {kind}, which is not translated")
        return kind.vector if declared.length and kind.is_scalar else kind

    def member_call(
        self,
        call: cpp.Call,
        parts: list[cpp.Expression],
        owner: Value,
        key: str,
        types: Sequence[cpp.Type] = (),
    ) -> Value:
        arguments, given = [owner, *self.values(parts[1:])], [self.scope.kind_of(part) for part in types]
        instance = self.overloads.resolve_member(owner.kind, key, given, [x.kind for x in arguments])
        return self.own_call(call, parts, instance, arguments)

    def constructed(self, kind: Kind, call: cpp.Call) -> Value:
        """`kind(arguments)`, or `kind{arguments}`."""
        match call.arguments:
            case [cpp.Operation("{}", items)]:
                return self.braced(kind, items)
        return self.made(kind, call, [self.operand(part) for part in call.arguments])

    def braced(self, kind: Kind, items: list[cpp.Expression]) -> Value:
        if not (found := self.scope.definition(kind)):
            if kind.form is Form.STRUCT:
                return objects.new_settings(kind.name, self.values(items))
            return constructors.braced(kind, self.values(items))
        if self.overloads.members(kind, found[0].name):
            return self.made(kind, cpp.Call(cpp.Name(found[0].name), items), self.values(items))
        return self.blank(kind, self.values(items))

    def made(self, kind: Kind, call: cpp.Call, arguments: list[Value]) -> Value:
        kinds = [x.kind for x in arguments]
        if (
            kind.item
            and kind.item.form is Form.STRUCT
            and not kind.subclass
            and [x.is_whole for x in kinds] == [True]
        ):
            return computed(
                "[{0} for {1} in range({2})]", kind, self.default(kind.item), name("_"), *arguments
            )
        if kinds == [kind] and (kind.subclass or kind.form is Form.STRUCT):
            return arguments[0].evaluated()
        if not (found := self.scope.definition(kind)):
            if kind.form is Form.STRUCT:  # nothing in an R list of settings has an effect
                return objects.new_settings(kind.name, [x for x in arguments if x.kind != SEXP])
            return constructors.constructed(kind, arguments)
        if not arguments and not self.overloads.members(kind, found[0].name):
            return self.blank(kind)
        if any(x.is_output for x in found[0].fields) and getattr(self.whole, "initial", None) is not call:
            raise Refusal(
                f"a {kind} holds a reference, so it is translated only where a variable is declared"
            )
        instance = self.overloads.resolve_member(kind, found[0].name, [], kinds)
        return self.own_call(call, call.arguments, instance, arguments)

    def default(self, kind: Kind) -> Value:
        """What a variable holds that is declared without a value."""
        if kind.form is Form.DENSITY and kind != densities.N01:
            return Value(zeros(kind, []), kind)
        return self.made(kind, cpp.Call(cpp.Name(kind.name), []), [])

    def singleton(self, kind: Kind, accessor: str) -> Value:
        """An object that only the objective asks for, and only once, is one of its variables."""
        found, uses = self.scope.definition(kind), [x for x in self.effects.nodes if isinstance(x, cpp.Name)]
        is_once = [x.name for x in uses].count(cpp.SINGLETON) == 1 and not any(
            x.holds(self.whole) for x in self.effects.loops
        )
        if not (found and found[0].accessor == accessor and is_once and self.scope.has_inputs):
            raise Refusal("pointers are not translated, but for one to a singleton in the objective itself")
        return self.default(kind)

    def blank(self, kind: Kind, given: Sequence[Value] = ()) -> Value:
        """The object before any constructor has run. Its first fields may be given."""
        found = self.scope.definition(kind)
        if not found or kind.subclass:
            return Value(zeros(kind, []), kind)
        struct, inside = found[0], replace(self, scope=found[1])
        code = of_struct(py("SimpleNamespace()"), struct.name)
        for position, declared in enumerate(struct.fields):
            wanted = inside.field_kind(declared)
            if declared.is_output and position < len(given):
                raise Refusal(f"the reference `{declared.name}` must be given by a constructor")
            value = given[position] if position < len(given) else inside._initial(declared, wanted)
            code.keywords.append(
                ast.keyword(_attribute(declared.name, struct), copied(stored(value, wanted)).code)
            )
        return Value(code, kind)

    def _initial(self, declared: cpp.Variable, kind: Kind) -> Value:
        match declared.initial, declared.length:
            case None, None:
                try:
                    return self.default(kind)
                except Refusal:  # then the constructor must give it
                    return Value(py("None"), kind)
            case None, cpp.Node() as length:
                return constructors.constructed(kind, [self.value(length)])
            case cpp.Operation("{}", items), None:
                return self.braced(kind, items)
            case cpp.Node() as initial, None:
                return self.value(initial)
        raise Refusal(f"the C array `{declared.name}` is not translated with values")


def _attribute(key: str, struct: cpp.Struct) -> str:
    is_taken = key in NOT_FIELDS or keyword.iskeyword(key)
    return free_name(f"{key}_", {x.name for x in struct.fields}) if is_taken else key
