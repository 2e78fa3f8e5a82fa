"""What would abort R, or read out of bounds, is an exception that names the template's line."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import tmbpy

MODELS = Path(__file__).parent / "models"


def build(what, **data):
    return tmbpy.make_adfun(MODELS / "mistakes.cpp", {"what": what, **data}, {"a": 1.0})


def assert_points_to(error, marker):
    if shutil.which("addr2line"):
        assert marker in str(error.value).splitlines()[-1]


@pytest.mark.parametrize(
    ("what", "kind", "message"),
    [
        ("vector", IndexError, "index 3 is out of range for size 3"),
        ("brackets", IndexError, "index -1"),
        ("subset", IndexError, "index 3"),
        ("subset expression", IndexError, "index 4"),
        ("matrix", IndexError, "index 3 is out of range for axis 1 of size 3"),
        ("column", IndexError, "out of range"),
        ("row element", IndexError, "out of range"),
        ("segment", IndexError, "out of range"),
        ("array", IndexError, "axis 0 of size 2"),
        ("array rank", IndexError, "3 axes is given 2 indices"),
        ("slice", IndexError, "axis 2 of size 4"),
        ("std::vector", IndexError, "out of range"),
        ("C array", IndexError, "out of range"),
        ("missing index", IndexError, "missing"),
        ("sparse", IndexError, "out of range"),
        ("sparse column", IndexError, "index 3 is out of range for axis 1 of size 3"),
        ("missing group", IndexError, "missing"),
        ("repeated axis", ValueError, "each of the array's 3 axes once"),
        ("negative block", ValueError, "negative size"),
        ("add", ValueError, "sizes do not match"),
        ("add in place", ValueError, "sizes do not match"),
        ("assign row", ValueError, "sizes do not match"),
        ("assign slice", ValueError, "sizes 6 and 4"),
        ("product", ValueError, "4.*3.*4"),
        ("matrix product", ValueError, "4.*3.*4.*3"),
        ("inverse", ValueError, "sizes do not match"),
        ("density", ValueError, "sizes . and . do not match"),
        ("flatten", ValueError, "4 x 3 matrix is not a vector"),
        ("too few", ValueError, "Too few"),
        ("too many", ValueError, "Too many"),
        ("negative size", ValueError, "negative"),
        ("gaussian", ValueError, "sizes 3 and 4"),
        ("unset gaussian", ValueError, "before it has been given its matrix"),
        ("separable", ValueError, "2 axes"),
        ("empty maximum", ValueError, "empty"),
        ("error", RuntimeError, "stock 7 is 100% gone"),
        ("format", RuntimeError, "format: 007, 0.5, 3.0, 1, 5% and %s"),
        ("traps", tmbpy.ModelError, r"log\(-1\) is NaN"),
        ("exit", RuntimeError, r"exit\(3\)"),
        ("abort", RuntimeError, "abort"),
        ("divide", ZeroDivisionError, "division by zero"),
        ("not finite", tmbpy.ModelError, r"log\(-1\) is NaN"),
    ],
)
def test_a_mistake_in_the_code(what, kind, message):
    with pytest.raises(kind, match=message) as error:
        build(what)
    assert isinstance(error.value, tmbpy.ModelError)
    assert_points_to(error, f'"{what}"')
    assert build("none").fn([3]) == 9


def test_a_mistake_in_an_included_file():
    with pytest.raises(IndexError) as error:
        build("included")
    assert_points_to(error, "// included")


def test_codes_that_count_from_one():
    with pytest.raises(IndexError, match=r"site holds no 0, and site\[1\] is 3") as error:
        build("codes", site=[1, 3, 2])
    assert_points_to(error, '"codes"')


def test_a_matrix_too_large_for_memory():
    with pytest.raises(MemoryError):
        build("huge")


@pytest.mark.parametrize(
    ("what", "x", "message"),
    [
        ("integers", [0, 1.7], r"x\[1\] is 1.7"),
        ("integers", [2**31], r"32-bit integers, but x\[0\] is 2147483648"),
        ("integers", [np.inf], r"x\[0\] is inf"),
        ("integer", [1, 2], r"x as one number, but it has shape \(2,\)"),
        ("scalar", [], r"shape \(0,\)"),
        ("reals", "words", "x as a vector, but it is text"),
        ("reals", None, "it is None"),
        ("reals", {"y": 1}, "it is a mapping"),
        ("table", np.ones((2, 2, 2)), r"x as a matrix, but it has shape \(2, 2, 2\)"),
        ("text", 1, "x as text, but it is numbers"),
        ("struct", [1, 2], "x as a mapping"),
        ("struct", {"second": 1}, r"x\['first'\] is missing"),
    ],
)
def test_data_that_cannot_be_what_is_declared(what, x, message):
    with pytest.raises(tmbpy.ModelError, match=message) as error:
        build(what, x=x)
    assert_points_to(error, what)
