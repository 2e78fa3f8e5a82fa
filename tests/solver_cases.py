"""Calls of each solver, beside their answers in closed form. Each takes three numbers near 1."""

import math

import numpy as np
from scipy import integrate, linalg, optimize, special

import tmbpy as tmb

TIMES = np.array([0, 0.3, 1, 1, 2.5])
KNOTS = np.arange(18) / 6


def logistic(t, y, rate, capacity):
    return rate * y * (1 - y / capacity)


def logistic_curve(t, start, rate, capacity):
    return capacity / (1 + (capacity / start - 1) * np.exp(-rate * t))


def ivp(slope, y0, times, **options):
    return integrate.solve_ivp(slope, (0, times[-1]), y0, t_eval=times, **options).y


def with_args(a, b, c):
    times = np.unique(TIMES)
    return ivp(logistic, [a], times, args=(b, 4 * c))[0], logistic_curve(times, a, b, 4 * c)


def by_odeint(a, b, c):
    found = integrate.odeint(lambda y, t, rate: logistic(t, y, rate, 4 * c), a, TIMES, args=(b,))
    return found[:, 0], logistic_curve(TIMES, a, b, 4 * c)


def moving_times(a, b, c):
    times = a + np.array([0, 0.5, 2]) * b
    found = integrate.odeint(lambda t, y: c * t * y / 4, [1.0], times, tfirst=True)
    return found[:, 0], np.exp(c * (times**2 - a**2) / 8)


def backwards_to_the_end(a, b, c):
    run = integrate.solve_ivp(lambda t, y: [y[1], -b * b * y[0]], (a, -c), [1, 0], method="DOP853")
    return run.y[:, -1], [np.cos(b * (a + c)), b * np.sin(b * (a + c))]


def stiff(a, b, c):
    """Prothero and Robinson's equation, whose solution is the curve that it relaxes to."""
    times = np.array([1, 3 * c])
    slope = lambda t, y: -1e5 * a * (y**3 - (2 + np.sin(b * t)) ** 3) + b * np.cos(b * t)  # noqa: E731
    return ivp(slope, [2.0], times, method="Radau")[0], 2 + np.sin(b * times)


def stiff_and_linear(a, b, c):
    fast, slow = 3e4 * a, b
    found = ivp(lambda t, y: [-fast * y[0], fast * y[0] - slow * y[1]], [c, 0], np.array([1.0, 4.0]))
    return found[1], c * fast / (fast - slow) * np.exp(-slow * np.array([1, 4]))


def at_rest(a, b, c):
    """The values never move, and only the derivatives can keep the steps short."""
    push = a - 1.1
    found = ivp(lambda t, y: push * np.cos(9 * b * t) - 0 * y, [0.0], np.array([3.0]))
    return found[0], push * np.sin(27 * b) / (9 * b)


def long_washout(a, b, c):
    """The drug dies away to less than any tolerance, and a power of it must stay defined."""
    power = 1.7 * c
    found = ivp(lambda t, y: [-a * y[0], b * y[0] ** power], [1, 0], np.array([100.0, 2000]))
    return found[1], np.full(2, b / (a * power))


def infusion(a, b, c):
    def slope(t, y):
        if 0.5 * a < t < 0.5 * a + 0.01 * b:
            return 100 - c * y
        return -c * y

    given = 100 / c * -np.expm1(-0.01 * b * c)
    return ivp(slope, [0.0], np.array([3.0]))[0], given * np.exp(-c * (3 - 0.5 * a - 0.01 * b))


def daily_doses(a, b, c):
    def slope(t, y):
        rate = 0.0
        for start in range(14):
            if t >= start and t < start + 0.25:
                rate += a
        return [rate - c * y[0], np.where(t % 1 < b / 4, a, 0) - c * y[1]]

    ends = np.array([[0.25], [b / 4]])
    each = a / c * -np.expm1(-c * ends) * np.exp(-c * (14 - np.arange(14) - ends))
    return ivp(slope, [0, 0], np.array([14.0]))[:, 0], each.sum(1)


def seasons(a, b, c):
    found = ivp(lambda t, y: c * (np.sin(a * t) > 0.9 * b - 0.1), [0.0], np.array([12 * np.pi / a]))
    return found[0], 6 * c * 2 * np.arccos(0.9 * b - 0.1) / a


def threshold_in_the_state(a, b, c):
    found = ivp(lambda t, y: -b * np.minimum(y, c), [3 * a], np.array([5.0]))
    return found[0], c * np.exp(-b * (5 - (3 * a - c) / (b * c)))


def brief_excursion(a, b, c):
    """The path is a parabola, which one step could cover."""
    slope = lambda t, y: [b * (7 - t), c * (y[0] > 24.5 * b - a / 50)]  # noqa: E731
    return ivp(slope, [0, 0], np.array([30.0]))[1], 2 * c * np.sqrt(a / (25 * b))


def forcing(a, b, c):
    """It has too many variables for all of their derivatives to be found at once."""
    rates = np.sin(a * KNOTS) + b * np.cos(c * KNOTS)
    found = ivp(lambda t, y: -np.interp(t, KNOTS, rates) * y, [1.0], KNOTS[[6, -1]])
    return found[0], np.exp([-np.trapezoid(rates[:7], KNOTS[:7]), -np.trapezoid(rates, KNOTS)])


def matrices_in_the_slope(a, b, c):
    matrix = np.array([[2 + a, b], [0.3, 2 * c]])
    found = ivp(lambda t, y: -np.linalg.solve(matrix, y), [1, 2], np.array([2.0]))
    return found[:, 0], linalg.expm(-2 * np.linalg.inv(matrix)) @ [1, 2]


def subjects_as_one_array(a, b, c):
    rates = a + b * KNOTS

    def slope(t, y):
        gut, blood = y.reshape(2, -1)
        return np.r_[-3 * c * gut, 3 * c * gut - rates / 5 * blood]

    found = ivp(slope, np.r_[1 + KNOTS, 0 * KNOTS], np.array([1.0, 2.0]))[18:, 1]
    areas = integrate.quad_vec(lambda t: np.exp(-rates * t), 0, c)[0]
    blood = (1 + KNOTS) * 3 * c / (3 * c - rates / 5) * (np.exp(-0.4 * rates) - np.exp(-6 * c))
    return [found, areas], [blood, -np.expm1(-rates * c) / rates]


def lands(t, y, gravity):
    return y[0]


lands.terminal, lands.direction = True, -1


def terminal_event(a, b, c):
    slope = lambda t, y, gravity: [y[1], -gravity]  # noqa: E731
    times = np.array([0.5, 1, 20, 30])
    run = integrate.solve_ivp(slope, (0, 30), [a, b], t_eval=times, events=lands, args=(c,))
    speed = np.sqrt(b * b + 2 * a * c)
    found = [run.t_events[0][0], run.y_events[0][0][1], run.y[1, -1], len(run.t), run.status]
    return found, [(b + speed) / c, -speed, b - c, 2, 1]


def many_events(a, b, c):
    def rises(t, y):
        return y[0] - c / 2

    def turns(t, y):
        return y[1]

    rises.direction = 1
    turns.terminal = 4
    run = integrate.solve_ivp(
        lambda t, y: [y[1], -b * b * y[0]], (0, np.inf), [0, a * b], events=[rises, turns]
    )
    first = np.arcsin(c / (2 * a)) / b
    return [*run.t_events[0], run.t[-1], run.y[0, -1]], [first, first + 2 * np.pi / b, 3.5 * np.pi / b, -a]


def dense_output(a, b, c):
    runs = []
    for rate in (b, 2 * b):
        runs.append(integrate.solve_ivp(lambda t, y: -rate * y, (0, 9), [a], dense_output=True))  # noqa: B023
    times = np.array([2 * c, c, 0.2])
    found = [*runs[0].sol(times)[0], runs[1].sol(c)[0], integrate.quad(lambda t: runs[0].sol(t)[0], 0, c)[0]]
    return found, [*(a * np.exp(-b * times)), a * np.exp(-2 * b * c), a / b * -np.expm1(-b * c)]


def complex_states(a, b, c):
    """Its settings follow the parameters too."""
    settings = {"method": integrate.DOP853, "max_step": a, "atol": [1e-9 * c] * 2, "rtol": [1e-8, 1e-9]}
    run = integrate.solve_ivp(lambda t, z: 1j * a * z - b * z, (0, c), [1j, 2], dense_output=True, **settings)
    wave = integrate.quad(lambda t: np.exp(1j * a * t - b * t), 0, c, complex_func=True)[0]
    rate = 1j * a - b
    found = np.array([*run.y[:, -1], run.sol(run.sol.t_max / 2)[1], wave])
    end = np.exp(rate * c)
    closed = np.array([1j * end, 2 * end, 2 * np.exp(rate * c / 2), (end - 1) / rate])
    return [found.real, found.imag], [closed.real, closed.imag]


def doses_picked_by_a_mask(a, b, c):
    given = np.array([0, 1, 2.5])
    found = ivp(lambda t, y: np.sum(a * np.exp(-b * (t - given[given <= t]))), [c], np.array([3.0]))
    return found[0], c - a / b * np.expm1(-b * (3 - given)).sum()


def chain_of_compartments(a, b, c):
    """Each state has derivatives by one more variable than the last."""
    found = ivp(
        lambda t, y: [0, -a * y[1], y[1] * y[0], b * y[2], c * y[3]], [2, 1, 0, 0, 0], np.array([1.0])
    )
    second = -2 * np.expm1(-a) / a
    third = (2 - second) / a
    return found[:, 0], [2, np.exp(-a), second, b * third, b * c * (1 - third) / a]


def scalar_roots(a, b, c):
    def f(x, power):
        return np.exp(b * x) - (a + c) ** power

    found = [
        optimize.brentq(f, 0, 5, args=(1,)),
        optimize.bisect(f, -a, 9 * b, 2),
        optimize.newton(f, 3.0, args=(3,)),
        optimize.root_scalar(f, (4,), bracket=[0, 9]).root,
        optimize.root_scalar(lambda x: (f(x, 5), b * np.exp(b * x)), x0=1, fprime=True).root,
        optimize.brenth(f, 0, 9, args=(6,)),
        optimize.ridder(f, 9, 0, (7,), full_output=True)[1].root,
        optimize.toms748(f, 0, 9, (8,)),
    ]
    return found, np.arange(1, 9) * np.log(a + c) / b


def separate_roots(a, b, c):
    wanted = a + b * KNOTS + c * KNOTS**2
    return optimize.newton(lambda x: np.sinh(x) - wanted, np.ones(18)), np.arcsinh(wanted)


def systems(a, b, c):
    def f(x):
        return [x[0] * x[1] - a * c, x[0] / x[1] - b]

    wanted = np.sqrt([a * c * b, a * c / b])
    return [optimize.fsolve(f, [3, 0.2]), optimize.root(f, np.ones(2)).x], [wanted, wanted]


def large_system(a, b, c):
    wanted = np.cos(a * KNOTS) + b * np.sin(c * KNOTS)
    f = lambda x: x**3 + 2 * x + np.roll(x, 1)  # noqa: E731
    given = f(wanted)
    return optimize.fsolve(lambda x: f(x) - given, np.zeros(18)), wanted


def fixed_points(a, b, c):
    found = [
        optimize.fixed_point(lambda x, s: s / (1 + x), 1.0, args=(a * b,)),
        optimize.fixed_point(lambda x: (1 + c) * x / (1 + x), 0.01, method="iteration"),
    ]
    return found, [np.sqrt(0.25 + a * b) - 0.5, c]


def scalar_minima(a, b, c):
    def f(x):
        return np.exp(a * x) - 3 * b * x + c

    free, held = optimize.minimize_scalar(f), optimize.minimize_scalar(f, bounds=(2 * c, 9), method="bounded")
    x = np.log(3 * b / a) / a
    return [free.x, free.fun, held.x, held.fun, optimize.fminbound(f, 0, 9)], [x, f(x), 2 * c, f(2 * c), x]


def minima(a, b, c):
    def f(x):
        return (x[0] - a) ** 2 + 9 * (x[1] - b * x[0] ** 2) ** 2 + 1

    free = optimize.minimize(f, [-1, 1], method="BFGS")
    held = optimize.minimize(f, [0, 0], bounds=[(None, c / 2), (None, None)])
    boxed = optimize.minimize(f, [3, 0], bounds=optimize.Bounds([2 * c, -9], 99))
    found = [*free.x, *held.x, held.fun, boxed.x[1]]
    return found, [a, b * a * a, c / 2, b * c * c / 4, (c / 2 - a) ** 2 + 1, 4 * b * c * c]


def older_minimisers(a, b, c):
    f = lambda x: np.sum(np.exp(a * x) - 3 * b * c * x)  # noqa: E731
    found = [optimize.brent(f), optimize.golden(f, brack=(0, 2)), optimize.fmin(f, [1.0], disp=False)[0]]
    return found, np.full(3, np.log(3 * b * c / a) / a)


def least_squares(a, b, c):
    given = np.array([a, b * c, 3 * c])
    misses = lambda x: np.exp(x[0]) - given  # noqa: E731
    free, held = optimize.least_squares(misses, [0.0]), optimize.least_squares(misses, [-1], bounds=(-9, 0))
    found = [free.x[0], free.cost, held.fun[1], optimize.root(misses, [0.0], method="lm").x[0]]
    return found, [np.log(given.mean()), 1.5 * given.var(), 1 - b * c, np.log(given.mean())]


def constrained_minimum(a, b, c):
    """One inequality holds the minimum, and the other does not."""
    constraints = [
        {"type": "eq", "fun": lambda x, total: x.sum() - total, "args": (c,)},
        {"type": "ineq", "fun": lambda x: [0.1 * a - x[2], x[0]]},
    ]
    best = optimize.minimize(lambda x: -np.log(x) @ [a, b, 1], np.ones(3) / 3, constraints=constraints)
    return best.x, [*(np.array([a, b]) * (c - 0.1 * a) / (a + b)), 0.1 * a]


def minimum_within_limits(a, b, c):
    constraints = [optimize.LinearConstraint([1, 1], 2, 2), optimize.NonlinearConstraint(np.exp, 0, [9, 99])]
    best = optimize.minimize(lambda x: (x[0] - 9 * a) ** 2 + (x[1] - b) ** 2, [0, 0], constraints=constraints)
    return [*best.x, best.fun], [
        np.log(9),
        2 - np.log(9),
        (np.log(9) - 9 * a) ** 2 + (2 - np.log(9) - b) ** 2,
    ]


def minima_at_kinks_and_edges(a, b, c):
    """The yield of a stock with a hockey stick is greatest where the stick bends."""
    loss = lambda F: -F / (F + a / 5) * min(1, (b / 2 / (F + c / 5)) ** 3)  # noqa: E731
    stick = optimize.minimize_scalar(loss, bounds=(0, 3))
    corner = optimize.minimize(lambda x: 3 * abs(x[0] ** 3 - a * c) + b * x[0], [2.0]).x[0]
    steep = optimize.minimize(lambda x: a * x[0] - np.sqrt(x[0]), [0.0], bounds=[(0, 5)]).x[0]
    F = b / 2 - c / 5
    return [stick.x, stick.fun, corner, steep], [F, -F / (F + a / 5), np.cbrt(a * c), 1 / (2 * a) ** 2]


def minimum_of_a_root(a, b, c):
    """A fourth derivative of the root, and of the logarithm."""
    inverse = lambda y: optimize.brentq(lambda x: np.log(x) - a * y, 1e-3, 1e3)  # noqa: E731
    return optimize.minimize_scalar(lambda y: inverse(y) - 3 * b * c * y, bounds=(0, 3)).x, np.log(
        3 * b * c / a
    ) / a


def finite_integrals(a, b, c):
    found = [
        integrate.quad(lambda x, rate: np.exp(-rate * x), -a, 3 * c, args=(b,))[0],
        integrate.quad(np.cos, 9 * a, b)[0],
        integrate.quad(lambda x: np.where(x < a, 1, b * x), 0, 3, points=[a])[0],
        integrate.quad(lambda x: c, 0, a, weight="sin", wvar=b)[0],
    ]
    first = (np.exp(a * b) - np.exp(-3 * b * c)) / b
    return found, [first, np.sin(b) - np.sin(9 * a), a + b * (9 - a * a) / 2, c * (1 - np.cos(a * b)) / b]


def fixed_rules(a, b, c):
    """Each is exact for a parabola."""
    x = a * np.array([0, 0.2, 0.5, 1.1, 1.2, 2])
    found = [
        integrate.simpson(b * x**2 + c, x),
        *integrate.cumulative_simpson(b * x**2 + c, x=x, initial=0)[[0, 3]],
        integrate.fixed_quad(lambda x: b * x**2 + c, 0, a, n=2)[0],
    ]
    ends = np.array([x[-1], 0, x[3], a])
    return found, b * ends**3 / 3 + c * ends


def logarithmic_weight(a, b, c):
    return integrate.quad(lambda x: c, 0, 1, weight="alg-loga", wvar=(a * b, 0))[0], -c / (1 + a * b) ** 2


def infinite_integrals(a, b, c):
    found = [
        integrate.quad(lambda x: np.exp(c * x) * tmb.dnorm(x, a, b), -np.inf, np.inf)[0],
        integrate.quad(lambda x: x ** (-0.3 - b), a, np.inf)[0],
        integrate.quad(lambda x: tmb.dnorm(x, a, b), -np.inf, c)[0],
    ]
    return found, [np.exp(c * a + (b * c) ** 2 / 2), a ** (0.7 - b) / (b - 0.7), tmb.pnorm(c, a, b)]


def tails_that_underflow(a, b, c):
    found = integrate.quad(lambda x: tmb.dnorm(x, a, b) ** (c / 2), -60, 60)[0]
    return found, (2 * np.pi * b * b) ** (0.5 - c / 4) / np.sqrt(c / 2)


def singular_ends(a, b, c):
    found = [
        integrate.quad(lambda x: x ** (a / 3 - 1) * np.exp(-b * x), 0, np.inf)[0],
        integrate.quad(lambda x: x ** (a - 0.5) * (c - x) ** (b / 2 - 1), 0, c)[0],
    ]
    beta = special.gammaln(a + 0.5) + special.gammaln(b / 2) - special.gammaln(a + 0.5 + b / 2)
    return found, [np.exp(special.gammaln(a / 3)) / b ** (a / 3), np.exp(beta) * c ** (a + b / 2 - 0.5)]


def hidden_switches(a, b, c):
    def hazard(t):
        return b if t < a else c * t

    found = [integrate.quad(hazard, 0, 3)[0], integrate.quad(lambda x: np.exp(-b * abs(x - a)), 0, np.inf)[0]]
    return found, [a * b + c * (9 - a * a) / 2, (2 - np.exp(-a * b)) / b]


def multiple_integrals(a, b, c):
    found = [
        integrate.dblquad(lambda y, x: x * np.exp(b * y), 0, a, 0, lambda x: c * x * x)[0],
        integrate.nquad(lambda y, x, s: s * y, [lambda x, s: (0, x), (0, a)], args=(b,))[0],
    ]
    return found, [(np.expm1(b * c * a * a) / (b * c) - a * a) / (2 * b), b * a**3 / 6]


def triple_integral(a, b, c):
    top = lambda x, y: c * x + y  # noqa: E731
    return integrate.tplquad(lambda z, y, x: z, 0, a, 0, b, 0, top)[0], a * b * (
        c * c * a * a / 6 + c * a * b / 4 + b * b / 6
    )


def vector_integral(a, b, c):
    rates = np.array([[a, b], [2 * a, 3 * b]])
    return integrate.quad_vec(lambda x: np.exp(-rates * x), 0, c)[0], -np.expm1(-rates * c) / rates


def quantile_of_an_integral(a, b, c):
    hazard = lambda t: a * np.exp(b * t)  # noqa: E731
    return optimize.brentq(lambda t: integrate.quad(hazard, 0, t)[0] - c, 0, 5), np.log1p(b * c / a) / b


def shooting(a, b, c):
    end = lambda start: integrate.solve_ivp(logistic, (0, a), [start], args=(b, 4)).y[0, -1]  # noqa: E731
    return optimize.brentq(lambda start: end(start) - 2 * c, 0.01, 3.9), logistic_curve(-a, 2 * c, b, 4)


@tmb.external(lambda x, power: (power * x ** (power - 1), np.log(x) * x**power), elementwise=True)
def foreign_power(x, power):
    return np.frompyfunc(math.pow, 2, 1)(x, power).astype(float)


@tmb.external(lambda x, matrix: (np.cos(matrix @ x)[:, None] * matrix, None))
def foreign_map(x, matrix):
    return np.fromiter(map(math.sin, matrix @ x), float)


@tmb.external([np.exp, np.exp, np.exp], elementwise=True)
def foreign_exp(x):
    return np.frompyfunc(math.exp, 1, 1)(x).astype(float)


def foreign_functions(a, b, c):
    x, matrix = np.array([a, b, c]), np.arange(6).reshape(2, 3) / 5
    found = [*foreign_power(x / 50, b), *foreign_map(x, matrix), integrate.quad(foreign_exp, a, 2 * c)[0]]
    return found, [*((x / 50) ** b), *np.sin(matrix @ x), np.exp(2 * c) - np.exp(a)]


NOT_CASES = (logistic, logistic_curve, ivp, lands)
CASES = {
    name: function
    for name, function in list(globals().items())
    if getattr(function, "__globals__", None) is globals() and function not in NOT_CASES
}
