"""R² and the intraclass correlation, from the variances on the scale of the link (Nakagawa et al., 2017)."""

import numpy as np
import pandas as pd

from tmbpy.errors import model_error
from tmbpy.figures.tables import noted
from tmbpy.regression.families.links import LINKS
from tmbpy.regression.model.prediction import _arguments
from tmbpy.regression.uncertainty.fitted import Fitted, without_effects

#: By link, the variance of the latent variable that a threshold turns into a category.
LATENT = {"logit": np.pi**2 / 3, "probit": 1.0, "cloglog": np.pi**2 / 6, "loglog": np.pi**2 / 6}
STEP = 1e-6


def r2(fit: Fitted) -> pd.DataFrame:
    """The share of the variance that the fixed effects explain (`marginal`), and with the random ones too."""
    random, residual, notes = _variances(fit)
    eta = without_effects(fit._coordinates).predictors()["cond"] - fit.design.rows.offsets["cond"]
    fixed = float(np.cov(eta, aweights=fit.design.response.weights))
    shares = np.array([fixed, fixed + sum(random.values())]) / (fixed + sum(random.values()) + residual)
    return noted(pd.DataFrame({"estimate": shares}, pd.Index(["marginal", "conditional"], name="r2")), notes)


def icc(fit: Fitted) -> pd.DataFrame:
    """Each grouping's `variance`, and as `estimate` its share of all that the fixed effects leave."""
    random, residual, notes = _variances(fit)
    if not random:
        cause = (
            "with disp='~0' the random terms are the residuals"
            if fit.design.has_no_residual
            else "it has none"
        )
        raise model_error(
            ValueError, f"An intraclass correlation needs groups in the model of the mean, but {cause}"
        )
    variances = pd.Series(random).rename_axis("group")
    return noted(
        pd.DataFrame({"estimate": variances / (variances.sum() + residual), "variance": variances}), notes
    )


def _variances(fit: Fitted) -> tuple[dict[str, float], float, list[str]]:
    """Those of the groups, averaged over the rows; that of the residuals; and how it was found."""
    design, theta, random = fit.design, fit._coordinates.parameters["theta"], dict[str, float]()
    residual, note = (0.0, "") if design.has_no_residual else _own_variance(fit)
    for k, (term, own, _) in enumerate(design.rows.slots):
        if term.part == "cond" and not term.is_smooth:
            each = term.variances(theta[own], design.rows.placements[k])
            variance = float(np.average(each, weights=design.response.weights))
            # An effect for each row is overdispersion, unless it comes from a known matrix or the like.
            if design.has_no_residual or term.group_count == each.size:
                residual += variance
            else:
                random[term.group] = random.get(term.group, 0) + variance
    scope = "The extra zeros are left out." * ("zi" in design.parts)
    return random, residual, [note and f"On the {design.link} scale, with {note}.", scope, fit._doubt]


def _own_variance(fit: Fitted) -> tuple[float, str]:
    design, family, weights = fit.design, fit.design.family, fit.design.response.weights
    means, *others = _arguments(fit._coordinates, fit._coordinates.predictors())
    if design.link in LATENT and (family.levels or (family.has_trials and not family.dispersion)):
        return LATENT[design.link], "the variance of the latent variable behind one trial"
    if family.variance is None or family.mean_form == "predictor":
        raise model_error(ValueError, f"The {family.name} family has no variance on the {design.link} scale")
    mu = np.full(weights.size, np.average(means, weights=weights))
    variance = family.variance(mu, *others) / (others[0] ** 2 if family.has_trials else 1)
    mean = family.mean(mu, *others) if family.mean else mu
    variance, mean = (
        np.average(np.broadcast_to(each, mu.shape), weights=weights) for each in (variance, mean)
    )
    if design.link == "log":
        return float(np.log1p(variance / mean**2)), "the lognormal approximation to the family's variance"
    if design.link == "identity":
        return float(variance), ""
    slope = np.ptp(LINKS[design.link].of_mean(mean * np.array([1 - STEP, 1 + STEP]))) / (2 * STEP * mean)
    return float(variance * slope**2), "the family's variance by the delta method"
