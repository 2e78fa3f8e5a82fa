"""C++'s operators, on values whose types are known."""

import ast
from dataclasses import replace

from tmbpy.port.code import constant, py
from tmbpy.port.conversions import flat, grid, integer, real, shape_of, shaped_like, truth
from tmbpy.port.kinds import BOOL, INT, MATRIX, REAL, SPARSE, TEXT, Kind, Value, computed
from tmbpy.port.refusals import Refusal

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


def unary(operator: str, value: Value) -> Value:
    kind = value.kind
    if operator == "!":
        return computed("not {0}", BOOL, value if kind.is_scalar else truth(value), is_natural=True)
    if operator == "~" or kind.is_unsigned or not (kind.is_scalar or kind.is_dense or kind == SPARSE):
        raise Refusal(f"`{operator}` on a {'unsigned ' * kind.is_unsigned}{kind} is not translated")
    value = integer(value) if kind == BOOL else flat(value) if kind.form == "array" else value
    return value.but(is_assignable=False) if operator == "+" else negated(value)


def negated(value: Value) -> Value:
    code = value.code
    if isinstance(code, ast.UnaryOp) and isinstance(code.op, ast.USub) and value.kind.is_scalar:
        return Value(code.operand, value.kind)
    return computed("-{0}", value.kind, value)


def binary(operator: str, left: Value, right: Value) -> Value:
    a, b = left.kind, right.kind
    if a.is_scalar and b.is_scalar:
        return _on_scalars(operator, left, right)
    result = None
    if a == b == TEXT and operator in ("==", "!="):
        result = computed(f"{{0}} {operator} {{1}}", BOOL, left, right)
    elif operator in ("+", "-", "*", "/") and all(k.is_scalar or k.is_dense or k == SPARSE for k in (a, b)):
        if a.is_scalar or b.is_scalar:
            result = _with_scalar(operator, left, right)
        elif a.element == b.element:
            is_product = operator == "*" and (a.is_matrix or b.is_matrix)
            result = _product(left, right) if is_product else _elementwise(operator, left, right)
    if result is None or (operator == "/" and result.kind.element == "int"):
        raise Refusal(f"`{operator}` between `{a}` and `{b}` is not translated")
    return result


def _on_scalars(operator: str, left: Value, right: Value) -> Value:
    is_unsigned = left.kind.is_unsigned or right.kind.is_unsigned
    is_whole = left.kind.is_whole and right.kind.is_whole
    is_natural = left.is_natural and right.is_natural
    if is_unsigned and is_whole and (operator == "-" or not is_natural):
        raise Refusal("an unsigned integer may wrap around here. Use `int`")
    if operator in ("&&", "||") or (operator in ("&", "|") and left.kind == right.kind == BOOL):
        return _logical(ast.And if operator[0] == "&" else ast.Or, truth(left).code, truth(right).code)
    if operator in COMPARISONS:
        return computed(f"{{0}} {operator} {{1}}", BOOL, left, right, is_natural=True)
    if operator not in ("+", "-", "*", "/", "%") or (operator == "%" and not is_whole):
        raise Refusal(f"`{operator}` between `{left.kind}` and `{right.kind}` is not translated")
    if not is_whole:
        if operator != "/" and _is_python_int(left) and _is_python_int(right):
            left, right = (real(x) if x.kind == REAL else x for x in (left, right))
        return Value(_arithmetic(operator, left.code, right.code), REAL)
    left, right = integer(left), integer(right)
    # C++ rounds a quotient towards zero, where Python rounds it down.
    spellings = {
        "/": "{0} // {1}" if is_natural else "int({0} / {1})",
        "%": "{0} % {1}" if is_natural else "int(math.fmod({0}, {1}))",
    }
    template = spellings.get(operator, f"{{0}} {operator} {{1}}")
    kind = replace(INT, is_unsigned=is_unsigned)
    return computed(template, kind, left, right, is_natural=is_natural and operator != "-")


def _is_python_int(value: Value) -> bool:
    """`Type(2)` is written as 2, and integers would overflow and refuse negative powers."""
    return value.kind.is_whole or isinstance(constant(value.code), int)


def _logical(operator: type[ast.boolop], left: ast.expr, right: ast.expr) -> Value:
    first, second = (
        side.values if isinstance(side, ast.BoolOp) and isinstance(side.op, operator) else [side]
        for side in (left, right)
    )
    return Value(ast.BoolOp(operator(), [*first, *second]), BOOL, is_natural=True)


def without_sign(operator: str, right: ast.expr) -> tuple[str, ast.expr]:
    """Turns `+ -x` into `- x`."""
    if operator in ("+", "-") and isinstance(right, ast.UnaryOp) and isinstance(right.op, ast.USub):
        return "-" if operator == "+" else "+", right.operand
    return operator, right


def _arithmetic(operator: str, left: ast.expr, right: ast.expr) -> ast.expr:
    operator, right = without_sign(operator, right)
    return py(f"{{0}} {operator} {{1}}", left, right)


def _with_scalar(operator: str, left: Value, right: Value) -> Value | None:
    scalar, whole = (left, right) if left.kind.is_scalar else (right, left)
    if whole.kind.element == "int" and not scalar.kind.is_whole:
        return None
    if whole.kind.is_matrix and (operator in ("+", "-") or (operator == "/" and scalar is left)):
        return None
    if whole.kind.form == "array" and scalar is left:  # only an array on the left keeps its shape
        right = whole = flat(whole)
    shape = shape_of(whole) if whole.kind.form == "array" else None
    return computed(f"{{0}} {operator} {{1}}", whole.kind, left, right, rank=whole.rank, shape=shape)


def _elementwise(operator: str, left: Value, right: Value) -> Value | None:
    template, a, b = f"{{0}} {operator} {{1}}", left.kind, right.kind
    if a.is_matrix != b.is_matrix or (a.is_matrix and operator == "/"):
        return None
    if SPARSE in (a, b):
        return (
            computed(template, a if a == b else MATRIX, left, right) if {a, b} <= {SPARSE, MATRIX} else None
        )
    if a.form == "array":
        return computed(template, a, left, shaped_like(right, left), rank=left.rank, shape=shape_of(left))
    if b.form == "array":
        right = flat(right)
    if a.form != right.kind.form:
        if "grid" not in (a.form, b.form):
            return None
        left, right = grid(left), grid(right)
    return computed(template, left.kind, left, right)


def _product(left: Value, right: Value) -> Value | None:
    a, b = left.kind, right.kind
    if not a.is_matrix:
        return None
    if not b.is_matrix:
        if b.form not in ("column", "array") or a.form == "column":
            return None
        template = "np.atleast_1d({0} @ {1})" if a.form == "row" else "{0} @ {1}"
        return Value(py(template, left.code, flat(right).code), a.vector)
    if (a.form, b.form) == ("row", "column"):
        return Value(py("{0} @ {1}", left.code, right.code), a.scalar)
    if (a.form, b.form) == ("column", "row"):
        return Value(py("np.outer({0}, {1})", left.code, right.code), replace(a, form="grid"))
    left, right = grid(left) if a.form == "column" else left, grid(right) if b.form == "row" else right
    kind: Kind = a if a.form == "row" or a == b else b if b.form == "column" else replace(a, form="grid")
    return Value(py("{0} @ {1}", left.code, right.code), kind)


def power(base: Value, exponent: Value) -> Value:
    if _is_python_int(base) and not (exponent.kind.element == "real" and constant(exponent.code) is None):
        base = real(base)  # NumPy refuses negative powers of integers
    kind = base.kind if base.kind.is_dense else exponent.kind if exponent.kind.is_dense else REAL
    return computed("{0} ** {1}", replace(kind, element="real"), base, exponent)
