"""`glmm`: fits a mixed model from a formula."""

import warnings
from collections.abc import Callable
from typing import Any

from tmbpy.errors import ModelError, model_error
from tmbpy.regression.families.builtin import find_family
from tmbpy.regression.families.family import Family
from tmbpy.regression.families.links import find_link
from tmbpy.regression.fitting import separation
from tmbpy.regression.fitting.outcome import assess
from tmbpy.regression.fitting.search import find_maximum
from tmbpy.regression.fitting.start import working_coordinates
from tmbpy.regression.model.covariances import check_replaces_residual, check_restricted
from tmbpy.regression.model.design import Design
from tmbpy.regression.model.reading import GlmmWarning, read_design
from tmbpy.regression.results.result import Glmm


def glmm(
    formula: str,
    data: Any,
    family: str | Family | Callable[..., Any] = "gaussian",
    zi: str = "~0",
    disp: str = "~1",
    reml: bool = False,
    *,
    link: str | None = None,
    weights: Any = None,
    frequency_weights: Any = None,
    precision_weights: Any = None,
) -> Glmm:
    """Fits a generalised linear mixed model by maximum likelihood, with the Laplace approximation.

    Args:
        formula: As in R, such as "y ~ x + (1 | group)".
        data: A pandas or polars frame, or a dict of columns. Rows with missing values are dropped.
        family: A name, a `Family`, or a log density as `Family` takes it.
        zi: A formula for the logit of the probability of an extra zero.
        disp: A formula for the logarithm of the family's dispersion.
        reml: Whether to integrate out the coefficients of the mean too.
        link: In place of the family's own.
        weights: A column's name or an array. They are frequencies, except that for binomial proportions,
            unless all are 0 or 1, they are the numbers of trials. The gaussian and gamma families refuse
            them, and take one of the next two. Rows of weight 0 are dropped.
        frequency_weights: They multiply each row's log density, as if it were repeated.
        precision_weights: They divide each row's variance, as in R's lm, glm and lmer.
    """
    link = None if link is None else find_link(link)
    family, formulas = find_family(family, link), {"cond": formula, "zi": zi, "disp": disp}
    weighting = {
        "weights": weights,
        "frequency_weights": frequency_weights,
        "precision_weights": precision_weights,
    }
    try:
        design = read_design(formulas, data, family, link or family.link, weighting)
    except RecursionError:
        raise model_error(ValueError, "The formula is nested too deeply") from None
    if design.has_no_residual:
        check_replaces_residual(design)
    if reml:
        check_restricted(design)
    result = _estimate(design, bool(reml))
    if not result.converged:
        warnings.warn(result.message, GlmmWarning, stacklevel=2)
    return result


def _estimate(design: Design, reml: bool) -> Glmm:
    coordinates = working_coordinates(design, reml)
    try:
        maximum = find_maximum(coordinates)
        eta = maximum.coordinates.predictors()
        is_doubtful = not maximum.fit.converged or separation.is_suspect(design, eta)
        cause = separation.separated_parts(design) if is_doubtful else ""
        # The restricted likelihood is an integral over the coefficients, which is then infinite.
        if not (reml and cause and separation.separated_coefficients(design, "cond", design.link)):
            edge = "" if maximum.fit.converged else separation.reached_edge(design, eta["cond"])
            outcome = assess(maximum, cause or edge or separation.separated_groups(design))
            return Glmm(maximum.coordinates, outcome)
    except ModelError as error:
        if not (cause := separation.separated_parts(design)):
            if not design.may_overstep:
                raise
            raise model_error(
                ValueError,
                f"The fit failed, perhaps because the {design.link} link lets the mean of "
                f"{design.response_name} leave its range. {separation.under_own_link(design)} "
                f"The failure: {error}",
            ) from error
    raise model_error(ValueError, f"The {'restricted ' * reml}likelihood has no maximum. {cause}")
