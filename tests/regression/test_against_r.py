"""Fits against glmmTMB 1.1.14, and designs against model.matrix, as record.py has stored them."""

import numpy as np
import pytest
from formula_cases import DESIGNS, FITS, fitted, new_rows, recorded, simulated
from numpy.testing import assert_allclose
from scipy.special import expit

from tmbpy.regression.formula.columns import Columns
from tmbpy.regression.formula.terms import expand, sides
from tmbpy.regression.formula.values import Table
from tmbpy.regression.formula.variables import Variables


def assert_agrees(ours, estimate, std_error, tolerance=2e-3):
    """Estimates to a share of their errors, and errors to that share of themselves."""
    std_error = np.array(std_error, dtype=float)  # a fixed coefficient has none
    assert (np.abs(ours["estimate"] - estimate) <= tolerance * np.nan_to_num(std_error) + 1e-8).all()
    assert_allclose(ours["std_error"], std_error, rtol=tolerance, atol=1e-8)


@pytest.mark.parametrize("right", DESIGNS)
def test_columns_are_those_of_model_matrix(right):
    terms, expected = expand(sides(f"~ {right}", "formula")[1]), recorded()[right]
    frame, rows = Variables(Table(simulated()), {}).complete(terms.variables())
    columns = Columns.of(terms, frame)
    assert columns.names == expected["names"]
    checksums = np.sin(np.arange(rows.size) + 1) @ columns.matrix(frame, rows.size)
    assert_allclose(checksums, expected["checksums"], rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("name", FITS)
def test_estimates(name):
    fit, expected = fitted(name), recorded()[name]
    assert fit.converged
    figures = ("loglik", "aic", "bic", "nobs")
    assert [getattr(fit, each) for each in figures] == pytest.approx(
        [expected[each] for each in figures], abs=1e-4
    )
    tables = {"cond": fit.coef, "zi": fit.zi_coef, "disp": fit.disp_coef}
    for part, theirs in dict(expected["coefficients"]).items():
        assert list(tables[part].index) == theirs["names"]
        assert_agrees(tables[part], theirs["estimate"], theirs["std_error"])

    assert [term.group.split(": ")[-1] for term in fit.design.terms] == [
        group.split(".")[0] for group in expected["groups"]
    ]
    assert_allclose(fit.random_sd, expected["sd"], rtol=2e-3, atol=2e-4)
    correlations = fit.variance_components["estimate"].filter(like="cor(")
    assert_allclose(correlations, expected["correlation"], atol=2e-3)
    if np.isfinite(fit.dispersion):
        sigma = fit.dispersion**-0.5 if FITS[name]["family"] == "gamma" else fit.dispersion
        assert sigma == pytest.approx(expected["sigma"], rel=1e-3)
    shapes = fit.family_parameters["estimate"].filter(["df", "power", "alpha"])
    if FITS[name]["family"] == "ordbeta":
        shapes = expit(fit.family_parameters["estimate"][["lower", "upper"]])
    assert_allclose(shapes, expected["shapes"], rtol=1e-3)


@pytest.mark.parametrize("name", FITS)
def test_predictions(name):
    fit, expected = fitted(name), recorded()[name]
    for kind, theirs in expected["predictions"].items():
        ours = fit.predict(new_rows(), kind, se=True)
        assert_allclose(fit.predict(new_rows(), kind), ours["estimate"], rtol=1e-7)
        if kind == "disp" and FITS[name]["family"] == "gamma":  # glmmTMB gives 1 / sqrt(shape)
            ours = {
                "estimate": ours["estimate"] ** -0.5,
                "std_error": ours["std_error"] / ours["estimate"] ** 1.5 / 2,
            }
        if theirs and not (FITS[name]["family"] == "ordbeta" and kind in ("response", "conditional")):
            assert_agrees(ours, *np.transpose(theirs))
    # With REML, glmmTMB estimates the coefficients anew when it leaves out the random effects.
    if (theirs := expected["population"]) and not fit.reml:
        assert_agrees(fit.predict(new_rows(), "link", random=False, se=True), *np.transpose(theirs))


@pytest.mark.parametrize("name", FITS)
def test_modes_and_residuals(name):
    fit, expected = fitted(name), recorded()[name]
    if FITS[name]["family"] != "ordbeta":  # for whose mean glmmTMB leaves out the zeros and ones
        assert_allclose(fit.residuals()[:4], expected["residuals"], atol=1e-3)
    # For other families, glmmTMB divides by something other than the deviation of the response.
    if FITS[name]["family"] in ("poisson", "nbinom1", "nbinom2", "beta", "tweedie", "lognormal"):
        assert_allclose(fit.residuals("pearson")[:4], expected["pearson"], atol=1e-3)
    if theirs := expected["modes"]:
        modes = fit.ranef(se=True).drop_duplicates("level").set_index("level")
        assert_agrees(modes.loc[theirs["level"]], theirs["estimate"], theirs["std_error"])
