"""A covariance or precision is never read by one triangle where the other differs."""

import numpy as np
import pytest
from scipy import sparse, stats

import tmbpy as tmb


@tmb.model
def neighbourly(kind, y, W, rho, u):
    # The matrix is symmetric up to rho = 0.5, and depends on the random effect if that is free.
    spread = np.maximum(rho + u - 0.5, 0)
    A = (1 + rho) * sparse.eye_array(len(y)) - spread * W
    nll = -tmb.dnorm(u, 0, 0.01, log=True)
    if kind == "sparse":
        return nll - tmb.dgmrf(y, 0, A, log=True)
    if kind == "intrinsic":
        return nll - tmb.dgmrf(y, 0, A, normalize=False, log=True)
    if kind == "dense":
        return nll - tmb.dmvnorm(y, 0, A.toarray(), log=True)
    if kind == "scipy":
        return nll - stats.multivariate_normal.logpdf(y, 0 * y, A.toarray())
    if kind == "separable":
        return nll - tmb.dseparable(None, lambda v: tmb.dgmrf(v, 0, A, log=True))(y[None, :])
    B = A.toarray()
    return nll - tmb.dmvnorm(y, 0, np.linalg.inv(B @ B.T), log=True)


def objective(kind, size, is_random, by_rows=True):
    links = np.eye(size, k=1) + np.eye(size, k=-1)
    W = links / (links.sum(axis=1, keepdims=True) if by_rows else 2)
    data = {"kind": kind, "y": np.cos(np.arange(size)), "W": sparse.csc_array(W)}
    choice = {"random": "u"} if is_random else {"map": {"u": None}}
    return tmb.make_adfun(neighbourly, data, {"rho": 0.0, "u": 0.0}, **choice), data["y"], W


@pytest.mark.parametrize("is_random", [False, True])
@pytest.mark.parametrize("size", [3, 9])
@pytest.mark.parametrize("kind", ["sparse", "intrinsic", "dense", "scipy", "separable"])
def test_the_density_is_undefined_where_the_triangles_part(kind, size, is_random):
    obj, _, _ = objective(kind, size, is_random)
    mirrored, _, _ = objective(kind, size, is_random, by_rows=False)
    assert obj.fn([0.2]) == pytest.approx(mirrored.fn([0.2]))
    assert np.isfinite(mirrored.fn([0.8]))
    assert np.isnan(obj.fn([0.8]))
    assert "must be symmetric" in obj.failure


@pytest.mark.parametrize("size", [3, 9])
def test_rounding_is_no_asymmetry(size):
    obj, y, W = objective("inverse", size, is_random=False)

    def expected(rho):
        B = (1 + rho) * np.eye(size) - (rho - 0.5) * W
        return -stats.multivariate_normal.logpdf(y, cov=np.linalg.inv(B @ B.T)) - stats.norm.logpdf(
            0, 0, 0.01
        )

    assert obj.fn([0.8]) == pytest.approx(expected(0.8))
    assert obj.gr([0.8]) == pytest.approx((expected(0.8001) - expected(0.7999)) / 2e-4)
    assert obj.he([0.8])[0] == pytest.approx((obj.gr([0.8001]) - obj.gr([0.7999])) / 2e-4)


def test_the_precision_of_a_template(tmp_path):
    (path := tmp_path / "field.cpp").write_text("""
        #include <TMB.hpp>
        template <class Type> Type objective_function<Type>::operator()() {
          DATA_VECTOR(y); DATA_SPARSE_MATRIX(W); DATA_SPARSE_MATRIX(I); PARAMETER(rho);
          return density::GMRF(Eigen::SparseMatrix<Type>(I - rho * W))(y);
        }""")
    data = {"y": np.ones(3), "W": np.array([[0, 1, 0], [0.5, 0, 0.5], [0, 1, 0]]), "I": np.eye(3)}
    fit = tmb.fit(tmb.make_adfun(path, data, {"rho": 0.0}))
    assert not fit.converged and "must be symmetric" in fit.message
