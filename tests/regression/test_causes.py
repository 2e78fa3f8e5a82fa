"""Fits that have no ordinary maximum, and the names that they are given."""

import warnings

import numpy as np
import pandas as pd
import pytest
from formula_cases import simulated
from numpy.testing import assert_allclose

import tmbpy as tmb
from tmbpy.regression.families.links import PROBABILITIES
from tmbpy.regression.fitting.separation import _separate


def rows():
    data = simulated()[:144]
    return data.assign(is_low=data["a"] == "low", level=data["g"].str[1:].astype(int) % 2)


def verdict(*arguments, **options):
    with pytest.warns(tmb.GlmmWarning) as caught:
        fit = tmb.glmm(*arguments, **options)
    assert not fit.converged and fit.message == str(caught[0].message)
    return fit.message


@pytest.mark.parametrize("link", PROBABILITIES)
@pytest.mark.parametrize("term", ["", "+ (1 | g)"])
def test_separation_under_every_link(link, term):
    def said(formula, **options):
        return verdict(formula + term, rows(), "binomial", link=link, **options)

    complete = said("I(x > 0.3) ~ z + x + a")
    assert "perfectly in 144 rows" in complete and "as (Intercept) → -inf and x → +inf, so" in complete
    assert "as alow → -inf, so" in said("I(binary * !is_low) ~ x + a")
    with pytest.raises(tmb.ModelError, match=r"restricted likelihood has no maximum.* as alow → \+inf, so"):
        tmb.glmm("I(binary | is_low) ~ x + a" + term, rows(), "binomial", link=link, reml=True)


@pytest.mark.parametrize(
    ("response", "options", "named"),
    [
        ("count * !is_low", {"family": "poisson"}, "alow → -inf"),
        ("spread * !is_low", {"family": "nbinom2"}, "alow → -inf"),
        ("amount * !is_low", {"family": "tweedie"}, "alow → -inf"),
        ("1 + count * !is_low", {"family": "truncated_poisson"}, "alow → -inf"),
        ("zero_count + is_low", {"family": "poisson", "zi": "~a"}, "zi: alow → -inf"),
        ("count + 1", {"family": "poisson", "zi": "~1"}, "zi: (Intercept) → -inf"),
    ],
)
def test_a_level_at_the_end_of_a_counts_range(response, options, named):
    assert f"as {named}, so" in verdict(f"I({response}) ~ x + a + (1 | g)", rows(), **options)


def test_groups_that_never_vary_have_an_infinite_deviation():
    assert "sd((Intercept) | g) → +inf" in verdict("level ~ x + (1 | g)", rows(), "binomial")


def test_the_slightest_overlap_is_no_separation():
    x = np.r_[np.linspace(-50, 50, 100), -0.001, 0.001]
    fit = tmb.glmm("y ~ x", {"x": x, "y": np.r_[x[:100] > 0, 1, 0]}, "binomial")
    assert fit.converged and fit.predict().min() < 1e-100


def test_the_rows_that_are_separated_are_those_of_a_linear_programme():
    from scipy.optimize import linprog

    rng = np.random.default_rng(1)
    for _ in range(60):
        X = np.column_stack([np.ones(14), rng.integers(2, size=(14, 3)), rng.normal(size=14).round(1)])
        pulls = rng.choice([-1.0, 1.0, 0.0], 14, p=[0.55, 0.35, 0.1])
        # Each row may have a margin of up to 1, and as many as can be have it.
        found = linprog(
            np.r_[np.zeros(5), -np.ones(14)],
            np.hstack([-pulls[:, None] * X, np.eye(14)]),
            np.zeros(14),
            np.hstack([X * (pulls == 0)[:, None], np.zeros((14, 14))]),
            np.zeros(14),
            [(None, None)] * 5 + [(0, 1)] * 14,
        )
        direction, count = _separate(X * [1, 1, 1e6, 1, 1e-6], pulls)
        assert count == round(-found.fun) == (pulls * (X * [1, 1, 1e6, 1, 1e-6] @ direction) > 1e-8).sum()


@pytest.mark.parametrize(
    ("formula", "options", "group"),
    [
        ("y ~ g + (1 | g) + (1 | h)", {}, "g"),
        ("y ~ g + (1 | level)", {}, "level"),
        ("y ~ level + (1 | level)", {}, "level"),
        ("y ~ g + x + (x | g)", {}, "g"),
        ("y ~ g * x + (0 + x | g)", {}, "g"),
        ("count ~ a + (1 | a)", {"family": "poisson"}, "a"),
    ],
)
def test_reml_refuses_a_variance_that_the_fixed_effects_hide(formula, options, group):
    with pytest.raises(tmb.ModelError, match=f"a variance of {group} cannot be estimated"):
        tmb.glmm(formula, rows(), reml=True, **options)


@pytest.mark.parametrize(
    "right", ["g + (0 + x | g)", "g + (1 | g:a)", "c + level + (c | a)", "g + ar1(time + 0 | g)"]
)
def test_reml_takes_one_that_they_leave_a_trace_of(right):
    assert tmb.glmm(f"serial ~ {right}", rows(), reml=True).converged


@pytest.mark.parametrize(
    ("family", "response", "name", "limit", "limiting"),
    [
        ("nbinom2", "even", "size", "infinity", "poisson"),
        ("nbinom1", "even", "phi", "0", "poisson"),
        ("truncated_nbinom2", "even", "size", "infinity", "truncated_poisson"),
        ("betabinomial", "cbind(even, 30 - even)", "precision", "infinity", "binomial"),
        ("t", "even", "df", "infinity", "gaussian"),
        ("tweedie", "skewed", "power", "2", "gamma"),
    ],
)
def test_a_family_at_its_limit_is_the_limiting_family(family, response, name, limit, limiting):
    rng, (g, x) = np.random.RandomState(2), np.divmod(np.arange(96), 8)
    data = pd.DataFrame({"g": g, "x": x, "even": 3 + g + x // 3 + rng.randint(3, size=96)})
    data["skewed"] = np.exp(g / 4 + rng.normal(0, 0.7, 96))
    with warnings.catch_warnings(action="error"):
        fit, expected = (tmb.glmm(f"{response} ~ x + (1 | g)", data, each) for each in (family, limiting))
    assert (
        fit.converged and f"{name} is at its limit of {limit}, where the family is {limiting}" in fit.message
    )
    assert "at its limit" in fit.summary() and np.isnan(fit.family_parameters.loc[name, "std_error"])
    assert fit.loglik == pytest.approx(expected.loglik, abs=1e-4)
    assert_allclose(fit.coef.iloc[:, :2], expected.coef.iloc[:, :2], rtol=1e-3)
    assert tmb.anova(expected, fit)["p"].iloc[1] > 0.98


def test_a_tweedie_on_whole_numbers_has_no_maximum():
    counts = np.random.RandomState(1).poisson(2, 100)
    assert "power runs to its limit of 1" in verdict("y ~ 1", {"y": counts}, "tweedie")


@pytest.mark.parametrize(
    ("response", "family", "link"),
    [("count * !is_low", "poisson", "identity"), ("binary | is_low", "binomial", "log")],
)
def test_separation_at_the_edge_of_a_link(response, family, link):
    said = verdict(f"I({response}) ~ a", rows(), family, link=link)
    assert f"under the {link} link is an edge" in said and "Separation" in said and "alow" in said


def test_reml_names_a_level_that_a_hurdle_leaves_without_data():
    with pytest.raises(tmb.ModelError, match=r"alow is 0 in every row where .* is not 0"):
        tmb.glmm("I(positive * !is_low) ~ a", rows(), "gamma", zi="~1", reml=True)


def test_a_finding_goes_by_the_names_of_the_formula():
    data = {"y": np.sin(np.arange(30)), "row": np.arange(30)}
    with pytest.warns(tmb.GlmmWarning, match=r"Not identified: log sd and sd\(\(Intercept\) \| row\)"):
        assert not tmb.glmm("y ~ (1 | row)", data).converged


def test_a_term_whose_mode_loses_its_curvature_is_named():
    rng, group = np.random.default_rng(0), np.arange(600) // 15
    data = {"y": rng.poisson(2, 600) * (rng.random(600) > 0.02), "g": group}
    with pytest.warns(tmb.GlmmWarning, match="breaks down for the effects of zi: g"):
        assert not tmb.glmm("y ~ 1", data, "poisson", zi="~(1 | g)", quadrature=1).converged
