"""Python's rules on which names belong to a function, and which of them its inner functions use."""

import ast
from collections.abc import Iterator

from tmbpy.compiler.dsl.source import Definition

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def parameters(node: Definition) -> list[str]:
    """In the order of the signature."""
    given = node.args
    return [
        p.arg for p in (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg) if p
    ]


def defaults(node: Definition) -> list[ast.expr]:
    return [default for default in (*node.args.defaults, *node.args.kw_defaults) if default]


def signature_text(node: Definition) -> str:
    """The parameters as the runtime reads them: `x, y=, *rest, z`."""
    given = node.args
    positional = [*given.posonlyargs, *given.args]
    required = len(positional) - len(given.defaults)
    parts = [p.arg + "=" * (k >= required) for k, p in enumerate(positional)]
    if given.posonlyargs:
        parts.insert(len(given.posonlyargs), "/")
    if given.vararg or given.kwonlyargs:
        parts.append("*" + (given.vararg.arg if given.vararg else ""))
    parts += [p.arg + "=" * bool(d) for p, d in zip(given.kwonlyargs, given.kw_defaults, strict=True)]
    return ", ".join(parts + ([f"**{given.kwarg.arg}"] if given.kwarg else []))


def body_of(node: Definition) -> list[ast.stmt]:
    if isinstance(node, ast.Lambda):
        return [ast.copy_location(ast.Return(node.body), node.body)]
    return node.body


def _walk(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes that run in the same scope as `node`. Inner scopes appear, but not what is in them."""
    yield node
    children: list[ast.AST]
    if isinstance(node, Definition):
        children = [*defaults(node), *getattr(node, "decorator_list", [])]
    elif isinstance(node, Comprehension):
        children = [node.generators[0].iter, *walrus_targets(node)]
    else:
        children = list(ast.iter_child_nodes(node))
    for child in children:
        yield from _walk(child)


def _nodes(statements: list[ast.stmt]) -> list[ast.AST]:
    return [node for statement in statements for node in _walk(statement)]


def walrus_targets(node: Comprehension) -> list[ast.Name]:
    """These belong to the function around the comprehension."""
    return [part.target for part in ast.walk(node) if isinstance(part, ast.NamedExpr)]


def targets(node: Comprehension) -> list[str]:
    parts = [part for clause in node.generators for part in ast.walk(clause.target)]
    return [part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)]


def local_names(node: Definition) -> list[str]:
    """The parameters first, then the other variables in the order in which they appear."""
    names = dict.fromkeys(parameters(node))
    outer: set[str] = set()
    for part in _nodes(body_of(node)):
        match part:
            case (
                ast.Name(id=name, ctx=ast.Store() | ast.Del())
                | ast.FunctionDef(name=name)
                | ast.MatchAs(name=str(name))
            ):
                names[name] = None
            case ast.Nonlocal(names=declared):
                outer.update(declared)
    return [name for name in names if name not in outer]


def shared_names(node: Definition) -> set[str]:
    """The names that its inner scopes take from outside themselves."""
    inner = [part for part in _nodes(body_of(node)) if isinstance(part, Definition | Comprehension)]
    return set().union(*map(_free_names, inner))


def _free_names(scope: Definition | Comprehension) -> set[str]:
    own = set(local_names(scope) if isinstance(scope, Definition) else targets(scope))
    if isinstance(scope, Definition):
        parts = _nodes(body_of(scope))
    else:
        first = scope.generators[0]
        rest = [part for part in ast.iter_child_nodes(scope) if part is not first]
        parts = [node for part in (*rest, first.target, *first.ifs) for node in _walk(part)]
    used = {part.id for part in parts if isinstance(part, ast.Name)}
    used.update(name for part in parts if isinstance(part, ast.FunctionDef) for name in [part.name])
    used.update(*(_free_names(part) for part in parts if isinstance(part, Definition | Comprehension)))
    return used - own
