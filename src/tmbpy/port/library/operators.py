"""C++'s operators, on values whose types are known."""

import ast
from dataclasses import replace

from tmbpy.port.code import constant, own_callee, same
from tmbpy.port.library.conversions import as_eigen, grid, integer, real, shape_of, shaped_like, single, truth
from tmbpy.port.library.kinds import BOOL, INT, MATRIX, REAL, SPARSE, TEXT, Element, Form, Kind
from tmbpy.port.library.values import Pointer, Unweighted, Value, computed
from tmbpy.port.refusals import WRAPS_AROUND, Refusal

ARITHMETIC = ("+", "-", "*", "/")
#: Each with the suffix of its `CondExp` function.
COMPARISONS = {"<": "Lt", "<=": "Le", ">": "Gt", ">=": "Ge", "==": "Eq", "!=": "Ne"}


def is_numeric(value: Value) -> bool:
    return value.kind.is_scalar or value.kind.is_dense or value.kind == SPARSE


def unary(operator: str, value: Value) -> Value:
    kind = value.kind
    if operator == "!" and kind.is_dense and kind.element is Element.BOOL:
        return computed("~{0}", kind, value)
    if operator == "!" and isinstance(test := value.code, ast.Compare) and isinstance(test.ops[0], ast.Is):
        return computed("{0} is not None", BOOL, test.left)
    if operator == "!":
        return computed("not {0}", BOOL, value if kind.is_scalar else truth(value))
    if operator == "~" or kind.is_unsigned or not is_numeric(value):
        raise Refusal(f"`{operator}` on a {'unsigned ' * kind.is_unsigned}{kind} is not translated")
    value = integer(value) if kind == BOOL else as_eigen(value)
    if operator == "+":
        return value.but(is_assignable=False)
    sign, code = without_sign("-", value.code)
    return Value(code, value.kind) if sign == "+" and kind.is_scalar else computed("-{0}", value.kind, value)


def without_sign(operator: str, right: ast.expr) -> tuple[str, ast.expr]:
    """Turns `+ -x` into `- x`."""
    if operator in ("+", "-") and isinstance(right, ast.UnaryOp) and isinstance(right.op, ast.USub):
        return "-" if operator == "+" else "+", right.operand
    return operator, right


def binary(operator: str, left: Value, right: Value) -> Value:
    a, b = left.kind, right.kind
    result: Value | None = None
    is_weighed = operator == "*" and a == b == REAL and Unweighted in (type(left), type(right))
    if is_weighed and not any(own_callee(node) for side in (left, right) for node in ast.walk(side.code)):
        result = Unweighted(ast.Constant(0.0), REAL)  # even beside the log of 0, as in TMB
    elif a.is_complex or b.is_complex:
        result = _on_complex(operator, left, right)
    elif a.is_scalar and b.is_scalar:
        result = _on_scalars(operator, left, right)
        is_single = REAL in (a, b) and all(x.is_single or x.is_whole for x in (a, b))
        result = single(result) if result and is_single and result.kind == REAL else result
    elif isinstance(left, Pointer):
        result = _on_pointer(operator, left, right)
    elif a.form in (Form.ROWWISE, Form.COLWISE) and b.is_line and operator in ARITHMETIC:
        result = computed(f"{{0}} {operator} {{1}}", replace(a, form=Form.GRID), left, along(a, right))
    elif operator in (*COMPARISONS, "&&", "||") and is_numeric(left) and is_numeric(right):
        result = _masks(operator, left, right)
    elif a == b == TEXT and operator in ("==", "!="):
        result = computed(f"{{0}} {operator} {{1}}", BOOL, left, right)
    elif operator in ARITHMETIC and is_numeric(left) and is_numeric(right):
        if a.is_scalar or b.is_scalar:
            result = _with_scalar(operator, left, right)
        elif a.element is b.element:
            is_product = operator == "*" and (a.is_matrix or b.is_matrix)
            result = _product(left, right) if is_product else _elementwise(operator, left, right)
    if result and operator == "/" and result.kind.is_dense and result.kind.element is Element.INT:
        result = computed("np.trunc({0}).astype(int)", result.kind, result, rank=result.rank)
    if result is None:
        raise Refusal(f"`{operator}` between `{a}` and `{b}` is not translated")
    return result


def along(lines: Kind, line: Value) -> Value:
    """What NumPy pairs with each row, or with each column."""
    return line if lines.form is Form.ROWWISE else line.view("{0}[:, None]", line.kind)


def _on_complex(operator: str, left: Value, right: Value) -> Value | None:
    """They pair as real numbers do."""
    if operator not in ARITHMETIC:
        return None
    sides = (x.but(kind=replace(x.kind, element=Element.REAL)) for x in (left, right))
    result = binary(operator, *sides)
    return result.but(kind=replace(result.kind, element=Element.COMPLEX))


def _on_pointer(operator: str, left: Pointer, right: Value) -> Value | None:
    if right.kind.is_whole and operator in ("+", "-"):
        is_start = constant(left.code) == 0 and operator == "+"
        return left.but(
            code=integer(right).code if is_start else binary(operator, Value(left.code, INT), right).code
        )
    if not (isinstance(right, Pointer) and same(left.base.code, right.base.code)):
        return None
    if operator == "-" and constant(right.code) == 0:
        return Value(left.code, INT)
    return _on_scalars(operator, Value(left.code, INT), Value(right.code, INT))


def _masks(operator: str, left: Value, right: Value) -> Value | None:
    """A comparison of Eigen's arrays, element by element."""
    left, right = as_eigen(left), as_eigen(right)
    forms = {x.kind.form for x in (left, right) if not x.kind.is_scalar}
    is_logical = left.kind.element is right.kind.element is Element.BOOL
    if (
        len(forms) > 1
        or left.kind.is_matrix
        or right.kind.is_matrix
        or not (is_logical or operator in COMPARISONS)
    ):
        return None
    symbol = operator if operator in COMPARISONS else operator[0]
    return computed(f"{{0}} {symbol} {{1}}", Kind(forms.pop(), Element.BOOL), left, right)


def _on_scalars(operator: str, left: Value, right: Value) -> Value | None:
    is_unsigned = left.kind.is_unsigned or right.kind.is_unsigned
    is_whole = left.kind.is_whole and right.kind.is_whole
    is_natural = left.is_natural and right.is_natural and operator != "-"
    if is_unsigned and is_whole and not is_natural:
        raise Refusal(WRAPS_AROUND)
    if operator in ("&&", "||") or (operator in ("&", "|") and left.kind == right.kind == BOOL):
        return _logical(ast.And if operator[0] == "&" else ast.Or, truth(left).code, truth(right).code)
    if operator in COMPARISONS:
        return computed(f"{{0}} {operator} {{1}}", BOOL, left, right)
    if is_whole and operator in (*ARITHMETIC, "%", "&", "|", "^", "<<", ">>"):
        # C++ rounds a quotient towards zero, where Python rounds it down.
        spellings = {
            "/": "{0} // {1}" if is_natural else "int({0} / {1})",
            "%": "{0} % {1}" if is_natural else "int(math.fmod({0}, {1}))",
        }
        template, kind = spellings.get(operator), replace(INT, is_unsigned=is_unsigned)
        template = template or f"{{0}} {operator} {{1}}"
        return computed(template, kind, integer(left), integer(right), is_count=is_natural)
    if operator not in ARITHMETIC:
        return None
    if operator != "/" and _is_python_int(left) and _is_python_int(right):
        left, right = (real(x) if x.kind == REAL else x for x in (left, right))
    operator, code = without_sign(operator, right.code)
    return computed(f"{{0}} {operator} {{1}}", REAL, left, code)


def _is_python_int(value: Value) -> bool:
    """`Type(2)` is written as 2, and integers would overflow and refuse negative powers."""
    return value.kind.is_whole or isinstance(constant(value.code), int)


def _logical(operator: type[ast.boolop], left: ast.expr, right: ast.expr) -> Value:
    first, second = (
        side.values if isinstance(side, ast.BoolOp) and isinstance(side.op, operator) else [side]
        for side in (left, right)
    )
    return Value(ast.BoolOp(operator(), [*first, *second]), BOOL)


def _with_scalar(operator: str, left: Value, right: Value) -> Value | None:
    scalar, whole = (left, right) if left.kind.is_scalar else (right, left)
    if scalar.kind.is_real and not whole.kind.is_real:
        return None
    if whole.kind.is_matrix and (operator in ("+", "-") or (operator == "/" and scalar is left)):
        return None
    if scalar is left:  # only an array on the left keeps its shape
        right = whole = as_eigen(whole)
    shape = shape_of(whole) if whole.kind.is_array else None
    return computed(f"{{0}} {operator} {{1}}", whole.kind, left, right, rank=whole.rank, shape=shape)


def _elementwise(operator: str, left: Value, right: Value) -> Value | None:
    template, a, b = f"{{0}} {operator} {{1}}", left.kind, right.kind
    if a.is_matrix != b.is_matrix or (a.is_matrix and operator == "/"):
        return None
    if SPARSE in (a, b):
        kind = SPARSE if a == b else MATRIX
        return computed(template, kind, left, right) if {a, b} <= {SPARSE, MATRIX} else None
    if a.is_array:
        return computed(template, a, left, shaped_like(right, left), rank=left.rank, shape=shape_of(left))
    right = as_eigen(right)
    if a.form is not right.kind.form:
        if not (a.is_grid or b.is_grid):
            return None
        left, right = grid(left), grid(right)
    return computed(template, left.kind, left, right)


def _product(left: Value, right: Value) -> Value | None:
    a, b = left.kind, right.kind
    if not a.is_matrix:
        return None
    if not b.is_matrix:
        if b.form not in (Form.COLUMN, Form.ARRAY) or a.form is Form.COLUMN:
            return None
        template = "np.atleast_1d({0} @ {1})" if a.form is Form.ROW else "{0} @ {1}"
        return computed(template, a.vector, left.code, as_eigen(right).code)
    if (a.form, b.form) == (Form.ROW, Form.COLUMN):
        return computed("{0} @ {1}", a.scalar, left.code, right.code)
    square = replace(a, form=Form.GRID)
    if (a.form, b.form) == (Form.COLUMN, Form.ROW):
        return computed("np.outer({0}, {1})", square, left.code, right.code)
    left, right = grid(left) if a.form is Form.COLUMN else left, grid(right) if b.form is Form.ROW else right
    kind = a if a.form is Form.ROW or a == b else b if b.form is Form.COLUMN else square
    return computed("{0} @ {1}", kind, left.code, right.code)


def power(base: Value, exponent: Value) -> Value:
    if _is_python_int(base) and not (exponent.kind.is_real and constant(exponent.code) is None):
        base = real(base)  # NumPy refuses negative powers of integers
    kind = base.kind if base.kind.is_dense else exponent.kind if exponent.kind.is_dense else REAL
    return computed(
        "{0} ** {1}",
        replace(kind, element=Element.COMPLEX if base.kind.is_complex else Element.REAL),
        base,
        exponent,
    )


def choice(test: ast.expr, first: Value, second: Value) -> Value:
    """`test ? first : second`"""
    if first.kind == second.kind == TEXT:
        return computed("{1} if {0} else {2}", TEXT, test, first, second)
    if first.kind == second.kind and first.kind.is_dense:
        chosen = computed("{1} if {0} else {2}", first.kind, test, first, second)
        vars(chosen.code)["is_dense"] = True
        return chosen.but(aliases=first.aliases | second.aliases)
    if not (first.kind.is_scalar and second.kind.is_scalar):
        raise Refusal("`?:` is translated only between numbers, or dense containers of one type. Use `if`")
    if first.kind.is_unsigned != second.kind.is_unsigned:
        raise Refusal(WRAPS_AROUND)
    if REAL in (first.kind, second.kind):
        first, second = real(first), real(second)
    elif first.kind != second.kind:
        first, second = integer(first), integer(second)
    is_count = first.is_natural and second.is_natural
    kind = replace(first.kind, is_single=first.kind.is_single and second.kind.is_single)
    return computed("{1} if {0} else {2}", kind, test, first, second, is_count=is_count)
