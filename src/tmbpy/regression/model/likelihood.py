"""The model behind every formula, in the modelling language.

A formula reaches it only as data, so a family compiles once. The random effects `u` have unit variance, and
each term's are multiplied by a root of its covariance to give b. A variance of 0 is then an ordinary point.
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import numpy as np

from tmbpy.compiler.dsl.model import adreport, compile_model, model, report
from tmbpy.compiler.program import Program
from tmbpy.functions import invlogit, log1p_exp, logspace_add
from tmbpy.regression.families.family import Family
from tmbpy.regression.families.links import FAR, MEANS, bounded, mean_as
from tmbpy.regression.families.ordinal import Ordinal, probabilities
from tmbpy.regression.families.registry import FAMILIES, BuiltIn
from tmbpy.regression.model.priors import log_prior
from tmbpy.regression.structures import STRUCTURES, RandomTerm

LEAST_VARIANCE = 1e-200  # keeps the derivatives of a deviation finite at a variance of exactly 0
#: The language has no classes, so a model finds a structure's functions by its name.
FUNCTIONS = {
    name: {key: getattr(structure, key) for key in ("root", "completed", "log_density", "correlation_values")}
    for name, structure in STRUCTURES.items()
}
#: The others would double the time to compile a family, so they are in a second model.
COMMON = ("us", "diag", "ar1", "smooth")


def model_of(
    family: Family, terms: Iterable[RandomTerm], jointly: Any = None
) -> Callable[..., Any] | Program:
    """To translate takes most of a small fit's time, but a user's own family may change between fits.

    A density that takes the residuals `jointly` stands in for the family's.
    """
    structures = COMMON if all(term.name in COMMON for term in terms) else tuple(STRUCTURES)
    if not isinstance(family, BuiltIn):
        return _written(family, structures, jointly)
    program = _translated(FAMILIES[family.name], structures, jointly)
    return program if program.library.exists() else program.rebuilt()  # the cache may have been emptied


@cache
def _translated(family: Family, structures: tuple[str, ...], jointly: Any) -> Program:
    return compile_model(_written(family, structures, jointly), interpret=True)


def _written(family: Family, structures: tuple[str, ...], jointly: Any) -> Callable[..., Any]:
    functions = {name: FUNCTIONS[name] for name in structures}
    log_density, mean, form = family.log_density, family.mean, family.mean_form
    by_category = probabilities if isinstance(family, Ordinal) else None

    @model
    def glmm(
        y: Any,
        fitted: Any,
        setup: Any,
        new: Any,
        beta: Any,
        beta_zi: Any,
        beta_disp: Any,
        theta: Any,
        psi: Any,
        u: Any,
    ) -> Any:
        coefficients = {"cond": beta, "zi": beta_zi, "disp": beta_disp}
        setup = setup | {"terms": with_functions(setup["terms"], functions)}
        b = effects(setup["terms"], theta, u)
        eta = predictors(fitted["parts"], coefficients, b)
        shapes = shapes_of(setup["ranges"], psi)
        if jointly is None:
            densities = family_densities(log_density, form, setup["link"], np.asarray(y), fitted, eta, shapes)
            if "zi" in eta:
                densities = with_zeros(densities, eta["zi"], fitted["is_zero"])
            total = (densities if fitted["weights"] is None else fitted["weights"] * densities).sum()
        else:
            total = jointly(y - eta["cond"], fitted, setup["terms"], theta)

        if setup["wanted"] == "parameters":
            adreport(**quantity_values(setup, coefficients, theta, shapes))
        elif setup["wanted"] == "effects":
            adreport(b=b)
        else:
            at_new = predictors(new, coefficients, b)
            taken = by_category if setup["wanted"] == "probs" else mean
            values = prediction(setup["wanted"], setup["link"], taken, form, at_new, shapes)
            adreport(prediction=values if setup["totals"] is None else setup["totals"] @ values)
        report(b=b)
        total += terms_log_density(setup["terms"], theta, u)
        if fitted["products"] is not None:
            each = np.concatenate([b, beta, np.ones(1)])
            total -= (each * (fitted["products"] @ each)).sum() * np.exp(-2 * eta["disp"])
        return -total - priors_log_density(setup, coefficients, theta, shapes)

    return glmm


def predictors(parts: Any, coefficients: Any, b: Any) -> Any:
    """That of the dispersion is its logarithm, under any link."""
    eta = {}
    for part, given in parts.items():
        eta[part] = given["offset"]
        if given["offset"] is None:  # it is the last column
            eta[part] = given["X"] @ np.append(coefficients[part], 1.0)
        elif len(coefficients[part]):
            eta[part] = eta[part] + given["X"] @ coefficients[part]
        if given["Z"] is not None:
            eta[part] = eta[part] + given["Z"] @ b
        if given["is_constant"]:
            eta[part] = eta[part][0]
        if given["link"] != "log":
            eta[part] = mean_as("log_mu", given["link"], eta[part])
    return eta


def shapes_of(ranges: Any, psi: Any) -> Any:
    return [bounded(psi[k], lower, upper) for k, (lower, upper) in enumerate(ranges)]


def other_arguments(eta: Any, trials: Any, scales: Any, shapes: Any) -> Any:
    """What a family's functions take after the mean."""
    arguments = [] if trials is None else [trials]
    if "disp" in eta:
        arguments.append(np.exp(eta["disp"]) if scales is None else np.exp(eta["disp"]) * scales)
    return arguments + shapes


def family_densities(
    log_density: Any, form: str, link: str, y: Any, given: Any, eta: Any, shapes: Any
) -> Any:
    mean = mean_as(form, link, eta["cond"])
    others, tails = other_arguments(eta, given["trials"], given["scales"], shapes), given["tails"]
    if tails is None:
        return log_density(y, mean, *others)
    near = np.clip(mean, -FAR, FAR if form == "logit_mu" else np.inf)
    return log_density(y, near, *others) + np.where(mean < 0, tails[0], -tails[1]) * (mean - near)


def with_zeros(densities: Any, logit: Any, is_zero: Any) -> Any:
    """Log densities with extra zeros. In a hurdle model, `densities` leaves out the rows that are 0."""
    logits = np.broadcast_to(logit, is_zero.shape)[is_zero]
    mixed, is_hurdle = np.zeros(len(is_zero)), len(densities) < len(is_zero)
    mixed[~is_zero] = densities if is_hurdle else densities[~is_zero]
    mixed[is_zero] = logits if is_hurdle else logspace_add(logits, densities[is_zero])
    return mixed - log1p_exp(logit)


def plain_mean(form: str, link: str, eta: Any) -> Any:
    """What a family's functions other than its density take first."""
    return mean_as(form if form == "predictor" else "mu", link, eta)


def prediction(kind: str, link: str, mean: Any, form: str, eta: Any, shapes: Any) -> Any:
    if kind == "link":
        return eta["cond"]
    if kind == "zlink":
        return eta["zi"]
    if kind == "zprob":
        return invlogit(eta["zi"])
    if kind == "disp":
        return np.exp(eta["disp"])
    mu = plain_mean(form, link, eta["cond"])
    if mean is not None:
        mu = mean(mu, *other_arguments(eta, None, None, shapes))
    return mu * invlogit(-eta["zi"]) if kind == "response" and "zi" in eta else mu


def with_functions(terms: Any, functions: Any) -> Any:
    return [term | {"functions": functions[term["structure"]]} for term in terms]


def covariance_root(term: Any, theta: Any) -> Any:
    """A matrix R for which the effects of a cell have covariance R Rᵀ."""
    root = term["functions"]["root"](term, theta[term["parameters"]])
    if term["is_diagonal"]:
        return np.diag(term["basis"].diagonal() * root.diagonal())
    # Row by row and without the zeros of the basis, so that those of the root stay known.
    return np.array([(row[row != 0, None] * root[row != 0]).sum(axis=0) for row in term["basis"]])


def effects(terms: Any, theta: Any, u: Any) -> Any:
    b = np.zeros(len(u))
    for term in terms:
        root = covariance_root(term, theta)
        unit = term["functions"]["completed"](
            term, theta[term["parameters"]], u[term["first"] : term["last"]]
        )
        unit = unit.reshape(-1, len(root))[:, : root.shape[1]]
        cells = unit * root.diagonal() if term["is_diagonal"] else (unit[:, None] * root).sum(axis=2)
        b[term["first"] : term["last"]] = cells.ravel()
    return b


def effects_log_density(terms: Any, theta: Any, u: Any) -> Any:
    """For a model of its own."""
    return terms_log_density(with_functions(terms, FUNCTIONS), theta, u)


def terms_log_density(terms: Any, theta: Any, u: Any) -> Any:
    total = 0.0
    for term in terms:
        own = theta[term["parameters"]]
        total += term["functions"]["log_density"](term, own, u[term["first"] : term["last"]])
    return total


def priors_log_density(setup: Any, coefficients: Any, theta: Any, shapes: Any) -> Any:
    if len(setup["priors"]) == 0:
        return 0.0
    values = quantity_values(setup, coefficients, theta, shapes)
    if setup["dispersion"] is not None:
        values["dispersion"] = [MEANS[setup["disp_link"]](values["coefficients"][setup["dispersion"]])]
    return log_prior(setup["priors"], values)


def quantity_values(setup: Any, coefficients: Any, theta: Any, shapes: Any) -> Any:
    """By kind, and in the units of the data."""
    in_units, deviations, correlations = [], [], []
    for part, given in setup["coordinates"].items():
        if len(coefficients[part]):
            in_units.append(given["origin"] + given["basis"] @ coefficients[part])
        else:
            in_units.append(given["origin"])
    for term in setup["terms"]:
        root = covariance_root(term, theta)
        sd = np.sqrt((root * root).sum(axis=1) + LEAST_VARIANCE)
        deviations.extend(sd[term["reported"]])
        correlations.extend(
            term["functions"]["correlation_values"](term, theta[term["parameters"]], root, sd)
        )
    values = {"coefficients": np.concatenate(in_units), "sd": np.array(deviations)}
    return values | {"correlation": np.array(correlations), "shape": np.array(shapes)}
