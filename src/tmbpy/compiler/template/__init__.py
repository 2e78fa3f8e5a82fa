"""The front end for TMB's own C++ templates."""

from tmbpy.compiler.template.compiling import compile_template
from tmbpy.compiler.template.reports import assemble_reports

__all__ = ["assemble_reports", "compile_template"]
