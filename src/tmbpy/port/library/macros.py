"""The statements that look like calls: TMB's macros, errors and printing."""

import ast
import keyword
import re
from dataclasses import replace

from tmbpy.port.code import py, statement
from tmbpy.port.library.kinds import ARRAY, INDICES, INT, MATRIX, REAL, SEXP, SPARSE, TEXT, VECTOR
from tmbpy.port.library.operators import is_numeric
from tmbpy.port.library.values import Value
from tmbpy.port.refusals import Refusal

#: The type of each, and the code that reads it.
DATA = {
    "DATA_SCALAR": (REAL, "tmb.as_scalar({0})"),
    "DATA_VECTOR": (VECTOR, "tmb.as_vector({0})"),
    "DATA_MATRIX": (MATRIX, "tmb.as_matrix({0})"),
    "DATA_ARRAY": (ARRAY, "tmb.as_array({0})"),
    "DATA_INTEGER": (INT, "tmb.as_integer({0})"),
    **dict.fromkeys(("DATA_IVECTOR", "DATA_FACTOR"), (INDICES, "tmb.as_vector({0}, int)")),
    "DATA_IMATRIX": (replace(MATRIX, element=INT.element), "tmb.as_matrix({0}, int)"),
    "DATA_IARRAY": (replace(ARRAY, element=INT.element), "tmb.as_array({0}, int)"),
    "DATA_SPARSE_MATRIX": (SPARSE, "sparse.csc_array({0})"),
    "DATA_STRING": (TEXT, "{0}"),
    "DATA_STRUCT": (SEXP, "{0}"),  # its second argument says what is made of that
}
PARAMETERS = {f"PARAMETER_{form}": DATA[f"DATA_{form}"] for form in ("VECTOR", "MATRIX", "ARRAY")}
PARAMETERS["PARAMETER"] = DATA["DATA_SCALAR"]
INPUTS = DATA | PARAMETERS
INDICATORS = ("DATA_VECTOR_INDICATOR", "DATA_ARRAY_INDICATOR")
REPORTS = ("REPORT", "ADREPORT")
MACROS = (*INPUTS, *INDICATORS, *REPORTS)
ERRORS = ("error", "Rf_error", "exit", "abort")
PRINTING = (
    "Rprintf",
    "REprintf",
    "printf",
    "warning",
    "Rf_warning",
    "feenableexcept",
    "feraiseexcept",
    "omp_set_num_threads",
    "signal",
    "R_FlushConsole",
    "R_CheckUserInterrupt",
    "RObjectTestExpectedType",
)
COMMENT = re.compile(r"/\*.*?\*/", re.S)
FORMAT = re.compile(r"%[-+ #0-9.]*l*[difgesu]")


def report(macro: str, spelling: Value, value: Value) -> ast.stmt:
    label = " ".join(COMMENT.sub(" ", _text(spelling)).split())  # a compiler sees no comments
    item = value.but(kind=value.kind.item) if value.kind.item and macro == "REPORT" else value
    if not is_numeric(item):
        raise Refusal(f"a {value.kind} cannot be reported")
    code = py("{0}.toarray()", value.code) if (macro, value.kind) == ("ADREPORT", SPARSE) else value.code
    if not (label.isascii() and label.isidentifier()) or keyword.iskeyword(label):
        return statement(f"tmb.{macro.lower()}(**{{0}})", ast.Dict([ast.Constant(label)], [code]))
    return statement(f"tmb.{macro.lower()}({label}={{0}})", code)


def error(function: str, arguments: list[Value]) -> ast.stmt:
    if not arguments:
        return statement("raise ValueError({0})", f"the model called {function}()")
    text, values = _text(arguments[0]), arguments[1:]
    first, *pieces = FORMAT.split(text)
    if not values or len(pieces) != len(values):
        return statement("raise ValueError({0})", text)
    fields: list[ast.expr] = [ast.Constant(first)]
    for value, piece in zip(values, pieces, strict=True):
        fields += [ast.FormattedValue(value.code, -1, None), ast.Constant(piece)]
    return statement("raise ValueError({0})", ast.JoinedStr(fields))


def _text(value: Value) -> str:
    match value.code:
        case ast.Constant(str(text)):
            return text
    raise Refusal("only plain text in quotes is translated here")
