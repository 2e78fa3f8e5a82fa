"""From a design to its maximum and the verdict on that."""

from tmbpy.errors import ModelError, model_error
from tmbpy.regression.fitting import separation
from tmbpy.regression.fitting.bias import without_bias
from tmbpy.regression.fitting.outcome import Outcome, assess
from tmbpy.regression.fitting.quadrature import check_quadrature, integrated
from tmbpy.regression.fitting.search import Maximum, find_maximum
from tmbpy.regression.fitting.start import working_coordinates
from tmbpy.regression.model.design import Design


def estimate(design: Design, reml: bool) -> tuple[Maximum, Outcome]:
    check_quadrature(design, reml)
    coordinates = working_coordinates(design, reml)
    try:
        maximum = find_maximum(coordinates)
        eta = maximum.coordinates.predictors()
        is_doubtful = not maximum.fit.converged or separation.is_suspect(design, eta)
        cause = separation.separated_parts(design) if is_doubtful else ""
        if design.options.bias and maximum.fit.converged and not cause:
            maximum = without_bias(maximum, maximum.coordinates)
        elif design.options.bias == "reduced":  # its estimates are finite under separation too
            maximum, cause = without_bias(maximum, coordinates), ""
        # The restricted likelihood is an integral over the coefficients, which is then infinite.
        if not (reml and cause and separation.separated_coefficients(design, "cond", design.link)):
            edge = "" if maximum.fit.converged else separation.reached_edge(design, eta["cond"])
            cause = cause or edge or separation.separated_groups(design)
            if not (cause and design.options.quadrature == "auto"):
                maximum = integrated(maximum, coordinates)
            return maximum, assess(maximum, cause)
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
