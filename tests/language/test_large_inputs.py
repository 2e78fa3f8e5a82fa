"""Models longer than one stretch of the tape, and data that stay as they were given, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import tmbpy as tmb

X = np.random.default_rng(0).normal(size=(1030, 3))
X[::7, 1] = 0


@tmb.model
def products(X, A, rewrites, beta):
    nll = np.sum((X @ np.log(beta)) ** 2) + np.sum(np.cosh(A @ np.outer(beta, [0.1, -0.2])))
    if rewrites:
        same = X
        same[:, 0] = 2 * X[:, 2]
    return nll + np.sum(np.sin(X @ beta))


@pytest.mark.parametrize("rewrites", [False, True])
def test_products_with_a_tall_matrix(rewrites):
    data = {"X": X, "A": sparse.csr_array(X), "rewrites": rewrites}
    obj, beta = tmb.make_adfun(products, data, {"beta": np.full(3, 2.0)}), np.array([0.5, 1.5, 0.7])

    def plain(beta):
        return products(X.copy(), data["A"], rewrites, beta)

    assert obj.fn(beta) == pytest.approx(plain(beta), rel=1e-12)
    assert_allclose(obj.gr(beta), [plain(beta + 1e-20j * way).imag * 1e20 for way in np.eye(3)], rtol=1e-10)


def test_a_missing_entry_of_a_tall_matrix_is_named():
    data = {"X": X.copy(), "A": sparse.csr_array(X), "rewrites": False}
    data["X"][700, 2] = np.nan
    with pytest.raises(ValueError, match=r"X\[700,2\]"):
        tmb.fit(tmb.make_adfun(products, data, {"beta": np.full(3, 2.0)}))


@tmb.model
def half_seen(y, theta):
    state, total = np.ones(2), 0.0
    for each in y:
        state = np.diag([0.5, 0.5]) @ state + np.array([theta[0], np.sqrt(theta[1] - each)])
        total += (state[0] - each) ** 2
    tmb.adreport(last=state[0])
    return total


@pytest.mark.parametrize("place", [3, 2500, 4998])
def test_a_zero_hides_no_nan_anywhere_in_a_long_recursion(place):
    y = np.zeros(5000)
    y[place] = 1
    obj = tmb.make_adfun(half_seen, {"y": y}, {"theta": np.array([0.3, 2.0])})
    assert obj.fn([0.4, 1.5]) == pytest.approx(half_seen(y, np.array([0.4, 1.5])), rel=1e-12)
    with np.errstate(invalid="ignore"):
        assert np.isnan(half_seen(y, np.array([0.4, 0.5])))
    assert np.isnan(obj.fn([0.4, 0.5]))
