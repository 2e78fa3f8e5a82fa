"""The C++ types that a port tracks."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum


class Element(Enum):
    BOOL = "bool"
    INT = "int"
    REAL = "Type"
    COMPLEX = "std::complex<Type>"


class Form(Enum):
    SCALAR = "scalar"
    COLUMN = "column"  # one axis in Python
    ROW = "row"  # likewise
    GRID = "grid"  # two axes
    ARRAY = "array"  # TMB's, with any number of axes, which Eigen sees as one column
    SPARSE = "SparseMatrix"
    LIST = "list"
    TEXT = "string"
    VOID = "void"
    DENSITY = "density"
    EXTENTS = "dim"  # a tuple in Python
    STRUCT = "struct"  # a SimpleNamespace
    OBJECT = "object"  # of one of the library's classes
    UNORDERED = "vector whose order only Eigen knows"
    POINTER = "pointer"  # a position in a known container
    FUNCTION = "functor"
    SEXP = "SEXP"
    ROWWISE = "rowwise"
    COLWISE = "colwise"
    MESH = "spde_t"
    ANISOTROPIC_MESH = "spde_aniso_t"


@dataclass(frozen=True)
class Kind:
    form: Form
    element: Element = Element.REAL
    #: Eigen's Matrix, whose `*` is a product, as against its Array.
    is_matrix: bool = False
    #: What a list holds.
    item: Kind | None = None
    #: The class of a density, a struct or an object, as C++ names it.
    name: str = ""
    #: The types in a struct's angle brackets, the result of a functor, or the vector that has no order.
    arguments: tuple[Kind, ...] = ()
    #: Those of an Eigen type that fixes its own.
    sizes: tuple[int, ...] = field(default=(), compare=False)
    #: A `std::vector`, which keeps its items when it is resized.
    is_standard: bool = field(default=False, compare=False)
    #: The struct that derives from this container.
    subclass: Kind | None = field(default=None, compare=False)
    #: C++'s `float`.
    is_single: bool = field(default=False, compare=False)
    #: TMB's `data_indicator`, which a port holds as its ones.
    is_indicator: bool = field(default=False, compare=False)
    is_unsigned: bool = field(default=False, compare=False)
    #: A transpose that has not been stored in a matrix, so that one index runs along its rows.
    is_row_major: bool = field(default=False, compare=False)

    @property
    def is_scalar(self) -> bool:
        return self.form is Form.SCALAR

    @property
    def is_line(self) -> bool:
        return self.form in (Form.COLUMN, Form.ROW)

    @property
    def is_grid(self) -> bool:
        return self.form is Form.GRID

    @property
    def is_array(self) -> bool:
        return self.form is Form.ARRAY

    @property
    def is_dense(self) -> bool:
        return self.is_line or self.is_grid or self.is_array

    @property
    def is_real(self) -> bool:
        return self.element is Element.REAL

    @property
    def is_whole(self) -> bool:
        return self.is_scalar and self.element in (Element.BOOL, Element.INT)

    @property
    def is_complex(self) -> bool:
        return self.element is Element.COMPLEX

    @property
    def is_mutable(self) -> bool:
        """Whether Python changes such a value in place, so that two names may share it."""
        return self.is_dense or self.form in (Form.LIST, Form.STRUCT, Form.SPARSE)

    @property
    def scalar(self) -> Kind:
        return Kind(Form.SCALAR, self.element)

    @property
    def vector(self) -> Kind:
        return Kind(Form.COLUMN, self.element)

    def __str__(self) -> str:
        if self.is_dense:
            name = "matrix" if self.is_matrix else "vector" if self.is_line else "array"
            part = f"{self.form.value} of a " if self.is_line and self.is_matrix else ""
            return f"{part}{name}<{self.element.value}>"
        if self.item:
            return f"vector<{self.item}>"
        return self.element.value if self.is_scalar else self.name or self.form.value


BOOL, INT, REAL, COMPLEX = (Kind(Form.SCALAR, element) for element in Element)
VECTOR, INDICES, ARRAY = REAL.vector, INT.vector, Kind(Form.ARRAY)
MATRIX, SPARSE = Kind(Form.GRID, is_matrix=True), Kind(Form.SPARSE, is_matrix=True)
TEXT, VOID, EXTENTS = Kind(Form.TEXT), Kind(Form.VOID), Kind(Form.EXTENTS, Element.INT)
SEXP, TRIPLET = Kind(Form.SEXP), Kind(Form.OBJECT, name="Triplet")
