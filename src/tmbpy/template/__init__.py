"""The front end for TMB's own C++ templates."""

from tmbpy.template.compiling import compile_template
from tmbpy.template.reports import assemble_reports

__all__ = ["assemble_reports", "compile_template"]
