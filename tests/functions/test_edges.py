"""The ends of the supports, invalid parameters, and inputs on which the obvious formula fails."""

from itertools import product

import function_oracles
import numpy as np
import pytest
from function_oracles import DENSITIES, QUANTILES, SPECIAL, TAILS
from function_probe import partials
from numpy import inf, nan
from scipy import integrate

import tmbpy as tmb
from tmbpy.functions.table import ENTRIES, Kind, Support, ends, numbers

EXAMPLES = {name: row[1][0] for name, row in (DENSITIES | TAILS | SPECIAL).items()}
EXAMPLES |= {name: points[0] for name, points in QUANTILES.items()}
EXAMPLES |= {"r" + name[1:]: EXAMPLES[name][1:] for name in DENSITIES}
DISTRIBUTIONS = [name for name, entry in ENTRIES.items() if entry.kind is Kind.density]

POSITIVE = ["sd", "sdlog", "scale", "rate", "df", "df1", "df2", "sigma", "tau", "shape", "shape1", "shape2"]
INVALID = {name: [-0.5, -1.5] for name in [*POSITIVE, "lam", "size", "mode", "phi", "kappa", "var"]}
INVALID |= {"prob": [-0.1, 1.1], "zip": [-0.1, 1.1], "p": [-0.1, 2.1], "max": [-5.0]}


def call(entry, point, log=False, lower_tail=True):
    columns = [np.atleast_1d(np.asarray(value, float)) for value in np.broadcast_arrays(*point)]
    return ENTRIES[entry](columns, log, lower_tail, 1)


def arguments_of(name):
    return [number.name for number in numbers(ENTRIES[name])]


def replaced(point, position, value):
    return (*point[:position], value, *point[position + 1 :])


@pytest.mark.parametrize(
    ("name", "point", "by", "expected"),
    [
        ("logspace_add", (0, 0), 1, [np.log(2), 0.5, 0.25, 0]),
        ("logspace_add", (-inf, 1), 1, [1, 1, 0, 0]),
        ("logspace_add", (-inf, 1), 0, [1, 0, 0, 0]),
        ("logspace_add", (-inf, -inf), 0, [-inf]),
        ("logspace_add", (inf, inf), 0, [inf]),
        ("logspace_add", (inf, -inf), 0, [inf]),
        ("logspace_sub", (0, -1e-20), 1, [-46.05170186]),
        ("dpois", (0, 0), 1, [0, -1, 0, 0]),
        ("dpois", (1, 0), 1, [-inf]),
        ("dbinom", (0, 5, 0), 2, [0, -5, -5, -10]),
        ("dbinom", (5, 5, 1), 2, [0, 5, -5, 10]),
        ("ppois", (0, 0), 1, [0, -1, 0, 0]),
        ("pnorm", (-40, 0, 1), 0, [-804.6084420, 40.02496885]),
        ("dnbinom2", (3, 2, 2 + 4e-15), 2, [-1.712317928, -0.25]),
        ("dnbinom2", (3, 2, 2), 2, [-1.712317928, -0.25]),
        ("dnbinom_robust", (3, np.log(2), np.log(4e-15)), 1, [-1.712317928, 1, -2, -2]),
        ("dnbinom_robust", (3, np.log(2), -inf), 1, [-1.712317928, 1, -2, -2]),
        ("dnbinom_logit", (3, 1e15, np.log(5e14)), 2, [-1.712317928, -1, -2, 2]),
        ("dtweedie", (1, 1, 1, 1.5), 2, [-1.028615220]),
        # The saddlepoint form -½ log(2π φ y^p) is exact in the limit.
        ("dtweedie", (1, 1, 1e-12, 1.5), 2, [12.89657202, -0.5e12, 0.5e24, -1e36]),
        ("besselJ", (3, 2), 1, [0.4860912606, -0.08370636653]),
    ],
)
def test_known_values(name, point, by, expected):
    found = partials(name, point, active=[by], log=True)
    assert [found[(by,) * order] for order in range(len(expected))] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("name", "point", "expected"),
    [
        ("dpois", (1, 0.0), [0, 1, -2, 3]),  # λ exp(-λ)
        ("dbinom", (1, 3, 0.0), [0, 3, -12, 18]),  # 3 p (1 - p)²
        ("dbinom", (1, 3, 1.0), [0, 0, 6, 18]),
    ],
)
def test_a_probability_of_zero_keeps_its_slope(name, point, expected):
    assert list(partials(name, point).values()) == pytest.approx(expected)


def test_an_infinite_cut_point_has_no_slope():
    for name, (q, probability) in product(["pnorm", "plogis"], [(-inf, 0), (inf, 1)]):
        found = partials(name, (q, 0.3, 1.2))
        assert found.pop(()) == probability
        assert not any(found.values())


@pytest.mark.parametrize("name", ENTRIES)
def test_nan_in_any_argument_gives_nan(name):
    example = EXAMPLES[name]
    assert np.isfinite(call(name, example)).all()
    for point in [example, replaced(example, 0, 0)] if name[0] == "d" else [example]:
        for position in range(len(point)):
            assert np.isnan(call(name, replaced(point, position, nan), log=True)).all(), position


@pytest.mark.parametrize("name", [name for name in ENTRIES if INVALID.keys() & arguments_of(name)])
def test_invalid_parameters_give_nan(name):
    example = EXAMPLES[name]
    for position, argument in enumerate(arguments_of(name)):
        for value in INVALID.get(argument, []):
            assert np.isnan(call(name, replaced(example, position, value))).all(), (argument, value)
            if name[0] == "d":
                assert np.isnan(call(name, replaced((0, *example[1:]), position, value))).all(), argument


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_the_support_holds_all_the_probability_and_reaches_no_further(name):
    support, parameters = ENTRIES[name].support, EXAMPLES[name][1:]

    def density(x):
        return call(name, (x, *parameters))

    low, high = parameters if support is Support.interval else ends(support)
    low, high = function_oracles.DISTRIBUTIONS[name[1:]].ends or (low, high)
    if support is Support.counts:
        total = density(np.arange(400)).sum()
    else:
        total = integrate.quad(lambda x: density(x)[0], low, high)[0]
        total += density(0)[0] if support is Support.zero_or_positive else 0
        x = np.array([-1.5, -0.5, 0.5, 1.5, 2.5])
        assert list(density(x) > 0) == list((low < x) & (x < high))
    assert total == pytest.approx(1)
    assert support is not Support.zero_or_positive or density(0) > 0


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_outside_the_support(name):
    whole_line = ENTRIES[name].support is Support.line
    parameters = EXAMPLES[name][1:]
    outside = [-inf, inf] if whole_line else [-inf, -2, -1.5, inf]
    assert (call(name, (outside, *parameters), log=True) == -inf).all()
    assert (call(name, (outside, *parameters)) == 0).all()
    if (cumulative := "p" + name[1:]) in ENTRIES:
        assert list(call(cumulative, (outside, *parameters))) == [x > 0 for x in outside]
        assert list(call(cumulative, (outside, *parameters), lower_tail=False)) == [x < 0 for x in outside]
    if (quantile := "q" + name[1:]) in ENTRIES:
        support = ENTRIES[name].support
        expected = list(parameters if support is Support.interval else ends(support))
        assert list(call(quantile, ([0, 1], *parameters))) == expected
        assert list(call(quantile, ([0, -inf], *parameters), log=True, lower_tail=False)) == expected


@pytest.mark.parametrize(
    ("name", "parameters", "certain"),
    [
        ("pois", (0,), 0),
        ("binom", (3, 0), 0),
        ("binom", (3, 1), 3),
        ("binom", (0, 1), 0),
        ("binom_robust", (3, -inf), 0),
        ("binom_robust", (3, inf), 3),
        ("nbinom", (2, 1), 0),
        ("nbinom2", (0, 0), 0),
        ("nbinom_robust", (-inf, -inf), 0),
        ("zipois", (2, 1), 0),
        ("zipois", (0, 0.3), 0),
        ("tweedie", (0, 1, 1.5), 0),
        ("compois", (0, 2), 0),
        ("compois2", (0, 2), 0),
        ("combinom2", (3, 3, 2), 3),
        ("combinom2", (0, 0, 2), 0),
    ],
)
def test_degenerate_distributions(name, parameters, certain):
    x = np.arange(5)
    assert call("d" + name, (x, *parameters)) == pytest.approx(1.0 * (x == certain), abs=1e-15)
    assert call("r" + name, parameters) == certain
    if "p" + name in ENTRIES:
        assert call("p" + name, (x, *parameters)) == pytest.approx(1.0 * (x >= certain), abs=1e-15)


def test_a_scale_or_shape_of_zero_is_a_point_mass():
    for name in ("norm", "logis", "cauchy"):
        assert call("r" + name, (2, 0)) == call("q" + name, (0.3, 2, 0)) == 2
    for name in ("gamma", "weibull"):
        assert call("r" + name, (2, 0)) == call("q" + name, (0.3, 2, 0)) == 0
    assert call("rgamma", (0, 2)) == 0
    assert list(call("rbeta", ([0, 2], [2, 0]))) == [0, 1]
    assert list(call("pnorm", ([1, 2, 3], 2, 0))) == [0, 1, 1]
    assert list(partials("pexp", (2, 0.0), active=[1]).values()) == pytest.approx([0, 2, -4, 8])


def test_densities_at_the_end_of_the_support():
    shapes = [0.5, 1, 2]
    assert tmb.dgamma(0, shapes, scale=2) == pytest.approx([inf, 0.5, 0])
    assert tmb.dweibull(0, shapes, 2) == pytest.approx([inf, 0.5, 0])
    assert tmb.dbeta(0, shapes, 3) == pytest.approx([inf, 3, 0])
    assert tmb.dbeta(1, 1e9, shapes) == pytest.approx([inf, 1e9, 0])
    assert tmb.df(0, [1, 2, 3], 5) == pytest.approx([inf, 1, 0])


def test_infinite_degrees_of_freedom():
    assert tmb.dt(1.3, inf) == pytest.approx(tmb.dnorm(1.3), rel=1e-14)
    assert tmb.pt(-1.3, inf) == pytest.approx(tmb.pnorm(-1.3), rel=1e-13)
    assert tmb.qt(0.1, inf) == pytest.approx(tmb.qnorm(0.1), rel=1e-13)
    assert tmb.pf(1.3, 4, inf) == pytest.approx(tmb.pgamma(1.3, 2, rate=2), rel=1e-13)


def test_logarithms_of_zero_and_infinity():
    ends = [-inf, 1.0, inf]
    for a, b in product(ends, ends):
        assert tmb.logspace_add(a, b) == pytest.approx(np.logaddexp(a, b))
    assert list(tmb.logspace_sub([1, -inf, 1], [1, -inf, -inf])) == [-inf, -inf, 1]
    assert np.isnan(tmb.logspace_sub(1, 2))


@pytest.mark.parametrize("name", ENTRIES)
def test_extreme_arguments_end_with_a_possible_value(name):
    extremes = [-inf, -1e300, -1, 0, 1e-300, 1e-9, 1, 1.5, 1e17, 1e300, inf]
    point = np.random.default_rng(0).choice(extremes, (ENTRIES[name].arity, 200))
    values = call(name, point)
    assert values.shape == (200,)
    if name in DENSITIES or name in TAILS:
        assert not (values < 0).any()
    if name in TAILS:
        assert not (values > 1).any()
