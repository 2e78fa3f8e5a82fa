"""The runtime's functions that the library needs, and that Python has no name for."""

from tmbpy.functions.prebuilt import Prebuilt

#: (fields, values)
named_tuple = Prebuilt("internal.named_tuple")
#: Whether any element depends on parameters.
varies = Prebuilt("internal.varies")
#: (array, shape, axes, is_writable): a view whose axis k steps along all of the array's axes[k] at once.
strided_view = Prebuilt("internal.strided_view")
#: (array, axes): a view with these axes moved to the end.
axes_last = Prebuilt("internal.axes_last")
#: A number as it is at the point being recorded.
as_recorded = Prebuilt("internal.as_recorded")
is_sparse = Prebuilt("scipy.sparse.issparse")
#: (mask, value, what): NaN where the mask holds, of which a message will say "`what` is NaN".
nan_where = Prebuilt("internal.nan_where")
#: (a, b, lower) and (a, b): a⁻¹ b, for a triangular and for a sparse matrix.
triangular_solution, sparse_solution = (
    Prebuilt("internal.solve_triangular"),
    Prebuilt("internal.sparse_solve"),
)
