"""Rewrites a function with fewer kinds of syntax, as far as that needs no name's meaning.

It refuses nothing, since `resolve` drops the arguments of `print` unread. What it cannot rewrite, it leaves.
"""

import ast
from functools import lru_cache
from typing import Any

from tmbpy.compiler.dsl import scopes, syntax
from tmbpy.compiler.dsl.source import FUNCTIONS_KEPT, Definition
from tmbpy.compiler.dsl.syntax import Closure, Function, Line, Primitive, Temporary, mapped

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
#: What the function of a comprehension is given, and what it returns for an item that an `if` rejects.
ITEM, SKIP = Primitive("scope.argument", [ast.Constant(0)]), Primitive("skip", [])
#: The attributes that NumPy, pandas and SciPy's events let one assign, which are left to `resolve`.
NOT_FIELDS = ("shape", "dtype", "flat", "real", "imag", "index", "columns", "terminal", "direction")


@lru_cache(FUNCTIONS_KEPT)
def desugar(node: Definition, is_method: bool = False) -> Function:
    """A method loses its first parameter, which becomes a name from outside."""
    bare = mapped(node.args, lambda part: ast.arg(part.arg) if isinstance(part, ast.arg) else None)
    signature = ast.unparse(bare).replace(",", "").split()[is_method:]
    parameters = [part.lstrip("*") for part in signature if part not in ("/", "*")]
    if isinstance(node, ast.Lambda):
        body = [_line(node.body), ast.Return(_expression(node.body))]
    else:
        body = _block(node.body, None)
        if not isinstance(node.body[-1], ast.Return):
            body += [_line(node.body[-1]), ast.Return(None)]
    return Function(parameters, signature, body, scopes.analyse(parameters, body))


def _line(node: ast.stmt | ast.expr) -> Line:
    """Up to the first statement inside it."""
    inner = getattr(node, "body", None) or [case.pattern for case in getattr(node, "cases", [])]
    last = inner[0].lineno - 1 if isinstance(inner, list) and inner else node.end_lineno or 0
    return Line(node.lineno, max(last, node.lineno))


def _block(nodes: list[ast.stmt], broke: Temporary | None) -> list[Any]:
    """`broke` is the flag that `break` sets, if the innermost loop has an `else`."""
    block: list[Any] = []
    for node in nodes:
        match node:
            case ast.Expr(value=ast.Constant()):
                pass
            case ast.Nonlocal():
                block.append(node)
            case ast.AnnAssign(target=target, value=None):
                block.append(_declaration(target))
            case ast.For() | ast.While():
                block += _loop(node, broke)
            case _:
                block += [_line(node), *_statement(node, broke)]
    return block


def _statement(node: ast.stmt, broke: Temporary | None) -> list[Any]:
    match node:
        case ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=value):
            return _assign(target, _expression(value))
        case ast.Assign(targets=targets, value=value):
            held = Temporary("assigned")
            return _assign(held, _expression(value)) + [s for to in targets for s in _assign(to, held)]
        case ast.AugAssign(target=ast.Attribute(value=owner, attr=name) as target) if name not in NOT_FIELDS:
            held, item = Temporary("owner"), Temporary("field")
            field = ast.copy_location(ast.Attribute(held, name, ast.Load()), target)
            update = ast.AugAssign(item, node.op, _expression(node.value))  # type: ignore[arg-type]
            return [*_assign(held, _expression(owner)), *_assign(item, field), update, *_assign(field, item)]
        case ast.Delete(targets=targets):
            return [statement for target in targets for statement in _delete(target)]
        case ast.FunctionDef(name=name, decorator_list=decorators):
            function: ast.expr = _closure(node, name)
            for decorator in reversed(decorators):
                function = ast.copy_location(ast.Call(_expression(decorator), [function], []), decorator)
            return _assign(ast.copy_location(ast.Name(name, ast.Store()), node), function)
        case ast.Match(subject=subject, cases=cases):
            held = Temporary("subject")
            return _assign(held, _expression(subject)) + _cases(held, cases, broke)
        case ast.Break() if broke:
            return [*_assign(broke, ast.Constant(True)), node]
        case ast.Assert(test=test, msg=message):
            return [
                _unless(test, [syntax.failure(AssertionError, _message(message, "this assertion fails"))])
            ]
        case ast.Raise(exc=ast.expr() as error):
            kind, given = (error.func, error.args) if isinstance(error, ast.Call) else (error, [])
            message = _message(given[0] if given else None, ast.unparse(kind))
            return [ast.copy_location(ast.Raise(ast.Call(kind, [message], [])), node)]
    return [mapped(node, lambda x: _block([x], broke) if isinstance(x, ast.stmt) else _expression(x))]


def _declaration(target: Any) -> ast.stmt:
    """Makes a name a variable, and gives it no value."""
    return ast.AnnAssign(target, ast.Constant(None), None, 1)


def _assign(target: ast.expr, value: ast.expr) -> list[Any]:
    if isinstance(target, ast.Attribute) and target.attr not in NOT_FIELDS:
        held = Temporary("assigned")
        given = _expression(target.value), ast.Constant(target.attr), held
        return [*_assign(held, value), ast.Expr(syntax.library_call("internal.set_attribute", *given))]
    if not isinstance(target, ast.Tuple | ast.List):
        return [ast.Assign([_expression(target)], value)]
    items, parts = Temporary("items"), target.elts
    starred = [ast.Constant(k) for k, part in enumerate(parts) if isinstance(part, ast.Starred)]
    block = _assign(items, Primitive("unpack", [value, ast.Constant(len(parts)), *starred]))
    for k, part in enumerate(parts):
        item = ast.Subscript(items, ast.Constant(k), ast.Load())
        block += _assign(part.value if isinstance(part, ast.Starred) else part, item)
    return block


def _delete(target: ast.expr) -> list[Any]:
    match target:
        case ast.Name(id=name):
            return _assign(target, Primitive("unbound", [name]))
        case ast.Tuple(elts=parts) | ast.List(elts=parts):
            return [statement for part in parts for statement in _delete(part)]
    return [ast.Delete([_expression(target)])]


def _unless(test: ast.expr, body: list[Any]) -> ast.stmt:
    return ast.If(ast.UnaryOp(ast.Not(), _expression(test)), body, [])


def _loop(node: ast.For | ast.While, outer: Temporary | None) -> list[Any]:
    broke = Temporary("broke") if node.orelse else None
    line: Any = _line(node)
    body = _block(node.body, broke)
    loop: list[Any]
    if isinstance(node, ast.While):
        loop = [ast.While(ast.Constant(True), [line, _unless(node.test, [ast.Break()]), *body], [])]
    elif isinstance(node.target, ast.Name):
        loop = [line, ast.For(node.target, _expression(node.iter), body, [])]
    else:
        item = Temporary("item")
        loop = [line, ast.For(item, _expression(node.iter), [line, *_assign(node.target, item), *body], [])]
    if not broke:
        return loop
    return [*_assign(broke, ast.Constant(False)), *loop, _unless(broke, _block(node.orelse, outer))]


def _cases(subject: Temporary, cases: list[ast.match_case], broke: Temporary | None) -> list[Any]:
    if not cases:
        return []
    case, *rest = cases
    tests = [_test(subject, case.pattern), *([_expression(case.guard)] if case.guard else [])]
    return [ast.If(ast.BoolOp(ast.And(), tests), _block(case.body, broke), _cases(subject, rest, broke))]


def _test(subject: Temporary, pattern: ast.pattern) -> Any:
    match pattern:
        case ast.MatchValue(value=value):
            return ast.Compare(subject, [ast.Eq()], [value])
        case ast.MatchSingleton(value=single):
            return ast.Compare(subject, [ast.Is()], [ast.Constant(single)])
        case ast.MatchOr(patterns=choices):
            return ast.BoolOp(ast.Or(), [_test(subject, choice) for choice in choices])
        case ast.MatchAs(pattern=None, name=None):
            return ast.Constant(True)
        case ast.MatchAs(pattern=None, name=str(name)):
            capture = ast.NamedExpr(ast.copy_location(ast.Name(name, ast.Store()), pattern), subject)
            return ast.Tuple([capture])  # which is true, whatever it holds
    return pattern


def _message(node: ast.expr | None, otherwise: str) -> ast.expr:
    match node:
        case ast.BinOp(op=ast.Mod(), left=ast.Constant()) | ast.Call(func=ast.Attribute(attr="format")):
            return ast.Constant(ast.unparse(node))  # only f-strings are filled in
        case ast.Starred():
            return ast.Constant(otherwise)
    return _expression(node) if node else ast.Constant(otherwise)


def _expression(node: Any) -> Any:
    match node:
        case ast.Name() | ast.Constant() | ast.expr_context() | Temporary():
            return node
        case ast.Lambda():
            return _closure(node, "lambda")
        case ast.GeneratorExp():
            return _generator(node, node.elt)
        case ast.ListComp():
            return syntax.library_call("builtins.list", _generator(node, node.elt))
        case ast.DictComp(key=key, value=value):
            return syntax.library_call("builtins.dict", _generator(node, ast.Tuple([key, value])))
        case ast.SetComp():
            return ast.copy_location(ast.Set([ast.Starred(_generator(node, node.elt))]), node)
        case ast.Compare(ops=[_, _, *_]):
            return _chain(mapped(node, _expression))
    return mapped(node, _expression)


def _chain(node: ast.Compare) -> ast.expr:
    """a < b < c evaluates b once."""
    parts: list[ast.expr] = []
    left: Any = node.left
    for op, right in zip(node.ops[:-1], node.comparators, strict=False):
        middle: Any = Temporary("middle")
        parts.append(ast.Compare(left, [op], [ast.NamedExpr(middle, right)]))
        left = middle
    return ast.BoolOp(ast.And(), [*parts, ast.Compare(left, node.ops[-1:], node.comparators[-1:])])


def _closure(node: Definition, name: str) -> Closure:
    given = node.args
    backwards = [*given.posonlyargs, *given.args, *given.kwonlyargs][::-1]
    pairs = zip(backwards, [*given.defaults, *given.kw_defaults][::-1], strict=False)
    defaults = [ast.keyword(parameter.arg, _expression(value)) for parameter, value in pairs if value][::-1]
    return Closure(name, defaults, desugar(node))


def _generator(node: Comprehension, result: ast.expr) -> ast.expr:
    """One function for each `for`. All but the last are nested: each result is an iterable of results."""

    def generate(iterable: ast.expr, opening: list[Any], results: ast.expr, is_nested: bool) -> ast.expr:
        body = [_line(node), *opening, ast.Return(results)]
        function = Function([], [], body, scopes.analyse([], body, is_comprehension=True))
        return Primitive("generate", [iterable, function, ast.Constant(is_nested)])

    # A closure that outlives one item must see the later ones, so then one function owns the loop variables.
    inside = [part for part in ast.walk(node) if part is not node]
    has_closure = any(isinstance(part, ast.Lambda | ast.GeneratorExp) for part in inside)
    owned = scopes.analyse([], [clause.target for clause in node.generators]).variables if has_closure else []
    first = node.generators[0]
    results = _expression(result)
    for clause in reversed(node.generators):
        opening = [ast.Nonlocal(owned), *_assign(clause.target, ITEM)]
        opening += [_unless(test, [ast.Return(SKIP)]) for test in clause.ifs]
        iterable = ITEM if has_closure and clause is first else _expression(clause.iter)
        results = generate(iterable, opening, results, is_nested=clause is not node.generators[-1])
    if not has_closure:
        return results
    declarations = [_declaration(ast.Name(name, ast.Store())) for name in owned]
    return generate(ast.Tuple([_expression(first.iter)]), declarations, results, is_nested=True)
