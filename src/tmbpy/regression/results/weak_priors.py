"""The priors under which a fit is sampled: the user's, and else weak ones on the scale of the data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tmbpy.errors import model_error
from tmbpy.regression.families.links import POSITIVE, PROBABILITIES, WITH_UNITS, Range
from tmbpy.regression.fitting.start import working_coordinates
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.design import PARAMETERS, Design
from tmbpy.regression.model.quantities import Quantity, quantities
from tmbpy.regression.structures.term import START
from tmbpy.regression.uncertainty.fitted import quantity_values

#: In units of the spread of the predictor, for a change of one deviation in a column (Gelman et al., 2008).
WIDTH = 2.5
#: Of the t on a deviation (Gelman, 2006).
DF = 3


@dataclass(frozen=True, eq=False)
class Priors:
    #: The model with the priors of its named quantities, at its starting values, in glmmTMB's parameters.
    start: Coordinates
    #: The mean and deviation of normal priors on the parameters that are left, by their labels.
    normals: dict[str, tuple[float, float]]
    #: The `prior` of each parameter, and its `source`.
    table: pd.DataFrame


def complete_priors(design: Design) -> Priors:
    start, options, named = working_coordinates(design, False), design.options, quantities(design)
    for each in (each for each in named if each.leading and each.name in options.priors):
        raise model_error(
            ValueError, f"{each.name} depends on several parameters, so it can have no prior of its own"
        )
    # Each free value takes one prior. Where map= ties several, that is the first one's.
    sizes = {name: values.size for name, values in design.starting_values().items() if name != "u"}
    left = {f"{name}[{k}]" for name, size in sizes.items() for k in options.free(name, size)}
    left -= {each.label for each in named if each.name in options.priors}
    texts = {each.name: text for each, text in _of_quantities(start) if each.label in left}
    left -= {each.label for each in named if each.name in texts}
    texts |= options.priors

    rows = {
        q.name: (texts[q.name], "given" if q.name in options.priors else "default")
        for q in named
        if q.name in texts
    }
    logarithmic, normals = start.logarithmic({}), {}
    for label, name, mean, width in _of_parameters(start, logarithmic):
        if label in left:
            normals[label], rows[name] = _rounded(mean, width), (_normal(mean, width), "default")
    design = replace(
        logarithmic.design, options=replace(options, priors=texts, bias=None, information="observed")
    )
    return Priors(
        replace(logarithmic, design=design, has_tails=bool(design.family.tails), has_jacobians=True),
        normals,
        pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="parameter"), ["prior", "source"]),
    )


def _of_quantities(start: Coordinates) -> Iterator[tuple[Quantity, str]]:
    """The coefficients, and the deviations that have a parameter of their own."""
    design = start.design
    scales = {PARAMETERS[part]: _scales(start, part) for part in design.parts}
    for each, size in zip(quantities(design), quantity_values(start), strict=True):
        if each.kind == "coefficients":
            means, widths, _ = scales[each.parameter]
            yield each, _normal(means[each.position], widths[each.position])
        elif each.kind == "sd" and not each.leading:
            part = next(term.part for term, own, _ in design.rows.slots if each.position in own)
            yield each, f"t(0, {WIDTH * scales[PARAMETERS[part]][2] * size / START:.3g}, {DF})"


def _of_parameters(start: Coordinates, logarithmic: Coordinates) -> Iterator[tuple[str, str, float, float]]:
    """For each entry of `theta` and `psi`: its label, a name for the user, and a mean and a deviation."""
    design, (theta, psi) = start.design, (logarithmic.parameters[name] for name in ("theta", "psi"))
    for term, own, _ in design.rows.slots:
        logarithms = {own[each.parameter] for each in term.correlations if each.range == POSITIVE}
        # Loadings have the units of the predictor. The parameters of correlations have none.
        width = WIDTH * np.abs(term.basis).max() if any(each.leading for each in term.spreads) else 1
        for k in own:
            label, name = f"theta[{k}]", f"theta[{k}], of {term.group}"
            # A slope far from its origin starts with a correlation near ±1, which the prior must reach.
            wide = float(np.hypot(width, WIDTH * theta[k] * (term.name == "us")))
            yield (label, name, float(theta[k]), WIDTH) if k in logarithms else (label, name, 0, wide)
    width = WIDTH * np.hypot(1, _off_centre(design, "cond") * bool(design.family.levels))
    for k, (name, values) in enumerate(design.family.shapes.items()):
        yield f"psi[{k}]", name if values == Range() else f"psi[{k}], of {name}", psi[k], width


def _scales(start: Coordinates, part: str) -> tuple[np.ndarray, np.ndarray, float]:
    """The mean and width for each coefficient, and the predictor's spread in the units of the fit's terms."""
    design, X = start.design, start.design.rows.X[part]
    link = {"cond": design.link, "zi": "logit", "disp": design.options.disp_link}[part]
    eta, unit = X @ start.origins[part], next((term.unit for term in design.terms if term.part == part), 1)
    spread = 1.0
    if link in WITH_UNITS:
        own = np.linalg.norm(X @ start.bases[part][:, :1]) / np.sqrt(len(X))
        spread = float(np.hypot(eta.std(), own or unit))
    # A count's dispersion may start on the plateau where the family is Poisson.
    is_centred = link in PROBABILITIES or (
        part == "disp" and link == "log" and design.family.domain.is_discrete
    )
    middle, deviations = 0 if is_centred else eta.mean(), X.std(axis=0)
    widths = WIDTH * spread / np.where(deviations > 0, deviations, np.abs(X[0]))
    means = np.zeros(widths.size)
    if design.parts[part].columns.has_intercept and not design.family.levels:
        # It is the predictor where all columns are 0, which may be far from the data.
        means[0], widths[0] = middle, WIDTH * spread * np.hypot(1, _off_centre(design, part))
    else:  # the other coefficients must reach the level of the data
        widths *= np.hypot(1, middle / spread)
    return means, widths, spread / unit


def _off_centre(design: Design, part: str) -> float:
    """How many deviations the origin lies from the middle of the columns."""
    X = design.rows.X[part]
    return float(np.linalg.norm(X.mean(axis=0)[is_varied := X.std(axis=0) > 0] / X.std(axis=0)[is_varied]))


def _rounded(mean: float, width: float) -> tuple[float, float]:
    """Both to the third digit of the width, so that the prior is just as it is stated."""
    return round(float(mean), 2 - int(np.floor(np.log10(width)))) + 0, float(f"{width:.3g}")


def _normal(mean: float, width: float) -> str:
    return "normal({:.15g}, {:.15g})".format(*_rounded(mean, width))
