"""Without a compiler the runtime interprets a Python model's C++. `make check-interpreter` tries far more."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tmbpy as tmb
from tmbpy import _core

WEIGHT = np.float64(0.75)
ODDS = [-(2**40), 5e-324, 1.7976931348623157e308, -0.0, float("-inf"), 'é"\\\n', None, True]


def first(a, *rest, scale=2, **others):
    return scale * a + len(rest) + len(others)


def every_form(y, mu, u, *, bound=3):
    def scaled(t, flip=False):
        nonlocal calls
        calls += 1
        return t * mu if (t > 0 and not flip) or t == -7 else -t

    calls = 0
    a, *b = [scaled(i + j) for i in range(3) if i != 1 for j in (1, 2)]
    table = {"a": a, **{f"b{k:02d}": x for k, x in enumerate(b)}}
    del table["b00"], a
    z = np.outer(y, u).copy()
    z[0, 1:] += 1
    z[-1] *= mu
    z[1, 0] **= 2
    z[1, ...] /= 3
    z[2, 0] -= +mu
    steps = 0 or bound // 3
    while steps < 100:
        steps += WEIGHT
        if (passed := steps) <= 2:
            continue
        if 7 % 4 >= 3 and (6 & 3 | 8) ^ 1 == 11:
            break
    assert bound > 0, f"the bound is {bound}"
    facts = [
        ODDS[0] == -(2**40),
        ODDS[1] * 2**1000 * 2**74,
        ODDS[2] / 1e308,
        len(ODDS[5]),
        ODDS[6] is None,
        ~5,
    ]
    total = first(sum(table.values()) - -3, *b, scale=passed, other=1) + calls + sum(facts) + (ODDS[4] < 0)
    return total + (z.T @ z).sum() - tmb.dnorm(u, 0, np.exp(mu), log=True).sum() + z.shape[0] * 1.5e-3


DATA, START = {"y": np.array([0.5, -1.0, 2.0])}, {"mu": 0.3, "u": np.array([0.2, -0.4])}


@pytest.fixture
def no_compiler(monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", "none")
    monkeypatch.setenv("TMBPY_CACHE_DIR", str(tmp_path))


def test_every_form_means_what_it_does_in_python_and_when_compiled(monkeypatch):
    compiled = tmb.make_adfun(every_form, DATA, START)
    monkeypatch.setenv("CXX", "none")
    interpreted = tmb.make_adfun(every_form, DATA, START)
    assert interpreted.problem.program.library.suffix == ".cpp"
    assert interpreted.fn() == pytest.approx(every_form(**DATA, **START), rel=1e-14)
    assert_allclose(interpreted.he(), compiled.he(), rtol=1e-14)


def test_an_error_names_its_line(no_compiler):
    with pytest.raises(AssertionError, match=r"(?s)the bound is 0.*test_interpreter.py.*assert bound > 0"):
        tmb.make_adfun(every_form, DATA | {"bound": 0}, START)


def test_endless_recursion_is_an_error(no_compiler):
    def endless(x):
        return 1 + sum([endless(x) for _ in range(1)])

    with pytest.raises(tmb.ModelError, match="recursion"):
        tmb.make_adfun(endless, {}, {"x": 1.0})


def test_glmm_needs_no_compiler(no_compiler, tmp_path):
    """With equal groups, the variances have closed forms."""
    y = np.random.default_rng(1).normal(size=(8, 5)) + 2 * np.arange(8)[:, None]
    fit = tmb.glmm("y ~ 1 + (1 | g)", {"y": y.ravel(), "g": np.repeat(list("abcdefgh"), 5)})
    within, between = y.var(axis=1, ddof=1).mean(), 5 * y.mean(axis=1).var()
    deviance = 40 * (1 + np.log(2 * np.pi)) + 32 * np.log(within) + 8 * np.log(between)
    assert fit.loglik == pytest.approx(-deviance / 2)
    assert not list(tmp_path.rglob("*.so"))


@pytest.mark.parametrize("body", ["", "goto x;", "return 1 +", 'return "open', "return unknown;"])
def test_other_text_is_refused(tmp_path, body):
    text = 'using Run::Run; const Value f = make_function({"f", "", nullptr}, {}, '
    text += "[this](Scope& scope) -> Value {"
    ending = "}); Real evaluate() { return objective(f());" if body else ""
    (file := tmp_path / "model.cpp").write_text(text + body + ending)
    with pytest.raises(tmb.ModelError, match="compiler"):
        _core.Model(file, {}, [], [], {}, None, None)
