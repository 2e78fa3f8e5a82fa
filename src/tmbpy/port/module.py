"""Translates a whole template."""

import ast
import keyword
from collections import defaultdict

from tmbpy.port.code import comment
from tmbpy.port.commentary import Commentary, lines_of
from tmbpy.port.effects import Effects, function_declarator
from tmbpy.port.frame import Frame, Scope, free_name
from tmbpy.port.functions import Function
from tmbpy.port.helpers import Definition, Helper, Helpers
from tmbpy.port.kinds import REAL, Kind
from tmbpy.port.macros import INPUTS, Input
from tmbpy.port.printing import block_lines
from tmbpy.port.refusals import Refusal, refused_syntax
from tmbpy.port.syntax import Node, Tree, declared_name, split_name

STRUCTS = ("struct_specifier", "class_specifier")


class Module:
    def __init__(self, tree: Tree) -> None:
        self.root, self.comments, self.effects = tree.root, tree.comments, Effects(tree.root)
        self.scope = Scope({}, {}, set())
        self.helpers = Helpers(lambda node, types: Frame(self, node, types), self._instantiate)
        self.objective: Node | None = None
        self.namespaces: set[str] = set()
        #: The user's own, by name.
        self.structs: dict[str, Node] = {}
        self.inputs: dict[str, Input] = {}
        self.arguments = _argument_names(tree.root)
        #: Each is a row and a reason.
        self.refusals: list[tuple[int, str]] = []
        self.functions: dict[Node, list[Helper]] = defaultdict(list)
        self._variables: dict[Node, list[ast.stmt]] = {}
        self._items: list[Node] = []
        self._taken = set(self.arguments.values())

    def refuse(self, row: int, reason: str) -> None:
        self.refusals.append((row, reason))

    def names_used_by(self, definition: Node) -> set[str]:
        """The Python names that the variables of a function must leave alone."""
        calls = (node["function"].bare() for node in definition.walk() if node.kind == "call_expression")
        own = {split_name(node)[1] for node in calls} & set(self.helpers.by_name)
        functions = {free_name(name, set()) for name in own} | {
            f"{name}_{k}" for name in own for k in range(2, 10)
        }
        inputs = set(self.arguments.values()) if definition is self.objective else set()
        return functions | inputs | self.scope.names

    def translate(self, model_name: str) -> Helper | None:
        self._collect(self.root.children, "", ())
        globals_ = Function(self, self.root, {})
        globals_.scopes, globals_.avoided = [self.scope, self.scope], self._taken | set(self.helpers.by_name)
        globals_.commentary = Commentary([], self.root)
        for item in self._items:
            if item.kind not in ("function_definition", *STRUCTS):
                self._variables[item] = self._global(globals_, item)
        if self.objective is None:
            self.refuse(0, "there is no objective_function<Type>::operator()")
            return None
        self._taken |= self.scope.names
        types = {
            function_declarator(self.objective)["declarator"]["scope"]["arguments"].children[0].text: REAL
        }
        model = Function(self, self.objective, types).model(model_name)
        for item in self.structs.values():
            if self.refusals and self._is_named_elsewhere(item):
                self.refuse(item.row, str(refused_syntax(item.kind)))
        self._keep_unused()
        model.tree.name = free_name(model_name, self._taken - set(self.arguments.values()))
        self.functions[self.objective].append(model)
        return model

    def _is_named_elsewhere(self, struct: Node) -> bool:
        name = struct["name"].text
        return any(
            node.text == name and not struct.start <= node.start < struct.end
            for node in self.root.walk()
            if not node.children
        )

    def _collect(self, nodes: list[Node], namespace: str, type_names: tuple[str, ...]) -> None:
        for node in nodes:
            if node.kind == "namespace_definition":
                inner = "::".join(filter(None, [namespace, node["name"].text if node.get("name") else ""]))
                self.namespaces.add(inner)
                self._collect(node["body"].children, inner, ())
            elif node.kind == "template_declaration":
                given = node["parameters"].children
                names = tuple(
                    part.children[0].text for part in given if "type_parameter" in part.kind and part.children
                )
                self._collect(node.children[1:], namespace, names)
            elif node.kind == "using_declaration" and node.text.startswith("using VECTORIZE::"):
                self.helpers.vectorized.add(split_name(node.children[0])[1])
            elif not (node.kind == "declaration" and node["declarator"].kind == "function_declarator"):
                self._items.append(node)
                self._register(node, namespace, type_names)

    def _register(self, node: Node, namespace: str, type_names: tuple[str, ...]) -> None:
        if node.kind in STRUCTS and node.get("name"):
            self.structs[node["name"].text] = node
        elif node.kind == "function_definition":
            space, name, special = split_name(function_declarator(node)["declarator"])
            if space.startswith("objective_function") and name.startswith("operator"):
                self.objective = node
            elif name.startswith("operator") and not name.isidentifier():
                self.refuse(node.row, "an overloaded operator is not translated")
            elif special or (node.parent and node.parent.kind == "template_declaration" and not type_names):
                self.refuse(node.row, "a specialised template is not translated")
            elif not space:
                self.helpers.by_name[name].append(Definition(node, name, namespace, type_names))

    def _global(self, frame: Function, node: Node) -> list[ast.stmt]:
        names = [
            declared_name(part) for part in node.fields.get("declarator", ()) if node.kind == "declaration"
        ]
        if twice := [name for name in names if name in self.scope.variables]:
            self.refuse(node.row, f"there are two global variables named `{twice[0]}`. Rename one")
        lines = frame.statement(node)
        for name in names:
            if variable := self.scope.variables.get(name):
                self.scope.variables[name] = variable.but(is_assignable=False)
        return lines

    def _instantiate(self, definition: Definition, types: dict[str, Kind]) -> Helper:
        helper = Function(self, definition.node, types).helper(definition)
        # Types that give the same Python share a function.
        for known in self.functions[definition.node]:
            helper.tree.name = known.name
            if block_lines([helper.tree]) == block_lines([known.tree]):
                helper.tree = known.tree
                return helper
        helper.tree.name = free_name(definition.name, self._taken)
        self._taken.add(helper.name)
        self.functions[definition.node].append(helper)
        return helper

    def _keep_unused(self) -> None:
        """A function that the model never calls is kept if it translates, since nothing depends on it."""
        if self.refusals:
            return
        for definition in [found for group in self.helpers.by_name.values() for found in group]:
            known = {node: list(found) for node, found in self.functions.items()}
            if not known.get(definition.node):
                try:
                    self.helpers.instance(definition, dict.fromkeys(definition.type_names, REAL))
                except Refusal:
                    self.refuse(definition.node.row, "")
                if self.refusals:
                    self.refusals, self.functions = [], defaultdict(list, known)
                    self.helpers.forget()

    def body(self) -> tuple[list[str], list[ast.stmt]]:
        """The lines of the opening comment, and the statements in the template's order."""
        commentary = Commentary(self.comments, self.root)
        opening = commentary.take(self._opening_end())
        lines: list[ast.stmt] = []
        for item in self._items:
            lines += commentary.before(item.start)
            inside = commentary.beside(item)
            trees = [found.tree for found in self.functions.get(item, ())]
            if item in self._variables:
                lines += [*map(comment, inside), *self._variables[item]]
            elif trees:
                lines += [*trees, comment(None)]
            else:
                named = item.get("name") or function_declarator(item)["declarator"]
                lines += [
                    comment(f" {' '.join(named.text.split())} is left out, since the model does not use it."),
                    comment(None),
                ]
        return [line for node in opening for line in lines_of(node)], lines + commentary.before(self.root.end)

    def _opening_end(self) -> int:
        """Where the comments at the very top end."""
        end, row = 0, -1
        for node in self.comments:
            if self.root.content[end : node.start].strip() or (end and node.row > row + 1):
                break
            end, row = node.end, node.last_row
        return end


def _argument_names(root: Node) -> dict[str, str]:
    calls = [
        node for node in root.walk() if node.kind == "call_expression" and node["function"].text in INPUTS
    ]
    names = [call["arguments"].children[0].text for call in calls if call["arguments"].children]
    return {name: free_name(name, set(names)) if keyword.iskeyword(name) else name for name in names}
