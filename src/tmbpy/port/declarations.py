"""Translates the declarations of variables."""

import ast
import re

from tmbpy.port import densities
from tmbpy.port.assignments import Assignments
from tmbpy.port.calls import constructed, stored
from tmbpy.port.code import called, constant, names_in, noted, py, statement
from tmbpy.port.conversions import copied, zeros
from tmbpy.port.kinds import REAL, SPARSE, Kind, Value, literal
from tmbpy.port.refusals import Refusal, refused_syntax
from tmbpy.port.syntax import Node, declared_name

ENTRIES = Kind("struct", label="dict of entries")


class Declarations(Assignments):
    def declaration(self, node: Node) -> list[ast.stmt]:
        declarators, lines = node.fields.get("declarator", []), []
        for position, declarator in enumerate(declarators):
            try:
                self.full_expression = declarator
                own = self._declarator(node, declarator)
            except Refusal:
                self.scopes[-1].variables |= dict.fromkeys(map(declared_name, declarators[position:]))
                raise
            lines += [*self.before, *own, *self.after]
            self.before, self.after = [], []
        return lines

    def alias(self, node: Node) -> None:
        """`typedef` or `using a = b`."""
        new = node.get("name") or node["declarator"]
        if new.kind != "type_identifier":
            raise refused_syntax(new.kind)
        kind = self.type_of(node["type"])
        if self.scopes[-1].types.setdefault(new.text, kind) != kind:  # namespaces share one scope here
            raise Refusal(f"there are two types named `{new.text}`. Rename one")

    def enumeration(self, node: Node) -> list[ast.stmt]:
        lines, value = [], -1
        if label := node.get("name"):
            self.scopes[-1].types[label.text] = literal(0).kind
            self.module.namespaces.add(label.text)
        for item in node["body"].children:
            value = constant(self.value(item["value"]).code) if item.get("value") else value + 1
            if not isinstance(value, int) or item["name"].text in self.scopes[-1].variables:
                raise Refusal("an `enum` is translated only with plain integers and distinct names")
            variable = self.declare(item["name"].text, literal(0).kind, is_assignable=False)
            lines.append(statement("{0} = {1}", variable.code, value))
        return lines

    def _declarator(self, declaration: Node, node: Node) -> list[ast.stmt]:
        spelling, initial = declared_name(node), node.get("value")
        inner = node["declarator"] if node.kind == "init_declarator" else node
        qualifiers = {part.text for part in declaration.children}
        is_constant = bool(qualifiers & {"const", "constexpr"})
        if "static" in qualifiers and self.definition.parent:
            local = {spelling for scope in self.scopes[1:] for spelling in scope.variables}
            if not is_constant or local & set(node.names()):  # it would keep the value of the first call
                raise Refusal("a `static` variable is not translated")
        if initial and spelling in initial.names():
            raise Refusal(f"`{spelling}` is read in its own declaration")
        if inner.kind == "reference_declarator" and not is_constant:
            raise Refusal("a reference is not translated. Write the variable that it refers to")
        if inner.kind not in ("identifier", "reference_declarator") and not _is_plain_array(inner):
            raise refused_syntax(inner.kind)
        is_automatic = declaration["type"].text == "auto" and initial is not None
        if initial and is_automatic:
            value = self.value(initial)
            kind = value.kind
        else:
            kind = self.type_of(declaration["type"])
            if kind.label == "parallel_accumulator":
                kind, value = REAL, literal(0.0)
            elif inner.kind == "array_declarator":
                kind, value = self._plain_array(kind, inner, initial)
            else:
                value = self._initial(kind, initial)
        writes = self.writes_in_lifetime(node)
        written = {write.name for write in writes}
        # Each of these still looks at the variables that it was made from.
        is_slice = value.is_slice and kind.form == "array"
        is_view = inner.kind == "reference_declarator" or is_slice or (is_automatic and kind.is_dense)
        if initial and is_view and written & {spelling, *(value.aliases if is_slice else initial.names())}:
            raise Refusal(f"`{spelling}` is a view, and it or what it views is changed later. Make a copy")
        is_sized = initial and initial.kind == "argument_list" and len(initial.children) == 2
        fills = (re.match(rf"{spelling}\.(coeffRef|insert)\b", write.node.text) for write in writes)
        if kind == SPARSE and is_sized and any(fills):
            return self._entries(spelling, value)
        if kind.form == "density" and value.density and spelling not in written:
            return self._density(spelling, value, node)
        value = self.owned(value if is_automatic and kind.is_dense else stored(value, kind), spelling, node)
        is_replaced = any(write.name == spelling and write.replaces for write in writes)
        variable = self.declare(
            spelling,
            kind,
            is_assignable=not is_view,
            is_natural=value.is_natural and spelling not in written,
            rank=None if is_replaced else value.rank,
        )
        is_implied = initial is None or called(value.code) == "np.zeros"
        line = statement("{0} = {1}", variable.code, value.code)
        return [noted(line, declares=True, is_implied=is_implied, is_container=not kind.is_scalar)]

    def _initial(self, kind: Kind, node: Node | None) -> Value:
        if node is None:
            if kind.form == "density" and kind.label != "N01":
                return Value(zeros(kind, []), kind)
            return constructed(kind, [])
        if node.kind == "argument_list" or (node.kind == "initializer_list" and kind.is_scalar):
            value = constructed(kind, [self.expression(part) for part in node.children])
        else:
            value = self.value(node)
        if kind.form == "density" and value.kind != kind:
            if (kind.label, value.kind.label) != ("MVNORM", "UNSTRUCTURED_CORR"):
                raise Refusal(f"a {value.kind} is not translated where a {kind} density is needed")
            return value.but(kind=kind)
        return value

    def _plain_array(self, item: Kind, node: Node, initial: Node | None) -> tuple[Kind, Value]:
        """`int n[3]`"""
        if item.element not in ("int", "real") or not item.is_scalar or item.is_unsigned:
            raise Refusal(f"a C array of {item} is not translated")
        if initial is None:
            return item.vector, constructed(item.vector, [self.value(node["size"])])
        items = [stored(self.value(part), item).code for part in initial.children]
        if not items or (node.get("size") and constant(self.value(node["size"]).code) != len(items)):
            raise Refusal("give a C array a value for each of its elements, or for none")
        dtype = "int" if item.element == "int" else "float"
        return item.vector, Value(py(f"np.array([{{0}}], dtype={dtype})", items), item.vector)

    def _entries(self, spelling: str, empty: Value) -> list[ast.stmt]:
        """SciPy's matrices are built at once, so one that is filled by entry is a dict until it is used."""
        entries, shape = self.declare(f"{spelling}.entries", ENTRIES).code, self.new_name(f"{spelling}_shape")
        self.declare(spelling, SPARSE, py("support.assembled({0}, {1})", entries, shape), is_assignable=False)
        sizes = next(part for part in ast.walk(empty.code) if isinstance(part, ast.Tuple))
        lines = [statement("{0} = {1}", shape, sizes), statement("{0} = {{}}", entries)]
        return [noted(line, declares=True) for line in lines]

    def _density(self, spelling: str, value: Value, node: Node) -> list[ast.stmt]:
        """Keeps the description. Arguments that take work, or that will change, get variables."""
        lines = []
        written = [self.find(write.name) for write in self.writes_in_lifetime(node)]
        changing = names_in(*(variable.code for variable in written if variable))

        def kept(role: str, argument: Value) -> Value:
            is_plain = isinstance(argument.code, ast.Name) or constant(argument.code) is not None
            if is_plain and not names_in(argument.code) & changing:
                return argument
            variable = self.new_name(f"{spelling}_{role}")
            lines.append(noted(statement("{0} = {1}", variable, copied(argument).code), declares=True))
            shared = frozenset([variable.id] if argument.kind.is_dense else [])
            return Value(variable, argument.kind, shared)

        description = densities.described(value).with_values(kept)
        self.scopes[-1].variables[spelling] = value.but(density=description)
        return lines


def _is_plain_array(node: Node) -> bool:
    return node.kind == "array_declarator" and node["declarator"].kind == "identifier"
