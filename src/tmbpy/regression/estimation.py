"""`glmm`: fits a mixed model from a formula."""

from collections.abc import Callable, Mapping
from typing import Any

from tmbpy.errors import model_error
from tmbpy.regression.families.builtin import find_family
from tmbpy.regression.families.family import Family
from tmbpy.regression.families.links import find_link
from tmbpy.regression.model.control import with_control
from tmbpy.regression.model.covariances import check_replaces_residual, check_restricted
from tmbpy.regression.model.reading import read_design
from tmbpy.regression.results.result import Glmm, fit_design, warned
from tmbpy.regression.structures.term import Supplied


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
    matrices: Mapping[str, Any] | None = None,
    mesh: Any = None,
    disp_link: str = "log",
    information: str | None = None,
    bias: str | None = None,
    priors: Mapping[str, str] | None = None,
    map: Mapping[str, Any] | None = None,
    start: Mapping[str, Any] | None = None,
    quadrature: int | str = "auto",
) -> Glmm:
    """Fits a generalised linear mixed model by maximum likelihood.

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
        matrices: By name, the known covariances or precisions of `propto` and `equalto` terms.
        mesh: The `Mesh` of the `field` terms, or a dict of several by the names that those give.
        disp_link: "log", "identity" or "sqrt".
        information: Whether standard errors come from the "observed" information, or from the "expected", as
            in betareg and glm. By default it is the observed, unless there is a `bias`.
        bias: "corrected" subtracts the first-order bias from the estimates, and "reduced" is Firth's method.
        priors: Texts such as "normal(0, 3)", by the names that `confint` gives, or for a whole class:
            "conditional", "zi", "disp" or "random_sd". The fit is then the mode of the posterior.
        map: Codes by the parameters of `obj`. Entries with equal codes share a value, and `None` fixes one.
        start: Values by those parameters, at which they start or are fixed.
        quadrature: The nodes of adaptive quadrature in each dimension. 1 is the Laplace approximation, which
            gives glmmTMB's numbers. "auto" takes more where the clusters are small and Laplace's is off.
    """
    link = None if link is None else find_link(link)
    family, formulas = find_family(family, link), {"cond": formula, "zi": zi, "disp": disp}
    weighting = {
        "weights": weights,
        "frequency_weights": frequency_weights,
        "precision_weights": precision_weights,
    }
    if not isinstance(matrices, Mapping | None):
        raise model_error(
            TypeError, "matrices must be a dict by the formula's names, as in matrices={'K': K}"
        )
    try:
        design = read_design(
            formulas, data, family, link or family.link, weighting, Supplied(matrices or {}, mesh)
        )
    except RecursionError:
        raise model_error(ValueError, "The formula is nested too deeply") from None
    if mesh is not None and not any(term.is_spatial for term in design.terms):
        raise model_error(ValueError, "mesh= has no use without a term such as field(east, north)")
    design = with_control(design, bool(reml), disp_link, information, bias, priors, map, start, quadrature)
    if design.has_no_residual:
        check_replaces_residual(design)
    if reml:
        check_restricted(design)
    return warned(fit_design(design, bool(reml)))
