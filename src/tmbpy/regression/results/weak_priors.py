"""The priors under which a fit is sampled: the user's, and else weak ones on the scale of the data."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tmbpy.errors import model_error
from tmbpy.regression.families.links import POSITIVE, PROBABILITIES, WITH_UNITS, Range
from tmbpy.regression.fitting.start import working_coordinates
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.design import PARAMETERS, Design
from tmbpy.regression.model.quantities import quantities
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
    start, given = working_coordinates(design, False), design.options.priors
    logarithmic, named, texts, scales = start.logarithmic({}), quantities(design), {}, {}
    normals, covered = {}, set()
    for part in design.parts:
        scales[PARAMETERS[part]] = _scales(start, part)
    for each in named:
        if each.leading and each.name in given:
            raise model_error(
                ValueError, f"{each.name} depends on several parameters, so it cannot have its own prior here"
            )
        if each.name in given:
            covered.add(each.label)
    for each, size in zip(named, quantity_values(start), strict=True):
        if each.label in covered or each.leading or design.options.is_fixed(each.parameter, each.position):
            continue
        if each.kind == "coefficients":
            means, widths, _ = scales[each.parameter]
            texts[each.name] = f"normal({_rounded(means[each.position], widths[each.position])})"
        elif each.kind == "sd":
            part = next(term.part for term, own, _ in design.rows.slots if each.position in own)
            texts[each.name] = f"t(0, {WIDTH * scales[PARAMETERS[part]][2] * size / START:.3g}, {DF})"
        else:
            continue
        covered.add(each.label)

    theta, rows = logarithmic.parameters["theta"], {}
    for term, own, _ in start.design.rows.slots:
        is_positive = {own[each.parameter] for each in term.correlations if each.range == POSITIVE}
        # Loadings have the units of the predictor. The parameters of correlations have none.
        width = WIDTH * np.abs(term.basis).max() if any(each.leading for each in term.spreads) else 1
        for k in own:
            normals[f"theta[{k}]"] = (theta[k], WIDTH) if k in is_positive else (0, width)
            rows[f"theta[{k}]"] = f"theta[{k}], of {term.group}"
    for k, (name, values) in enumerate(design.family.shapes.items()):
        width = WIDTH * np.hypot(1, _off_centre(design, "cond") * bool(design.family.levels))
        normals[f"psi[{k}]"] = (logarithmic.parameters["psi"][k], width)
        rows[f"psi[{k}]"] = name if values == Range() else f"psi[{k}], of {name}"
    free = {
        f"{name}[{k}]"
        for name in ("theta", "psi")
        for k in design.options.free(name, start.parameters[name].size)
    }
    stated = {label: _rounded(*pair) for label, pair in normals.items() if label in free - covered}
    # Values that map= ties together take one prior, that of the first.
    firsts = {
        f"{name}[{k}]"
        for name, codes in design.options.codes.items()
        for k in design.options.free(name, codes.size)
    }
    tied = {
        each.name for each in named if each.parameter in design.options.codes and each.label not in firsts
    }
    texts = {name: text for name, text in texts.items() if name not in tied}

    table = {
        each.name: (given[each.name], "given") if each.name in given else (texts[each.name], "default")
        for each in named
        if each.name in given or each.name in texts
    }
    table |= {rows[label]: (f"normal({text})", "default") for label, text in stated.items()}
    options = replace(design.options, priors=texts | given, bias=None, information="observed")
    return Priors(
        replace(
            logarithmic,
            design=replace(logarithmic.design, options=options),
            has_tails=bool(design.family.tails),
            has_jacobians=True,
        ),
        {label: (float(text.split(",")[0]), float(text.split(",")[1])) for label, text in stated.items()},
        pd.DataFrame(list(table.values()), pd.Index(list(table), name="parameter"), ["prior", "source"]),
    )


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
    means, has_intercept = (
        np.zeros(widths.size),
        design.parts[part].columns.has_intercept and not design.family.levels,
    )
    if has_intercept:  # it is the predictor where all columns are 0, which may be far from the data
        means[0], widths[0] = middle, WIDTH * spread * np.hypot(1, _off_centre(design, part))
    else:  # the other coefficients must reach the level of the data
        widths *= np.hypot(1, middle / spread)
    return means, widths, spread / unit


def _off_centre(design: Design, part: str) -> float:
    """How many deviations the origin lies from the middle of the columns."""
    X = design.rows.X[part]
    return float(np.linalg.norm(X.mean(axis=0)[is_varied := X.std(axis=0) > 0] / X.std(axis=0)[is_varied]))


def _rounded(mean: float, width: float) -> str:
    """Both to the third digit of the width."""
    return f"{round(float(mean), 2 - int(np.floor(np.log10(width)))) + 0:.15g}, {width:.3g}"
