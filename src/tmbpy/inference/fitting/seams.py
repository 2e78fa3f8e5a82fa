"""Whether an estimate lies on a kink, or among jumps. Then the derivatives there do not describe it."""

import numpy as np

from tmbpy.inference.fitting.findings import Finding, Kind, named
from tmbpy.inference.fitting.tolerances import SLIGHT
from tmbpy.inference.fitting.walk import Walk
from tmbpy.objective import Objective
from tmbpy.objective.curvature import typical_size, unit_scales
from tmbpy.objective.layout import listed
from tmbpy.objective.seams import AT_KINK, STALLED_AT_KINK, Probe, irregular

#: A kink less sharp than this, as at one of the many points of a broken line, leaves the errors alone.
MILD = 0.5
#: Jumps are sought within this many standard errors.
REACH = 2.0
#: Jumps that add up to less than this change no inference.
LEAST_JUMP = 0.05
#: So many random effects go the whole reach. Any others go less far, or their smooth changes would add up.
FULL_REACH = 20
#: The most kinks that are tried one by one for a lower side.
MOST_SIDES = 8
SHARES = (1, -1, 0.1, -0.1, 0.01, -0.01)  # of a standard error: a side may lead down only a little way
ROOM = 3  # in reaches: the search for a kink goes two each way, and must stay within the bounds


class Seams:
    """`findings` name them, beside those of `others` that they do not explain.

    `walk.lowest` is another point if one side of a kink leads down."""

    def __init__(self, obj: Objective, walk: Walk, hessian: np.ndarray, others: list[Finding]) -> None:
        self._obj, self._walk, self.findings = obj, walk, others
        #: Whether standard errors do not apply.
        self.is_grave = False
        evaluator, point, recordings, theta = walk.evaluator, walk.point, obj.recordings, walk.point.theta
        x = recordings.join(theta, point.mode)
        is_smooth = point is evaluator.smooth_at or not evaluator.select(x).plan.has_seams
        if is_smooth or walk.noise > SLIGHT:
            return
        self._bounds, self._is_random = walk.bounds, recordings.is_random
        curvatures = evaluator.at(point).curvatures()
        scales = np.fmin(unit_scales(np.nan_to_num(hessian), theta), typical_size(theta))
        # Far out on a tail, rounding makes steps of its own. A comparison alone gives no curvature at all.
        running = named(others, "infinite", "zero variance")
        is_held = walk.bounds.pinned | (np.isin(obj.fixed.labels, running) & (hessian.diagonal() != 0))
        self._scales = recordings.join(np.where(is_held, 0, scales), curvatures**-0.5)
        self._probe = Probe(evaluator, x)
        if not self._find_jumps():
            has_stalled = any(each.kind == "unfinished" for each in others)
            self._find_kinks(STALLED_AT_KINK if has_stalled else AT_KINK)
        if self.findings is others and walk.lowest is point:
            evaluator.smooth_at = point

    def _add(self, finding: Finding, *explained: Kind) -> None:
        explained += ("unfinished", "not a minimum")
        self.findings = [finding, *(each for each in self.findings if each.kind not in explained)]

    def _find_jumps(self) -> bool:
        steers, layout = self._probe.plan.steers & (self._scales > 0), self._obj.layout
        labels = [layout.labels[k] for k in self._jumping(np.flatnonzero(steers & ~self._is_random))]
        for name in self._obj.effects.blocks:
            if "jumps" in self._both_ways(np.flatnonzero(steers & layout.mask([name]))):
                labels.append(name)
        if labels:
            text = (
                f"The objective jumps with {listed(labels)}, through a comparison or a rounding that its "
                "derivatives cannot see. So this is no estimate, and standard errors do not apply. Smooth "
                "the step, as with invlogit, or fix it with map at each value of a grid."
            )
            self._add(Finding("jump", labels, text), "not identified", "infinite")
            self.is_grave = True
        return bool(labels)

    def _jumping(self, places: np.ndarray) -> list[int]:
        """Those with which the objective jumps. All go together first, which clears most models at once."""
        found = self._both_ways(places)
        # One wall is a bound. Between two, a parameter is where it is for want of a slope.
        if "jumps" not in found and found != {"wall"}:
            return []
        if places.size == 1:
            return places.tolist()
        each = [k for half in np.array_split(places, 2) for k in self._jumping(half)]
        return each if each or "jumps" not in found else places.tolist()

    def _both_ways(self, places: np.ndarray) -> set[str]:
        if not places.size:
            return set()
        x, fixed = self._probe.x, self._obj.recordings.fixed
        reach = np.full(places.size, REACH)
        if self._is_random[places[0]] and places.size > FULL_REACH:
            reach *= (FULL_REACH / places.size) ** 0.5
            reach[np.random.default_rng(0).choice(places.size, FULL_REACH, replace=False)] = REACH
        found: set[str] = set()
        for sign in (1, -1):
            end = x.copy()
            end[places] += sign * reach * self._scales[places] * irregular(places.size)
            end[fixed] = self._bounds.clip(end[fixed])
            found.add(self._probe.objective_jumps(end - x, LEAST_JUMP))
        return found

    def _find_kinks(self, reaches: tuple[float, ...]) -> None:
        fixed, theta = self._obj.recordings.fixed, self._walk.point.theta
        room = np.minimum(theta - self._bounds.lower, self._bounds.upper - theta)
        for reach in reaches:
            scales = self._scales.copy()
            scales[fixed] *= room > ROOM * reach * scales[fixed]
            if (is_kinked := self._probe.kinks(scales, reach)).any():
                break
        else:
            return
        step = scales * is_kinked * irregular(scales.size)
        # Near the tip of a cone the curvature is vast, so some scales are too small to reach across it.
        wide = scales.copy()
        wide[fixed] = np.where(scales[fixed] > 0, np.minimum(typical_size(theta), room / (ROOM * reach)), 0)
        is_named = is_kinked | self._probe.kinks(wide, min(reaches))
        labels = [self._obj.layout.labels[k] for k in np.flatnonzero(is_named)]
        loose = set(named(self.findings, "not identified"))
        if not loose.issuperset(labels):  # or else this is merely the rim of a flat minimum
            self.is_grave = bool(self._is_random.any()) or not self._probe.sharpness(reach * step) < MILD
            text = f"The objective has a kink here: its slope by {listed(labels)} jumps."
            self._add(Finding("unfinished", labels, text + self.is_grave * " Standard errors do not apply."))
        # The slopes at the kink are those of one side, and the other may lead down.
        sides = [np.eye(1, theta.size, k)[0] for k in np.flatnonzero(is_kinked[fixed])[:MOST_SIDES]]
        for direction in [step[fixed], *(step[fixed] * side for side in sides if len(sides) > 1)]:
            for share in SHARES if sides else ():
                self._walk.rise(share * direction)
