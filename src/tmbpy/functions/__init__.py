"""Distributions and special functions, each computed by the C++ that compiled models call."""

from tmbpy.functions.multivariate import ddirichlet, ddirmult, dmultinom, rdirichlet, rdirmult, rmultinom
from tmbpy.functions.prebuilt import FUNCTIONS
from tmbpy.functions.table import ROWS

globals().update({name: FUNCTIONS[name] for name in ROWS})

__all__ = ["ddirichlet", "ddirmult", "dmultinom", "rdirichlet", "rdirmult", "rmultinom"]
__all__ += ROWS
