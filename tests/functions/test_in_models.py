"""The functions as a Python model calls them."""

import math
from functools import partial

import numpy as np
import pytest
from scipy import special, stats

import tmbpy as tmb
from tmbpy.functions.table import ENTRIES, Kind, Support

COUNTS = np.array([[3, 0, 2], [1, 4, 5], [0, 0, 7], [2, 2, 1]])
DATA = {"counts": COUNTS, "shares": (COUNTS + 1) / (COUNTS + 1).sum(axis=1, keepdims=True)}


@tmb.model
def categories(counts, shares, logits, log_alpha):
    weights = np.exp(np.concatenate([np.zeros(1), logits]))
    prob, alpha = weights / weights.sum(), np.exp(log_alpha)
    tmb.report(
        rows=tmb.dmultinom(counts, prob),
        one=tmb.ddirichlet(shares[0], alpha),
        by_rate=tmb.pgamma(alpha, 2, rate=3, lower_tail=False, log=True),
        foreign=special.kv(0.3, alpha) + special.betainc(2, alpha, 0.4) + math.lgamma(alpha[0]),
    )
    if tmb.simulating():
        tmb.report(
            new_counts=tmb.rmultinom(counts.sum(axis=1), prob), new_shares=tmb.rdirichlet(alpha, n=4000)
        )
    return -tmb.dmultinom(counts, prob, log=True).sum() - tmb.ddirichlet(shares, alpha, log=True).sum()


@pytest.fixture
def objective():
    return tmb.make_adfun(categories, DATA, {"logits": [0.2, -0.3], "log_alpha": np.log([0.5, 1, 3])})


def test_values_match_scipy_and_plain_python(objective):
    prob, alpha = special.softmax([0, 0.2, -0.3]), np.array([0.5, 1, 3])
    report = objective.report(objective.par)
    assert report["rows"] == pytest.approx(stats.multinomial.pmf(COUNTS, COUNTS.sum(axis=1), prob))
    assert report["one"] == pytest.approx(stats.dirichlet.pdf(DATA["shares"][0], alpha))
    assert report["by_rate"] == pytest.approx(stats.gamma.logsf(alpha, 2, scale=1 / 3))
    assert report["foreign"] == pytest.approx(
        special.kv(0.3, alpha) + special.betainc(2, alpha, 0.4) + math.lgamma(0.5)
    )
    assert objective.fn(objective.par) == pytest.approx(categories(**DATA, **objective.unpack(objective.par)))


def test_the_multinomial_estimate_is_the_pooled_share(objective):
    logits = objective.unpack(tmb.fit(objective).par)["logits"]
    assert special.softmax([0, *logits]) == pytest.approx(COUNTS.sum(axis=0) / COUNTS.sum(), rel=1e-5)


def test_draws_of_vectors(objective):
    draws = objective.simulate(objective.par, seed=1)
    assert list(draws["new_counts"].sum(axis=1)) == list(COUNTS.sum(axis=1))
    assert draws["new_shares"].mean(axis=0) == pytest.approx(np.array([0.5, 1, 3]) / 4.5, abs=0.01)


@pytest.mark.parametrize(
    ("counts", "message"),
    [(COUNTS[:, :1], "none of them has"), (COUNTS[0, :1], "vectors of one length"), (3, "takes vectors")],
)
def test_counts_of_the_wrong_shape(objective, counts, message):
    with pytest.raises(ValueError, match=message):
        objective.with_data(counts=counts)


def with_zeros(zero, a):
    root = np.sqrt(a)
    return np.array(
        [
            tmb.dnorm(zero, np.sum(np.zeros(2) * root), 1 + a * a),
            tmb.pexp(root, zero),
            tmb.qnorm(root, 1, zero),
            special.xlogy(root, 1),
        ]
    )


@tmb.model
def one_of(which, zero, a):
    return with_zeros(zero, a)[which] + a


@pytest.mark.parametrize("which", range(4))
def test_data_of_zero_hide_no_nan(which):
    obj = tmb.make_adfun(one_of, {"which": which, "zero": 0.0}, {"a": 0.25})
    assert obj.fn([0.5]) == pytest.approx(one_of(which, 0.0, 0.5))
    assert np.isnan(obj.fn([-1]))


def gammas(**by):
    on_half_line = tmb.dgamma(0.8, 2.5, **by) + tmb.pgamma(0.8, 2.5, **by) + tmb.qgamma(0.3, 2.5, **by)
    return on_half_line + tmb.dlgamma(0.8, 2.5, **by) + tmb.plgamma(0.8, 2.5, **by)


@tmb.model
def by_either(by_rate, rate):
    tmb.report(outer=special.gammainc(np.ones((2, 1)), rate), none=stats.lognorm.cdf(2.0, 0.0))
    return np.sum(gammas(rate=rate) if by_rate else gammas(scale=1 / rate))


def test_a_rate_has_the_derivatives_of_its_scale():
    rate = np.array([1.6, 0.4, 3.0])
    one, other = (tmb.make_adfun(by_either, {"by_rate": by}, {"rate": rate}) for by in (True, False))
    assert one.fn(rate) == pytest.approx(gammas(scale=1 / rate).sum())
    assert one.gr(rate) == pytest.approx(other.gr(rate))
    assert one.he(rate) == pytest.approx(other.he(rate))


def test_scipys_functions_keep_scipys_shapes_and_domains():
    rate = np.array([1.6, 0.4, 3.0])
    report = tmb.make_adfun(by_either, {"by_rate": True}, {"rate": rate}).report(rate)
    assert report["outer"] == pytest.approx(special.gammainc(np.ones((2, 1)), rate))
    assert np.isnan([report["none"], stats.lognorm.cdf(2.0, 0.0)]).all()


def scipy_density(entry):
    """At a point, with the shapes under SciPy's own names."""
    family = getattr(stats, entry.scipy_name)
    names = (family.shapes or "").replace(",", " ").split()
    shapes = {name: 0.3 if name in ("p", "c") else 5.0 - k for k, name in enumerate(names)}
    shapes |= {"a": -1.0} if entry.family == "truncnorm" else {}
    is_count = entry.support is Support.counts
    return partial(family.logpmf, 2, **shapes) if is_count else partial(family.logpdf, 0.4, **shapes)


SCIPY_CALLS = [scipy_density(e) for e in ENTRIES.values() if e.kind is Kind.density and e.scipy_name]


@tmb.model
def under_scipys_names(a):
    tmb.report(values=np.array([call() for call in SCIPY_CALLS]))
    return a * a


def test_each_row_means_what_its_scipy_name_does():
    found = tmb.make_adfun(under_scipys_names, {}, {"a": 0.0}).report([0.0])["values"]
    assert found == pytest.approx([call() for call in SCIPY_CALLS], rel=1e-12)


SHAPES = {"laplace": (), "gumbel_r": (), "halfnorm": (), "halfcauchy": (), "truncnorm": (-1.0, 2.0)}
SHAPES |= dict.fromkeys(["genextreme", "genpareto", "wrapcauchy"], (0.3,))
SHAPES |= dict.fromkeys(["fisk", "invgamma", "invgauss", "vonmises"], (2.5,))
LOG_DENSITIES = {name: getattr(stats, name).logpdf for name in SHAPES}


@tmb.model
def known_only_to_scipy(name, shapes, y, log_scale):
    return -LOG_DENSITIES[name](y, *shapes, 0.5, np.exp(log_scale)).sum()


def sample_of(name, count):
    law = getattr(stats, name)(*SHAPES[name], 0.5, 1 if name == "vonmises" else 2)
    data = {"name": name, "shapes": np.array(SHAPES[name]), "y": law.ppf(np.resize([0.2, 0.5, 0.9], count))}
    return law, data["y"], tmb.make_adfun(known_only_to_scipy, data, {"log_scale": np.log(law.args[-1])})


@pytest.mark.parametrize("name", SHAPES)
def test_scipys_own_distributions_are_simulated(name):
    law, _, obj = sample_of(name, 600)
    assert stats.kstest(obj.simulate(obj.par, seed=1)["y"], law.cdf).pvalue > 1e-4


@pytest.mark.parametrize("name", [name for name in SHAPES if name != "vonmises"])
def test_scipys_own_distributions_have_residuals(name):
    law, y, obj = sample_of(name, 3)
    found = tmb.one_step_predict(obj, method="oneStepGeneric", par=obj.par)["residual"]
    assert stats.norm.cdf(found) == pytest.approx(law.cdf(y), abs=1e-4)


def test_angles_have_no_one_step_residuals():
    obj = sample_of("vonmises", 3)[2]
    with pytest.raises(ValueError, match="a circle has no lowest point"):
        tmb.one_step_predict(obj, par=obj.par)


def test_shares_have_no_one_step_residuals(objective):
    with pytest.raises(ValueError, match="ddirichlet has no one-step residuals, since its last share"):
        tmb.one_step_predict(objective, "shares", par=objective.par)


@tmb.model
def overdispersed(counts, alpha):
    return -tmb.ddirmult(counts, alpha, log=True).sum()


def test_a_dirichlet_multinomial_count_is_beta_binomial_given_those_before():
    obj = tmb.make_adfun(overdispersed, {"counts": COUNTS[:1]}, {"alpha": [1.0, 2.0, 0.5]})
    found = tmb.one_step_predict(obj, method="oneStepGeneric", par=obj.par, seed=1)
    assert found["px"].to_numpy() == pytest.approx(
        [*stats.betabinom.pmf([3, 0], [5, 2], [1, 2], [2.5, 0.5]), 1]
    )
