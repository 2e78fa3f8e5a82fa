"""Draws are held to their distributions by undoing them: the innovations must be independent and uniform."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats

import tmbpy as tmb

N = 600


def norm(x, mean=0, sd=1):
    return tmb.dnorm(x, mean, sd, log=True).sum()


@tmb.model
def forms(form, y, z, x, a, b, u):
    """The log-likelihood is in the order of the code, which is seldom that of dependence."""
    s = np.exp(b)
    mean = a * x + u
    tmb.report(mean=mean)
    prior = norm(u, 0, s)
    if form == "mean first":
        total = norm(y, mean, 0.5) + prior + norm(a, 0, 10) - 0.1 * b**2
    elif form == "backwards chain":
        total = norm(y, u) + norm(u[:-1], np.sin(u[1:]), s) + norm(u[-1])
    elif form == "triangular":
        total = norm(y, u) + norm(u, 0.5 * np.eye(len(u), k=-1) @ u, s)
    elif form == "walk":
        total = norm(y - u) + norm(np.diff(u), 0, s)
    elif form == "lagged data":
        total = norm(y[1:], 0.8 * y[:-1] + z[1:]) + norm(z, u) + prior
    elif form == "log":
        total = norm(np.log(y), mean) - np.log(y).sum() + prior
    elif form == "logit":
        total = norm(tmb.logit(y), mean) + prior
    elif form == "standardised":
        total = norm((y - a * x) / np.exp(u)) - u.sum() + prior
    elif form == "scipy":
        total = stats.norm.logpdf(y, mean, s).sum() + stats.poisson.logpmf(z, np.exp(u)).sum() + prior
    elif form == "scipy scale":
        total = stats.gamma.logpdf(y, 2, scale=np.exp(mean)).sum() + prior
    elif form == "gamma effect":
        total = (tmb.dgamma(np.exp(u), 3, rate=s, log=True) + u).sum() + norm(y, u)
    elif form == "centred effect":
        total = norm(u - a * x, 0, s) + norm(y, u)
    elif form == "missing":
        seen = np.isfinite(y)
        total = norm(y[seen], mean[seen]) + np.nansum(np.log(tmb.dnorm(z, u, 1))) + prior
    elif form == "counts":
        assert (z >= 0).all()
        total = tmb.dpois(z.astype(int), np.exp(u) * tmb.dnorm(x, 0, 3) * 20, log=True).sum() + prior
    elif form == "switched off":
        total = ((x > 0) * tmb.dnorm(y, mean, 1, log=True)).sum() + prior
    elif form == "own data":
        total = (z * u - np.exp(u)).sum() + norm(y, z) + prior
        if tmb.simulating():
            tmb.report(z=tmb.rpois(np.exp(u)))
    elif form == "own effect":
        total = norm(y, mean) - (0.5 * (u / s) ** 2 + b).sum()
        if tmb.simulating():
            tmb.report(u=tmb.rnorm(0, s, n=len(u)))
    elif form == "own both":
        total = -(0.5 * (y - mean) ** 2 + 0.5 * (u / s) ** 2 + b).sum()
        if tmb.simulating():
            tmb.report(u=tmb.rnorm(0, s, n=len(u)), y=tmb.rnorm(mean, 1))
    elif form == "own data first":
        total = (z * (u + 2) - np.exp(u + 2)).sum() + prior
        if tmb.simulating():
            tmb.report(z=tmb.rpois(np.exp(u + 2)), u=tmb.rnorm(0, s, n=len(u)))
    elif form == "prior with jacobian":
        total = norm(y, mean) + prior + tmb.dexp(s, 1, log=True) + b
    elif form == "prediction first":
        total = norm(a + x, y) + prior
    elif form == "prediction less data":
        total = norm(a + x - y) + prior
    elif form == "effect by hand":
        total = norm(y, mean) - (0.5 * (u / s) ** 2 + b).sum()
    elif form == "data by hand":
        total = norm(y, mean) + (z * a - np.exp(a)).sum() + prior
    elif form == "twice":
        total = norm(y, mean) + norm(y[3], 0, 1) + prior
    elif form == "sum to zero":
        total = norm(y, mean) + norm(u.sum()) + prior
    elif form == "circle":
        total = norm(y, u) + norm(u, np.roll(u, 1) / 2)
    elif form == "weighted":
        total = 2 * norm(y, mean) + prior
    elif form == "truncated":
        total = (tmb.dpois(z, np.exp(u), log=True) - np.log1p(-np.exp(-np.exp(u)))).sum() + prior
    elif form == "mixture":
        total = np.log(0.5 * tmb.dnorm(y, a, 1) + 0.5 * tmb.dnorm(y, -a, s)).sum() + prior
    elif form == "no jacobian":
        total = tmb.dgamma(np.exp(u), 3, rate=s, log=True).sum() + norm(y, u)
    elif form == "no inverse":
        total = norm(np.sin(y), mean) + prior
    elif form == "out of reach":
        total = norm(np.sqrt(y), mean) + prior
    elif form == "offset":
        total = norm(y - x, u) + prior
    elif form == "hurdle":
        total = tmb.dlnorm(y[y > 0], u[y > 0], 1, log=True).sum() + prior
    elif form == "sums":
        total = norm(y[::2] + y[1::2], a) + prior
    return -total


X = np.linspace(-1, 1, N)
A, S = 0.7, 0.6


def make(form, **changes):
    data = {"form": form, "y": np.full(N, 0.3), "z": np.ones(N), "x": X} | changes
    return tmb.make_adfun(forms, data, {"a": A, "b": np.log(S), "u": np.full(N, 0.1)}, random="u")


def jittered(distribution, counts):
    share = np.random.default_rng(0).uniform(size=len(counts))
    return special.ndtri(distribution.cdf(counts) - share * distribution.pmf(counts))


def assert_white(*innovations):
    """Each is a sample of independent standard normals, and independent of the others.

    The limits allow for the few hundred comparisons that this file makes.
    """
    size = min(map(len, innovations))
    for each in innovations:
        assert stats.kstest(each, "norm").pvalue > 1e-4
        assert abs(np.std(each) - 1) < 3.9 / np.sqrt(2 * len(each))
        assert abs(np.corrcoef(each[1:], each[:-1])[0, 1]) < 3.9 / np.sqrt(len(each))
    correlations = np.corrcoef([each[-size:] for each in innovations]) - np.eye(len(innovations))
    assert np.abs(correlations).max() < 3.9 / np.sqrt(size)


INNOVATIONS = {
    "mean first": lambda y, u, **_: [(y - A * X - u) / 0.5, u / S],
    "backwards chain": lambda y, u, **_: [y - u, (u[:-1] - np.sin(u[1:])) / S],
    "triangular": lambda y, u, **_: [y - u, (u[1:] - 0.5 * u[:-1]) / S],
    "walk": lambda y, u, **_: [y - u, np.diff(u) / S],
    "lagged data": lambda y, z, u, **_: [y[1:] - 0.8 * y[:-1] - z[1:], z - u, u / S],
    "log": lambda y, u, **_: [np.log(y) - A * X - u, u / S],
    "logit": lambda y, u, **_: [special.logit(y) - A * X - u, u / S],
    "standardised": lambda y, u, **_: [(y - A * X) / np.exp(u), u / S],
    "scipy": lambda y, z, u, **_: [(y - A * X - u) / S, jittered(stats.poisson(np.exp(u)), z), u / S],
    "scipy scale": lambda y, u, **_: [special.ndtri(stats.gamma.cdf(y / np.exp(A * X + u), 2)), u / S],
    "gamma effect": lambda y, u, **_: [special.ndtri(stats.gamma.cdf(np.exp(u) * S, 3)), y - u],
    "centred effect": lambda y, u, **_: [(u - A * X) / S, y - u],
    "counts": lambda z, u, **_: [jittered(stats.poisson(np.exp(u) * stats.norm.pdf(X, 0, 3) * 20), z), u / S],
    "own data": lambda y, z, u, **_: [jittered(stats.poisson(np.exp(u)), z), y - z, u / S],
    "own data first": lambda z, u, **_: [jittered(stats.poisson(np.exp(u + 2)), z), u / S],
    "prior with jacobian": lambda y, u, **_: [y - A * X - u, u / S],
    "own both": lambda y, u, **_: [y - A * X - u, u / S],
    "own effect": lambda y, u, **_: [y - A * X - u, u / S],
}


@pytest.mark.parametrize("form", INNOVATIONS)
def test_draws_follow_the_model(form):
    drawn = make(form).simulate(seed=1)
    assert_white(*INNOVATIONS[form](**drawn))
    assert_allclose(drawn["mean"], A * X + drawn["u"], atol=1e-14)
    assert "x" not in drawn


def test_what_has_no_density_stays():
    walk = make("walk")
    assert walk.simulate(seed=1)["u"][0] == walk.unpack()["u"][0]
    assert make("lagged data").simulate(seed=1)["y"][0] == 0.3
    y = make("switched off").simulate(seed=1)["y"]
    assert_array_equal(y == 0.3, X <= 0)


def test_missing_values_stay_missing():
    gaps = np.where(np.arange(N) % 7 == 0, np.nan, 1.0)
    drawn = make("missing", y=gaps, z=gaps).simulate(seed=1)
    y, z, u, seen = drawn["y"], drawn["z"], drawn["u"], gaps == 1
    assert_array_equal([np.isfinite(y), np.isfinite(z)], [seen, seen])
    assert_white((y - A * X - u)[seen], (z - u)[seen])


def test_seeds_reproduce_and_the_object_stays():
    obj = make("mean first")
    value, first = obj.fn(obj.par), obj.simulate(seed=5)
    assert_array_equal(first["y"], make("mean first").simulate(seed=5)["y"])
    assert not np.isin(first["y"], obj.simulate(seed=6)["y"]).any()
    assert obj.fn(obj.par) == value
    assert np.std(obj.simulate({"b": np.log(5)}, seed=1)["u"]) == pytest.approx(5, rel=0.1)


def test_whole_data_stay_whole_only_if_the_draws_are():
    whole = np.ones(N, int)
    assert make("counts", z=whole).simulate(seed=1)["z"].dtype == whole.dtype
    assert_array_equal(make("log", y=whole).simulate(seed=1)["y"], make("log").simulate(seed=1)["y"])


@pytest.mark.parametrize("form", ["effect by hand", "sum to zero", "circle", "no jacobian"])
def test_effects_can_be_held_at_their_mode(form):
    obj = make(form, y=5 * np.cos(np.arange(N)))
    drawn, mode = obj.simulate(seed=1, hold=True), obj.unpack()["u"]
    assert "u" not in drawn
    assert_white(drawn["y"] - mode - (0 if form in ("circle", "no jacobian") else A * X))


def test_the_caller_can_say_what_is_observed():
    drawn = make("offset").simulate(seed=1, observed="y")
    assert_white(drawn["y"] - X - drawn["u"])
    drawn = make("data by hand").simulate(seed=1, hold="z")
    assert_white(drawn["y"] - A * X - drawn["u"])
    with pytest.raises(KeyError, match="Did you mean 'y'"):
        make("offset").simulate(observed="yy")
    with pytest.raises(ValueError, match="u cannot be held"):
        make("own effect").simulate(hold=True)


REFUSALS = {
    "effect by hand": r"u\[\d+\] has a term in the objective that is not one of",
    "data by hand": "terms in z that are not among",
    "twice": r"y\[3\] is in the first argument of another density",
    "sum to zero": r"u\[\d+\] is in the first argument of another density",
    "circle": r"needs u\[\d+\] first, and the dependence goes round in a circle",
    "weighted": r"density of y\[0\] has the weight 2",
    "truncated": r"u\[0\] has a term .* truncation",
    "mixture": r"terms in y that are not among.*\n.*\n +total = np.log\(0.5",
    "no jacobian": r"lacks the Jacobian in u\[0\]",
    "no inverse": r"function of y\[0\] that has no known inverse",
    "out of reach": r"no value of y\[\d+\] gives",
    "offset": r"holds both y\[0\] and x\[0\]",
    "prediction first": r"x\[0\] is in the first argument of dnorm, but may be a covariate",
    "prediction less data": r"holds both x\[0\] and y\[0\]",
    "sums": r"y\[\d+\] has a density only in combination",
}


@pytest.mark.parametrize("form", REFUSALS)
def test_a_draw_that_cannot_be_worked_out_is_refused(form):
    with pytest.raises(tmb.ModelError, match=REFUSALS[form]):
        make(form).simulate(seed=1)


def test_data_that_steer_the_model_are_refused():
    with pytest.raises(tmb.ModelError, match=r"branches on y\[2\], and gives it no density"):
        make("hurdle", y=np.where(np.arange(N) == 2, 0.0, 1.0)).simulate(seed=1)
    with pytest.raises(tmb.ModelError, match=r"branches on y\[\d+\] .* another way"):
        tmb.make_adfun(vectors, {"form": "steered", "y": np.ones(50), "Q": None}, START).simulate(seed=1)


def test_a_refusal_points_to_the_density():
    with pytest.raises(tmb.ModelError, match=r"test_simulate.py\", line \d+\n +return tmb.dnorm"):
        make("twice").simulate()


SIGMA = np.array([[1, 0.6, 0.2], [0.6, 2, -0.5], [0.2, -0.5, 1]])
SHARES = np.array([0.2, 0.3, 0.5])
START = {"a": 0.5, "u": np.zeros((N, 3))}


@tmb.model
def vectors(form, y, Q, a, u):
    if form == "steered":
        return -norm(y[y > 0], a)
    total = tmb.dmvnorm(u, 0, SIGMA, log=True).sum()
    if form == "vector series":
        total = tmb.dmvnorm(u[1:] - a * u[:-1], 0, SIGMA, log=True).sum() + norm(u[0]) + norm(y, u)
    elif form == "random scale":
        total += tmb.dmvnorm(y, a, SIGMA, scale=np.exp(u), log=True).sum()
    elif form == "field":
        total = tmb.dgmrf(u.T, a, Q, log=True).sum() + tmb.dautoreg(y.T, u.T, a, log=True).sum()
    elif form == "separable":
        lattice = tmb.dseparable(
            lambda v: tmb.dautoreg(v, phi=a, log=True), lambda v: tmb.dmvnorm(v, 0, SIGMA, log=True)
        )
        total = lattice(u) + norm(y, u)
    elif form == "multinomial":
        total += tmb.dmultinom(y, special.softmax(u, axis=1), log=True).sum()
    elif form == "dirichlet":
        total += tmb.ddirichlet(y, 10 * a * SHARES, log=True).sum()
    elif form == "table":
        total += norm(y["height"], y["age"] + u[y["plot"], 0])
    elif form == "nested":
        for k, fleet in enumerate(y):
            total += norm(np.log(fleet["catch"]), np.log(fleet["effort"]) + u[fleet["year"], k])
    return -total


def draw_vectors(form, y, Q=None):
    return tmb.make_adfun(vectors, {"form": form, "y": y, "Q": Q}, START, random="u").simulate(seed=2)


def whitened(rows):
    return np.linalg.solve(np.linalg.cholesky(SIGMA), rows.T)


def ar_innovations(x):
    return (x[1:] - 0.5 * x[:-1]) / np.sqrt(0.75)


def test_multivariate_normals():
    y = np.zeros((N, 3))
    drawn = draw_vectors("vector series", y)
    assert_white(*whitened(drawn["u"][1:] - 0.5 * drawn["u"][:-1]), *(drawn["y"] - drawn["u"]).T)
    drawn = draw_vectors("random scale", y)
    assert_white(*whitened(drawn["u"]), *whitened((drawn["y"] - 0.5) / np.exp(drawn["u"])))
    assert_white(*whitened(ar_innovations(draw_vectors("separable", y)["u"])))

    root = sparse.diags_array([2.0, -1.5], offsets=[0, 1], shape=(N, N))
    drawn = draw_vectors("field", y, root.T @ root)
    assert_white(*(root @ (drawn["u"] - 0.5)).T, *ar_innovations(drawn["y"] - drawn["u"]).T)
    differences = sparse.diags_array([1.0, -1.0], offsets=[0, 1], shape=(N - 1, N))
    with pytest.raises(tmb.ModelError):
        draw_vectors("field", y, differences.T @ differences)


def test_counts_and_shares_by_category():
    counts = np.outer(np.arange(N) % 9 + 1, [1, 2, 0])
    drawn = draw_vectors("multinomial", counts)
    assert_array_equal(drawn["y"].sum(axis=1), counts.sum(axis=1))
    third = stats.binom(counts.sum(axis=1), special.softmax(drawn["u"], axis=1)[:, 2])
    assert_white(jittered(third, drawn["y"][:, 2]))
    shares = draw_vectors("dirichlet", np.tile(SHARES, (N, 1)))["y"]
    assert_white(special.ndtri(stats.beta.cdf(shares[:, 1], 1.5, 3.5)))


def test_data_within_lists_and_dicts():
    years = np.arange(N)[::-1]
    fleets = [{"catch": np.ones(N), "effort": X + 2, "year": years} for _ in range(2)]
    drawn = draw_vectors("nested", fleets)
    assert_white(
        *(np.log(each["catch"] / (X + 2)) - drawn["u"][years, k] for k, each in enumerate(drawn["y"]))
    )
    assert_array_equal(drawn["y"][1]["effort"], X + 2)


@pytest.mark.parametrize("text", [{}, {"name": "oak"}])
def test_a_column_of_a_table(text):
    table = pd.DataFrame({"plot": np.arange(N), "height": 1, "age": X} | text)
    obj = tmb.make_adfun(vectors, {"form": "table", "y": table, "Q": None}, START, random="u")
    drawn = obj.simulate(seed=1)
    assert_white(np.asarray(drawn["y"]["height"] - X - drawn["u"][:, 0]))
    assert_array_equal(drawn["y"]["plot"], table["plot"])
    assert drawn["y"].get("name") is None
    assert obj.with_data(y=drawn["y"]).fn() == obj.with_data(y=table.assign(height=drawn["y"]["height"])).fn()


@tmb.model
def one_count(y, b, u):
    return -tmb.dnorm(u, 0, 1, log=True) - tmb.dpois(y, np.exp(b + u), log=True)


def test_single_numbers():
    obj = tmb.make_adfun(one_count, {"y": 3}, {"b": 1.0, "u": 0.0}, random="u")
    u, y = np.array([[each["u"], each["y"]] for each in (obj.simulate(seed=k) for k in range(300))]).T
    assert_white(u, jittered(stats.poisson(np.exp(1 + u)), y))
