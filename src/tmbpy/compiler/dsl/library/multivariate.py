"""tmbpy's distributions of vectors and arrays, whose plain Python is in the language too."""

from tmbpy import functions, gaussian
from tmbpy.compiler.dsl.table import provides

for function in (
    *(gaussian.dmvnorm, gaussian.dgmrf, gaussian.dautoreg, gaussian.dseparable),
    *(gaussian.rmvnorm, gaussian.rgmrf, gaussian.rautoreg, gaussian.rseparable),
    *(functions.dmultinom, functions.ddirichlet, functions.rmultinom, functions.rdirichlet),
    gaussian.unstructured_correlation,
):
    provides(f"tmbpy.{function.__name__}", labels="passes")(function)
