"""Translates blocks and branches."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from tmbpy.port.calls import stored
from tmbpy.port.code import blocks_of, branch, comment, leaves, note, noted, py, statement, without_comments
from tmbpy.port.commentary import Commentary, blank_before
from tmbpy.port.conversions import copied, integer
from tmbpy.port.effects import FILLING, RESHAPING, is_stream
from tmbpy.port.frame import LOOPS
from tmbpy.port.kinds import VOID, Kind, Value
from tmbpy.port.loops import Loops
from tmbpy.port.refusals import Refusal, refused_syntax
from tmbpy.port.syntax import Node, split_name

if TYPE_CHECKING:
    from tmbpy.port.module import Module

COMPOUND = ("compound_statement", "if_statement", "switch_statement", *LOOPS)


class Statements(Loops):
    def __init__(self, module: Module, definition: Node, types: dict[str, Kind]) -> None:
        super().__init__(module, definition, types)
        self.commentary = Commentary(module.comments, definition)
        self.result = VOID
        #: The reference parameters whose new values are returned after the result.
        self.outputs: list[Value] = []
        #: The variables whose arrays belong to a caller or to the module.
        self.borrowed = set(module.scope.variables)

    def block(self, node: Node) -> list[ast.stmt]:
        with self.scope():
            if node.kind != "compound_statement":
                return self.statement(node)
            lines = [line for part in node.children for line in self.statement(part)]
            return lines + self.commentary.before(node.end)

    def statement(self, node: Node) -> list[ast.stmt]:
        """With its comments. A refusal is listed, and the translation goes on."""
        leading = [*self.commentary.before(node.start), *blank_before(node)]
        lines = self.attempt(node, lambda: self._statement(node))
        if node.kind not in COMPOUND and (beside := self.commentary.beside(node)):
            if code := without_comments(lines):
                note(code[-1]).trailing += beside
            else:
                lines += map(comment, beside)
        return leading + lines

    def attempt(self, node: Node, translate: Callable[[], list[ast.stmt]]) -> list[ast.stmt]:
        outer = self.before, self.after, self.full_expression
        self.before, self.after, self.full_expression, self.moved = [], [], node, set()
        try:
            own = translate()
            lines = [*self.before, *own, *self.after]
        except Refusal as refusal:
            self.module.refuse(node.row, str(refusal))
            lines = []
        self.before, self.after, self.full_expression = outer
        for line in (line for block in blocks_of(lines) for line in block):
            note(line).row = node.row if note(line).row is None else note(line).row
        return lines

    def _statement(self, node: Node) -> list[ast.stmt]:
        match node.kind:
            case "compound_statement":
                return self.block(node)
            case "declaration":
                return self.declaration(node)
            case "expression_statement":
                return self.evaluation(node.children[0]) if node.children else []
            case "if_statement":
                return self._if(node)
            case "switch_statement":
                return self._switch(node)
            case "for_statement" | "while_statement" | "do_statement":
                return self.loop(node)
            case "break_statement" | "continue_statement":
                return self.jump(node)
            case "return_statement":
                return [self.leave(self.value(node.children[0]) if node.children else None)]
            case "type_definition" | "alias_declaration":
                self.alias(node)
                return []
            case "enum_specifier":
                return self.enumeration(node)
            case "using_declaration":
                return []
        raise refused_syntax(node.kind)

    def evaluation(self, node: Node) -> list[ast.stmt]:
        """An expression whose value is not used."""
        node = self.full_expression = node.bare()
        parts = node.sequence()
        if re.fullmatch(r"(static_cast<void>|\(void\))\s*\(?\w+\)?", node.text):  # such as `assert`, in TMB
            return []
        if is_stream(node):
            return self.printing(node)
        if parts[0].kind == "binary_expression" and parts[0].operator == "<<":
            return self.comma_initializer(parts)
        if len(parts) > 1:
            return [line for part in parts for line in self.attempt(part, partial(self.evaluation, part))]
        if node.kind in ("assignment_expression", "update_expression"):
            return self.assignment(node)
        if node.kind == "call_expression":
            function = node["function"].bare()
            if function.kind != "field_expression":
                if (lines := self.macro(node)) is not None:
                    return lines
            elif function["field"].text in ("makeCompressed", "reserve"):  # these only manage memory
                return []
            elif (method := split_name(function["field"])[1]) in FILLING | RESHAPING or (
                method == "simulate" and node["arguments"].children
            ):
                return self.changing_method(node)
        code = self.value(node).code
        return [ast.Expr(code)] if any(isinstance(part, ast.Call) for part in ast.walk(code)) else []

    def leave(self, value: Value | None) -> ast.stmt:
        if self.after:
            raise Refusal("give the `++` or `--` its own statement")
        if value and value.is_slice and self.result.form == "array":
            raise Refusal("this returns a view of an array. Return a copy")
        results = list(self.outputs)
        if value and self.result != VOID:
            is_own = isinstance(value.code, ast.Name) and not value.aliases & self.borrowed
            value = stored(value, self.result)
            results.insert(0, value if is_own and value.kind.form != "density" else copied(value))
        elif value:
            self.before.append(ast.Expr(value.code))
        codes = [result.code for result in results]
        line = ast.Return(py("({0},)", codes) if len(codes) > 1 else next(iter(codes), None))
        return noted(line, is_container=not all(result.kind.is_scalar for result in results))

    def _if(self, node: Node) -> list[ast.stmt]:
        tests: list[ast.expr] = []

        def test() -> list[ast.stmt]:
            tests.append(self.condition(node["condition"]))
            if self.after:
                raise Refusal("give the `++` or `--` its own statement")
            return []

        lines = self.attempt(node["condition"], test)
        trailing = self.commentary.beside(node["condition"])
        body = self.block(node["consequence"])
        otherwise = self.block(node["alternative"].children[0]) if node.get("alternative") else []
        return [*lines, noted(branch(tests[0], body, otherwise), trailing=trailing)] if tests else []

    def _switch(self, node: Node) -> list[ast.stmt]:
        with self.conditionally():
            subject = integer(self.value(node["condition"])).code
        if any(isinstance(part, ast.Call) for part in ast.walk(subject)):
            self.before.append(
                noted(statement("{0} = {1}", choice := self.new_name("choice"), subject), declares=True)
            )
            subject = choice
        cases: list[tuple[list[ast.expr | None], list[Node]]] = []
        labels: list[ast.expr | None] = []
        for case in node["body"].children:
            if case.kind != "case_statement":
                raise Refusal("every statement of a `switch` must follow a `case`")
            label = case.get("value")
            labels.append(integer(self.value(label)).code if label else None)
            if (body := [part for part in case.children if part is not label]) or case is node[
                "body"
            ].children[-1]:
                cases.append((labels, body))
                labels = []
        branches, default = [], []
        for position, (labels, _) in enumerate(cases):
            lines = self._case([part for _, body in cases[position:] for part in body])
            if None in labels:
                default = lines
            else:
                test = (
                    py("{0} == {1}", subject, *labels)
                    if len(labels) == 1
                    else py("{0} in ({1},)", subject, labels)
                )
                branches.append(branch(test, lines))
        for last in reversed(branches):
            last.orelse, default = default, [last]
        return default

    def _case(self, following: list[Node]) -> list[ast.stmt]:
        """Runs on through the later cases, up to a `break`."""
        lines: list[ast.stmt] = []
        with self.scope():
            for part in following:
                last = part
                while last.kind == "compound_statement" and last.children:
                    last = last.children[-1]
                self.closing_breaks.add(last)
                lines += self.statement(part)
                if last.kind == "break_statement" or leaves(lines):
                    break
        return lines
