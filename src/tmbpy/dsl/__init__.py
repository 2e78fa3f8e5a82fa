"""Translates Python models to C++.

`source` finds a function's syntax tree. `statements`, `expressions` and `calls` lower it to the `code` that the
templates lay out, and `unit` gathers the helpers and constants that it uses. `table` says which library
functions there are: most are prebuilt in cpp/python, and the rest are written in the language, in `library`.
"""

from tmbpy.dsl.model import adreport, compile_model, model, report, simulating

__all__ = ["adreport", "compile_model", "model", "report", "simulating"]
