"""Finds which conditions of a translated model depend on parameters, and what may not."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import compress

from tmbpy.port.code import base_name, called, note, parts_of
from tmbpy.port.helpers import Helper
from tmbpy.port.library import SAMPLERS

DRAWS = {f"tmb.{name}" for name in (*SAMPLERS, "rmvnorm", "rgmrf", "rautoreg", "rseparable")}
OF_SHAPE = ("len", "np.zeros_like", "np.ones_like")
MAKES_CONSTANT = "turns a value that depends on parameters into a constant, which has no derivative"


def varies(node: ast.AST) -> bool:
    """Whether an expression depends on parameters in any call that has been followed."""
    return vars(node).get("varies", False)


def may_return(line: ast.stmt) -> bool:
    """Whether a branch returns under a condition on parameters, so that the rest depends on it too."""
    choices = (node for node in ast.walk(line) if isinstance(node, ast.If) and varies(node.test))
    return any(isinstance(node, ast.Return) for choice in choices for node in ast.walk(choice))


@dataclass
class Outcome:
    """What depends on parameters after a call."""

    result: bool = False
    variables: set[str] = field(default_factory=set)


class Dependence:
    """Follows the model through its functions, with the set of the variables that depend on parameters."""

    def __init__(self, helpers: list[Helper], refuse: Callable[[int, str], None], nan_is_data: bool) -> None:
        self._helpers = {helper.name: helper for helper in helpers}
        self._refuse = refuse
        self._steady = (*OF_SHAPE, "np.isnan") if nan_is_data else OF_SHAPE
        self._outcomes: dict[tuple[str, frozenset[str]], Outcome] = {}
        self._outcome, self._row = Outcome(), 0
        #: The variables at each `break` or `continue` of the innermost loop.
        self._jumps: set[str] = set()

    def follow(self, function: Helper, varying: set[str]) -> Outcome:
        key = function.name, frozenset(varying)
        if key not in self._outcomes:
            outer = self._outcome, self._row
            self._outcomes[key] = self._outcome = Outcome()
            self._block(function.tree.body, state := set(varying), None)
            self._outcome.variables |= state
            self._outcome, self._row = outer
        return self._outcomes[key]

    def _block(self, block: list[ast.stmt], state: set[str], own: set[str] | None) -> None:
        """Under a condition on parameters, `own` holds the variables that were declared under it."""
        for line in block:
            self._row = note(line).row or self._row
            match line:
                case ast.If() if called(line.test) == "tmb.simulating":
                    self._block(line.orelse, state, own)
                case ast.If():
                    is_varying, other = self._varies(line.test, state), set(state)
                    self._block(line.body, state, set() if is_varying else own)
                    other |= state if is_varying else set()  # both sides will run, one after the other
                    self._block(line.orelse, other, set() if is_varying else own)
                    state |= other
                    own = set() if may_return(line) else own
                case ast.For() | ast.While():
                    self._loop(line, state, own)
                case ast.Assign() | ast.AugAssign():
                    self._assignment(line, state, own)
                case ast.Return():
                    parts = [self._varies(part, state) for part in parts_of(line.value)] if line.value else []
                    self._outcome.result |= any(parts[:1]) or own is not None
                    self._outcome.variables |= state
                case ast.Expr():
                    self._varies(line.value, state)
                case ast.Break() | ast.Continue():
                    self._jumps |= state

    def _assignment(self, line: ast.Assign | ast.AugAssign, state: set[str], own: set[str] | None) -> None:
        targets = parts_of(line.targets[0] if isinstance(line, ast.Assign) else line.target)
        is_varying = self._varies(line.value, state)
        if (helper := self._helper_of(line.value)) and helper.outputs:
            targets = targets[: -len(helper.outputs)]  # the call has seen to those
        for target in targets:
            variable = base_name(target)
            if own is not None and note(line).declares:
                own.add(variable)
            if not isinstance(target, ast.Name):
                self._varies(target, state)
            if is_varying or (own is not None and variable not in own):
                state.add(variable)
            elif isinstance(target, ast.Name) and isinstance(line, ast.Assign):
                state.discard(variable)

    def _loop(self, loop: ast.For | ast.While, state: set[str], own: set[str] | None) -> None:
        outer, row, known = self._jumps, self._row, None
        self._jumps = set()
        while known != state:
            known, self._row = set(state), row
            if self._varies(loop.iter if isinstance(loop, ast.For) else loop.test, state):
                self._refuse(row, "how often this loop runs depends on parameters")
            inner = state - {base_name(loop.target)} if isinstance(loop, ast.For) else set(state)
            self._block(loop.body, inner, own)
            state |= inner | self._jumps
        self._jumps = outer

    def _helper_of(self, node: ast.expr) -> Helper | None:
        return self._helpers.get(ast.unparse(node.func)) if isinstance(node, ast.Call) else None

    def _varies(self, node: ast.AST, state: set[str]) -> bool:
        match node:
            case ast.Name():
                result = node.id in state
            case ast.Call():
                result = self._call(node, state)
            case ast.ListComp(generators=[source]):
                items = {part.id for part in ast.walk(source.target) if isinstance(part, ast.Name)}
                result = self._varies(
                    node.elt, state | items if self._varies(source.iter, state) else state - items
                )
            case _:
                result = any([self._varies(part, state) for part in ast.iter_child_nodes(node)])
                if isinstance(node, ast.Subscript) and self._varies(node.slice, state):
                    self._refuse(self._row, "an index depends on parameters")
                result &= not (isinstance(node, ast.Attribute) and node.attr in ("shape", "size"))
        vars(node)["varies"] = varies(node) or result
        return result

    def _call(self, node: ast.Call, state: set[str]) -> bool:
        given = [self._varies(part, state) for part in node.args]
        if helper := self._helper_of(node):
            outcome = self.follow(helper, set(compress(helper.names, given)))
            state |= {
                base_name(node.args[k]) for k in helper.references if helper.names[k] in outcome.variables
            }
            return outcome.result
        result = any([*given, *(self._varies(part, state) for part in (node.func, *node.keywords))])
        spelling = called(node)
        if spelling in DRAWS:
            self._refuse(self._row, "a random draw is translated only inside SIMULATE")
        if result and spelling in ("frozen", "int"):
            self._refuse(
                self._row, f"{'asDouble' if spelling == 'frozen' else 'an integer'} {MAKES_CONSTANT}"
            )
        return result and spelling not in self._steady
