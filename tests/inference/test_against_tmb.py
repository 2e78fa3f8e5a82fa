"""TMB's own results on two models, as tmb/record.R stored them."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tmbpy as tmb

ANSWERS = json.loads((Path(__file__).parent / "tmb" / "answers.json").read_text())


@tmb.model
def counts(kind, y, x, group, beta, u, log_sigma, atanh_rho):
    sigma, rho = np.exp(log_sigma), np.tanh(atanh_rho)
    eta, level = beta[0] + beta[1] * x + u[group], np.exp(beta[0] + u)
    tmb.adreport(sigma=sigma, level=level, total=level.sum())
    if kind == "groups":
        return -tmb.dnorm(u, 0, sigma, log=True).sum() - tmb.dbinom(y, 4, tmb.invlogit(eta), log=True).sum()
    nll = -tmb.dnorm(u[0], 0, sigma, log=True) - tmb.dpois(y, np.exp(eta), log=True).sum()
    return nll - tmb.dnorm(u[1:], rho * u[:-1], sigma * np.sqrt(1 - rho**2), log=True).sum()


@pytest.fixture(params=["groups", "series"])
def case(request):
    return ANSWERS[request.param]


def build(case, random="u", profile=()):
    data = case["data"]
    start = {"beta": np.zeros(2), "u": np.zeros(max(data["group"]) + 1), "log_sigma": 0, "atanh_rho": 0}
    return tmb.make_adfun(
        counts, data, start, random, {"atanh_rho": None} if data["kind"] == "groups" else {}, profile
    )


@pytest.mark.parametrize(
    ("method", "options"),
    [("ml", {}), ("reml", {"random": ["beta", "u"]}), ("profiled", {"profile": "beta"})],
)
def test_estimates_and_errors(case, method, options):
    obj, expected = build(case, **options), case[method]
    assert_allclose(obj.gr(obj.par), expected["start_gradient"], rtol=1e-6)
    assert tmb.fit(obj).objective == pytest.approx(expected["objective"], abs=1e-7)
    assert_allclose(tmb.sdreport(obj).summary().iloc[:, :2], expected["summary"], rtol=1e-4, atol=1e-7)


def test_the_full_report(case):
    tmb.fit(obj := build(case))
    report = tmb.sdreport(obj, bias_correct=True, joint_precision=True, report_covariance=True)
    assert_allclose(report.summary("report")["bias_corrected"], case["bias_corrected"], rtol=1e-6)
    # TMB's fixed difference step leaves errors in the small entries, so they are judged beside the diagonal.
    roots = np.sqrt(np.diagonal(case["joint_precision"]))
    error = (report.joint_precision.toarray() - case["joint_precision"]) / np.outer(roots, roots)
    assert_allclose(error, 0, atol=1e-5)
    assert_allclose(report.cov_report, case["cov_report"], rtol=1e-4, atol=1e-5)


def test_profile_intervals(case):
    """TMB interpolates linearly between the points of its profile, and gives NA for an open side."""
    obj = build(case)
    expected = [-np.inf if end == "NA" else end for end in case["log_sigma_interval"]]
    assert_allclose(tmb.tmbprofile(obj, "log_sigma").confint(), expected, atol=1e-3)
    assert_allclose(tmb.tmbroot(obj, lincomb={"beta": [1, 2]}), case["lincomb_interval"], atol=1e-3)
