"""Objects that only hold values, and their copies."""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.library.primitives import is_sparse, named_tuple
from tmbpy.compiler.dsl.library.sparse import sparse_entries
from tmbpy.compiler.dsl.table import provides
from tmbpy.functions.prebuilt import Prebuilt

#: (tuple): the names of its fields, or None.
fields_of = Prebuilt("internal.fields_of")


@provides("types.SimpleNamespace", labels="passes", fields=("__dict__",))
def namespace(**fields: Any) -> Any:
    """It is a named tuple, whose first field tells `internal.set_attribute` that it may change."""
    return named_tuple(["__dict__", *fields], [None, *fields.values()])


@provides("copy.deepcopy", labels="passes")
def deepcopy(x: Any) -> Any:
    if isinstance(x, dict):
        return {key: deepcopy(item) for key, item in x.items()}
    if not isinstance(x, (list, tuple)):
        return x.copy() if isinstance(x, np.ndarray) or is_sparse(x) else x
    items = [deepcopy(item) for item in x]
    return items if isinstance(x, list) else named_tuple(fields_of(x), items)


@provides("sparse.todok")
def todok(a: Any) -> Any:
    """A plain dict of the stored entries, row by row."""
    columns, rows, values = sparse_entries(a.T)
    return {(int(i), int(j)): value for i, j, value in zip(rows, columns, values, strict=True)}
