"""What is refused, when, and in which words."""

import math
import re
import textwrap

import numpy as np
import pytest
from snippets import HEADER, Snippets

import tmbpy as tmb

SURROUNDINGS = """
import typing
GENERATOR = np.random.default_rng(1)
RING = []
RING.append(RING)
class Dual(typing.NamedTuple):
    value: float
    def __add__(self, other):
        return Dual(self.value + other.value)
"""

UNSUPPORTED = {
    "try:\n    pass\nexcept ValueError:\n    pass": "Test the data with `if`",
    "global TOTAL": "Pass the value as an argument",
    "class Stock:\n    pass": "Use functions and dicts",
    "yield y": "Return a list",
    "levels = {1, 2}": "np.unique",
    "levels = set(y)": "np.unique",
    "y.shape = (1,)": "attributes cannot be assigned",
    "with open('file') as file:\n    pass": "only for np.errstate",
    "z = b'1'": "bytes",
    "z = np.fft.hfft(y)": "`np.fft.hfft` is not supported.*pass it as data",
    "z = np.random.normal()": "tmbpy.rnorm",
    "z = GENERATOR.normal()": "tmbpy.rnorm",
    "z = np.zeros(3, dtype=np.float32)": "float64",
    "z = 'beta%d' % 1": "f-string",
    "z = np.exp(y, where=y > 0)": r"In a model it is np.exp\(x, /\)",
    "z = y.sum(out=y)": "unexpected keyword argument 'out'",
    "z = y.cumsun()": r"Is `.cumsum` meant\?",
    "z = y.strides": "the attribute `.strides`",
    "z = y.sum": "must be called",
    "z = y.shape()": "is not a method",
    "z = np.expp(y)": "has no attribute 'expp'",
    "z = sigmaa": "'sigmaa' is not defined",
    "z = np.linalg": "is a module",
    "z = tmb.dgamma(y, 1, 2)": "scale= or rate=",
    "z = tmb.dnorm(y, sigma=1)": "unexpected keyword argument 'sigma'",
    "z = scipy.special.expit(y, y)": r"expit\(\)",
    "z = tmb.rnorm(seed=1)": "obj.simulate",
    "z = tmb.rmvnorm(0, y, seed=1)": "obj.simulate",
    "z = tmb.rdirichlet(y, seed=1)": "obj.simulate",
    "tmb.report(y)": r"tmb.report\(\*\*values\)",
    "z = f'{y:>8}'": "format",
    "z = RING": "contains itself",
    "z = Dual(y) + Dual(y)": "`Dual` is not supported",
}


@pytest.mark.parametrize(("statement", "advice"), UNSUPPORTED.items())
def test_unsupported_code_is_refused_before_compiling(tmp_path, monkeypatch, statement, advice):
    opening = f"{HEADER}{SURROUNDINGS}def helper(y):\n"
    path = tmp_path / "refused.py"
    path.write_text(
        f"{opening}{textwrap.indent(statement, '    ')}\n@tmb.model\ndef f(y):\n    return helper(y)\n"
    )
    monkeypatch.setenv("CXX", "no such compiler")
    with pytest.raises(tmb.UnsupportedError, match=advice) as caught:
        tmb.make_adfun(path, {}, {"y": 1.0})
    line = opening.count("\n") + 1
    assert f'File "{path}", line {line}\n    {statement.splitlines()[0]}' in str(caught.value)


BRANCH = r"depends on a parameter.*np\.where"
STRICTER = {
    "if s < 1:\n    return s * s\nreturn 2 * s - 1": (TypeError, BRANCH),
    "while s < 1:\n    s += 1": (TypeError, BRANCH),
    "s if np.any(p > 0) else 0": (TypeError, BRANCH),
    "0 < s < 1": (TypeError, BRANCH),
    "np.zeros(2, int).fill(s)": (TypeError, BRANCH[:-9]),
    "i[0] = s": (TypeError, "dtype=float"),
    "v[: p.argmax()]": (TypeError, BRANCH),
    "v[p > 0]": (TypeError, BRANCH),
    "np.unique(p)": (TypeError, BRANCH),
    "range(math.floor(s))": (TypeError, BRANCH),
    "[p[k - 1] for k in range(5)]": (IndexError, "index -1 is negative"),
    "i[3] = -1\nreturn p[i]": (IndexError, r"i\[3\] = -1 is negative"),
    "[1, 2][n - 4]": (IndexError, "negative"),
    "tmb.dnorm(v, p[:, None])": (ValueError, r"dnorm have the shapes \(5,\), \(5, 1\)"),
    "S * S": (TypeError, "A @ B"),
    "-S.todense() * P": (TypeError, "matrices and arrays disagree"),
    "~(x > 0)": (TypeError, "not"),
    "(2**60 + 1) % 2": (OverflowError, r"2\*\*53"),
    "i**40": (OverflowError, "Use floats"),
    "(-x) ** 0.5": (ValueError, "complex"),
}
NAMED = {
    "p[:4][i]": (IndexError, r"i\[4\] = 4 is out of bounds"),
    "[m[i[k] + 0, i[k]] for k in (1, 0, 4)]": (IndexError, "axis 0 of m with size 3"),
    "[m[0, i[k]] for k in range(5)]": (IndexError, r"i\[4\] = 4 .* axis 1 of m .* count from 0"),
    "p[gaps]": (IndexError, r"gaps\[0\] = 1.5 is not a whole number"),
    "p[gaps[1]]": (IndexError, r"gaps\[1\] = nan is missing"),
    "gaps.astype(int)": (ValueError, r"gaps\[1\] is nan"),
    "range(x)": (TypeError, "x is the float 0.75"),
    "s[0]": (IndexError, "s is a single"),
    "if n < 0:\n    y = 1\nreturn y": (NameError, "'y' is used before"),
    "assert n > 5, f'only {n} ages'": (AssertionError, "only 3 ages"),
    "np.zeros((10**6, 10**6))": (MemoryError, "GB"),
    "[0] * 10**13": (MemoryError, "GB"),
    "np.ones((10**10, 10**10))": (MemoryError, "too large"),
    "np.zeros((1,) * 13)": (ValueError, "at most 12 dimensions"),
    "ring = []\nring.append(ring)\nreturn np.array(ring)": (ValueError, "dimensions"),
    "tmb.adreport(S=S)": (TypeError, "toarray"),
}


@pytest.fixture(scope="module")
def snippets(tmp_path_factory):
    return Snippets(tmp_path_factory.mktemp("errors"), [*STRICTER, *NAMED])


@pytest.mark.parametrize(("snippet", "expected"), (STRICTER | NAMED).items())
def test_errors_name_their_cause_and_line(snippets, snippet, expected):
    kind, words = expected
    with pytest.raises(kind, match=words) as caught:
        snippets.objective(snippet)
    assert isinstance(caught.value, tmb.ModelError)
    shown = re.search(r'model.py", line \d+\n    (.*)', str(caught.value))[1]
    assert any(line.strip() in shown for line in snippet.splitlines())


def residuals(y, mu):
    return np.log(y) - mu


@tmb.model
def faulty(fault, y, mu):
    if fault == "vector":
        return residuals(y, mu) ** 2
    if fault == "tuple":
        return mu, mu
    if fault == "density":
        return -tmb.dnorm(y, mu, y, log=True).sum()
    if fault == "draw":
        return mu + tmb.rnorm(0, 1)
    if fault == "pole":
        return 1 / (float(mu) - 1) + math.log(2 - mu)
    if fault == "none":
        mu += 1
    else:
        return (residuals(y, mu) ** 2).sum()


@pytest.mark.parametrize(
    ("fault", "y", "words"),
    [
        ("vector", [1, 2], r"(?s)not an array of shape \(2,\).*return residuals"),
        ("tuple", [1, 2], "(?s)not 'tuple'.*return mu, mu"),
        ("none", [1, 2], "Is `return` missing"),
        ("helper", [1, -2], r"(?s)log.*return np.log\(y\) - mu"),
        ("helper", [1, np.nan], r"y\[1\]"),
        ("density", [1, 2, -3], r"(?s)dnorm.*2.*tmb.dnorm\(y, mu, y"),
        ("draw", [1], "rnorm"),
    ],
)
def test_objectives_that_are_not_one_finite_number(fault, y, words):
    with pytest.raises(tmb.ModelError, match=words):
        tmb.make_adfun(faulty, {"fault": fault, "y": y}, {"mu": 0.0})


def test_python_errors_of_arithmetic_are_not_raised_for_parameters():
    obj = tmb.make_adfun(faulty, {"fault": "pole", "y": 0}, {"mu": 0.0})
    assert obj.fn([1.0]) == np.inf
    assert np.isnan(obj.fn([3.0]))
    assert obj.fn([0.0]) == pytest.approx(np.log(2) - 1)
