"""Hundreds of fixed effects, by the short ways against the plain ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tmbpy as tmb
from tmbpy.objective import many

ITEMS = many.MANY + 10


@tmb.model
def items(y, item, person, ease, log_sd, u):
    prior = tmb.dnorm(u, 0, np.exp(log_sd), log=True).sum()
    return -prior - tmb.dpois(y, np.exp(ease[item] + u[person]), log=True).sum()


def survey(people):
    rng, item = np.random.default_rng(0), np.arange(8 * ITEMS) % ITEMS
    person = rng.integers(people, size=item.size)
    y = rng.poisson(np.exp(1.5 + np.sin(item) / 2 + rng.normal(0, 0.5, people)[person]))
    start = {"ease": np.zeros(ITEMS), "log_sd": 0.0, "u": np.zeros(people)}
    return tmb.make_adfun(items, {"y": y, "item": item, "person": person}, start, "u")


# With few rows for each person, the log determinant matters in every direction.
@pytest.mark.parametrize(("people", "is_short"), [(10, True), (2000, False)])
def test_the_hessian_is_that_of_differences(people, is_short):
    obj = survey(people)
    fit = tmb.fit(obj)
    assert fit.converged
    assert (fit.evaluations < ITEMS) == is_short
    moves = 1e-4 * np.eye(ITEMS + 1)
    hessian = np.array([obj.gr(fit.par + move) - obj.gr(fit.par - move) for move in moves]) / 2e-4
    covariance, report = np.linalg.inv(hessian), tmb.sdreport(obj)
    assert fit.gradient @ covariance @ fit.gradient < 1e-10
    assert_allclose(report.cov_fixed.diagonal(), covariance.diagonal(), rtol=many.ERROR)


def test_a_bound_is_left_to_the_descent():
    obj = survey(10)
    fit = tmb.fit(obj, upper={"ease[0]": 1.0})
    assert fit.converged
    assert fit.par[0] == 1
    assert fit.max_gradient < 1e-3
