"""Reads the arguments of `glmm` that control a fit, and checks them against its design."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tmbpy.errors import model_error
from tmbpy.objective.data import named_items, real_array
from tmbpy.objective.layout import listed, unknown_name
from tmbpy.objective.parameters import map_codes
from tmbpy.objective.quadrature import node_count
from tmbpy.regression.families.builtin import FAMILIES
from tmbpy.regression.model.design import Design
from tmbpy.regression.model.options import Options
from tmbpy.regression.model.priors import read_prior
from tmbpy.regression.model.quantities import Quantity, quantities

DISPERSION_LINKS = ("log", "identity", "sqrt")
#: The keys of `priors` for all the coefficients of a predictor but its intercept, and for all deviations.
CLASSES = {"conditional": "beta", "zi": "beta_zi", "disp": "beta_disp", "random_sd": "theta"}


def with_control(
    design: Design,
    reml: bool,
    disp_link: str,
    information: str | None,
    bias: str | None,
    priors: Mapping[str, str] | None,
    map: Mapping[str, Any] | None,
    start: Mapping[str, Any] | None,
    quadrature: int | str,
) -> Design:
    for argument, value, known in (
        ("disp_link", disp_link, DISPERSION_LINKS),
        ("information", information, (None, "observed", "expected")),
        ("bias", bias, (None, "corrected", "reduced")),
    ):
        if value not in known:
            raise unknown_name(value, filter(None, known), argument, "a choice")
    if disp_link != "log" and (not design.family.dispersion or design.has_no_residual):
        raise model_error(ValueError, f"This {design.family.name} model has no dispersion for disp_link=")
    sizes = {name: values.size for name, values in design.starting_values().items() if name != "u"}
    codes = {name: map_codes(name, each, (sizes[name],)) for name, each in _by_parameter(map, "map", sizes)}
    values = {name: _values(name, each, sizes[name]) for name, each in _by_parameter(start, "start", sizes)}
    information = information or ("expected" if bias else "observed")
    if isinstance(quadrature, str) and quadrature != "auto":
        raise model_error(ValueError, f'quadrature must be "auto" or a number of nodes, not {quadrature!r}')
    nodes = quadrature if isinstance(quadrature, str) else node_count(quadrature)
    options = Options(disp_link, information, bias, {}, codes, values, nodes)
    design = replace(design, options=options)  # the link may name a coefficient
    design = replace(design, options=replace(options, priors=priors_by_quantity(design, priors)))
    if bias or information == "expected":
        _check_expected(design, reml, "bias=" if bias else "information='expected'")
    return design


def _by_parameter(given: Any, argument: str, sizes: dict[str, int]) -> list[tuple[str, Any]]:
    items, known = named_items(given, argument), [name for name, size in sizes.items() if size]
    for name in items:
        if name not in known:
            raise unknown_name(name, known, argument, f"a parameter of this model, which has {listed(known)}")
    return list(items.items())


def _values(name: str, given: Any, size: int) -> np.ndarray:
    values = real_array(given, what := f"start[{name!r}]")
    if values.shape not in ((), (size,)):
        raise model_error(ValueError, f"{what} has {values.size} values, but {name} has {size}")
    if not np.isfinite(values).all():
        raise model_error(ValueError, f"{what} must be finite")
    return np.full(size, values)


def priors_by_quantity(design: Design, priors: Any) -> dict[str, str]:
    """A prior that is given by a quantity's own name overrides that of its class."""
    named, given, found = quantities(design), named_items(priors, "priors"), {}
    names = [each.name for each in named]
    for key in sorted(given, key=lambda key: key in names):
        density, _ = read_prior(key, given[key])
        if key not in (*names, *CLASSES):
            raise unknown_name(key, [*names, *CLASSES], "priors", "a parameter or a class of them")
        chosen = [each for each in named if (each.name == key if key in names else _is_of_class(each, key))]
        if not chosen:
            raise model_error(ValueError, f"priors[{key!r}] has no parameter to act on in this model")
        for each in chosen:
            if density == "gamma" and each.range.lower < 0:
                raise model_error(ValueError, f"{each.name} may be negative, so it cannot have a gamma prior")
            found[each.name] = given[key]
    return found


def _is_of_class(quantity: Quantity, key: str) -> bool:
    is_intercept = quantity.name.endswith(("(Intercept)", "(phi)"))
    return quantity.parameter == CLASSES[key] and quantity.kind in ("coefficients", "sd") and not is_intercept


def _check_expected(design: Design, reml: bool, argument: str) -> None:
    if not design.family.expected_score:
        able = listed([name for name, family in FAMILIES.items() if family.expected_score])
        raise model_error(ValueError, f"{argument} is for the families {able}, and not {design.family.name}")
    extras = {"random terms": design.terms, "zi=": "zi" in design.parts, "reml": reml}
    for extra, is_there in (extras | {"priors": design.options.priors}).items():
        if is_there:
            raise model_error(ValueError, f"{argument} is for models without {extra}")
