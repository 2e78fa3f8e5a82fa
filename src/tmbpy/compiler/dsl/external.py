"""Functions that a model calls as plain Python, with derivatives that the user gives."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from tmbpy import _core

Shape = tuple[int, ...]
Function = Callable[..., Any]

#: Steps of the differences, as shares of an argument or of 1. Shorter ones are tried until two agree.
FIRST_STEP, STEP_COUNT, AGREEMENT = 2.0**-6, 8, 1e-7

#: By their numbers. A recording may call one for as long as the process lives.
_KNOWN: dict[int, "External"] = {}


@dataclass(frozen=True, eq=False)
class External:
    """What `external` gives."""

    function: Function
    derivatives: tuple[Function, ...]
    elementwise: bool

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    @property
    def number(self) -> int:
        """By which a compiled model calls it in this process."""
        _KNOWN[id(self)] = self
        return id(self)


def external(
    derivative: Function | Sequence[Function], *, elementwise: bool = False
) -> Callable[[Function], External]:
    """Lets a model call a function that cannot be translated. It is a decorator.

    The function and its derivative run as plain Python. They take floats and arrays of floats by position,
    and must give the same result for the same ones.

    Args:
        derivative: Takes the same arguments, and gives the Jacobian, whose shape is that of the result
            followed by that of the argument. With several arguments it gives a tuple, with None for any that
            is always data. A function of one argument may have a list of its first, second and third
            derivatives. Those that are not given are extrapolated from differences of the last that is.
        elementwise: The function and its derivatives work element by element on arrays that broadcast, as a
            ufunc does. Many calls are then made at once, and the Hessian stays sparse.
    """
    derivatives = tuple(derivative) if isinstance(derivative, Sequence) else (derivative,)
    if not derivatives or not all(map(callable, derivatives)):
        raise TypeError(
            "external() takes the derivative as a function, as in @tmbpy.external(derivative=slope)"
        )
    return partial(External, derivatives=derivatives, elementwise=elementwise)


@dataclass(frozen=True)
class _Call:
    """An external function for arguments of some shapes. A point has all their numbers, end to end."""

    external: External
    shapes: tuple[Shape, ...]
    #: The places in a point that derivatives are taken by.
    by: tuple[int, ...]

    def results(self, function: Function, points: np.ndarray) -> list[Any]:
        if self.external.elementwise:
            return [function(*points.T.copy())]
        ends = np.cumsum([math.prod(shape) for shape in self.shapes])[:-1]
        split = (
            [x.reshape(shape)[()] for x, shape in zip(np.split(p, ends), self.shapes, strict=True)]
            for p in points.copy()
        )
        return [function(*arguments) for arguments in split]

    def values(self, points: np.ndarray) -> np.ndarray:
        results = self.results(self.external.function, points)
        if np.iscomplexobj(results) or any(result is None for result in results):
            raise TypeError("it must return real numbers")
        return (
            np.broadcast_to(results[0], len(points)) * 1.0
            if self.external.elementwise
            else np.array(results, float)
        )

    def given(self, order: int, points: np.ndarray, shape: Shape) -> np.ndarray:
        """A derivative that the user gave: for each point and output, an axis for each order."""
        if order > 1 and len(self.shapes) > 1:
            raise TypeError("only a function of one argument can have a list of derivatives")
        blocks = []
        for result in self.results(self.external.derivatives[order - 1], points):
            parts = result if len(self.shapes) > 1 else [result]
            if not isinstance(parts, tuple | list) or len(parts) != len(self.shapes):
                raise TypeError("its derivative must return a tuple with one item for each argument")
            columns = [
                self._block(part, len(points), shape, own, order)
                for part, own in zip(parts, self.shapes, strict=True)
            ]
            blocks.append(np.concatenate(columns, -1))
        tensor = np.concatenate(blocks)
        for axis in range(2, 2 + order):
            tensor = tensor.take(self.by, axis)
        return tensor

    def _block(self, part: Any, count: int, shape: Shape, own: Shape, order: int) -> np.ndarray:
        wanted = (count,) if self.external.elementwise else shape + own * order
        if part is None or (self.external.elementwise and np.ndim(part) == 0):
            part = np.full(wanted, np.nan if part is None else part)
        if np.shape(part) != wanted:
            raise ValueError(f"its derivative must have the shape {wanted}, but has {np.shape(part)}")
        return np.asarray(part, float).reshape(-1, math.prod(shape), *[math.prod(own)] * order)

    def tensor(self, order: int, points: np.ndarray, shape: Shape) -> np.ndarray:
        """NaN at the points where Python raises."""
        if order > len(self.external.derivatives):
            return np.stack([self._difference(order - 1, points, shape, k) for k in self.by], -1)
        size = (len(points), math.prod(shape), *[len(self.by)] * order)
        try:
            return (self.given(order, points, shape) if order else self.values(points)).reshape(size)
        except Exception:
            if len(points) == 1:
                return np.full(size, np.nan)
            return np.concatenate([self.tensor(order, point[None], shape) for point in points])

    def _difference(self, order: int, points: np.ndarray, shape: Shape, place: int) -> np.ndarray:
        """Richardson's extrapolation of central differences, from three steps that halve."""

        def central(share: float) -> np.ndarray:
            steps = np.zeros_like(points)
            steps[:, place] = share * np.maximum(abs(points[:, place]), 1)
            rise = self.tensor(order, points + steps, shape) - self.tensor(order, points - steps, shape)
            return (rise.T / (2 * steps[:, place])).T

        best, least = np.array(np.nan), np.array(np.inf)
        for k in range(STEP_COUNT):
            wide, middle, narrow = (central(FIRST_STEP / 8**k / 2**j) for j in range(3))
            coarse, fine = (4 * middle - wide) / 3, (4 * narrow - middle) / 3
            change = abs(fine - coarse)
            is_better = (change < least) & ~(least <= AGREEMENT * abs(best))
            best, least = (
                np.where(is_better, (16 * fine - coarse) / 15, best),
                np.where(is_better, change, least),
            )
            if np.all((least <= AGREEMENT * abs(best)) | (~is_better & np.isfinite(least))):
                break
        return best


#: That of each call's result, as it was when the model ran.
_SHAPES: dict[tuple[int, tuple[Shape, ...]], Shape] = {}


@lru_cache(maxsize=4)
def _remembered(call: _Call, order: int, points: bytes, count: int, shape: Shape) -> np.ndarray:
    """With many inputs, one derivative is asked for once for each direction."""
    return call.tensor(order, np.frombuffer(points).reshape(count, -1), shape)


def answer(number: int, shapes: list[list[int]], points: np.ndarray, order: int, by: list[int]) -> Any:
    """See cpp/frontends/python/external.hpp."""
    call = _Call(_KNOWN[number], tuple(map(tuple, shapes)), tuple(by))
    points, key = points.reshape(-1, sum(map(math.prod, shapes))), (number, call.shapes)
    with np.errstate(all="ignore"):
        if order >= 0:
            return (), np.ascontiguousarray(
                _remembered(call, order, points.tobytes(), len(points), _SHAPES[key])
            )
        try:
            values = call.values(points)
            shape = _SHAPES[key] = values.shape[1:]
            for given in range(len(call.external.derivatives)):  # only now can a mistake in one be told
                call.given(given + 1, points[:1], shape)
        except Exception as error:
            name = getattr(call.external.function, "__name__", "")
            return f"the external function {name} fails with {type(error).__name__}: {error}"
    return shape, np.ascontiguousarray(values)


_core.set_external_caller(answer)
