"""The means on a grid, on the scale of their link, as functions of the parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tmbpy.errors import model_error
from tmbpy.functions import invlogit
from tmbpy.objective.layout import listed, unknown_name
from tmbpy.regression.families.links import LINKS
from tmbpy.regression.formula.columns import Columns, numbers_of
from tmbpy.regression.means.grid import Grid
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.design import PARAMETERS, Design
from tmbpy.regression.structures.cells import Placement
from tmbpy.regression.uncertainty.coefficients import wald_for
from tmbpy.regression.uncertainty.fitted import Fitted
from tmbpy.regression.uncertainty.wald import Wald

COMPONENTS = ("cond", "response", "zi", "disp")
#: Of a difference: by the parameters in standard errors, and by a covariate as a share of its range.
STEP, SHIFT = 1e-4, 1e-5
#: The trapezoid rule for a standard normal. Gauss-Hermite's is too coarse for a logit of large deviation.
NODES = np.linspace(-14, 14, 561)
MASSES = np.exp(-(NODES**2) / 2) / np.exp(-(NODES**2) / 2).sum()
#: The share of a dropped column's size that a function may need, and still be estimable.
ESTIMABLE = 1e-6


@dataclass(frozen=True, eq=False)
class Linear:
    """Estimates whose errors are L times those that `wald` describes."""

    values: np.ndarray
    L: np.ndarray
    wald: Wald
    #: How much each needs of the columns, here named, that the fit has dropped.
    needs: np.ndarray
    dropped: list[str]

    def combined(self, weights: Any) -> Self:
        return replace(self, values=weights @ self.values, L=weights @ self.L, needs=weights @ self.needs)

    @property
    def is_beyond(self) -> np.ndarray:
        """For each estimate and each of the `dropped` columns."""
        return np.abs(self.needs) > ESTIMABLE


def parts_for(design: Design, component: str) -> list[str]:
    if component not in COMPONENTS:
        raise unknown_name(component, COMPONENTS, "component", "a part of a model")
    if component == "response":
        return [part for part in design.parts if part != "disp" or design.family.mean]
    if component not in design.parts:
        raise model_error(
            ValueError, f"component={component!r} needs a model with {component}=, and this has none"
        )
    return [component]


def link_for(design: Design, component: str) -> str:
    return {"zi": "logit", "disp": "log"}.get(component, design.link)


class _Predictor:
    """One linear predictor on the grid. Smooths are part of it, and other random terms are 0."""

    def __init__(self, grid: Grid, name: str, shift: Mapping[str, float], is_marginal: bool) -> None:
        design, part = grid.design, grid.design.parts[name]
        blocks = [np.ones((grid.size, int(part.columns.has_intercept)))]
        for codings in part.columns.codings:
            frame, averaging = grid.frame([each.variable for each in codings], shift)
            blocks.append(averaging @ Columns(False, [codings]).matrix(frame, averaging.shape[1]))
        whole, span, self._name, self._offset = np.hstack(blocks), part.span, name, np.zeros(grid.size)
        self.X, self.dropped = whole[:, span.kept], [part.columns.names[k] for k in span.dropped]
        sizes = span.sizes[span.dropped]
        self.needs = (whole[:, span.dropped] - self.X @ span.recipes) / np.where(sizes, sizes, 1)
        for node in part.terms.offsets:
            frame, averaging = grid.frame([node], shift)
            self._offset += averaging @ numbers_of(node, frame[node])
        self.Z, self._spreads = None, []
        for term, own, effects in design.rows.slots:
            if term.part == name and term.is_smooth:
                frame, averaging = grid.frame([*term.bar.inside.variables(), *term.bar.groups], shift)
                placement = Placement(term.extended(frame)[1], term.columns.matrix(frame, averaging.shape[1]))
                share = averaging @ placement.matrix(design.rows.effect_count, effects.start)
                self.Z = share if self.Z is None else self.Z + share
            elif term.part == name and is_marginal:
                frame, averaging = grid.frame(
                    [c.variable for each in term.columns.codings for c in each], shift
                )
                values = term.columns.matrix(frame, length := averaging.shape[1])
                self._spreads.append((term, own, Placement(np.zeros(length, dtype=int), values), averaging))

    def at(self, here: Coordinates) -> np.ndarray:
        """By row of the grid, with a column for each of the `NODES` if it has effects to average."""
        eta = self._offset + self.X @ here.in_data_units().parameters[PARAMETERS[self._name]]
        eta = (eta if self.Z is None else eta + self.Z @ here.effects())[:, None]
        theta = here.parameters["theta"]
        variances = [mean @ term.variances(theta[own], placed) for term, own, placed, mean in self._spreads]
        return eta + np.sqrt(np.sum(variances, axis=0))[:, None] * NODES if variances else eta


def on_grid(
    fit: Fitted, grid: Grid, component: str, marginal: bool, var: str | None, df: str | None, cluster: Any
) -> Linear:
    """The means, or with `var` their slopes along it."""
    design, link = fit.design, link_for(fit.design, component)
    is_marginal, parts = marginal and link != "identity", parts_for(design, component)
    if is_marginal and link == "inverse":
        raise model_error(ValueError, "Under the inverse link, the mean over the random effects is infinite")
    shifts, weights = [dict[str, float]()], np.ones(1)
    if var is not None:
        if (column := grid.covariate(var := grid.named(var, "var"))) is None:
            raise model_error(
                ValueError, f"{var} is a factor, so it has no trend. contrasts() compares its levels."
            )
        step = SHIFT * float(np.ptp(column))
        shifts, weights = [{var: step}, {var: -step}], np.array([0.5, -0.5]) / step
    sides = [{part: _Predictor(grid, part, shift, is_marginal) for part in parts} for shift in shifts]
    is_whole = component == "response" and (len(parts) > 1 or bool(design.family.mean))

    def values(here: Coordinates) -> np.ndarray:
        etas = ({part: each.at(here) for part, each in side.items()} for side in sides)
        return weights @ [_linked(here, eta, link, is_whole) for eta in etas]

    needs = np.tensordot(weights, [np.hstack([each.needs for each in side.values()]) for side in sides], 1)
    dropped, cond = [name for each in sides[0].values() for name in each.dropped], sides[0].get("cond")
    if cond and cond.Z is None and not (is_whole or cond._spreads):
        L, wald = np.tensordot(weights, [side["cond"].X for side in sides], 1), wald_for(fit, df, cluster)
    elif df is not None or cluster is not None:
        causes = {"smooths": cond and cond.Z is not None, "marginal=True": is_marginal}
        cause = listed([name for name, holds in causes.items() if holds]) or f"component={component!r}"
        raise model_error(
            ValueError, f"df= and cluster= are for the coefficients of the mean, so not with {cause}"
        )
    else:
        L = _jacobian(fit, values)
        wald = Wald(np.eye(L.shape[1]) * (np.nan if np.isnan(fit._outcome.covariance).any() else 1))
    return Linear(values(fit._coordinates), L, wald, needs, dropped)


def _linked(here: Coordinates, eta: dict[str, np.ndarray], link: str, is_whole: bool) -> np.ndarray:
    def averaged(values: np.ndarray) -> np.ndarray:
        return values @ MASSES if values.shape[1] > 1 else values[:, 0]

    if not is_whole:
        (only,) = eta.values()
        return only[:, 0] if only.shape[1] == 1 else LINKS[link].of_mean(averaged(LINKS[link].mean(only)))
    if "disp" in eta and eta["disp"].shape[1] > 1:
        raise model_error(
            ValueError, "This family's mean depends on disp=, whose random terms cannot be averaged"
        )
    mean = averaged(here.predicted("conditional", eta))
    return LINKS[link].of_mean(mean * averaged(invlogit(-eta["zi"])) if "zi" in eta else mean)


def _jacobian(fit: Fitted, function: Callable[[Coordinates], np.ndarray]) -> np.ndarray:
    """By independent errors of variance 1. One that is nearly infinite takes a shorter step."""
    here, roots, columns = fit._coordinates, fit._joint_roots, []
    for k in range(roots["beta"].shape[1]):
        step = STEP / max(1, *(np.abs(root[:, k]).max(initial=0) for root in roots.values()))
        ahead, behind = (
            function(
                here.at({name: here.parameters[name] + way * root[:, k] for name, root in roots.items()})
            )
            for way in (step, -step)
        )
        columns.append((ahead - behind) / (2 * step))
    return np.transpose(columns)
