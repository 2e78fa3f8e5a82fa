"""Translates a whole template, and the definitions of its functions."""

import ast
from collections import defaultdict
from dataclasses import astuple, replace
from itertools import chain
from typing import assert_never

from tmbpy.port import code
from tmbpy.port.analysis import Effects
from tmbpy.port.code import Blank
from tmbpy.port.library.constructors import stored
from tmbpy.port.library.conversions import copied
from tmbpy.port.library.kinds import REAL, VOID, Kind
from tmbpy.port.refusals import STRUCTS, Consequence, Obstacle, Obstacles, Refusal
from tmbpy.port.source import tree as cpp
from tmbpy.port.translation.macros import Macros
from tmbpy.port.translation.overloads import Instance, Overloads
from tmbpy.port.translation.scopes import Scope
from tmbpy.port.translation.statements import Exit, Statements

#: The names `f_2`, `f_3`... are kept free for this many instances of a function, more than any needs.
MOST_INSTANCES = 9
AllEffects = dict[cpp.Function, Effects]


def translate(template: cpp.Template, effects: AllEffects, name: str, obstacles: Obstacles) -> code.Module:
    """What is refused is left out, and added to `obstacles`."""
    functions, items, objective = _Functions(template, effects, obstacles), template.items, template.objective
    outermost = functions.outermost
    lines = {item: outermost.statement(item) for item in items if isinstance(item, cpp.Line | cpp.Remarks)}
    model = functions.instance(objective, dict.fromkeys(objective.type_names, REAL))
    outermost.macros.sign(model.tree)
    if not obstacles:
        functions.keep_unused()
    model.tree.name = code.free_name(name, functions.names)
    body: list[ast.stmt] = []
    for item in items:
        match item:
            case cpp.Line() | cpp.Remarks():
                body += lines[item]
            case cpp.Function() if found := functions.made[item]:
                body += [*(instance.tree for instance in found), Blank()]
            case cpp.Omitted(is_needed=True) if obstacles:
                obstacles.append(Obstacle(item.span.row, STRUCTS))
            case cpp.Function(unused) | cpp.Omitted(unused):
                body += [code.Comment(f" {unused} is left out, since the model does not use it."), Blank()]
            case _:
                assert_never(item)
    return code.Module(body, [*chain(*functions.made.values())], model, outermost.macros.parameters)


class _Functions:
    """Translates each function when it is first called with some types, and gives it a name."""

    def __init__(self, template: cpp.Template, effects: AllEffects, obstacles: Obstacles) -> None:
        self._objective, self._effects, macros = template.objective, effects, Macros(template.objective)
        helpers = [node for node in effects if node is not template.objective]
        self._arguments = set(macros.arguments.values())
        self._reserved = self._arguments | {node.name for node in helpers}
        scope = Scope(template.namespaces, set(self._reserved), set(template.names()))
        scope.types |= {item.name: Consequence() for item in template.items if isinstance(item, cpp.Omitted)}
        overloads = Overloads(helpers, template.vectorized, scope, self.instance)
        self.outermost = Statements(scope, Effects(), overloads, macros, obstacles, Exit(VOID, set()))
        self.made: dict[cpp.Function, list[Instance]] = defaultdict(list)
        self._instances: dict[object, Instance] = {}
        self._open: list[object] = []

    @property
    def names(self) -> set[str]:
        """Those of the module's variables and functions."""
        return self.outermost.scope.taken - self._reserved | {x.tree.name for x in chain(*self.made.values())}

    def instance(self, node: cpp.Function, types: dict[str, Kind]) -> Instance:
        key = node, *map(astuple, types.values())  # with the marks that equal types may differ in
        if key in self._open:
            raise Refusal(f"`{node.name}` calls itself, which is not translated. Write a loop")
        if key not in self._instances:
            self._open.append(key)
            try:
                inside = replace(self.outermost, scope=self._scope(node, types), effects=self._effects[node])
                self._instances[key] = self._named(node, _definition(node, inside))
            finally:
                self._open.pop()
        return self._instances[key]

    def _scope(self, node: cpp.Function, types: dict[str, Kind]) -> Scope:
        """Python's locals span the function, so none may hide a global that the function uses."""
        scope, callees = self.outermost.scope, (x.function for x in node.walk() if isinstance(x, cpp.Call))
        used = {x.name for x in callees if isinstance(x, cpp.Name) and self.outermost.overloads.named(x)}
        taken = scope.taken - self._reserved | (self._arguments if node is self._objective else set())
        for name in used:
            taken |= {code.free_name(name, set()), *(f"{name}_{k}" for k in range(2, MOST_INSTANCES + 1))}
        return replace(scope.inner(**types), taken=taken, mentioned=set(node.names()))

    def _named(self, node: cpp.Function, instance: Instance) -> Instance:
        """Types that give the same Python share a function."""
        for known in self.made[node]:
            instance.tree.name = known.tree.name
            if ast.dump(instance.tree) == ast.dump(known.tree):
                return replace(instance, tree=known.tree)
        instance.tree.name = code.free_name(node.name, self.names | self._arguments)
        self.made[node].append(instance)
        return instance

    def keep_unused(self) -> None:
        """A function that the model never calls is kept if it translates, since nothing depends on it."""
        obstacles = self.outermost.obstacles
        for node in (node for node in self.outermost.overloads.functions if not self.made[node]):
            before = defaultdict(list, {key: [*x] for key, x in self.made.items()}), dict(self._instances)
            with obstacles.at(node.span.row):
                self.instance(node, dict.fromkeys(node.type_names, REAL))
            if obstacles:
                obstacles.clear()
                self.made, self._instances = before


def _definition(node: cpp.Function, inside: Statements) -> Instance:
    scope, effects, tree = inside.scope, inside.effects, code.statement("def function(): pass")
    way_out = Exit(scope.kind_of(node.result), {*scope.variables, *(x.name for x in node.parameters)})
    tree.body, instance = [], Instance(tree, effects.references, result=way_out.result)
    for position, parameter in enumerate(node.parameters):
        if parameter.length or isinstance(default := parameter.initial, list):
            raise Refusal(f"`{parameter.name}` is a C array or has braces, which is not translated here")
        kind, writes = scope.kind_of(parameter.type), effects.of(parameter.name)
        variable = scope.declare(parameter.name, kind)
        instance.parameters.append(kind)
        tree.args.args.append(ast.arg(ast.unparse(variable.code)))
        if default:
            tree.args.defaults.append(stored(inside.expressions(default).value(default), kind).code)
        if position in instance.references:
            if not (kind.is_dense or kind.item) or any(write.replaces for write in writes):
                instance.outputs.append(position)
                way_out.outputs.append(variable)
        elif writes:
            instance.changed_copies.append(position)
            if kind.is_dense and parameter.type.span.text in node.type_names:
                instance.deduced.append(position)
            if variable.aliases and any(write.in_place for write in writes):
                tree.body.append(code.assign(variable.code, copied(variable).code))
                way_out.borrowed.remove(parameter.name)
    tree.body += replace(inside, way_out=way_out).statement(node.body)
    if way_out.result == VOID and way_out.outputs and not code.leaves(tree.body):
        tree.body += way_out.leave(None)
    return instance
