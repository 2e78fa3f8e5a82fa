"""The algebra of formulas: what `+`, `*`, `/`, `^`, `-` and `|` expand to, in R's order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeGuard

from tmbpy.errors import model_error
from tmbpy.objective.layout import listed
from tmbpy.regression.formula.syntax import Call, Constant, Name, Node, Operation, parse

#: The variables whose product makes a term's columns.
Term = tuple[Node, ...]
#: The grouping of a term that has no bar.
ONE_GROUP = (Constant(1.0),)
#: The functions in whose first argument a bar means "or".
_OF_CONDITIONS = ("I", "ifelse", "factor", "as.factor", "as.numeric", "as.integer", "interaction", "cbind")


@dataclass(frozen=True)
class Bar:
    """A random term, such as `(1 + x | a:b)`."""

    #: The name before its parentheses, or else its bar.
    structure: str
    inside: Terms
    groups: Term
    text: str
    #: What follows the bar, as in `rr(x | g, d = 2)`. Those by position have no name.
    arguments: tuple[tuple[str, Node], ...] = ()

    @property
    def is_written(self) -> bool:
        """Whether the formula has it with a bar, and not as a smooth or a field."""
        return self.text.startswith("(")

    def bound(self, names: Sequence[str]) -> dict[str, Node]:
        """The arguments by the `names` that they may have."""
        found: dict[str, Node] = {}
        for k, (name, value) in enumerate(self.arguments):
            if (name := name or "".join(names[k : k + 1])) not in names or name in found:
                takes = (
                    f"the arguments {listed(list(names))}, once each" if names else "nothing after its bar"
                )
                raise model_error(ValueError, f"{self.structure * self.is_written}{self.text} takes {takes}")
            found[name] = value
        return found


@dataclass
class Terms:
    """The right-hand side of a formula."""

    has_intercept: bool = True
    fixed: list[Term] = field(default_factory=list)
    offsets: list[Node] = field(default_factory=list)
    bars: list[Bar] = field(default_factory=list)

    def variables(self, random: bool = True) -> list[Node]:
        found = [*(variable for term in self.fixed for variable in term), *self.offsets]
        for bar in self.bars if random else ():
            found += [] if bar.structure == "smooth" else [*bar.inside.variables(), *bar.groups]
        return list(dict.fromkeys(found))


SMOOTHS = ("s", "te", "ti", "t2")


def is_smooth(node: Node) -> TypeGuard[Call]:
    return isinstance(node, Call) and node.function in SMOOTHS


def smooth_name(smooth: Call) -> str:
    return f"{smooth.function}({','.join(map(str, smooth.arguments))})"


def penalised(smooth: Node) -> Node:
    """The variable that holds those of a smooth's columns which are random effects."""
    return Operation("(", (smooth,))


def sides(formula: str, what: str) -> tuple[Node | None, Node]:
    if not isinstance(formula, str):
        raise model_error(TypeError, f"{what} must be a string, not {type(formula).__name__}")
    match parse(formula):
        case Operation("~", (left, right)):
            return left, right
        case Operation("~", (right,)):
            return None, right
    raise model_error(ValueError, f"{what} needs a ~, but it is {formula!r}")


def expand(right: Node, others: Sequence[Node] = ()) -> Terms:
    """`others` are the variables for which a dot stands."""
    if isinstance(right, Operation) and right.operator in ("|", "||"):
        raise model_error(
            ValueError,
            f"In {right}, a random term needs parentheses, as in (1 | g). "
            "The formula for a precision or dispersion goes in disp=.",
        )
    expansion = _Expansion(others)
    found, order = expansion.of(right), list(expansion.seen)
    # Smooths come last, so that it is their columns which give way to any that they repeat.
    found.sort(key=lambda term: (any(map(is_smooth, term)), len(term)))
    terms = expansion.terms
    terms.fixed = [tuple(sorted(term, key=order.index)) for term in found]
    for term in terms.fixed:
        for smooth in filter(is_smooth, term):
            if len(term) > 1:
                advice = f"Give it a by=, as in {smooth.function}(x, by = f), or use te(x, z)."
                raise model_error(ValueError, f"{smooth} cannot be part of an interaction. {advice}")
            if dict(smooth.keywords).get("fx", Name("F")) in (Name("F"), Constant(False)):
                terms.bars.append(Bar("smooth", Terms(False, [(penalised(smooth),)]), ONE_GROUP, str(smooth)))
    return terms


_Sets = list[frozenset[Node]]


def _union(*lists: _Sets) -> _Sets:
    return list(dict.fromkeys(term for terms in lists for term in terms))


def _products(left: _Sets, right: _Sets) -> _Sets:
    return _union([first | second for first in left for second in right])


class _Expansion:
    def __init__(self, others: Sequence[Node]) -> None:
        self.others, self.terms = others, Terms()
        self.seen: dict[Node, None] = {}

    def of(self, node: Node, adds: bool = True) -> _Sets:
        """`adds` is false behind a minus sign."""
        match node:
            case Constant(0 | 1 as value):
                self.terms.has_intercept = bool(value) == adds
                return []
            case Name("."):
                return _union(*map(self.variable, self.others))
            case Operation("|" | "||" as bar, (inside, groups)) if adds:
                return self.bar(bar, inside, groups)
            case Call(structure, (Operation("|", (inside, groups)), *rest), keywords) if (
                adds and structure not in _OF_CONDITIONS
            ):
                return self.bar(structure, inside, groups, (*(("", each) for each in rest), *keywords))
            case Call("field", places, keywords) if adds:
                if len(places) != 2:
                    raise model_error(ValueError, f"{node} needs two coordinates, as in field(east, north)")
                variables = [*places, *(value for key, value in keywords if key in ("time", "by"))]
                used = Terms(False, [(variable,) for variable in variables])
                self.terms.bars.append(Bar("field", used, ONE_GROUP, str(node), keywords))
                return []
            case Call("offset", (value,), ()) if adds:
                self.terms.offsets = list(dict.fromkeys([*self.terms.offsets, value]))
                return []
            case Operation("(" | "+" | "-" as sign, (inside,)):
                found = self.of(inside, adds != (sign == "-"))
                return [] if sign == "-" else found
            case Operation("+" | "-", _):
                return self.sum(node, adds)
            case Operation("^", (base, Constant(float(power)))) if power >= 1 and power.is_integer():
                found = each = self.of(base, adds)
                for _ in range(min(int(power), len(each)) - 1):
                    found = _products(each, found)
                return found
            case Operation(":" | "*" | "/" | "%in%" as operator, (left, right)):
                first, second = self.factors(left, node), self.factors(right, node)
                if operator == "/":
                    return _union(first, _products([frozenset().union(*first)], second))
                crossed = _products(first, [frozenset().union(*second)] if operator == "%in%" else second)
                return _union(first, second, crossed) if operator == "*" else crossed
            case Constant() | Operation("^" | "~" | "|" | "||", _) | Call("offset"):
                raise model_error(ValueError, f"{node} is not a term. Arithmetic goes inside I().")
        return self.variable(node)

    def variable(self, node: Node) -> _Sets:
        self.seen[node] = None
        return [frozenset([node])]

    def sum(self, node: Node, adds: bool) -> _Sets:
        # A loop, since a formula may have more terms than Python has stack.
        summands = []
        while isinstance(node, Operation) and node.operator in ("+", "-") and len(node.operands) == 2:
            summands.append((node.operator == "+", node.operands[1]))
            node = node.operands[0]
        found = self.of(node, adds)
        for is_added, summand in reversed(summands):
            terms = self.of(summand, adds == is_added)
            found = _union(found, terms) if is_added else [term for term in found if term not in terms]
        return found

    def factors(self, node: Node, product: Node) -> _Sets:
        specials = len(self.terms.bars) + len(self.terms.offsets)
        found = self.of(node)
        if not found or len(self.terms.bars) + len(self.terms.offsets) > specials:
            raise model_error(ValueError, f"In {product}, {node} cannot be part of an interaction.")
        return found

    def bar(self, structure: str, left: Node, right: Node, arguments: Any = ()) -> _Sets:
        written = f"({left} | {right})"
        inside = expand(left)
        if inside.bars or inside.offsets or not (inside.has_intercept or inside.fixed):
            raise model_error(ValueError, f"{written} needs an intercept or plain terms before its bar")
        self.terms.bars += [
            Bar(structure, inside, groups, written, arguments) for groups in _groupings(right)
        ]
        return []


def _groupings(node: Node) -> list[Term]:
    """As in glmmTMB, a/b gives b:a and then a."""
    match node:
        case Operation("(", (inside,)):
            return _groupings(inside)
        case Operation("+" | ":" | "*" | "/" as operator, (left, right)):
            outer, inner = _groupings(left), _groupings(right)
            if operator == "/":
                deepest = max(outer, key=len)
                return [*((*term, *deepest) for term in inner), *outer]
            crossed = [(*first, *second) for first in outer for second in inner]
            return {"+": outer + inner, ":": crossed, "*": outer + inner + crossed}[operator]
    return [(node,)]
