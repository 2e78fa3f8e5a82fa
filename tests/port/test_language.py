"""What the modelling language has for the sake of ports."""

from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special

import tmbpy as tmb


def bump(state):
    state.total += 1
    return 10


@tmb.model
def records_and_calculus(case, x):
    state = SimpleNamespace(values=x * 2, total=x[0])
    other, same = deepcopy(state), state
    other.values[0] = 7
    state.values *= 3
    state.added = state.total + bump(state) * state.total
    if case == "tuple":
        pair = (1, 2)
        pair.first = 1
    tmb.report(
        records=[same.values, other.values, same.added, other.total],
        gradient=tmb.jacobian(lambda v: np.exp(v[0] * v[1]), x),
        jacobian=tmb.jacobian(lambda v: np.array([v[0] * v[1], v[0], x[0] * v[1]]), x),
        hessian=tmb.hessian(lambda v: v[0] ** 3 * v[1], x),
    )
    tail = tmb.gauss_kronrod(tmb.dnorm, np.inf, x[0], rtol=1e-10, atol=1e-12)
    return tmb.hessian(lambda v: v[0] ** 3 * v[1], x)[0, 0] + tail


X = np.array([0.5, -1.5])


def test_records_derivatives_and_integrals():
    obj = tmb.make_adfun(records_and_calculus, {"case": ""}, {"x": X})
    a, b = X
    value, report = 6 * a * b - special.ndtr(-a), obj.report()
    assert obj.fn(X) == pytest.approx(value, rel=1e-10)
    assert records_and_calculus("", X) == pytest.approx(value, rel=1e-8)
    np.testing.assert_allclose(obj.gr(X), [6 * b + tmb.dnorm(a), 6 * a], rtol=1e-9)
    np.testing.assert_allclose(np.hstack(report["records"]), [3, -9, 7, -3, 15.5, 0.5])
    np.testing.assert_allclose(report["gradient"], np.exp(a * b) * X[::-1])
    np.testing.assert_allclose(report["jacobian"], [[b, a], [1, 0], [0, a]])
    np.testing.assert_allclose(report["hessian"], [[6 * a * b, 3 * a**2], [3 * a**2, 0]])


def test_only_a_namespace_takes_attributes():
    with pytest.raises(AttributeError, match="attributes of a 'tuple' cannot be assigned"):
        tmb.make_adfun(records_and_calculus, {"case": "tuple"}, {"x": X})
