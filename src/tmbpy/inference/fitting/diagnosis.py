"""What is doubtful about the end of a fit, found by walking along the directions that the data hardly fix."""

from dataclasses import dataclass
from math import inf

import numpy as np

from tmbpy.inference.fitting.spectrum import FLAT, Spectrum
from tmbpy.inference.fitting.walk import SLIGHT, Walk, noise
from tmbpy.objective import Objective
from tmbpy.objective.bounds import Bounds
from tmbpy.objective.curvature import typical_size, unit_scales
from tmbpy.objective.evaluator import Evaluator, Point
from tmbpy.objective.layout import listed


@dataclass(frozen=True)
class Finding:
    #: "bound", "zero variance", "several modes", "lesser mode", "infinite", "not identified",
    #: "not a minimum" or "unfinished".
    kind: str
    parameters: list[str]
    text: str

    @property
    def is_fatal(self) -> bool:
        """An estimate on a bound, or a variance of zero, is still the maximum of the likelihood."""
        return self.kind not in ("bound", "zero variance", "several modes")


def inner_findings(obj: Objective, evaluator: Evaluator, point: Point) -> list[Finding]:
    """Collinear effects without a distribution, as in REML, can pass for positive definite by rounding."""
    labels = [obj.effects.labels[k] for k in np.flatnonzero(evaluator.inflations(point) > 1 / FLAT)]
    text = f"Not identified: {listed(labels)}. The objective stays the same as they change together."
    return [Finding("not identified", labels, text)] if labels else []


def other_modes(obj: Objective, evaluator: Evaluator, point: Point) -> list[Finding]:
    """Where the inner problem has proved not to be convex, solves it again from the starting values."""
    if not (point.mode.size and evaluator.workspace.met_indefinite):
        return []
    other = evaluator.evaluate(point.theta, obj.first_mode)
    if other.failure or abs(other.value - point.value) < SLIGHT + 100 * noise(evaluator, point):
        return []
    gaps = np.abs(other.mode - point.mode) / np.sqrt(evaluator.at(point).mode_variances())
    labels = [obj.effects.labels[k] for k in np.flatnonzero(gaps > 0.3 * gaps.max())]
    ours, theirs = (evaluator.joint(obj.recordings.join(point.theta, p.mode))[0] for p in (point, other))
    kind, which = ("lesser mode", "a higher") if theirs < ours else ("several modes", "a lower")
    text = (
        f"The Laplace approximation is doubtful: from their starting values, {listed(labels, 3)} reach "
        f"another mode, {which} one, where the objective is {other.value:.4f}."
    )
    return [Finding(kind, labels, text)]


class Diagnosis(Walk):
    """The `findings` at a point where the gradient is small."""

    def __init__(
        self, obj: Objective, evaluator: Evaluator, point: Point, hessian: np.ndarray, bounds: Bounds
    ) -> None:
        super().__init__(evaluator, point, bounds)
        self._obj, self._labels = obj, obj.fixed.labels
        theta, gradient = point.theta, evaluator.gradient(point)
        self._scales = unit_scales(hessian, theta)
        self._free = bounds.free(theta, gradient)
        self._spectrum = spectrum = Spectrum(hessian, theta, self._free)
        self.hessian = hessian
        self.findings: list[Finding] = []
        #: The point, but with each parameter that is on a plateau moved to where it begins to matter.
        self.off_plateau = theta.copy()

        for side, limits in (("lower", bounds.lower), ("upper", bounds.upper)):
            if (reached := (theta == limits) & ~bounds.pinned).any():
                self._add("bound", reached, f"On the {side} bound, where standard errors do not apply: {{}}.")
        for direction in (*spectrum.falling.T[:1], *spectrum.flat.T):
            if self.is_corner(self._sized(direction)):
                text = "The objective is lowest at a kink in {}, or at the edge of where it is defined. "
                self._add("unfinished", self._involved(direction), text + "Standard errors do not apply.")
                return
        if spectrum.falling.size:
            # Among parameters that no longer matter, a fall that leads nowhere is no more than flatness.
            matters = self._scales < 30 * typical_size(theta)
            levelled = hessian * np.outer(matters, matters)
            if self._descend(spectrum.falling[:, 0]) or Spectrum(levelled, theta, self._free).falling.size:
                self._add_fall(spectrum.falling[:, 0])
                return
            self.hessian, self._scales = levelled, unit_scales(levelled, theta)
            self._spectrum = spectrum = Spectrum(levelled, theta, self._free)
        # A bound may hold a parameter by no force at all: by symmetry, a deviation has no slope at 0.
        resting = ~self._free & ~bounds.pinned & (np.abs(gradient) * self._scales < SLIGHT)
        for k in np.flatnonzero(resting).tolist():
            for direction in Spectrum(hessian, theta, self._free | (np.arange(theta.size) == k)).falling.T:
                if self._descend(direction):
                    self._add_fall(direction)
                    return
        explained, tried = np.zeros(theta.size, dtype=bool), np.empty((0, theta.size))
        for k in np.flatnonzero(self._suspects()).tolist():
            if explained[k] or (direction := self._doubtful_direction(k)) is None:
                continue
            # Alone it gives the plainest account. The parameters of one ridge all have the same direction.
            explained |= self._examine(np.eye(1, theta.size, k)[0])
            unit = direction / self._scales / np.linalg.norm(direction / self._scales)
            if not explained[k] and np.abs(tried @ unit).max(initial=0) < 0.999:
                explained |= self._examine(direction)
                tried = np.vstack([tried, unit])
        if (loose := spectrum.is_loose & ~explained).any():
            how = "it changes" if loose.sum() == 1 else "they change together"
            self._add(
                "not identified", loose, f"Not identified: {{}}. The objective stays the same as {how}."
            )

    def _add(self, kind: str, parameters: np.ndarray, text: str) -> None:
        labels = [self._labels[k] for k in np.flatnonzero(parameters)]
        self.findings.append(Finding(kind, labels, text.replace("{}", listed(labels), 1)))

    def _suspects(self) -> np.ndarray:
        """Parameters in a flat direction, or with a standard error out of all proportion."""
        errors = np.linalg.norm(self._spectrum.root, axis=1)
        return self._spectrum.is_loose | (errors > 10 * np.abs(self._point.theta))

    def _sized(self, direction: np.ndarray) -> np.ndarray:
        """The multiple of `direction` that is as large as the parameters themselves."""
        return direction / np.abs(direction / typical_size(self._point.theta)).max()

    def _involved(self, direction: np.ndarray) -> np.ndarray:
        shares = np.abs(direction / self._scales)
        return shares > 0.1 * shares.max()

    def _descend(self, direction: np.ndarray) -> bool:
        """Whether there is a lower point, either way."""
        longest = self._sized(direction)
        for share in 4.0 ** -np.arange(12):
            self.rise(share * longest), self.rise(-share * longest)
            if self.lowest is not self._point:
                return True
        self._one_sided_rise(direction)  # from a plateau, the dip lies just before the objective rises
        return self.lowest is not self._point

    def _add_fall(self, direction: np.ndarray) -> None:
        text = "This is not a minimum: the objective curves downwards along {}."
        self._add("not a minimum", self._involved(direction), text)

    def _doubtful_direction(self, k: int) -> np.ndarray | None:
        """How all parameters follow parameter k, unless it is an ordinary estimate that is near 0."""
        spectrum = self._spectrum
        if spectrum.is_loose[k]:
            return spectrum.flat @ (spectrum.flat[k] / self._scales[k])
        direction = spectrum.root @ (spectrum.root[k] / np.linalg.norm(spectrum.root[k]))
        return None if 0.5 < self.rise(0.05 * direction)[0] / (0.05**2 / 2) < 2 else direction

    def _examine(self, direction: np.ndarray) -> np.ndarray:
        """Adds a finding if the objective is level one way and rises the other. Returns its parameters."""
        if (found := self._one_sided_rise(direction)) is None:
            return np.zeros_like(self._free)
        outwards, rise, inside = found
        theta = self._point.theta
        sizes = np.abs(outwards / typical_size(theta))
        running = (sizes > 0.1 * sizes.max()) & self._suspects()
        self.off_plateau[running] = inside.theta[running]
        # A deviation that is not on the log scale ends at 0.
        ends = np.where(
            (outwards * theta < 0) & (np.abs(theta) < 1), "0", np.where(outwards > 0, "+inf", "-inf")
        )
        limits = listed([f"{self._labels[j]} → {ends[j]}" for j in np.flatnonzero(running)])
        vanishing = self._vanishing_effects(inside, rise)
        if vanishing or (tied := self._tied_effects(inside)):
            effects = listed(vanishing, 3) or f"{listed(tied, 3)}, given the other random effects"
            text = f"A variance collapses to zero as {limits}: the data show no variation in {effects}."
            self._add("zero variance", running, text)
        elif (ends[running] != "0").any():
            text = f"Running to infinity: the objective keeps falling, ever more slowly, as {limits}."
            self._add("infinite", running, text)
        return running

    def _one_sided_rise(self, direction: np.ndarray) -> tuple[np.ndarray, float, Point] | None:
        """The way in which the objective is level, and `slightly_higher` in the other."""
        signs, unit = [1, -1], self._sized(direction)
        for share in 2.0 ** np.arange(-3, 4):
            rises = {sign: self.rise(sign * share * unit)[0] for sign in signs}
            found = {
                sign: self.slightly_higher(sign * share * unit) for sign in signs if rises[sign] > SLIGHT
            }
            # The others are level until the arithmetic gives out.
            signs = [sign for sign in signs if sign not in found]
            if steep := [sign for sign, (rise, _) in found.items() if rise < inf]:
                if len(steep) > 1 or any(rises[sign] > SLIGHT / 100 for sign in signs):
                    return None
                outwards = -steep[0] * unit
                # To be undefined from the first is not to be level.
                return (outwards, *found[steep[0]]) if self.rise(outwards / 64)[0] < SLIGHT else None
        return None

    def _tied_effects(self, inside: Point) -> list[str]:
        """Those that come to follow from the others: a walk without steps, or a correlation of ±1."""
        before, after = (self._evaluator.inflations(point) for point in (inside, self._point))
        return [self._obj.effects.labels[j] for j in np.flatnonzero(after > 4 * before)]

    def _vanishing_effects(self, inside: Point, rise: float) -> list[str]:
        """The random effects that stop mattering between `inside` and the limit."""
        if not inside.mode.size:
            return []
        before = self._evaluator.at(inside).mode_variances()
        after = self._evaluator.at(self._point).mode_variances()
        vanishing = after < 0.03 * before
        if not vanishing.any():
            # Effects that the model multiplies by their deviation keep their variance, but their modes vanish
            # as the root of the rise. Under separation modes vanish too, but in proportion to it.
            vanishing = np.abs(self._point.mode) < 0.2 * np.abs(inside.mode)
            vanishing &= (inside.mode**2 / before)[vanishing].sum() > rise**1.5
            vanishing |= (inside.mode**2 < 1e-16 * before) & (after > before * (1 + 1e-7))
        return [self._obj.effects.labels[j] for j in np.flatnonzero(vanishing)]
