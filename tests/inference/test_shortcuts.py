"""What a fit leaves out to save time: the last steps to each mode, and half of the Hessian's differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tmbpy as tmb
from tmbpy.inference.fitting import descent
from tmbpy.inference.progress import Progress
from tmbpy.objective.curvature import measure_curvature

GROUPS, SIZE = 400, 6


@tmb.model
def one_way(y, x, beta, log_tau, log_sigma, u):
    mean = beta[0] + beta[1] * x + u[:, None]
    return (
        -tmb.dnorm(u, 0, np.exp(log_tau), log=True).sum() - tmb.dnorm(y, mean, np.exp(log_sigma), True).sum()
    )


@tmb.model
def counts(y, x, beta, log_tau, log_size, u):
    log_mean = beta[0] + beta[1] * x + u[:, None]
    nll = -tmb.dnorm(u, 0, np.exp(log_tau), log=True).sum()
    return nll - tmb.dnbinom_robust(y, log_mean, 2 * log_mean - log_size, log=True).sum()


def counts_objective(model=counts):
    rng = np.random.default_rng(2)
    x, u = rng.normal(size=(GROUPS, SIZE)), rng.normal(0, 0.7, (GROUPS, 1))
    y = rng.poisson(np.exp(0.5 + 0.3 * x + u) * rng.gamma(3, 1 / 3, x.shape))
    start = {"beta": [0.0, 0.0], "log_tau": 0.0, "log_size": 0.0, "u": np.zeros(GROUPS)}
    return tmb.make_adfun(model, {"y": y, "x": x}, start, random="u")


@pytest.mark.parametrize(("centre", "unit"), [(0, 1), (20, 1), (0, 1e6), (3, 1e-3)])
def test_the_hessian_costs_one_gradient_a_column_and_is_that_of_the_closed_form(centre, unit):
    rng = np.random.default_rng(1)
    x = (centre + rng.normal(size=(GROUPS, SIZE))) * unit
    y = 0.5 * x / unit + rng.normal(size=(GROUPS, 1)) + rng.normal(size=x.shape)

    def marginal(beta, log_tau, log_sigma):
        residuals, within = y - beta[0] - beta[1] * x, np.exp(2 * log_sigma)
        between, means = within + SIZE * np.exp(2 * log_tau), residuals.mean(axis=1)
        squares = ((residuals - means[:, None]) ** 2).sum() / within + SIZE * (means**2).sum() / between
        return (squares + GROUPS * ((SIZE - 1) * np.log(within) + np.log(between))) / 2

    start = {"beta": [0.0, 0.0], "log_tau": 0.0, "log_sigma": 0.0}
    obj = tmb.make_adfun(one_way, {"y": y, "x": x}, start | {"u": np.zeros(GROUPS)}, random="u")
    fit = tmb.fit(obj)
    exact = tmb.make_adfun(marginal, {}, start).he(fit.par)
    assert_allclose(np.diag(tmb.sdreport(obj).cov_fixed), np.diag(np.linalg.inv(exact)), rtol=2e-5)

    evaluator = obj.new_evaluator()
    point = evaluator.evaluate(fit.par, obj.fitted.mode)
    measure_curvature(evaluator, point, exact)
    assert evaluator.evaluations <= 1 + fit.par.size + 2


def test_forward_and_central_differences_agree_on_how_the_mode_moves():
    obj = counts_objective()
    tmb.fit(obj)
    quick, careful = obj.curvature(obj.fitted), measure_curvature(obj.new_evaluator(), obj.fitted)
    assert_allclose(quick.mode_slopes, careful.mode_slopes, atol=1e-6)
    assert_allclose(np.diag(np.linalg.inv(quick.hessian)), np.diag(np.linalg.inv(careful.hessian)), rtol=2e-5)


@pytest.mark.parametrize("distance", [1e-3, 1e-2, 0.1])
def test_a_rough_point_is_off_by_less_than_the_square_of_its_shortfall(distance):
    obj = counts_objective()
    evaluator = obj.new_evaluator()
    first = evaluator.evaluate(obj.par, obj.first_mode)
    rough = evaluator.evaluate(obj.par + distance, first.mode, slack=0.3)
    gradient = evaluator.gradient(rough)
    exact = evaluator.evaluate(rough.theta, rough.mode)
    assert rough.is_rough and not exact.is_rough
    assert rough.value == pytest.approx(exact.value, abs=rough.shortfall**2 + 1e-11, rel=0)
    deviations = np.abs(np.diag(obj.he(rough.theta))) ** -0.5
    assert (np.abs(gradient - evaluator.gradient(exact)) * deviations < rough.shortfall).all()


@pytest.mark.parametrize("iterations", [1, 4, None])
def test_a_fit_ends_on_an_exact_point_wherever_it_stops(iterations):
    obj = counts_objective()
    fit = tmb.fit(obj, max_iterations=iterations)
    fresh = counts_objective()
    assert fit.objective == pytest.approx(fresh.fn(fit.par), abs=1e-9, rel=0)
    assert_allclose(fit.gradient, fresh.gr(fit.par), atol=1e-7)


def test_after_ctrl_c_the_best_point_is_kept_and_its_value_is_exact(monkeypatch):
    def interrupt(self, iteration=0, **status):
        if iteration == 4:
            raise KeyboardInterrupt

    obj = counts_objective()
    monkeypatch.setattr(Progress, "tick", interrupt)
    with pytest.raises(KeyboardInterrupt):
        tmb.fit(obj)
    assert obj.best.is_rough
    assert obj.fn() == pytest.approx(counts_objective().fn(obj.best.theta), abs=1e-9, rel=0)
    assert obj.fn() < obj.fn(obj.par) - 10


def test_slack_changes_no_estimate(monkeypatch):
    with_slack = tmb.fit(counts_objective())
    monkeypatch.setattr(descent, "MOST_SLACK", 0)
    assert_allclose(with_slack.par, tmb.fit(counts_objective()).par, atol=1e-7)


def test_moving_one_parameter_gives_what_a_fresh_object_gives():
    def model(a, b, c, u):
        precision = np.exp(a) * np.eye(12) + np.abs(b) * np.ones((12, 12))
        return tmb.lgamma(1 + c * c) - tmb.dmvnorm(u, np.sin(c), np.linalg.inv(precision), log=True)

    def objective():
        return tmb.make_adfun(model, {}, {"a": 0.0, "b": 1.0, "c": 0.0, "u": np.zeros(12)}, random="u")

    obj, x = objective(), np.r_[0.1, 0.2, 0.3, np.linspace(0, 1, 12)]
    for k, value in [(2, 0.5), (0, -0.3), (1, 0.0), (2, 0.7), (1, np.nan), (1, 0.4), (2, 0.1), (5, 2.0)]:
        x[k] = value
        assert_array_equal(np.hstack(obj.joint.fn_gr(x)), np.hstack(objective().joint.fn_gr(x)))


@tmb.model
def centred(y, x, beta, log_tau, log_size, u):
    return counts(y, x, beta, log_tau, log_size, np.log1p(np.exp(u).mean()) - u)


@pytest.mark.parametrize("model", [counts, centred])
def test_the_first_rows_are_those_of_the_joint_objective_along_the_mode(model):
    obj = counts_objective(model)
    point = obj.defined_point([0.3, 0.2, -0.2, 0.5])
    x, fixed, random = (
        obj.recordings.join(point.theta, point.mode),
        obj.recordings.fixed,
        obj.recordings.random,
    )
    joint = obj.joint.he(x).toarray()
    cross = joint[random][:, fixed]
    wanted = joint[fixed][:, fixed] - cross.T @ np.linalg.solve(joint[random][:, random], cross)
    gradient, rows = obj.evaluator.profile_derivatives(point, np.full(4, 1e-6))
    assert_allclose(gradient, obj.joint.gr(x)[fixed], rtol=1e-7)
    assert_allclose(rows, wanted, rtol=1e-3, atol=1e-3)


def test_they_take_the_place_of_whole_gradients_and_leave_the_optimum(monkeypatch):
    plain = tmb.fit(counts_objective())
    monkeypatch.setattr(descent, "SEVERAL", 4)
    monkeypatch.delattr(descent.Descent, "_hessian_row")
    assert_allclose(tmb.fit(counts_objective()).par, plain.par, atol=1e-8)
