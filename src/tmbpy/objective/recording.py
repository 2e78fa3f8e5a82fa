"""The recordings of one model, which all threads share.

A model whose control flow depends on parameters has one recording for each formula that its objective and its
reports can take. Others have one.
"""

from __future__ import annotations

import os
import warnings
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tmbpy import _core
from tmbpy.compiler.bodies import compile_bodies
from tmbpy.errors import located
from tmbpy.objective.layout import Layout
from tmbpy.objective.problem import Settings
from tmbpy.objective.quadrature import gauss_hermite

if TYPE_CHECKING:
    from scipy.sparse import csc_array

#: Each holds a whole plan, and each may be tried when the branches change.
KEPT_RECORDINGS = 32
#: A loop is compiled if so many fits repay that. The cache keeps it for refits, profiles and later runs.
EXPECTED_FITS = 20


class BranchWarning(UserWarning):
    """An objective has taken another branch than at its starting values, which TMB would not have done."""


class Recording:
    def __init__(self, model: _core.Model, x: np.ndarray, tape: _core.Tape, settings: Settings) -> None:
        self._model, self._x = model, x
        self.has_branches = tape.branch_count > 0
        self.route = _core.Route(tape) if self.has_branches else None
        self.reports = Layout.of_reports(tape.adreports)
        self.plan = _core.Plan(tape, fits=EXPECTED_FITS)
        if bodies := self.plan.bodies:
            compile_bodies(bodies, settings.threads or default_threads())

    def serves(self, route: _core.Route, with_reports: bool) -> bool:
        """Whether it has the formula that the model has on another route."""
        own = self.route or route
        return own.objective == route.objective and (own.reports == route.reports or not with_reports)

    @cached_property
    def sparse_hessian(self) -> _core.SparseHessian:
        return _core.SparseHessian(self._model.record(self._x))


class Recordings:
    def __init__(
        self,
        model: _core.Model,
        is_random: np.ndarray,
        settings: Settings,
        first: Recording,
        tilted: tuple[bool, ...] = (),
        warn: bool = False,
    ) -> None:
        """`is_random` covers the model's own parameters. A tilted recording has its ε after them."""
        self.model, self.settings, self.tilted = model, settings, tilted
        self.model_size = is_random.size
        self.is_random = np.r_[is_random, np.zeros(first.reports.size, bool)] if tilted else is_random
        self.fixed, self.random = np.flatnonzero(~self.is_random), np.flatnonzero(self.is_random)
        #: Newest first. It is replaced, never changed, so that readers need no lock.
        self.kept: tuple[Recording, ...] = (first,)
        #: Whether any branch has been seen to change the objective, and the kinds that have been seen not to.
        self.has_forked, self.idle_kinds = False, frozenset[int]()
        #: The route that was last recorded, and its tape until a plan uses that up.
        self._latest: tuple[_core.Route, list[_core.Tape]] | None = None
        self._warn, self.is_iterative = warn, False

    def join(self, theta: np.ndarray, u: np.ndarray) -> np.ndarray:
        x = np.empty(self.is_random.size)
        x[self.fixed], x[self.random] = theta, u
        return x

    def workspace(self, plan: _core.Plan, iterations: int | None = None) -> _core.Workspace:
        settings = self.settings
        threads = settings.threads or default_threads()
        iterations = settings.inner_iterations if iterations is None else iterations
        rule = gauss_hermite(settings.quadrature)
        return _core.Workspace(plan, settings.inner_tolerance, iterations, threads, rule, self.is_iterative)

    def with_iterative_factor(self) -> Recordings:
        other = copy(self)
        other.is_iterative = True
        return other

    def with_quadrature(self, nodes: int) -> Recordings:
        other = copy(self)
        other.settings = replace(self.settings, quadrature=nodes)
        return other

    def route_at(self, x: np.ndarray) -> _core.Route:
        """Records the model again, but plans nothing, unless a known route leads to `x`."""
        latest = self._latest
        for route in (latest and latest[0], *(recording.route for recording in self.kept)):
            if route and not route.turns(x):
                return route
        tape = self.model.record(x[: self.model_size], self.tilted)
        route = _core.Route(tape)
        self._latest = route, [tape]
        self.has_forked |= not self.kept[0].serves(route, with_reports=False)
        return route

    def add(self, x: np.ndarray, route: _core.Route) -> Recording:
        """Plans the route at `x`, which none of the kept recordings serves."""
        x, latest = x[: self.model_size].copy(), self._latest
        try:
            tape = (latest[1] if latest and latest[0] is route else []).pop()
        except IndexError:
            tape = self.model.record(x, self.tilted)
        recording = Recording(self.model, x, tape, self.settings)
        changes_objective = not self.kept[0].serves(route, with_reports=False)
        self.kept = (recording, *self.kept[: KEPT_RECORDINGS - 1])
        if self._warn and changes_objective:
            self._warn = False
            notice = (
                "The model branches on a parameter, and has now taken another branch, which changes the "
                "objective. tmbpy follows the code as written; TMB would have kept the branch taken at the "
                "starting values. The model's first branch is at:"
            )
            warnings.warn(located(notice, *tape.first_branch), BranchWarning, stacklevel=2)
        return recording


def symmetric_matrix(lower: tuple[np.ndarray, np.ndarray, np.ndarray]) -> csc_array:
    from scipy import sparse

    size = len(lower[2]) - 1
    triangle = sparse.csc_array(lower, shape=(size, size))
    return sparse.csc_array(triangle + sparse.tril(triangle, -1).T)


def default_threads() -> int:
    if chosen := os.environ.get("TMBPY_NUM_THREADS", "").strip():
        if not chosen.isdecimal() or int(chosen) < 1:
            raise ValueError(f"TMBPY_NUM_THREADS must be a positive whole number, not {chosen!r}")
        return int(chosen)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(min(cores, _core.processor_quota())))
