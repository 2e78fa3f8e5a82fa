"""Every function of the table from its definition, in mpmath, with the points at which it is checked.

A point's `int` arguments are data. Its `float` arguments are differentiated.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp
from mpmath import binomial as choose
from mpmath import exp, gamma, log, pi, sqrt

from tmbpy import combinom_calc_logitp, compois_calc_loglambda


def expit(x):
    return 1 / (1 + exp(-x))


def normal_tails(z):
    return mp.ncdf(z), mp.ncdf(-z)


def gamma_tails(x, a):
    # The working precision covers an upper tail down to exp(-x).
    with mp.extraprec(int(2 * max(0, x - a))):
        lower = exp(a * log(x) - x - mp.loggamma(a + 1)) * mp.hyp1f1(1, a + 1, x, maxterms=10**6)
        return lower, 1 - lower


def beta_tails(odds, a, b):
    p, q = odds / (1 + odds), 1 / (1 + odds)
    if p > 0.5:
        return beta_tails(1 / odds, b, a)[::-1]
    with mp.extraprec(int(2 * max(0, (a + b) * p - a) + min(b, 2000))):
        p, q, term, total, n = odds / (1 + odds), 1 / (1 + odds), mp.mpf(1), 0, 0
        while term > total * mp.eps:
            total, term, n = total + term, term * p * (a + b + n) / (a + 1 + n), n + 1
        lower = p**a * q**b / (a * mp.beta(a, b)) * total
        return lower, 1 - lower


def t_tails(t, df):
    if t == 0:
        return mp.mpf(0.5), mp.mpf(0.5)
    far = beta_tails(df / t**2, df / 2, mp.mpf(0.5))[0] / 2
    return (far, 1 - far) if t < 0 else (1 - far, far)


def hazard_tails(hazard):
    return -mp.expm1(-hazard), exp(-hazard)


def count_tails(mass):
    def tails(q, *parameters):
        with mp.extraprec(300):
            lower = mp.fsum(mass(k, *parameters) for k in range(int(q) + 1))
            return lower, 1 - lower

    return tails


def peaked_sum(log_term, peak, first):
    top, total = log_term(max(first, int(peak))), 0
    for step in (1, -1):
        k = max(first, int(peak)) - (step < 0)
        while k >= first:
            total += (term := exp(log_term(k) - top))
            if term < mp.eps and (step < 0 or k > peak + 2):
                break
            k += step
    return total * exp(top)


def tweedie(y, mu, phi, p):
    count, shape, scale = mu ** (2 - p) / (phi * (2 - p)), (2 - p) / (p - 1), phi * (p - 1) * mu ** (p - 1)
    if y == 0:
        return exp(-count)
    rate = log(count) + shape * log(y / scale)
    series = peaked_sum(
        lambda j: j * rate - mp.loggamma(j + 1) - mp.loggamma(j * shape), y ** (2 - p) / (phi * (2 - p)), 1
    )
    return series * exp(-count - y / scale) / y


def tweedie_tails(q, mu, phi, p):
    count, shape, scale = mu ** (2 - p) / (phi * (2 - p)), (2 - p) / (p - 1), phi * (p - 1) * mu ** (p - 1)
    if q == 0:
        return hazard_tails(count)[::-1]
    lower = exp(-count) * (
        1
        + peaked_sum(
            lambda j: log(count**j / mp.factorial(j) * gamma_tails(q / scale, j * shape)[0]), count, 1
        )
    )
    return lower, 1 - lower


def compois_z(log_rate, nu, moment=0):
    return peaked_sum(
        lambda j: j * log_rate - nu * mp.loggamma(j + 1) + (log(j) if moment else 0),
        exp(log_rate / nu),
        moment,
    )


def compois(x, log_rate, nu):
    return exp(x * log_rate - nu * mp.loggamma(x + 1)) / compois_z(log_rate, nu)


def combinom_z(logit, nu, n, moment=0):
    return mp.fsum(k**moment * choose(n, k) ** nu * exp(k * logit) for k in range(int(n) + 1))


def combinom(x, n, logit, nu):
    return choose(n, x) ** nu * exp(x * logit) / combinom_z(logit, nu, n)


def solve(f, start):
    """The zero of f, by secants from a start that is already close."""
    a, b = mp.mpf(start), start + (abs(start) or 1) * mp.mpf(1e-14)
    fa = f(a)
    for _ in range(12):
        fb = f(b)
        if fb == fa or abs(b - a) < abs(b) * mp.eps**0.7:
            break
        a, b, fa = b, b - fb * (b - a) / (fb - fa), fb
    assert abs(fb) < 1e-40
    return b


def compois_log_rate(log_mean, nu):
    start = compois_calc_loglambda(float(log_mean), float(nu))
    return solve(lambda x: log(compois_z(x, nu, 1) / compois_z(x, nu)) - log_mean, start)


def combinom_logit(mean, nu, n):
    start = combinom_calc_logitp(float(mean), float(nu), int(n))
    return solve(lambda x: combinom_z(x, nu, n, 1) / combinom_z(x, nu, n) - mean, start)


def shasho(x, mu, sigma, nu, tau):
    z = (x - mu) / sigma
    w = tau * mp.asinh(z) - nu
    return mp.npdf(mp.sinh(w)) * mp.cosh(w) * tau / sigma / sqrt(1 + z**2)


def pois(x, mean):
    return mean**x * exp(-mean) / gamma(x + 1)


def binom(x, n, p, q):
    return choose(n, x) * p**x * q ** (n - x)


@mp.extradps(60)
def nbinom(x, size, odds):
    return mp.rf(size, x) / gamma(x + 1) * odds**x / (1 + odds) ** (size + x)


def nbinom2(x, mu, var):
    return pois(x, mu) if var == mu else nbinom(x, mu**2 / (var - mu), var / mu - 1)


def inflated(mass):
    return lambda x, *rest: rest[-1] * (x == 0) + (1 - rest[-1]) * mass(x, *rest[:-1])


def gamma_density(x, a, scale):
    return x ** (a - 1) * exp(-x / scale) / gamma(a) / scale**a


def power_logarithm(x, c):
    return mp.log1p(c * x) / c if c else x


def dirichlet(x, y, z, a, b, c):
    return x ** (a - 1) * y ** (b - 1) * z ** (c - 1) * gamma(a + b + c) / (gamma(a) * gamma(b) * gamma(c))


def matern(u, phi, kappa):
    x = u / phi
    return x**kappa * mp.besselk(kappa, x) / gamma(kappa) / 2 ** (kappa - 1) if u else mp.mpf(1)


@dataclass
class Oracle:
    """A distribution. The first of its points is an ordinary one, whose parameters many tests use."""

    density: Callable
    points: list
    #: Gives both tails. If it is left out, they are sums of the probabilities.
    tails: Callable | None = None
    tail_points: list | None = None
    #: The oracle of a quantile inverts the tails.
    quantile_points: list | None = None
    #: What holds all the probability at the first point, if the row's support does not tell.
    ends: tuple | None = None


DISTRIBUTIONS = {
    "norm": Oracle(
        mp.npdf,
        [(0.3, -1.2, 0.7), (40.0, 0.0, 1.0)],
        tails=lambda q, m, s: normal_tails((q - m) / s),
        tail_points=[
            (0.0, 0.0, 1.0),
            (0.3, -1.2, 0.7),
            (-4.9, 0, 1),
            (-5.1, 0, 1),
            (-40.0, 0, 1),
            (1e5, 0, 1),
        ],
        quantile_points=[(0.3, -1.2, 0.7), (0.5, 1, 1), (1e-100, 0, 1)],
    ),
    "lnorm": Oracle(
        lambda x, m, s: mp.npdf(log(x), m, s) / x,
        [(2.5, 0.3, 0.7), (1e-20, 1.0, 2.0)],
        tails=lambda q, m, s: normal_tails((log(q) - m) / s),
        tail_points=[(2.5, 0.3, 0.7)],
        quantile_points=[(0.8, 0.3, 0.7)],
    ),
    "logis": Oracle(
        lambda x, m, s: expit((x - m) / s) * expit((m - x) / s) / s,
        [(0.0, 0.0, 1.5), (0.4, 1.0, 0.3), (-900.0, 1.0, 1.0), (900.0, 1.0, 1.0)],
        tails=lambda q, m, s: (expit((q - m) / s), expit((m - q) / s)),
        tail_points=[(0.0, 0.0, 2.0), (50.0, 1.0, 0.5)],
        quantile_points=[(0.8, 0.3, 0.7)],
    ),
    "cauchy": Oracle(
        lambda x, m, s: s / pi / (s**2 + (x - m) ** 2),
        [(0.0, 0.0, 2.0), (3.0, 1.0, 0.5), (10**200, 1, 2.0)],
        tails=lambda q, m, s: (mp.atan2(s, m - q) / pi, mp.atan2(s, q - m) / pi),
        tail_points=[(0.0, 0.0, 2.0), (3.0, 1.0, 0.5), (-1e20, 0, 1.0)],
        quantile_points=[(0.6, 0.3, 0.7), (1e-20, 0, 1)],
    ),
    "t": Oracle(
        lambda x, v: (1 + x**2 / v) ** (-(v + 1) / 2) / sqrt(v) / mp.beta(v / 2, 0.5),
        [(0.0, 3.0), (-2.5, 0.4), (1.5, 19.9), (1.5, 20.1), (2.0, 1e15), (10**200, 2.0)],
        tails=t_tails,
        tail_points=[(0.0, 3.0), (0.3, 1.0), (-2.5, 0.4), (2.0, 1e15), (-30.0, 50.0), (1e30, 2.0)],
        quantile_points=[(0.9, 3.0), (0.51, 8), (1e-20, 1.5)],
    ),
    "sn": Oracle(lambda x, a: 2 * mp.npdf(x) * mp.ncdf(a * x), [(0.0, 0.0), (0.7, 2.0), (-3.0, 20.0)]),
    "SHASHo": Oracle(
        shasho,
        [(0.5, -0.3, 1.4, 0.6, 0.8), (0.0, 0.0, 1.0, 0.0, 1.0)],
        tails=lambda q, m, s, v, t: normal_tails(mp.sinh(t * mp.asinh((q - m) / s) - v)),
        tail_points=[(0.5, -0.3, 1.4, 0.6, 0.8)],
        quantile_points=[(0.8, -0.3, 1.4, 0.6, 0.8)],
    ),
    "unif": Oracle(
        lambda x, a, b: 1 / (b - a),
        [(0.5, -1.0, 2.0)],
        tails=lambda q, a, b: ((q - a) / (b - a), (b - q) / (b - a)),
        tail_points=[(0.2, -1.0, 2.0)],
        quantile_points=[(0.2, -1.0, 2.0)],
    ),
    "beta": Oracle(
        lambda x, a, b: x ** (a - 1) * (1 - x) ** (b - 1) / mp.beta(a, b),
        [
            (0.3, 2.5, 4.0),
            (0.6, 1.0, 1.0),
            (1e-30, 0.01, 0.2),
            (0.25, 1e8, 3e8),
            (2e-15, 3.0, 1e15),
            (0, 1, 3.0),
            (0.5, 2000.0, 2050.0),
        ],
        tails=lambda q, a, b: beta_tails(q / (1 - q), a, b),
        tail_points=[
            (0.3, 2.5, 4.0),
            (0.6, 1.0, 1.0),
            (0.7, 3.0, 2.0),
            (1e-20, 0.02, 0.3),
            (0.9, 2.0, 50.0),
            (0.01, 1e-18, 3.0),
            (0.99, 0.2, 1e-9),
            (5e-15, 3.0, 1e15),
            (0.41, 1100.0, 1600),
        ],
        quantile_points=[(0.3, 2.5, 4.0), (1e-12, 3, 20.0)],
    ),
    "exp": Oracle(
        lambda x, r: r * exp(-r * x),
        [(1.5, 0.7), (0.0, 2.0)],
        tails=lambda q, r: hazard_tails(q * r),
        tail_points=[(1.5, 0.7), (1e-20, 2.0), (900.0, 1.0)],
        quantile_points=[(0.3, 0.7), (1e-20, 2.0)],
    ),
    "gamma": Oracle(
        gamma_density,
        [(1.5, 2.5, 0.7), (1e-50, 0.01, 2.0), (0.0, 1, 2.0), (30.0, 12.0, 2.0), (1.0001, 1e9, 1e-9)],
        tails=lambda q, a, s: gamma_tails(q / s, a),
        tail_points=[
            (1.5, 2.5, 0.7),
            (4.0, 1.0, 1),
            (1.2, 0.01, 1),
            (0.5, 1e-18, 1),
            (1e-40, 1e-9, 1),
            (1e-30, 3.0, 1),
            (900.0, 3.0, 1),
            (890.0, 900.0, 1),
            (1100.0, 1200.0, 1),
            (1500.0, 1001.0, 1),
        ],
        quantile_points=[(0.3, 2.5, 0.7), (1e-20, 3.0, 1), (0.4, 0.03, 1)],
    ),
    "lgamma": Oracle(
        lambda x, a, s: gamma_density(exp(x), a, s) * exp(x),
        [(0.4, 2.5, 0.7), (-900.0, 0.1, 1.0)],
        tails=lambda q, a, s: gamma_tails(exp(q) / s, a),
        tail_points=[(0.4, 2.5, 0.7), (-900.0, 0.1, 1)],
    ),
    "weibull": Oracle(
        lambda x, k, s: k / s * (x / s) ** (k - 1) * exp(-((x / s) ** k)),
        [(1.5, 2.5, 0.7), (0.2, 1.0, 3.0), (0.0, 1, 2.0)],
        tails=lambda q, k, s: hazard_tails((q / s) ** k),
        tail_points=[(1.5, 2.5, 0.7), (1e-20, 30.0, 1)],
        quantile_points=[(0.3, 2.5, 0.7), (1e-30, 2.0, 1)],
    ),
    "f": Oracle(
        lambda x, m, n: (m * x / n) ** (m / 2) / (1 + m * x / n) ** ((m + n) / 2) / x / mp.beta(m / 2, n / 2),
        [(1.5, 3.0, 7.0), (0.7, 4.0, 1e14), (1e9, 0.5, 0.8)],
        tails=lambda q, m, n: beta_tails(m * q / n, m / 2, n / 2),
        tail_points=[(1.5, 3.0, 7.0), (4.0, 4.0, 1e14)],
        quantile_points=[(0.9, 3.0, 7)],
    ),
    "tweedie": Oracle(
        tweedie,
        [
            (1.0, 1.0, 1.0, 1.5),
            (0, 2.0, 0.7, 1.3),
            (7.0, 2.0, 0.4, 1.05),
            (1e-6, 2.0, 3.0, 1.9),
            (3, 2.5, 0.04, 1.6),
            (3, 2.5, 0.06, 1.6),
        ],
        tails=tweedie_tails,
        tail_points=[(1.0, 1.5, 1.0, 1.5), (0, 2.0, 0.7, 1.3), (13, 2, 0.4, 1.2), (1e-6, 2.0, 30, 1.9)],
    ),
    "laplace": Oracle(lambda x, m: exp(-abs(x - m)) / 2, [(0.3, -1.2), (-900.0, 1.0)]),
    "gumbel_r": Oracle(
        lambda x, m: exp(m - x - exp(m - x)),
        [(0.3, -1.2), (-5.0, 0.0), (900.0, 1.0)],
        tails=lambda q, m: hazard_tails(exp(m - q))[::-1],
        tail_points=[(0.3, -1.2), (-4.0, 0), (900.0, 1.0)],
    ),
    "genextreme": Oracle(
        lambda x, c: exp((c - 1) * (y := power_logarithm(x, -c)) - exp(-y)),
        [(0.7, -0.2), (1.5, 0.0), (0.99, 0.01), (1.01, 0.01), (-1.2, 1.6)],
        tails=lambda q, c: hazard_tails(exp(-power_logarithm(q, -c)))[::-1],
        tail_points=[(0.7, -0.2), (1.5, 0.0), (-1.2, 1.6), (60.0, -1e-5)],
    ),
    "genpareto": Oracle(
        lambda x, c: exp(-(c + 1) * power_logarithm(x, c)),
        [(0.7, 0.2), (1.5, 0.0), (1.2, -0.6), (1e20, 2.0)],
        tails=lambda q, c: hazard_tails(power_logarithm(q, c)),
        tail_points=[(0.7, 0.2), (1.5, 0.0), (1.2, -0.6), (1e-20, 2.0)],
    ),
    "fisk": Oracle(
        lambda x, c: c * x ** (c - 1) / (1 + x**c) ** 2,
        [(1.5, 2.5), (1e-20, 0.3), (1e20, 30.0)],
        tails=lambda q, c: (1 / (1 + q**-c), 1 / (1 + q**c)),
        tail_points=[(1.5, 2.5), (1e-20, 3.0)],
    ),
    "halfnorm": Oracle(lambda x, s: 2 * mp.npdf(x, 0, s), [(0.3, 0.7), (0.0, 2.0)]),
    "halfcauchy": Oracle(lambda x, s: 2 * s / pi / (s**2 + x**2), [(0.3, 0.7), (0.0, 2.0)]),
    "truncnorm": Oracle(
        lambda x, a, b: mp.npdf(x) / (mp.ncdf(-a) - mp.ncdf(-b)),
        [(0.5, -1.0, 2.0), (40.5, 40.0, 41.0), (-3.0, -8.0, -2.0)],
        ends=(-1.0, 2.0),
    ),
    "invgamma": Oracle(lambda x, a: gamma_density(1 / x, a, 1) / x**2, [(0.4, 2.5), (1e20, 0.01)]),
    "invgauss": Oracle(
        lambda x, m: exp(-((x - m) ** 2) / (2 * x * m**2)) / sqrt(2 * pi * x**3), [(0.4, 1.5), (1e-3, 40.0)]
    ),
    "wrapcauchy": Oracle(
        lambda x, c: (1 - c**2) / (1 + c**2 - 2 * c * mp.cos(x)) / (2 * pi),
        [(2.0, 0.4), (1e-4, 0.999)],
        ends=(0, math.tau),
    ),
    "vonmises": Oracle(
        lambda x, k: exp(k * mp.cos(x)) / mp.besseli(0, k) / (2 * pi),
        [(0.7, 1.5), (9.0, 0.0), (0.01, 2000.0)],
        ends=(-math.pi, math.pi),
    ),
    "pois": Oracle(
        pois,
        [(3, 1.7), (2.5, 0.3), (0.0, 2.0), (0, 0.0), (10**15, 1.00000003e15), (3e5, 2.0)],
        tail_points=[(0, 1.5), (3, 1.7), (40, 2.0), (2, 900.0)],
    ),
    "binom": Oracle(
        lambda x, n, p: binom(x, n, p, 1 - p),
        [(2.0, 7.0, 0.3), (0, 5, 0.0), (4, 4, 0.9), (3, 10**15, 1e-15), (10**12, 4 * 10**12, 0.2500001)],
        tail_points=[(0, 5, 0.3), (2, 7, 0.3), (29, 30, 0.2)],
    ),
    "binom_robust": Oracle(
        lambda x, n, z: binom(x, n, expit(z), expit(-z)),
        [(2.0, 7.0, 0.0), (2, 7, -0.4), (0, 1, 800.0), (1, 1, 40.0), (1, 1, -800.0), (3, 5, 800.0)],
        tail_points=[(2, 7, 0.0), (2, 7, 50.0)],
    ),
    "betabinom": Oracle(
        lambda x, n, a, b: choose(n, x) * mp.beta(x + a, n - x + b) / mp.beta(a, b),
        [(2.0, 7.0, 1.5, 0.6), (0, 4, 50.0, 2.0), (3, 9, 1e14, 2e14), (10**9, 3 * 10**9, 2.0, 3.0)],
    ),
    "nbinom": Oracle(
        lambda x, r, p: nbinom(x, r, 1 / p - 1),
        [
            (3.0, 2.5, 0.4),
            (0, 0.01, 0.2),
            (5, 255.0, 0.98),
            (5, 257.0, 0.98),
            (25, 257.0, 0.9),
            (10**12, 2.0, 1e-12),
        ],
        tail_points=[(0, 2.5, 0.4), (3, 2.5, 0.4)],
    ),
    "nbinom_logit": Oracle(
        lambda x, r, z: nbinom(x, r, exp(-z)),
        [(3.0, 2.5, 0.0), (3, 1e15, 34.0), (2, 0.5, -800.0)],
        tail_points=[(3, 2.5, 0.0), (3, 1e15, 34.0)],
    ),
    "nbinom2": Oracle(
        nbinom2,
        [
            (3.0, 2.0, 5.0),
            (0, 2.0, 2.1),
            (3, 2.0, 2 + 4e-15),
            (40, 30.0, 50.0),
            (4, 3.0, 3.2),
            (4, 3.0, 3.3),
            (10**9, 1e9, 1e17),
        ],
        tail_points=[(3, 2.0, 5.0)],
    ),
    "nbinom_robust": Oracle(
        lambda x, m, v: nbinom(x, exp(2 * m - v), exp(v - m)),
        [
            (3.0, 0.7, 0.2),
            (0, 0.0, 0.0),
            (3, 0.7, -33.0),
            (3, 0.7, -120.0),
            (2, -30.0, 5.0),
            (2, 1.0, 800.0),
            (10**9, 20.0, 39.0),
        ],
        tail_points=[(3, 0.7, 0.2), (3, 0.7, -33.0)],
    ),
    "zipois": Oracle(
        inflated(pois),
        [(0, 1.5, 0.2), (3, 1.5, 0.2), (0, 1.5, 0.0), (0, 900.0, 0.1), (0, 0.01, 0.4)],
        tail_points=[(0, 1.5, 0.2), (30, 1.5, 0.2)],
    ),
    "zinbinom": Oracle(
        inflated(lambda x, r, p: nbinom(x, r, 1 / p - 1)),
        [(0, 2.5, 0.4, 0.2), (3, 2.5, 0.4, 0.2)],
        tail_points=[(3, 2.5, 0.4, 0.2)],
    ),
    "zinbinom2": Oracle(
        inflated(nbinom2), [(0, 2.0, 5.0, 0.2), (3, 2.0, 5.0, 0.2)], tail_points=[(3, 2.0, 5.0, 0.2)]
    ),
    "compois": Oracle(
        lambda x, m, v: compois(x, v * log(m), v), [(3.0, 2.5, 0.7), (0, 0.01, 3.0), (95, 100.0, 4.0)]
    ),
    "compois2": Oracle(lambda x, m, v: compois(x, compois_log_rate(log(m), v), v), [(3, 2.5, 1.7)]),
    "combinom": Oracle(combinom, [(2.0, 7, 0.3, 1.6), (0, 6, 0.0, -0.5)]),
    "combinom2": Oracle(lambda x, n, m, v: combinom(x, n, combinom_logit(m, v, n), v), [(2, 7, 2.6, 0.6)]),
}

#: Distributions of a vector. A point holds the vector, and then the parameters.
VECTORS = {
    "multinom": Oracle(
        lambda a, b, p, q: choose(a + b, a) * p**a * q**b, [(2.0, 3.0, 0.3, 0.7), (0, 3, 0.0, 1.0)]
    ),
    "dirichlet": Oracle(dirichlet, [(0.2, 0.3, 0.5, 1.0, 0.4, 6.0)]),
    "dirmult": Oracle(
        lambda x, y, a, b: choose(x + y, x) * mp.beta(x + a, y + b) / mp.beta(a, b),
        [(2.0, 3.0, 0.3, 1.7), (0, 40, 1e9, 3e10)],
    ),
}

BESSEL = [
    (3.0, 2.0),
    (0.7, 0.0),
    (0.01, 1.3),
    (12.0, 0.5),
    (5.0, -1.0),
    (2.0, -2.6),
    (27.0, 3.3),
    (60.0, 2.5),
    (30.0, 45.2),
]

SPECIAL = {
    "erf": (mp.erf, [(0.0,), (0.7,)]),
    "erfc": (mp.erfc, [(0.7,), (20.0,)]),
    "erfcx": (lambda x: exp(x**2) * mp.erfc(x), [(-2.0,), (0.0,), (3.5,), (3.6,), (1e6,)]),
    "erfinv": (mp.erfinv, [(0.0,), (0.6,), (-0.999,)]),
    "erfcinv": (lambda x: mp.erfinv(1 - x), [(1.4,), (1e-8,)]),
    "logit": (lambda p: log(p / (1 - p)), [(0.3,), (1e-20,)]),
    "invlogit": (expit, [(0.0,), (1.3,), (-50.0,)]),
    "log_invlogit": (lambda x: -mp.log1p(exp(-x)), [(0.0,), (50.0,), (-800.0,)]),
    "log1p_exp": (lambda x: mp.log1p(exp(x)), [(0.0,), (-50.0,), (800.0,)]),
    "log1m_exp": (mp.extradps(30)(lambda x: log(1 - exp(x))), [(-1e-20,), (-0.5,), (-50.0,)]),
    "logspace_add": (lambda a, b: log(exp(a) + exp(b)), [(0.0, 0.0), (1.0, -2.0), (-900.0, -899.0)]),
    "logspace_sub": (
        mp.extradps(30)(lambda a, b: log(exp(a) - exp(b))),
        [(0, -1e-20), (1.0, -2.0), (900.0, 899.0)],
    ),
    "xlogy": (lambda x, y: x * log(y), [(0.0, 2.0), (1.5, 0.3)]),
    "xlog1py": (lambda x, y: x * mp.log1p(y), [(0.0, 2.0), (1.5, -1e-20)]),
    "squeeze": (lambda u: (u - 0.5) * (1 - mp.mpf(2) ** -52) + 0.5, [(0.0,), (0.3,)]),
    "exprel": (lambda x: mp.expm1(x) / x if x else mp.mpf(1), [(0.0,), (0.99,), (-1.01,), (30.0,)]),
    "lambertw": (
        lambda x, k: mp.lambertw(x, int(k)),
        [(0.0, 0), (-0.3678, 0), (-0.2, 0), (2.5, 0), (1e90, 0), (-0.3678, -1), (-0.1, -1), (-1e-80, -1)],
    ),
    "boxcox": (lambda x, k: mp.powm1(x, k) / k if k else log(x), [(2.5, 0.0), (0.3, 1.7)]),
    "gamma": (gamma, [(0.3,), (12.5,), (-2.4,)]),
    "lgamma": (lambda x: log(abs(gamma(x))), [(0.3,), (12.5,), (-2.4,), (1e10,)]),
    "digamma": (mp.digamma, [(1e-5,), (2.0,), (40.0,), (-7.3,)]),
    "polygamma": (lambda n, x: mp.polygamma(int(n), x), [(1, 0.4), (5, 30.0), (2, -1.3), (150, 40.0)]),
    "factorial": (mp.factorial, [(0.0,), (4.5,)]),
    "lfactorial": (lambda x: mp.loggamma(x + 1), [(0.5,), (200.0,)]),
    "beta": (mp.beta, [(1.5, 1.5), (0.2, 40.0), (-1.5, 2.2), (-0.3, -2.4)]),
    "log_abs_beta": (lambda a, b: log(abs(mp.beta(a, b))), [(-1.5, 3.2), (300.0, -295.5), (1e15, -0.5)]),
    "lbeta": (lambda a, b: log(mp.beta(a, b)), [(2.0, 2.0), (0.2, 40.0), (1e15, 2.5), (1e9, 3e9)]),
    "choose": (choose, [(7.0, 2.0), (4.5, 4.9), (-2.5, 3), (3.0, -1.5), (3.0, 5.5)]),
    "comb": (choose, [(7.0, 2.0)]),
    "lchoose": (lambda n, k: log(choose(n, k)), [(6.0, 3.0), (1e15, 2.0), (100.0, 97.5)]),
    "besselI": (mp.besseli, [*BESSEL, (0.0, 0), (0.0, 1), (-2.0, 3)]),
    "besselJ": (mp.besselj, [*BESSEL, (0.0, 0), (0.0, 2), (-7.0, 1), (1e8, 1)]),
    "besselK": (mp.besselk, [(3.0, 2.1), (1e-8, 0.3), (12.0, 0.5), (2.0, -2.6), (300.0, 3.3), (30.0, 45.2)]),
    "besselY": (mp.bessely, [(3.0, 2.1), (1e-8, 0.3), (12.0, 0.5), (2.0, -2.6), (60.0, 2.5), (30.0, 45.2)]),
    "besselI_scaled": (lambda x, v: mp.besseli(v, x) * exp(-x), [(3.0, 0.4), (1e6, 1.0)]),
    "besselK_scaled": (lambda x, v: mp.besselk(v, x) * exp(x), [(3.0, 0.4), (1e6, 1.2)]),
    "matern": (matern, [(0.7, 1.3, 0.8), (0, 1.3, 0.8), (2.0, 0.5, 2.5), (1, 1.0, 200.3)]),
    "norm2SHASHo": (
        lambda x, m, s, v, t: m + s * mp.sinh((mp.asinh(x) + v) / t),
        [(0.5, -0.3, 1.4, 0.6, 0.8)],
    ),
    "compois_calc_logZ": (
        lambda x, v: log(compois_z(x, v)),
        [(0.5, 1.0), (-0.5, 0.01), (6.0, 1.2), (40.0, 12.0)],
    ),
    "compois_calc_loglambda": (compois_log_rate, [(-8.0, 2.0), (2.0, 3.0)]),
    "combinom_calc_logZ": (lambda z, v, n: log(combinom_z(z, v, n)), [(0.3, 1.6, 7), (-50.0, 0.5, 3)]),
    "combinom_calc_logitp": (combinom_logit, [(6.9, 1.6, 7)]),
}

for name in "IJKY":
    function, points = SPECIAL[f"bessel{name}"]
    SPECIAL[f"bessel{name}"] = (lambda x, nu, f=function: f(nu, x).real, points)

# The same by function. The multinomial's formula is also held where its probabilities do not sum to 1.
DENSITIES = {f"d{name}": (oracle.density, oracle.points) for name, oracle in DISTRIBUTIONS.items()}
DENSITIES["dmultinom_unchecked"] = (VECTORS["multinom"].density, [(2.0, 3.0, 0.3, 0.8), (0, 3, 0.0, 1.0)])
TAILS = {
    f"p{name}": (oracle.tails or count_tails(oracle.density), oracle.tail_points)
    for name, oracle in DISTRIBUTIONS.items()
    if oracle.tail_points
}
QUANTILES = {
    f"q{name}": oracle.quantile_points for name, oracle in DISTRIBUTIONS.items() if oracle.quantile_points
}
