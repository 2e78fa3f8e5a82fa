"""Turns a TMB template into a Python model that means the same, or says why it cannot."""

from tmbpy.port.checking import compare_models
from tmbpy.port.porting import port_template
from tmbpy.port.refusals import PortError

__all__ = ["PortError", "compare_models", "port_template"]
