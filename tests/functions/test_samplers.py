"""Draws against the densities, which are themselves held against mpmath."""

import numpy as np
import pytest
from function_oracles import DENSITIES, DISTRIBUTIONS
from scipy import integrate, stats

import tmbpy as tmb
from tmbpy.functions.table import ENTRIES, Kind, Support

COUNT = 20_000
HARDER = [
    ("pois", (40,)),
    ("pois", (5000,)),
    ("binom", (1000, 0.03)),
    ("binom_robust", (60, 2)),
    ("nbinom2", (3, 3)),
    ("nbinom_robust", (1, -40)),
    ("compois", (0.01, 0.05)),
    ("compois", (500, 0.3)),
    ("compois", (7, 40)),
    ("combinom", (9, 0.1, -0.3)),
    ("gamma", (0.05, 2)),
    ("gamma", (1e18, 1)),
    ("lgamma", (0.001, 2)),
    ("beta", (0.3, 0.6)),
    ("t", (np.inf,)),
    ("sn", (-3,)),
    ("genextreme", (0,)),
    ("genpareto", (-1.5,)),
    ("invgauss", (0.02,)),
    ("wrapcauchy", (0.95,)),
    ("vonmises", (0,)),
    ("vonmises", (0.9,)),
    ("vonmises", (300,)),
]
SAMPLERS = [entry.family for entry in ENTRIES.values() if entry.kind is Kind.sampler]


def call(entry, *point):
    return ENTRIES[entry]([np.asarray(x, float) for x in np.broadcast_arrays(*point)], False, True, 5)


@pytest.mark.parametrize(
    ("name", "parameters"), [(name, DENSITIES["d" + name][1][0][1:]) for name in SAMPLERS] + HARDER
)
def test_draws_follow_the_density(name, parameters):
    draws = call("r" + name, np.full(COUNT, parameters[0]), *parameters[1:])
    edges = np.unique(np.quantile(draws, np.linspace(0.002, 0.998, 40), method="lower"))
    if "p" + name in ENTRIES:
        below = call("p" + name, edges, *parameters)
    elif ENTRIES["d" + name].support is Support.counts:
        below = np.cumsum(call("d" + name, np.arange(edges[-1] + 1), *parameters))[edges.astype(int)]
    else:
        _, end = DISTRIBUTIONS[name].ends or (None, np.inf)
        areas = [
            integrate.quad(lambda x: call("d" + name, [x], *parameters)[0], edge, end)[0] for edge in edges
        ]
        below = 1 - np.array(areas)
    observed = np.bincount(np.searchsorted(edges, draws), minlength=len(edges) + 1)
    expected = COUNT * np.diff(below, prepend=0, append=1)
    possible = expected > 1e-6
    assert observed[~possible].sum() == 0
    assert stats.chisquare(observed[possible], expected[possible]).pvalue > 1e-4


@pytest.mark.parametrize("ends", [(40, 41), (-np.inf, -300), (0, np.inf), (-1e-6, 2e-6)])
def test_truncated_draws_far_out(ends):
    draws = call("rtruncnorm", np.full(2000, ends[0]), ends[1])
    assert stats.kstest(draws, stats.truncnorm(*ends).cdf).pvalue > 1e-4


def test_huge_counts_have_the_right_moments():
    for draws, mean, variance in [
        (tmb.rpois(1e14, n=COUNT, seed=1), 1e14, 1e14),
        (tmb.rbinom(1e14, 0.25, n=COUNT, seed=1), 0.25e14, 0.1875e14),
        (tmb.rcompois(1e12, 2, n=COUNT, seed=1), 1e12, 0.5e12),
    ]:
        assert stats.kstest((draws - mean) / np.sqrt(variance), "norm").pvalue > 1e-4


def test_dirichlet_multinomial_draws():
    alpha = np.array([0.5, 2, 4])
    counts, expected = tmb.rdirmult(9, alpha, n=COUNT, seed=1), stats.dirichlet_multinomial(alpha, 9)
    assert tmb.ddirmult(counts[:20], alpha) == pytest.approx(expected.pmf(counts[:20]))
    assert np.cov(counts.T) == pytest.approx(expected.cov(), abs=0.15)


def test_multinomial_and_dirichlet_draws():
    prob, alpha = np.array([0.2, 0, 0.5, 0.3]), np.array([0.4, 2, 5])
    counts = tmb.rmultinom(30, prob, n=COUNT, seed=1)
    assert (counts.sum(axis=1) == 30).all()
    assert counts.mean(axis=0) == pytest.approx(30 * prob, rel=0.01)
    assert np.cov(counts.T) == pytest.approx(stats.multinomial.cov(30, prob), rel=0.08, abs=1e-9)
    shares = tmb.rdirichlet(alpha, n=COUNT, seed=1)
    assert shares.sum(axis=1) == pytest.approx(1)
    for share, a in zip(shares.T, alpha, strict=True):
        assert stats.kstest(share, stats.beta(a, alpha.sum() - a).cdf).pvalue > 1e-4
    assert np.isnan(tmb.rmultinom(3, [0.5, 0.6])).all()
    assert np.isnan(tmb.rdirichlet([1, -1])).all()


def test_the_stream_is_xoshiro256_plus_plus():
    mask, seed, state, expected = 2**64 - 1, 5, [], []
    for _ in range(4):
        word = seed = (seed + 0x9E3779B97F4A7C15) & mask
        for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)]:
            word = (word ^ word >> shift) * factor & mask
        state.append(word)
    a, b, c, d = state
    for _ in range(10):
        total = (a + d) & mask
        expected.append((((((total << 23 | total >> 41) + a) & mask) >> 12) + 0.5) / 2**52)
        a, b, c, d = a ^ d ^ b, b ^ c ^ a, (c ^ a ^ b << 17) & mask, ((d ^ b) << 45 | (d ^ b) >> 19) & mask
    assert list(call("runif", np.zeros(10), 1)) == expected


def test_seeds():
    assert (tmb.rnorm(n=3, seed=1) == tmb.rnorm(n=3, seed=1)).all()
    assert tmb.rnorm() != tmb.rnorm()
    generator = np.random.default_rng(1)
    assert tmb.rnorm(seed=generator) != tmb.rnorm(seed=generator)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("beta", (0.001, 0.002)),
        ("beta", (1e-300, 2)),
        ("beta", (50, 0.05)),
        ("gamma", (0.001, 1e20)),
        ("gamma", (2, 5e307)),
        ("gamma", (1e-5, 1 / 3)),
        ("lgamma", (1e-5, 3)),
        ("weibull", (0.001, 1e20)),
        ("lnorm", (0, 500)),
        ("fisk", (0.001,)),
        ("invgamma", (0.001,)),
        ("f", (0.002, 0.002)),
        ("t", (0.002,)),
        ("SHASHo", (1, 5, 0, 0.001)),
        ("tweedie", (1, 500, 1.999)),
        ("tweedie", (1, 500, 2)),
        ("betabinom", (9, 1e-300, 1e-300)),
        ("nbinom_robust", (0, 800)),
    ],
)
def test_draws_stay_inside_the_support(name, parameters):
    draws = call("r" + name, np.full(2000, parameters[0]), *parameters[1:])
    columns = [np.asarray(x, float) for x in np.broadcast_arrays(draws, *parameters)]
    assert np.isfinite(ENTRIES["d" + name](columns, True, True, 0)).all()


def test_vectors_stay_inside_the_support():
    alpha = np.array([0.001, 0.002, 0.001])
    assert np.isfinite(tmb.ddirichlet(tmb.rdirichlet(alpha, n=2000, seed=1), alpha, log=True)).all()
    prob = np.array([0.1, 0, 0.9 - 1e-7, 1e-300, 0])
    counts = tmb.rmultinom(1e12, prob, n=200, seed=1)
    assert (counts.sum(axis=1) == 1e12).all()
    assert np.isfinite(tmb.dmultinom(counts, prob, log=True)).all()
