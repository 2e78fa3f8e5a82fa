"""What is doubtful about the end of a fit, found by walking along the directions that the data hardly fix."""

from dataclasses import dataclass
from math import inf

import numpy as np

from tmbpy.inference.descent import Bounds, rounding
from tmbpy.inference.spectrum import Spectrum
from tmbpy.objective import Objective
from tmbpy.objective.curvature import typical_size, unit_scales
from tmbpy.objective.evaluator import Evaluator, Point
from tmbpy.objective.layout import listed

#: A rise of the objective that is no rounding error, and yet means nothing statistically.
SLIGHT = 1e-3


@dataclass(frozen=True)
class Finding:
    #: "bound", "zero variance", "infinite", "not identified", "not a minimum" or "unfinished".
    kind: str
    parameters: list[str]
    text: str

    @property
    def is_fatal(self) -> bool:
        """An estimate on a bound, or a variance of zero, is still the maximum of the likelihood."""
        return self.kind not in ("bound", "zero variance")


class Diagnosis:
    """The `findings` at a point where the gradient is small. `lowest` is the best point met on the way."""

    def __init__(
        self, obj: Objective, evaluator: Evaluator, point: Point, hessian: np.ndarray, bounds: Bounds
    ) -> None:
        self._obj, self._evaluator, self._point, self._bounds = obj, evaluator, point, bounds
        self._labels, theta = obj.fixed.labels, point.theta
        self._scales = unit_scales(hessian, theta)
        self._free = bounds.free(theta, evaluator.gradient(point))
        self.spectrum = spectrum = Spectrum(hessian, theta, self._free)
        self.lowest = point
        self.findings: list[Finding] = []

        for side, limits in (("lower", bounds.lower), ("upper", bounds.upper)):
            if (reached := (theta == limits) & (bounds.lower < bounds.upper)).any():
                self._add("bound", reached, f"On the {side} bound, where standard errors do not apply: {{}}.")
        if spectrum.falling.size:
            self._descend(spectrum.falling[:, 0])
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
        errors = np.linalg.norm(self.spectrum.root, axis=1)
        return self.spectrum.is_loose | (errors > 100 * np.abs(self._point.theta))

    def _rise(self, step: np.ndarray) -> tuple[float, Point]:
        """Infinite where the objective is undefined."""
        point = self._point
        other = self._evaluator.evaluate(self._bounds.clip(point.theta + step), point.mode)
        if other.failure:
            return inf, other
        if other.value < self.lowest.value - 1e-7 - 100 * rounding(point.value):
            self.lowest = other
        return other.value - point.value, other

    def _sized(self, direction: np.ndarray) -> np.ndarray:
        """The multiple of `direction` that is as large as the parameters themselves."""
        return direction / np.abs(direction / typical_size(self._point.theta)).max()

    def _involved(self, direction: np.ndarray) -> np.ndarray:
        shares = np.abs(direction / self._scales)
        return shares > 0.1 * shares.max()

    def _descend(self, direction: np.ndarray) -> None:
        longest = self._sized(direction)
        for share in 4.0 ** -np.arange(12):
            self._rise(share * longest), self._rise(-share * longest)
            if self.lowest is not self._point:
                break
        else:
            self._one_sided_rise(direction)  # from a plateau, the dip lies just before the objective rises
        text = "This is not a minimum: the objective curves downwards along {}."
        self._add("not a minimum", self._involved(direction), text)

    def _doubtful_direction(self, k: int) -> np.ndarray | None:
        """How all parameters follow parameter k, unless it is an ordinary estimate that is near 0."""
        spectrum = self.spectrum
        if spectrum.is_loose[k]:
            return spectrum.flat @ (spectrum.flat[k] / self._scales[k])
        direction = spectrum.root @ (spectrum.root[k] / np.linalg.norm(spectrum.root[k]))
        return None if 0.5 < self._rise(0.05 * direction)[0] / (0.05**2 / 2) < 2 else direction

    def _examine(self, direction: np.ndarray) -> np.ndarray:
        """Adds a finding if the objective is level one way and rises the other. Returns its parameters."""
        if (found := self._one_sided_rise(direction)) is None:
            return np.zeros_like(self._free)
        outwards, rise, inside = found
        sizes = np.abs(outwards / typical_size(self._point.theta))
        running = (sizes > 0.1 * sizes.max()) & self._suspects()
        limits = listed(
            [f"{self._labels[j]} → {'-+'[int(outwards[j] > 0)]}inf" for j in np.flatnonzero(running)]
        )
        if vanishing := self._vanishing_effects(inside, rise):
            effects = listed(vanishing, 3)
            text = f"A variance collapses to zero as {limits}: the data show no variation in {effects}."
            self._add("zero variance", running, text)
        else:
            text = f"Running to infinity: the objective keeps falling, ever more slowly, as {limits}."
            self._add("infinite", running, text)
        return running

    def _one_sided_rise(self, direction: np.ndarray) -> tuple[np.ndarray, float, Point] | None:
        """The way in which the objective is level, and `_slightly_higher` in the other."""
        signs, unit = [1, -1], self._sized(direction)
        for share in 2.0 ** np.arange(-3, 4):
            rises = {sign: self._rise(sign * share * unit)[0] for sign in signs}
            if not rises or max(rises.values()) <= SLIGHT:
                continue
            steep = max(rises, key=rises.__getitem__)
            if rises.get(-steep, 0) > SLIGHT / 100:
                return None
            rise, inside = self._slightly_higher(steep * share * unit)
            if rise < inf:
                return -steep * unit, rise, inside
            signs.remove(steep)  # level until the arithmetic gives out
        return None

    def _slightly_higher(self, step: np.ndarray) -> tuple[float, Point]:
        """A point on `step` where the objective has just begun to rise, and the rise."""
        near, far = 0.0, 1.0
        for _ in range(40):
            rise, other = self._rise((middle := (near + far) / 2) * step)
            if SLIGHT / 10 < rise <= SLIGHT:
                return rise, other
            near, far = (near, middle) if rise > SLIGHT else (middle, far)
        return inf, other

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
