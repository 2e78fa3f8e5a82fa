"""Every link starts well, and holds far into its tails."""

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import tmbpy as tmb
from tmbpy.regression.families.builtin import FAMILIES
from tmbpy.regression.families.family import SUPPORTS
from tmbpy.regression.families.links import LINKS, PROBABILITIES
from tmbpy.regression.model.likelihood import family_densities
from tmbpy.regression.model.response import Response

X = np.linspace(0, 1, 60)
WIGGLE = np.sin(np.arange(60) * 2.3)


def spoilt(y, value):
    return np.where(np.arange(60) == 55, value, y)


@pytest.mark.parametrize(
    ("link", "truth", "y"),
    [
        *(
            ("inverse", [1, 4], spoilt(1 / (1 + 4 * X) + 0.08 * WIGGLE, each))
            for each in (0.02, 1e-9, 0, -0.01)
        ),
        ("inverse", [-1e-3, -4e-3], spoilt(-1e3 / (1 + 4 * X) + 200 * WIGGLE, 1)),
        ("inverse", [-10, 20], 1 / (20 * X - 10) + 0.1 * WIGGLE),
        ("log", [0, -6], np.exp(-6 * X) + 0.1 * WIGGLE - 0.02),
        ("log", [0, -3], spoilt(np.exp(-3 * X) + 0.03 * WIGGLE, 1e-200)),
        ("sqrt", [1, -0.9], (1 - 0.9 * X) ** 2 + 0.2 * WIGGLE),
        ("logit", [-4, 10], special.expit(10 * X - 4) + 0.3 * WIGGLE),
    ],
)
def test_a_gaussian_fit_is_nonlinear_least_squares(link, truth, y):
    best = optimize.least_squares(
        lambda b: y - LINKS[link].mean(b[0] + b[1] * X), truth, x_scale="jac", gtol=1e-14
    )
    fit = tmb.glmm("y ~ x", {"y": y, "x": X}, link=link)
    assert fit.converged
    assert_allclose(fit.coef["estimate"], best.x, rtol=1e-3)


@pytest.mark.parametrize("link", ["inverse", "identity", "sqrt"])
@pytest.mark.parametrize("family", ["gamma", "poisson"])
def test_a_positive_mean_keeps_to_its_range(family, link):
    rng, truth = np.random.RandomState(4), np.array([1, 0]) * LINKS[link].of_mean(12.0)
    truth[1] = LINKS[link].of_mean(1.0) - truth[0]
    mean = LINKS[link].mean(truth[0] + truth[1] * X)
    y = rng.poisson(mean) if family == "poisson" else rng.gamma(0.3, mean / 0.3)

    def deviance(b):
        if (eta := b[0] + b[1] * X).min() <= 0:
            return np.inf
        mu = LINKS[link].mean(eta)
        return (mu - y * np.log(mu) if family == "poisson" else y / mu + np.log(mu)).sum()

    best = optimize.minimize(deviance, truth, method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-12})
    data = {"y": y, "x": X, "g": np.arange(60) % 6}
    fit, mixed = (tmb.glmm(f"y ~ x{term}", data, family, link=link) for term in ("", "+ (1 | g)"))
    assert fit.converged and mixed.converged and mixed.loglik > fit.loglik - 1e-6
    assert_allclose(fit.coef["estimate"], best.x, rtol=1e-3)


def test_a_start_keeps_a_probability_below_1_beside_an_offset():
    data = {"y": [1, 2, 40, 90], "n": [100] * 4, "o": [-4.0, -4.0, 0, 0]}
    fit = tmb.glmm("cbind(y, n - y) ~ offset(o)", data, "binomial", link="log")
    best = optimize.minimize_scalar(
        lambda b: -stats.binom.logpmf(data["y"], 100, np.exp(np.add(b, data["o"]))).sum(), bounds=(-2, 0)
    )
    assert fit.loglik == pytest.approx(-best.fun, abs=1e-6)


def log_tails(link, eta):
    """The logarithms of the mean and of 1 minus it."""
    if link == "log":
        return eta, None
    if link in ("cloglog", "loglog"):
        rate = mp.exp(eta if link == "cloglog" else -eta)
        return (mp.log(-mp.expm1(-rate)) if rate < 1e4 else 0, -rate)[:: 1 if link == "cloglog" else -1]
    cdf = {
        "logit": lambda x: 1 / (1 + mp.exp(-x)),
        "probit": mp.ncdf,
        "cauchit": lambda x: mp.acot(-x) / mp.pi % 1,
    }
    return mp.log(cdf[link](eta)), mp.log(cdf[link](-eta))


def exact(family, y, log_p, log_q):
    """With 5 trials, and a dispersion of 3."""
    p = mp.exp(log_p)
    if family == "truncated_poisson":
        return y * log_p - p - mp.loggamma(y + 1) - mp.log(-mp.expm1(-p))
    if family == "binomial":
        return mp.log(mp.binomial(5, y)) + y * log_p + (5 - y) * log_q
    a, b = 3 * p, 3 * mp.exp(log_q)
    if family == "beta":
        return (
            (a - 1) * mp.log(y)
            + (b - 1) * mp.log(1 - y)
            + mp.log(2 * a * b)
            - mp.loggamma(1 + a)
            - mp.loggamma(1 + b)
        )
    rising = mp.fprod([*(a + k for k in range(y)), *(b + k for k in range(5 - y))])
    return mp.log(mp.binomial(5, y) * rising / mp.rf(3, 5))


def density_model(family):
    log_density, form = family.log_density, family.mean_form

    @tmb.model
    def tail(y, given, link, log_dispersion, eta):
        predictors = {"cond": eta} if log_dispersion is None else {"cond": eta, "disp": log_dispersion}
        return -family_densities(log_density, form, link, y, given, predictors, []).sum()

    return tail


@pytest.mark.parametrize("name", ["binomial", "betabinomial", "beta", "truncated_poisson"])
def test_densities_and_their_derivatives_hold_in_the_tails(name):
    family = FAMILIES[name]
    model, responses = (
        density_model(family),
        {"beta": [0.3], "truncated_poisson": [1, 3]}.get(name, [0, 2, 5]),
    )
    for link in PROBABILITIES if family.link == "logit" else ["log"]:
        cases = [(y, eta) for y in responses for eta in (-700, -40, -5, *[5, 40, 700] * (link != "log"))]
        with mp.workdps(40):
            truth = np.array(
                [[float(d) for d in mp.diffs(lambda x: -exact(name, y, *log_tails(link, x)), eta, 3)]  # noqa: B023
                 if abs(eta) < 700 or "loglog" not in link or eta * (1 if link == "loglog" else -1) > 0
                 else [0 if y == (5 if eta > 0 else 0) else np.inf] * 4
                 for y, eta in cases]
            )  # fmt: skip
        (y, eta), truth = np.array(cases, dtype=float)[truth[:, 0] < np.inf].T, truth[truth[:, 0] < np.inf]
        y, given = Response(y, 0 * y + 5 if family.has_trials else None, y**0).as_data(family)
        data = {"y": y, "given": given, "link": link, "log_dispersion": family.dispersion and np.log(3)}
        joint = tmb.make_adfun(model, data, {"eta": eta})
        found = np.column_stack([joint.gr(eta), joint.he(eta).diagonal()])
        assert joint.fn(eta) == pytest.approx(truth[:, 0].sum(), rel=1e-9), link
        assert_allclose(found, truth[:, 1:3], rtol=1e-6, atol=1e-9, err_msg=link)


@pytest.mark.parametrize(
    ("family", "link"),
    [
        *((family, link) for family in ("binomial", "betabinomial") for link in PROBABILITIES[:4]),
        *(
            (family, "log")
            for family in FAMILIES
            if FAMILIES[family].link == "log" and FAMILIES[family].support != "positive"
            # Without their zeros, these stay spread out as the mean falls.
            if family not in ("truncated_nbinom1", "truncated_genpois")
        ),
    ],
)
def test_rows_that_are_certain_change_nothing(family, link):
    """A random effect brings in the third derivatives."""
    rng, g = np.random.RandomState(1), np.arange(60) % 6
    y = rng.binomial(20, special.expit(3 * X - 2 + (g - 2.5) / 2 + rng.normal(0, 0.8, 60)))
    y = y * rng.gamma(9, 1 / 9, 60) * (rng.uniform(size=60) < X + 0.5) if family == "tweedie" else y
    least = "truncated" in family
    far = [
        (end, sign * x)
        for x in (36, 300, 2000)
        for end, sign in [(least, -1), (20, 1)][: 1 + (link != "log")]
    ]
    near = {"y": y + least, "x": X, "g": g}
    both = {"y": np.r_[near["y"], [y for y, _ in far]], "x": np.r_[X, [x for _, x in far]]}
    formula = f"{'y' if link == 'log' else 'cbind(y, 20 - y)'} ~ x + (1 | g)"
    fit, expected = (
        tmb.glmm(formula, data, family, link=link)
        for data in (both | {"g": np.arange(len(both["y"])) % 6}, near)
    )
    assert fit.converged and fit.loglik == pytest.approx(expected.loglik, abs=1e-6)
    assert_allclose(fit.coef.iloc[:, :2], expected.coef.iloc[:, :2], rtol=1e-3)
    assert np.isfinite([fit.residuals(), fit.residuals("pearson"), fit.predict()]).all()
    assert SUPPORTS[FAMILIES[family].support].holds(fit.simulate(3, seed=1)).all()


@pytest.mark.parametrize("family", ["beta", "unit_gamma", "gamma"])
def test_draws_that_round_to_an_end_stay_in_the_support(family):
    rng = np.random.RandomState(3)
    y = (
        rng.gamma(0.01, 1, 60).clip(1e-300)
        if family == "gamma"
        else rng.beta(1, 0.03, 60).clip(max=1 - 1e-15)
    )
    draws = tmb.glmm("y ~ x", {"y": y, "x": X}, family).simulate(100, seed=1)
    assert SUPPORTS[FAMILIES[family].support].holds(draws).all()
    assert tmb.glmm("y ~ x", {"y": draws[0], "x": X}, family).converged


def test_random_effects_start_clear_of_the_edge_of_a_link():
    rng = np.random.default_rng(7)
    x = rng.uniform(size=60)
    data = {"y": tmb.rbinom(10, 0.8 / 16**x, seed=rng), "x": x, "g": np.arange(60) % 6}
    plain, mixed = (
        tmb.glmm(f"cbind(y, 10 - y) ~ x{term}", data, "binomial", link="log", reml=True)
        for term in ("", "+ (1 | g)")
    )
    assert mixed.converged and mixed.loglik > plain.loglik - 1e-6
