"""Translates loops, with `range` wherever that is sure to count as C++ does."""

from __future__ import annotations

import ast
from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

from tmbpy.port.code import branch, constant, noted, py, shifted, statement
from tmbpy.port.commentary import Commentary
from tmbpy.port.conversions import converted
from tmbpy.port.frame import LOOPS
from tmbpy.port.kinds import INT, REAL, Kind, Value
from tmbpy.port.library import SAMPLERS
from tmbpy.port.macros import Macros
from tmbpy.port.operators import unary
from tmbpy.port.refusals import Refusal
from tmbpy.port.syntax import Node, declared_name

if TYPE_CHECKING:
    from tmbpy.port.module import Module

# By comparison: the direction of the count, what makes a real bound whole, and how far `range` goes past it.
BOUNDS = {"<": (1, "ceil", 0), "<=": (1, "floor", 1), ">": (-1, "floor", 0), ">=": (-1, "ceil", -1)}
SIZES = ("size", "rows", "cols", "dim")


class Loops(Macros):
    commentary: Commentary

    def __init__(self, module: Module, definition: Node, types: dict[str, Kind]) -> None:
        super().__init__(module, definition, types)
        #: The last statements of cases, where a `break` only ends the case.
        self.closing_breaks: set[Node] = set()
        #: For each open loop, what a `continue` must still do.
        self._steps: list[list[ast.stmt]] = []

    @abstractmethod
    def block(self, node: Node) -> list[ast.stmt]: ...

    @abstractmethod
    def evaluation(self, node: Node) -> list[ast.stmt]: ...

    @abstractmethod
    def attempt(self, node: Node, translate: Callable[[], list[ast.stmt]]) -> list[ast.stmt]: ...

    def jump(self, node: Node) -> list[ast.stmt]:
        if node.kind == "continue_statement" and self._steps:
            return [*self._steps[-1], ast.Continue()]
        if node in self.closing_breaks:
            return []
        left = (outer.kind for outer in node.ancestors() if outer.kind in (*LOOPS, "switch_statement"))
        if next(left, None) not in LOOPS:
            raise Refusal("a `break` in the middle of a `case` is not translated. Use `else`")
        return [ast.Break()]

    def loop(self, node: Node) -> list[ast.stmt]:
        with self.scope():
            return (self._range(node) if node.kind == "for_statement" else None) or self._while(node)

    def _start(self, node: Node | None) -> list[ast.stmt]:
        if node is None:
            return []
        return self.attempt(
            node, lambda: (self.declaration if node.kind == "declaration" else self.evaluation)(node)
        )

    def _body(self, node: Node, steps: list[ast.stmt]) -> tuple[list[ast.stmt], list[str]]:
        header = node.get("update") or node.get("condition")
        trailing = self.commentary.beside(header) if header and node.kind != "do_statement" else []
        self._steps.append(steps)
        lines = self.block(node["body"])
        self._steps.pop()
        return lines + steps, trailing

    def _while(self, node: Node) -> list[ast.stmt]:
        start, steps = self._start(node.get("initializer")), self._start(node.get("update"))
        with self.conditionally():
            test = self.condition(node["condition"]) if node.get("condition") else py("True")
        if node.kind == "do_statement":
            steps, test = [branch(py("not {0}", test), [ast.Break()])], py("True")
        body, trailing = self._body(node, steps)
        return [*start, noted(ast.While(test, body, []), trailing=trailing)]

    def _range(self, node: Node) -> list[ast.stmt] | None:
        first, test, update = (node.get(part) for part in ("initializer", "condition", "update"))
        if not (first and test and update) or (test := test.bare()).kind != "binary_expression":
            return None
        if test["left"].bare().kind != "identifier":
            return None
        counter, limit = test["left"].bare().text, test["right"]
        step, initial = self._step(update.bare(), counter), _initial(first, counter)
        if not (step and initial) or test.operator not in BOUNDS or BOUNDS[test.operator][0] * step < 0:
            return None
        is_own = first.kind == "declaration"
        kind = self.type_of(first["type"]) if is_own else self.value(test["left"]).kind
        if kind != INT or (kind.is_unsigned and step < 0) or counter in self.effects.written(node["body"]):
            return None
        declared = set(map(declared_name, first.fields.get("declarator", [test["left"].bare()])))
        if any(map(self.effects.within, first.children)) or declared & set(initial.names()):
            return None
        if not self._is_steady(limit, node):
            return None
        if not is_own and not self._is_steady(initial, node):
            return None
        lines = self._start(first)
        if is_own:  # the count itself makes the first assignment
            variable = self.value(test["left"])
            lines = [x for x in lines if not (isinstance(x, ast.Assign) and x.targets[0] is variable.code)]
            if any(
                counter in part.names()
                for part in first.fields["declarator"]
                if declared_name(part) != counter
            ):
                raise Refusal(f"declare the variables that start from `{counter}` before the loop")
        else:
            variable, lines = self.target(test["left"]), []
        start, bound = converted(self.value(initial), kind), self.value(limit)
        _, rounding, overshoot = BOUNDS[test.operator]
        if bound.kind.is_unsigned and not (start.is_natural and step > 0):
            raise Refusal("an unsigned integer may wrap around here. Use `int`")
        whole = (
            py(f"math.{rounding}({{0}})", bound.code) if bound.kind == REAL else converted(bound, INT).code
        )
        stop = shifted(whole, overshoot)
        count = _count(start.code, stop, step)
        with self.scope():
            self.scopes[-1].variables[counter] = variable.but(is_natural=start.is_natural and step > 0)
            body, trailing = self._body(node, [])
        # C++ leaves the counter one step past its last value.
        final = (
            py("max({0}, {1})", start.code, stop)
            if step == 1
            else py(f"{{0}} {'+' if step > 0 else '-'} {abs(step)} * len({{1}})", start.code, count)
        )
        ending = [] if is_own else [noted(statement("{0} = {1}", variable.code, final), is_implied=True)]
        loop = ast.For(variable.code, count, body, ending, lineno=0)
        return [*lines, noted(loop, trailing=trailing, declares=is_own)]

    def _step(self, update: Node, counter: str) -> int | None:
        if update.kind == "update_expression" and update["argument"].text == counter:
            return 1 if update.operator == "++" else -1
        if update.kind != "assignment_expression" or update["left"].text != counter:
            return None
        operator, amount = update.operator[:-1], update["right"].bare()
        if not operator and amount.kind == "binary_expression" and amount["left"].text == counter:
            operator, amount = amount.operator, amount["right"]
        if operator not in ("+", "-") or amount.kind != "number_literal":
            return None
        step: Value = unary(operator, self.value(amount))
        return constant(step.code) if step.kind == INT else None

    def _is_steady(self, node: Node, loop: Node) -> bool:
        """Whether an expression keeps its value throughout a loop."""
        writes = self.effects.between(loop["condition"].start, loop.end)
        for part in node.walk():
            if part.kind == "identifier":
                outer = part.parent
                is_size = outer and outer.kind == "field_expression" and outer["field"].text in SIZES
                if any(write.name == part.text and (write.replaces or not is_size) for write in writes):
                    return False
        return not any(name in SAMPLERS and not self.find(name) for name in node.names())


def _initial(first: Node, counter: str) -> Node | None:
    if first.kind == "declaration":
        declarators = first.fields["declarator"]
        own = next((part for part in declarators if declared_name(part) == counter), None)
        value = own and own.get("value")
        is_plain = value and value.kind not in ("argument_list", "initializer_list")
        return value if is_plain else None
    is_start = (
        first.kind == "assignment_expression" and first.operator == "=" and first["left"].text == counter
    )
    return first["right"] if is_start else None


def _count(start: ast.expr, stop: ast.expr, step: int) -> ast.expr:
    if step != 1:
        return py("range({0}, {1}, {2})", start, stop, step)
    return py("range({0})", stop) if constant(start) == 0 else py("range({0}, {1})", start, stop)
