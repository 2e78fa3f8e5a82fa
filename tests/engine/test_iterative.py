"""Wide crossed effects, whose factor fills in."""

import numpy as np
from numpy.testing import assert_allclose

import tmbpy as tmb
from tmbpy.objective.stand_in import stand_in


@tmb.model
def crossed(y, row, column, mean, log_sd, a, b):
    prior = (
        tmb.dnorm(a, 0, np.exp(log_sd[0]), log=True).sum()
        + tmb.dnorm(b, 0, np.exp(log_sd[1]), log=True).sum()
    )
    return -prior - tmb.dbinom_robust(y, 1, mean + a[row] + b[column], log=True).sum()


def test_a_fit_that_iterations_lead_is_that_of_the_exact_objective():
    rng, size = np.random.default_rng(0), 1200
    row, column = rng.integers(size, size=(2, 16 * size))
    y = rng.logistic(rng.normal(0, 0.7, size)[row] + rng.normal(0, 0.5, size)[column]) > 0
    start = {"mean": 0.0, "log_sd": np.zeros(2), "a": np.zeros(size), "b": np.zeros(size)}
    obj = tmb.make_adfun(crossed, {"y": y, "row": row, "column": column}, start, ["a", "b"])
    fit = tmb.fit(obj)
    assert fit.converged
    assert fit.evaluations < 10

    random = np.arange(3, 3 + 2 * size)
    assert_allclose(obj.joint.gr()[random], 0, atol=1e-8)
    root = np.linalg.cholesky(obj.joint.he()[random][:, random].toarray() / (2 * np.pi))
    assert_allclose(fit.objective, obj.joint.fn() + np.log(root.diagonal()).sum(), atol=1e-7)
    hessian = [(obj.gr(fit.par + move) - fit.gradient) / 1e-5 for move in 1e-5 * np.eye(3)]
    assert_allclose(tmb.sdreport(obj).cov_fixed.diagonal(), np.linalg.inv(hessian).diagonal(), rtol=2e-3)

    cheap, point = stand_in(obj.evaluator, obj.fitted)
    ahead = cheap.evaluate(fit.par + 1e-6, point.mode)
    middle = (cheap.gradient(ahead) + cheap.gradient(point)).sum() / 2
    assert_allclose((ahead.value - point.value) / 1e-6, middle, atol=1e-3)
