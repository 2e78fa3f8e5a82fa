"""The term `field(east, north)`: a Matérn field on a mesh, perhaps over time or as a coefficient."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import splu

from tmbpy.errors import model_error
from tmbpy.gaussian import Mesh, dgmrf
from tmbpy.objective.layout import unknown_name
from tmbpy.regression.families.links import POSITIVE, Range
from tmbpy.regression.formula.columns import Columns, numbers_of
from tmbpy.regression.formula.syntax import Call, Constant, Name, Node
from tmbpy.regression.formula.terms import Bar
from tmbpy.regression.formula.values import as_factor, label
from tmbpy.regression.formula.variables import Frame
from tmbpy.regression.structures.cells import Placement, refuse_respelt
from tmbpy.regression.structures.clock import Clock, find_clock, read_times, step_levels
from tmbpy.regression.structures.series import (
    MILD,
    SOME_CORRELATION,
    check_steps,
    held_at_limit,
    lagged,
    over_gaps,
    series_data,
    step_correlation,
)
from tmbpy.regression.structures.spde import RATIOS, elements, ellipse, equation
from tmbpy.regression.structures.term import START, Correlation, RandomTerm, Spread, Supplied

OVER_TIME = ("iid", "ar1", "rw")
#: The first range, as a share of the extent of the data; and that of a second try if the field has vanished.
FIRST_RANGE, SECOND_RANGE = 0.2, 0.05


class Field(RandomTerm):
    """A cell is a vertex in a slice of time.

    The parameters are the deviation, that of any correlation over time, the logarithm of the range, and for
    anisotropy h₁ and h₂. The diffusion then has the determinant 1 and the first row (exp(h₁), h₂).
    """

    name, has_bar, is_spatial, is_scanned = "field", False, True, False
    options = ("time", "structure", "by", "anisotropy", "share_range", "mesh")

    @classmethod
    def read(cls, part: str, bar: Bar, frame: Frame, supplied: Supplied) -> tuple[Self, np.ndarray]:
        given, (mesh_name, mesh) = bar.bound(cls.options), _mesh(bar, supplied.mesh)
        kind = _word(given.get("structure", Constant("iid")))
        if kind not in OVER_TIME:
            raise unknown_name(kind, OVER_TIME, bar.text, "a structure over time")
        if "structure" in given and "time" not in given:
            raise model_error(ValueError, f"{bar.text} has a structure over time, so it needs time=")
        learnt: dict[str, Any] = {"over_time": kind, "clock": None, "mesh_name": mesh_name}
        learnt |= {key: getattr(mesh, key) for key in ("vertices", "triangles", "range_fractions")}
        learnt |= {key: _flag(bar, key, key == "share_range") for key in ("anisotropy", "share_range")}
        learnt["extent"] = float(np.hypot(*np.ptp(_places(bar, frame), axis=0)))
        if not learnt["extent"]:
            raise model_error(ValueError, f"{bar.text} needs rows at two places at least")
        slices: list[Any] = [""]
        if (time := given.get("time")) is not None and kind == "iid":
            slices = as_factor(frame[time]).used().levels
        elif time is not None:
            levels = step_levels(time, frame[time])
            if len(slices := np.unique(read_times(time, frame[time], levels)).tolist()) < 2:
                raise model_error(ValueError, f"{bar.text} needs two values of {time} at least")
            learnt["clock"] = asdict(find_clock(frame[time], levels, np.diff(slices)))
        size = np.sqrt(np.mean(_multiples(bar, frame) ** 2)) or 1.0
        term = cls(part, bar, _cells(len(mesh), slices), Columns(True, []), learnt, np.array([[1 / size]]))
        return term.extended(frame)

    def extended(self, frame: Frame) -> tuple[Self, np.ndarray]:
        """With the slice of each row."""
        if (time := dict(self.bar.arguments).get("time")) is None:
            return self, np.zeros(len(_places(self.bar, frame)), dtype=int)
        if self.clock:
            keys = read_times(time, frame[time], self.clock.levels, self.slices)
            if self.learnt["over_time"] == "rw" and (keys < self.slices[0]).any():
                start = self._slice_name(self.slices[0])
                raise model_error(ValueError, f"The random walk {self.group} has no value before {start}")
        else:
            keys = (factor := as_factor(frame[time])).lookup(np.array(factor.levels, dtype=object), None)
            refuse_respelt(time, pd.Series(self.slices), pd.Series(keys))
        codes, slices = pd.factorize(np.concatenate([np.array(self.slices, dtype=keys.dtype), keys]))
        term = self if len(slices) == len(self.slices) else replace(self, cells=_cells(self.size, slices))
        return term, codes[len(self.slices) :]

    def placement(self, frame: Frame, cells: np.ndarray) -> Placement:
        vertices, weights = self.mesh.locate(places := _places(self.bar, frame))
        if (outside := np.flatnonzero(vertices[:, 0] < 0)).size:
            (east, north), (x, y), ends = self.bar.inside.fixed[:2], places[outside[0]], self.mesh.vertices.T
            raise model_error(
                ValueError,
                f"The point {east[0]} = {x:.10g}, {north[0]} = {y:.10g} lies off the mesh ({outside.size} of "
                f"{len(places)} rows do), which spans {ends[0].min():.8g} to {ends[0].max():.8g} and "
                f"{ends[1].min():.8g} to {ends[1].max():.8g}",
            )
        return Placement(
            cells[:, None] * self.size + vertices, weights * _multiples(self.bar, frame)[:, None]
        )

    @cached_property
    def mesh(self) -> Mesh:
        mesh = Mesh(self.learnt["vertices"], self.learnt["triangles"])
        mesh.range_fractions = self.learnt["range_fractions"]
        return mesh

    @property
    def size(self) -> int:
        return len(self.learnt["vertices"])

    @cached_property
    def slices(self) -> list[Any]:
        """Their times, or their labels if they are independent."""
        return self.cells[1].iloc[:: self.size].tolist()

    @property
    def clock(self) -> Clock | None:
        return Clock(**self.learnt["clock"]) if self.learnt["clock"] else None

    @property
    def groups(self) -> np.ndarray:
        return np.arange(len(self.cells)) // self.size * (self.clock is None)

    @property
    def group(self) -> str:
        shown = tuple(pair for pair in self.bar.arguments if pair[0] in ("time", "by", "mesh"))
        name = str(Call("field", tuple(each for (each,) in self.bar.inside.fixed[:2]), shown))
        return name if self.part == "cond" else f"{self.part}: {name}"

    @property
    def names(self) -> list[str]:
        return ["field"]

    def labels(self) -> list[str]:
        return np.repeat([self._slice_name(each) or "field" for each in self.slices], self.size).tolist()

    def _slice_name(self, key: Any) -> str:
        levels = self.clock and self.clock.levels
        return f"{dict(self.bar.arguments).get('time', '')}{levels[int(key)] if levels else label(key)}"

    def title(self, name: str) -> str:
        return self.group + name.removeprefix(self.spreads[0].name)

    @property
    def spreads(self) -> list[Spread]:
        return [Spread(str(dict(self.bar.arguments).get("by", "(Intercept)")), 0, 0)]

    @property
    def _at_range(self) -> int:
        return 1 + (self.learnt["over_time"] == "ar1")

    @property
    def correlations(self) -> list[Correlation]:
        found = [lagged("", self.clock, 1)] if self.clock and self._at_range > 1 else []
        found.append(Correlation("", self._at_range, POSITIVE, 0, kind="range"))
        if self.learnt["anisotropy"]:
            found.append(Correlation("", self._at_range + 1, RATIOS, 0, leading=(0,), kind="ratio"))
            found.append(Correlation("", self._at_range + 2, Range(), 0, leading=(0,), kind="angle"))
        return found

    @property
    def start(self) -> list[float]:
        in_space = [float(np.log(FIRST_RANGE * self.learnt["extent"]))] + [0.0, 0.0] * self.learnt[
            "anisotropy"
        ]
        return [START, MILD][: self._at_range] + in_space

    def shared(self, earlier: Sequence[RandomTerm]) -> tuple[int, int]:
        def space(term: RandomTerm) -> Any:
            keys = ("mesh_name", "anisotropy", "share_range")
            return term.is_spatial and (term.part, term.bar.inside.fixed[:2], *map(term.learnt.get, keys))

        alike = [
            k for k, term in enumerate(earlier) if self.learnt["share_range"] and space(term) == space(self)
        ]
        return (alike[0], len(self.start) - self._at_range) if alike else (0, 0)

    def other_starts(self, own: np.ndarray) -> Sequence[Sequence[float]]:
        shift = np.log(SECOND_RANGE / FIRST_RANGE) * (np.arange(own.size) == self._at_range)
        return [(self.start + shift).tolist()] if self.is_singular(own) else ()

    def logarithmic(self, own: np.ndarray, u: np.ndarray, leading: Sequence[int]) -> Self:
        """With anything `leading`, the anisotropy is given by the logarithm of its ratio and by its angle."""
        if leading:
            ratio, angle = ellipse(self.data, own)
            own[-2:] = np.log(ratio), angle
        return replace(super().logarithmic(own, u, leading), learnt=self.learnt | {"is_polar": bool(leading)})

    def to_hold(self, own: np.ndarray, is_doubtful: bool) -> dict[int, float]:
        if self.is_singular(own):
            return {k: own[k] for k in range(1, own.size)}
        return held_at_limit(self.clock, own, 1, is_doubtful) if self.clock and self._at_range > 1 else {}

    @cached_property
    def data(self) -> dict[str, Any]:
        count = len(self.slices)
        times = pd.DataFrame({0: np.arange(count) * (not self.clock), 1: self.slices if self.clock else 0.0})
        space = elements(self.mesh, self.learnt["anisotropy"]) | {"at_range": self._at_range}
        kinds = {"over_time": self.learnt["over_time"], "is_polar": self.learnt.get("is_polar", False)}
        return super().data | series_data(times, self.clock or Clock(None, 1.0)) | space | kinds

    @staticmethod
    def log_density(given: Any, own: Any, u: Any) -> Any:
        (matrix, scale), (shares, sizes), roots = equation(given, own), _steps(given, own), given["roots"]
        x = u.reshape(-1, len(roots)) * roots
        innovations = x.copy()
        innovations[given["later"]] = (x[given["later"]] - shares[:, None] * x[given["earlier"]]) / sizes[
            :, None
        ]
        volume = len(x) * np.log(roots).sum() - len(roots) * np.log(sizes).sum()
        return dgmrf(innovations, 0, matrix, scale, power=2, log=True).sum() + volume

    @staticmethod
    def correlation_values(given: Any, own: Any, root: Any, sd: Any) -> Any:
        values = [step_correlation(given, own[1])] if given["over_time"] == "ar1" else []
        values.append(np.exp(own[given["at_range"]]))
        return values + ellipse(given, own) if len(given["stiffness"]) > 1 else values

    def draw(self, own: np.ndarray, u: np.ndarray) -> None:
        matrix, scale = equation(self.data, own)
        innovations = (
            splu(sparse.csc_array(matrix)).solve(u.reshape(-1, self.size).T).T * scale / self.data["roots"]
        )
        u[:] = (self._in_time(*_steps(self.data, own)) @ innovations).ravel()

    def _in_time(self, shares: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """The matrix that takes the slices' innovations to the slices."""
        given, (step, root) = self.data, np.array([np.eye(len(self.slices))] * 2)
        step[given["later"], given["earlier"]], root[given["later"], given["later"]] = -shares, sizes
        return np.linalg.solve(step, root)

    def check_cells(self, own: np.ndarray) -> None:
        if self.learnt["over_time"] == "ar1":
            check_steps(self.group, self.data, own[1])

    def covariances(self, vectors: np.ndarray) -> Iterator[list[np.ndarray]]:
        # The first range stands for any. At its limits a series is independent slices, or one field.
        given, own, count = self.data, np.array(self.start), len(self.slices)
        factor, roots = splu(sparse.csc_array(equation(given, own)[0])), given["roots"][:, None]
        lines = vectors.reshape(count, self.size, -1).swapaxes(0, 1).reshape(self.size, -1)
        lines = (factor.solve(factor.solve(lines / roots)) / roots).reshape(self.size, count, -1)
        steps = [_steps(given, own)]
        if self.learnt["over_time"] == "ar1":
            steps = [
                (r := over_gaps(given, each), np.sqrt(1 - r * r)) for each in (SOME_CORRELATION, 0.0, 1.0)
            ]
        for root in (self._in_time(*each) for each in steps):
            yield [(root @ root.T @ lines).swapaxes(0, 1).reshape(vectors.shape)]

    def variances(self, own: np.ndarray, placement: Placement) -> np.ndarray:
        by_slice = np.square(self._in_time(*_steps(self.data, own))).sum(axis=1)
        whole = Placement(placement.cells[:, 0], placement.values.sum(axis=1, keepdims=True))
        return super().variances(own, whole) * by_slice[whole.cells // self.size]


def _steps(given: Any, own: Any) -> Any:
    """For each later slice, its share of the one before it and the deviation of what it adds."""
    if given["over_time"] == "ar1":
        shares = over_gaps(given, step_correlation(given, own[1]))
        return shares, np.sqrt(1 - shares * shares)
    return np.ones(len(given["later"])), np.sqrt(given["gaps"][given["gap_codes"]])


def _cells(size: int, slices: Any) -> pd.DataFrame:
    return pd.DataFrame({0: np.tile(np.arange(size).astype(str), len(slices)), 1: np.repeat(slices, size)})


def _places(bar: Bar, frame: Frame) -> np.ndarray:
    return np.column_stack([numbers_of(each, frame[each]) for (each,) in bar.inside.fixed[:2]])


def _multiples(bar: Bar, frame: Frame) -> np.ndarray:
    by = dict(bar.arguments).get("by")
    return np.ones(1) if by is None else numbers_of(f"In {bar.text}, {by}", frame[by])


def _word(node: Node) -> str:
    return node.text if isinstance(node, Name) else str(node).strip('"')


def _flag(bar: Bar, key: str, default: bool) -> bool:
    if (word := _word(dict(bar.arguments).get(key, Constant(default)))) not in ("TRUE", "T", "FALSE", "F"):
        raise model_error(ValueError, f"In {bar.text}, {key} must be TRUE or FALSE")
    return word[0] == "T"


def _mesh(bar: Bar, given: Any) -> tuple[str, Mesh]:
    """With its name, if the field takes it from a dict of them."""
    name = _word(dict(bar.arguments).get("mesh", Name("")))
    if name:
        if name not in (named := given if isinstance(given, Mapping) else {}):
            raise unknown_name(name, named, bar.text, "in the dict given as mesh=")
        given = named[name]
    if isinstance(given, Mapping) and {"loc", "mesh"} & given.keys():
        given = Mesh(given)
    if not isinstance(given, Mesh):
        advice = (
            f"Name one, as in field(..., mesh = {min(given)})" if isinstance(given, dict) and given else ""
        )
        advice = advice or "Give glmm one, as in mesh=tmb.Mesh.covering(points, spacing, margin)"
        raise model_error(TypeError, f"{bar.text} needs a Mesh. {advice}.")
    if given.vertices.shape[1] != 2:
        raise model_error(ValueError, f"{bar.text} needs a flat mesh, whose vertices have two coordinates")
    return name, given
