"""What solvers do where they fail, with many subjects, and in the rest of the package."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, optimize

import tmbpy as tmb


@tmb.external(lambda x: 0.5 / np.sqrt(x))
def checked_root(x):
    if x < 0:
        raise ArithmeticError("too small")
    return np.sqrt(x)


@tmb.external(lambda x: np.ones(3))
def badly_derived(x):
    return x


def end_of(slope, **options):
    return integrate.solve_ivp(slope, (0, 1), [1.0], **options).y[0, -1]


def refusing(t, y):
    if y[0] < 0:
        raise ValueError("the stock is negative")
    return -1 + 0 * y


def endless(x):
    while x > 1:
        x = x / 2
    return x


#: Each is fine at 1, and fails at -1 with these words.
FAILURES = {
    "same sign at both ends": lambda a: optimize.brentq(lambda x: x - a, 0, 2),
    "jumps over 0 at 0.5": lambda a: optimize.brentq(lambda x: (x - 0.5) ** a, 0, 2.3) ** 2,
    "finds no root": lambda a: optimize.fsolve(lambda x: x * x - a, 2.0)[0],
    "finds no smooth minimum": lambda a: optimize.minimize(lambda x: a * x @ x + x[0], [1.0, 1.0]).fun,
    "blows up at t = 0.5": lambda a: end_of(lambda t, y: -2 * a * y**2),
    "slope is not finite at t = 0.5": lambda a: end_of(lambda t, y: np.sqrt(0.5 + a * t)),
    "too many steps": lambda a: end_of(lambda t, y: np.cos(t * np.exp(10 - 10 * a))),
    "switches back and forth": lambda a: end_of(lambda t, y: 3 * a * np.sign(y)),
    "the stock is negative": lambda a: integrate.odeint(refusing, 1, [0, 1 - a / 2], tfirst=True)[1, 0],
    "not within `t_span`": lambda a: end_of(lambda t, y: -y, t_eval=[a / 2]),
    "out of bounds": lambda a: integrate.solve_ivp(
        lambda t, y: a, (0, 3), [0.0], events=lambda t, y: y[0] - 1
    ).t_events[0][0],
    "diverges": lambda a: integrate.quad(lambda x: x**a, 0, 1)[0],
    "not finite at 0.": lambda a: integrate.quad(lambda x: np.sqrt(0.5 + a * x), 0, 1)[0],
    "ArithmeticError: too small": checked_root,
}
#: Each is wrong wherever it is called.
MISTAKES = {
    "Give `t_eval`": lambda a: integrate.solve_ivp(lambda t, y: -a * y, (0, 1), [1.0]).y.max(),
    "2 slopes for 1 states": lambda a: end_of(lambda t, y: [a, a]),
    "no method 'Euler'": lambda a: end_of(lambda t, y: a, method="Euler"),
    "all rise or all fall": lambda a: integrate.odeint(lambda y, t: a, 1, [0, 2, 1])[1, 0],
    "must return 2 value": lambda a: optimize.fsolve(lambda x: x[0] - a, [1, 1])[0],
    "is 'eq' or 'ineq'": lambda a: optimize.minimize(np.sum, [a], constraints={"type": "less"}).fun,
    "ways through its branches": lambda a: integrate.quad(endless, 0, a)[0],
    r"must have the shape \(\)": badly_derived,
}
CALLS = FAILURES | MISTAKES | {"emptying": lambda a: end_of(lambda t, y: -a * np.sqrt(np.maximum(y, 0)))}


@tmb.model
def calling(name, a):
    return CALLS[name](a)


@pytest.mark.filterwarnings("ignore::tmbpy.BranchWarning")
@pytest.mark.parametrize("words", FAILURES)
def test_a_failure_is_nan_with_its_line_and_reason_and_leaves_no_trace(words):
    obj = tmb.make_adfun(calling, {"name": words}, {"a": 1.0})
    before = obj.fn([1.0]), obj.gr([1.0])[0]
    assert np.isnan(obj.fn([-1.0]))
    assert words in obj.failure
    assert "line" in obj.failure
    assert (obj.fn([1.0]), obj.gr([1.0])[0]) == before


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_is_named(words):
    with pytest.raises(tmb.ModelError, match=words):
        tmb.fit(tmb.make_adfun(calling, {"name": words}, {"a": 1.0}))


def test_a_slope_may_be_undefined_beyond_its_own_guard():
    obj = tmb.make_adfun(calling, {"name": "emptying"}, {"a": 1.0})
    assert obj.fn([1.0]) == pytest.approx(0.25)
    assert_allclose([obj.fn([3.0]), *obj.gr([3.0])], 0, atol=1e-7)


TIMES = np.array([0.5, 1, 2, 4])


@tmb.model
def decay(y, fast, is_solved, log_rate, log_sd, u):
    """Subjects whose `fast` is large are stiff. The last density is one that no simulation may draw from."""
    nll = -tmb.dnorm(u, 0, np.exp(log_sd), log=True).sum()
    for i in range(len(y)):
        rate, quick = np.exp(log_rate + u[i]), fast[i]
        if is_solved:
            slope = lambda t, x: [-quick * x[0], quick * x[0] - rate * x[1]]  # noqa: B023, E731
            mean = integrate.solve_ivp(slope, (0, 4), [1, 0], t_eval=TIMES).y[1]
        else:
            mean = quick / (quick - rate) * (np.exp(-rate * TIMES) - np.exp(-quick * TIMES))
        nll -= tmb.dnorm(y[i], mean, 0.02, log=True).sum()
    if is_solved:
        tmb.adreport(share=integrate.quad(lambda x: tmb.dnorm(x, log_rate, np.exp(log_sd)), -np.inf, -1)[0])
        nll += 0 * integrate.quad(lambda x: tmb.dnorm(x, log_rate, 1), 0, 1)[0]
    else:
        tmb.adreport(share=tmb.pnorm(-1, log_rate, np.exp(log_sd)))
    return nll


def population(count, is_solved=True, **options):
    rng = np.random.default_rng(3)
    fast, rate = np.where(np.arange(count) % 25 == 3, 2e4, 5.0), rng.lognormal(-0.7, 0.3, (count, 1))
    y = fast[:, None] / (fast[:, None] - rate) * (np.exp(-rate * TIMES) - np.exp(-fast[:, None] * TIMES))
    data = {"y": rng.normal(y, 0.02), "fast": fast, "is_solved": is_solved}
    return tmb.make_adfun(
        decay, data, {"log_rate": 0.0, "log_sd": 0.0, "u": np.zeros(count)}, random="u", **options
    )


@pytest.fixture(scope="module")
def fitted():
    objects = population(12), population(12, False)
    assert all(tmb.fit(obj).converged for obj in objects)
    return objects


def test_a_fit_at_the_default_tolerances_is_that_of_the_closed_form(fitted):
    solved, closed = (tmb.sdreport(obj).summary() for obj in fitted)
    assert_allclose(solved[["estimate", "std_error"]], closed[["estimate", "std_error"]], atol=2e-6)


def test_simulations_are_those_of_the_closed_form(fitted):
    solved, closed = (obj.simulate(seed=1) for obj in fitted)
    assert_allclose(solved["y"], closed["y"], atol=1e-5)


@tmb.model
def forced(y, rates, u):
    knots = np.arange(4.0)
    totals = [
        end_of(lambda t, x: np.exp(u) * np.interp(3 * t, knots, rates)),
        end_of(lambda t, x: np.exp(u) * rates[min(int(4 * t), 3)]),
        optimize.brentq(lambda x: np.interp(x, knots, rates.cumsum()) - 8 - u, 0, 3),
    ]
    return -tmb.dnorm(u, 0, 0.1, log=True) - tmb.dnorm(y, totals, 1e-8, log=True).sum()


def test_a_simulation_follows_the_look_ups_within_a_solver():
    obj = tmb.make_adfun(forced, {"y": np.ones(3), "rates": np.array([1.0, 4, 2, 7])}, {"u": 0.0}, random="u")
    drawn = obj.simulate(np.zeros(1), seed=1)
    u = drawn["u"]
    assert_allclose(drawn["y"], [1 + np.exp(u) * 10 / 3, 1 + np.exp(u) * 3.5, 2 + (1 + u) / 7], atol=1e-6)


def test_draws_are_centred_on_the_fit(fitted):
    pytest.importorskip("nutpie")
    draws = tmb.sample(fitted[0], chains=1, draws=60, tune=80, seed=1, progress=False).posterior["log_rate"]
    estimate, error = tmb.sdreport(fitted[0]).summary().loc["log_rate", ["estimate", "std_error"]]
    assert abs(float(draws.mean()) - estimate) < error
    assert error / 2 < float(draws.std()) < 2 * error


def test_an_object_with_solvers_can_be_sent_to_a_worker(fitted):
    assert pickle.loads(pickle.dumps(fitted[0])).fn([-0.5, -1]) == pytest.approx(fitted[0].fn([-0.5, -1]))


def test_no_result_depends_on_the_lanes_or_threads_that_subjects_share():
    one, two = population(140, threads=1), population(140, threads=2)
    assert_array_equal(one.gr([-0.6, -1]), two.gr([-0.6, -1]))
    assert_allclose(one.gr([-0.6, -1]), population(140, False).gr([-0.6, -1]), rtol=1e-6)


def test_a_result_is_read_by_key_too():
    def model(a):
        return optimize.minimize(lambda x: (x[0] - a) ** 2 + a * a, [1.0])["fun"]

    assert tmb.make_adfun(model, {}, {"a": 3.0}).fn([3.0]) == pytest.approx(9)
