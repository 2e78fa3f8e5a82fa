"""Finds which expressions of a translated model depend on parameters, and refuses those that may not."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import compress

from tmbpy.port import code
from tmbpy.port.code import base_name, called, field_of, names_in, note, own_callee, parts_of, struct_of
from tmbpy.port.library import densities, functions
from tmbpy.port.refusals import Obstacle, Obstacles

DRAWS = {f"tmb.{name}" for name in functions.SAMPLERS | densities.SAMPLERS}
OF_SHAPE = ("len", "np.zeros_like", "np.ones_like", "support.stored_rows")
#: Their first argument is a size.
SIZED = {f"np.{name}" for name in ("zeros", "ones", "full", "eye")}
FREEZING = {"asDouble": "asDouble", "int": "an integer"}
MAKES_CONSTANT = "turns a value that depends on parameters into a constant, which has no derivative"


@dataclass(frozen=True)
class Leniency:
    #: Templates put parameters in the place of missing data, and then the whole array seems to vary. If need
    #: be, a test for NaN stays an `if`, since the language raises an error if it does meet a parameter.
    nan_is_data: bool
    #: An index that is only read may depend on parameters. That is right, but slow.
    looks_up: bool


#: In the order in which they are tried.
LENIENCIES = [Leniency(nan_is_data, looks_up) for looks_up in (False, True) for nan_is_data in (False, True)]


def find_varying(module: code.Module, obstacles: Obstacles, leniency: Leniency) -> set[ast.AST]:
    """The expressions that depend on parameters in any call that the model makes. Each such `if` is noted."""
    helpers = {function.tree.name: function for function in module.functions}
    fields: set[str] = set()
    while True:
        flow = _Flow(helpers, leniency, obstacles, fields)
        known = len(fields)
        flow.block(module.model.tree.body, set(), None)
        if len(fields) == known:
            return flow.varying


def may_return(line: ast.If) -> bool:
    """Whether a branch returns under a condition on parameters, so that the rest depends on it too."""
    return any(note(x).varies and code.holds(x, ast.Return) for x in code.lines_in([line]))


@dataclass
class _Flow:
    """Follows one call of a function. `state` holds the variables that depend on parameters."""

    helpers: dict[str, code.Function]
    leniency: Leniency
    obstacles: Obstacles
    #: The fields of structs that depend on parameters anywhere, in any object.
    fields: set[str]
    varying: set[ast.AST] = field(default_factory=set)
    flows: dict[tuple[str, frozenset[str]], "_Flow"] = field(default_factory=dict)
    #: Whether the result depends on parameters, and which variables do as the function is left.
    result: bool = False
    variables: set[str] = field(default_factory=set)
    #: The state at each `break` or `continue` of the innermost loop.
    _jumps: set[str] = field(default_factory=set)
    _row: int = 0
    #: Within a comparison or a conversion to an integer, where no derivative is lost.
    _is_discrete: bool = False

    def block(self, block: list[ast.stmt], state: set[str], own: set[str] | None) -> None:
        """Under a condition on parameters, `own` holds the variables that were declared under it."""
        for line in block:
            self._row = note(line).row or self._row
            match line:
                case ast.If() if called(line.test) == "tmb.simulating":
                    self.block(line.orelse, state, own)
                case ast.If():
                    is_varying, other = self._varies(line.test, state), set(state)
                    note(line).varies |= is_varying
                    self.block(line.body, state, set() if is_varying else own)
                    other |= state if is_varying else set()  # both sides will run, one after the other
                    self.block(line.orelse, other, set() if is_varying else own)
                    state |= other
                    own = set() if may_return(line) else own
                case ast.For() | ast.While():
                    self._loop(line, state, own)
                case ast.Assign() | ast.AugAssign():
                    self._assignment(line, state, own)
                case ast.Return():
                    parts = [self._varies(part, state) for part in parts_of(line.value)] if line.value else []
                    self.result |= any(parts[:1]) or own is not None
                    self.variables |= state
                case ast.Expr(ast.Call(ast.Attribute(items, "append" | "setdiag"), [item, *_])):
                    if self._varies(item, state):
                        self._mark(items, state)
                case ast.Expr():
                    self._varies(line.value, state)
                case ast.Break() | ast.Continue():
                    self._jumps |= state

    def _refuse(self, reason: str) -> None:
        self.obstacles.append(Obstacle(self._row, reason))

    def _mark(self, target: ast.expr, state: set[str]) -> None:
        (self.fields if field_of(target) else state).add(field_of(target) or base_name(target))

    def _assignment(self, line: ast.Assign | ast.AugAssign, state: set[str], own: set[str] | None) -> None:
        targets = parts_of(line.targets[0] if isinstance(line, ast.Assign) else line.target)
        is_varying = self._varies(line.value, state) or note(line).reads_parameter
        if note(line).binds:
            self._mark(line.value, state)
        if (helper := self.helpers.get(own_callee(line.value))) and helper.outputs:
            targets = targets[: -len(helper.outputs)]  # the call has seen to those
        for target in targets:
            variable = base_name(target)
            if own is not None and note(line).declares:
                own.add(variable)
            if not isinstance(target, ast.Name):
                self._varies(target, state)
                if any(x.slice in self.varying for x in _subscripts(target)):
                    self._refuse("an index that is written to depends on parameters")
            if is_varying or (own is not None and variable not in own):
                self._mark(target, state)
            elif isinstance(target, ast.Name) and isinstance(line, ast.Assign):
                state.discard(variable)

    def _loop(self, loop: ast.For | ast.While, state: set[str], own: set[str] | None) -> None:
        outer, row, known = self._jumps, self._row, None
        self._jumps = set()
        while known != state:
            known, self._row = set(state), row
            is_varying = self._varies(loop.iter if isinstance(loop, ast.For) else loop.test, state)
            if is_varying and (isinstance(loop, ast.While) or called(loop.iter) == "range"):
                self._refuse("how often this loop runs depends on parameters")
            items = names_in(loop.target) if isinstance(loop, ast.For) else set()
            inner = state | items if is_varying else state - items
            self.block(loop.body, inner, own)
            state |= inner | self._jumps
        self._jumps = outer

    def _varies(self, node: ast.AST, state: set[str]) -> bool:
        match node:
            case ast.Name():
                result = node.id in state
            case ast.Attribute() if struct_of(node):
                self._varies(node.value, state)
                result = field_of(node) in self.fields
            case ast.Call() if struct_of(node):
                self.fields |= {
                    f"{struct_of(node)}.{x.arg}" for x in node.keywords if self._varies(x.value, state)
                }
                result = False
            case ast.Lambda():
                result = self._varies(node.body, state | names_in(node.args))
            case ast.Compare() | ast.Call() if _is_discrete(node) and not self._is_discrete:
                self._is_discrete = True
                result = self._varies(node, state)
                self._is_discrete = False
            case ast.Call():
                result = self._call(node, state)
            case ast.ListComp(item, [source]):
                items, is_varying = names_in(source.target), self._varies(source.iter, state)
                result = self._varies(item, state | items if is_varying else state - items)
            case _:
                result = any([self._varies(part, state) for part in ast.iter_child_nodes(node)])
                if (
                    isinstance(node, ast.Subscript)
                    and node.slice in self.varying
                    and not self.leniency.looks_up
                ):
                    self._refuse("an index depends on parameters")
                if result and isinstance(node, ast.Slice):
                    self._refuse("the start or the length of a part depends on parameters")
                result &= not (isinstance(node, ast.Attribute) and node.attr in ("shape", "size", "ndim"))
        if result:
            self.varying.add(node)
        return result

    def _call(self, node: ast.Call, state: set[str]) -> bool:
        given = [self._varies(part, state) for part in node.args]
        if helper := self.helpers.get(own_callee(node)):
            key = helper.tree.name, frozenset(compress(helper.names, given))
            if not (flow := self.flows.get(key)):
                flow = self.flows[key] = replace(
                    self, result=False, variables=set(), _jumps=set(), _is_discrete=False
                )
                flow.block(helper.tree.body, inner := set(key[1]), None)
                flow.variables |= inner
            for position in helper.references:
                if helper.names[position] in flow.variables:
                    self._mark(node.args[position], state)
            return flow.result
        result = any([*given, *(self._varies(part, state) for part in (node.func, *node.keywords))])
        spelling = called(node)
        if spelling in DRAWS:
            self._refuse("a random draw is translated only inside SIMULATE")
        if any(given[:1]) and spelling in SIZED:
            self._refuse("a size depends on parameters")
        if result and spelling in FREEZING and not self._is_discrete:
            self._refuse(f"{FREEZING[spelling]} {MAKES_CONSTANT}")
        return (
            result and spelling not in OF_SHAPE and not (spelling == "np.isnan" and self.leniency.nan_is_data)
        )


def _is_discrete(node: ast.Compare | ast.Call) -> bool:
    """TMB has no other way to make an integer of a `Type` than through a `double`."""
    return isinstance(node, ast.Compare) or (
        called(node) == "int" and any(called(x) == "asDouble" for x in ast.walk(node))
    )


def _subscripts(target: ast.expr) -> Iterator[ast.Subscript]:
    while isinstance(target, ast.Subscript | ast.Attribute):
        yield from [target] if isinstance(target, ast.Subscript) else []
        target = target.value
