"""models/loose.cpp against closed forms. Its random effects integrate to a constant."""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tmbpy

pytestmark = pytest.mark.filterwarnings("ignore::tmbpy.BranchWarning")

MODEL = Path(__file__).parent / "models" / "loose.cpp"
POINTS = np.linspace(0.1, 2, 60)
CONSTANT = -1.5 * np.log(2 * np.pi)


def build(what, edge=0, a=0.5, options=()):
    data = {"what": what, "edge": edge, "options": {"all": np.array(options)}}
    return tmbpy.make_adfun(MODEL, data, {"a": a, "u": np.zeros(3)}, "u")


@pytest.mark.parametrize(("what", "count"), [("asDouble", 1), ("asDouble of effects", 3)])
def test_a_plain_number_taken_from_a_computed_value(what, count):
    obj = build(what)
    found = [(obj.fn([a]), *obj.gr([a])) for a in POINTS]
    assert_allclose(found, np.c_[count * POINTS**2 + CONSTANT, 2 * count * POINTS], atol=1e-12)


@pytest.mark.parametrize("what", ["less", "Integer"])
def test_a_recording_made_on_an_edge_holds_there_and_on_no_wrong_side(what):
    for a in POINTS:
        obj = build(what, math.exp(a), a)
        found = [obj.fn([a + step]) - (a + step) for step in (0, -0.01, 0.01)]
        assert_allclose(found, np.array([1, 0, 1]) + CONSTANT, atol=1e-12)


def test_a_recording_that_has_no_minimum_beyond_its_branches():
    """u³ is recorded for |u|³. The mode solves u + 3 u |u| = a, and at a = 0 lies where the two join."""
    obj = build("cube")
    for a in (3, -8, 0, 20, 0, -0.1, 5):
        u = (np.sqrt(1 + 12 * abs(a)) - 1) / 6
        each = (u - abs(a)) ** 2 / 2 + u**3 + np.log(1 + 6 * u) / 2
        assert_allclose(obj.fn([a]), 3 * each + CONSTANT, atol=1e-9)


def test_a_mode_at_a_kink_has_no_laplace_approximation():
    obj = build("kink")
    assert np.isnan(obj.fn([0.5])) and "changes sides" in obj.failure
    assert_allclose(obj.fn([3]), 3 * 2.5 + CONSTANT)


def test_fractions_among_options_that_are_not_used():
    obj = build("option", options=[3, 0.2, -7.5, 1e12])
    assert_allclose(obj.fn([2]), 6 + CONSTANT)
    assert_array_equal(obj.report()["options.all"][:3], [3, 0, -7])


@pytest.mark.parametrize("what", ["option", "index", "reported"])
@pytest.mark.parametrize("used", [1.7, 2.5, -0.5])
def test_a_fraction_that_is_used_is_named(what, used):
    with pytest.raises(ValueError, match=rf"as integers, but options\['all'\]\[0\] is {used}"):
        build(what, a=0, options=[used, 0.2, 0.3]).report()


def test_a_function_is_refused_only_when_it_does_end_without_return():
    assert_allclose([build("link", link).fn([2]) - CONSTANT for link in (0, 1)], [2, np.exp(2)])
    with pytest.raises(tmbpy.ModelError, match="reached its end without a `return`") as error:
        build("link", 2)
    assert not shutil.which("addr2line") or "loose.cpp" in str(error.value)


@pytest.mark.parametrize("what", ["atomic", "atomic of two"])
def test_an_atomic_function_that_ends_without_return_is_undefined_there(what):
    obj = build(what)
    assert np.isnan(obj.fn([-1]))
    assert_allclose([obj.fn([2]), *obj.gr([2])], [4 + CONSTANT, 4])


def test_a_multinomial_of_large_counts():
    """At its mean, the binomial is normal to within 1 / size."""
    found = build("multinomial", 1e13, 0.25).fn([0.25]) - CONSTANT
    assert_allclose(found, np.log(2 * np.pi * 4e13 * 0.25 * 0.75) / 2, atol=1e-8)


def test_a_multinomial_count_that_rounding_has_left_below_zero(tmp_path):
    (path := tmp_path / "shares.cpp").write_text("""
        #include <TMB.hpp>
        template <class Type> Type objective_function<Type>::operator()() {
          DATA_VECTOR(x); PARAMETER_VECTOR(p);
          return -dmultinom(x, p, true);
        }""")
    obj = tmbpy.make_adfun(path, {"x": [3, -1e-16]}, {"p": [0.75, 0.25]})
    assert_allclose(obj.fn(), -3 * np.log(0.75))
