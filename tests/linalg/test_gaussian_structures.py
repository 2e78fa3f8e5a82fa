"""Each kind of Gaussian in C++ against its dense covariance matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz
from scipy.signal import lfilter
from scipy.stats import multivariate_normal

from tmbpy import ModelError


def covariance(a):
    return np.tril(a) + np.tril(a, -1).T


def unstructured(a):
    factor = np.eye(4)
    factor[np.tril_indices(4, -1)] = a.ravel("F")[:6]
    factor /= np.linalg.norm(factor, axis=1, keepdims=True)
    return factor @ factor.T


def field(a, power=1):
    return np.linalg.matrix_power(a + a.T, -power)


def series(a, order, size):
    response = lfilter([1], np.r_[1, -a.ravel("F")[1 : 1 + order]], np.eye(1, 2000)[0])
    return toeplitz([response[lag:] @ response[: 2000 - lag] for lag in range(size)]) / (response @ response)


def three_axes(a):
    scales = np.diag(a)[:2]
    return np.kron(covariance(a), np.kron(field(a), series(a, 1, 2) * np.outer(scales, scales)))


COVARIANCES = {
    "standard": lambda a: np.eye(len(a)),
    "covariance": covariance,
    "unstructured": unstructured,
    "field": field,
    "field squared": lambda a: field(a, 2),
    "field cubed": lambda a: field(a, 3),
    "first order": lambda a: a[0, 0] ** 2 * series(a, 1, 6),
    "third order": lambda a: series(a, 3, 7),
    "short series": lambda a: series(a, 3, 2),
    "series by series": lambda a: np.kron(series(a, 2, 4), series(a, 1, 3)),
    "series of fields": lambda a: np.kron(series(a, 1, 3), a[0, 0] ** 2 * field(a)),
    "three axes": three_axes,
}


def operands(name, size, rng):
    a = rng.uniform(-0.25, 0.25, (size, size)) + np.diag(rng.uniform(1.2, 2, size))
    if size > 5:
        a[2, 4] = a[4, 2] = a[1, 5] = a[5, 1] = 0
    return a, rng.normal(size=(len(COVARIANCES[name](a)), 1))


@pytest.mark.parametrize("size", [4, 6])
@pytest.mark.parametrize("name", COVARIANCES)
def test_plain_evaluation(algebra, name, size):
    a, x = operands(name, size, np.random.default_rng(1))
    expected = COVARIANCES[name](a)
    case = algebra(name, a, x)
    run = case.model.run(case.start)
    reports = dict(run.reports + run.adreports)
    assert run.value == pytest.approx(-multivariate_normal(cov=expected).logpdf(x.ravel()), rel=1e-12)
    assert_allclose(reports["covariance"], expected, atol=1e-13)
    assert_allclose(reports["variances"].ravel(), np.diag(expected), rtol=1e-12)
    assert_allclose(expected @ reports["product"], x, atol=1e-12)
    assert_allclose(reports["root"] @ reports["root"].T, expected, atol=1e-13)


@pytest.mark.parametrize("size", [4, 6])
@pytest.mark.parametrize("name", COVARIANCES)
def test_a_recording_holds_at_other_parameters(algebra, name, size):
    rng = np.random.default_rng(2)
    case = algebra(name, *operands(name, size, rng))
    a, x = operands(name, size, rng)
    expected, point, workspace = COVARIANCES[name](a), case.point(a, x), case.workspace()
    value, gradient = workspace.joint(point)
    assert value == pytest.approx(-multivariate_normal(cov=expected).logpdf(x.ravel()), rel=1e-12)
    assert_allclose(workspace.report_values(point), np.diag(expected), rtol=1e-12)
    _, scalar_gradient, scalar_hessian, _ = case.model.cppad_derivatives(case.start, point)
    assert_allclose(gradient, scalar_gradient, rtol=1e-10, atol=1e-10)
    assert_allclose(workspace.hessian(point), scalar_hessian, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("name", COVARIANCES)
def test_it_integrates_to_one_whatever_the_parameters(algebra, name):
    rng = np.random.default_rng(3)
    workspace = algebra(name, *operands(name, 6, rng), random="b").workspace()
    a, x = operands(name, 6, rng)
    assert workspace.laplace(a.T[a.T != 0], x.ravel()) == pytest.approx(0, abs=1e-11)
    assert_allclose(workspace.gradient(), 0, atol=1e-10)
    assert_allclose(workspace.mode_variances(), np.diag(COVARIANCES[name](a)), rtol=1e-11)


@pytest.mark.parametrize(
    ("name", "entries"), [("first order", 11), ("third order", 22), ("series by series", 55)]
)
def test_the_hessian_is_as_sparse_as_the_precision(algebra, name, entries):
    a, x = operands(name, 6, np.random.default_rng(4))
    workspace = algebra(name, a, x, random="b").workspace()
    workspace.laplace(a.T[a.T != 0], x.ravel())
    assert np.count_nonzero(np.abs(np.tril(np.linalg.inv(COVARIANCES[name](a)))) > 1e-10) == entries
    assert len(workspace.inner_hessian()[0]) == entries


def test_a_block_diagonal_covariance_keeps_its_zeros(algebra):
    a = np.kron(np.eye(6) + 0.5, np.eye(3))
    workspace = algebra("covariance", a, np.ones((18, 1)), random="b").workspace()
    workspace.laplace(a[a != 0], np.zeros(18))
    assert len(workspace.inner_hessian()[0]) == 3 * 21


def test_the_wrong_number_of_values_is_named(algebra):
    case = algebra("covariance", np.eye(3), np.ones((4, 1)))
    with pytest.raises(ModelError, match="dimension 3 was given 4 values"):
        case.model.record(case.start)
