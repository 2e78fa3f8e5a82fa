"""Translates TMB's macros, and collects the arguments of the model from those that read inputs."""

import ast
import keyword

from tmbpy.port.code import assign, free_name, name, py
from tmbpy.port.library.constructors import MESHES
from tmbpy.port.library.conversions import copied
from tmbpy.port.library.macros import INDICATORS, INPUTS, PARAMETERS, REPORTS, report
from tmbpy.port.library.values import Indicator, Value
from tmbpy.port.refusals import Consequence, Refusal
from tmbpy.port.source import tree as cpp
from tmbpy.port.translation.expressions import Expressions
from tmbpy.port.translation.scopes import Scope


class Macros:
    def __init__(self, objective: cpp.Function) -> None:
        self._span, nodes = objective.span, list(objective.walk())
        self._branches = [node.span for node in nodes if isinstance(node, cpp.If | cpp.Switch)]
        calls = (node for node in nodes if isinstance(node, cpp.Call) and node.function.span.text in INPUTS)
        names = {part.span.text for call in calls for part in call.arguments[:1]}
        #: The name of each input as an argument, which differs for a keyword of Python.
        self.arguments = {x: free_name(x, names) if keyword.iskeyword(x) else x for x in names}
        #: The macro that first read each.
        self._read: dict[str, cpp.Node] = {}

    @property
    def parameters(self) -> set[str]:
        return {self.arguments[key] for key, macro in self._read.items() if macro.span.text in PARAMETERS}

    def translate(self, node: cpp.Call, expressions: Expressions) -> list[ast.stmt]:
        macro, parts = node.function.span.text, node.arguments
        if len(parts) != (1 if macro in INPUTS and macro != "DATA_STRUCT" else 2):
            raise Refusal(f"{macro} has the wrong number of arguments")
        if macro not in REPORTS:
            expressions.scope.variables[parts[0].span.text] = Consequence()  # unless it is accepted
        if not self._span.holds(node):
            raise Refusal(f"{macro} is translated only in the objective function itself")
        if macro in REPORTS:
            return [report(macro, *expressions.values(parts))]
        if macro in INDICATORS:
            return _indicator(parts[0].span.text, expressions.value(parts[1]), expressions.scope)
        return self._input(macro, node, expressions)

    def _input(self, macro: str, node: cpp.Call, expressions: Expressions) -> list[ast.stmt]:
        scope, effects = expressions.scope, expressions.effects
        spelling, (kind, template) = node.arguments[0].span.text, INPUTS[macro]
        if any(loop.holds(node) for loop in effects.loops):
            raise Refusal(f"{macro} is not translated inside a loop. Move it to the top")
        first = self._read.setdefault(spelling, node.function)
        is_same_data = macro not in PARAMETERS and first.span.text == macro and not effects.of(spelling)
        if first is not node.function and not is_same_data:
            raise Refusal(f"`{spelling}` is read twice. Read it once, at the top")
        match node.arguments[1:]:
            case [cpp.Name(mesh, _, "" | "R_inla")] if mesh in MESHES and mesh not in scope.types:
                kind = MESHES[mesh]
            case [_]:
                raise Refusal(f"DATA_STRUCT is translated only with {' and '.join(MESHES)}")
        variable = scope.declare(spelling, kind, name(self.arguments[spelling]))
        value = variable.view(template, kind)
        value = copied(value) if spelling in effects.changed_after(node) else value
        return [] if value.code is variable.code else [assign(variable.code, value.code, declares=True)]

    def sign(self, model: ast.FunctionDef) -> None:
        """Gives the model its arguments and its decorator. An input that a branch reads may be missing."""
        for key, macro in self._read.items():
            is_optional = any(branch.holds(macro) for branch in self._branches)
            if is_optional or model.args.kwonlyargs:  # keywords keep their order, whatever their defaults
                model.args.kwonlyargs.append(ast.arg(self.arguments[key]))
                model.args.kw_defaults.append(py("None") if is_optional else None)
            else:
                model.args.args.append(ast.arg(self.arguments[key]))
        renamed = {self.arguments[key]: key for key in self._read if self.arguments[key] != key}
        model.decorator_list = [py("tmb.model(names={0})", renamed) if renamed else py("tmb.model")]


def _indicator(spelling: str, observed: Value, scope: Scope) -> list[ast.stmt]:
    """Every observation counts in full. Residuals of a Python model need no indicator."""
    keep = scope.declare(spelling, observed.kind, is_assignable=False)
    lower, upper = (keep.but(code=scope.new_name(f"{spelling}_cdf_{end}")) for end in ("lower", "upper"))
    scope.variables[spelling] = Indicator(**vars(keep), cdf_lower=lower, cdf_upper=upper)
    return [
        assign(part.code, py(f"np.{fill}_like({{0}})", observed.code), declares=True, is_implied=True)
        for part, fill in ((keep, "ones"), (lower, "zeros"), (upper, "zeros"))
    ]
