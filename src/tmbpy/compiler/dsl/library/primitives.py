"""The runtime's functions that the library needs, and that Python has no name for."""

from tmbpy.compiler.dsl.table import prebuilt

#: (fields, values)
named_tuple = prebuilt("internal.named_tuple")
#: Whether any element depends on parameters.
varies = prebuilt("internal.varies")
#: (array, shape, axes, is_writable): a view whose axis k steps along all of the array's axes[k] at once.
strided_view = prebuilt("internal.strided_view")
is_sparse = prebuilt("scipy.sparse.issparse")
