"""The curves of a fit's smooths, each as one set of coefficients with their errors, and tests of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from tmbpy.regression.formula import smooths
from tmbpy.regression.formula.syntax import Call, Node
from tmbpy.regression.formula.terms import is_smooth, smooth_name
from tmbpy.regression.formula.values import Factor, Frame
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.design import PARAMETERS, Design
from tmbpy.regression.uncertainty.fitted import Fitted, derivatives
from tmbpy.regression.uncertainty.wald import Test

#: An effective degree of freedom counts as a whole one in a test from this share on (Wood, 2013).
COUNTED = 0.05


@dataclass(frozen=True, eq=False)
class Curve:
    #: As in `Glmm.smooths`.
    name: str
    design: Design
    call: Call
    #: Its level of a factor in `by`.
    level: str | None
    #: Of all the smooth's columns without a penalty, and then with one. Those of its other curves are 0.
    coefficients: np.ndarray
    root: np.ndarray

    def columns(self, frame: Frame) -> np.ndarray:
        """At these values of its variables, and for a number in `by` at 1."""
        length, given = len(np.asarray(frame[self.call.arguments[0]])), dict(frame)
        for by in smooths.inputs(self.call)[len(self.call.arguments) :]:
            given.setdefault(
                by, np.ones(length) if self.level is None else Factor(np.zeros(length, int), [self.level])
            )
        parts = smooths.columns(self.call, given, self.design.states[str(self.call)], str)
        return np.hstack([each.columns for each in parts])

    def test(self, frame: Frame, edf: float) -> Test:
        """That it is 0 at the data, along as many of its main directions as it has degrees of freedom."""
        short = np.linalg.qr(self.columns(frame), mode="r")
        axes, errors, _ = np.linalg.svd(short @ self.root, full_matrices=False)
        rank = int(np.clip(np.ceil(edf - COUNTED), 1, max(np.linalg.matrix_rank(np.diag(errors)), 1)))
        with np.errstate(divide="ignore", invalid="ignore"):
            chisq = float(np.square(short @ self.coefficients @ axes[:, :rank] / errors[:rank]).sum())
        return Test(chisq, rank, np.inf, chdtrc(rank, chisq))


def smooth_calls(design: Design, part: str) -> list[Call]:
    nodes: list[Node] = [term[0] for term in design.parts[part].terms.fixed]
    return [node for node in nodes if is_smooth(node)]


def curves(fit: Fitted, part: str) -> Iterator[Curve]:
    design, own = fit.design, fit.design.parts[part]
    for call in smooth_calls(design, part):
        is_free, state = np.array(own.columns.owners) == str(call), design.states[str(call)]
        effects = [
            each for term, _, each in design.rows.slots if (term.part, term.bar.text) == (part, str(call))
        ]

        def coefficients(
            here: Coordinates, is_free: np.ndarray = is_free, effects: list = effects
        ) -> np.ndarray:
            whole = np.zeros(is_free.size)
            whole[own.span.kept] = here.in_data_units().parameters[PARAMETERS[part]]
            return np.concatenate([whole[is_free], *(here.effects()[each] for each in effects)])

        values, root = (
            coefficients(fit._coordinates),
            derivatives(coefficients, fit._coordinates, fit._joint_roots),
        )
        by = smooths.inputs(call)[len(call.arguments) :]
        levels = state["levels"][state["first"] :] if state["levels"] else [None]
        sizes = (state[kind].shape[1] for kind in ("free", "penalised"))
        owners = np.concatenate([np.arange(len(levels)).repeat(size) for size in sizes])
        for k, level in enumerate(levels):
            name = (
                f"{part}: " * (part != "cond") + smooth_name(call) + (f":{by[0]}{level or ''}" if by else "")
            )
            yield Curve(name, design, call, level, values * (owners == k), root * (owners == k)[:, None])
