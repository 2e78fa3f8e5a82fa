"""Library functions that are written in the modelling language, and translated with the models that use them.

Importing a module here adds its rows to the table.
"""

from typing import Any

from tmbpy.compiler.dsl import table
from tmbpy.compiler.dsl.library import (
    applying,
    arrays,
    distances,
    einsum,
    elementwise,
    linear,
    python,
    scipy_stats,
    series,
    sparse,
    statistics,
)

__all__ = [
    "applying",
    "arrays",
    "distances",
    "einsum",
    "elementwise",
    "linear",
    "python",
    "scipy_stats",
    "series",
    "sparse",
    "statistics",
]

# The runtime knows by a function's name what it does with the labels of a Series. Its first name counts.
for _row in reversed(table.rows()):
    _function: Any = _row.implementation
    if _function and _function.__module__.startswith(__name__):
        _function.__name__ = _row.name
