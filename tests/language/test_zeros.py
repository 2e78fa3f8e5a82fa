"""A zero in the data hides no NaN, as in NumPy, and yet keeps the Hessian sparse."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

import tmbpy as tmb

STORED = sparse.csc_array(([0.0, 2, 1], ([0, 1, 2], [0, 1, 2])))
PRODUCTS = [
    lambda w, W, x: w * np.log(x),
    lambda w, W, x: np.sqrt(x) * w,
    lambda w, W, x: w / (x - 2),
    lambda w, W, x: w * np.exp(400 * x),
    lambda w, W, x: (w > 0) * np.log(x) ** 2,
    lambda w, W, x: np.exp(w * np.log(x)) * 2 + x,
    lambda w, W, x: w * (w * np.log(x)),
    lambda w, W, x: w * (3 * np.log(x) - np.arccos(x / 2) / np.log1p(x)),
    lambda w, W, x: np.array([w[k] * np.log(x[k]) + w[k] / (x[k] - 2) for k in range(3)]),
    lambda w, W, x: w @ np.log(x),
    lambda w, W, x: np.dot(np.log(x), w),
    lambda w, W, x: W @ np.log(x),
    lambda w, W, x: np.log(x) @ W.T,
    lambda w, W, x: STORED @ np.log(x),
    lambda w, W, x: np.log(x) @ STORED,
    lambda w, W, x: np.einsum("ij,j->i", W, np.log(x)),
    lambda w, W, x: np.outer(np.log(x[:1]), w[:1]),
    lambda w, W, x: np.average(np.log(x), weights=w),
    lambda w, W, x: np.prod(np.stack([w, np.log(x)]), axis=0),
    lambda w, W, x: np.maximum(w * np.log(x), 1),
    lambda w, W, x: np.sort(w * np.log(x)),
    lambda w, W, x: np.linalg.inv(np.eye(6) + np.diag(np.tile(w * np.log(x) ** 2, 2))),
    lambda w, W, x: tmb.dnorm(1, w * np.log(x), 1, log=True),
    # These take the NaN out again.
    lambda w, W, x: np.where(w > 0, w * np.log(x), 0),
    lambda w, W, x: np.where(x > 0, w * np.log(x), 0),
    lambda w, W, x: np.where(x > -1, w * np.log(x), w * np.sqrt(-x)),
    lambda w, W, x: (w * np.log(x))[1:],
    lambda w, W, x: np.nansum(w * np.log(x)),
    lambda w, W, x: np.nan_to_num(w * np.log(x), nan=7),
    lambda w, W, x: np.isfinite(w * np.log(x)) * x,
    lambda w, W, x: np.fmax(w * np.log(x), -1),
]
DATA = {"w": np.array([0.0, 2, 1]), "W": np.array([[0.0, 1, 0], [0, 0, 2]])}
SOUND = np.array([0.5, 0.7, 1.2])


@tmb.model
def product(which, w, W, x):
    values = PRODUCTS[which](w, W, x)
    tmb.adreport(total=np.sum(values))
    return np.sum(values)


@pytest.mark.parametrize("which", range(len(PRODUCTS)))
def test_as_in_plain_python(which):
    points = [np.r_[first, SOUND[1:]] for first in (0.5, 0.0, -0.5, -3.0, 2.0, 3.0)]
    with np.errstate(all="ignore"):
        expected = [product(which, **DATA, x=x) for x in points]
    for start in [x for x, value in zip(points, expected, strict=True) if np.isfinite(value)]:
        obj = tmb.make_adfun(product, DATA | {"which": which}, {"x": start})
        assert_allclose([obj.fn(x) for x in points], expected, rtol=1e-12)
        assert_allclose([obj.evaluator.workspace.report_values(x)[0] for x in points], expected, rtol=1e-12)


def test_a_start_behind_a_zero_is_refused_with_its_cause():
    with pytest.raises(tmb.ModelError, match=r"log\(-0.5\) is NaN"):
        tmb.make_adfun(product, DATA | {"which": 0}, {"x": [-0.5, 1, 1]})


@tmb.model
def linear_rate(y, x, a, b):
    mu = a + b * x
    return np.sum(mu - y * np.log(mu))


def test_zero_counts_do_not_allow_negative_rates():
    data = {"x": np.arange(10.0), "y": np.array([0, 0, 0, 0, 1, 3, 6, 9, 12, 16.0])}
    obj = tmb.make_adfun(linear_rate, data, {"a": 1.0, "b": 1.0})
    assert np.isnan(obj.fn([-36.5, 9.16])) and "log(-36.5) is NaN" in obj.failure
    assert tmb.fit(obj, lower={"a": 0}).par == pytest.approx([0, 47 / 45], abs=1e-5)


@tmb.model
def sparse_by_zeros(y, Z, neighbours, log_sd, u):
    sd = np.exp(log_sd)
    p = special.expit(Z @ (sd * np.sinh(u)))
    nll = -(y * np.log(p) + (1 - y) * np.log(1 - p)).sum() + 0 * np.log(np.exp(u).sum())
    nll += (neighbours * (u[:, None] - u) ** 2 / sd).sum()
    return nll - tmb.dmvnorm(u, 0, np.eye(len(u)) * sd, log=True)


def test_zeros_keep_the_hessian_sparse():
    size = 40
    data = {"y": np.arange(80) % 3 == 0, "Z": np.tile(np.eye(size), (2, 1)), "neighbours": np.eye(size, k=1)}
    obj = tmb.make_adfun(sparse_by_zeros, data, {"log_sd": 0.0, "u": np.zeros(size)}, random="u")
    plan = obj.evaluator.recording.plan.describe()
    assert plan["hessian_entries"] == 2 * size - 1
    assert sum(batch["terms"] for batch in plan["batches"]) < 10 * size
    x = np.random.default_rng(1).normal(0, 0.3, size + 1)
    assert obj.joint.fn(x) == pytest.approx(sparse_by_zeros(**data, log_sd=x[0], u=x[1:]))
