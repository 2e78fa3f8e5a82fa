"""The parts of a model in which observations are predicted, so that none costs a pass over all of it.

Parts that no summand connects are taken apart, which changes nothing. A large part, such as a series or a
field, is solved once for each block of observations. The block is then predicted in a window: the summands
nearest to it, with a normal density on their rim that stands for all the rest. That density gives the rim its
covariance and its mean, skewness included, so only the higher derivatives of far summands are lost.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from math import isqrt

import numpy as np

from tmbpy import _core
from tmbpy.inference.checks.branches import without_branches
from tmbpy.inference.checks.observations import Observations, open_up
from tmbpy.objective.evaluator import Evaluator, Point
from tmbpy.objective.recording import Recording, Recordings

#: A singular Hessian may factorise by rounding. A variance is then inflated by more than this.
UNDETERMINED = 1e12
#: A part is taken whole if its operations times its observations are below this, which takes a few seconds.
CHEAP = 3e6
#: A block has at least so many observations, unless its rim would have more than so many effects.
BLOCK, RIM = 24, 24
#: Beyond the block a window has up to so many summands, from up to so many rings of neighbours.
SPARE_SUMMANDS, RINGS = 160, 12
#: An effect in more summands than this is no guide to which are near.
HUB = 64
NO_REST = np.empty((0, 0))


def is_determined(evaluator: Evaluator, point: Point) -> bool:
    return not point.failure and evaluator.inflations(point).max(initial=0) < UNDETERMINED


@dataclass(frozen=True)
class Scope:
    """An objective in which to predict some observations, whose switches are off. Places are in `theta`."""

    evaluator: Evaluator
    theta: np.ndarray
    mode: np.ndarray
    #: Their numbers in the order of prediction, ascending.
    numbers: np.ndarray
    #: The places of their values, and of their switches: a row for the density, and perhaps for each tail.
    places: np.ndarray
    switches: np.ndarray
    #: The places of switches that are on already.
    known: np.ndarray


def find_scopes(found: Observations, has_tails: bool, exact: bool) -> Iterator[Scope]:
    """Each must be used up before the next is asked for."""
    opened = open_up(found, rows := 3 if has_tails else 1)
    places = opened.fixed.blocks[found.values_name].positions[found.order]
    switches = opened.fixed.blocks[str(found.indicator_name)].positions.reshape(rows, -1)
    theta, known = opened.par, switches[0, found.conditional]
    theta[switches] = 0
    theta[known] = 1
    numbers = np.arange(places.size)
    whole = Scope(
        opened.new_evaluator(), theta, opened.first_mode, numbers, places, switches[:, found.order], known
    )
    recordings = opened.recordings
    own = recordings.fixed[np.vstack([whole.places, whole.switches])].T
    if not whole.evaluator.recording.has_branches:
        model = _Summands(recordings, whole, own, _core.Excerpts(recordings.model.record(opened.start)))
    elif excerpts := without_branches(recordings, opened.start, own):
        model = _Summands(recordings, whole, own, excerpts)
    else:
        yield whole
        return
    for summands, inputs, numbers in model.parts():
        part = model.scope(summands, inputs, numbers)
        is_cheap = part.evaluator.recording.plan.operation_count * numbers.size < CHEAP
        if exact or is_cheap or model.hides_observations[summands].any():
            yield part
        else:
            yield from model.windows(part, inputs)


class _Summands:
    """Inputs are the opened model's parameters, and then its bottlenecks. `x` holds their values so far."""

    def __init__(
        self, recordings: Recordings, whole: Scope, own: np.ndarray, excerpts: _core.Excerpts
    ) -> None:
        self._recordings, self._excerpts = recordings, excerpts
        count, widths = excerpts.bottleneck_count, np.diff(excerpts.starts)
        self._is_random = np.r_[recordings.is_random, np.ones(count, bool)]
        self.x = np.r_[recordings.join(whole.theta, whole.mode), np.zeros(count)]
        #: The summands from this one on are the formulas of the bottlenecks.
        self._first_formula = widths.size - count
        is_formula = np.arange(widths.size) >= self._first_formula
        #: Of each bottleneck, whether a window computes it from what it reads.
        self._is_step = ((widths > 0) & (widths <= HUB))[is_formula]
        #: By observation: the input of its value, and then those of its switches.
        self._own = own
        self._is_known = np.zeros(self.x.size, bool)
        self._is_known[recordings.fixed[whole.known]] = True
        #: The summands whose readers cannot be listed, and which may hold an observation.
        self.hides_observations = excerpts.reads_fixed & (is_wide := (widths == 0) | is_formula)
        # A normal density cannot say how a total that is not linear follows the effects of a window.
        for k in np.flatnonzero(~self._is_step & ~excerpts.is_linear).tolist():
            readers = self._readers[recordings.is_random.size + k]
            readers = readers[readers != self._first_formula + k]
            self.hides_observations[readers] |= excerpts.reads_fixed[readers] | is_formula[readers]
        self._wide_parts = set(excerpts.summand_parts[is_wide].tolist())
        self._input_parts = excerpts.input_parts
        self._places = np.empty(self.x.size, int)

    def parts(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The summands, inputs and observations of each part that has any observations."""
        from scipy import sparse

        size, own = self.x.size, self._input_parts[self._own]
        links = (np.ones(own.size), (own.ravel(), np.repeat(own[:, 0], own.shape[1])))
        count, joined = sparse.csgraph.connected_components(sparse.coo_array(links, (size, size)), False)
        members = (self._excerpts.summand_parts, self._input_parts, own[:, 0])
        summands, inputs, numbers = (_Lists.of_members(joined[each], count) for each in members)
        for part in dict.fromkeys(joined[own[:, 0]].tolist()):
            yield summands[part], inputs[part], numbers[part]

    def scope(
        self, summands: np.ndarray, inputs: np.ndarray, numbers: np.ndarray, rest: np.ndarray = NO_REST
    ) -> Scope:
        """`rest` is the curvature on the rim, which leads `inputs`. Its slopes end `theta`.

        Without one, `theta` ends with a tilt for each bottleneck, whose slope is the mean of that.
        """
        ours, inputs = self._recordings, inputs[~np.isin(inputs, computed := self._computed(summands))]
        zeros = np.zeros(len(rest) or computed.size)
        x, is_random = np.r_[self.x[inputs], zeros], np.r_[self._is_random[inputs], zeros > 0]
        recording = Recording(
            ours.model, x, self._excerpts.take(summands, inputs, self.x, rest, not len(rest)), ours.settings
        )
        evaluator = Evaluator(Recordings(ours.model, is_random, ours.settings, recording))
        fixed = inputs[~self._is_random[inputs]]
        self._places[fixed] = np.arange(fixed.size)
        own, known = self._places[self._own[numbers]].T, np.flatnonzero(self._is_known[fixed])
        return Scope(evaluator, x[~is_random], x[is_random], numbers, own[0], own[1:], known)

    def _computed(self, summands: np.ndarray) -> np.ndarray:
        """The bottlenecks whose formulas are among these."""
        return (
            summands[summands >= self._first_formula] - self._first_formula + self._recordings.is_random.size
        )

    def windows(self, part: Scope, inputs: np.ndarray) -> Iterator[Scope]:
        effects, theta, mode, first = inputs[self._is_random[inputs]], part.theta, part.mode, 0
        # Longer blocks make up for the dearer solutions of a larger part.
        longest = max(BLOCK, isqrt(part.numbers.size) // 3)
        while first < part.numbers.size:
            summands, count = self._choose(part.numbers[first : first + longest])
            block, first = slice(first, first + count), first + count
            if (point := part.evaluator.evaluate(theta.copy(), mode)).failure:
                point = part.evaluator.evaluate(theta.copy(), part.mode)
            window = None
            if is_determined(part.evaluator, point):
                x, mode = part.evaluator.recordings.join(point.theta, point.mode), point.mode
                self.x[effects] = np.r_[mode, part.evaluator.at(point).report_values(x)]
                window = self._window(summands, part.numbers[block], part.evaluator, point, effects)
            numbers, switches = part.numbers[block], part.switches[:, block]
            known = np.r_[part.known, part.switches[0, : block.start]]
            yield window or Scope(part.evaluator, theta, mode, numbers, part.places[block], switches, known)
            theta[switches[0]] = self.x[self._own[numbers, 1]] = 1

    @cached_property
    def _readers(self) -> _Lists:
        """The summands of each input."""
        starts, lists = self._excerpts.starts, _Lists.of_members(self._excerpts.reads, self.x.size)
        return _Lists(lists.starts, np.repeat(np.arange(starts.size - 1), np.diff(starts))[lists.items])

    @cached_property
    def _effects(self) -> list[list[int]]:
        """Of each summand."""
        reads = _Lists(self._excerpts.starts, self._excerpts.reads)
        kept = reads.items[is_random := self._is_random[reads.items]].tolist()
        ends = np.r_[0, np.cumsum(is_random)][reads.starts].tolist()
        return [kept[start:end] for start, end in pairwise(ends)]

    def _rim(self, summands: set[int]) -> tuple[np.ndarray, np.ndarray]:
        """Their effects that other summands read too, and the rest."""
        reads = np.fromiter(chain.from_iterable(self._effects[k] for k in summands), int)
        effects, counts = np.unique(reads, return_counts=True)
        is_outer = counts < self._readers.starts[effects + 1] - self._readers.starts[effects]
        if not self._wide_parts.isdisjoint(self._input_parts[effects].tolist()):
            is_outer[:] = True
        return effects[is_outer], effects[~is_outer]

    def _around(self, effects: np.ndarray) -> set[int]:
        readers = (self._readers[effect] for effect in effects)
        return set(chain.from_iterable(each.tolist() for each in readers if each.size <= HUB))

    def _with_inner(self, summands: set[int], most: int) -> set[int]:
        """With the summands that read no other effects, up to so many in all."""
        effects = set((rim := np.concatenate(self._rim(summands))).tolist())
        inner = sorted(k for k in self._around(rim) - summands if effects.issuperset(self._effects[k]))
        return summands.union(inner[: max(most - len(summands), 0)])

    def _steps_behind(self, summands: set[int]) -> set[int]:
        """The formulas of the states that these read."""
        size = self._recordings.is_random.size
        read = (k - size for each in summands for k in self._effects[each] if k >= size)
        return {self._first_formula + k for k in read if self._is_step[k]}

    def _choose(self, numbers: np.ndarray) -> tuple[set[int], int]:
        """The summands of a window, and for how many of these observations it serves."""
        own = [
            set(chain.from_iterable(self._readers[k].tolist() for k in inputs))
            for inputs in self._own[numbers]
        ]
        own = [each | self._steps_behind(each) for each in own]
        while True:
            most = len(summands := set().union(*own)) + SPARE_SUMMANDS
            summands = self._with_inner(summands, most + len(summands))
            rim, least = self._rim(summands)[0], self._rim(own[0])[0].size
            if len(own) == 1 or rim.size <= RIM + least:
                break
            del own[max(1, len(own) * (RIM + least) // rim.size) :]
        most = len(summands) + SPARE_SUMMANDS
        for _ in range(RINGS):
            wider = summands | self._around(rim)
            if len(wider) > most or wider == summands or (rim := self._rim(wider)[0]).size > RIM + least:
                break
            summands = wider
        return summands, len(own)

    def _window(
        self, chosen: set[int], numbers: np.ndarray, whole: Evaluator, point: Point, effects: np.ndarray
    ) -> Scope | None:
        """`point` is the mode of the part, whose `effects` ascend. None if the window has no mode."""
        summands, (rim, inside) = np.array(sorted(chosen), int), self._rim(chosen)
        rim = np.setdiff1d(rim, self._computed(summands))
        inputs = np.r_[rim, inside, self._own[numbers].ravel()]
        if not (size := rim.size):
            return self.scope(summands, inputs, numbers)
        covariance, shift = _moments(whole, point, np.searchsorted(effects, rim))
        if np.linalg.cond(covariance / np.sqrt(np.outer(*[covariance.diagonal()] * 2))) > UNDETERMINED:
            return None

        local = inputs[: size + inside.size]
        plain = _core.Workspace(
            _core.Plan(self._excerpts.take(summands, local, self.x, NO_REST), integrates=False)
        )
        slopes, hessian = plain.joint(self.x[local])[1][:size], plain.hessian(self.x[local])
        try:
            precision = np.linalg.inv(covariance)
            through_inside = hessian[:size, size:] @ np.linalg.solve(
                hessian[size:, size:], hessian[size:, :size]
            )
        except np.linalg.LinAlgError:
            return None
        rest = precision - hessian[:size, :size] + through_inside
        scope = self.scope(summands, inputs, numbers, (rest + rest.T) / 2)
        scope.theta[-size:] = -slopes
        if (here := scope.evaluator.evaluate(scope.theta.copy(), scope.mode)).failure:
            return None
        scope.theta[-size:] += precision @ (scope.evaluator.at(here).mean_shift()[:size] - shift)
        return replace(scope, mode=here.mode)


def _moments(part: Evaluator, point: Point, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The covariance, and the mean less the mode. `places` ascend among the effects and the bottlenecks."""
    workspace, recordings, count = part.at(point), part.recordings, point.mode.size
    plain, others = places[places < count], places[places >= count] - count
    values = workspace.report_values(x := recordings.join(point.theta, point.mode))
    slopes = np.reshape(
        [workspace.report_gradient(x, np.eye(1, values.size, k)[0])[recordings.random] for k in others],
        (-1, count),
    )
    columns = map(workspace.solve, chain((np.eye(1, count, k)[0] for k in plain), slopes))
    means = workspace.gradient()[point.theta.size - values.size :]
    covariance = np.array([np.r_[column[plain], slopes @ column] for column in columns])
    return covariance, np.r_[workspace.mean_shift()[plain], (means - values)[others]]


@dataclass(frozen=True)
class _Lists:
    """Many lists in one array."""

    starts: np.ndarray
    items: np.ndarray

    @classmethod
    def of_members(cls, groups: np.ndarray, count: int) -> _Lists:
        """The places in `groups` of each of so many, ascending."""
        return cls(
            np.r_[0, np.cumsum(np.bincount(groups, minlength=count))], np.argsort(groups, kind="stable")
        )

    def __getitem__(self, k: int) -> np.ndarray:
        return self.items[self.starts[k] : self.starts[k + 1]]
