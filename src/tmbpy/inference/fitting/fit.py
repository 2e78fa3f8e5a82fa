"""`fit` and its result."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from tmbpy.errors import model_error
from tmbpy.inference.display import Displayed, pd
from tmbpy.inference.fitting.edges import inside_bounds
from tmbpy.inference.fitting.findings import Finding
from tmbpy.inference.fitting.search import Search
from tmbpy.inference.options import whole_number
from tmbpy.inference.progress import Progress
from tmbpy.objective import Objective, require_objective
from tmbpy.objective.bounds import Bounds
from tmbpy.objective.history import Optimum
from tmbpy.objective.nearby import defined_nearby
from tmbpy.objective.nesting import nested


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Displayed):
    model: str
    #: The estimates of the free fixed effects, labelled by `names`.
    par: np.ndarray
    names: list[str]
    #: All parameters by name and in their own shapes, with the random effects at their mode.
    parameters: dict[str, Any]
    objective: float
    aic: float
    gradient: np.ndarray
    #: The largest gradient among the parameters that no bound holds.
    max_gradient: float
    findings: list[Finding]
    iterations: int
    evaluations: int
    #: For "setup", "search" and "curvature".
    seconds: dict[str, float]

    @property
    def converged(self) -> bool:
        """Whether this is a minimum, to a thousandth of a standard error, and the only one nearby."""
        return not any(finding.is_fatal for finding in self.findings)

    @property
    def message(self) -> str:
        verdict = "Converged." if self.converged else "Not converged."
        return " ".join([verdict, *(finding.text for finding in self.findings)])

    def _display(self) -> tuple[list[str], pd.DataFrame]:
        heading = f"Fit of {self.model}: objective {self.objective:.4f}, AIC {self.aic:.2f}"
        effort = (
            f"{self.iterations} iterations in {sum(self.seconds.values()):.2g} s; "
            f"largest gradient {self.max_gradient:.1e}."
        )
        return [heading, self.message, effort], pd.DataFrame({"estimate": self.par}, index=self.names)


def fit(
    obj: Objective,
    start: Any = None,
    lower: Any = None,
    upper: Any = None,
    *,
    max_iterations: int | None = None,
    hessian: np.ndarray | None = None,
    progress: bool = True,
) -> Fit:
    """Minimises `obj.fn`. The result becomes the object's default point.

    Args:
        start: A vector, or a dict of changes to `obj.par` by name or label. It is moved inside the bounds.
            Random effects in a dict are where the search for their mode begins.
        lower: A number, a vector, or a dict by name or label.
        upper: Likewise.
        max_iterations: By default 1000, and 10 more for each parameter.
        hessian: A guess, as from a like fit, which saves measuring the Hessian at the start.
        progress: Whether a fit that takes more than a few seconds shows its progress.
    """
    require_objective(obj, "fit")
    if max_iterations is not None and max_iterations != np.inf:
        max_iterations = whole_number("max_iterations", max_iterations, 0)
    if hessian is not None and not (
        np.shape(hessian) == (obj.fixed.size,) * 2 and np.isfinite(hessian).all()
    ):
        raise ValueError(f"hessian must be a finite matrix with {obj.fixed.size} rows and columns")
    bounds, theta = read_bounds(obj, lower, upper), obj.first_theta(start)
    with Progress("fit", show=progress) as bar:
        first = inside_bounds(obj.evaluator, obj.first_point(start, bounds.clip(theta)), bounds)
        ends = []
        for point in (
            defined_nearby(obj.evaluator, first, bounds, obj.first_mode) if first.failure else [first]
        ):
            search = Search(obj, obj.evaluator, point, bounds, bar, hessian)
            try:
                ends.append(conclude(obj, search, search.run(max_iterations)))
            finally:
                obj.offer(search.point)  # so that Ctrl-C loses no progress
    result, optimum = min(ends, key=lambda end: (not end[0].converged, end[0].objective))
    optimum.par = result.par
    obj.adopt(optimum)
    return result


def conclude(obj: Objective, search: Search, findings: list[Finding]) -> tuple[Fit, Optimum]:
    """What the user is given, and what the object is to remember."""
    point, gradient = search.point, search.evaluator.gradient(search.point)
    result = Fit(
        model=obj.problem.program.name,
        par=point.theta.copy(),
        names=obj.names,
        parameters=nested(obj.layout.unpack(obj.recordings.join(point.theta, point.mode))),
        objective=point.value,
        aic=2 * point.value + 2 * (obj.marginal.fixed.size - int(search.bounds.pinned.sum())),
        gradient=gradient.copy(),
        max_gradient=float(np.abs(gradient[search.free()]).max(initial=0)),
        findings=findings,
        iterations=search.descent.iterations,
        evaluations=search.evaluator.evaluations - search.evaluations_before,
        seconds={"setup": obj.setup_seconds, **search.seconds},
    )
    return result, search.optimum()


def read_bounds(obj: Objective, lower: Any, upper: Any) -> Bounds:
    def read(given: Any, default: float, what: str) -> np.ndarray:
        if isinstance(given, bool | np.bool_):
            raise TypeError(f"{what} takes a number, a vector or a dict, not {given}")
        if given is None or np.isscalar(given) or getattr(given, "shape", None) == ():
            given = [given] * obj.fixed.size
        if isinstance(given, list | tuple):
            given = [default if item is None else item for item in given]
        return obj.fixed.vector(given, np.full(obj.fixed.size, default), what)

    if lower is None and upper is None:
        return Bounds.none(obj.fixed.size)
    bounds = Bounds(read(lower, -np.inf, "lower"), read(upper, np.inf, "upper"))
    valid = (bounds.lower <= bounds.upper) & (bounds.lower < np.inf) & (bounds.upper > -np.inf)
    for k in np.flatnonzero(~valid):
        raise model_error(
            ValueError, f"No value of {obj.names[k]} lies between {bounds.lower[k]} and {bounds.upper[k]}"
        )
    return bounds
