"""Each family's functions against each other, and the families that glmmTMB lacks against SciPy."""

import pickle

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from formula_cases import simulated
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

import tmbpy as tmb
from tmbpy.regression.families.builtin import FAMILIES
from tmbpy.regression.families.links import LINKS, mean_as
from tmbpy.regression.model.likelihood import plain_mean

SHAPES = {"df": 9.0, "power": 1.4, "alpha": -3.0, "size": 3.0, "lower": -1.5, "upper": 0.5, "nu": 0.2}
SHAPES |= {"a|b": -1.0, "b|c": -0.5, "c|d": 1.0}


class Distribution:
    def __init__(self, name, mu=None, dispersion=2.5, link=None):
        self.family = family = FAMILIES[name].of(list("abcd")) if name == "ordinal" else FAMILIES[name]
        self.link = link or family.link
        self.eta = LINKS[self.link].of_mean(mu or (0.3 if family.link == "logit" else 1.7))
        self.rest = [6.0] * family.has_trials + [dispersion] * bool(family.dispersion)
        self.rest += [SHAPES[shape] for shape in family.shapes]

    def given(self, size=1):
        return plain_mean(self.family.mean_form, self.link, np.full(size, self.eta)), *self.rest

    def density(self, y):
        y = np.atleast_1d(y) * 1.0
        mean = mean_as(self.family.mean_form, self.link, np.full(y.size, self.eta))
        with np.errstate(all="ignore"):
            return np.nan_to_num(np.exp(self.family.log_density(y, mean, *self.rest)))

    def expected(self, function, up_to=np.inf):
        family, (lower, upper) = self.family, self.family.domain.ends
        if family.domain.is_discrete:
            y = np.arange(lower, min(up_to, len(family.levels) or (6 if family.has_trials else 3000)) + 1)
            return function(y) @ self.density(y)
        atoms = [end for end in (0.0, 1.0) if end in (lower, upper) and end <= up_to]
        ends = -np.inf if lower < 0 else 0, min(up_to, 1 if upper <= 1 else np.inf)
        inside = integrate.tanhsinh(
            lambda y: function(y) * self.density(y.ravel()).reshape(y.shape), *ends, rtol=1e-9
        )
        return inside.integral + sum(function(y) * self.density(y)[0] for y in atoms)


CASES = [
    *((name, {}) for name in FAMILIES),
    ("genpois", {"mu": 30.0, "dispersion": 0.5}),
    ("compois", {"mu": 400.0, "dispersion": 0.2}),
    ("bell", {"mu": 900.0}),
    ("truncated_compois", {"mu": 1e-6}),
    ("truncated_nbinom1", {"mu": 1e-30}),
    ("xbetax", {"mu": 0.1, "dispersion": 60.0}),
    ("ordbeta", {"link": "probit"}),
    ("ordinal", {"link": "cloglog"}),
]


@pytest.mark.parametrize(("name", "where"), CASES, ids=str)
def test_moments_and_distribution_functions_are_those_of_the_density(name, where):
    each = Distribution(name, **where)
    family, given = each.family, each.given()
    mean = family.mean(*given) if family.mean else given[0] * (6 if family.has_trials else 1)
    assert each.expected(np.ones_like) == pytest.approx(1, abs=1e-6)
    assert_allclose(mean, each.expected(lambda y: y), rtol=2e-6)
    assert_allclose(family.variance(*given), each.expected(lambda y: (y - mean.item()) ** 2), rtol=1e-5)
    y = np.round(mean) if family.domain.is_discrete else mean
    assert_allclose(family.probability_up_to(y, *given), each.expected(np.ones_like, y.item()), rtol=2e-6)
    assert family.probability_up_to(np.array([-1e9]), *given) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(("name", "where"), CASES, ids=str)
def test_draws_follow_the_distribution_function(name, where):
    each, rng = Distribution(name, **where), np.random.default_rng(1)
    family, y = each.family, each.family.draws(rng, *each.given(1500))
    assert family.domain.holds(y).all()
    y, places = np.unique(y, return_inverse=True)
    before = y - 1 if family.domain.is_discrete else np.nextafter(y, -np.inf)
    below, up_to = (family.probability_up_to(x, *each.given(y.size))[places] for x in (before, y))
    assert stats.kstest(rng.uniform(below, np.maximum(below, up_to)), "uniform").pvalue > 1e-3


@pytest.mark.parametrize("y", [0, 1, 2, 7, 40, 300, 1500])
def test_the_bell_density_has_bells_numbers(y):
    theta = mp.lambertw(50)
    expected = y * mp.log(theta) + 1 - mp.exp(theta) + mp.log(mp.bell(y) / mp.factorial(y))
    assert FAMILIES["bell"].log_density(np.array([y]), np.log(50)) == pytest.approx(
        float(expected), rel=1e-11
    )


@pytest.mark.parametrize("y", [0, 1e-4, 0.3, 0.98, 1])
@pytest.mark.parametrize(("mu", "precision", "nu"), [(0.3, 0.6, 0.5), (0.6, 8, 0.1), (0.8, 40, 1.0)])
def test_the_extended_beta_is_its_integral(y, mu, precision, nu):
    beta = stats.beta(mu * precision, (1 - mu) * precision)

    def given(u):
        z = (y + u) / (1 + 2 * u)
        return {0: beta.cdf, 1: beta.sf}.get(y, lambda z: beta.pdf(z) / (1 + 2 * u))(z) * np.exp(-u / nu) / nu

    ours = FAMILIES["xbetax"].log_density(np.array([y]), special.logit([mu]), precision, nu)
    assert ours == pytest.approx(np.log(integrate.tanhsinh(given, 0, np.inf, rtol=1e-10).integral), abs=1e-5)


def test_a_family_of_counts_needs_only_its_density():
    family = tmb.Family(lambda y, mu, size: stats.nbinom.logpmf(y, size, size / (size + mu)), "log", "counts")
    mu, y = np.array([0.1, 3, 80, 5000]), np.array([0.0, 9, 2, 7000])
    assert_allclose(family.probability_up_to(y, mu, 2.0), stats.nbinom.cdf(y, 2, 2 / (2 + mu)), rtol=1e-10)
    expected = stats.nbinom.ppf(np.random.default_rng(1).random(4), 2, 2 / (2 + mu))
    assert_allclose(family.draws(np.random.default_rng(1), mu, 2.0), expected)


def maximum(loglik, start):
    found = optimize.minimize(lambda p: -loglik(p), start, method="BFGS", jac="3-point", tol=1e-7)
    return found.x, -found.fun


@pytest.mark.parametrize("link", ["log", "1/mu^2"])
def test_the_inverse_gaussian_is_scipys(link):
    data = simulated()
    fit = tmb.glmm("positive ~ c", data, "inverse.gaussian", link=link)
    means = data.groupby("c")["positive"].transform("mean")
    phi = np.mean(1 / data["positive"] - 1 / means)
    assert_allclose(fit.predict(), means, rtol=1e-5)
    assert fit.dispersion == pytest.approx(phi, rel=1e-5)
    assert fit.loglik == pytest.approx(stats.invgauss.logpdf(data["positive"], means * phi, 0, 1 / phi).sum())


def test_the_extended_beta_fits_its_density():
    data = simulated()[:150]
    fit = tmb.glmm("cover ~ x", data, "xbetax")
    y, x = data["cover"].to_numpy(), data["x"].to_numpy()
    density = FAMILIES["xbetax"].log_density
    best, loglik = maximum(lambda p: density(y, p[0] + p[1] * x, *np.exp(p[2:])).sum(), [0, 0, 2, -1])
    assert fit.loglik == pytest.approx(loglik, abs=1e-6)
    assert_allclose(fit.family_parameters["estimate"], np.exp(best[2:]), rtol=1e-3)
    assert_allclose(fit.predict(data[:3], se=True)["estimate"], fit.predict()[:3])


def test_a_slant_is_found_on_either_side():
    data = simulated()
    right, left = (tmb.glmm(f"I({sign}skewed) ~ x + (1 | g)", data, "skewnormal") for sign in "+-")
    assert left.converged and left.loglik == pytest.approx(right.loglik, abs=1e-6)
    assert_allclose(left.family_parameters.iloc[1] * [-1, 1], right.family_parameters.iloc[1], rtol=1e-3)


def rated():
    data = simulated()
    levels = ["poor", "fair", "good", "best"]
    return data.assign(rating=pd.cut(data["heavy"], [-np.inf, -0.5, 0.3, 1.2, np.inf], labels=levels))


@pytest.mark.parametrize(
    ("link", "latent"), [("logit", stats.logistic), ("probit", stats.norm), ("cloglog", stats.gumbel_l)]
)
def test_ordinal_is_the_cumulative_link_model(link, latent):
    data = rated()
    fit = tmb.glmm("rating ~ x + c", data, "ordinal", link=link, weights="w")
    X, k = np.c_[data["x"], data["c"] == "yes"], data["rating"].cat.codes.to_numpy()

    def shares(p):
        return np.diff(latent.cdf(np.r_[-np.inf, p[2:], np.inf] - (X @ p[:2])[:, None]))

    best, loglik = maximum(lambda p: data["w"] @ np.log(shares(p)[np.arange(k.size), k]), [0.5, 0, -1, 0, 1])
    assert list(fit.coef.index) == ["x", "cyes"]
    assert list(fit.family_parameters.index) == ["poor|fair", "fair|good", "good|best"]
    assert fit.loglik == pytest.approx(loglik, abs=1e-6)
    assert_allclose(np.r_[fit.coef["estimate"], fit.family_parameters["estimate"]], best, atol=1e-4)
    assert_allclose(fit.predict(data, "probs"), shares(best), atol=1e-4)
    assert_allclose(fit.predict(), shares(best) @ [1, 2, 3, 4], atol=1e-4)


def test_two_categories_are_the_binomial_model(tmp_path):
    data = simulated().assign(year=lambda table: 2000 + table["x"])
    binomial = tmb.glmm("binary ~ year + (1 | g)", data, "binomial")
    tmb.save(tmp_path / "fit.tmbfit", tmb.glmm("binary ~ year + (1 | g)", data, "ordinal"))
    fit = pickle.loads(pickle.dumps(tmb.load(tmp_path / "fit.tmbfit")))
    assert fit.converged and fit.loglik == pytest.approx(binomial.loglik, abs=1e-6)
    assert_allclose(fit.family_parameters.iloc[0] * [-1, 1], binomial.coef.iloc[0, :2], rtol=1e-3)
    ones = fit.predict(data[:3], "probs", se=True).xs("1", axis=1, level=1)
    assert_allclose(ones, binomial.predict(data[:3], se=True), rtol=1e-3)
    ends = fit.confint("0|1", method="profile").iloc[0, 1:]
    assert_allclose(-ends[::-1], binomial.confint("(Intercept)", method="profile").iloc[0, 1:], rtol=1e-3)
    assert set(fit.simulate(seed=1)) == {1, 2}


def test_a_refit_tells_labels_from_ranks():
    data = rated().assign(rating=lambda table: table["rating"].cat.rename_categories([4, 3, 2, 1]))
    fit = tmb.glmm("rating ~ x", data, "ordinal")
    assert_allclose(fit.refit(data["rating"]).coef, fit.coef)
    with pytest.raises(ValueError, match="the labels of the categories or their ranks"):
        fit.refit(data["rating"].to_numpy(dtype=float))


def test_a_level_with_only_the_lowest_rating_is_separated():
    data = rated()
    data.loc[data["c"] == "no", "rating"] = "poor"
    with pytest.warns(tmb.GlmmWarning, match=r"Separation.*the thresholds → \+inf and cyes → \+inf"):
        tmb.glmm("rating ~ x + c", data, "ordinal")


@pytest.mark.parametrize(
    ("formula", "family", "options", "cause"),
    [
        ("a ~ x", "ordinal", {}, "a is text, which does not say in what order"),
        ("rating ~ 0 + c", "ordinal", {}, "thresholds for an intercept"),
        ("rating ~ I(0 * x + 1)", "ordinal", {}, r"follows from \(Intercept\)"),
        ("rating ~ x", "ordinal", {"zi": "~1"}, "takes no zi="),
        ("rating ~ x", "ordinal", {"link": "log"}, "The links of the ordinal family are logit, probit"),
        ("I(0 * x) ~ x", "ordinal", {}, "must have 2 to 500 levels, not 1"),
        ("positive ~ x", "ordbeta", {}, "positive must be from 0 to 1"),
        ("binary ~ x", "xbetax", {}, "always 0 or 1"),
    ],
)
def test_a_response_that_does_not_suit_its_family_is_refused(formula, family, options, cause):
    with pytest.raises(ValueError, match=cause):
        tmb.glmm(formula, rated(), family, **options)
