"""The object that `make_adfun` returns."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from tmbpy import _core
from tmbpy.errors import ModelError, model_error
from tmbpy.objective.bounds import Bounds
from tmbpy.objective.curvature import Curvature, measure_curvature
from tmbpy.objective.data import plain_copy
from tmbpy.objective.escape import Escape, find_escape
from tmbpy.objective.evaluator import Evaluator, Point, ProfilingEvaluator
from tmbpy.objective.failure import explain, not_finite
from tmbpy.objective.history import History, Optimum
from tmbpy.objective.layout import listed, reported, unknown_name
from tmbpy.objective.nearby import beside_singularity
from tmbpy.objective.nesting import flattened, nested, within
from tmbpy.objective.problem import Problem
from tmbpy.objective.quadrature import node_count, obstacle
from tmbpy.objective.recording import Recording, Recordings, symmetric_matrix
from tmbpy.objective.simulation import Names, Recipe, as_names

if TYPE_CHECKING:
    from scipy.sparse import csc_array


class _Caller(threading.local):
    evaluator: Evaluator | None = None
    last: Point | None = None
    #: The fit from whose mode `last` was found, if it is near one.
    origin: Optimum | None = None


class Objective:
    """A negative log-likelihood as a function of its free fixed effects. Threads may share it.

    A point `x` is a vector like `par`, or a dict of changes to the default point by name. The default point
    is the last fit, or else the best point seen.
    """

    def __init__(self, problem: Problem) -> None:
        began = perf_counter()
        self.problem = problem
        #: `layout` and `start` cover all free parameters; `fixed` and `effects` are its two parts.
        self.model, self.layout, self.start = problem.bind()
        inner = (*problem.random, *problem.profile)
        self.fixed = self.layout.subset(self.layout.blocks.keys() - inner)
        self.effects = self.layout.subset(inner)
        self.recordings = self._record(self.model, inner, warn=problem.program.expects_fixed_branches)
        if flat := self.recordings.kept[0].plan.flat_effects:
            raise model_error(
                ValueError,
                f"The objective has no curvature in {listed([self.effects.labels[k] for k in flat])}. "
                "A random effect needs a distribution; one that is not used can be fixed with map.",
            )
        #: The recordings in which only the true random effects are random.
        self.marginal = self.recordings
        if problem.profile:
            self.marginal = self._record(problem.model(self.layout, problem.random), problem.random)
        self._begin(problem.settings.quadrature)
        self.setup_seconds = perf_counter() - began

    def _begin(self, nodes: int) -> None:
        """Chooses the integral, of which nothing is known yet."""
        if nodes > 1 and (reason := self._obstacle(nodes)):
            raise model_error(ValueError, reason)
        self.problem = replace(self.problem, settings=replace(self.problem.settings, quadrature=nodes))
        self.marginal = self.marginal.with_quadrature(nodes)
        self.recordings = self.recordings.with_quadrature(1) if self.problem.profile else self.marginal
        #: The lowest point seen.
        self.best: Point | None = None
        self._history = History()
        self._failed: Point | None = None
        self._curvature: tuple[Point, Curvature] | None = None
        self._recipes: dict[Any, Recipe] = {}
        self._caller = _Caller()

    def _obstacle(self, nodes: int) -> str | None:
        effects = self.layout.subset(self.problem.random) if self.problem.profile else self.effects
        return obstacle(self.marginal.kept[0].plan, effects, nodes) if effects.size else None

    def _record(self, model: _core.Model, random: tuple[str, ...], warn: bool = False) -> Recordings:
        x, tape = self.start, model.record(self.start)
        if fault := not_finite(tape, " at the starting values"):
            # TMB lets its users, and so packages, choose such a start.
            is_for_tmb = self.problem.program.expects_fixed_branches
            beside = beside_singularity(model, x, ~self.layout.mask(random)) if is_for_tmb else None
            if beside is None or not_finite(tape := model.record(beside)):
                raise model_error(ValueError, fault)
            x = beside
        first = Recording(model, x, tape, self.problem.settings)
        return Recordings(model, self.layout.mask(random), self.problem.settings, first, warn=warn)

    @property
    def par(self) -> np.ndarray:
        """The starting values of the free fixed effects."""
        return self.start[self.recordings.fixed]

    @property
    def names(self) -> list[str]:
        """The labels of `par`, such as beta[0]."""
        return list(self.fixed.labels)

    @property
    def fitted(self) -> Point | None:
        """Where the last fit ended."""
        return last.point if (last := self._history.last) else None

    @property
    def bounds(self) -> Bounds:
        """The lower and upper bounds of the last fit."""
        return self.bounds_at(None)

    @property
    def joint(self) -> Joint:
        return Joint(self)

    @property
    def failure(self) -> str | None:
        """Why the objective was undefined, the last time that it was."""
        return self.explain(self._failed) if self._failed else None

    def fn(self, x: Any = None) -> float:
        """The objective. Where it is undefined this is NaN or infinite, and `failure` says why."""
        return self.point(x).value

    def gr(self, x: Any = None) -> np.ndarray:
        """The exact gradient of `fn`."""
        point = self.point(x)
        gradient = self.evaluator.gradient(point)
        if not np.isfinite(gradient).all():
            self._failed = point
        return gradient.copy()

    def he(self, x: Any = None) -> np.ndarray:
        """The Hessian of `fn`: exact without random effects, and a difference of `gr` with them."""
        point = self.point(x)
        if not self.effects.size and not point.failure:
            return self.evaluator.exact_hessian(point.theta)
        return self.curvature(point).hessian.copy()

    def unpack(self, x: Any = None) -> dict[str, Any]:
        """All parameters by name and in their own shapes, with the random effects at their mode."""
        return nested(self.layout.unpack(self.all_parameters(x)))

    def report(self, x: Any = None) -> dict[str, np.ndarray]:
        """The reported values by name, with the random effects at their mode."""
        return reported(self.model.run(self.all_parameters(x)))

    def simulate(
        self, x: Any = None, seed: Any = None, *, hold: bool | Names = False, observed: Names | None = None
    ) -> dict[str, Any]:
        """New random effects and data by name, with what the model reports for them.

        Args:
            x: The fixed effects, or all parameters, such as one of `joint_draws`.
            seed: As for `numpy.random.default_rng`.
            hold: True leaves the random effects as in `x`, or at their mode. Or it names effects and data.
            observed: The data to draw. By default those that are the first argument of a density.
        """
        point = self.all_parameters(x)
        values = self.recipe(point, hold, observed).draw(self.problem, self.layout, point, seed).values
        return nested(values, self.layout.blocks)

    def with_data(self, /, **changes: Any) -> Objective:
        """A new object with the same model and starting values, in which these data items are replaced."""
        problem = self.problem
        optional = [name for name in problem.program.optional if not within(name, problem.parameters)]
        known = dict.fromkeys([*problem.data, *optional])
        for name in changes:
            if name not in known:
                raise unknown_name(name, known, "with_data", "among the model's data")
        return Objective(problem.with_data({name: plain_copy(value) for name, value in changes.items()}))

    @property
    def quadrature(self) -> int:
        """The nodes in each dimension of a cluster. One is the Laplace approximation."""
        return self.problem.settings.quadrature

    @property
    def cluster_depth(self) -> int | None:
        """The dimensions d of the largest cluster, or None if quadrature cannot serve the model.

        With n nodes, `fn` and `gr` each take n ** d passes over the model.
        """
        if self._obstacle(1):
            return None
        return self.marginal.kept[0].plan.clusters[0] if self.marginal.random.size else 0

    def with_quadrature(self, nodes: int) -> Objective:
        """A new object that integrates with this many nodes. It shares the recording, but not the fits."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), setup_seconds=0.0)
        other._begin(node_count(nodes))
        return other

    def __repr__(self) -> str:
        sizes = f"{self.fixed.size} fixed and {self.effects.size} random effects"
        return f"<Objective {self.problem.program.name}: {sizes}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self.problem,), {"best": self.best, "_history": self._history}

    # What inference builds on.

    @property
    def evaluator(self) -> Evaluator:
        """The calling thread's own."""
        if self._caller.evaluator is None:
            self._caller.evaluator = self.new_evaluator()
        return self._caller.evaluator

    def new_evaluator(self) -> Evaluator:
        """One without a history, so that its results are the same in any process."""
        if self.problem.profile:
            return ProfilingEvaluator(self.recordings, self.marginal)
        return Evaluator(self.recordings)

    def theta(self, x: Any, what: str = "x") -> np.ndarray:
        """The vector of fixed effects that a user's `x` stands for."""
        if isinstance(x, bool | np.bool_):
            raise TypeError(f"{what} takes the values of the fixed effects, not {x}")
        known = self.fitted or self.best
        default = known.theta if known else self.par
        return default if x is None else self.fixed.point(x, default, what)

    def _split(self, given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Values by name or label, as the others and those of random effects."""
        flat = flattened(given, self.layout.blocks)
        effects = {name: value for name, value in flat.items() if self.effects.has(name)}
        return {name: value for name, value in flat.items() if name not in effects}, effects

    def first_theta(self, start: Any) -> np.ndarray:
        """The fixed effects from which a fit begins. A fit's `parameters` can serve as `start`."""
        if isinstance(start, Mapping):
            start = self._split(start)[0]
        return self.par if start is None else self.fixed.point(start, self.par, "start")

    def given_mode(self, start: Any) -> np.ndarray | None:
        """The random effects in `start`, unless it has none, or those of a model of another size."""
        if isinstance(start, Mapping):
            given = self._split(start)[1]
            with suppress(ModelError):
                return self.effects.vector(given, self.first_mode, "start") if given else None
        return None

    def point(self, x: Any, what: str = "x") -> Point:
        """Evaluates at `x`, unless that has been done.

        Near a fit the inner problem starts from that fit's mode. Elsewhere it starts from the last point.
        """
        theta, caller = self.theta(x, what), self._caller
        origin = self._history.near(x, theta)
        last = caller.last if origin is caller.origin else None
        for known in (origin.point, last) if origin else (last, self.best):
            if known and not known.is_rough and known.theta.tobytes() == theta.tobytes():
                return known
        if origin is not caller.origin:
            self.evaluator.forget()
        earlier = (origin.point,) if origin else (caller.last, self.best)
        point = self._solve(
            theta, [*(known.mode for known in dict.fromkeys(earlier) if known), self.first_mode]
        )
        if not point.failure:
            caller.last, caller.origin = point, origin
        return point

    def first_point(self, start: Any, theta: np.ndarray) -> Point:
        """Where a fit begins. Unless `start` resumes an earlier search, it owes nothing to earlier calls."""
        is_best = self.best is not None and np.array_equal(self.best.theta, theta)
        modes = [self.first_mode] if (mode := self.given_mode(start)) is None else [mode, self.first_mode]
        if start is None or mode is not None or not (is_best or self._history.near(start, theta)):
            self.evaluator.forget()
            if not (point := self._solve(theta, modes)).failure or not point.mode.size:
                return point
        return self.point(start if np.array_equal(start, theta) else theta)

    @property
    def first_mode(self) -> np.ndarray:
        """The starting values of the random effects."""
        return self.start[self.recordings.random]

    def _solve(self, theta: np.ndarray, starts: list[np.ndarray]) -> Point:
        """From the first of `starts` that works."""
        for start in starts if self.effects.size else starts[:1]:
            if np.isnan(theta).any():
                point = Point(theta, np.nan, start, _core.Failure.NOT_FINITE)
            elif not (point := self.evaluator.evaluate(theta, start)).failure:
                self.offer(point)
                return point
            else:
                self.evaluator.forget()
        self._failed = point
        return point

    def bounds_at(self, x: Any, what: str = "x") -> Bounds:
        """Those of the fit to which `x` belongs: the nearest whose bounds allow it."""
        return self._history.bounds(x, self.theta(x, what))

    def defined_point(self, x: Any, what: str = "x") -> Point:
        """Like `point`, but raises where the objective is undefined."""
        point = self.point(x, what)
        if point.failure:
            raise model_error(ValueError, self.explain(point))
        return point

    def all_parameters(self, x: Any) -> np.ndarray:
        """The fixed effects joined with the random ones, which are at their mode unless `x` gives them."""
        effects: dict[str, Any] = {}
        if isinstance(x, Mapping):
            x, effects = self._split(x)
            if extra := [name for name in x if not self.layout.has(name)]:  # a draw holds reported values too
                known = reported(self.model.run(self.start))
                x = {name: value for name, value in x.items() if name not in extra or name not in known}
        elif self.effects.size and np.shape(x) == (self.layout.size,):
            return self.layout.vector(x, self.start, "x")
        mode = self.effects.point(effects, np.full(self.effects.size, np.nan), "x")
        if not np.isnan(mode).any():
            return self.recordings.join(self.theta(x), mode)
        point = self.defined_point(x)
        return self.recordings.join(point.theta, np.where(np.isnan(mode), point.mode, mode))

    def recipe(self, x: np.ndarray, hold: bool | Names, observed: Names | None) -> Recipe:
        """How to simulate. `x` is all free parameters, at any point where the model is defined."""
        key = (
            hold
            if isinstance(hold, bool)
            else tuple(
                each for name in as_names(hold) for each in within(name, self.problem.random) or [name]
            ),
            None if observed is None else as_names(observed),
        )
        if key not in self._recipes:
            self._recipes[key] = Recipe.of(self.problem, self.layout, x, *key)
        return self._recipes[key]

    def offer(self, point: Point) -> None:
        """Keeps the point if it is the best so far."""
        if self.best is None or point.value < self.best.value:
            self.best = point

    def adopt(self, *optima: Optimum) -> None:
        """Keeps the ends of fits. The first becomes the default point."""
        self.offer(optima[0].point)
        while True:  # threads may fit at once, and a lock could be left held by a fork
            before = self._history
            after = History([*optima, *before.optima])
            if self._history is before:
                self._history = after
                return

    def escape(self, point: Point) -> Escape | None:
        """The effects whose mode is at infinity, if any."""
        return find_escape(self.new_evaluator(), point, self.first_mode, self.effects)

    def explain(self, point: Point) -> str:
        return explain(point, self.new_evaluator(), self.first_mode, self.fixed, self.effects)

    def curvature(self, point: Point, tick: Callable[[], None] = lambda: None) -> Curvature:
        """That of a fit is kept, and so is the last other one, so that `he` and `sdreport` share it."""
        optimum = next((each for each in self._history.optima if each.point is point), None)
        if optimum and (curvature := optimum.curvature):
            return curvature
        if not ((kept := self._curvature) and kept[0] is point):
            self._curvature = kept = point, measure_curvature(self.evaluator, point, tick=tick)
        return kept[1]


class Joint:
    """`obj.joint`. A point is all free parameters in the model's order, or a dict of changes by name.

    The default point is that of the object, with the random effects at their mode.
    """

    def __init__(self, obj: Objective) -> None:
        self._obj = obj

    @property
    def par(self) -> np.ndarray:
        """The starting values."""
        return self._obj.start.copy()

    @property
    def names(self) -> list[str]:
        return list(self._obj.layout.labels)

    def fn(self, x: Any = None) -> float:
        return self.fn_gr(x)[0]

    def gr(self, x: Any = None) -> np.ndarray:
        return self.fn_gr(x)[1]

    def fn_gr(self, x: Any = None) -> tuple[float, np.ndarray]:
        """Both, for the cost of one."""
        x, evaluator = self._vector(x), self._obj.evaluator
        try:
            return evaluator.joint(x)
        except ModelError:  # raised by a branch that the model takes only here
            return np.nan, np.full(x.size, np.nan)

    def he(self, x: Any = None) -> csc_array:
        """The exact Hessian, as a sparse matrix."""
        x = self._vector(x)
        return symmetric_matrix(self._obj.evaluator.select(x).sparse_hessian(x))

    def unpack(self, x: Any = None) -> dict[str, Any]:
        return nested(self._obj.layout.unpack(self._vector(x)))

    def report(self, x: Any = None) -> dict[str, np.ndarray]:
        return reported(self._obj.model.run(self._vector(x)))

    def _vector(self, x: Any) -> np.ndarray:
        obj = self._obj
        default = obj.all_parameters(None) if x is None or hasattr(x, "keys") else obj.start
        return default if x is None else obj.layout.point(x, default, "x")


def require_objective(obj: object, caller: str) -> None:
    if not isinstance(obj, Objective):
        raise TypeError(f"{caller} takes the object that make_adfun returns, not a {type(obj).__name__}")


def _rebuild(problem: Problem) -> Objective:
    return Objective(replace(problem, program=problem.program.rebuilt()))
