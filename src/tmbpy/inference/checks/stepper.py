"""Takes in observations one at a time. A predictive density is the ratio of two Laplace approximations."""

from math import inf, isclose, isfinite

import numpy as np

from tmbpy.errors import ModelError
from tmbpy.inference.checks.observations import Observations
from tmbpy.inference.checks.scopes import Scope, is_determined
from tmbpy.objective.evaluator import Point
from tmbpy.objective.recording import symmetric_matrix
from tmbpy.objective.seams import irregular

#: The rounding error of a term that is larger than this begins to show in the others.
OUTLYING = 1e7
#: The share of the objective that is rounding error, and how much of that a log density may hold.
ROUNDING, MOST_NOISE = 1e-15, 1e-3
SAME_VALUE = 1e-12  # two solutions of one inner problem differ by less
OFF_MODE = 1e-3  # a share of the effects' sizes that leaves the mode, but not the model's domain


class Stepper:
    """After `advance`, it stands at observation `number` of the order, whose value is `y`."""

    def __init__(self, found: Observations, scope: Scope) -> None:
        self.found, self._scope = found, scope
        self._evaluator, self._theta = scope.evaluator, scope.theta.copy()
        self._mode = self._first_mode = scope.mode
        self._taken, self._point, self._is_proper = 0, self._evaluate(self._theta), False
        #: For the switch of each outlier so far, the groups of random effects that it bears on.
        self._outliers: dict[int, set[int]] = {}
        self._groups: np.ndarray | None = None
        if abs(self._point.value) > OUTLYING:
            for switch in scope.known:
                if self._term(switch, self._theta, self._first_mode)[0] > OUTLYING:
                    self._note_outlier(switch, self._point)

    def advance(self) -> bool:
        """Takes in the next observation, and tells whether those before it give it a distribution."""
        self.number, self._place = self._scope.numbers[self._taken], self._scope.places[self._taken]
        self._switch, *self._tails = self._scope.switches[:, self._taken]
        self._taken += 1
        self._set_outliers_aside()
        before = self._point
        self._is_proper = self._is_proper or is_determined(self._evaluator, before)
        self.y, self._theta[self._switch] = float(self._theta[self._place]), 1
        self._before, self._point = before.value, self._evaluate(self._theta)
        #: The negative log predictive density of y.
        self.nll = self._point.value - before.value
        if not abs(self.nll) < OUTLYING:
            self._note_outlier(self._switch, before)
        if self.found.has_own_indicator and self._ignores_switch():
            return False
        is_precise = ROUNDING * abs(before.value) < MOST_NOISE * max(1, abs(self.nll))
        return self._is_proper and is_precise and not self._point.failure

    def at(self, y: float) -> Point:
        return self._point if y == self.y else self._evaluate(self._with(y))

    def slope(self, point: Point) -> float:
        """Of the objective, by the observation."""
        return float(self._evaluator.gradient(point)[self._place])

    def log_density(self, y: float) -> float:
        value = self._before - self.at(y).value
        return value if isfinite(value) else -inf

    def log_density_given_effects(self, y: float) -> float:
        """The observation's own term, which holds no approximation."""
        value = -self._term(self._switch, self._with(y), self._point.mode)[0]
        return value if isfinite(value) else -inf

    def log_tails(self) -> list[float]:
        """Up to and with the observation, and above it."""
        tails = []
        for switch in self._tails:
            theta = self._theta.copy()
            theta[self._switch], theta[switch] = 0, 1
            tails.append(self._before - self._evaluate(theta).value)
        return tails

    def _with(self, y: float) -> np.ndarray:
        theta = self._theta.copy()
        theta[self._place] = y
        return theta

    def _evaluate(self, theta: np.ndarray) -> Point:
        for start in (self._mode, self._first_mode):
            if not (point := self._evaluator.evaluate(theta.copy(), start)).failure:
                self._mode = point.mode
                break
        return point

    def _ignores_switch(self) -> bool:
        """A density of 1 leaves the objective as it was too, but not at other values."""
        if not isclose(self._point.value, self._before, rel_tol=SAME_VALUE):
            return False
        theta = self._with(self.y + 1)
        with_term = self._evaluate(theta).value
        theta[self._switch] = 0
        return isfinite(with_term) and isclose(with_term, self._evaluate(theta).value, rel_tol=SAME_VALUE)

    def _term(self, switch: int, theta: np.ndarray, effects: np.ndarray) -> tuple[float, np.ndarray]:
        """What one observation adds to the joint objective, and to its gradient by the random effects."""
        recordings, theta, ends = self._evaluator.recordings, theta.copy(), []
        theta[self._scope.switches] = theta[self._scope.known] = 0
        for theta[switch] in (0, 1):
            try:
                ends.append(self._evaluator.joint(recordings.join(theta, effects)))
            except ModelError:  # raised by a branch that the model takes only here
                return inf, np.full(effects.size, np.nan)
        (without, slopes_without), (value, slopes) = ends
        with np.errstate(invalid="ignore"):
            return value - without, (slopes - slopes_without)[recordings.random]

    def _note_outlier(self, switch: int, point: Point) -> None:
        """`point` shows which random effects depend on each other."""
        from scipy.sparse.csgraph import connected_components

        if self._groups is None and not point.mode.size:
            self._groups = np.empty(0, int)
        elif self._groups is None and not point.failure:
            values, rows, starts = self._evaluator.at(point).inner_hessian()
            self._groups = connected_components(symmetric_matrix((np.ones_like(values), rows, starts)))[1]
            self._groups = self._groups[: point.mode.size]  # the rest are lifted unknowns
        if self._groups is not None:
            self._outliers[switch] = self._reach(switch)

    def _reach(self, switch: int) -> set[int]:
        """The groups that an observation bears on. Off the mode, no slope is 0 by luck."""
        assert self._groups is not None
        effects = self._first_mode + OFF_MODE * irregular(self._groups.size) * (1 + abs(self._first_mode))
        return set(self._groups[self._term(switch, self._theta, effects)[1] != 0].tolist())

    def _set_outliers_aside(self) -> None:
        """Those that share no random effect with this observation would add nothing but rounding."""
        if not self._outliers:
            return
        reach, switches = self._reach(self._switch), list(self._outliers)
        wanted = [bool(reach & groups) for groups in self._outliers.values()]
        if (self._theta[switches] != wanted).any():
            self._theta[switches] = wanted
            self._point = self._evaluate(self._theta)
