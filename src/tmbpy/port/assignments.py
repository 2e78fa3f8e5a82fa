"""Translates what changes a variable."""

import ast

from tmbpy.port import densities
from tmbpy.port.calls import Calls, stored
from tmbpy.port.code import branch, called, noted, parts_of, py, same, statement
from tmbpy.port.conversions import converted, copied, flat, grid, integer, mismatch, real, shaped_like, zeros
from tmbpy.port.effects import root_name
from tmbpy.port.kinds import INT, MATRIX, SPARSE, Value, computed, literal
from tmbpy.port.operators import binary, without_sign
from tmbpy.port.refusals import Refusal
from tmbpy.port.syntax import Node, split_name


class Assignments(Calls):
    def target(self, node: Node) -> Value:
        target = self.expression(node)
        if not target.is_assignable:
            raise Refusal(f"an assignment to `{node.text}` is not translated")
        match target.code:
            case ast.Call(func=ast.Attribute(value=matrix, attr="diagonal")):
                return target.but(code=py("{0}[np.diag_indices(min({0}.shape))]", matrix))
            case ast.Subscript(value=ast.Call(func=ast.Attribute(value=matrix, attr="diagonal"))):
                if target.kind.is_scalar:
                    return target.but(code=py("{0}[{1}, {1}]", matrix, target.code.slice))
        inner = target.code
        while isinstance(inner, ast.Subscript | ast.Attribute):
            inner = inner.value
        if not isinstance(inner, ast.Name):
            raise Refusal(f"an assignment to `{node.text}` is not translated")
        return target

    def owned(self, value: Value, owner: str, node: Node) -> Value:
        """C++ copies on assignment. Python must too if either side is changed later."""
        changed = {write.name for write in self.later_writes(node) if write.in_place}
        is_kept = owner in self.returned and not self.is_model
        return copied(value) if is_kept or changed & {owner, *value.aliases} else value

    @property
    def is_model(self) -> bool:
        return self.definition is self.module.objective

    def assignment(self, node: Node) -> list[ast.stmt]:
        if node.kind == "update_expression":
            return self.assign(node["argument"], node.operator[0], literal(1))
        left, operator, right = node["left"], node.operator[:-1], node["right"].bare()
        is_whole_statement = node is self.full_expression
        if is_whole_statement and right.kind == "conditional_expression" and self.effects.within(right):
            return self._by_branches(node, right)
        if is_whole_statement and right.kind == "assignment_expression" and not operator:
            return self._chained(node, right)
        return self.assign(left, operator, self.value(right))

    def _by_branches(self, node: Node, choice: Node) -> list[ast.stmt]:
        """`x = c ? a : b(k++)` needs an `if`."""
        if self.effects.within(choice["condition"]) or self.effects.within(node["left"]):
            raise Refusal("this changes two things at once. Give each change its own statement")
        blocks, kinds = [], set()
        for side in (choice["consequence"], choice["alternative"]):
            kinds.add((value := self.value(side)).kind)
            lines = self.assign(node["left"], node.operator[:-1], value)
            blocks.append([*self.before, *lines, *self.after])
            self.before, self.after = [], []
        if len(kinds) > 1:
            raise Refusal("give both sides of this `?:` one type")
        return [branch(self.condition(choice["condition"]), *blocks)]

    def _chained(self, node: Node, inner: Node) -> list[ast.stmt]:
        """`a = b = c`"""
        if self.effects.within(node["left"]) or self.effects.within(inner["left"]):
            raise Refusal("this changes two things at once. Give each change its own statement")
        changed = self.effects.written(inner)
        if changed & {*node["left"].names()[1:], *inner["left"].names()[1:]}:
            raise Refusal("an index changes inside this expression. Give the change its own statement")
        self.full_expression = inner
        return [*self.assignment(inner), *self.assign(node["left"], "", self.value(inner["left"]))]

    def assign(self, left: Node, operator: str, value: Value) -> list[ast.stmt]:
        """`left = value`, or with an operator `left += value`."""
        if entry := self.sparse_entry(left.bare()):
            entries, key = entry
            value = binary(operator, self.value(left), value) if operator else value
            return [
                noted(statement("{0}[{1}] = {2}", entries.code, key, real(value).code), is_container=True)
            ]
        target, left = self.target(left), left.bare()
        kind = target.kind
        if kind.is_scalar:
            return [_to_scalar(target, operator, value)]
        if operator or not _is_variable(left):
            _refuse_overlap(target, value)
        if operator and (kind == SPARSE or (operator == "*" and kind.is_matrix and not value.kind.is_scalar)):
            operator, value = "", binary(operator, target, value)
        if operator or not _is_variable(left):
            return [_in_place(target, operator, value)]
        if kind.is_dense and value.kind.is_scalar:
            value = computed("np.full_like({0}, {1})", kind, target, converted(value, kind.scalar))
        elif kind.form == "array" and value.kind.form != "array" and value.kind.element == kind.element:
            value = shaped_like(value, target).but(kind=kind)
        value = stored(value, kind)
        value = self.owned(value, root_name(left), left) if left.kind == "identifier" else copied(value)
        return [noted(statement("{0} = {1}", target.code, value.code), is_container=True)]

    def comma_initializer(self, parts: list[Node]) -> list[ast.stmt]:
        """`x << 1, 2, 3` fills row by row."""
        left, items = parts[0]["left"], [parts[0]["right"], *parts[1:]]
        target, values = self.target(left), [self.value(item) for item in items]
        if any(root_name(left) in item.names() for item in items):
            raise Refusal(f"`{root_name(left)}` is read while `<<` fills it")
        if all(value.kind.is_scalar for value in values) and target.kind.is_dense:
            code = py(
                "[{0}]",
                [(value if target.kind.element == "real" else integer(value)).code for value in values],
            )
        elif target.kind.is_line and all(value.kind.element == target.kind.element for value in values):
            code = py("np.hstack([{0}])", [(x if x.kind.is_scalar else flat(x)).code for x in values])
        else:
            raise Refusal(f"`<<` is not translated for these parts of a {target.kind}")
        if target.kind.form == "grid":
            code = py("np.reshape({0}, {1}.shape)", code, target.code)
        elif target.kind.form == "array":
            code = py("np.reshape({0}, {1}.shape, order='F')", code, target.code)
        return [statement("{0} = {1}", _elements(target), code)]

    def changing_method(self, node: Node) -> list[ast.stmt]:
        function = node["function"].bare()
        owner, method, parts = (
            function["argument"],
            split_name(function["field"])[1],
            node["arguments"].children,
        )
        if method == "simulate":
            return self._simulate(self.expression(owner), parts[0])
        if method == "setZero" and (entries := self.find(f"{owner.text}.entries")):
            return [noted(statement("{0} = {{}}", entries.code), is_container=True)]
        target, arguments = self.target(owner), self.arguments(node)
        kind = target.kind
        match method, arguments:
            case (("setZero" | "setIdentity"), []) if kind == SPARSE:
                template = (
                    "sparse.csc_array({0}.shape)" if method == "setZero" else "sparse.eye_array(*{0}.shape)"
                )
                return self.assign(owner, "", computed(template, SPARSE, target))
            case (("setZero" | "setOnes"), []) if kind.is_dense:
                return [_in_place(target, "", literal(int(method == "setOnes")))]
            case (("fill" | "setConstant"), [value]) if kind.is_dense and value.kind.is_scalar:
                return [_in_place(target, "", value)]
            case "setIdentity", [] if kind.form == "grid":
                return [statement("{0} = np.eye(*{1}.shape)", _elements(target), target.code)]
            case (("setSigma" | "setQ"), [_]) if kind.form == "density":
                return self.assign(owner, "", densities.construct(kind.label, arguments))
            case (("resize" | "setZero"), [_, *_]) if _is_variable(owner.bare()):
                if len(arguments) == {"column": 1, "list": 1, "grid": 2}.get(kind.form):
                    return _resized(target, [integer(size).code for size in arguments], method == "resize")
        raise Refusal(f"`.{method}()` of a {kind} is not translated with these arguments")

    def _simulate(self, density: Value, part: Node) -> list[ast.stmt]:
        target = self.target(part)
        return [_in_place(target, "", densities.draw(density, target))]


def _is_variable(node: Node) -> bool:
    """Whether a container that is assigned to is a variable or an item of a list, and so can change size."""
    function = node.get("function")
    return not (function and function.bare().kind == "field_expression")


def _to_scalar(target: Value, operator: str, value: Value) -> ast.stmt:
    if not operator:
        return statement("{0} = {1}", target.code, converted(value, target.kind).code)
    result = converted(binary(operator, target, value), target.kind).code
    if isinstance(result, ast.BinOp) and same(result.left, target.code):
        line = ast.AugAssign(target.code, result.op, result.right)  # type: ignore[arg-type]
        return noted(line, is_number=True)
    return statement("{0} = {1}", target.code, result)


def _elements(target: Value) -> ast.expr:
    """A target that is filled, where a plain name would be bound anew."""
    indices = parts_of(target.code.slice) if isinstance(target.code, ast.Subscript) else []
    is_part = len(indices) > 1 or any(
        isinstance(x, ast.Slice) or called(x) == "np.diag_indices" for x in indices
    )
    return target.code if is_part else py("{0}[:]", target.code)


def _in_place(target: Value, operator: str, value: Value) -> ast.stmt:
    kind = target.kind
    if (
        not kind.is_dense
        or operator not in ("", "+", "-", "*", "/")
        or (operator == "/" and kind.element == "int")
    ):
        raise Refusal(f"`{operator}=` on a {kind} is not translated")
    if value.kind.is_scalar:
        value = (
            converted(value, INT)
            if kind.element == "int"
            else value
            if value.kind.element != "bool"
            else real(value)
        )
    elif value.kind == SPARSE and kind.form == "grid":
        value = converted(value, MATRIX)
    elif not value.kind.is_dense or value.kind.element != kind.element:
        raise mismatch(value, f"`{kind}`")
    elif kind.form == "array":
        value = shaped_like(value, target)
    else:
        value = grid(value) if kind.form == "grid" else flat(value)
    if not operator:
        return statement("{0} = {1}", _elements(target), value.code)
    operator, code = without_sign(operator, value.code)
    return statement(
        f"{{0}} {operator}= {{1}}",
        _elements(target) if isinstance(target.code, ast.Attribute) else target.code,
        code,
    )


def _refuse_overlap(target: Value, value: Value) -> None:
    """Eigen writes each element as it reads, where NumPy reads them all first."""

    def pattern(part: str) -> list[str] | str:
        match ast.parse(part.replace("@", ""), mode="eval").body:
            case ast.Subscript(value=owner, slice=ast.Tuple(elts=axes)):
                spelled = [
                    ast.unparse(x) if isinstance(x, ast.Slice) or ast.unparse(x) == "..." else ""
                    for x in axes
                ]
                return [ast.unparse(owner), *spelled]  # two rows are the same row, or lie apart
        return part

    for name, written in target.pending:
        if any(name == other and pattern(read) != pattern(written) for other, read in value.pending):
            raise Refusal(f"both sides use parts of `{name}` that may overlap. Copy the right side first")


def _resized(target: Value, sizes: list[ast.expr], keeps: bool) -> list[ast.stmt]:
    """`resize` keeps the elements if their number stays the same."""
    fresh = noted(
        statement("{0} = {1}", target.code, zeros(target.kind, sizes)), is_container=True, resizes=keeps
    )
    if not keeps:
        return [fresh]
    if len(sizes) == 1:
        return [branch(py("len({0}) != {1}", target.code, *sizes), [fresh])]
    kept = noted(
        statement("{0} = {0}.reshape({1}, {2}, order='F').copy()", target.code, *sizes), is_container=True
    )
    return [branch(py("{0}.size != {1} * {2}", target.code, *sizes), [fresh], [kept])]
