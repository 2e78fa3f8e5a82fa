"""Translates TMB's macros, and collects the arguments of the model from those that read inputs."""

import ast
import keyword
from dataclasses import dataclass, replace
from itertools import combinations

from tmbpy.port.code import assign, free_name, name, py
from tmbpy.port.library.constructors import MESHES
from tmbpy.port.library.conversions import copied
from tmbpy.port.library.macros import INDICATORS, INPUTS, PARAMETERS, REPORTS, report
from tmbpy.port.library.values import Value
from tmbpy.port.refusals import Consequence, Refusal
from tmbpy.port.source import tree as cpp
from tmbpy.port.translation.expressions import Expressions
from tmbpy.port.translation.scopes import Scope


@dataclass(frozen=True)
class _Read:
    """A macro that reads an input."""

    key: str
    node: cpp.Call
    function: cpp.Function
    #: The branch or the function around it, unless it always runs.
    region: cpp.Span | None

    @property
    def macro(self) -> str:
        return self.node.function.span.text

    def goes_with(self, other: "_Read") -> bool:
        """Whether one is sure to run if the other does."""
        return any(a.region is None or a.region.holds(b.node) for a, b in ((self, other), (other, self)))


class Macros:
    def __init__(self, template: cpp.Template) -> None:
        self._objective, self._all, self._reads = template.objective, dict[cpp.Node, _Read](), list[_Read]()
        for function in (item for item in template.items if isinstance(item, cpp.Function)):
            nodes = list(function.walk())
            sides = [side for x in nodes if isinstance(x, cpp.If) for side in (x.body, x.otherwise)]
            regions = [x.span for x in (*sides, *nodes) if x in sides or isinstance(x, cpp.Switch)]
            regions += [] if function is template.objective else [function.span]
            for node in nodes:
                if isinstance(node, cpp.Call) and node.function.span.text in INPUTS and node.arguments:
                    region = max((x for x in regions if x.holds(node)), default=None)
                    self._all[node] = _Read(node.arguments[0].span.text, node, function, region)
        names = {read.key for read in self._all.values()}
        #: The name of each input as an argument, which differs for a keyword of Python.
        self.arguments = {x: free_name(x, names) if keyword.iskeyword(x) else x for x in names}

    def read_by(self, function: cpp.Function) -> list[str]:
        return [*dict.fromkeys(self.arguments[x.key] for x in self._all.values() if x.function is function)]

    def translate(self, node: cpp.Call, expressions: Expressions) -> list[ast.stmt]:
        macro, parts = node.function.span.text, node.arguments
        if len(parts) != (1 if macro in INPUTS and macro != "DATA_STRUCT" else 2):
            raise Refusal(f"{macro} has the wrong number of arguments")
        if macro not in REPORTS:
            expressions.scope.variables[parts[0].span.text] = Consequence()  # unless it is accepted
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
        read = self._all[node]
        self._reads.append(read)
        given = name(self.arguments[spelling])
        value = Value(given, kind, frozenset([spelling] * kind.is_mutable)).view(template, kind)
        for struct in node.arguments[1:]:
            if not isinstance(struct, cpp.Name):
                raise Refusal("the second argument of DATA_STRUCT must be a struct")
            kind = scope.kind_of(replace(struct, types=[cpp.Name("double")]))
            source = cpp.Call(struct, node.arguments[:1])
            value = value if kind in MESHES.values() else expressions.made(kind, source, [value])
        # The argument must stay as it came if another macro will read it in another way, or after a change.
        is_own = self._objective is read.function
        others = [
            x
            for x in self._all.values()
            if x.key == spelling and x is not read and (is_own or x.function is read.function)
        ]
        is_kept = any(x.macro != macro or macro == "DATA_STRUCT" or effects.of(spelling) for x in others)
        variable = scope.declare(spelling, kind, None if is_kept else given).code
        value = copied(value) if spelling in effects.changed_after(node) else value
        facts = {"declares": True, "reads_parameter": macro in PARAMETERS}
        return [] if value.code is variable else [assign(variable, value.code, **facts)]

    def _in_order(self) -> list[str]:
        """The inputs as they are first read, unless a branch reads its parameters in another order."""
        parameters = [read for read in self._reads if read.macro in PARAMETERS]
        pairs = {(a.key, b.key) for a, b in combinations(parameters, 2) if a.key != b.key and a.goes_with(b)}
        waiting, ordered = [*dict.fromkeys(read.key for read in self._reads)], list[str]()
        while waiting:
            if not (key := next((b for b in waiting if not any((a, b) in pairs for a in waiting)), None)):
                raise Refusal(
                    "its branches read the same parameters in different orders. If they are functions, port "
                    "each alone with port_template(path, name)"
                )
            ordered.append(key)
            waiting.remove(key)
        return ordered

    def sign(self, model: ast.FunctionDef) -> None:
        """Gives the model its arguments and its decorator. An input that a branch reads may be missing."""
        for key in (keys := self._in_order()):
            is_optional = all(read.region for read in self._reads if read.key == key)
            if is_optional or model.args.kwonlyargs:  # keywords keep their order, whatever their defaults
                model.args.kwonlyargs.append(ast.arg(self.arguments[key]))
                model.args.kw_defaults.append(py("None") if is_optional else None)
            else:
                model.args.args.append(ast.arg(self.arguments[key]))
        renamed = {self.arguments[key]: key for key in keys if self.arguments[key] != key}
        model.decorator_list = [py("tmb.model(names={0})", renamed) if renamed else py("tmb.model")]


def _indicator(spelling: str, observed: Value, scope: Scope) -> list[ast.stmt]:
    """Every observation counts in full. Residuals of a Python model need no indicator."""
    keep = scope.declare(spelling, replace(observed.kind, is_indicator=True), is_assignable=False)
    return [assign(keep.code, py("np.ones_like({0})", observed.code), declares=True, is_implied=True)]
