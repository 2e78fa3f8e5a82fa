"""Translates blocks, branches and loops."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self, assert_never

from tmbpy.port import code
from tmbpy.port.analysis import Count, Effects, find_count
from tmbpy.port.code import Comment, assign, note, noted, py
from tmbpy.port.library.constructors import constructed, stored
from tmbpy.port.library.conversions import converted, copied, integer
from tmbpy.port.library.kinds import INT, REAL, SPARSE, VOID, Form, Kind
from tmbpy.port.library.macros import MACROS
from tmbpy.port.library.parts import CURSOR
from tmbpy.port.library.values import Cursor, Value
from tmbpy.port.refusals import WRAPS_AROUND, Obstacles, Refusal
from tmbpy.port.source import tree as cpp
from tmbpy.port.translation.declarations import declaration
from tmbpy.port.translation.expressions import Expressions
from tmbpy.port.translation.macros import Macros
from tmbpy.port.translation.overloads import Overloads
from tmbpy.port.translation.scopes import Scope


@dataclass
class Exit:
    result: Kind
    #: The variables whose arrays belong to a caller or to the module.
    borrowed: set[str]
    #: The reference parameters whose new values are returned after the result.
    outputs: list[Value] = field(default_factory=list)
    #: The result is `auto`, and no `return` has told its type yet.
    is_open: bool = False

    def leave(self, value: Value | None) -> list[ast.stmt]:
        if value and self.is_open:
            self.result, self.is_open = value.kind, False
        if value and self.result == VOID:
            return [ast.Expr(value.code), *self.leave(None)]
        results = list(self.outputs)
        if value:
            if value.is_slice and self.result.is_array:
                raise Refusal("this returns a view of an array. Return a copy")
            if self.result.form is Form.COLUMN and value.kind == INT:  # C++ takes it for a size
                value = constructed(self.result, [value])
            is_own = isinstance(value.code, ast.Name) and not value.aliases & self.borrowed
            value = stored(value, self.result)
            results.insert(0, value if is_own and value.kind.form is not Form.DENSITY else copied(value))
        line = ast.Return(code.packed([result.code for result in results]) if results else None)
        return [noted(line, is_container=not all(result.kind.is_scalar for result in results))]


@dataclass(frozen=True)
class Statements:
    """Translates the statements of one scope. A refusal is listed, and the translation goes on."""

    scope: Scope
    effects: Effects
    overloads: Overloads
    macros: Macros
    obstacles: Obstacles
    way_out: Exit
    #: What a `continue` must still do.
    steps: Sequence[ast.stmt] = ()

    def inner(self) -> Self:
        return replace(self, scope=self.scope.inner())

    def expressions(self, whole: cpp.Node, is_conditional: bool = False) -> Expressions:
        return Expressions(whole, self.scope, self.effects, self.overloads, is_conditional)

    def statement(self, node: cpp.Statement) -> list[ast.stmt]:
        lines: list[ast.stmt] = []
        with self.obstacles.at(node.span.row):
            lines = self._statement(node)
        for line in code.lines_in(lines):
            note(line).row = note(line).row or node.span.row
        return lines

    def _statement(self, node: cpp.Statement) -> list[ast.stmt]:
        match node:
            case cpp.Remarks(texts, follows_blank):
                return [*([code.Blank()] if follows_blank else []), *map(Comment, texts)]
            case cpp.Block(parts):
                inner = self.inner()
                return [line for part in parts for line in inner.statement(part)]
            case cpp.Line():
                return self._line(node)
            case cpp.If():
                return self._if(node)
            case cpp.Switch():
                return self._switch(node)
            case cpp.Loop():
                return self.inner()._loop(node)
            case cpp.Each():
                return [self.inner()._each(node)]
        assert_never(node)

    def _line(self, node: cpp.Line) -> list[ast.stmt]:
        lines: list[ast.stmt] = []
        for action in node.actions:
            with self.obstacles.at(node.span.row):
                lines += self._action(action)
        if not lines or isinstance(lines[-1], Comment):
            return [*lines, *map(Comment, node.remarks)]
        note(lines[-1]).trailing += node.remarks
        return lines

    def _action(self, node: cpp.Action) -> list[ast.stmt]:
        if isinstance(node, cpp.Jump):
            return [*self.steps, ast.Continue()] if node is cpp.Jump.CONTINUE else [ast.Break()]
        expressions = self.expressions(node)
        match node:
            case cpp.Alias(name, meaning):
                kind = self.scope.kind_of(meaning)
                if self.scope.types.maps[0].setdefault(name, kind) != kind:  # namespaces share one scope here
                    raise Refusal(f"there are two types named `{name}`. Rename one")
                return []
            case cpp.Captured(names, end):
                if changed := {write.name for write in self.effects.between(node.span.end, end)} & {*names}:
                    raise Refusal(
                        f"this lambda copies `{min(changed)}`, which changes later. Pass it as an argument"
                    )
                return []
            case cpp.Lambda():
                raise Refusal("a lambda is not translated here")
            case cpp.Variable():
                return expressions.around(declaration(node, expressions))
            case cpp.Return(cpp.Operation("{}", items)):
                return expressions.around(self.way_out.leave(expressions.braced(self.way_out.result, items)))
            case cpp.Return(result):
                value = expressions.value(result) if result else None
                expressions.require_nothing_after()
                return expressions.around(self.way_out.leave(value))
            case cpp.Call(cpp.Name(macro)) if macro in MACROS:
                return expressions.around(self.macros.translate(node, expressions))
        return expressions.around(expressions.evaluation(node))

    def _only_reports(self, node: cpp.If) -> bool:
        """TMB runs the body of `if (isDouble<Type>::value)` only for `report()`. A port always does."""
        parts = list(node.body.walk())
        own = [x for x in parts if isinstance(x, cpp.Variable)]
        is_local = all(
            any(x.name == write.name and x.span.start < write.node.span.start < x.scope_end for x in own)
            for write in self.effects.within(node)
        )
        is_leaving = any(
            isinstance(x, cpp.Return) or (isinstance(x, cpp.Line) and {*x.actions} & {*cpp.Jump})
            for x in parts
        )
        return (
            is_local and not is_leaving and not node.otherwise.statements and "ADREPORT" not in node.names()
        )

    def _if(self, node: cpp.If) -> list[ast.stmt]:
        if isinstance(node.test, cpp.Name) and node.test.name == "isDouble" and self._only_reports(node):
            return self.statement(node.body)
        expressions, test = self.expressions(node.test), None
        with self.obstacles.at(node.span.row):
            test = expressions.condition(node.test)
            expressions.require_nothing_after()
        sides = self.statement(node.body), self.statement(node.otherwise)
        return [*expressions.before, noted(ast.If(test, *sides), trailing=[*node.remarks])] if test else []

    def _switch(self, node: cpp.Switch) -> list[ast.stmt]:
        expressions = self.expressions(node.subject, is_conditional=True)
        subject = integer(expressions.value(node.subject)).code
        lines: list[ast.stmt] = []
        if code.holds(subject, ast.Call):
            lines.append(assign(choice := self.scope.new_name("choice"), subject, declares=True))
            subject = choice
        last, default = lines, []
        for case in node.cases:
            labels = [integer(label).code for label in expressions.values(case.labels)]
            if case.is_default:
                default = self.inner()._case(case)
            else:
                test = py("{0} == {1}" if len(labels) == 1 else "{0} in {1}", subject, code.packed(labels))
                last.append(branch := ast.If(test, self.inner()._case(case), []))
                last = branch.orelse
        last += default
        return lines

    def _case(self, case: cpp.Case) -> list[ast.stmt]:
        lines: list[ast.stmt] = []
        for part in case.statements:
            lines += [] if code.leaves(lines) else self.statement(part)
        return lines

    def _each(self, node: cpp.Each) -> ast.stmt:
        items, item = self.expressions(node.items, is_conditional=True).value(node.items), node.item
        if not (items.kind.is_line or items.kind.item):
            raise Refusal(f"a loop over a {items.kind} is not translated")
        kind, is_auto = items.kind.item or items.kind.scalar, item.type.span.text == "auto"
        changed = {write.name for write in self.effects.within(node.body)}
        if changed & {item.name, *items.aliases} or not (is_auto or self.scope.kind_of(item.type) == kind):
            raise Refusal("this loop changes or converts its items. Count with an index")
        variable = self.scope.declare(item.name, kind)
        self.scope.variables[item.name] = variable.but(
            aliases=items.aliases if kind.is_mutable else frozenset()
        )
        loop = ast.For(variable.code, items.code, replace(self, steps=()).statement(node.body), [], lineno=0)
        return noted(loop, declares=True)

    def _entries(self, node: cpp.Loop, cursor: cpp.Variable, given: list[cpp.Expression]) -> ast.stmt:
        """`for (InnerIterator it(A, k); it; ++it)`"""
        matrix, column = self.expressions(node.start, is_conditional=True).values(given)
        changed = {write.name for write in self.effects.within(node.body)}
        is_plain = node.test.span.text == cursor.name and node.step.span.text.strip("+ ") == cursor.name
        if not is_plain or matrix.kind != SPARSE or changed & {*cursor.names()}:
            raise Refusal("an InnerIterator is translated only in a plain loop that leaves its matrix alone")
        row, column = self.scope.new_name("row"), integer(column)
        self.scope.variables[cursor.name] = Cursor(row, CURSOR, matrix=matrix, column=column)
        rows = py("support.stored_rows({0}, {1})", matrix.code, column.code)
        loop = ast.For(row, rows, replace(self, steps=()).statement(node.body), [], lineno=0)
        return noted(loop, trailing=[*node.remarks], declares=True)

    def _loop(self, node: cpp.Loop) -> list[ast.stmt]:
        match node.start.actions:
            case [cpp.Variable(cpp.Name("InnerIterator"), _, cpp.Call(_, [_, _] as given)) as cursor]:
                return [self._entries(node, cursor, given)]
        start = self.statement(node.start)
        if count := find_count(node, self.effects):
            counter = self.expressions(node.test).target(count.counter)
            if counter.kind == INT and not (counter.kind.is_unsigned and count.step < 0):
                # The count itself makes the first assignment.
                others = [x for x in start if not (isinstance(x, ast.Assign) and counter.code in x.targets)]
                return [*others, self._range(node, count, counter)]
        steps, test = self.statement(node.step), self.expressions(node.test, True).condition(node.test)
        body = replace(self, steps=steps).statement(node.body)
        return [*start, noted(ast.While(test, body + steps, []), trailing=[*node.remarks])]

    def _range(self, node: cpp.Loop, count: Count, counter: Value) -> ast.stmt:
        first, limit = self.expressions(node.test).values([count.initial, count.limit])
        first, step = converted(first, counter.kind), count.step
        is_natural = first.is_natural and step > 0
        if limit.kind.is_unsigned and not is_natural:
            raise Refusal(WRAPS_AROUND)
        rounding = "floor" if count.is_inclusive == (step > 0) else "ceil"
        stop = py(f"math.{rounding}({{0}})", limit.code) if limit.kind == REAL else integer(limit).code
        stop = code.shifted(stop, count.is_inclusive * (1 if step > 0 else -1))
        # C++ leaves the counter one step past its last value.
        if step == 1:
            values = py("range({0})", [stop] if code.constant(first.code) == 0 else [first.code, stop])
            final = py("max({0}, {1})", first.code, stop)
        else:
            values = py("range({0}, {1}, {2})", first.code, stop, step)
            final = py(f"{{0}} {'+' if step > 0 else '-'} {abs(step)} * len({{1}})", first.code, values)
        self.scope.variables[count.counter.name] = counter.but(is_count=is_natural)
        body = replace(self, steps=()).statement(node.body)
        ending = [] if count.is_own else [assign(counter.code, final, is_implied=True)]
        loop = ast.For(counter.code, values, body, ending, lineno=0)
        return noted(loop, trailing=[*node.remarks], declares=count.is_own)
