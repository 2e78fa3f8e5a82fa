"""`anova` tests fits against each other just where one is a special case of the other."""

import numpy as np
import pytest
from formula_cases import simulated
from scipy import stats

import tmbpy as tmb


def fit(model, rows=None):
    formula, options = (model, {}) if isinstance(model, str) else model
    return tmb.glmm(formula, simulated().query("time < 4") if rows is None else rows, **options)


def counts(right, family="poisson", **options):
    return f"zero_spread ~ {right}", {"family": family, **options}


NO_RESIDUAL = {"disp": "~0"}
NESTED = {
    "other names": ("y ~ I(2 * x + 1) + k", "y ~ poly(x, 2) + factor(k)"),
    "offset made free": (counts("offset(log(z))"), counts("log(z)")),
    "poisson in nbinom2": (counts("x"), counts("x", "nbinom2")),
    "without zi": (counts("x"), counts("x", "nbinom2", zi="~x")),
    "gaussian in t": ("heavy ~ x", ("heavy ~ x", {"family": "t"})),
    "any link for a factor": (counts("a", link="sqrt"), counts("a + x")),
    "disp": ("y ~ x", ("y ~ x", {"disp": "~x"})),
    "precisions made free": (("y ~ x", {"precision_weights": "w"}), ("y ~ x", {"disp": "~log(w)"})),
    "diag in us": ("y ~ x + (x || g)", "y ~ x + (I(x + 3) | g)"),
    "intercepts in us": ("y ~ (1 | g) + (1 | g:c)", "y ~ (0 + c | g)"),
    "intercept in ar1": ("serial ~ (1 | g)", "serial ~ ar1(time + 0 | g)"),
    "symmetry in us": ("serial ~ (1 | g)", ("serial ~ us(factor(time) + 0 | g)", NO_RESIDUAL)),
    "ar1 in us": (("serial ~ ar1(time + 0 | g)", NO_RESIDUAL), ("serial ~ (factor(time) | g)", NO_RESIDUAL)),
}
NOT_NESTED = [
    ("family", "positive ~ x", ("positive ~ x + z", {"family": "gamma"})),
    ("family", counts("x", "nbinom2"), counts("x + a")),
    ("link", counts("z", link="sqrt"), counts("z + x")),
    ("fixed effects", "y ~ x", "y ~ z + w"),
    ("fixed effects", "y ~ log(z)", "y ~ poly(z, 2)"),
    ("offset", counts("offset(log(z))"), counts("x")),
    ("zero inflation", counts("1", zi="~1"), counts("x + a")),
    ("zero inflation", counts("1", zi="~x"), counts("x", zi="~z")),
    ("dispersion", ("y ~ 1", {"disp": "~x"}), "y ~ x + a"),
    ("offset or weights", ("y ~ x", {"precision_weights": "w"}), "y ~ x + z"),
    ("random effects", "y ~ (1 | h)", "y ~ (x | g)"),
    ("random effects", "y ~ (1 | g)", "y ~ x + a"),
    ("random effects", "y ~ (x | g)", "y ~ x + a + (x || g)"),
    ("random effects", "y ~ (1 | g)", "y ~ diag(0 + c | g)"),
    ("random effects", "serial ~ ar1(time + 0 | g)", "serial ~ (time | g)"),
]


@pytest.mark.parametrize("name", NESTED)
def test_nested_fits_are_tested_whatever_the_order_of_their_rows(name):
    shuffled = simulated().query("time < 4").sample(frac=1, random_state=0, ignore_index=True)
    small, large = fit(NESTED[name][0]), fit(NESTED[name][1], shuffled)
    expected = stats.chi2.sf(2 * (large.loglik - small.loglik), large.df - small.df)
    assert tmb.anova(large, small)["p"].iloc[1] == pytest.approx(expected)


@pytest.mark.parametrize(("reason", "small", "large"), NOT_NESTED)
def test_other_fits_are_not(reason, small, large):
    table = tmb.anova(fit(small), fit(large))
    assert table["df"].is_unique and np.isfinite(table["aic"]).all()
    assert table[["chisq", "chisq_df", "p"]].isna().all(axis=None)
    assert f"Fit 1 is not nested in fit 2, because of its {reason}," in str(table)


def test_reml_takes_the_same_fixed_effects_in_any_coding():
    def restricted(right):
        return fit((f"y ~ {right}", {"reml": True}))

    small, large = restricted("x * a + (1 | g)"), restricted("x * a + (x | g)")
    table = tmb.anova(small, restricted("C(factor(a), helmert) * I(100 * x) + (x | g)"))
    assert list(table["aic"]) == pytest.approx([small.aic, large.aic])
    assert table["chisq"].iloc[1] == pytest.approx(2 * (large.loglik - small.loglik))
    with pytest.raises(tmb.ModelError, match="same coefficients"):
        tmb.anova(small, restricted("x * a + offset(z) + (x | g)"))
