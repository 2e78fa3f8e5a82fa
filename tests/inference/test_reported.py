"""Profiles and draws of reported values, and parameters that are lists and dicts."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import tmbpy as tmb

Y = np.array([[0, 2, 1], [7, 9, 6], [3, 2, 4], [12, 15, 11]])
RISE = stats.chi2.ppf(0.95, 1) / 2


@tmb.model
def sites(y, is_normal, p, u):
    effects, sigma = np.concatenate(u), np.exp(p["log_sigma"])
    eta = p["mean"] + effects
    total = np.exp(eta).sum()
    tmb.adreport(
        sigma=sigma, ratio=p["mean"] / sigma, level=eta, total=total, log_total=np.log(total), one=1.0
    )
    if not is_normal:
        tmb.report(rate=np.exp(eta))
    terms = (
        tmb.dnorm(y, eta[:, None], 2, log=True) if is_normal else tmb.dpois(y, np.exp(eta)[:, None], log=True)
    )
    return -tmb.dnorm(effects, 0, sigma, log=True).sum() - terms.sum()


def fitted(y=Y, is_normal=False, random="u", **options):
    start = {"p": {"mean": 0.0, "log_sigma": 0.0}, "u": [np.zeros(1), np.zeros(3)]}
    obj = tmb.make_adfun(sites, {"y": y, "is_normal": is_normal}, start, random, **options)
    return obj, tmb.fit(obj)


def test_a_transformed_parameter_has_the_transformed_interval():
    obj, _ = fitted()
    expected = np.exp(tmb.tmbroot(obj, "p['log_sigma']"))
    assert_allclose(tmb.tmbroot(obj, "sigma"), expected, rtol=1e-4)
    assert_allclose(tmb.tmbprofile(obj, "sigma").confint(), expected, rtol=1e-4)
    with pytest.raises(ValueError, match="one has no profile"):
        tmb.tmbroot(obj, "one")
    with pytest.raises(KeyError, match=r"or an adreported value\. Did you mean 'sigma'"):
        tmb.tmbroot(obj, "Sigma")


def test_an_interval_ends_where_the_value_can_go_no_further():
    obj, _ = fitted(np.array([[4, 5, 6], [9, 8, 9], [2, 3, 4], [5, 6, 7]]))
    lower, upper = tmb.tmbroot(obj, "p['log_sigma']")
    assert lower == -np.inf
    assert_allclose(tmb.tmbroot(obj, "sigma"), [0, np.exp(upper)], atol=1e-3)


def test_a_total_without_random_effects():
    obj, fit = fitted(random=(), map={"u[0]": None, "p['log_sigma']": None})
    for end in tmb.tmbroot(obj, "total"):
        constraint = {"type": "eq", "fun": lambda x, end=end: obj.report(x)["total"] - end}
        found = optimize.minimize(obj.fn, fit.par, jac=obj.gr, constraints=constraint, tol=1e-12)
        assert_allclose(found.fun - fit.objective, RISE, atol=1e-4)


def test_a_function_of_several_parameters():
    obj, fit = fitted()
    for end in tmb.tmbroot(obj, "ratio"):
        found = optimize.minimize_scalar(lambda s, end=end: obj.fn([end * np.exp(s), s]), (-1, 0))
        assert_allclose(found.fun - fit.objective, RISE, atol=1e-4)


def test_random_effects_give_way_too():
    """In a linear model with known variances the interval is Wald's."""
    obj, _ = fitted(is_normal=True, map={"p": {"log_sigma": None}})
    table = tmb.sdreport(obj).summary("report").loc[[f"level[{k}]" for k in range(4)]]
    expected = table["estimate"].to_numpy()[:, None] + np.outer(
        table["std_error"], stats.norm.ppf([0.025, 0.975])
    )
    assert_allclose(tmb.tmbprofile(obj, "level").confint().iloc[:, -2:], expected, atol=1e-4)


def test_the_interval_of_a_total_does_not_depend_on_its_scale():
    obj, fit = fitted()
    ends = tmb.tmbroot(obj, "total")
    assert_allclose(np.log(ends), tmb.tmbroot(obj, "log_total"), atol=1e-4)

    def objective(x):
        mode = np.r_[x[:2], np.concatenate(obj.unpack(x[:2])["u"])]
        return obj.fn(x[:2]) + obj.joint.fn(x) - obj.joint.fn(mode)

    constraint = {"type": "eq", "fun": lambda x: np.exp(x[0] + x[2:]).sum() - ends[1]}
    found = optimize.minimize(objective, obj.all_parameters(None), constraints=constraint, tol=1e-10)
    assert_allclose(found.fun - fit.objective, RISE, atol=1e-4)


@pytest.mark.parametrize("is_normal", [False, True])
def test_draws_hold_the_reports_and_can_start_a_simulation(is_normal):
    obj, _ = fitted(is_normal=is_normal)
    draws = tmb.joint_draws(obj, 5, seed=1)
    assert_allclose(draws["level"], draws["p"]["mean"][:, None] + np.hstack(draws["u"]))
    assert ("rate" in draws) != is_normal
    assert set(tmb.joint_draws(obj, 5, reports=False)) == {"p", "u"}

    one = {"p": {key: each[2] for key, each in draws["p"].items()}, "u": [each[2] for each in draws["u"]]}
    held = obj.simulate(one | {"total": draws["total"][2]}, seed=1, hold="u")
    assert_allclose(held["level"], draws["level"][2])
    vector = np.r_[*one["p"].values(), *one["u"]]
    assert_array_equal(obj.simulate(vector, seed=1, hold=True)["y"], held["y"])
    assert [each.shape for each in obj.simulate(one, seed=1)["u"]] == [(1,), (3,)]


def test_lists_and_dicts_of_arrays_keep_their_form(tmp_path):
    obj, fit = fitted()
    assert obj.names == ["p['mean']", "p['log_sigma']"]
    assert obj.joint.names[2:4] == ["u[0][0]", "u[1][0]"]
    assert_array_equal(list(fit.parameters["p"].values()), fit.par)
    assert [each.shape for each in tmb.sdreport(obj).std_errors()["u"]] == [(1,), (3,)]
    assert obj.fn({"p": {"mean": 1.0}}) == obj.fn({"p['mean']": 1.0}) == obj.fn([1.0, fit.par[1]])
    assert tmb.fit(obj, fit.parameters).iterations == 0
    assert (tmb.fit(obj, upper={"p": -1}).par <= -1).all()
    assert pickle.loads(pickle.dumps(obj)).fn(fit.par) == pytest.approx(fit.objective)
    assert len(tmb.one_step_predict(obj)) == Y.size
    assert np.isfinite(tmb.check_consistency(obj, fit.par, n=5, seed=1).marginal.bias).all()
    tmb.save(tmp_path / "fit.tmbfit", fit)
    assert_array_equal(tmb.load(tmp_path / "fit.tmbfit").fit.parameters["u"][1], fit.parameters["u"][1])
    with pytest.raises(TypeError, match="keys of p must all be strings"):
        tmb.make_adfun(sites, {"y": Y, "is_normal": False}, {"p": {1: 0.0}, "u": [0.0]})


def test_the_posterior_holds_the_reports():
    pytest.importorskip("nutpie")
    obj, _ = fitted(map={"p['log_sigma']": None})
    posterior = tmb.sample(obj, 1, 20, 100, seed=1, progress=False).posterior
    assert_allclose(posterior["rate"][..., 0], np.exp(posterior["p['mean']"] + posterior["u[0]"][..., 0]))
