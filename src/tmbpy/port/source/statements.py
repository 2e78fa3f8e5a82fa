"""From the syntax of statements to the typed tree."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tmbpy.port.refusals import Refusal
from tmbpy.port.source import tree as cpp
from tmbpy.port.source.comments import Comments
from tmbpy.port.source.expressions import expression, expressions, name_of
from tmbpy.port.source.grammar import Syntax, enclosing, field, optional, parts_of, refused, span_of, text_of

OBJECTIVE = "objective_function"
LOOPS = ("for_statement", "for_range_loop", "while_statement", "do_statement")
STREAMS = ("cout", "cerr", "Rcout", "Rcerr")
SETTERS = {"setSigma": "MVNORM", "setQ": "GMRF"}


def block(node: Syntax, comments: Comments) -> cpp.Block:
    statements = _statements(parts_of(node) if node.type == "compound_statement" else [node], comments)
    return cpp.Block([*statements, *comments.before(node.end_byte)], span=span_of(node))


def _statements(nodes: list[Syntax], comments: Comments) -> list[cpp.Statement]:
    statements: list[cpp.Statement] = []
    for node in nodes:
        statements += [*comments.above(node), replace(_statement(node, comments), span=span_of(node))]
    return statements


def _statement(node: Syntax, comments: Comments) -> cpp.Statement:
    test, body = optional(node, "condition"), optional(node, "body") or optional(node, "consequence")
    match node.type:
        case "compound_statement":
            return block(node, comments)
        case "if_statement":
            remarks, first = comments.beside(test), block(body, comments)
            other = optional(node, "alternative")
            second = block(parts_of(other)[0], comments) if other else cpp.Block([])
            return cpp.If(expression(test), remarks, first, second)
        case "switch_statement" if all(part.type == "case_statement" for part in parts_of(body)):
            return cpp.Switch(expression(test), _cases(parts_of(body), comments))
        case "for_statement" | "while_statement":
            start, step = (optional(node, part) for part in ("initializer", "update"))
            remarks = comments.beside(step or test) if step or test else []
            condition = expression(test) if test else cpp.Literal(True)
            return cpp.Loop(line(start), condition, line(step), remarks, block(body, comments))
        case "for_range_loop":
            item = variable(node, field(node, "declarator"))
            item.scope_end, items = node.end_byte, expression(field(node, "right"))
            return cpp.Each(item, items, block(body, comments))
        case "declaration" if made := _lambda(node, comments):
            return cpp.Line([made])
        case "do_statement":
            is_over, leave = cpp.Operation("!", [expression(test)]), cpp.Block([cpp.Line([cpp.Jump.BREAK])])
            ending = cpp.If(is_over, [], leave, cpp.Block([]), span=span_of(test))
            return cpp.Loop(line(None), cpp.Literal(True), ending, [], block(body, comments))
    return replace(line(node), remarks=comments.beside(node))


def _lambda(declaration: Syntax, comments: Comments) -> cpp.Lambda | None:
    first, *others = declaration.children_by_field_name("declarator")
    if others or not (node := optional(first, "value")) or node.type != "lambda_expression":
        return None
    head = optional(node, "declarator")
    listed = head and optional(head, "parameters")
    parameters = [variable(x, optional(x, "declarator")) for x in (parts_of(listed) if listed else [])]
    results = [
        name_of(parts_of(x)[0]) for x in (parts_of(head) if head else []) if x.type == "trailing_return_type"
    ]
    captures = re.findall(r"[^,]+", re.sub(r"[][\s]", "", text_of(field(node, "captures"))))
    if any("=" in x[1:] for x in captures) or (head and "mutable" in text_of(head)):
        return None
    for parameter in parameters:
        parameter.scope_end = node.end_byte
    name, result, body = (
        text_of(field(first, "declarator")),
        (results or [cpp.Name("auto")])[0],
        block(field(node, "body"), comments),
    )
    end = enclosing(declaration, "compound_statement").end_byte
    return cpp.Lambda(name, captures, result, parameters, body, end, span=span_of(node))


def _cases(nodes: list[Syntax], comments: Comments) -> list[cpp.Case]:
    cases: list[cpp.Case] = []
    running: list[cpp.Case] = []  # those that reach the next statement
    for node in nodes:
        if not cases or cases[-1].statements:
            cases.append(cpp.Case([], False, []))
            running.append(cases[-1])
        label = optional(node, "value")
        cases[-1].labels += [expression(label)] if label else []
        cases[-1].is_default |= not label
        for part in parts_of(node)[bool(label) :]:
            statements = _statements([part], comments)
            for case in running:
                case.statements += statements
            running = [] if _last_of(part).type == "break_statement" else running
    return cases


def _last_of(node: Syntax) -> Syntax:
    return _last_of(parts_of(node)[-1]) if node.type == "compound_statement" and parts_of(node) else node


def line(node: Syntax | None) -> cpp.Line:
    if node is None:
        return cpp.Line([])
    try:
        return cpp.Line(list(_actions(node)), span=span_of(node))
    except Refusal as refusal:
        return cpp.Line([cpp.Unsupported(str(refusal), span=span_of(node))], span=span_of(node))


def _actions(node: Syntax) -> Iterator[cpp.Action]:
    parts = parts_of(node)
    match node.type:
        case "declaration":
            yield from (variable(node, part) for part in node.children_by_field_name("declarator"))
        case "type_definition" | "alias_declaration":
            if (new := optional(node, "name") or field(node, "declarator")).type != "type_identifier":
                raise refused(new)
            yield cpp.Alias(text_of(new), name_of(field(node, "type")))
        case "enum_specifier":
            yield from _enumeration(node)
        case "return_statement":
            yield cpp.Return(expression(parts[0]) if parts else None)
        case "throw_statement":
            thrown = expression(parts[0]) if parts else cpp.Literal("the model threw an exception")
            message: list[cpp.Expression] = thrown.arguments if isinstance(thrown, cpp.Call) else [thrown]
            yield cpp.Call(cpp.Name("Rf_error"), message, span=span_of(node))
        case "continue_statement":
            yield cpp.Jump.CONTINUE
        case "break_statement":
            if (left := enclosing(node, *LOOPS, "case_statement")).type in LOOPS:
                yield cpp.Jump.BREAK
            elif node not in map(_last_of, parts_of(left)):
                raise Refusal("a `break` in the middle of a `case` is not translated. Use `else`")
        case "switch_statement":
            raise Refusal("every statement of a `switch` must follow a `case`")
        case "expression_statement" | "parenthesized_expression":
            yield from (action for part in parts for action in _actions(part))
        case "using_declaration":
            pass
        case _:
            items = []
            while node.type == "comma_expression":
                items.append(expression(field(node, "left")))
                node = field(node, "right")
            yield from _evaluations([*items, expression(node)])


def _evaluations(parts: list[cpp.Expression]) -> Iterator[cpp.Action]:
    """Expressions between commas, whose values are not used."""
    for position, part in enumerate(parts):
        match part:
            case cpp.Operation("<<") if (items := _shifted(part))[0].span.text.split(":")[-1] in STREAMS:
                yield cpp.Call(cpp.Name("printf"), items, span=part.span)
            case cpp.Operation("<<", operands):
                yield replace(part, operands=[*operands, *parts[position + 1 :]])
                return
            case cpp.Call(cpp.Name("static_cast", [cpp.Name("void")]), [cpp.Name() | cpp.Literal()]):
                pass  # such as `assert`, in TMB
            case cpp.Call(cpp.Member(_, "makeCompressed" | "reserve" | "analyzePattern")):
                pass  # these only manage memory
            case cpp.Assignment(cpp.Name("max_parallel_regions") | cpp.Member(_, "max_parallel_regions")):
                pass  # the engine divides the work itself
            case cpp.Operation("?:", [test, _, cpp.Call(cpp.Name("__assert_fail"), [text, *_])]):
                yield cpp.Call(cpp.Name("assert"), [test, text], span=part.span)
            case cpp.Assignment(
                cpp.Name(name), None, cpp.Call(cpp.Member(cpp.Name(owner), key)) as setting
            ) if name == owner and key in ("setZero", "setOnes", "setConstant", "setIdentity"):
                yield setting
            case cpp.Assignment(cpp.Call(cpp.Member(owner, "noalias"), [])):
                yield replace(part, target=owner)
            case cpp.Call(cpp.Member(owner, setter), arguments) if setter in SETTERS:
                made = cpp.Call(cpp.Name(SETTERS[setter], [], "density", True), arguments)
                yield cpp.Assignment(owner, None, made, span=part.span)
            case _:
                yield part


def _shifted(node: cpp.Expression) -> list[cpp.Expression]:
    is_shift = isinstance(node, cpp.Operation) and node.operator == "<<"
    return [*_shifted(node.operands[0]), node.operands[1]] if is_shift else [node]  # type: ignore[union-attr]


def _enumeration(node: Syntax) -> Iterator[cpp.Action]:
    if label := optional(node, "name"):
        yield cpp.Alias(text_of(label), cpp.Name("int"))
    value: cpp.Expression = cpp.Literal(0)
    for item in parts_of(field(node, "body")):
        name, given = text_of(field(item, "name")), optional(item, "value")
        value = expression(given) if given else value
        yield cpp.Variable(cpp.Name("int"), name, value, item.end_byte, is_constant=True, span=span_of(item))
        match value:
            case cpp.Literal(int(known)):
                value = cpp.Literal(known + 1)
            case _:
                value = cpp.Operation("+", [cpp.Name(name), cpp.Literal(1)])


def _accessor(pointer: cpp.Variable) -> str:
    """`get` in `T* x = T::get();`"""
    match pointer.type, pointer.initial:
        case cpp.Name(kind), cpp.Call(cpp.Name(accessor, owner=cpp.Name(owner)), []) if kind == owner:
            return accessor
    return ""


def variable(declaration: Syntax, declarator: Syntax | None) -> cpp.Variable:
    """Only a parameter may have no declarator."""
    whole, words = declarator or declaration, {text_of(part) for part in parts_of(declaration)}
    given = optional(whole, "value") or optional(declaration, "default_value")
    if declaration.type == "field_declaration":  # each value follows its own declarator
        following = whole.next_named_sibling
        given = following if following in declaration.children_by_field_name("default_value") else None
    end = enclosing(declaration, "compound_statement", "for_statement").end_byte
    result = cpp.Variable(name_of(field(declaration, "type")), "unused", None, end, span=span_of(whole))
    result.is_constant, result.is_static = bool(words & {"const", "constexpr"}), "static" in words
    if given and given.type == "argument_list":
        result.initial = cpp.Call(result.type, expressions(given), span=result.span)
    elif given:
        result.initial = expression(given)
    while declarator and declarator.type.endswith("_declarator"):
        inner = optional(declarator, "declarator") or next(iter(parts_of(declarator)[-1:]), None)
        if declarator.type.endswith("reference_declarator"):
            result.is_reference = True
        elif declarator.type == "array_declarator" and not result.length:
            size, count = optional(declarator, "size"), len(parts_of(given)) if given else 0
            result.length = expression(size) if size else cpp.Literal(count)
        elif declarator.type.endswith("pointer_declarator") and result.type.span.text.startswith(OBJECTIVE):
            pass  # it only lends its macros
        elif declarator.type == "pointer_declarator" and (accessor := _accessor(result)):
            result.initial = cpp.Call(cpp.Name(cpp.SINGLETON, [result.type]), [cpp.Literal(accessor)])
        elif declarator.type != "init_declarator":
            result.type = cpp.Unsupported(str(refused(declarator)))
        declarator = inner
    result.name = text_of(declarator) if declarator else result.name
    return result
