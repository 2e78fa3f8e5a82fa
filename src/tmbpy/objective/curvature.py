"""The Hessian of the objective, and how the mode of the random effects moves with the fixed effects.

Without random effects it is exact. With them it is a difference of the exact gradient. Each step is a small
share of that parameter's own standard deviation, so the result does not depend on units. In a large model
very short forward steps come first. Where their checks show doubt, central differences seek the best step.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite, log2, sqrt

import numpy as np

from tmbpy.objective.evaluator import NO_SLACK, Evaluator, Point
from tmbpy.objective.many import MANY, Whitening, curvature_of_many
from tmbpy.objective.stand_in import is_borne_out, stand_in

#: A step, in standard deviations given the other parameters.
STEP = 3e-4
#: How much the curvature may change across a step.
SMOOTH = 2e-3
#: Below this eigenvalue of the Hessian scaled to a unit diagonal, errors in the entries begin to matter.
WEAK = 1e-4
#: A change of the objective, over a parameter's own size, that rounding in the gradient can account for.
NO_SLOPE = 1e-9
#: Noise of e in the objective hides what lies within √e standard deviations, so a step is this many times
#: that, though no longer than the second, beyond which the objective is no parabola.
ABOVE_NOISE, LONGEST_STEP = 100, 0.1
#: As shares of a parameter's size: the first step, and the most that a guess of the curvature may make it.
FIRST_STEP, LONGEST_GUESS = 1e-4, 1e-3
#: Likewise: a step that is surely local, and the longest along a weak direction.
LOCAL_STEP, LONGEST_WEAK_STEP = 0.05, 1e-2
#: As multiples of the step that is wanted: those too long to use, too short if rough, and too short anyway.
TOO_LONG, RATHER_SHORT, TOO_SHORT = 10, 1 / 3, 1 / 300
#: The search for a step changes it by up to the first factor, or the second where it was too long. So many
#: tries cover any parameter whose units are within a factor of 10¹² of its size.
STRIDE, LONG_STRIDE, MOST_TRIES = 32, 1000, 8
#: Two curvatures agree within this share. One that changes by the second across its step is mere rounding.
AGREEMENT, ROUGH = 0.1, 0.3
#: A difference over a short step magnifies the gradient's rounding by this much.
MAGNIFIED = 1e4
#: A step that tells tiny units from no effect at all: in standard deviations, and at least in sizes.
TELLING_STEP, TELLING_SIZES = 0.01, 1e3
#: What is mere rounding in an entry of a unit eigenvector, and in one of a unit diagonal.
NO_PART, UNUSED = 1e-3, 1e-24
#: With fewer operations, central differences take a few milliseconds, and give two more digits.
SMALL_MODEL = 5000
#: A forward step, in standard deviations, but at least this share of the parameter, which rounding blurs.
FORWARD_STEP, LEAST_FORWARD_SHARE = 2e-6, 3e-8
#: Forward steps need a mode this near, in standard deviations, and no more noise than this.
FORWARD_SHORTFALL, FORWARD_NOISE = 3e-12, 1e-9
#: They are checked by a step of this many standard deviations, and may leave this error in a variance.
CHECKING_STEP, FORWARD_ERROR = 1e-4, 2e-4
#: Keeps a curvature of 0 from being divided by.
TINY = 1e-300


@dataclass(frozen=True)
class Curvature:
    hessian: np.ndarray
    #: dû/dθ, with a row for each random effect.
    mode_slopes: np.ndarray


@dataclass
class _Difference:
    step: float
    gradient_slope: np.ndarray
    mode_slope: np.ndarray
    curvature: float
    #: The relative change of the curvature across the step, from 0 to 1. Rounding shows here too.
    roughness: float

    @property
    def length(self) -> float:
        """The step in standard deviations."""
        return self.step * sqrt(abs(self.curvature))


def typical_size(theta: np.ndarray) -> np.ndarray:
    """A guess at each parameter's scale, for when the objective has not yet given one."""
    return np.maximum(np.abs(theta), 1)


def unit_scales(hessian: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """The units in which the Hessian's diagonal is ±1, where it is not 0."""
    root = np.sqrt(np.abs(hessian.diagonal()))
    return np.divide(1, root, out=typical_size(theta), where=root > sqrt(TINY))


def measure_curvature(
    evaluator: Evaluator,
    point: Point,
    guess: np.ndarray | None = None,
    tick: Callable[[], None] = lambda: None,
) -> Curvature:
    """`guess` is roughly the Hessian, and positive definite. `tick` is called for each column."""
    with evaluator.trusting():
        return _measure(evaluator, point, guess, tick)


def _measure(
    evaluator: Evaluator, point: Point, guess: np.ndarray | None, tick: Callable[[], None]
) -> Curvature:
    if many := curvature_of_many(evaluator, point, tick):
        return Curvature(*many)
    if cheap := _by_stand_in(evaluator, point, guess, tick):
        return cheap
    size = point.theta.size
    hessian, mode_slopes = np.full((size, size), np.nan), np.full((point.mode.size, size), np.nan, order="F")
    if not np.isfinite(evaluator.gradient(point)).all():
        return Curvature(hessian, mode_slopes)
    rounded: list[int] = []  # the parameters whose second derivatives are rounding alone
    reach = max(STEP, min(ABOVE_NOISE * sqrt(evaluator.noise(point)), LONGEST_STEP))
    if not point.mode.size:
        hessian = evaluator.exact_hessian(point.theta)
    elif guess is not None and (curvature := _by_forward_steps(evaluator, point, guess, tick)):
        return curvature
    else:
        steps = (FIRST_STEP if guess is None else LONGEST_GUESS) * typical_size(point.theta)
        if guess is not None:
            steps = np.minimum(steps, reach / np.sqrt(guess.diagonal() + TINY))
        for k, direction in enumerate(np.eye(size)):
            if found := _best_difference(evaluator, point, direction, steps[k], reach):
                hessian[k], mode_slopes[:, k] = found.gradient_slope, found.mode_slope
                is_lost = found.roughness > ROUGH and found.length < TOO_SHORT * reach
                if is_lost or _is_constant(evaluator, point, k, found.curvature):
                    rounded.append(k)
            tick()
    hessian = (hessian + hessian.T) / 2
    hessian[rounded] = hessian[:, rounded] = 0
    hessian.flags.writeable = size < MANY  # then it is factored only once
    is_plain = size >= MANY and not point.mode.size and Whitening.of(hessian)
    if size > 1 and np.isfinite(hessian).all() and not is_plain:
        return _refine_weak_directions(evaluator, point, hessian, mode_slopes, reach)
    return Curvature(hessian, mode_slopes)


def _by_stand_in(
    evaluator: Evaluator, point: Point, guess: np.ndarray | None, tick: Callable[[], None]
) -> Curvature | None:
    if not (point.theta.size and (found := stand_in(evaluator, point))):
        return None
    curvature = measure_curvature(*found, guess, tick)
    if not (np.isfinite(curvature.hessian).all() and _weakest(curvature.hessian, point.theta) > WEAK):
        return None
    return curvature if is_borne_out(evaluator, point, *found, curvature.hessian) else None


def _by_forward_steps(
    evaluator: Evaluator, point: Point, guess: np.ndarray, tick: Callable[[], None]
) -> Curvature | None:
    """Over such a step the mode needs one solve with the old factor, so each column costs one gradient."""
    theta, size = point.theta, point.theta.size
    if size < 2 or evaluator.recording.plan.operation_count < SMALL_MODEL or not evaluator.has_exact_gradient:
        return None
    if _weakest(guess, theta) < WEAK or evaluator.noise(point) > FORWARD_NOISE:
        return None
    # Along these columns the guess is the identity, so that correlations magnify no error.
    units = np.linalg.inv(np.linalg.cholesky(guess)).T
    step = max(FORWARD_STEP, LEAST_FORWARD_SHARE * np.abs(theta / units.diagonal()).max())
    if step > CHECKING_STEP or (np.abs(units).max(axis=1) * LOCAL_STEP > typical_size(theta)).any():
        return None

    evaluator.at(point)
    base = point if point.shortfall < FORWARD_SHORTFALL else evaluator.evaluate(theta, point.mode, NO_SLACK)
    gradient = evaluator.gradient(base)
    moves = (theta + step * units.T) - theta  # by rows, as rounding leaves them
    changes, mode_changes = np.empty((size, size)), np.empty((size, point.mode.size))
    for k, move in enumerate(moves):
        ahead = evaluator.evaluate(theta + move, base.mode, NO_SLACK)
        changes[k], mode_changes[k] = evaluator.gradient(ahead) - gradient, ahead.mode - base.mode
        tick()
    if not np.isfinite(changes).all():
        return None
    inverse = np.linalg.inv(moves)
    rows, mode_slopes = inverse @ changes, (inverse @ mode_changes).T
    hessian = (rows + rows.T) / 2

    # Rounding shows as a lack of symmetry, and a change of curvature in a longer step the other way.
    move = units @ np.full(size, -CHECKING_STEP / sqrt(size))
    behind = evaluator.evaluate(theta + move, base.mode + mode_slopes @ move, NO_SLACK)
    missed = np.abs((evaluator.gradient(behind) - gradient - hessian @ move) @ units).max()
    error = np.abs(units.T @ (rows - hessian) @ units).max() + missed * size * step / CHECKING_STEP**2
    is_sound = error < FORWARD_ERROR * np.linalg.eigvalsh(units.T @ hessian @ units)[0]
    return Curvature(hessian, mode_slopes) if is_sound and _weakest(hessian, theta) > WEAK else None


def _weakest(hessian: np.ndarray, theta: np.ndarray) -> float:
    """The least eigenvalue, at a unit diagonal."""
    scales = unit_scales(hessian, theta)
    return np.linalg.eigvalsh(hessian * np.outer(scales, scales))[0]


def _is_constant(evaluator: Evaluator, point: Point, k: int, curvature: float) -> bool:
    """Whether parameter k cancels out, as a variance can under REML, so that its derivatives are rounding."""
    direction, size = np.eye(1, point.theta.size, k)[0], typical_size(point.theta)[k]
    if max(abs(evaluator.gradient(point)[k]) * size, abs(curvature) * size**2 / MAGNIFIED) > NO_SLOPE:
        return False
    wide = _difference(evaluator, point, direction, size / 2)
    if wide is None or abs(wide.curvature) * size**2 > NO_SLOPE:
        return False
    # A parameter in very small units has as little slope, but keeps its curvature over a much longer step.
    step = max(TELLING_STEP / sqrt(abs(wide.curvature) + TINY), TELLING_SIZES * size)
    long = _difference(evaluator, point, direction, step) if wide.curvature else None
    return not (long and max(long.roughness, abs(long.curvature / wide.curvature - 1)) < AGREEMENT)


def _best_difference(
    evaluator: Evaluator, point: Point, direction: np.ndarray, step: float, reach: float
) -> _Difference | None:
    """`step` is the first to try, and `reach` the length wanted, in standard deviations."""
    best = too_long = None
    for _ in range(MOST_TRIES):
        step = 2.0 ** round(log2(step))  # so that adding it rounds nothing
        found = _difference(evaluator, point, direction, step)
        length = found.length if found else np.inf
        if found is None or length > TOO_LONG * reach:
            if best:
                break
            too_long = found or too_long
            step *= max(reach / length, 1 / LONG_STRIDE)
            continue
        if too_long and not found.curvature:
            return found  # a narrow flat stretch, whose walls the longer step had met
        is_short = step * np.abs(direction / typical_size(point.theta)).max() < LOCAL_STEP
        if best is None or found.roughness < max(best.roughness / 2, SMOOTH):
            best = found
        elif is_short and step > best.step and abs(found.curvature) < abs(best.curvature) / 4:
            # What shrinks as the step grows was rounding.
            best = found
        elif best.roughness < ROUGH:
            break
        if length < reach * (RATHER_SHORT if is_short and found.roughness > AGREEMENT else TOO_SHORT):
            step *= STRIDE
        elif found.roughness > SMOOTH:
            step *= max(SMOOTH / found.roughness / 2, 1 / STRIDE)
        else:
            break
    return best or too_long


def _difference(evaluator: Evaluator, point: Point, direction: np.ndarray, step: float) -> _Difference | None:
    def moved(multiple: int, start: np.ndarray = point.mode) -> Point | None:
        other = evaluator.evaluate(point.theta + multiple * step * direction, start)
        return other if isfinite(evaluator.gradient(other).sum()) else None

    ahead = moved(1)
    behind = moved(-1, 2 * point.mode - ahead.mode) if ahead else moved(-1)
    # The slope at `point` of the parabola through three points. At the domain's edge all lie on one side.
    if ahead and behind:
        points, weights = (behind, point, ahead), (-0.5, 0.0, 0.5)
    elif ahead and (far := moved(2)):
        points, weights = (point, ahead, far), (-1.5, 2.0, -0.5)
    elif behind and (far := moved(-2)):
        points, weights = (far, behind, point), (0.5, -2.0, 1.5)
    else:
        return None
    gradients = np.array([evaluator.gradient(each) for each in points])
    first, middle, last = (gradients @ direction).tolist()
    bend, rise = abs(first - 2 * middle + last), abs(last - first)
    slope = np.dot(weights, gradients) / step
    mode_slope = np.dot(weights, [each.mode for each in points]) / step
    return _Difference(step, slope, mode_slope, float(slope @ direction), bend / rise if bend < rise else 1.0)


def _refine_weak_directions(
    evaluator: Evaluator, point: Point, hessian: np.ndarray, mode_slopes: np.ndarray, reach: float
) -> Curvature:
    """Measures again along nearly flat combinations of parameters, which decide the largest errors.

    Along a ridge, all that a difference finds is its own error, which changes with the step. So a direction
    in which two steps disagree is flat.
    """
    scales = unit_scales(hessian, point.theta)
    values, vectors = np.linalg.eigh(hessian * np.outer(scales, scales))
    if not (weak := np.flatnonzero(np.abs(values) < WEAK)).size:
        return Curvature(hessian, mode_slopes)
    rotated, flat = np.diag(values), []
    for k in weak:
        direction = scales * vectors[:, k]
        if not hessian.diagonal()[np.abs(vectors[:, k]) > NO_PART].any():
            flat.append(k)  # exactly so, though perhaps over less than the step below
            continue
        longest = LONGEST_WEAK_STEP / np.abs(direction / typical_size(point.theta)).max()
        step = min(reach / sqrt(abs(values[k]) + TINY), longest)
        short, long = (_difference(evaluator, point, direction, each) for each in (step, 2 * step))
        if not (short and long):
            continue
        if abs(long.curvature - short.curvature) >= AGREEMENT * abs(short.curvature):
            flat.append(k)
        elif point.mode.size:
            slope = (4 * short.gradient_slope - long.gradient_slope) / 3
            rotated[k] = rotated[:, k] = (scales * slope) @ vectors
            missed = (4 * short.mode_slope - long.mode_slope) / 3 - mode_slopes @ direction
            mode_slopes += np.outer(missed, vectors[:, k] / scales)
    rotated[flat] = rotated[:, flat] = 0
    refined = vectors @ rotated @ vectors.T
    # The rotation leaves rounding in the row of an unused parameter, and a unit diagonal would magnify it.
    unused = np.abs(refined.diagonal()) < UNUSED
    refined[unused] = refined[:, unused] = 0
    refined /= np.outer(scales, scales)
    return Curvature((refined + refined.T) / 2, mode_slopes)
