"""What is doubtful about the end of a fit, found by walking along the directions that the data hardly fix."""

from math import inf

import numpy as np

from tmbpy.inference.fitting.findings import Finding, Kind
from tmbpy.inference.fitting.spectrum import FLAT, Spectrum
from tmbpy.inference.fitting.tolerances import FAINT, LEVEL, QUIET, SLIGHT, SURELY
from tmbpy.inference.fitting.walk import Walk
from tmbpy.objective import Objective
from tmbpy.objective.curvature import typical_size, unit_scales
from tmbpy.objective.evaluator import Evaluator, Point
from tmbpy.objective.layout import listed
from tmbpy.objective.many import MANY

# Steps, as shares of the parameters' own sizes.
SHORT = 1 / 64  # stays on any stretch that is worth calling level
OUTWARDS = 2.0 ** np.arange(-3, 4)  # far enough to leave a plateau from wherever a search stops on it
INWARDS = 4.0 ** -np.arange(12)  # down to where rounding hides any fall

# Standard errors, as multiples of the estimate or of its size.
SUSPECT = 10  # on a plateau they are thousands; this also takes in ordinary estimates near 0
IRRELEVANT = 30  # a parameter with such an error no longer matters
AS_ZERO = 0.01  # an estimate within this many errors of 0 may be a deviation that has vanished
TRIAL, PARABOLIC = 0.05, 2  # an ordinary estimate rises within this factor of its parabola over such a step

INVOLVED = 0.1  # the least share in a direction for which a parameter is named
MOVED = 0.3  # likewise, the least share of the largest move between two modes
SAME_DIRECTION = 0.999  # the cosine beyond which a direction has been tried already
OWN_RISE = 1 / 3  # the share of a rise that parameters must cause alone, to be named beside a variance

# A parameter that may be a variance or a deviation leaves 0 by steps that grow until the objective rises.
FIRST_MULTIPLE, FIRST_ERRORS, GROWTH, MOST_GROWTHS = 30, 0.02, 4, 30
EVEN = 1e-5  # the share by which the rises on the two sides of 0 may differ
LOG_STEP, LOG_SLOPE = 4, 0.1  # a logarithm's step, and the least share of its curvature that its slope has

# Between a slight rise and the limit, a variance falls by orders of magnitude. Others change by little.
VARIANCE_LEFT, MODE_LEFT, TIE_GROWTH = 0.03, 0.2, 4
ZERO_SQUARE, LOOSENED = 1e-16, 1 + 1e-7  # a mode that is 0 throughout shows only in its variance
SLACK = 1e-3  # the share of the rise that rounding may add to the joint objective


def _joint_value(evaluator: Evaluator, point: Point) -> float:
    return evaluator.joint(evaluator.recordings.join(point.theta, point.mode))[0]


def inner_findings(obj: Objective, evaluator: Evaluator, point: Point) -> list[Finding]:
    """Collinear effects without a distribution, as in REML, can pass for positive definite by rounding."""
    if (noise := evaluator.noise(point)) < SLIGHT:
        return []
    if noise == inf:
        text = "The search for the random effects fails when started from their mode."
        return [Finding("unfinished", [], text)]
    labels = [obj.effects.labels[k] for k in np.flatnonzero(evaluator.inflations(point) > 1 / FLAT)]
    if labels and (escape := obj.escape(point)):
        return [Finding("infinite", *escape)]
    text = f"Not identified: {listed(labels)}. The objective stays the same as they change together."
    return [Finding("not identified", labels, text)] if labels else []


def other_modes(obj: Objective, evaluator: Evaluator, point: Point) -> list[Finding]:
    """Where the inner problem has proved not to be convex, solves it again from the starting values."""
    if not (point.mode.size and evaluator.workspace.met_indefinite):
        return []
    other = evaluator.evaluate(point.theta, obj.first_mode)
    if other.failure or abs(other.value - point.value) < SLIGHT + SURELY * evaluator.noise(point):
        return []
    gaps = np.abs(other.mode - point.mode) / np.sqrt(evaluator.at(point).mode_variances())
    labels = [obj.effects.labels[k] for k in np.flatnonzero(gaps > MOVED * gaps.max())]
    ours, theirs = (_joint_value(evaluator, each) for each in (point, other))
    which = "a higher" if theirs < ours else "a lower"
    text = (
        f"The Laplace approximation is doubtful: from their starting values, {listed(labels, 3)} reach "
        f"another mode, {which} one, where the objective is {other.value:.4f}."
    )
    return [Finding("lesser mode" if theirs < ours else "several modes", labels, text)]


def diagnose(obj: Objective, walk: Walk, hessian: np.ndarray) -> tuple[list[Finding], np.ndarray]:
    """The findings and the Hessian of a `Diagnosis`. That of a fit serves `sdreport` too."""
    where = walk.point, np.array(list(walk.bounds)).tobytes(), walk.bounds.found
    known = walk.evaluator.diagnosed
    if not (known and known[0] == where and known[1] is hessian):
        diagnosis = Diagnosis(obj, walk, hessian)
        known = where, hessian, diagnosis.findings, diagnosis.hessian
        walk.evaluator.diagnosed = known if walk.lowest is walk.point else None
    return list(known[2]), known[3]


class Diagnosis:
    """The `findings` at a point where the gradient is small. `walk.lowest` may be a better point."""

    def __init__(self, obj: Objective, walk: Walk, hessian: np.ndarray) -> None:
        self._obj, self._walk, self._point, self._bounds = obj, walk, walk.point, walk.bounds
        theta, self._gradient = walk.point.theta, walk.evaluator.gradient(walk.point)
        self._axes = np.eye(theta.size, dtype=bool)
        self._free = walk.bounds.free(theta, self._gradient)
        self._use(hessian)
        self.findings: list[Finding] = []
        #: The point, but with each parameter that is on a plateau moved to where it begins to matter.
        self.off_plateau = theta.copy()
        self._at_edge = walk.bounds.at_edge(theta)
        #: The parameters along which the objective has proved to be exactly level.
        self._flat = np.zeros(theta.size, dtype=bool)
        with walk.evaluator.trusting():
            self._name_all()

    def _name_all(self) -> None:
        self._name_bounds()
        if (corner := self._corner()) is not None:
            text = "The objective is lowest at a kink in {}, or at the edge of where it is defined. "
            self._add("unfinished", self._involved(corner), text + "Standard errors do not apply.")
        elif (fall := self._fall()) is not None:
            text = "This is not a minimum: the objective curves downwards along {}."
            self._add("not a minimum", self._involved(fall), text)
        else:
            self._name_weak_directions()

    def _use(self, hessian: np.ndarray) -> None:
        theta = self._point.theta
        self.hessian, self._scales = hessian, unit_scales(hessian, theta)
        self._spectrum = Spectrum(hessian, theta, self._free)

    def _name_bounds(self) -> None:
        theta, bounds = self._point.theta, self._bounds
        for side, limits in (("lower", bounds.lower), ("upper", bounds.upper)):
            if (reached := (theta == limits) & ~bounds.pinned & ~self._at_edge).any():
                self._add("bound", reached, f"On the {side} bound, where standard errors do not apply: {{}}.")
        # A flat minimum may reach as far as a bound.
        is_level = bounds.reached(theta) & ~bounds.pinned & (self.hessian.diagonal() == 0)
        for k in np.flatnonzero(is_level).tolist():
            inwards = self._axes[k] * (1 if theta[k] == bounds.lower[k] else -1)
            self._flat[k] = abs(self._walk.rise(SHORT * self._sized(inwards))[0]) <= self._walk.blur
        for k in np.flatnonzero(self._at_edge).tolist():
            if not self._collapses_at_zero(k):
                text = "The objective is lowest at {} = 0, beyond which it is undefined. "
                self._add("unfinished", self._axes[k], text + "Give that as a bound.")

    def _corner(self) -> np.ndarray | None:
        """`Seams` finds the kinks of comparisons. This needs none, so it also finds the domain's edge."""
        directions = (*self._spectrum.falling.T[:1], *self._spectrum.flat.T)
        return next((each for each in directions if self._walk.is_corner(self._sized(each))), None)

    def _fall(self) -> np.ndarray | None:
        """A direction that the bounds allow, in which the objective curves downwards."""
        theta, hessian, falling = self._point.theta, self.hessian, self._spectrum.falling
        if falling.size:
            # Among parameters that no longer matter, a fall that leads nowhere is no more than flatness.
            matters = self._scales < IRRELEVANT * typical_size(theta)
            levelled = hessian * np.outer(matters, matters)
            if self._descend(falling[:, 0]) or Spectrum(levelled, theta, self._free).falling.size:
                return falling[:, 0]
            self._use(levelled)
        # A bound may hold a parameter by no force at all: by symmetry, a deviation has no slope at 0.
        held = ~(self._free | self._bounds.pinned | self._at_edge)
        resting = held & (np.abs(self._gradient) * self._scales < SLIGHT)
        for released in [*self._axes[resting], *([resting] if resting.sum() > 1 else [])]:
            for direction in Spectrum(hessian, theta, self._free | released).falling.T:
                if self._descend(direction):
                    return direction
        return None

    def _name_weak_directions(self) -> None:
        theta, is_loose = self._point.theta, self._spectrum.is_loose
        explained, tried = np.zeros(theta.size, dtype=bool), np.empty((0, theta.size))
        for k in np.flatnonzero(self._free).tolist() if self._walk.noise > QUIET / SURELY else ():
            explained[k] = self._collapses_in_rounding(k)
        is_small = np.abs(theta) < np.minimum(AS_ZERO * self._scales, 1)
        is_zero = is_small & ~is_loose & ~self._bounds.reached(theta)
        suspects = self._suspects() & self._free
        if theta.size >= MANY:  # many estimates are near 0, and those on a plateau have far larger errors
            suspects &= (
                is_loose | is_zero | (np.linalg.norm(self._spectrum.root, axis=1) > typical_size(theta))
            )
        for k in np.flatnonzero(suspects).tolist():
            if explained[k] or (is_zero[k] and self._collapses_at_zero(k)):
                continue
            if (direction := self._doubtful_direction(k)) is None:
                continue
            # Alone it gives the plainest account. The parameters of one ridge all have the same direction.
            explained |= self._examine(1.0 * self._axes[k])
            unit = direction / self._scales / np.linalg.norm(direction / self._scales)
            if not explained[k] and np.abs(tried @ unit).max(initial=0) < SAME_DIRECTION:
                explained |= self._examine(direction)
                tried = np.vstack([tried, unit])
        if (loose := is_loose & ~explained | self._flat).any():
            how = "it changes" if loose.sum() == 1 else "they change together"
            text = f"Not identified: {{}}. The objective stays the same as {how}."
            self._add("not identified", loose, text)

    def _add(self, kind: Kind, parameters: np.ndarray, text: str) -> None:
        labels = [self._obj.fixed.labels[k] for k in np.flatnonzero(parameters)]
        self.findings.append(Finding(kind, labels, text.replace("{}", listed(labels), 1)))

    def _suspects(self) -> np.ndarray:
        """Parameters in a flat direction, or with a standard error out of all proportion."""
        errors = np.linalg.norm(self._spectrum.root, axis=1)
        return self._spectrum.is_loose | (errors > SUSPECT * np.abs(self._point.theta))

    def _sized(self, direction: np.ndarray) -> np.ndarray:
        """The multiple of `direction` that is as large as the parameters themselves."""
        return direction / np.abs(direction / typical_size(self._point.theta)).max()

    def _involved(self, direction: np.ndarray) -> np.ndarray:
        shares = np.abs(direction / self._scales)
        return shares > INVOLVED * shares.max()

    def _descend(self, direction: np.ndarray) -> bool:
        """Whether there is a lower point, either way."""
        longest = self._sized(direction)
        for share in INWARDS:
            self._walk.rise(share * longest), self._walk.rise(-share * longest)
            if self._walk.lowest is not self._point:
                return True
        self._one_sided_rise(direction)  # from a plateau, the dip lies just before the objective rises
        return self._walk.lowest is not self._point

    def _doubtful_direction(self, k: int) -> np.ndarray | None:
        """How all parameters follow parameter k, unless it is an ordinary estimate that is near 0."""
        spectrum = self._spectrum
        if spectrum.is_loose[k]:
            return spectrum.flat @ (spectrum.flat[k] / self._scales[k])
        direction = spectrum.root @ (spectrum.root[k] / np.linalg.norm(spectrum.root[k]))
        ratio = self._walk.rise(TRIAL * direction)[0] / (TRIAL**2 / 2)
        return None if 1 / PARABOLIC < ratio < PARABOLIC else direction

    def _examine(self, direction: np.ndarray) -> np.ndarray:
        """Adds a finding if the objective is level one way and rises the other. Returns its parameters."""
        if (found := self._one_sided_rise(direction)) is None:
            return np.zeros_like(self._free)
        outwards, rise, inside = found
        theta = self._point.theta
        sizes = np.abs(outwards / typical_size(theta))
        running = (sizes > INVOLVED * sizes.max()) & self._suspects()
        inwards, rest = inside.theta - theta, running
        self.off_plateau[running] = inside.theta[running]
        if effects := self._collapsing(inside):
            rest = np.zeros_like(running)
            if running.sum() > 1:
                # A variance that collapses by the way must not hide a coefficient that runs off.
                for j in np.flatnonzero(running):
                    height, alone = self._walk.rise(inwards * self._axes[j])
                    rest[j] = height < inf and not self._collapsing(alone)
                rest &= (running & ~rest).any() and self._walk.rise(inwards * rest)[0] > OWN_RISE * rise
            self._add_collapse(running & ~rest, inside, effects)
        if rest.any() and self._walk.ends_abruptly(inwards):
            self._flat |= rest
        elif np.isinf(self._ends(inside)[rest]).any():
            text = "Running to infinity: the objective keeps falling, ever more slowly, as "
            self._add("infinite", rest, f"{text}{self._limits(rest, inside)}.")
        return running

    def _ends(self, inside: Point) -> np.ndarray:
        """Where each parameter is heading. A deviation that is not on the log scale ends at 0."""
        theta, outwards = self._point.theta, self._point.theta - inside.theta
        return np.where((outwards * theta <= 0) & (np.abs(theta) < 1), 0, np.where(outwards > 0, inf, -inf))

    def _limits(self, parameters: np.ndarray, inside: Point) -> str:
        ends = [f"{end:+}" if end else "0" for end in self._ends(inside)]
        return listed([f"{self._obj.fixed.labels[j]} → {ends[j]}" for j in np.flatnonzero(parameters)])

    def _collapsing(self, inside: Point, is_plateau: bool = True) -> str:
        """In words, the random effects that stop varying between `inside` and the slightly lower point.

        That tells a variance that goes to zero from any other limit.
        """
        evaluator, point, effects = self._walk.evaluator, self._point, self._obj.effects
        if not point.mode.size:
            return ""
        before, tied_before = evaluator.at(inside).mode_variances(), evaluator.inflations(inside)
        after, tied_after = evaluator.at(point).mode_variances(), evaluator.inflations(point)
        if not (vanishing := after < VARIANCE_LEFT * before).any():
            # Effects that are multiplied by their deviation keep their variance, but their modes vanish.
            vanishing = np.abs(point.mode) < MODE_LEFT * np.abs(inside.mode)
            vanishing |= (inside.mode**2 < ZERO_SQUARE * before) & (after > before * LOOSENED)
            # Inside they lower the joint objective by half their squares, and only the determinant rises.
            squares, rise = (inside.mode**2 / before)[vanishing].sum(), abs(inside.value - point.value)
            fall = _joint_value(evaluator, point) - _joint_value(evaluator, inside)
            fits_squares = -SLACK * rise < fall < 2 * squares + SLACK * rise
            # Under separation modes vanish too, but in proportion to the rise and not as its root.
            vanishing &= fits_squares or (is_plateau and squares > rise**1.5)
        if vanishing.any():
            return listed([effects.labels[j] for j in np.flatnonzero(vanishing)], 3)
        # Some come to follow from the others: a walk without steps, or a correlation of ±1.
        tied = [effects.labels[j] for j in np.flatnonzero(tied_after > TIE_GROWTH * tied_before)]
        return f"{listed(tied, 3)}, given the other random effects" if tied else ""

    def _add_collapse(self, parameters: np.ndarray, inside: Point, effects: str) -> bool:
        """Unless there are no `effects`."""
        if effects:
            self.off_plateau[parameters] = inside.theta[parameters]
            text = f"A variance collapses to zero as {self._limits(parameters, inside)}: "
            self._add("zero variance", parameters, text + f"the data show no variation in {effects}.")
        return bool(effects)

    def _collapses_at_zero(self, k: int) -> bool:
        """Adds a finding if parameter k, which is all but 0, is a variance or a deviation."""
        if not self._point.mode.size:
            return False
        value, alone = self._point.theta[k], self._axes[k]
        # At an edge the curvature may be rounding.
        least = 0 if self._at_edge[k] else FIRST_ERRORS * self._scales[k]
        step = np.copysign(max(FIRST_MULTIPLE * abs(value), least), value)
        for _ in range(MOST_GROWTHS):
            rise, inside = self._walk.rise(step * alone)
            if rise > FAINT:
                break
            step *= GROWTH
        # On the other side of 0 a variance is undefined, and a deviation is too, or else has the same effect.
        mirrored, _ = self._walk.rise(-(2 * value + step) * alone)
        is_even = not self._bounds.contain(self._point.theta - (2 * value + step) * alone)
        is_even |= mirrored == inf or abs(mirrored - rise) < EVEN * rise + SURELY * self._walk.noise
        if not (is_even and FAINT < rise < inf):
            return False
        return self._add_collapse(alone, inside, self._collapsing(inside, is_plateau=False))

    def _collapses_in_rounding(self, k: int) -> bool:
        """Adds a finding if parameter k is the logarithm of a variance, whose fall rounding has stopped.

        There the slope is about as large as the curvature.
        """
        slope, curvature = self._gradient[k], abs(self.hessian[k, k])
        if not LOG_SLOPE * curvature < abs(slope) < 1:
            return False
        rise, inside = self._walk.rise(np.copysign(LOG_STEP, slope) * self._axes[k])
        return FAINT < rise < inf and self._add_collapse(self._axes[k], inside, self._collapsing(inside))

    def _one_sided_rise(self, direction: np.ndarray) -> tuple[np.ndarray, float, Point] | None:
        """The way in which the objective is level, and `slightly_higher` in the other."""
        walk, signs, unit, is_constant = self._walk, [1, -1], self._sized(direction), True
        for share in OUTWARDS:
            rises = {sign: walk.rise(sign * share * unit)[0] for sign in signs}
            found = {s: walk.slightly_higher(s * share * unit) for s in signs if rises[s] > SLIGHT}
            # The others are level until the arithmetic gives out.
            signs = [sign for sign in signs if sign not in found]
            if steep := [sign for sign, (rise, _) in found.items() if rise < inf]:
                if len(steep) > 1 or any(rises[sign] > LEVEL for sign in signs):
                    return None
                outwards = -steep[0] * unit
                # To be undefined from the first is not to be level, unless it is level just before.
                is_level = walk.rise(SHORT * outwards)[0] < SLIGHT or (
                    outwards @ self._point.theta > 0 and walk.rise(-SHORT * outwards)[0] < LEVEL
                )
                return (outwards, *found[steep[0]]) if is_level else None
            is_constant &= all(abs(rise) < LEVEL or rise == inf for rise in rises.values())
        if is_constant and signs:
            self._flat |= self._involved(direction)
        return None
