"""The elementary functions, to third order, in kernels and on the general path."""

import os
import subprocess
import sys
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from tapes import build, f, workspace

from tmbpy import _core

WIDE = [-30.0, -2.5, -1e-9, 0.0, 0.3, 1.0, 7.5, 40.0]
POSITIVE = [1e-40, 1e-3, 0.4, 1.0, 2.0, 7.99, 8.0, 123.4, 1e40]
UNIT = [-0.999, -0.3, 0.0, 1e-9, 0.7]
FUNCTIONS = {
    "exp": (mp.exp, WIDE),
    "expm1": (mp.expm1, WIDE),
    "log": (mp.log, POSITIVE),
    "log1p": (mp.log1p, [-0.999, -1e-17, *POSITIVE]),
    "sqrt": (mp.sqrt, POSITIVE),
    "abs": (abs, [-2.0, 0.5]),
    "lgamma": (None, [-20.3, -0.4, 1e-95, *POSITIVE]),
    "erf": (mp.erf, WIDE[1:-1]),
    "erfc": (mp.erfc, [*WIDE[1:-1], 20.0]),
    "invlogit": (lambda x: 1 / (1 + mp.exp(-x)), WIDE),
    "log1p_exp": (lambda x: mp.log1p(mp.exp(x)), WIDE),
    **{
        name: (getattr(mp, name), WIDE)
        for name in ("sin", "cos", "tan", "atan", "sinh", "cosh", "tanh", "asinh")
    },
    **{name: (getattr(mp, name), UNIT) for name in ("asin", "acos", "atanh")},
    "acosh": (mp.acosh, [1.001, 2.0, 1e8]),
}


def derivatives(function, point):
    """The value and first two derivatives from each path, and all four from CppAD's sweeps."""
    model = build(lambda x: function(x[0]), 1)
    for batch in (True, False):
        space = workspace(model, [0.5], batch)
        value, slope = space.joint([point])
        yield [value, slope[0], space.hessian([point])[0, 0]]
    yield [np.ravel(part)[0] for part in model.cppad_derivatives([0.5], [point], np.ones((1, 1)))]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_against_mpmath(name):
    reference, points = FUNCTIONS[name]
    for point in points:
        with mp.workdps(50):
            x = mp.mpf(point)
            if name == "lgamma":
                want = [mp.loggamma(x).real, *(mp.psi(n, x) for n in range(3))]
            else:
                want = [mp.diff(reference, x, n, h=(abs(x) or 1) / mp.mpf(10) ** 25) for n in range(4)]
        want = np.array(want, float)
        noise = 1e-100 if point == 0 else 0  # what differencing leaves of an exact zero
        for got in derivatives(getattr(f, name), point):
            # Stirling's series and the recurrence cancel at the zeros of lgamma.
            assert got[0] == pytest.approx(want[0], rel=4e-15, abs=1e-14 if name == "lgamma" else 0), point
            assert_allclose(got[1:], want[1 : len(got)], rtol=2e-13, atol=noise, err_msg=str(point))


@pytest.mark.parametrize(
    ("function", "point", "want"),
    [
        (lambda x: x**2.0 + 3 * x, 0, [0, 3, 2, 0]),
        (lambda x: x**3.0, 0, [0, 0, 0, 6]),
        (lambda x: x**4.0, 0, [0, 0, 0, 0]),
        (lambda x: x**4.0, -2, [16, -32, 48, -48]),
        (lambda x: x**3.5, 0, [0, 0, 0, 0]),
        (lambda x: x**1.0 + x**0.0, 0, [1, 1, 0, 0]),
        (lambda x: 0.0**x, 2, [0, 0, 0, 0]),
        (lambda x: x**x, 1, [1, 1, 2, 3]),
        (lambda x: f.where(x > 0, f.sin(x) / x, 1) + x * x, 0, [1, 0, 2, 0]),
        (lambda x: f.where(x > 30, x, f.log(1 + f.exp(x))), 800, [800, 1, 0, 0]),
        (lambda x: f.sqrt(f.where(x > 0, x, 0)) + x, -1, [-1, 1, 0, 0]),
        (lambda x: f.floor(x) * x + f.sign(x), 2.5, [6, 2, 0, 0]),
        (lambda x: f.log(1e-30 + (1 - f.invlogit(x))), 800, [np.log(1e-30), 0, 0, 0]),
    ],
)
def test_where_naive_rules_fail(function, point, want):
    for got in derivatives(function, point):
        assert_allclose(got, want[: len(got)], rtol=1e-15)


@pytest.mark.parametrize("power", [2, 3])
def test_power_with_a_parameter_as_exponent(power):
    model = build(lambda x: x[0] ** x[1], 2)
    for base in (0.0, -1.5):
        slope = workspace(model, [1, 1]).joint([base, power])[1][0]
        assert slope == power * base ** (power - 1)
    assert_array_equal(workspace(model, [1, 1]).joint([0, power])[1], [0, 0])


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("exp", np.exp),
        ("log", np.log),
        ("log1p", np.log1p),
        ("invlogit", lambda x: np.exp(np.minimum(x, 0)) / (1 + np.exp(-abs(x)))),
        ("log1p_exp", lambda x: np.logaddexp(0, x)),
        ("lgamma", lambda x: np.where(x == -np.inf, np.inf, special.gammaln(x))),
    ],
)
def test_lanes_over_the_whole_range(name, reference):
    rng = np.random.default_rng(1)
    edges = [0, np.nan, np.inf, 1, 2, 708.5, 709.7, 709.8, 745, 746, 1e308, 2.3e-308, 0.5**0.5, 2**0.5]
    tiny = [] if name == "lgamma" else [5e-324, 1e-310]  # SciPy's own overflows there
    sizes = np.r_[
        edges, tiny, rng.uniform(0, 12, 300), rng.uniform(0, 750, 300), 10 ** rng.uniform(-300, 300, 300)
    ]
    points = rng.permutation(np.r_[sizes, -sizes])
    model = build(lambda x: x[0], len(points), reports=lambda x: [getattr(f, name)(v) for v in x])
    got = workspace(model, np.ones(len(points))).report_values(points)
    with np.errstate(all="ignore"):
        want = reference(points)
    assert_allclose(got, want, rtol=2e-15, atol=2e-14 if name == "lgamma" else 5e-324)


EVERY_FUNCTION = """
import zlib, numpy as np, tmbpy as tmb

def model(y, a, u):
    x, share = a[0] + u, tmb.invlogit(a[1] * u)
    nll = (u**2).sum() + tmb.logspace_add(x, y).sum() + np.where(y < 2, np.log1p(share), np.abs(x - 9)).sum()
    nll -= tmb.dnbinom_robust(y, x, a[2] + x, log=True).sum()
    nll -= tmb.dt(y - x, 3 + np.exp(a[2]), log=True).sum()
    return nll - tmb.dbeta((y + 1) / 20, 3 * share, np.exp(x), log=True).sum()

for n in 3, 5, 301:
    y = np.random.default_rng(n).poisson(2, n)
    obj = tmb.make_adfun(model, {"y": y}, {"a": [0.3, 0.2, 0.1], "u": np.zeros(n)}, "u")
    assert np.isfinite(obj.gr()).all()
    print(zlib.crc32(np.r_[obj.fn(), obj.gr()]))
"""


@pytest.mark.skipif(_core.instruction_set != "avx512", reason="the processor has no AVX-512")
def test_eight_lanes_give_the_bits_of_four_in_another_process(tmp_path):
    (script := tmp_path / "script.py").write_text(EVERY_FUNCTION)
    wide, narrow = (
        subprocess.check_output([sys.executable, script], env=os.environ | {"TMBPY_SIMD": name})
        for name in ("avx512", "avx2")
    )
    assert wide == narrow and len(wide.split()) == 3


@pytest.mark.skipif(_core.instruction_set == "baseline", reason="the other tests run the portable code here")
def test_portable_code_passes_too():
    environment = os.environ | {"TMBPY_SIMD": "baseline"}
    folder = Path(__file__).parent
    check = "from tmbpy import _core; import pytest, sys; assert _core.instruction_set == 'baseline'; "
    arguments = ["-qx", "-pno:cacheprovider", __file__, f"{folder}/test_against_cppad.py"]
    command = [sys.executable, "-c", check + "sys.exit(pytest.main(sys.argv[1:]))", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
