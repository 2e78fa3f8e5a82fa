"""Translates the statements that look like calls: TMB's macros, errors and printing."""

import ast
import keyword
import re
from dataclasses import dataclass

from tmbpy.port.code import comment, name, noted, py, statement
from tmbpy.port.conversions import copied
from tmbpy.port.declarations import Declarations
from tmbpy.port.expressions import text_of
from tmbpy.port.frame import LOOPS
from tmbpy.port.kinds import ARRAY, INT, MATRIX, REAL, SPARSE, TEXT, VECTOR, Kind, Value
from tmbpy.port.members import INDICES, STRUCTS
from tmbpy.port.refusals import Refusal
from tmbpy.port.syntax import Node, split_name

INPUTS: dict[str, tuple[Kind, str]] = {
    **dict.fromkeys(("PARAMETER", "DATA_SCALAR"), (REAL, "tmb.as_scalar({0})")),
    **dict.fromkeys(("PARAMETER_VECTOR", "DATA_VECTOR"), (VECTOR, "tmb.as_vector({0})")),
    **dict.fromkeys(("PARAMETER_MATRIX", "DATA_MATRIX"), (MATRIX, "tmb.as_matrix({0})")),
    **dict.fromkeys(("PARAMETER_ARRAY", "DATA_ARRAY"), (ARRAY, "tmb.as_array({0})")),
    **dict.fromkeys(("DATA_IVECTOR", "DATA_FACTOR"), (INDICES, "tmb.as_vector({0}, int)")),
    "DATA_INTEGER": (INT, "tmb.as_integer({0})"),
    "DATA_IMATRIX": (Kind("grid", "int", is_matrix=True), "tmb.as_matrix({0}, int)"),
    "DATA_IARRAY": (Kind("array", "int"), "tmb.as_array({0}, int)"),
    "DATA_SPARSE_MATRIX": (SPARSE, "sparse.csc_array({0})"),
    "DATA_STRING": (TEXT, "{0}"),
    "DATA_STRUCT": (Kind("struct"), "{0}"),
}
ERRORS = ("error", "Rf_error", "exit", "abort")
PRINTING = ("Rprintf", "REprintf", "printf", "warning", "Rf_warning", "feenableexcept")
COMMENT = re.compile(r"/\*.*?\*/", re.S)
FORMAT = re.compile(r"%[-+ #0-9.]*l*[difgesu]")


@dataclass(frozen=True)
class Input:
    name: str
    #: The name of the model's argument, which differs for a keyword of Python.
    argument: str
    macro: str
    #: It is read only in a branch, so it may be missing.
    is_optional: bool


class Macros(Declarations):
    def macro(self, node: Node) -> list[ast.stmt] | None:
        """The lines for a call that is one of these statements."""
        spelling, parts = split_name(node["function"])[1], node["arguments"].children
        if self.module.helpers.definitions("", spelling) or self.find(spelling):
            return None
        if spelling in ERRORS:
            return [self._raise(spelling, parts)]
        if spelling in PRINTING:
            return self.printing(node)
        if spelling.startswith(("DATA_", "PARAMETER")) or spelling in ("REPORT", "ADREPORT"):
            count = 2 if spelling.endswith(("_STRUCT", "_INDICATOR", "REPORT")) else 1
            if len(parts) != count:
                raise Refusal(f"{spelling} has the wrong number of arguments")
            if spelling in INPUTS or spelling.endswith("_INDICATOR"):
                self.scopes[-1].variables[parts[0].text] = None  # unless it is accepted
            if not self.is_model:
                raise Refusal(f"{spelling} is translated only in the objective function itself")
        if spelling in INPUTS:
            return self._input(node, spelling, parts)
        if spelling in ("REPORT", "ADREPORT"):
            label = " ".join(COMMENT.sub(" ", text_of(parts[0])).split())  # a compiler sees no comments
            return [self._report(spelling.lower(), label, self.value(parts[1]))]
        if spelling in ("DATA_VECTOR_INDICATOR", "DATA_ARRAY_INDICATOR"):
            return self._indicator(parts[0].text, self.value(parts[1]))
        return [] if spelling == "DATA_UPDATE" else None

    def printing(self, node: Node) -> list[ast.stmt]:
        """A compiled model prints nothing, so the line stays as a comment."""
        if self.effects.within(node):
            raise Refusal("this prints and changes a variable at once. Give the change its own statement")
        return [comment(" " + " ".join(node.text.split()))]

    def _input(self, node: Node, macro: str, parts: list[Node]) -> list[ast.stmt]:
        spelling, (kind, template) = parts[0].text, INPUTS[macro]
        enclosing = {outer.kind for outer in node.ancestors()}
        is_parameter = macro.startswith("PARAMETER")
        is_optional = bool(enclosing & {"if_statement", "switch_statement"})
        if enclosing & set(LOOPS):
            raise Refusal(f"{macro} is not translated inside a loop. Move it to the top")
        earlier = self.module.inputs.get(spelling)
        if earlier and (
            is_parameter or earlier.macro != macro or spelling in self.effects.written(self.definition)
        ):
            raise Refusal(f"`{spelling}` is read twice. Read it once, at the top")
        if macro == "DATA_STRUCT":
            space, label, _ = split_name(parts[1])
            if label in self.module.structs or label not in STRUCTS or space not in ("", "R_inla"):
                raise Refusal("DATA_STRUCT is translated only with spde_t and spde_aniso_t")
            kind = Kind("struct", label=label)
        argument = self.module.arguments[spelling]
        self.module.inputs.setdefault(spelling, Input(spelling, argument, macro, is_optional))
        variable = self.declare(spelling, kind, name(argument))
        if template == "{0}":
            return []
        value = variable.view(template, kind)
        is_changed = any(write.name == spelling and write.in_place for write in self.later_writes(node))
        line = statement("{0} = {1}", variable.code, (copied(value) if is_changed else value).code)
        return [noted(line, declares=True)]

    def _indicator(self, spelling: str, observed: Value) -> list[ast.stmt]:
        """Every observation counts in full. Residuals of a Python model need no indicator."""
        lines = []
        for member, fill in (("", "ones"), (".cdf_lower", "zeros"), (".cdf_upper", "zeros")):
            variable = self.declare(spelling + member, observed.kind, is_assignable=False)
            line = statement(f"{{0}} = np.{fill}_like({{1}})", variable.code, observed.code)
            lines.append(noted(line, declares=True, is_implied=True))
        return lines

    def _report(self, function: str, label: str, value: Value) -> ast.stmt:
        kind = value.kind.item or value.kind
        if not (kind.is_scalar or kind.is_dense or kind == SPARSE) or (
            function == "adreport" and value.kind.item
        ):
            raise Refusal(f"a {value.kind} cannot be reported")
        code = py("{0}.toarray()", value.code) if (function, kind) == ("adreport", SPARSE) else value.code
        if not (label.isascii() and label.isidentifier()) or keyword.iskeyword(label):
            return statement(f"tmb.{function}(**{{0}})", ast.Dict([ast.Constant(label)], [code]))
        return statement(f"tmb.{function}({label}={{0}})", code)

    def _raise(self, spelling: str, parts: list[Node]) -> ast.stmt:
        if not spelling.endswith("error") or not parts:
            return statement("raise ValueError({0})", f"the model called {spelling}()")
        text, values = text_of(parts[0]), [self.value(part).code for part in parts[1:]]
        pieces = FORMAT.split(text)
        if not values or len(pieces) != len(values) + 1:
            return statement("raise ValueError({0})", text)
        fields: list[ast.expr] = [ast.Constant(pieces[0])]
        for value, piece in zip(values, pieces[1:], strict=True):
            fields += [ast.FormattedValue(value, -1, None), ast.Constant(piece)]
        return statement("raise ValueError({0})", ast.JoinedStr(fields))
