"""Kinks at an estimate, and parameters or reported values that act through a comparison."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import tmbpy as tmb

RNG = np.random.default_rng(1)
T = np.arange(30.0)
NOISE = RNG.normal(size=30)
STEPPED = 4 * (T >= 20) + NOISE

MEANS = [
    lambda t, a, b, tau: np.where(t < tau, a, b),
    lambda t, a, b, tau: a + b * (t >= tau),
    lambda t, a, b, tau: a + b * np.sign(t - tau),
    lambda t, a, b, tau: a + b * (t - tau) / abs(t - tau),
    lambda t, a, b, tau: a + b * np.nan_to_num(np.where(t < tau, np.nan, 1)),
    lambda t, a, b, tau: a + b * np.floor(t / tau),
    lambda t, a, b, tau: a + b * np.heaviside(t - np.exp(np.log(tau)), 0.5),
    lambda t, a, b, tau: np.where(t < tau, a, b + 0.01 * (t - tau)),
    lambda t, a, b, tau: a + b * np.searchsorted([tau, 100], t),
]


@tmb.model
def change_point(which, has_prior, y, t, a, b, tau):
    nll = -tmb.dnorm(y, MEANS[which](t, a, b, tau), 1, log=True).sum()
    return nll - has_prior * tmb.dnorm(tau, 10.5, 10, log=True)


def build_change_point(which, has_prior=True, **options):
    data = {"which": which, "has_prior": has_prior, "y": STEPPED, "t": T}
    return tmb.make_adfun(change_point, data, {"a": 0.0, "b": 0.0, "tau": 10.5}, **options)


@pytest.mark.parametrize("options", [{}, {"has_prior": False}, {"random": "tau"}, {"random": ["a", "b"]}])
@pytest.mark.parametrize("which", range(len(MEANS)))
def test_a_change_point_is_not_passed_off_as_estimated(which, options):
    fit = tmb.fit(obj := build_change_point(which, **options))
    assert not fit.converged and "comparison" in fit.message
    assert (fit.findings[0].kind, fit.findings[0].parameters) == ("jump", ["tau"])
    report = tmb.sdreport(obj)
    assert np.isnan(report.summary()["std_error"]).all() and "jumps with tau" in report.message


@pytest.mark.parametrize("first_after", [11, 20])
def test_a_change_point_between_steep_jumps(first_after):
    obj = build_change_point(0).with_data(y=30 * (first_after <= T) + NOISE)
    assert [(each.kind, each.parameters) for each in tmb.fit(obj).findings] == [("jump", ["tau"])]


@pytest.mark.parametrize("size", [5, 3000])
def test_random_effects_behind_a_threshold(size):
    @tmb.model
    def latent(y, m, u):
        return -(tmb.dnorm(y, m + 2 * (u > 1), 1, log=True) + tmb.dnorm(u, 0, 1, log=True)).sum()

    obj = tmb.make_adfun(latent, {"y": np.resize(STEPPED, size)}, {"m": 0.0, "u": np.zeros(size)}, random="u")
    assert [(each.kind, each.parameters) for each in tmb.fit(obj).findings] == [("jump", ["u"])]


@pytest.mark.parametrize("floor", [1e-9, 1e-300])
def test_a_floor_under_a_logarithm_is_no_jump(floor):
    @tmb.model
    def share(floor, p):
        tmb.adreport(odds=1 / np.where(p < 2, p - 0.05, 1))
        return -tmb.dbinom(2, 20, np.clip(p, floor, 0.999), log=True)

    obj = tmb.make_adfun(share, {"floor": floor}, {"p": 0.5})
    assert tmb.fit(obj).message == "Converged."
    errors, error = tmb.sdreport(obj).std_errors(), (0.1 * 0.9 / 20) ** 0.5
    assert (errors["p"], errors["odds"]) == pytest.approx((error, error / 0.05**2), rel=1e-4)


def test_a_change_point_that_map_fixes_is_data():
    fit = tmb.fit(obj := build_change_point(0, map={"tau": None}))
    assert fit.converged and fit.par == pytest.approx([STEPPED[:11].mean(), STEPPED[11:].mean()])
    assert tmb.sdreport(obj).summary()["std_error"].tolist() == pytest.approx([11**-0.5, 19**-0.5])


@pytest.mark.parametrize("mean", ["t(i) < tau ? a : b", "CppAD::CondExpLt(t(i), tau, a, b)"])
def test_a_change_point_in_a_template(tmp_path, mean):
    (path := tmp_path / "step.cpp").write_text(f"""
        #include <TMB.hpp>
        template <class Type> Type objective_function<Type>::operator()() {{
          DATA_VECTOR(y); DATA_VECTOR(t); PARAMETER(a); PARAMETER(b); PARAMETER(tau);
          Type nll = -dnorm(tau, Type(10.5), Type(10), true);
          for (int i = 0; i < y.size(); i++) nll -= dnorm(y(i), Type({mean}), Type(1), true);
          return nll;
        }}""")
    fit = tmb.fit(tmb.make_adfun(path, {"y": STEPPED, "t": T}, {"a": 0.0, "b": 0.0, "tau": 10.5}))
    assert [(each.kind, each.parameters) for each in fit.findings] == [("jump", ["tau"])]


def test_a_template_that_compares_an_effect_with_a_parameter(tmp_path):
    (path := tmp_path / "limit.cpp").write_text("""
        #include <TMB.hpp>
        template <class Type> Type objective_function<Type>::operator()() {
          DATA_VECTOR(z); PARAMETER(limit); PARAMETER_VECTOR(u);
          Type nll = (u * u).sum() - dnorm(z, limit, Type(1), true).sum();
          if (u(9) < limit) nll -= 5;
          return nll;
        }""")
    for count in (1, 2, 3, 4):  # at some of these, moving both at once keeps the comparison's side
        obj = tmb.make_adfun(
            path, {"z": np.full(count, -0.1)}, {"limit": -0.2, "u": np.zeros(10)}, random="u"
        )
        assert "jump" in [each.kind for each in tmb.fit(obj).findings]


LOSSES = {
    "absolute": lambda y, t, x: abs(y - x[0]).sum() + (x[1] - 1) ** 2,
    "quantile": lambda y, t, x: np.maximum(0.3 * (y - x[0]), 0.7 * (x[0] - y))[:29].sum() + x[1] ** 2,
    "lasso": lambda y, t, x: ((y - x[0] - x[1] * np.cos(t)) ** 2).sum() / 2 + 100 * abs(x[0]),
    "balanced": lambda y, t, x: x[0] ** 2 + 3 * abs(x[0]) + x[1] ** 2,
    "one-sided": lambda y, t, x: x[0] ** 2 + 3 * np.maximum(-x[0], 0) + x[1] ** 2,
    "cone": lambda y, t, x: ((x - 0.1) ** 2).sum() + 3 * np.linalg.norm(x),
    # These are smooth where they are least.
    "huber": lambda y, t, x: special.huber(1, y - x[0] - x[1] * t).sum(),
    "dead side": lambda y, t, x: ((np.minimum(x, 0) + 2) ** 2).sum(),
    "ridge": lambda y, t, x: ((x * x) - np.maximum(-x, 0)).sum(),
    "wall": lambda y, t, x: np.where(x[0] < 2.5, ((x - 2) ** 2).sum(), 100),
    "far jump": lambda y, t, x: 100 * ((x - 2) ** 2).sum() + (x[0] > 3),
    "removable": lambda y, t, x: (np.where(x[0] == 0, 1, np.expm1(x[0]) / x[0]) - np.e + 1) ** 2 + x[1] ** 2,
}


@tmb.model
def loss(name, y, t, x):
    return LOSSES[name](y, t, x)


def build_loss(name, start):
    return tmb.make_adfun(loss, {"name": name, "y": STEPPED[1:], "t": T[1:]}, {"x": np.full(2, start)})


@pytest.mark.parametrize("start", [0.0, 0.7])
@pytest.mark.parametrize("name", ["absolute", "quantile", "lasso", "balanced", "one-sided", "cone"])
def test_a_kink_at_the_estimate_is_named(name, start):
    fit = tmb.fit(obj := build_loss(name, start))
    kinked = ["x[0]", "x[1]"] if name == "cone" else ["x[0]"]
    assert not fit.converged and [each.parameters for each in fit.findings if "kink" in each.text] == [kinked]
    first = {"absolute": np.median(STEPPED[1:]), "quantile": np.sort(STEPPED[1:])[8]}.get(name, 0)
    assert fit.par[0] == pytest.approx(first, abs=1e-5)
    report = tmb.sdreport(obj)
    assert "kink" in report.message and np.isnan(report.std_errors()["x"][0])


@pytest.mark.parametrize("name", ["huber", "dead side", "ridge", "wall", "far jump", "removable"])
def test_pieces_elsewhere_do_no_harm(name):
    fit = tmb.fit(obj := build_loss(name, 0.0))
    best = optimize.minimize(
        lambda x: loss(name, STEPPED[1:], T[1:], x), [-0.3, -0.3], method="Nelder-Mead", tol=1e-9
    )
    assert fit.converged and not fit.findings and fit.par == pytest.approx(best.x, abs=1e-4)
    assert np.isfinite(tmb.sdreport(obj).std_errors()["x"]).all()


def test_a_broken_line_keeps_its_errors_on_one_of_many_slight_kinks():
    @tmb.model
    def broken(y, t, slope, knot):
        return -tmb.dnorm(y, slope * np.maximum(t - knot, 0), 1, log=True).sum()

    t, kinds = np.linspace(0, 10, 400), set()
    for seed in range(8):
        y = np.maximum(t - 5, 0) + np.random.default_rng(seed).normal(size=400)
        fit = tmb.fit(obj := tmb.make_adfun(broken, {"y": y, "t": t}, {"slope": 0.5, "knot": 4.0}))
        assert fit.converged != ("kink" in fit.message)
        slope, knot = fit.par
        design = np.column_stack([np.maximum(t - knot, 0), -slope * (t > knot)])
        expected = np.sqrt(np.linalg.inv(design.T @ design).diagonal())
        assert tmb.sdreport(obj).summary()["std_error"].to_numpy() == pytest.approx(expected, rel=0.03)
        kinds.add(fit.converged)
    assert kinds == {True, False}


def test_a_mode_of_the_random_effects_at_a_kink_is_named():
    @tmb.model
    def sparse_effects(y, log_rate, u):
        return (np.exp(log_rate) * abs(u) - log_rate - tmb.dnorm(y, u, 1, log=True)).sum()

    obj = tmb.make_adfun(sparse_effects, {"y": [0.2, 3, -4]}, {"log_rate": 0.0, "u": np.zeros(3)}, random="u")
    with pytest.raises(tmb.ModelError, match=r"kink.*u\[0\]"):
        tmb.fit(obj)


@pytest.mark.parametrize("random", [(), "level"])
def test_reported_values_that_jump_get_the_errors_of_draws(random):
    @tmb.model
    def flood(y, heights, other, level):
        tmb.adreport(
            share=(heights < level).mean(),
            is_high=level > 0.2,
            mixed=level + np.where(heights < level, 0.01, 0).sum(),
            depth=np.maximum(level - heights, 0).mean(),
            never=level > 50,
            by_nan=np.nansum(np.where(heights < level, 1 / 400, np.nan)),
        )
        return other**2 - tmb.dnorm(y, level, 1, log=True).sum()

    data = {"y": np.linspace(-1.5, 1.7, 25), "heights": np.linspace(-2, 2, 400)}
    tmb.fit(obj := tmb.make_adfun(flood, data, {"other": 0.0, "level": 0.0}, random=random))
    report = tmb.sdreport(obj, report_covariance=True)
    errors, chance = report.std_errors(), stats.norm.sf(0.2, 0.1, 0.2)
    drawn = {"share": 0.05, "is_high": np.sqrt(chance * (1 - chance)), "mixed": 0.4, "by_nan": 0.05}
    assert [(each.kind, each.parameters) for each in report.findings] == [("jump", list(drawn))]
    assert {name: errors[name] for name in drawn} == pytest.approx(drawn, rel=0.05)
    assert (errors["depth"], errors["never"]) == pytest.approx((0.2 * (data["heights"] < 0.1).mean(), 0))
    assert report.cov_report[0, 3] == pytest.approx(errors["share"] * errors["depth"], rel=0.1)


def test_a_smooth_loss_in_pieces_from_starts_of_zero():
    @tmb.model
    def logistic(in_pieces, y, x, slope, log_sd, u):
        eta = slope * x + u[:, None]
        total = np.maximum(eta, 0) + np.log1p(np.exp(-abs(eta))) if in_pieces else np.log(1 + np.exp(eta))
        return (total - y * eta).sum() - tmb.dnorm(u, 0, np.exp(log_sd), log=True).sum()

    rng = np.random.default_rng(2)
    data = {"y": rng.binomial(1, special.expit(rng.normal(0, 1.5, (30, 1))), (30, 4)), "x": T[:, None] % 2}
    start = {"slope": 0.0, "log_sd": 0.0, "u": np.zeros(30)}
    pieces, whole = (
        tmb.fit(tmb.make_adfun(logistic, data | {"in_pieces": each}, start, random="u"))
        for each in (True, False)
    )
    assert pieces.converged and pieces.par == pytest.approx(whole.par, abs=1e-6)
