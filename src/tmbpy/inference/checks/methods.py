"""The ways from the predictive density of one observation to its row of the table of residuals."""

from math import copysign, exp, inf, isfinite, isnan, log, log1p, nan, pi, sqrt

import numpy as np
from numpy.typing import ArrayLike

from tmbpy.errors import model_error
from tmbpy.inference.checks.predictive import TOLERANCE, LogDensity, Mass, Range, integrate, sum_counts
from tmbpy.inference.checks.stepper import OUTLYING, Stepper
from tmbpy.inference.fitting.tolerances import LARGEST_LOG

Row = dict[str, float]

#: Beyond this negative log density, the climb to the bulk of a distribution is long and shows nothing.
FAR_OUT = 500
#: Beside a tail whose log mass is below this, the rest may be taken to have the mass 1.
THIN_TAIL = -30
#: How many standard deviations from its mean a normal is compared with the density, at the least.
PROBE = 2.5
#: Another mode is looked for at these percentiles of the observations.
LANDMARKS = (0, 10, 30, 50, 70, 90, 100)
SPREAD = (16, 50, 84)  # the percentiles of a normal at its mean, and one deviation from it

# Newton's method for the mode. Lengths are in standard deviations.
MOST_STEPS, DIFFERENCE, SETTLED = 100, 1e-4, 1e-6
RESCALE = 10  # a deviation that was off by this factor made its difference too long

# Trying a density that is written by hand. Lengths are shares of the observations' size.
HAIR, BEYOND_ONE, FAR_BELOW = 1e-12, 1e-9, 1e3  # where it is tried, beside an edge and far beyond one
NUDGE = 1e-6  # the shortest step that shows a slope
SAME_LOG = 1e-9  # log densities that differ by less differ by rounding
LEAST_JUMP = 1e-3  # a continuous log density changes by less over a hair
NORMALISED = 1e-5  # ten times the error of the integration


def off_mode(step: Stepper) -> Row:
    """A normal has nll = r²/2 + log(sd √2π) and slope r / sd, so r² + log r² is known."""
    from scipy.special import wrightomega

    slope, excess = step.slope(step.at(step.y)), step.nll - log(2 * pi) / 2
    square = float(wrightomega(2 * excess + 2 * log(abs(slope)))) if slope else 0.0
    residual = copysign(sqrt(square), slope)
    sd = residual / slope if square > 1 else exp(min(excess - square / 2, LARGEST_LOG))
    return {"nll": step.nll, "mean": step.y - residual * sd, "sd": sd, "residual": residual}


def at_mode(step: Stepper) -> Row:
    """The normal with the density's own mode, and its curvature there."""
    y, point, sd = step.y, step.at(step.y), off_mode(step)["sd"]
    sd = sd if isfinite(sd) and sd > 0 else abs(y) or 1.0
    for _ in range(MOST_STEPS):
        slope, gap = step.slope(point), DIFFERENCE * sd
        curvature = (step.slope(step.at(y + gap)) - step.slope(step.at(y - gap))) / (2 * gap)
        if point.failure or not isfinite(slope):
            break
        if not isfinite(curvature):
            sd /= RESCALE
            continue
        guess, sd = sd, 1 / sqrt(curvature) if curvature > 0 else 2 * sd
        move = -slope * sd * sd
        if not isfinite(move):
            break
        if curvature > 0 and abs(move) < SETTLED * sd and guess < RESCALE * sd:
            return {"mean": y + move, "sd": sd, "residual": (step.y - y - move) / sd}
        while not (moved := step.at(y + move)).value <= point.value + SAME_LOG and y + move != y:
            move /= 2
        y, point = y + move, moved
    return {"mean": nan, "sd": nan, "residual": nan}


def is_near_normal(step: Stepper, row: Row, tolerance: float) -> bool:
    """Whether the row's normal follows the density: at its mean, beyond the observation, and opposite."""
    mean, sd, residual = row["mean"], row["sd"], row["residual"]
    if not (isfinite(mean + sd + residual) and sd > 0):
        return False
    lower, upper = step.found.ranges[step.number]
    for z in (0, copysign(max(PROBE, abs(residual) + 1), residual), copysign(PROBE, -residual)):
        if not lower < (y := mean + z * sd) < upper:
            return False
        if not abs(step.log_density(y) + z * z / 2 + log(sd * sqrt(2 * pi))) < tolerance * (1 + abs(z)):
            return False
    return True


def generic(step: Stepper, share: float) -> Row:
    """Sums or integrates the density on each side. `share` places a residual within a mass at y."""
    found, y = step.found, step.y
    support, atoms = _support(step)
    log_density: LogDensity = step.log_density
    if found.has_own_indicator and support == Range(0, inf) and not len(atoms) and _is_density_of_log(step):
        log_density = _per_unit_of_log(log_density)

    below, at, above = Mass(), Mass(), Mass()
    for atom in atoms:
        (below if atom < y else above if atom > y else at).add(log_density(atom), atom)
    is_count = found.is_discrete[step.number]
    if is_count and found.atoms is None:
        at.add(log_density(y), y)
    uphill = _uphill(step) if step.nll > FAR_OUT else 0
    likely = _likely_values(step, support)
    for sign, end in ((-1, support.lower), (1, support.upper)):
        # From an edge of the support, both directions start inside it.
        side = sign if is_count or support.holds(y) else 1 if y <= support.lower else -1
        if is_count and found.atoms is not None:
            part = Mass()
        elif side == uphill:
            part = Mass(nan, nan)
        elif step.nll > OUTLYING:
            part = Mass(-step.nll, y)  # which is as precise as the density itself
        elif is_count:
            part = sum_counts(log_density, y, end, np.max(sign * (likely - y), initial=0))
        else:
            part = _integral(step, log_density, support, sign, likely)
        (below if side < 0 else above).add(part.log, part.mean)

    whole = Mass()
    for part in (below, at, above):
        whole.add(part.log, part.mean)
    for bulk, tail in ((below, above), (above, below)):
        if isnan(bulk.log) and tail.log < THIN_TAIL and at.log < THIN_TAIL:
            bulk.log = whole.log = 0.0
    row = {"nll": whole.log - log_density(y), "mean": whole.mean}
    return row | _quantile_residual(below.log, at.log, above.log, share)


def cdf(step: Stepper, share: float) -> Row:
    (lower, upper), at, atoms = step.log_tails(), -inf, step.found.atoms
    if lower == upper and step.number == 0 and abs(lower) < SAME_LOG:
        raise model_error(
            ValueError, "cdf needs a template that uses its indicator's cdf_lower and cdf_upper"
        )
    if step.found.is_discrete[step.number] or (atoms is not None and step.y in atoms):
        # The lower tail includes the observation.
        at = min(-step.nll, lower)
        lower += log1p(-exp(at - lower)) if exp(at - lower) < 1 else -inf
    return {"nll": step.nll} | _quantile_residual(lower, at, upper, share)


@np.errstate(invalid="ignore")
def _quantile_residual(below: float, at: float, above: float, share: float) -> Row:
    """From the log masses below, at and above an observation. The nearer tail keeps its precision."""
    from scipy.special import ndtri_exp

    total = np.logaddexp.reduce([below, at, above])
    lower = np.logaddexp(below, at + log1p(-share)) - total
    upper = np.logaddexp(above, at + log(share)) - total
    residual = ndtri_exp(lower) if lower < upper else -ndtri_exp(upper)
    return {"Fx": np.exp(np.logaddexp(below, at) - total), "px": np.exp(at - total), "residual": residual}


def _support(step: Stepper) -> tuple[Range, list[float]]:
    """The range, and the values that have mass. A model with its own indicator is tried at 0 and 1."""
    found, k, log_density = step.found, step.number, step.log_density
    lower, upper = found.ranges[k]
    atoms = [lower] * int(found.has_atom[k]) if found.atoms is None else found.atoms.tolist()
    if not found.has_own_indicator or found.is_discrete[k] or step.y < 0:
        return Range(lower, upper), atoms
    size = np.abs(found.typical).max() or 1.0
    hair = HAIR * (step.y or size)
    if (lower, upper) == (-inf, inf):
        # A density that is written by hand may go on rising beyond its edge.
        if (outside := log_density(-hair)) == -inf or log_density(-FAR_BELOW * size) > outside:
            lower = 0.0
        if lower == 0 and step.y <= 1 and log_density(1 + BEYOND_ONE) == -inf:
            upper = 1.0
    support = Range(lower, upper)
    for edge, inside in ((0.0, hair), (1.0, 1 - HAIR)):
        if found.atoms is None and edge in (lower, upper) and _has_mass(step, support, edge, inside):
            atoms.append(edge)
    return support, atoms


def _has_mass(step: Stepper, support: Range, edge: float, inside: float) -> bool:
    """A mass shows as a jump in the term, or else as what its density lacks of 1."""
    term = step.log_density_given_effects
    if (height := term(edge)) == -inf:
        return False
    return abs(height - term(inside)) > LEAST_JUMP or _is_normalised(step, term, support, height)


def _is_density_of_log(step: Stepper) -> bool:
    """Whether the term is like dnorm(log(y), ...) with no Jacobian: its mass is 1 over log y, not over y."""
    term, support = step.log_density_given_effects, Range(0, inf)
    if step.found.is_discrete[step.number] or step.nll > FAR_OUT or _is_normalised(step, term, support):
        return False
    return _is_normalised(step, _per_unit_of_log(term), support)


def _is_normalised(step: Stepper, log_density: LogDensity, support: Range, log_atom: float = -inf) -> bool:
    parts = [log_atom, *(_integral(step, log_density, support, sign).log for sign in (-1, 1))]
    return not isnan(sum(parts)) and abs(np.logaddexp.reduce(parts)) < NORMALISED


def _per_unit_of_log(log_density: LogDensity) -> LogDensity:
    return lambda y: log_density(y) - log(y) if y > 0 else -inf


def _typical(step: Stepper, support: Range) -> np.ndarray:
    return step.found.typical[support.holds(step.found.typical)]


def _percentiles(ascending: np.ndarray, percents: tuple[int, ...]) -> np.ndarray:
    return ascending[[round(percent * (ascending.size - 1) / 100) for percent in percents]]


def _likely_values(step: Stepper, support: Range) -> np.ndarray:
    """Observed values that this observation might have had. In a mixture, a gulf may lie before them."""
    if not (step.found.has_own_indicator and (observed := _typical(step, support)).size):
        return np.empty(0)
    values = np.unique(_percentiles(observed, LANDMARKS))
    heights = np.array([step.log_density_given_effects(value) for value in values])
    return values[heights > np.fmax(heights.max(), step.log_density_given_effects(step.y)) + TOLERANCE]


def _uphill(step: Stepper) -> int:
    """The direction in which the density rises."""
    gap = NUDGE * (abs(step.y) or 1)
    gap = max(1, round(gap)) if step.found.is_discrete[step.number] else gap
    return -1 if step.log_density(step.y - gap) > step.log_density(step.y + gap) else 1


def _integral(
    step: Stepper, log_density: LogDensity, support: Range, sign: int, likely: ArrayLike = ()
) -> Mass:
    """From the observation to one end. The spread of all observations gives a first guess at the scale."""
    inside = _typical(step, support)
    low, middle, high = support.to_line(_percentiles(inside, SPREAD)) if inside.size else (0, 0, 0)
    start = support.to_line(step.y) if support.holds(step.y) else middle
    scale = max((high - low) / 2, NUDGE * abs(start)) if high > low else abs(start) or 1.0
    least = np.max(sign * (support.to_line(np.asarray(likely)) - start), initial=0)
    return integrate(log_density, support, start, sign * scale, least)
