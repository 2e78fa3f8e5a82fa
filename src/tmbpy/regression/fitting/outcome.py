"""What a maximum says about the quantities of its model, and the verdict on it."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from tmbpy.errors import ModelError, model_error
from tmbpy.inference import Fit, fit
from tmbpy.objective.layout import listed
from tmbpy.regression.families.links import MEANS, POSITIVE
from tmbpy.regression.fitting.search import Maximum
from tmbpy.regression.model.design import Design
from tmbpy.regression.model.quantities import Quantity, quantities

#: How near an end of its range a shape is, if that is why a fit has not converged.
NEAR_END = 1e-4
#: A concave likelihood leaves a standardised effect a variance below 1. Beyond this, its mode is vanishing.
FLATTENED = 1000


@dataclass(frozen=True, eq=False)
class Outcome:
    loglik: float
    #: Of the `quantities`, in their order.
    estimates: np.ndarray
    std_errors: np.ndarray
    #: Of the coefficients of the mean.
    covariance: np.ndarray
    converged: bool
    message: str
    singular_terms: list[str]


def assess(maximum: Maximum, cause: str) -> Outcome:
    """A `cause` says why there is no maximum, where the design shows it."""
    coordinates, result, design = maximum.coordinates, maximum.fit, maximum.coordinates.design
    named, count = quantities(design), len(design.names("cond"))
    try:
        report = maximum.report
    except ModelError as error:
        if result.converged:
            raise
        reason = cause or _breakdown(maximum) or _named(result, design)
        raise model_error(ValueError, f"The fit failed, and has no standard errors. {reason}") from error
    reported = report.estimates("report"), report.std_errors("report")
    estimates, errors = np.zeros((2, len(named)))
    for kind in reported[0]:  # the model reports the quantities of each kind under its name
        is_of_kind = np.array([each.kind == kind for each in named], dtype=bool)
        estimates[is_of_kind], errors[is_of_kind] = reported[0][kind], reported[1][kind]
    held = [*maximum.limits, *(f"theta[{k}]" for k in coordinates.held)]
    for k, each in enumerate(named):
        if each.kind == "dispersion":  # whose link is the coefficient before it
            link, x = design.options.disp_link, estimates[k - 1]
            with np.errstate(over="ignore", invalid="ignore"):
                estimates[k] = MEANS[link](x)
                errors[k] = errors[k - 1] * {"log": estimates[k], "identity": 1, "sqrt": 2 * abs(x)}[link]
        if each.label in held:
            errors[k] = np.nan
    if design.has_no_residual and count:
        report = coordinates.report("parameters", report_covariance=True)
        errors[:count] = report.std_errors("report")["coefficients"][:count]
    assert report.cov_report is not None
    is_mapped = np.array([each.parameter in design.options.codes for each in named], dtype=bool)
    errors[is_mapped & (errors == 0)] = np.nan

    converged = result.converged and not cause
    verdict = "Converged." if converged else f"Not converged. {cause or _findings(maximum, named, estimates)}"
    singular = [
        term.group
        for term, own, _ in design.rows.open_slots.values()
        if not term.is_smooth
        and (term.is_singular(result.parameters["theta"][own]) or set(own) & set(coordinates.held))
    ]
    loglik = coordinates.loglik(result.objective)
    message = " ".join(filter(None, [verdict, *maximum.limits.values(), maximum.remark]))
    return Outcome(loglik, estimates, errors, report.cov_report[:count, :count], converged, message, singular)


def _findings(maximum: Maximum, named: list[Quantity], estimates: np.ndarray) -> str:
    """Those of the fit, by the names of the formula and the family."""
    result = maximum.fit
    if text := _breakdown(maximum):
        return text
    for q, estimate in zip(named, estimates, strict=True):
        for end in q.range if q.kind == "shape" and not maximum.limits else ():
            if abs(estimate - end) < NEAR_END:
                return f"The likelihood has no maximum: {q.name} runs to its limit of {end:g}."
    doubted = {label for finding in result.findings for label in finding.parameters}
    coefficients = (q for q in named if q.kind == "coefficients")
    if any(result.parameters[q.parameter].size > 1 for q in coefficients if q.label in doubted):
        # The working coordinates mix the coefficients, so they cannot tell which is at fault.
        with suppress(ModelError):
            unmixed = fit(maximum.coordinates.in_data_units().objective())
            result = result if unmixed.converged else unmixed
    return _named(result, maximum.coordinates.design)


def _breakdown(maximum: Maximum) -> str:
    """Laplace's likelihood has no limit as the curvature at the mode falls to 0, which draws a fit on."""
    obj, slots = maximum.obj, maximum.coordinates.design.rows.slots
    if obj.quadrature > 1 or not (slots and obj.evaluator.workspace.met_indefinite):
        return ""
    try:
        workspace = obj.evaluator.at(obj.defined_point(maximum.fit.par))
    except ModelError:  # the mode is so flat that it cannot be found again
        groups = [term.group for term, _, _ in slots if term.part == "zi"]
    else:
        variances = obj.effects.unpack(workspace.mode_variances())["u"]
        term, _, own = max(slots, key=lambda slot: variances[slot.effects].max())
        groups = [term.group] if variances[own].max() > FLATTENED and not term.is_spatial else []
    return bool(groups) * (
        f"Laplace's approximation breaks down for the effects of {listed(groups)}, whose mode has almost no "
        "curvature, as when few zeros are extra ones. Leave out that term, or hold its deviation down with "
        "priors= or map=."
    )


def _named(result: Fit, design: Design) -> str:
    names = {f"theta[{k}]": f"theta[{k}] of {term.group}" for term, own, _ in design.rows.slots for k in own}
    for q in quantities(design):
        if not q.leading:
            names[q.label] = "log " * (q.kind != "sd" and q.range == POSITIVE) + q.name
    text = " ".join(finding.text for finding in result.findings if finding.kind != "bound")
    return re.sub(r"\w+\[\d+\]", lambda found: names.get(found[0], found[0]), text)
