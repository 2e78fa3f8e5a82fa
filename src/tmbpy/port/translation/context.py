"""What the translation of one full expression keeps, and its calls of the template's own functions."""

import ast
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from tmbpy.port.analysis import Effects, root_name
from tmbpy.port.code import assign, name, packed, py
from tmbpy.port.library import assignments
from tmbpy.port.library.constructors import stored
from tmbpy.port.library.conversions import plain
from tmbpy.port.library.kinds import VOID, Kind
from tmbpy.port.library.values import Value
from tmbpy.port.refusals import Refusal
from tmbpy.port.source import tree as cpp
from tmbpy.port.translation.overloads import Instance, Overloads
from tmbpy.port.translation.scopes import Scope


@dataclass
class Context(ABC):
    """The changes that an expression makes move out of it, to `before` and `after`."""

    whole: cpp.Node
    scope: Scope
    effects: Effects
    overloads: Overloads
    #: What is being translated is not evaluated exactly once.
    is_conditional: bool = False
    before: list[ast.stmt] = field(default_factory=list)
    after: list[ast.stmt] = field(default_factory=list)
    _moved: set[cpp.Node] = field(default_factory=set)

    @abstractmethod
    def operand(self, node: cpp.Expression) -> Value:
        """The value, with `x.dim` still a tuple."""

    def value(self, node: cpp.Expression) -> Value:
        return plain(self.operand(node))

    def values(self, nodes: list[cpp.Expression]) -> list[Value]:
        return [self.value(node) for node in nodes]

    def target(self, node: cpp.Expression) -> Value:
        return assignments.writable(self.operand(node), node.span.text)

    def is_change(self, owner: Value, key: str) -> bool:
        """Whether it is one of the library's methods that change their object."""
        return key in assignments.CHANGES and not self.overloads.members(owner.kind, key)

    def move(self, target: cpp.Expression, harmless: int = 0) -> None:
        """A change moves out of the expression, so nothing else there may see the variable."""
        changed = root_name(target)
        if target in self._moved or self.is_conditional or self.whole.names().count(changed) != 1 + harmless:
            raise Refusal(f"`{changed}` changes inside this expression. Give the change its own statement")
        self._moved.add(target)

    def output(self, target: cpp.Expression, value: Value) -> None:
        """What a function of the library writes to an argument."""
        self.move(target)
        self.before.append(assignments.assigned(self.target(target), value))

    def own_call(
        self, call: cpp.Call, parts: list[cpp.Expression], instance: Instance, arguments: list[Value]
    ) -> Value:
        """The first of the parts is the object, if it is a method."""
        codes = []
        # A number is read before the call begins, so it may come from what the call changes.
        numbers = [
            x for k, x in enumerate(parts) if arguments[k].kind.is_scalar and k not in instance.references
        ]
        for position, (part, value) in enumerate(zip(parts, arguments, strict=True)):
            codes.append(stored(value, kind := instance.parameters[position]).code)
            is_slice = value.is_slice and kind.is_array and position in instance.changed_copies
            is_part = value.aliases and not (value.is_assignable and isinstance(part, cpp.Name))
            if is_slice or (is_part and position in instance.deduced):
                raise Refusal(f"the function would write through `{part.span.text}`. Pass a copy")
            is_temporary = kind.is_mutable and not value.aliases and position not in instance.outputs
            if position in instance.references and not is_temporary:
                self._pass_reference(
                    call, part, value, kind, sum(x.names().count(root_name(part)) for x in numbers)
                )
        if instance.inputs and not self.scope.has_inputs:
            raise Refusal("a function that reads inputs is translated only if the objective itself calls it")
        code = py("{0}({1})", name(instance.tree.name), [*codes, *map(name, instance.inputs)])
        if not instance.outputs:
            return Value(code, instance.result)
        result = [] if instance.result == VOID else [self.scope.new_name(f"{instance.tree.name}_value")]
        targets = [*result, *(arguments[position].code for position in instance.outputs)]
        self.before.append(assign(packed(targets), code, is_container=True, has_result=bool(result)))
        return Value(result[0] if result else py("None"), instance.result)

    def _pass_reference(
        self, call: cpp.Call, part: cpp.Expression, value: Value, kind: Kind, reads: int
    ) -> None:
        if not value.is_assignable or value.kind != kind or value.is_slice or self.effects.within(part):
            raise Refusal(f"the function changes `{part.span.text}`, which must then be a plain {kind}")
        match self.whole:
            case cpp.Assignment(cpp.Name(total), None, last) if last is call and total == root_name(part):
                if call.names().count(total) == 1 + reads:
                    return  # `total = f(total)` is in order, since the assignment comes last
        self.move(part, reads)
