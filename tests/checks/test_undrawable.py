"""Terms beside the densities: those that change a distribution are refused, and mere constants are not."""

import numpy as np
import pytest
from latent_series import FOLDER
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import tmbpy as tmb

EARLIER = np.linspace(0.1, 4, 27)
CENTRES = np.array([0.5, 2.0])


def extra_term(form, y, z, first, a, b, held):
    if form == "skewed":
        return np.log(2 * tmb.pnorm(4 * y))
    if form == "skewed by log":
        return np.log(y) + tmb.pnorm(4 * y, log=True)
    if form == "stepped":
        return np.where(y > 0.3, np.log(1.5), np.log(0.5))
    if form == "cut":
        return np.log(y < 1)
    if form == "wrong jacobian":
        return -2 * np.log(y)
    if form == "gamma function":
        return special.gammaln(y + 1)
    if form == "size-biased counts":
        return np.log(z + 1)
    if form == "skewed with a scale":
        return np.log(tmb.pnorm(y) * a) - np.log(a)
    if form == "closure":
        return tmb.dnorm(EARLIER, a, 1, log=True)
    if form == "literal counts":
        return tmb.dpois(np.array([0, 0]), a, log=True)
    if form == "number of rows":
        return tmb.dpois(len(y), a, log=True)
    if form == "closure in scipy":
        return stats.norm.logpdf(EARLIER, a, 1)
    if form == "closure by hand":
        return -0.5 * (EARLIER - a) ** 2
    if form == "jacobian":
        return -np.log(y)
    if form == "jacobian with a constant":
        return -np.log(3 * y) + np.log(2)
    if form == "factorials":
        return special.gammaln(z + 1) + np.log(special.factorial(z)) - tmb.lchoose(99, z)
    if form == "priors":
        return tmb.dnorm(a, 1, 10, log=True) + stats.norm.logpdf(b, CENTRES, 3) - (b - CENTRES) ** 2
    if form == "penalty":
        return tmb.dnorm(0, b.sum(), 0.1, log=True)
    if form == "prior on what map fixes":
        return tmb.dnorm(held, 0, a, log=True)
    if form == "single number":
        return stats.norm.logpdf(first, a, 1)
    return 0.0


@tmb.model
def beside(form, y, z, first, a, b, held):
    total = tmb.dnorm(np.log(y), b[0], a, log=True).sum() + tmb.dpois(z, np.exp(b[1]), log=True).sum()
    return -total - np.sum(extra_term(form, y, z, first, a, b, held))


def make(form, a=1.0):
    data = {"form": form, "y": np.full(400, 0.5), "z": np.ones(400, int), "first": 2.0}
    return tmb.make_adfun(beside, data, {"a": a, "b": [0.0, 1.0], "held": 3.0}, map={"held": None})


REFUSALS = {
    "skewed": r"y\[\d+\] has a term.*\n.*\n +return np.log\(2 \* tmb.pnorm",
    "skewed by log": r"y\[0\] has a term.*\n.*\n +return np.log\(y\) \+",
    "stepped": r"y\[\d+\] has a term .* jumps with it\n.*\n +return np.where",
    "cut": r"y\[\d+\] has a term .* jumps with it\n.*\n +return np.log\(y < 1",
    "wrong jacobian": r"y\[0\] has a term .* nor the Jacobian",
    "gamma function": r"y\[0\] has a term.*\n.*\n +return special.gammaln",
    "size-biased counts": r"z\[0\] has a term",
    "skewed with a scale": r"y\[0\] has a term",
    "closure": r"first argument of dnorm is a constant.*\n.*\n +return tmb.dnorm\(EARLIER",
    "literal counts": "first argument of dpois is a constant",
    "number of rows": "first argument of dpois is a constant",
    "closure in scipy": r"a is set against constants.*\n.*\n +return stats.norm",
    "closure by hand": r"a is set against constants.*\n.*\n +return -0.5",
}


@pytest.mark.parametrize("form", REFUSALS)
def test_a_term_that_no_draw_would_follow_is_refused_with_its_line(form):
    with pytest.raises(tmb.ModelError, match=REFUSALS[form]):
        make(form).simulate(seed=1)


@pytest.mark.parametrize(
    "form",
    ["jacobian", "jacobian with a constant", "factorials", "priors", "penalty", "prior on what map fixes"],
)
def test_constants_and_priors_change_no_draw(form):
    drawn, plain = make(form).simulate(seed=1), make("plain").simulate(seed=1)
    assert stats.kstest(np.log(drawn["y"]), "norm").pvalue > 0.01
    assert_array_equal([drawn["y"], drawn["z"]], [plain["y"], plain["z"]])


def test_constant_observations_stay_if_the_caller_names_the_others():
    assert_array_equal(
        make("closure").simulate(seed=1, observed="y")["y"], make("plain").simulate(seed=1)["y"]
    )


def test_a_single_number_that_stands_first_is_drawn():
    obj = make("single number").with_data(y=[1.0], z=[1])
    draws = [obj.simulate(seed=k)["first"] for k in range(100)]
    assert stats.kstest(draws, stats.norm(1).cdf).pvalue > 0.01


@tmb.model
def edges(form, y, a):
    if form == "logit":
        return -(tmb.dnorm(tmb.logit(y), 0, a, log=True) - np.log(y * (1 - y))).sum()
    if form == "shifted":
        return -stats.gamma.logpdf(y, 1 / a, loc=0.1).sum()
    return -(tmb.dgamma(-np.log(y), 1 / a, scale=1, log=True) - np.log(y)).sum()


@pytest.mark.parametrize("form", ["logit", "shifted", "unit gamma"])
def test_rounding_puts_no_draw_on_the_edge_of_its_support(form):
    obj = tmb.make_adfun(edges, {"form": form, "y": np.full(300, 0.5)}, {"a": 25.0})
    y = obj.simulate(seed=1)["y"]
    assert_allclose(np.abs(y - (0.1 if form == "shifted" else 1)).min(), 0, atol=1e-15)
    assert np.isfinite(obj.with_data(y=y).fn([25.0]))


def test_a_refusal_shows_names_as_they_are():
    def both(table, a):
        return -tmb.dnorm(table["x@"] * table["y$"], a, 1, log=True).sum()

    obj = tmb.make_adfun(both, {"table": {"x@": [1.0, 2.0], "y$": [3.0, 4.0]}}, {"a": 0.0})
    with pytest.raises(ValueError, match=r"dnorm holds both table\['x@'\]\[0\] and table\['y\$'\]\[0\],"):
        obj.simulate()


def test_a_model_s_own_draw_must_be_finite():
    obj = tmb.make_adfun(FOLDER.parent / "skewed.cpp", {"y": [1.0, 2.0], "family": 0}, {"a": 2.0})
    with pytest.raises(ValueError, match=r"own draw of y\[1\] is nan"):
        tmb.bootstrap(obj)
