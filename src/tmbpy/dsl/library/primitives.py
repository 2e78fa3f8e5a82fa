"""The runtime's functions that the library needs, and that Python has no name for."""

from tmbpy.dsl.table import prebuilt

#: (fields, values)
named_tuple = prebuilt("internal.named_tuple")
#: Whether any element depends on parameters.
varies = prebuilt("internal.varies")
