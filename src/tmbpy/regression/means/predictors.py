"""The means on a grid, on the scale of their link, as functions of the parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tmbpy.errors import model_error
from tmbpy.functions import invlogit
from tmbpy.objective.layout import unknown_name
from tmbpy.regression.families.links import LINKS, mean_as
from tmbpy.regression.formula.columns import Columns, numbers_of
from tmbpy.regression.means.curves import smooth_calls
from tmbpy.regression.means.grid import Grid
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.design import PARAMETERS, Design
from tmbpy.regression.structures.cells import Placement
from tmbpy.regression.uncertainty.coefficients import wald_for
from tmbpy.regression.uncertainty.fitted import Fitted, derivatives, of_smooths
from tmbpy.regression.uncertainty.wald import Wald

COMPONENTS = ("cond", "response", "zi", "disp")
#: Of a difference by a covariate, as a share of its range.
SHIFT = 1e-5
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
    #: How much each needs of smooths and thresholds, if `wald` knows nothing of those.
    others: np.ndarray | None

    def combined(self, weights: Any) -> Self:
        arrays = {name: getattr(self, name) for name in ("values", "L", "needs", "others")}
        return replace(self, **{name: weights @ each for name, each in arrays.items() if each is not None})

    def scaled(self, values: np.ndarray, slopes: np.ndarray) -> Self:
        """Functions of the estimates, which have these `values` and `slopes`."""
        others = None if self.others is None else slopes[:, None] * self.others
        return replace(self, values=values, L=slopes[:, None] * self.L, others=others)

    @property
    def is_beyond(self) -> np.ndarray:
        """For each estimate and each of the `dropped` columns."""
        return np.abs(self.needs) > ESTIMABLE


def parts_for(design: Design, component: str) -> list[str]:
    if component == "probs":
        if not design.family.levels:
            raise model_error(ValueError, f'"probs" are for the ordinal family, and not {design.family.name}')
        return ["cond"]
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
    if design.family.levels and component == "response":  # the mean of the categories' ranks
        return "identity"
    return {"zi": "logit", "probs": "logit", "disp": design.options.disp_link}.get(component, design.link)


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
        self.needs = whole[:, span.dropped] - whole[:, span.sources] @ span.recipes
        self.needs /= np.where(sizes, sizes, 1)
        for node in part.terms.offsets:
            frame, averaging = grid.frame([node], shift)
            self._offset += averaging @ numbers_of(node, frame[node])
        self.Z, self._spreads, calls = None, [], {str(each): each for each in smooth_calls(design, name)}
        for k, (term, own, effects) in enumerate(design.rows.slots):
            if term.part == name and term.is_smooth:
                frame, averaging = grid.frame([calls[term.bar.text]], shift)
                placement = term.placement(frame, term.extended(frame)[1])
                share = averaging @ placement.matrix(design.rows.effect_count, effects.start)
                self.Z = share if self.Z is None else self.Z + share
            elif term.part == name and is_marginal and not term.columns.codings:
                # It has the variance of a typical row.
                shares = design.response.weights / design.response.weights.sum()
                self._spreads.append((term, own, design.rows.placements[k], shares))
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
        return eta + np.sqrt(sum(variances)).reshape(-1, 1) * NODES if variances else eta


def on_grid(
    fit: Fitted, grid: Grid, component: str, marginal: bool, var: str | None, df: str | None, cluster: Any
) -> Linear:
    """The means, or with `var` their slopes along it."""
    design, link = fit.design, link_for(fit.design, component)
    parts, is_ordinal = parts_for(design, component), bool(design.family.levels)
    is_whole = is_ordinal or (component == "response" and (len(parts) > 1 or bool(design.family.mean)))
    is_marginal = marginal and (link != "identity" or is_whole)
    if is_marginal and link == "inverse":
        raise model_error(ValueError, "Under the inverse link, the mean over the random effects is infinite")
    shifts, weights = [dict[str, float]()], np.ones(1)
    if var is not None:
        if (column := grid.covariate(var := grid.named(var, "var"))) is None:
            raise model_error(
                ValueError, f"{var} is a factor, so it has no trend. contrasts() compares its levels."
            )
        nearest = np.min(np.asarray(grid.axis(var).values))  # to 0, which a logarithm must not pass
        step = SHIFT * float(min(np.ptp(column), nearest if min(column.min(), nearest) > 0 else np.inf))
        shifts, weights = [{var: step}, {var: -step}], np.array([0.5, -0.5]) / step
    sides = [{part: _Predictor(grid, part, shift, is_marginal) for part in parts} for shift in shifts]

    def values(here: Coordinates) -> np.ndarray:
        etas = ({part: each.at(here) for part, each in side.items()} for side in sides)
        return weights @ [_linked(here, eta, component, is_whole) for eta in etas]

    needs = np.tensordot(weights, [np.hstack([each.needs for each in side.values()]) for side in sides], 1)
    dropped, cond = [name for each in sides[0].values() for name in each.dropped], sides[0].get("cond")
    is_chosen, others = df is not None or cluster is not None, None
    if (
        cond
        and not cond._spreads
        and (component == "cond" or not is_whole)
        and (is_chosen or (not is_ordinal and cond.Z is None))
    ):
        L, wald = np.tensordot(weights, [side["cond"].X for side in sides], 1), wald_for(fit, df, cluster)
        if is_ordinal or cond.Z is not None:
            bends = [
                np.zeros((grid.size, 0))
                if (Z := side["cond"].Z) is None
                else Z[:, of_smooths(design)].toarray()
                for side in sides
            ]
            others = np.c_[np.tensordot(weights, bends, 1), np.full(grid.size, is_ordinal * weights.sum())]
    elif is_chosen:
        cause = "marginal=True" if is_marginal else f"component={component!r}"
        raise model_error(
            ValueError, f"df= and cluster= are for the coefficients of the mean, so not with {cause}"
        )
    else:
        L = derivatives(values, fit._coordinates, fit._joint_roots)
        wald = Wald(np.eye(L.shape[1]) * (np.nan if np.isnan(fit._outcome.covariance).any() else 1))
    return Linear(
        values(fit._coordinates), L, wald, np.tile(needs, (len(L) // grid.size, 1)), dropped, others
    )


def _linked(here: Coordinates, eta: dict[str, np.ndarray], component: str, is_whole: bool) -> np.ndarray:
    design, link = here.design, LINKS[link_for(here.design, component)]

    def averaged(values: np.ndarray) -> np.ndarray:
        return values @ MASSES if values.shape[-1] > 1 else values[..., 0]

    if design.family.levels:
        cond = eta["cond"]
        if component == "cond":  # the latent variable, whose 0 is put amid the thresholds
            return averaged(cond) - np.mean(here.shapes())
        each = here.predicted("probs" if component == "probs" else "response", {"cond": cond.ravel()})
        return link.of_mean(averaged(each.T.reshape(-1, cond.shape[1])))
    if not is_whole:
        (only,) = eta.values()
        return only[:, 0] if only.shape[1] == 1 else link.of_mean(averaged(link.mean(only)))
    if "disp" in eta:
        if eta["disp"].shape[1] > 1:
            raise model_error(
                ValueError, "This family's mean depends on disp=, whose random terms cannot be averaged"
            )
        eta = eta | {"disp": mean_as("log_mu", design.options.disp_link, eta["disp"])}
    shape = eta["cond"].shape
    flat = {part: np.broadcast_to(each, shape).ravel() for part, each in eta.items() if part != "zi"}
    mean = averaged(here.predicted("conditional", flat).reshape(shape))
    return link.of_mean(mean * averaged(invlogit(-eta["zi"])) if "zi" in eta else mean)
