"""Values over wide ranges against SciPy, which also fixes the parameterisations."""

import importlib

import numpy as np
import pytest
from scipy import special, stats

import tmbpy as tmb
from tmbpy.functions.foreign import FOREIGN, find_row
from tmbpy.functions.prebuilt import evaluate


def spread(seed, low, high, count=400):
    return np.exp(np.random.default_rng(seed).uniform(np.log(low), np.log(high), count))


def through_catalogue(function, *arguments):
    call = find_row(function).bind(*arguments)
    return evaluate(call.entry, call.arguments, **call.options)


@pytest.mark.parametrize(
    ("module", "name"),
    [(module, name) for module in FOREIGN for name in FOREIGN[module] if name != "lambertw"],
)
def test_foreign_functions_mean_the_same(module, name):
    function = getattr(importlib.import_module(module), name, None)
    if function is None:
        pytest.skip("not in this version")
    count = FOREIGN[module][name].__code__.co_argcount
    points = {1: [(0.3,), (0.9,)], 2: [(2, 0.4), (3, 0.75)], 3: [(2.5, 0.7, 0.4)]}[count]
    if module != "math":
        points += {1: [(0,), (1,), (4,), (-1.5,)], 2: [(7, 2), (2, 5), (1, 0), (3, 1)], 3: [(2, 3, 1)]}[count]
    for point in points:
        # At the ends, SciPy's stdtrit gives +inf for both, or before 1.17 NaN.
        is_end = name == "stdtrit" and point[1] in (0, 1)
        expected = stats.t.ppf(point[1], point[0]) if is_end else float(function(*point))
        assert through_catalogue(function, *point) == pytest.approx(expected, rel=1e-11, nan_ok=True), point


@pytest.mark.parametrize(
    ("name", "frozen", "arity"),
    [
        ("gamma", stats.gamma, 1),
        ("beta", stats.beta, 2),
        ("t", stats.t, 1),
        ("f", stats.f, 2),
        ("weibull", stats.weibull_min, 1),
    ],
)
def test_shapes_over_many_decades(name, frozen, arity):
    shapes = [spread(k, 0.2, 1e5) for k in range(arity)]
    keywords = {"scale": 1} if name == "gamma" else {}
    d, p, q = (getattr(tmb, prefix + name) for prefix in "dpq")
    tail = spread(9, 1e-25, 0.5)
    for lower_tail, reference in [(True, frozen.cdf), (False, frozen.sf)]:
        x = q(tail, *shapes, lower_tail=lower_tail, **keywords)
        clear = (abs(x) < 1e150) & ((x < 1 - 1e-4) | (name != "beta"))
        assert clear.mean() > 0.4
        assert reference(x, *shapes)[clear] == pytest.approx(tail[clear], rel=2e-9, abs=0)
        assert p(x, *shapes, lower_tail=lower_tail, **keywords)[clear] == pytest.approx(
            tail[clear], rel=2e-9, abs=0
        )
        assert d(x, *shapes, log=True, **keywords)[clear] == pytest.approx(
            frozen.logpdf(x, *shapes)[clear], abs=1e-8
        )


@pytest.mark.parametrize("branch", [0, -1])
def test_lambertw_is_nan_where_it_is_complex(branch):
    x = np.r_[
        0, np.inf, spread(1, 1e-300, 1e300), -spread(2, 1e-300, 9), spread(3, 1e-6, 0.3) - np.exp(-1), -1
    ]
    expected = special.lambertw(x, branch)
    expected = np.where((expected.imag == 0) | (x == 0), expected.real, np.nan)
    assert through_catalogue(special.lambertw, x, branch) == pytest.approx(expected, rel=1e-11, nan_ok=True)


@pytest.mark.parametrize(("phi", "p"), [(1e-3, 1.5), (1e-7, 1.2), (0.5, 1.999), (0.1, 2), (0.05, 1.02)])
def test_the_tweedie_accumulates_its_density(phi, p):
    nodes, weights = np.polynomial.legendre.leggauss(300)
    low, width = 3 + np.array([[-1.5], [2], [6]]) * np.sqrt(phi * 3**p) / 2, np.sqrt(phi * 3**p)
    areas = tmb.dtweedie(low + width * (1 + nodes) / 2, 3, phi, p) @ weights * width / 2
    upper = tmb.ptweedie(np.hstack([low, low + width]), 3, phi, p, lower_tail=False)
    assert upper[:, 0] - upper[:, 1] == pytest.approx(areas, rel=1e-9)


@pytest.mark.parametrize("kind", "IJKY")
def test_bessel_functions_over_many_decades(kind):
    x, nu = spread(0, 1e-3, 600, 2000), spread(1, 1e-2, 150, 2000) * np.resize([1, 1, -1], 2000)
    expected = getattr(special, kind.lower() + "v")(nu, x)
    clear = (abs(expected) > 1e-280) & (abs(expected) < 1e280)
    # Between its zeros an oscillating function is accurate beside its amplitude.
    size = np.maximum(abs(expected), (kind in "JY") * (x > abs(nu)) / np.sqrt(1 + x))
    error = abs(getattr(tmb, "bessel" + kind)(x, nu)[clear] - expected[clear]) / size[clear]
    assert error.max() < 1e-11


@pytest.mark.parametrize(
    ("name", "parameters", "frozen"),
    [
        ("lnorm", (0.3, 0.7), stats.lognorm(0.7, scale=np.exp(0.3))),
        ("exp", (0.7,), stats.expon(scale=1 / 0.7)),
        ("sn", (2,), stats.skewnorm(2)),
        ("nbinom", (2.5, 0.4), stats.nbinom(2.5, 0.4)),
        ("betabinom", (7, 1.5, 0.6), stats.betabinom(7, 1.5, 0.6)),
        ("compois2", (2.5, 1), stats.poisson(2.5)),
        ("combinom2", (7, 2.1, 1), stats.binom(7, 0.3)),
    ],
)
def test_parameterisations(name, parameters, frozen):
    x = np.arange(9)
    expected = frozen.pmf(x) if hasattr(frozen, "pmf") else frozen.pdf(x)
    assert getattr(tmb, "d" + name)(x, *parameters) == pytest.approx(expected, rel=1e-12)


def test_conway_maxwell_poisson_has_the_mean_that_it_is_given():
    x = np.arange(2500)
    for mean, nu in zip(spread(0, 1e-3, 60, 12), spread(1, 0.01, 100, 12), strict=True):
        rate = tmb.compois_calc_loglambda(np.log(mean), nu)
        mass = np.exp(x * rate - nu * tmb.lfactorial(x) - tmb.compois_calc_logZ(rate, nu))
        assert [mass.sum(), mass @ x] == pytest.approx([1, mean], rel=1e-10)
        assert tmb.dcompois2(x[:5], mean, nu) == pytest.approx(mass[:5], rel=1e-10)


def test_vector_densities():
    counts, prob = [[3, 0, 2], [1, 1, 0]], [0.2, 0.3, 0.5]
    assert tmb.dmultinom(counts, prob) == pytest.approx(stats.multinomial.pmf(counts, [5, 2], prob))
    assert tmb.ddirichlet(prob, [1, 0.4, 6], log=True) == pytest.approx(
        stats.dirichlet.logpdf(prob, [1, 0.4, 6])
    )
    assert tmb.dmultinom([2, 0], [1, 0]) == pytest.approx(1)
    assert tmb.dmultinom([2, -1], [0.5, 0.5]) == 0
    assert tmb.ddirichlet([0.5, 0.6], [1, 1]) == 0
    assert np.isnan([tmb.dmultinom([1, 1], [0.5, 0.6]), tmb.ddirichlet([0.5, 0.5], [2, -0.5])]).all()


@pytest.mark.parametrize("function", [special.beta, special.betaln, special.binom, special.comb])
def test_gamma_ratios_of_negative_numbers(function):
    a, b = np.meshgrid([-7.25, -2.5, -0.25, 0.75, 3, 4.5], [-3.1, -1.2, -0.6, 2, 3.3, 5, 6.7])
    assert through_catalogue(function, a, b) == pytest.approx(function(a, b), rel=1e-11)
