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
is_sparse = Prebuilt("scipy.sparse.issparse")
