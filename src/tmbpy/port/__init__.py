"""Turns a TMB template into a Python model that means the same, or says why it cannot.

The preprocessed template is parsed, and each statement becomes Python as its C++ types dictate (`module`, and
the chain of classes from `frame` to `functions`). Conditions on parameters are then found (`dependence`) and
rewritten (`masks`, `branches`), and the result is tidied and printed.
"""

from tmbpy.port.checking import compare_models
from tmbpy.port.refusals import PortError
from tmbpy.port.translating import port_template

__all__ = ["PortError", "compare_models", "port_template"]
