"""The way back from a predictor: through its link, or through a response that is written as log10(y + 1)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from tmbpy.regression.families.links import LINKS
from tmbpy.regression.formula.syntax import Call, Name, Node, Operation, names_in
from tmbpy.regression.formula.terms import sides
from tmbpy.regression.formula.values import Table, numbers
from tmbpy.regression.formula.variables import Variables, function_name
from tmbpy.regression.model.design import Design

#: By link, what the exponential of a difference is.
RATIOS = {"log": "ratio", "logit": "odds ratio", "cloglog": "hazard ratio"}
#: Of a difference, as a share of the predictor.
STEP = 1e-6


@dataclass(frozen=True, eq=False)
class Scale:
    name: str
    back: Callable[[Any], Any]
    #: A typical change in the predictor, or 0 if it must not be taken across 0.
    unit: float
    #: The link that it is, but for a shift and this factor.
    link: str = ""
    rate: float = 1.0
    #: What it leads to, if that is not the response as it is written.
    inner: str = ""

    def mean(self, eta: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", divide="ignore"):
            return np.asarray(self.back(eta))

    def derivative(self, eta: np.ndarray, order: int = 1) -> np.ndarray:
        step = STEP * 100 ** (order - 1) * (np.abs(eta) + self.unit)
        ahead, behind = (
            self.derivative(x, order - 1) if order > 1 else self.mean(x) for x in (eta + step, eta - step)
        )
        return (ahead - behind) / (2 * step)


def link_scale(name: str) -> Scale:
    back = _INVERSES["sqrt"] if name == "sqrt" else LINKS[name].mean
    return Scale(name, back, 1.0 * (LINKS[name].logit is not None), name)


def response_scale(design: Design) -> Scale:
    """That of the predictor of the mean. As in emmeans, log(y / 1000) leads to y in its new units."""
    left = sides(design.parts["cond"].formula, "formula")[0]
    steps = list(_steps(left, design)) if left and design.link == "identity" else []
    while steps and steps[-1].kind == "factor":
        steps.pop()
    bends = [k for k, step in enumerate(steps) if step.kind not in ("factor", "shift")]
    if not bends or design.family.has_trials:
        return link_scale(design.link)
    last = steps[-1]
    link = {"log": "log", "qlogis": "logit"}.get(last.kind, "") if bends == [len(steps) - 1] else ""
    inner = last.inner.operands[0] if _is_bracket(last.inner) else last.inner  # type: ignore[union-attr]
    return Scale(
        design.response_name,
        lambda eta: reduce(lambda x, step: step.back(x), steps, eta),
        float(design.response.y.std()),
        link,
        float(np.prod([step.rate for step in steps])),
        str(inner),
    )


class _Step(NamedTuple):
    """From a part of the response to the `inner` part of which it is a function."""

    kind: str
    inner: Node
    back: Callable[[Any], Any]
    #: What it multiplies by, before any exponential.
    rate: float = 1.0


#: An interval that reaches beyond the range of a function ends there.
_INVERSES: dict[str, Callable[[Any], Any]] = {
    "sqrt": lambda x: np.square(np.maximum(x, 0)),
    "log1p": np.expm1,
    "exp": lambda x: np.log(np.maximum(x, 0)),
    "qlogis": special.expit,
    "qnorm": special.ndtr,
    **dict.fromkeys(["asin", "arcsin"], lambda x: np.sin(np.clip(x, -np.pi / 2, np.pi / 2))),
    **dict.fromkeys(["asinh", "arcsinh"], np.sinh),
}
_BASES = {"log": np.e, "log2": 2.0, "log10": 10.0}


def _is_bracket(node: Node) -> bool:
    return isinstance(node, Operation) and node.operator == "("


def _steps(node: Node, design: Design) -> Iterator[_Step]:
    """From the outside in, for as long as each function has an inverse."""
    while True:
        if isinstance(node, Operation) and _is_bracket(node):
            node = node.operands[0]
        elif isinstance(node, Call) and node.function == "I" and node.arguments:
            node = node.arguments[0]
        elif step := _of_call(node, design) if isinstance(node, Call) else _of_operation(node, design):
            yield step
            node = step.inner
        else:
            return


def _of_call(node: Call, design: Design) -> _Step | None:
    name, given = function_name(node), [*node.arguments, *(value for _, value in node.keywords)]
    if not node.arguments:
        return None
    if name in _BASES and (base := _constant(given[1]) if given[1:] else _BASES[name]):
        return _Step("log", given[0], lambda x: np.exp(x * np.log(base)), np.log(base))
    if name in ("scale", "center") and (state := design.states.get(str(node))):
        size, centre = float(state["scale"] or 1), float(state["center"] or 0)
        kind = "scale" if isinstance(given[0], Name) else "shift"  # alone it is undone too, as in emmeans
        return _Step(kind, given[0], lambda x: x * size + centre, size)
    return _Step(name, given[0], _INVERSES[name]) if name in _INVERSES else None


def _of_operation(node: Node, design: Design) -> _Step | None:
    if not isinstance(node, Operation):
        return None
    sign = -1.0 if node.operator == "-" else 1.0
    if len(node.operands) == 1:
        return _Step("factor", node.operands[0], lambda x: sign * x, sign) if node.operator in "+-" else None
    left, right = map(_constant, node.operands)
    inner, c = (node.operands[0], right) if left is None else (node.operands[1], left)
    if c is None:
        return None
    if node.operator in ("+", "-") and left is None:
        return _Step("shift", inner, lambda x: x - sign * c)
    if node.operator in ("+", "-"):
        return _Step("shift", inner, lambda x: sign * (x - c), sign)
    if c and (node.operator == "*" or (node.operator == "/" and left is None)):
        rate = 1 / c if node.operator == "*" else c
        return _Step("factor", inner, lambda x: x * rate, rate)
    if c and node.operator == "/" and _is_positive(inner, design):
        return _Step("power", inner, lambda x: 1 / np.maximum(x / c, 0))
    if c and node.operator == "^" and left is None and (c % 1 or _is_positive(inner, design)):
        return _Step("power", inner, lambda x: np.maximum(x, 0) ** (1 / c))
    return None


def _is_positive(node: Node, design: Design) -> bool:
    if not names_in([node]) <= design.columns.keys():
        return False
    table = Table.of_values(design.columns, design.response.y.size, "data")
    return bool((numbers(Variables(table, design.states).complete([node])[0][node]) >= 0).all())


def _constant(node: Node) -> float | None:
    if names_in([node]):
        return None
    return float(numbers(Variables(Table({"row": [0]}), {}).complete([node])[0][node])[0])
