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
from tmbpy.port.library.kinds import REAL, SPARSE, VOID, Kind
from tmbpy.port.refusals import Obstacles, Refusal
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
    model.tree.name = code.free_name(name, functions.names - {model.tree.name})
    body: list[ast.stmt] = []
    for item in items:
        match item:
            case cpp.Line() | cpp.Remarks():
                body += lines[item]
            case cpp.Function() if found := functions.made[item]:
                body += [*(instance.tree for instance in found), Blank()]
            case cpp.Struct():
                body.append(Blank())
            case cpp.Function(unused) | cpp.Omitted(unused):
                unused = (
                    f"{item.owner}::{unused}" if isinstance(item, cpp.Function) and item.owner else unused
                )
                body += [code.Comment(f" {unused} is left out, since the model does not use it."), Blank()]
            case _:
                assert_never(item)
    return code.Module(body, [*chain(*functions.made.values())], model)


class _Functions:
    """Translates each function when it is first called with some types, and gives it a name."""

    def __init__(self, template: cpp.Template, effects: AllEffects, obstacles: Obstacles) -> None:
        self._objective, self._effects, macros = template.objective, effects, Macros(template)
        helpers = [node for node in effects if node is not template.objective]
        self._arguments = set(macros.arguments.values())
        self._reserved = self._arguments | {_wanted(node) for node in helpers}
        structs = {
            x.name: x
            for x in template.items
            if isinstance(x, cpp.Struct) or (isinstance(x, cpp.Omitted) and x.reason)
        }
        scope = Scope(template.namespaces, set(self._reserved), set(template.names()), structs)
        overloads = Overloads(helpers, template.vectorized, template.opened, scope, self.instance)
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
        members = {x.member for x in node.walk() if isinstance(x, cpp.Member)} | {cpp.CALL}
        functions = self.outermost.overloads.functions
        used |= {_wanted(x) for x in functions if x.owner and (x.is_constructor or x.name in members)}
        inputs = self._arguments if node is self._objective else self.outermost.macros.read_by(node)
        taken = scope.taken - self._reserved | set(inputs)
        for name in used:
            taken |= {code.free_name(name, set()), *(f"{name}_{k}" for k in range(2, MOST_INSTANCES + 1))}
        scope, is_objective = scope.within(node.owner, types), node is self._objective
        return replace(scope, taken=taken, mentioned=set(node.names()), has_inputs=is_objective)

    def _named(self, node: cpp.Function, instance: Instance) -> Instance:
        """Types that give the same Python share a function."""
        for known in self.made[node]:
            instance.tree.name = known.tree.name
            if ast.dump(instance.tree) == ast.dump(known.tree):
                return replace(instance, tree=known.tree)
        instance.tree.name = code.free_name(_wanted(node), self.names | self._arguments)
        self.made[node].append(instance)
        return instance

    def keep_unused(self) -> None:
        """A function that the model never calls is kept if it translates, since nothing depends on it."""
        obstacles = self.outermost.obstacles
        readers = self.outermost.macros.read_by
        for node in (
            x
            for x in self.outermost.overloads.functions
            if not (self.made[x] or readers(x) or x.is_constructor or x.namespace.startswith(cpp.LAMBDA))
        ):
            before = defaultdict(list, {key: [*x] for key, x in self.made.items()}), dict(self._instances)
            with obstacles.at(node.span.row):
                self.instance(node, dict.fromkeys(node.type_names, REAL))
            if obstacles:
                obstacles.clear()
                self.made, self._instances = before


def _wanted(node: cpp.Function) -> str:
    return f"call_{node.owner}" if node.name == cpp.CALL else node.name


def _definition(node: cpp.Function, inside: Statements) -> Instance:
    scope, effects, tree = inside.scope, inside.effects, code.statement("def function(): pass")
    is_open = isinstance(node.result, cpp.Name) and node.result.name == "auto"
    borrowed = {*scope.variables, *(x.name for x in node.parameters)}
    way_out = Exit(VOID if is_open else scope.kind_of(node.result), borrowed, is_open=is_open)
    tree.body, instance = [], Instance(tree, effects.references)
    for position, parameter in enumerate(node.parameters):
        if parameter.length:
            raise Refusal(f"`{parameter.name}` is a C array, which is not translated here")
        kind, writes = scope.kind_of(parameter.type), effects.of(parameter.name)
        variable = scope.declare(parameter.name, kind)
        instance.parameters.append(kind)
        tree.args.args.append(ast.arg(ast.unparse(variable.code)))
        if default := parameter.initial:
            tree.args.defaults.append(stored(inside.expressions(default).value(default), kind).code)
        if position in instance.references:
            if not kind.is_mutable or kind == SPARSE or any(write.replaces for write in writes):
                instance.outputs.append(position)
                way_out.outputs.append(variable)
        elif writes:
            instance.changed_copies.append(position)
            if kind.is_dense and parameter.type.span.text in node.type_names:
                instance.deduced.append(position)
            if variable.aliases and any(write.in_place for write in writes):
                tree.body.append(code.assign(variable.code, copied(variable).code))
                way_out.borrowed.remove(parameter.name)
    if not scope.has_inputs and (inputs := inside.macros.read_by(node)):
        if tree.args.defaults:
            raise Refusal(
                f"`{node.name}` both reads inputs and has default arguments, which is not translated"
            )
        instance.inputs, tree.args.args = inputs, [*tree.args.args, *map(ast.arg, inputs)]
    tree.body += replace(inside, way_out=way_out).statement(node.body)
    instance.result = way_out.result
    if way_out.result == VOID and way_out.outputs and not code.leaves(tree.body):
        tree.body += way_out.leave(None)
    return instance
