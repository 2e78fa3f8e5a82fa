"""The state of one function while it is translated: its variables, types and pending statements."""

from __future__ import annotations

import ast
import keyword
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from tmbpy.port.code import name
from tmbpy.port.densities import CLASSES, density_kind
from tmbpy.port.effects import Write, root_name
from tmbpy.port.kinds import ARRAY, BOOL, INT, MATRIX, REAL, SPARSE, TEXT, VECTOR, VOID, Kind, Value
from tmbpy.port.members import STRUCTS
from tmbpy.port.refusals import Refusal
from tmbpy.port.syntax import Node, split_name

if TYPE_CHECKING:
    from tmbpy.port.module import Module

LOOPS = ("for_statement", "while_statement", "do_statement")
UNSIGNED = replace(INT, is_unsigned=True)
PLAIN_TYPES = {
    **dict.fromkeys(("int", "long", "long int", "long long", "Index"), INT),
    **dict.fromkeys(("unsigned", "unsigned int", "unsigned long", "size_t"), UNSIGNED),
    **{"bool": BOOL, "double": REAL, "void": VOID, "string": TEXT},
}
CONTAINERS = {"vector": VECTOR, "matrix": MATRIX, "array": ARRAY, "SparseMatrix": SPARSE}
# What a port calls. Variables give way to these names, except for inputs.
RESERVED = {"np", "tmb", "math", "sparse", "linalg", "builtins", "numpy", "tmbpy", "scipy", "_"}
RESERVED |= {"range", "len", "int", "float", "abs", "max", "min", "zip", "tuple", "list", "ValueError"}


def free_name(wanted: str, taken: set[str]) -> str:
    wanted = "".join(c if f"_{c}".isidentifier() else "_" for c in wanted)
    first = f"{wanted}_" if keyword.iskeyword(wanted) or wanted in RESERVED else wanted
    candidates = (first, *(f"{wanted}_{k}" for k in range(2, len(taken) + 3)))
    return next(candidate for candidate in candidates if candidate not in taken)


@dataclass
class Scope:
    #: None stands for a variable whose declaration was refused.
    variables: dict[str, Value | None]
    types: dict[str, Kind]
    #: The Python names in use.
    names: set[str]


class Frame:
    def __init__(self, module: Module, definition: Node, types: dict[str, Kind]) -> None:
        self.module, self.definition, self.effects = module, definition, module.effects
        self.scopes = [module.scope, Scope({}, dict(types), set())]
        self.mentioned = set(definition.names())
        # Python's locals span the function, so none may hide a global that the function uses.
        self.avoided = module.names_used_by(definition)
        self.returned = {
            root_name(node.children[0])
            for node in definition.walk()
            if node.kind == "return_statement" and node.children
        }
        # What must run before and after the statement that is being translated.
        self.before: list[ast.stmt] = []
        self.after: list[ast.stmt] = []
        #: The targets of those changes.
        self.moved: set[Node] = set()
        self.full_expression = definition
        self.is_conditional = False

    @contextmanager
    def scope(self) -> Iterator[None]:
        self.scopes.append(Scope({}, {}, set()))
        try:
            yield
        finally:
            self.scopes.pop()

    @contextmanager
    def conditionally(self) -> Iterator[None]:
        """For an expression that is not evaluated exactly once."""
        outer, self.is_conditional = self.is_conditional, True
        try:
            yield
        finally:
            self.is_conditional = outer

    def find(self, spelling: str) -> Value | None:
        """A variable, or a member such as `keep.cdf_lower` that Python holds in a variable of its own."""
        owner = spelling.partition(".")[0]
        for scope in reversed(self.scopes):
            if owner in scope.variables:
                if scope.variables[owner] is None:
                    raise Refusal
                return scope.variables.get(spelling)
        return None

    def new_name(self, wanted: str, is_invented: bool = True) -> ast.Name:
        taken = self.avoided.union(*(scope.names for scope in self.scopes[1:]))
        chosen = free_name(wanted, taken | (self.mentioned if is_invented else set()))
        self.scopes[-1].names.add(chosen)
        return name(chosen)

    def declare(self, spelling: str, kind: Kind, code: ast.expr | None = None, **facts: Any) -> Value:
        shared = frozenset([spelling] if kind.is_dense or kind.form in ("list", "density") else [])
        code = code or self.new_name(spelling, is_invented="." in spelling)
        pending = frozenset((alias, ast.unparse(code)) for alias in shared)
        value = Value(code, kind, shared, pending, is_assignable=True).but(**facts)
        self.scopes[-1].variables[spelling] = value.but(is_natural=value.is_natural or kind.is_unsigned)
        return value

    def later_writes(self, node: Node) -> list[Write]:
        """Those that may happen after a node has run."""
        start = min((outer.start for outer in node.ancestors() if outer.kind in LOOPS), default=node.end)
        return self.effects.between(start, self.definition.end)

    def writes_in_lifetime(self, declarator: Node) -> list[Write]:
        blocks = ("compound_statement", "for_statement", "translation_unit")
        block = next(outer for outer in declarator.ancestors() if outer.kind in blocks)
        return self.effects.between(declarator.end, block.end)

    def require_single_effect(self, target: Node) -> None:
        """A change inside an expression moves out of it, so nothing else there may see the variable."""
        changed = root_name(target)
        is_repeated = target in self.moved
        self.moved.add(target)
        if is_repeated or self.is_conditional or self.full_expression.names().count(changed) != 1:
            raise Refusal(f"`{changed}` changes inside this expression. Give the change its own statement")

    def find_type(self, node: Node) -> Kind | None:
        if node.kind == "type_descriptor":
            return None if node.get("declarator") else self.find_type(node["type"])
        space, spelling, arguments = split_name(node)
        if not arguments:
            known = (scope.types[spelling] for scope in reversed(self.scopes) if spelling in scope.types)
            return next(known, None) or PLAIN_TYPES.get(" ".join(spelling.split()))
        if spelling in self.module.structs:
            raise Refusal
        label = spelling.removesuffix("_t")
        if label in CLASSES and (label != spelling or label == "N01"):
            return density_kind(label)
        if spelling in STRUCTS or spelling == "parallel_accumulator":
            return Kind("struct", label=spelling)
        if spelling not in CONTAINERS or space in ("std", "CppAD") or len(arguments) != 1:
            return None
        item, container = self.type_of(arguments[0]), CONTAINERS[spelling]
        if (
            item.is_scalar
            and not item.is_unsigned
            and (item == REAL or (item == INT and container != SPARSE))
        ):
            return replace(container, element=item.element)
        return Kind("list", item=item) if container == VECTOR and not item.is_scalar else None

    def type_of(self, node: Node) -> Kind:
        if kind := self.find_type(node):
            return kind
        if split_name(node)[1] in self.module.structs:
            raise Refusal
        raise Refusal(f"the type `{node.text}` is not translated")
