"""Derivatives as a shape runs to its limit, where they are tiny and users magnify them, and the limits."""

import math

import mpmath as mp
import numpy as np
import pytest
from function_oracles import DENSITIES, SPECIAL, TAILS, gamma_density, solve
from function_probe import partials
from numpy import inf
from scipy import special, stats

import tmbpy as tmb


@pytest.fixture(autouse=True)
def precision():
    with mp.workdps(150):
        yield


def logarithm_of(name):
    if name in DENSITIES:
        return lambda *point: mp.log(DENSITIES[name][0](*point))
    return (lambda *point: mp.log(TAILS[name][0](*point)[0])) if name in TAILS else SPECIAL[name][0]


def derivatives(function, at, step):
    """To third order, by forward differences."""
    values = [function(mp.mpf(at) + k * step) for k in range(4)]
    return [np.diff(values, order)[0] / step**order for order in range(4)]


def by_one_argument(name, point, position, unit, oracle=None):
    """Ours and the exact derivatives, in the given unit."""
    oracle = oracle or logarithm_of(name)
    found = partials(name, point, [position], log=name in DENSITIES or name in TAILS)
    moved = [mp.mpf(value) for value in point]
    exact = derivatives(
        lambda t: oracle(*moved[:position], moved[position] + t * unit, *moved[position + 1 :]),
        0,
        mp.mpf(2) ** -50,
    )
    return [found[(position,) * k] * unit**k for k in range(4)], [float(value) for value in exact]


#: The point at a distance r from the limit. The argument that moves is the only float.
GROWING = {
    "dt": [lambda r: (0, 1 / r), lambda r: (-3, 1 / r)],
    "pt": [lambda r: (-3, 1 / r)],
    "df": [lambda r: (3, 4, 1 / r), lambda r: (3, 1 / r, 5)],
    "pf": [lambda r: (3, 4, 1 / r), lambda r: (3, 1 / r, 5)],
    "lbeta": [lambda r: (3, 1 / r)],
    "lchoose": [lambda r: (1 / r, 3)],
    "dbetabinom": [lambda r: (3, 9, 1 / r, 2)],
}
SMOOTH = {
    "dnbinom_robust": [lambda r, x=x: (x, 1, math.log(r)) for x in (0, 1, 5, 40)]
    + [lambda r: (10**6, 14, 14 + math.log(r))],
    "pnbinom_robust": [lambda r, q=q: (q, 1, math.log(r)) for q in (0, 1, 6)],
    "dnbinom2": [lambda r: (5, 2, 2 + r), lambda r: (200_000, 200_100, 200_100 + 1e4 * r)],
    "pnbinom2": [lambda r, q=q: (q, 2, 2 + r) for q in (0, 1, 6)],
    "dzinbinom2": [lambda r: (0, 2, 2 + r, 0)],
    "pzinbinom2": [lambda r: (1, 2, 2 + r, 0)],
    "dcompois": [lambda r: (3, 2, 1 + r)],
    "boxcox": [lambda r: (3, r)],
    "exprel": [lambda r: (r,)],
}


@pytest.mark.parametrize(
    ("name", "at"), [(name, at) for name, row in (GROWING | SMOOTH).items() for at in row]
)
def test_derivatives_are_relatively_accurate_near_a_limit(name, at):
    for distance in (0.04, 1e-3, 1e-8, 1e-15, 1e-40):
        point = at(distance)
        (position,) = [k for k, value in enumerate(point) if isinstance(value, float)]
        found, exact = by_one_argument(name, point, position, point[position] if name in GROWING else 1)
        assert found[0] == pytest.approx(exact[0], rel=1e-10)
        assert found[1:] == pytest.approx(exact[1:], rel=1e-8, abs=0), distance


@pytest.mark.parametrize(("name", "point"), [("qt", (0.875, 1e15)), ("qf", (0.875, 4, 1e15))])
def test_quantiles_near_a_limit(name, point):
    tails, start = TAILS["p" + name[1:]][0], getattr(tmb, name)(*point)
    found, exact = by_one_argument(
        name, point, len(point) - 1, 1e15, lambda p, *rest: solve(lambda q: tails(q, *rest)[0] - p, start)
    )
    assert found == pytest.approx(exact, rel=1e-8, abs=0)


def test_the_tweedie_passes_into_the_gamma():
    # With so large a dispersion the oracle's sum stays short.
    for power in (1.97, 1.99, 1.9999):
        found, exact = by_one_argument("dtweedie", (2, 1, 300, power), 3, 1)
        assert found == pytest.approx(exact, rel=1e-8)
    found, exact = by_one_argument("dtweedie", (2, 1, 1, 1.99), 3, 1)
    assert found == pytest.approx(exact, rel=1e-8)
    near, limit = (partials("dtweedie", (2.0, 1.5, 0.25, power), log=True) for power in (2 - 1e-13, 2.0))
    assert near == pytest.approx(limit, rel=1e-10)
    assert limit[()] == pytest.approx(float(mp.log(gamma_density(2, 4, 0.375))), rel=1e-13)


def test_the_conway_maxwell_poisson_passes_into_the_geometric():
    for nu in (1e-3, 1e-15, 0.0):
        found, exact = by_one_argument("dcompois2", (3, 0.125, nu), 2, 1, lambda *x: mp.log(compois2(*x)))
        assert found == pytest.approx(exact, rel=1e-9)


def compois2(x, mean, nu):
    weights = [mp.factorial(k) ** -nu for k in range(120)]
    rate = solve(lambda z: mp.fsum((k - mean) * w * z**k for k, w in enumerate(weights)), 1 / 9)
    return rate**x * weights[int(x)] / mp.fsum(w * rate**k for k, w in enumerate(weights))


@tmb.model
def by_inverse(kind, y, mean, r):
    if kind == "t":
        return tmb.dt(y - mean, 1 / r, log=True).sum()
    if kind == "scipy":
        return stats.t.logpdf(y, 1 / r, mean).sum()
    if kind == "censored":
        return tmb.pt(y - mean, 1 / r, lower_tail=False).sum()
    if kind == "robust":
        return tmb.dnbinom_robust(y, np.log(mean), np.log(r) + 2 * np.log(mean), log=True).sum()
    if kind == "variance":
        return tmb.dnbinom2(y, mean, mean + r * mean**2, log=True).sum()
    return tmb.pnbinom_robust(y, np.log(mean), np.log(r) + 2 * np.log(mean)).sum()


Y = np.array([0.0, 1, 3, 6])
Z = Y - 2.5
#: The value at the limit, and the slope by the inverse of the shape there.
NORMAL = stats.norm.logpdf(Z), (Z**4 - 2 * Z**2 - 1) / 4
POISSON = stats.poisson.logpmf(Y, 2.5), (Z**2 - Y) / 2
LIMITS = {
    "t": NORMAL,
    "scipy": NORMAL,
    "censored": (stats.norm.sf(Z), stats.norm.pdf(Z) * (Z**3 + Z) / 4),
    "robust": POISSON,
    "variance": POISSON,
    "cumulative": (stats.poisson.cdf(Y, 2.5), -stats.poisson.pmf(Y, 2.5) * 2.5 * Z / 2),
}


@pytest.mark.parametrize("kind", LIMITS)
def test_the_slope_by_an_inverse_shape(kind):
    value, slope = (part.sum() for part in LIMITS[kind])
    obj = tmb.make_adfun(by_inverse, {"kind": kind, "y": Y}, {"mean": 1.0, "r": 0.5})
    assert obj.fn([2.5, 0]) == pytest.approx(value, rel=1e-13)
    for r in (1e-13, 1e-15, 1e-50, 1e-140):
        assert obj.gr([2.5, r])[1] == pytest.approx(slope, rel=1e-10)


@tmb.model
def all_alike(size, a, b):
    return tmb.dbetabinom(size, size, a, b, log=True) + tmb.dbetabinom(0, size, b, a, log=True)


@pytest.mark.parametrize("size", [30, 10**7])
@pytest.mark.parametrize("tiny", [0.0, 1e-300])
def test_a_beta_binomial_whose_shape_vanishes(size, tiny):
    slope, bend = (2 * (special.polygamma(k, 4) - special.polygamma(k, 4 + size)) for k in (0, 1))
    obj = tmb.make_adfun(all_alike, {"size": size}, {"a": 1.0, "b": 2.0})
    assert obj.fn([4, tiny]) == pytest.approx(0, abs=1e-12)
    assert obj.gr([4, tiny]) == pytest.approx([0, slope], rel=1e-10)
    assert obj.he([4, tiny]) == pytest.approx(np.array([[0, bend], [bend, bend]]), rel=1e-10)
    assert tmb.dbetabinom(size - 1, size, 4, tiny) < 1e-290


@tmb.model
def links(kind, eta):
    if kind == "probit":
        return tmb.pnorm(eta, log=True)
    if kind == "cauchit":
        return tmb.pcauchy(eta, log=True)
    if kind == "cloglog":
        return tmb.plgamma(eta, 1, scale=1, log=True)
    return stats.gumbel_r.logsf(-eta) if kind == "gumbel" else tmb.plogis(eta, log=True)


def log_cloglog(eta):
    return mp.log(-mp.expm1(-mp.exp(min(eta, 50))))


@pytest.mark.parametrize(
    ("kind", "oracle"),
    [
        ("probit", lambda eta: mp.log(mp.ncdf(eta))),
        ("cauchit", lambda eta: mp.log(mp.atan2(1, -eta) / mp.pi)),
        ("cloglog", log_cloglog),
        ("gumbel", log_cloglog),
        ("logit", lambda eta: -mp.log1p(mp.exp(-eta))),
    ],
)
def test_the_far_tails_of_links(kind, oracle):
    obj = tmb.make_adfun(links, {"kind": kind}, {"eta": 0.0})
    for eta in (-800, -400, -41, -39, 8, 400, 800):
        exact = [float(value) for value in derivatives(oracle, eta, mp.mpf(2) ** -50)[:3]]
        assert [obj.fn([eta]), obj.gr([eta])[0], obj.he([eta])[0, 0]] == pytest.approx(
            exact, rel=1e-9, abs=1e-14
        )


def test_a_shape_of_zero_is_a_point_mass():
    assert list(tmb.dbeta([0, 0.3, 1], 0, 2)) == list(tmb.dbeta([1, 0.3, 0], 2, 0)) == [inf, 0, 0]
    assert list(tmb.dgamma([0, 1e-40, 2], 0, scale=3)) == [inf, 0, 0]
    assert tmb.dlgamma(-5, 0, scale=3) == tmb.ddirichlet([0.2, 0.8], [0, 1]) == 0
    assert list(tmb.pbeta(0.3, [0, 2], [2, 0])) == list(tmb.qbeta(0.3, [2, 0], [0, 2])) == [1, 0]
    assert (tmb.pgamma(0.1, 0, scale=1), tmb.qgamma(0.9, 0, scale=1)) == (1, 0)
    assert list(tmb.dnbinom([0, 2, 10**6], 0, 0.5)) == [1, 0, 0]
    assert list(tmb.pnbinom([0, 2], 0, 0.5)) == [1, 1]
    assert tmb.rnbinom_robust(0, 800) == 0


@pytest.mark.parametrize(
    ("name", "start", "point"),
    [
        ("dpois", (3.0, 2.0), (1e12, 1.000001e12)),
        ("dbinom", (3.0, 9.0, 0.5), (2.0**38, 2.0**40, 0.25)),
        ("dbinom_robust", (10**12 - 2, 10**12, 0.0), (10**12 - 2, 10**12, 27.0)),
        ("dnbinom_robust", (3.0, 1.0, 1.0), (1e10, 23.0, 44.0)),
        ("dbetabinom", (10**8, 3 * 10**8, 1.0, 1.0), (10**8, 3 * 10**8, 1e11, 2e11)),
        ("dbetabinom", (2.0, 7.0, 2.0, 3.0), (1e10, 3e10, 2.0, 3.0)),
        ("dbeta", (0.5, 2.0, 2.0), (0.25, 2.0**36, 3 * 2.0**36)),
    ],
)
def test_accuracy_does_not_depend_on_the_starting_values(name, start, point):
    found = partials(name, point, recorded_at=start, log=True)[()]
    assert found == pytest.approx(float(logarithm_of(name)(*map(mp.mpf, point))), abs=1e-9)


@pytest.mark.parametrize("total", [60, 6e5, 6e9, 6e14])
def test_vectors_of_large_counts_and_shapes(total):
    shares, counts = [mp.mpf(k) / 6 for k in (1, 2, 3)], total / 6 * np.arange(1, 4) + [1, -3, 2]

    def log_powers(shift):
        return mp.fsum((x - shift) * mp.log(p) for x, p in zip(counts, shares, strict=True))

    multinomial = mp.loggamma(total + 1) - mp.fsum(mp.loggamma(x + 1) for x in counts) + log_powers(0)
    dirichlet = mp.loggamma(total) - mp.fsum(mp.loggamma(x) for x in counts) + log_powers(1)
    rounded = np.array(shares, float)
    assert tmb.dmultinom(counts, rounded, log=True) == pytest.approx(float(multinomial), abs=1e-9)
    assert tmb.ddirichlet(rounded, counts, log=True) == pytest.approx(float(dirichlet), abs=1e-9)


@pytest.mark.parametrize("r", [0, 1e-15])
def test_the_t_has_every_derivative_by_its_inverse_degrees_of_freedom(r):
    obj = tmb.make_adfun(by_inverse, {"kind": "t", "y": Y}, {"mean": 1.0, "r": 0.5})
    assert obj.gr([2.5, r])[1] == pytest.approx(NORMAL[1].sum(), rel=1e-12)
    assert obj.he([2.5, r])[1, 1] == pytest.approx((Z**4 / 2 - Z**6 / 3).sum(), rel=1e-12)
