"""Library functions that are written in the modelling language, and translated with the models that use them.

Importing a module here adds its rows to the table.
"""

from tmbpy.dsl.library import (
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
