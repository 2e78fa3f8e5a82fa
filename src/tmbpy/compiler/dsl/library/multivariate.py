"""tmbpy's distributions of vectors and arrays, whose plain Python is in the language too."""

import inspect

from tmbpy.compiler.dsl.table import provides
from tmbpy.functions import multivariate
from tmbpy.gaussian import densities

for module in (densities, multivariate):
    for name, function in inspect.getmembers(module, inspect.isfunction):
        is_sampler = "seed" in inspect.signature(function).parameters
        provides(f"tmbpy.{name}", labels="passes", changes=is_sampler)(function)
