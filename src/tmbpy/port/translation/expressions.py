"""Translates expressions, and finds the type of each."""

import ast
from dataclasses import dataclass, field, replace
from functools import partial
from typing import assert_never

from tmbpy.port.analysis import Effects, root_name
from tmbpy.port.code import Comment, assign, holds, name, packed, py
from tmbpy.port.library import assignments, densities, macros, methods, operators
from tmbpy.port.library.constructors import constructed, stored
from tmbpy.port.library.conversions import cast, cast_elements, copied, plain, truth
from tmbpy.port.library.functions import CONSTANTS, FUNCTIONS, NAMESPACES
from tmbpy.port.library.kinds import REAL, VECTOR, VOID, Form, Kind
from tmbpy.port.library.rows import look_up
from tmbpy.port.library.values import Entry, Value, computed, literal
from tmbpy.port.refusals import TWO_CHANGES, Refusal
from tmbpy.port.source import tree as cpp
from tmbpy.port.translation.overloads import Instance, Overloads
from tmbpy.port.translation.scopes import Scope


@dataclass
class Expressions:
    """Translates the parts of one full expression. Its changes move out of it, to `before` and `after`."""

    whole: cpp.Node
    scope: Scope
    effects: Effects
    overloads: Overloads
    #: What is being translated is not evaluated exactly once.
    is_conditional: bool = False
    before: list[ast.stmt] = field(default_factory=list)
    after: list[ast.stmt] = field(default_factory=list)
    _moved: set[cpp.Node] = field(default_factory=set)

    def around(self, lines: list[ast.stmt]) -> list[ast.stmt]:
        return [*self.before, *lines, *self.after]

    def require_nothing_after(self) -> None:
        if self.after:
            raise Refusal("give the `++` or `--` its own statement")

    def value(self, node: cpp.Expression) -> Value:
        return plain(self.operand(node))

    def values(self, nodes: list[cpp.Expression]) -> list[Value]:
        return [self.value(node) for node in nodes]

    def condition(self, node: cpp.Expression) -> ast.expr:
        value = self.value(node)
        return value.code if value.kind.is_whole else truth(value).code

    def target(self, node: cpp.Expression) -> Value:
        return assignments.writable(self.operand(node), node.span.text)

    def operand(self, node: cpp.Expression) -> Value:
        """The value, with `x.dim` still a tuple."""
        match node:
            case cpp.Literal(value):
                return literal(value)
            case cpp.Name():
                return self.scope.find(node) or _constant(node)
            case cpp.Member(owner, member):
                return methods.attribute(self.operand(owner), member)
            case cpp.Call():
                return self._call(node)
            case cpp.Operation(operator, [operand]):
                return operators.unary(operator, self.value(operand))
            case cpp.Operation("?:", [test, *sides]):
                either = replace(self, is_conditional=True)
                return operators.choice(self.condition(test), *either.values(sides))
            case cpp.Operation(operator, operands):
                second = replace(self, is_conditional=True) if operator in ("&&", "||") else self
                return operators.binary(operator, self.value(operands[0]), second.value(operands[1]))
            case cpp.Assignment(target, is_postfix=is_postfix):
                self._move(target)
                if self.effects.within(target):
                    raise Refusal(TWO_CHANGES)
                line = self.assignment(node, self.value(node.value))
                (self.after if is_postfix else self.before).append(line)
                return self.value(target).but(is_assignable=False)
            case cpp.Unsupported(reason):
                raise Refusal(reason)
        assert_never(node)

    def evaluation(self, node: cpp.Expression) -> list[ast.stmt]:
        """For an expression whose value is not used."""
        is_own = isinstance(node, cpp.Call) and self.overloads.named(cpp.Name(node.function.span.text))
        match node:
            case cpp.Assignment():
                return self._assignments(node)
            case cpp.Operation("<<", [target, *items]):
                if any(root_name(target) in item.names() for item in items):
                    raise Refusal(f"`{root_name(target)}` is read while `<<` fills it")
                return [assignments.listed(self.target(target), self.values(items))]
            case cpp.Call(cpp.Member(owner, "simulate"), [part]):
                density, like = self.operand(owner), self.target(part)
                return [assignments.filled(like, densities.draw(density, like))]
            case cpp.Call(cpp.Member(owner, key), parts) if key in assignments.CHANGES:
                return [assignments.changed(owner.span.text, key, self.values([owner, *parts]))]
            case cpp.Call(cpp.Name(key), parts) if key in macros.ERRORS and not is_own:
                return [macros.error(key, self.values(parts) if key.endswith("error") else [])]
            case cpp.Call(cpp.Name(key)) if key in macros.PRINTING and not is_own:
                if self.effects.within(node):
                    raise Refusal(
                        "this both prints and changes a variable. Give the change its own statement"
                    )
                return [Comment(" " + " ".join(node.span.text.split()))]  # a compiled model prints nothing
        code = self.value(node).code
        return [ast.Expr(code)] if holds(code, ast.Call) else []

    def _assignments(self, node: cpp.Assignment) -> list[ast.stmt]:
        changes = self.effects.within
        match node.value:
            case cpp.Operation("?:", [test, *sides]) if changes(node.value):  # `x = c ? a : b(k++)`
                if changes(test) or changes(node.target):
                    raise Refusal(TWO_CHANGES)
                blocks, kinds = [], set()
                for side in sides:
                    branch = replace(self, before=[], after=[])
                    kinds.add((value := branch.value(side)).kind)
                    blocks.append(branch.around([branch.assignment(node, value)]))
                if len(kinds) > 1:
                    raise Refusal("give both sides of this `?:` one type")
                return [ast.If(self.condition(test), *blocks)]
            case cpp.Assignment(middle, is_postfix=False) as inner if node.operator is None:  # `a = b = c`
                if changes(node.target) or changes(middle):
                    raise Refusal(TWO_CHANGES)
                if {write.name for write in changes(inner)} & {*node.target.names()[1:], *middle.names()[1:]}:
                    raise Refusal(
                        "an index changes inside this expression. Give the change its own statement"
                    )
                lines = replace(self, whole=inner)._assignments(inner)
                return [*lines, self.assignment(node, self.value(middle))]
        return [self.assignment(node, self.value(node.value))]

    def assignment(self, node: cpp.Assignment, value: Value) -> ast.stmt:
        """With `value` for its right side."""
        target, left = self.target(node.target), node.target
        owned = partial(self.owned, left.name, left) if isinstance(left, cpp.Name) else copied
        if node.operator is None:
            return assignments.assigned(target, value, owned)
        if isinstance(target, Entry):  # its key may be missing, so it is read apart
            return assignments.assigned(target, operators.binary(node.operator, self.value(left), value))
        return assignments.updated(target, node.operator, value, owned)

    def owned(self, owner: str, node: cpp.Node, value: Value) -> Value:
        """C++ copies on assignment. Python must too if either side is changed later."""
        is_changed = self.effects.changed_after(node) & {owner, *value.aliases}
        return copied(value) if is_changed or owner in self.effects.escaping else value

    def _move(self, target: cpp.Expression) -> None:
        """A change moves out of the expression, so nothing else there may see the variable."""
        changed = root_name(target)
        if target in self._moved or self.is_conditional or self.whole.names().count(changed) != 1:
            raise Refusal(f"`{changed}` changes inside this expression. Give the change its own statement")
        self._moved.add(target)

    def _call(self, node: cpp.Call) -> Value:
        """Whatever is written with parentheses: indexing, casts, constructors, methods and calls."""
        match node.function, node.arguments:
            case cpp.Member(owner, "cast", [element]), []:
                return cast_elements(self.value(owner), self.scope.kind_of(element).element)
            case cpp.Member(owner, key), arguments:
                value = self.operand(owner)
                method = densities.method if value.kind.form is Form.DENSITY else methods.method
                return method(value, key, *self.values(arguments))
            case cpp.Name("static_cast", [wanted]), [argument]:
                return cast(self.value(argument), self.scope.kind_of(wanted))
            case cpp.Name() as function, arguments if not self.scope.find(function):
                if kind := self.scope.find_kind(function):
                    return constructed(kind, [self.operand(part) for part in arguments])
                return self._function(node, function)
        value = self.operand(node.function)
        apply = densities.applied if value.kind.form is Form.DENSITY else methods.element
        return apply(value, *self.values(node.arguments))

    def _function(self, node: cpp.Call, function: cpp.Name) -> Value:
        key, given = function.name, [self.scope.kind_of(part) for part in function.types]
        is_library = function.space in NAMESPACES and any(row.name == key for row in FUNCTIONS)
        if not (is_library or self.overloads.named(function)):
            raise Refusal(f"the function `{function.span.text}` is not translated")
        arguments = self.values(node.arguments)
        kinds = [x.kind for x in arguments]
        is_mapped = key in self.overloads.vectorized and {x for x in kinds if x.is_dense} == {VECTOR}
        seen = [REAL if is_mapped and kind.is_dense else kind for kind in kinds]
        if instance := self.overloads.resolve(function, given, seen, is_library):
            return (self._mapped if is_mapped else self._own)(node, instance, arguments)
        if is_library and all(kind == REAL or kind.form is Form.DENSITY for kind in given):
            arguments = [cast(x, REAL) if given and key in ("max", "min") else x for x in arguments]
            if result := look_up(FUNCTIONS, key, arguments):
                return result
        raise Refusal(f"`{key}({', '.join(map(str, kinds))})` is not translated")

    def _own(self, node: cpp.Call, instance: Instance, arguments: list[Value]) -> Value:
        codes = []
        for position, (part, value) in enumerate(zip(node.arguments, arguments, strict=True)):
            codes.append(stored(value, kind := instance.parameters[position]).code)
            is_slice = value.is_slice and kind.is_array and position in instance.changed_copies
            is_part = value.aliases and not (value.is_assignable and isinstance(part, cpp.Name))
            if is_slice or (is_part and position in instance.deduced):
                raise Refusal(f"the function would write through `{part.span.text}`. Pass a copy")
            if position in instance.references:
                self._pass_reference(node, part, value, kind)
        call = py("{0}({1})", name(instance.tree.name), codes)
        if not instance.outputs:
            return Value(call, instance.result)
        result = [] if instance.result == VOID else [self.scope.new_name(f"{instance.tree.name}_value")]
        targets = [*result, *(arguments[position].code for position in instance.outputs)]
        self.before.append(assign(packed(targets), call, is_container=True, has_result=bool(result)))
        return Value(result[0] if result else py("None"), instance.result)

    def _pass_reference(self, call: cpp.Call, part: cpp.Expression, value: Value, kind: Kind) -> None:
        if not value.is_assignable or value.kind != kind or value.is_slice or self.effects.within(part):
            raise Refusal(f"the function changes `{part.span.text}`, which must then be a plain {kind}")
        match self.whole:
            case cpp.Assignment(cpp.Name(total), None, last) if last is call and total == root_name(part):
                if call.names().count(total) == 1:
                    return  # `total = f(total)` is in order, since the assignment comes last
        self._move(part)

    def _mapped(self, node: cpp.Call, instance: Instance, arguments: list[Value]) -> Value:
        if instance.references or instance.result != REAL or self.effects.within(node):
            raise Refusal("VECTORIZE is translated only for functions that change nothing")
        scope, vectors = self.scope.inner(), {k: x.code for k, x in enumerate(arguments) if x.kind.is_dense}
        items = {k: Value(scope.new_name(f"{instance.names[k]}_i"), REAL) for k in vectors}
        call = self._own(node, instance, [items.get(k, x) for k, x in enumerate(arguments)])
        source = py("zip({0}, strict=True)", [*vectors.values()]) if len(items) > 1 else vectors[min(items)]
        target = packed([item.code for item in items.values()])
        return computed("np.array([{0} for {1} in {2}], float)", VECTOR, call, target, source)


def _constant(node: cpp.Name) -> Value:
    if node.name not in CONSTANTS:
        raise Refusal(f"`{node.span.text}` is not a variable or a constant that is translated")
    return computed(*CONSTANTS[node.name])
