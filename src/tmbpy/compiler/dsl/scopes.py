"""Python's rules on which names belong to a function, and which of them its inner functions use."""

import ast

from tmbpy.compiler.dsl.syntax import Function, Scope


def analyse(parameters: list[str], body: list[ast.AST], is_comprehension: bool = False) -> Scope:
    """The scope of a desugared function, whose inner functions have theirs already."""
    bound = dict.fromkeys(parameters)
    outer: set[str] = set()
    exported: list[str] = []
    imports: list[ast.AST] = []
    references: list[ast.AST] = []
    inner: list[Scope] = []

    def visit(node: ast.AST) -> None:
        if isinstance(node, Function):
            exported.extend(node.scope.exported)
            bound.update(dict.fromkeys(node.scope.exported))
            return inner.append(node.scope)
        for child in ast.iter_child_nodes(node):
            visit(child)
        match node:
            case ast.Name(id=name, ctx=context):
                references.append(node)
                if not isinstance(context, ast.Load):
                    bound[name] = None
            case ast.Attribute(ctx=ast.Load()) | ast.Subscript(ctx=ast.Load()) | ast.Call() | ast.Compare():
                references.append(node)
            case ast.NamedExpr(target=ast.Name(id=name)):
                exported.append(name)
            case ast.Nonlocal(names=names):
                outer.update(names)
            case ast.Import() | ast.ImportFrom():
                imports.append(node)

    for statement in body:
        visit(statement)
    exported = exported if is_comprehension else []
    variables = [name for name in bound if name not in outer and name not in exported]
    references = [node for node in references if not (isinstance(node, ast.Name) and node.id in variables)]
    shared = {name for scope in inner for name in scope.free}
    free = shared.difference(variables) | {node.id for node in references if isinstance(node, ast.Name)}
    return Scope(variables, shared, free, exported, imports + references, inner)
