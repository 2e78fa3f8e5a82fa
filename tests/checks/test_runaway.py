"""`sample` where flat priors leave no posterior, and the priors and bounds that give it one."""

import signal
import threading

import numpy as np
import pytest
from latent_series import FOLDER
from numpy.testing import assert_allclose
from scipy import integrate, stats

import tmbpy as tmb
from tmbpy.inference.sampling.posterior import Chain, Posterior
from tmbpy.inference.sampling.runaway import require_proper

GROUP = np.repeat(np.arange(4), 3)
Y = np.array([2.3, 3.9, 3.1, 4.4, 2.6, 3.8, 1.4, 2.9, 2.2, 3.3, 4.1, 2.7])


@tmb.model
def flats(kind, y, a, b, u):
    if kind == "ridge":
        return -tmb.dnorm(y, a + b, 1, log=True).sum()
    if kind == "separated":
        return -tmb.dbinom_robust(GROUP > 1, 1, a + 1000 * b * GROUP, log=True).sum()
    if kind == "size":
        return -tmb.dnbinom2(GROUP, a, a + a * a / b, log=True).sum()
    if kind == "size by hand":
        size = np.exp(b)
        terms = tmb.lgamma(GROUP + size) - tmb.lgamma(size) + size * np.log(size / (size + a))
        return -(terms + GROUP * np.log(a / (size + a))).sum()
    if kind == "size by probability":
        return -stats.nbinom.logpmf(GROUP, np.exp(b), 1 / (1 + np.exp(a - b))).sum()
    if kind == "scaled":
        return -tmb.dnorm(u, 0, 1, log=True).sum() - tmb.dnorm(y, a + b * u[GROUP], 1, log=True).sum()
    if kind == "degrees":
        return -tmb.dt(y - a, np.exp(b), log=True).sum()
    if kind == "heavy":
        return -tmb.dcauchy(a, 0, 1, log=True) - tmb.dt(b, 0.5, log=True)
    if kind == "shelf":
        return -np.log(np.exp(-b * b / 2) + 0.005) - tmb.dnorm(a, 0, 1, log=True)
    nll = -tmb.dnorm(u, 0, np.exp(b), log=True).sum() - tmb.dnorm(y, a + u[GROUP], 1, log=True).sum()
    if kind == "uniform":
        return nll - tmb.dunif(b, -10, 10, log=True)
    return nll - tmb.dnorm(b, 0, 30, log=True) if kind in ("wide prior", "undeclared") else nll


def make(kind, is_fitted=False, y=Y):
    has_effects = kind in ("groups", "uniform", "wide prior", "undeclared", "scaled")
    start = {"a": 1.0, "b": 1.0, "u": np.zeros(4 * has_effects)}
    obj = tmb.make_adfun(
        flats, {"kind": kind, "y": y}, start, random=["u"] * (kind not in ("undeclared", "scaled"))
    )
    if is_fitted:
        tmb.fit(obj)
    return obj


def run(obj, **options):
    return tmb.sample(obj, **{"chains": 2, "draws": 600, "tune": 200, "seed": 1, "progress": False} | options)


@pytest.mark.parametrize("is_fitted", [False, True])
@pytest.mark.parametrize(
    ("kind", "limits"),
    [
        ("groups", "b → -inf"),
        ("ridge", r"a → -inf, a → \+inf, b → -inf and b → \+inf"),
        ("separated", r"a → -inf and b → \+inf"),
        ("size", r"b → \+inf"),
        ("degrees", r"b → \+inf"),
    ],
)
def test_a_plateau_within_reach_is_refused_beforehand(kind, limits, is_fitted):
    with pytest.raises(tmb.ModelError, match=rf"would run away: it levels off as {limits}\..*priors=.*bound"):
        run(make(kind, is_fitted), laplace=is_fitted)


@pytest.mark.parametrize(
    ("kind", "y"),
    [*((kind, Y) for kind in ("heavy", "uniform", "wide prior", "undeclared")), ("groups", Y + 2 * GROUP)],
)
def test_a_proper_posterior_or_a_distant_plateau_is_let_be(kind, y):
    assert require_proper(Posterior(make(kind, y=y), False, None, None, None, 1)) is None


def test_a_level_profile_along_which_the_other_parameters_narrow_is_let_be():
    """With a and the four u integrated out, the density of b falls as 1 / b³."""
    assert require_proper(Posterior(make("scaled", y=Y + GROUP), False, None, None, None, 1)) is None


@pytest.mark.parametrize("kind", ["size by hand", "size by probability"])
def test_a_plateau_that_ends_in_rounding_is_refused(kind):
    with pytest.raises(tmb.ModelError, match=r"levels off as b → \+inf"):
        run(make(kind), draws=10, tune=10)


def test_a_chain_that_reaches_a_distant_plateau_is_refused():
    with pytest.raises(tmb.ModelError, match="has run away: it levels off as b → "):
        run(make("shelf"), maxdepth=5)


@pytest.mark.parametrize("laplace", [False, True])
@pytest.mark.parametrize(
    ("remedy", "prior"),
    [
        ({"priors": {"theta": (-1, 0.5)}}, stats.norm(-1, 0.5)),
        ({"lower": {"theta[0]": -3}}, stats.uniform(-3, 9)),
    ],
)
@pytest.mark.filterwarnings(r"ignore:\d+ draws diverged")
def test_a_prior_or_a_bound_gives_a_glmm_its_posterior(remedy, prior, laplace):
    y = Y - 0.8 * np.repeat(Y.reshape(4, 3).mean(axis=1), 3)
    fit = tmb.glmm("y ~ 1 + (1 | g)", {"y": y, "g": GROUP})
    assert fit.singular_terms
    with pytest.raises(tmb.ModelError, match=r"theta\[0\] → -inf"):
        run(fit.obj, laplace=laplace)
    draws = run(fit.obj, laplace=laplace, **remedy).posterior["theta"].to_numpy()

    # The mean is integrated out, which leaves the sums of squares within and between the groups.
    theta, log_sd = np.linspace(-3, 3, 300)[:, None], np.linspace(-2, 2, 200)
    means, within, between = y.reshape(4, 3).mean(axis=1), np.exp(2 * log_sd), np.exp(2 * theta)
    between = between + within / 3
    squares = 3 * y.reshape(4, 3).var(axis=1).sum() / within + 4 * means.var() / between
    weights = integrate.trapezoid(np.exp(-squares / 2) * within**-4 * between**-1.5) * prior.pdf(theta[:, 0])
    mean = np.average(theta[:, 0], weights=weights)
    sd = np.average((theta[:, 0] - mean) ** 2, weights=weights) ** 0.5
    assert_allclose([draws.mean(), draws.std()], [mean, sd], atol=0.2 * sd)


def test_bad_priors():
    for priors, error in [({"b": 1}, TypeError), ({"b": (0, 0)}, ValueError), ({"c": (0, 1)}, KeyError)]:
        with pytest.raises(error, match="prior"):
            run(make("ridge"), priors=priors)


def test_ctrl_c_ends_the_chains(monkeypatch):
    calls, log_density = [], Chain.log_density

    def counted(chain, z):
        calls.append(None)
        if len(calls) == 500:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return log_density(chain, z)

    monkeypatch.setattr(Chain, "log_density", counted)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run(make("heavy"), draws=1_000_000, cores=1)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert len(calls) < 1_000_000


@pytest.mark.filterwarnings("ignore::tmbpy.BranchWarning")
def test_an_error_in_a_branch_of_the_model_is_raised():
    obj = tmb.make_adfun(FOLDER.parent / "skewed.cpp", {"y": [1.0, 2.0], "family": 3}, {"a": 0.0})
    with pytest.raises(tmb.ModelError, match=r"raised an error at a point that a chain tried: .*\b5\b"):
        run(obj, draws=100, tune=50)
