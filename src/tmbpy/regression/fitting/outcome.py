"""What a maximum says about the quantities of its model, and the verdict on it."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from tmbpy.errors import ModelError
from tmbpy.inference import fit
from tmbpy.regression.families.links import MEANS, POSITIVE
from tmbpy.regression.fitting.search import Maximum
from tmbpy.regression.model.quantities import Quantity, quantities

#: How near an end of its range a shape is, if that is why a fit has not converged.
NEAR_END = 1e-4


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
    report = maximum.report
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
    names = {
        q.label: "log " * (q.kind != "sd" and q.range == POSITIVE) + q.name for q in named if not q.leading
    }
    text = " ".join(finding.text for finding in result.findings if finding.kind != "bound")
    return re.sub(r"\w+\[\d+\]", lambda found: names.get(found[0], found[0]), text)
