"""The names of types, and what their constructors make."""

import ast
from dataclasses import replace

from tmbpy.port.code import name, packed, py
from tmbpy.port.library import densities, kinds
from tmbpy.port.library.conversions import cast, converted, flat, integer, plain
from tmbpy.port.library.kinds import BOOL, EXTENTS, INDICES, INT, MATRIX, REAL, SPARSE, TEXT, Form, Kind
from tmbpy.port.library.rows import look_up
from tmbpy.port.library.values import Value
from tmbpy.port.refusals import Refusal

UNSIGNED = replace(INT, is_unsigned=True)
PLAIN_TYPES = {
    **dict.fromkeys(("int", "long", "long int", "long long", "Index"), INT),
    **dict.fromkeys(("unsigned", "unsigned int", "unsigned long", "size_t"), UNSIGNED),
    **{"bool": BOOL, "double": REAL, "void": kinds.VOID, "string": TEXT},
}
CONTAINERS = {"vector": kinds.VECTOR, "matrix": MATRIX, "array": kinds.ARRAY, "SparseMatrix": SPARSE}
MESHES = {form.value: Kind(form) for form in (Form.MESH, Form.ANISOTROPIC_MESH)}
#: How many sizes a constructor takes. That of TMB's array takes any number.
AXES = {Form.COLUMN: 1, Form.LIST: 1, Form.GRID: 2, Form.SPARSE: 2}


def container_of(container: Kind, item: Kind) -> Kind | None:
    if item == REAL or (item == INT and not item.is_unsigned and container != SPARSE):
        return replace(container, element=item.element)
    return Kind(Form.LIST, item=item) if container.is_line and not item.is_scalar else None


def zeros(kind: Kind, sizes: list[ast.expr]) -> ast.expr:
    """A new value of this type. TMB's containers start at zero."""
    if kind.is_scalar or kind == TEXT:
        return py({BOOL: "False", INT: "0", REAL: "0.0", TEXT: "''"}[kind])
    if kind.item:
        return py("[{0} for {1} in range({2})]" if sizes else "[]", zeros(kind.item, []), name("_"), sizes)
    if kind in MESHES.values():
        raise Refusal(f"{kind} is translated only in DATA_STRUCT")
    if kind.form is Form.DENSITY and kind != densities.MVNORM:
        raise Refusal(f"a {kind} density must get its arguments where it is declared")
    shape = packed(sizes or [py("0")] * (1 if kind.is_line or kind.is_array else 2))
    if kind == SPARSE:
        return py("sparse.csc_array({0})", shape)
    return py("np.zeros({0})" if kind.is_real else "np.zeros({0}, dtype=int)", shape)


def constructed(kind: Kind, arguments: list[Value]) -> Value:
    """`kind(arguments)`"""
    if kind.form is Form.DENSITY and [x.kind for x in arguments] != [kind]:
        if density := look_up(densities.CLASSES, kind.name, arguments):
            return density
        raise Refusal(f"this form of {kind} is not translated")
    if kind.is_scalar and len(arguments) == 1:
        return cast(arguments[0], kind)
    if kind.is_array and arguments and arguments[-1].kind in (INDICES, EXTENTS):
        *elements, extents = arguments
        shape = extents.code if extents.kind == EXTENTS else py("tuple({0})", extents.code)
        if not elements:
            return Value(zeros(kind, [shape]), kind)
        if len(elements) == 1 and elements[0].kind.element is kind.element:
            return flat(elements[0]).view("{0}.reshape({1}, order='F')", kind, shape)
    count = len(arguments)
    if all(x.kind.is_scalar for x in arguments) and (kind.is_array or count in (0, AXES.get(kind.form))):
        if any(x.kind == REAL for x in arguments):
            raise Refusal("a size must be an integer")
        rank = count if kind.is_array and count else None
        return Value(zeros(kind, [integer(x).code for x in arguments]), kind, rank=rank)
    if count == 1:
        return converted(plain(arguments[0]), kind).evaluated()
    raise Refusal(f"this way to construct a {kind} is not translated")


def stored(value: Value, kind: Kind) -> Value:
    """`value` as a variable or an argument of this type holds it."""
    return converted(densities.held(value), kind)
