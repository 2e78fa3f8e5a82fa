"""Translates the definition of a function."""

import ast

from tmbpy.port.calls import stored
from tmbpy.port.code import leaves, name, statement
from tmbpy.port.conversions import copied
from tmbpy.port.effects import is_writable_reference
from tmbpy.port.helpers import Definition, Helper
from tmbpy.port.kinds import REAL, VOID
from tmbpy.port.refusals import Refusal, refused_syntax
from tmbpy.port.statements import Statements
from tmbpy.port.syntax import Node, declared_name


def empty_function(spelling: str) -> ast.FunctionDef:
    tree = statement("def function(): pass")
    tree.name, tree.body = spelling, []
    return tree


class Function(Statements):
    def helper(self, definition: Definition) -> Helper:
        if self.definition["declarator"].kind != "function_declarator":
            raise Refusal(f"`{definition.name}` returns a pointer or a reference, which is not translated")
        self.result = self.type_of(self.definition["type"])
        helper = Helper(empty_function(definition.name), self.result)
        for position, parameter in enumerate(definition.parameters):
            self._parameter(helper, position, parameter)
        helper.tree.body += self.block(self.definition["body"])
        if self.result == VOID and self.outputs and not leaves(helper.tree.body):
            helper.tree.body.append(self.leave(None))
        return helper

    def _parameter(self, helper: Helper, position: int, node: Node) -> None:
        declarator = node.get("declarator")
        if declarator and declarator.kind not in ("identifier", "reference_declarator"):
            raise refused_syntax(declarator.kind)
        spelling, kind = declared_name(declarator) if declarator else "unused", self.type_of(node["type"])
        variable = self.declare(spelling, kind)
        helper.parameters.append(kind)
        helper.tree.args.args.append(ast.arg(ast.unparse(variable.code)))
        if default := node.get("default_value"):
            helper.tree.args.defaults.append(stored(self.value(default), kind).code)
        writes = [write for write in self.effects.within(self.definition) if write.name == spelling]
        self.borrowed.add(spelling)
        if writes and is_writable_reference(node):
            helper.references.add(position)
            self.returned.add(spelling)
            if not (kind.is_dense or kind.item) or any(write.replaces for write in writes):
                helper.outputs.append(position)
                self.outputs.append(variable)
        elif writes:
            helper.changed_copies.add(position)
            if kind.is_dense and node["type"].text in self.scopes[1].types:
                helper.deduced.add(position)
            if variable.aliases and any(write.in_place for write in writes):
                helper.tree.body.append(statement("{0} = {1}", variable.code, copied(variable).code))
                self.borrowed.remove(spelling)

    def model(self, spelling: str) -> Helper:
        self.result = REAL
        tree = empty_function(spelling)
        tree.body = self.block(self.definition["body"])
        for item in self.module.inputs.values():
            if (
                item.is_optional or tree.args.kwonlyargs
            ):  # keywords keep their order, with or without defaults
                tree.args.kwonlyargs.append(ast.arg(item.argument))
                tree.args.kw_defaults.append(ast.Constant(None) if item.is_optional else None)
            else:
                tree.args.args.append(ast.arg(item.argument))
        renamed = {
            item.argument: item.name for item in self.module.inputs.values() if item.argument != item.name
        }
        decorator = ast.Attribute(name("@tmb"), "model", ast.Load())
        names = ast.keyword("names", ast.parse(repr(renamed), mode="eval").body)
        tree.decorator_list = [ast.Call(decorator, [], [names]) if renamed else decorator]
        return Helper(tree, REAL)
