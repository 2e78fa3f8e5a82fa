"""Makes each lambda a function of its own, which takes what it captures as further arguments."""

from tmbpy.port.library.macros import INDICATORS, INPUTS
from tmbpy.port.source import tree as cpp


def lift_lambdas(function: cpp.Function) -> list[cpp.Function]:
    """The new functions. They go in the order of the text, since a lambda may call an earlier one."""
    lifted: list[cpp.Function] = []
    for line in [node for node in function.walk() if isinstance(node, cpp.Line)]:
        match line.actions:
            case [cpp.Lambda() as node] if not any(x.span.holds(node) for x in lifted):
                line.actions = []
                captured, rest = _captured(node, function), _within(node, function)
                if hidden := {node.name, *captured} & {
                    x.name for x in rest if isinstance(x, cpp.Variable | cpp.Lambda)
                }:
                    line.actions = [
                        cpp.Unsupported(f"`{min(hidden)}` is declared again while this lambda lives")
                    ]
                    continue
                copies = [x for x in captured if _is_copied(x, node.captures)]
                line.actions = [cpp.Captured(copies, node.scope_end, span=node.span)]
                made = _function(node, captured, function)
                lifted += [made, *lift_lambdas(made)]
                _pass_captures(node, rest, captured, made, function.type_names)
    return lifted


def _is_copied(name: str, captures: list[str]) -> bool:
    return name in captures or ("=" in captures and f"&{name}" not in captures and name != cpp.SELF)


def _within(node: cpp.Lambda, function: cpp.Function) -> list[cpp.Node]:
    return [x for x in dict.fromkeys(function.walk()) if node.span.end <= x.span.start < node.scope_end]


def _captured(node: cpp.Lambda, function: cpp.Function) -> list[str]:
    start, visible = node.span.start, {x.name for x in function.parameters}
    for part in function.walk():
        match part:
            case cpp.Variable(name=name) if part.span.start < start < part.scope_end:
                visible.add(name)
            case cpp.Call(cpp.Name(macro), [cpp.Name(name), *_]) if macro in (*INPUTS, *INDICATORS):
                visible |= {name} if part.span.start < start else set()
    own = [x for x in node.walk() if isinstance(x, cpp.Variable)]
    names = (
        x for x in node.body.walk() if isinstance(x, cpp.Name) and x.name in visible and not x.is_qualified
    )
    is_free = {
        x: not any(y.name == x.name and y.span.start <= x.span.start < y.scope_end for y in own)
        for x in names
    }
    return [*dict.fromkeys(x.name for x in is_free if is_free[x])]


def _function(node: cpp.Lambda, captured: list[str], outer: cpp.Function) -> cpp.Function:
    """Each capture, and each `auto` parameter, takes any type."""
    extra = [
        cpp.Variable(cpp.Name("auto"), name, None, node.span.end, is_reference=True, span=node.span)
        for name in captured
    ]
    parameters, type_names = [*node.parameters, *extra], [*outer.type_names]
    for parameter in parameters:
        if isinstance(parameter.type, cpp.Name) and parameter.type.name == "auto":
            type_names.append(name := f"<type of {parameter.name} at {node.span.start}>")
            parameter.type = cpp.Name(name, span=parameter.type.span._replace(text=name))
    space = f"{cpp.LAMBDA}{node.span.start}"
    return cpp.Function(node.name, space, type_names, node.result, parameters, node.body, span=node.span)


def _pass_captures(
    node: cpp.Lambda, rest: list[cpp.Node], captured: list[str], made: cpp.Function, type_names: list[str]
) -> None:
    def is_use(part: cpp.Node) -> bool:
        return isinstance(part, cpp.Name) and part.name == node.name and not part.is_qualified

    def uses(at: cpp.Node) -> list[cpp.Expression]:
        """The function, and then its captures."""
        function = cpp.Name(node.name, [*map(cpp.Name, type_names)], made.namespace, True, span=at.span)
        return [function, *(cpp.Name(name, span=at.span._replace(text=name)) for name in captured)]

    for call in (x for x in rest if isinstance(x, cpp.Call)):
        call.arguments = [
            cpp.Operation("lambda", uses(x), span=x.span) if is_use(x) else x for x in call.arguments
        ]
        if is_use(call.function):
            call.function, *extra = uses(call.function)
            call.arguments += extra
