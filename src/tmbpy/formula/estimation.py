"""`glmm`: fits a mixed model from a formula."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

from tmbpy.errors import ModelError, model_error
from tmbpy.formula.design import Design, GlmmWarning
from tmbpy.formula.families import find_family
from tmbpy.formula.family import Family
from tmbpy.formula.links import LINKS, OVERSTEPPING
from tmbpy.formula.result import Glmm
from tmbpy.formula.search import find_maximum
from tmbpy.formula.start import working_coordinates
from tmbpy.objective.layout import unknown_name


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
        weights: A column's name or an array. They multiply each row's log density, except that for binomial
            proportions, unless all are 0 or 1, they are the numbers of trials.
    """
    if link is not None and link not in LINKS:
        raise unknown_name(link, LINKS, "link", "a link")
    family = find_family(family, link)
    try:
        design = Design({"cond": formula, "zi": zi, "disp": disp}, data, family, link or family.link, weights)
    except RecursionError:
        raise model_error(ValueError, "The formula is nested too deeply") from None
    start = working_coordinates(design, bool(reml))
    try:
        result = Glmm(find_maximum(*start))
    except ModelError as error:
        if design.link not in OVERSTEPPING.get(family.link, ()):
            raise
        raise model_error(
            ValueError,
            f"The fit failed, perhaps because the {design.link} link lets the mean of {design.response_name} "
            f"leave its range. The {family.link} link does not. The failure: {error}",
        ) from error
    if not result.converged:
        warnings.warn(result.message, GlmmWarning, stacklevel=2)
    return result
