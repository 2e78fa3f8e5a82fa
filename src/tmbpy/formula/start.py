"""Starting values, which become the origin of the coordinates in which a fit works."""

from collections.abc import Callable

import numpy as np

from tmbpy.errors import model_error
from tmbpy.formula.coordinates import PARAMETERS, Coordinates, Parameters
from tmbpy.formula.design import Design
from tmbpy.formula.likelihood import shapes_of
from tmbpy.formula.links import WITH_UNITS, link_of, mean_as
from tmbpy.functions import logit

#: The dispersion starts at its best value on about this many rows.
SAMPLE = 1000
#: Where `disp="~0"` holds the residual deviation, as a share of the response's.
NO_RESIDUAL = 1e-4


def working_coordinates(design: Design, reml: bool) -> tuple[Coordinates, Parameters]:
    with np.errstate(all="ignore"):
        origins, unit, dispersion_offset = _origins(design)
    units = {part: unit if part == "cond" else 1.0 for part in design.parts}
    bases = {part: units[part] * span.basis for part, span in design.spans.items()}
    term_bases = [
        units[term.part] * basis for term, basis in zip(design.terms, design.term_bases, strict=True)
    ]
    theta = [[0.6] * term.width + [0.0] * len(term.pairs) + [0.5] * bool(term.clock) for term in design.terms]
    parameters = {name: np.zeros(len(design.names(part))) for part, name in PARAMETERS.items()} | {
        "theta": np.concatenate([[], *theta]),
        "psi": design.family.shape_start(),
        "u": np.zeros(sum(term.size for term in design.terms)),
    }
    return Coordinates(design, reml, origins, bases, term_bases, dispersion_offset), parameters


def _origins(design: Design) -> tuple[dict[str, np.ndarray], float, float]:
    """The first coefficients, a typical change in the mean's predictor, and any fixed dispersion."""
    family, response, rows = design.family, design.response, design.rows
    counted = (response.y != 0) | family.holds_zero
    targets, middle = _linked_response(design, counted)
    for target in (targets, middle + rows.offsets["cond"] - rows.offsets["cond"].mean()):
        coefficients = _least_squares(design, "cond", target)
        eta = rows.offsets["cond"] + rows.X["cond"] @ coefficients
        likelihood = _likelihood(design, eta, np.flatnonzero(counted))
        if np.isfinite(likelihood(0.0, 1)):
            break
    else:
        raise model_error(
            ValueError,
            f"The {family.name} density of {design.response_name} is not finite at any starting values "
            f"that the {design.link} link allows",
        )
    unit = float(np.sqrt(np.mean((targets - eta)[counted] ** 2)))
    if design.link not in WITH_UNITS:
        unit = min(max(unit, 0.1), 2)
    unit = max(unit, 1e-12 * float(np.abs(targets).max())) or 1.0

    origins, fixed_dispersion = {"cond": coefficients}, 0.0
    if "zi" in design.parts:
        share = np.mean(response.y == 0) * (0.5 if family.holds_zero else 1)
        origins["zi"] = _least_squares(design, "zi", logit(np.clip(share, 0.02, 0.98)))
    if "disp" in design.parts:
        best = _climb(lambda x: likelihood(x, max(counted.sum() // SAMPLE, 1)))
        origins["disp"] = _least_squares(
            design, "disp", best + rows.offsets["disp"] - rows.offsets["disp"].mean()
        )
        if design.is_constant("disp") and not design.names("disp"):
            fixed_dispersion = best + np.log(NO_RESIDUAL)
    return origins, unit, fixed_dispersion


def _linked_response(design: Design, counted: np.ndarray) -> tuple[np.ndarray, float]:
    """The response on the scale of the link, and its mean likewise."""
    y, trials = design.response.y, design.response.trials
    if trials is not None:
        y = (y + 0.5) / (trials + 1)
    elif "counts" in design.family.support:
        y = y + 0.5
    middle = link_of(design.link, y[counted].mean())
    if not np.isfinite(middle):
        middle = link_of(design.link, np.abs(y).mean())
    targets = link_of(design.link, y)
    return np.where(np.isfinite(targets) & counted, targets, middle), middle


def _least_squares(design: Design, part: str, target: np.ndarray | float) -> np.ndarray:
    X, basis = design.rows.X[part], design.spans[part].basis
    return basis @ ((target - design.rows.offsets[part]) @ (X @ basis)) / len(X)


def _likelihood(design: Design, eta: np.ndarray, rows: np.ndarray) -> Callable[[float, int], float]:
    """The mean log density at a log dispersion, over every so many of the `rows`."""
    family, response = design.family, design.response
    mean = mean_as(family.mean_form, design.link, eta)
    shapes = shapes_of(np.array(list(family.shapes.values())), family.shape_start())

    def at(log_dispersion: float, stride: int) -> float:
        chosen = rows[::stride]
        arguments = [] if response.trials is None else [response.trials[chosen]]
        arguments += [np.exp(log_dispersion)] if family.dispersion else []
        return float(np.mean(family.log_density(response.y[chosen], mean[chosen], *arguments, *shapes)))

    return at


def _climb(height: Callable[[float], float]) -> float:
    """Walks from 0 for as long as that clearly gains, since a dispersion may have a plateau on one side."""
    place, best = 0.0, height(0.0)
    for step in (2.0, -2.0, 1.0, -1.0, 0.5, -0.5):
        while abs(place) < 200 and (ahead := height(place + step)) > best + 1e-3:
            place, best = place + step, ahead
    return place
