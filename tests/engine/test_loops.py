"""Loops whose bodies are found on the graph: against CppAD, and bit for bit with and without their code."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tapes import build, f, laplace_by_cppad, to_dense

import tmbpy as tmb
from tmbpy import _core
from tmbpy.compiler import bodies

FIXED = 3


def filter_step(state, rate, theta, y):
    a, b = state
    seen, unseen = a * rate + b * theta[0] * 0.3, (1 - a) * (1 - rate) / (2 + b * b) - 0.1 * theta[1]
    total = seen * seen + unseen * unseen + y * y + 1
    return (seen / total + 0.2, -unseen / total / 3), total


def step_with_calls(state, rate, theta, y):
    a, b = state
    grown = a * f.exp(rate * (1 - a * a) / 3 + 0.1 * y * theta[0])
    total = 1 + f.invlogit(grown - b) + b * b
    return (f.sin(grown + 1), f.log(total) * f.tanh(theta[1] + f.sqrt(total))), total


def subjects(lengths, random=True, missing=0.0, guarded=False, filter_step=filter_step):
    """A filter for each subject, with an effect of its own and one that it shares with its neighbour."""
    rng, size = np.random.default_rng(len(lengths)), FIXED + len(lengths) + 1

    def objective(x):
        theta, u = x[:FIXED], x[FIXED:]
        nll = sum(4 * v * v for v in u)
        for k, length in enumerate(lengths):
            rate, state = f.invlogit(theta[2] + u[k]), (f.sin(u[k + 1]), f.cos(theta[1] * k))
            for y in rng.normal(size=length).tolist():
                following, total = filter_step(state, rate, theta, y)
                if rng.random() >= missing:
                    state, nll = following, nll + f.log(total) / length
                if guarded:  # NaN in a branch not taken
                    spoilt = filter_step((f.sqrt(-total), state[1]), rate, theta, y)[1]
                    nll = nll + f.where(total < 0, spoilt, 0.0)
        return nll

    return build(objective, size, range(FIXED, size) if random else ()), rng.normal(0, 0.4, size)


MODELS = {
    "one chain": lambda: subjects([300]),
    "equal subjects": lambda: subjects([40] * 9),
    "unequal subjects with gaps": lambda: subjects(range(30, 130, 3), missing=0.2),
    "a branch not taken": lambda: subjects([40] * 5, guarded=True),
    "calls in the recursion": lambda: subjects([45] * 9, filter_step=step_with_calls),
    "calls in a branch not taken": lambda: subjects([60] * 2, guarded=True, filter_step=step_with_calls),
}


@cache
def model_and_point(name):
    return MODELS[name]()


def plan_with_bodies(model, x, compiled=0):
    """With every body that has any gain, of which the `compiled` commonest get their code."""
    plan = _core.Plan(model.record(x), batch=False, fits=1e9)
    bodies.compile_bodies(sorted(plan.bodies, key=lambda body: -body.repeat_count)[:compiled])
    return plan


def results(plan, x, threads=1):
    space = _core.Workspace(plan, tolerance=1e-12, threads=threads)
    value = space.laplace(x[:FIXED], x[FIXED:])
    return value, space.gradient(), to_dense(space.inner_hessian()), space.mode


@pytest.mark.parametrize("name", MODELS)
def test_bodies_agree_with_cppad_to_third_order(name):
    model, x = model_and_point(name)
    plan = plan_with_bodies(model, x)
    facts = plan.describe()
    assert facts["compiled_operations"] > facts["general_operations"] / 2
    value, gradient, inner, mode = results(plan, x)
    want = laplace_by_cppad(model, x, np.r_[x[:FIXED], mode], np.arange(FIXED, x.size))
    assert value == pytest.approx(want[0], rel=1e-12)
    assert_allclose(gradient, want[1], rtol=1e-9, atol=1e-11)
    assert_allclose(inner, want[2][FIXED:, FIXED:], rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("name", MODELS)
def test_neither_code_nor_threads_change_a_bit(name):
    model, x = model_and_point(name)
    plan = plan_with_bodies(model, x, compiled=2)
    assert bodies.compile_bodies(sorted(plan.bodies, key=lambda body: -body.repeat_count)[:2]) == 2
    for got, want in zip(results(plan, x, threads=3), results(plan_with_bodies(model, x), x), strict=True):
        assert_array_equal(got, want)


def test_subjects_of_unequal_lengths_share_a_few_bodies_in_many_pieces():
    model, x = model_and_point("unequal subjects with gaps")
    plan = _core.Plan(model.record(x), batch=False, fits=1e9)
    facts = plan.describe()
    covered = sorted(body.repeat_count * len(body.lines) for body in plan.bodies)
    assert sum(covered[-3:]) > 0.7 * facts["general_operations"]
    assert facts["pieces"] > 2


def test_the_hessian_of_a_loop_without_random_effects():
    model, x = subjects([60] * 8, random=False)
    value, gradient, hessian, _ = model.cppad_derivatives(x, x)
    space = _core.Workspace(plan_with_bodies(model, x, compiled=1))
    assert_allclose(np.hstack(space.joint(x)), [value, *gradient], rtol=1e-11, atol=1e-13)
    assert_allclose(space.hessian(x), hessian, rtol=1e-10, atol=1e-12)


@tmb.model
def forward_algorithm(y, mean, stay):
    p, belief, nll = tmb.invlogit(stay), np.full(2, 0.5), 0.0
    moves, emitted = np.array([[p[0], 1 - p[0]], [1 - p[1], p[1]]]), tmb.dnorm(y[:, None] - mean)
    for t in range(len(y)):
        belief = belief @ moves * emitted[t]
        nll, belief = nll - np.log(belief.sum()), belief / belief.sum()
    return nll


def test_a_long_loop_is_compiled_and_gives_the_same_without_a_compiler(monkeypatch):
    y = np.random.default_rng(1).normal(np.arange(25_000) // 20 % 2 * 3, 1)
    start = {"mean": [0.0, 2.0], "stay": [1.0, 1.0]}
    obj = tmb.make_adfun(forward_algorithm, {"y": y}, start)
    assert tmb.performance(obj).plan["compiled_operations"] > 7 * y.size
    assert obj.fn() == pytest.approx(forward_algorithm(y, *map(np.array, start.values())), rel=1e-12)

    bodies._compiled.cache_clear()
    monkeypatch.setenv("CXX", "no such compiler")
    interpreted = obj.with_data(y=y)
    bodies._compiled.cache_clear()
    assert (interpreted.fn(), *interpreted.gr()) == (obj.fn(), *obj.gr())
    assert_array_equal(interpreted.he(), obj.he())


@tmb.model
def changing_pivots(y, theta, u):
    """Each step solves a system whose largest entries move about, and factors another."""
    state, nll = np.array([0.3, -0.2, 0.1]) + u, 4 * (u**2).sum()
    for row in y:
        a = np.array([row, np.roll(row, 1), np.roll(row, 2)]) + 0.2 * np.outer(state, theta)
        root = np.linalg.cholesky(np.outer(state, state) + np.eye(3))
        state = root @ np.linalg.solve(a, state + theta) / 3
        nll += (state**2).sum() / len(y)
    return nll


def test_pivots_and_roots_are_steps_of_bodies():
    rng = np.random.default_rng(2)
    y = rng.permuted(np.tile([3.0, 0.5, -0.7], (40, 1)), axis=1)
    obj = tmb.make_adfun(changing_pivots, {"y": y}, {"theta": [0.4, -0.3, 0.6], "u": np.zeros(3)}, random="u")
    model, x = obj.model, obj.start
    plan = plan_with_bodies(model, x)
    richest = max(plan.bodies, key=lambda body: len({step for step, *_ in body.lines}))
    assert {step for body in plan.bodies for step, *_ in body.lines} >= {"root", "outweigh", "choose"}
    value, gradient, inner, mode = results(plan, x)
    assert model.cppad_derivatives(x, x)[0] == pytest.approx(changing_pivots(y, x[:3], x[3:]), rel=1e-12)
    want = laplace_by_cppad(model, x, np.r_[x[:FIXED], mode], np.arange(FIXED, x.size))
    assert value == pytest.approx(want[0], rel=1e-12)
    assert_allclose(gradient, want[1], rtol=1e-9, atol=1e-11)
    assert_allclose(inner, want[2][FIXED:, FIXED:], rtol=1e-10, atol=1e-12)
    assert bodies.compile_bodies([richest]) == 1
    assert_array_equal(results(plan, x)[1], gradient)


@tmb.model
def projected(y, A, bend, theta, u):
    field = np.exp(theta[0]) * u
    mean = A @ (np.sinh(field) if bend else field) + A @ np.exp(theta[1] * np.arange(len(u)) / 9)
    return (u**2).sum() + (np.exp(theta[2] + mean / 4) - y * mean).sum()


@pytest.mark.parametrize(("bend", "share"), [(False, 0.1), (True, 0.1), (True, 1.0)])
def test_data_times_any_vector_is_one_node_for_each_row(bend, share):
    rng = np.random.default_rng(3)
    A = rng.normal(size=(80, 20)) / 5 * (rng.random((80, 20)) < share)
    data = {"y": rng.random(80), "A": A, "bend": bend}
    obj = tmb.make_adfun(projected, data, {"theta": [-0.5, 0.1, 0.2], "u": np.zeros(20)}, random="u")
    plan, x = obj.recordings.kept[0].plan, obj.start
    assert plan.operation_count < 15 * 80
    assert (sum(batch["terms"] for batch in plan.describe()["batches"]) > 50) == (share < 1)
    value, gradient, _, mode = results(plan, x)
    want = laplace_by_cppad(obj.model, x, np.r_[x[:FIXED], mode], np.arange(FIXED, x.size))
    assert value == pytest.approx(want[0], rel=1e-12)
    assert_allclose(gradient, want[1], rtol=1e-9, atol=1e-11)


@tmb.model
def rescaled(y, theta):
    nll = 0.0
    for block in y:
        nll += np.cosh(block * np.exp(0.37 * theta)).sum()
    return nll


def test_what_recurs_among_many_distinct_data_stays_one_node():
    y = np.random.default_rng(4).normal(size=(2000, 80))
    obj = tmb.make_adfun(rescaled, {"y": y}, {"theta": 0.2})
    assert obj.fn() == pytest.approx(rescaled(y, 0.2), rel=1e-12)
    assert obj.recordings.kept[0].plan.operation_count == 4 * y.size + 3


def test_separate_subjects_of_a_large_model_are_dense_blocks():
    rng = np.random.default_rng(5)

    def objective(x):
        nll = sum(4 * v * v for v in x[FIXED:])
        for first, second in zip(x[FIXED::2], x[FIXED + 1 :: 2], strict=True):
            state = f.sin(first), f.cos(second)
            for y in rng.normal(size=1200).tolist():
                state, total = filter_step(state, f.invlogit(x[2] + first * second), x, y)
                nll = nll + f.log(total) / 100
        return nll

    model, x = build(objective, FIXED + 8, range(FIXED, FIXED + 8)), rng.normal(0, 0.4, FIXED + 8)
    plan = _core.Plan(model.record(x))
    assert plan.describe()["general_operations"] > 100_000
    assert (plan.describe()["directions"], plan.describe()["hessian_entries"]) == (2, 12)
    value, gradient, _, mode = results(plan, x)
    want = laplace_by_cppad(model, x, np.r_[x[:FIXED], mode], np.arange(FIXED, x.size))
    assert_allclose([value, *gradient], [want[0], *want[1]], rtol=1e-9)
