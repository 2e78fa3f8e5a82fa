"""The named quantities of a fit, with their Wald and profile intervals."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np
from scipy.special import ndtri

from tmbpy.inference import SdReport
from tmbpy.regression.families.links import bounded, unbounded
from tmbpy.regression.model.coordinates import PARAMETERS, Coordinates
from tmbpy.regression.model.design import Design
from tmbpy.regression.model.likelihood import to_correlation


@dataclass(frozen=True)
class Quantity:
    name: str
    #: "cond", "zi" or "disp" for a coefficient; or "sd", "correlation", "dispersion" or "shape".
    kind: str
    #: The parameter and position that determine it, in the logarithmic coordinates. None if it is held.
    parameter: tuple[str, int] | None
    estimate: float
    std_error: float
    limits: tuple[float, float] = (-inf, inf)
    #: What those coordinates must take first, for a correlation other than a term's first.
    leading: tuple[int, int, int] | None = None

    def from_line(self, x: Any) -> Any:
        """Its value where its parameter is x."""
        is_signed = self.kind == "correlation" and self.limits[0] < 0
        return to_correlation(np.clip(x, -1e100, 1e100)) if is_signed else bounded(x, *self.limits)

    def wald(self, level: float) -> tuple[float, float]:
        """Symmetric on the line of its parameter, so that it stays within its limits."""
        value, (lower, upper) = np.float64(self.estimate), self.limits
        with np.errstate(all="ignore"):
            if self.kind == "correlation" and lower < 0:
                x, slope = value / np.sqrt(1 - value**2), (1 - value**2) ** -1.5
            else:
                x = unbounded(value, lower, upper)
                slope = 1 / (value - lower) + 1 / (upper - value) + (self.limits == (-inf, inf))
            if not np.isfinite(x) or (np.isnan(self.std_error) and self.kind in ("dispersion", "shape")):
                return self.limits
            reach = ndtri((1 + level) / 2) * self.std_error * slope
            return float(self.from_line(x - reach)), float(self.from_line(x + reach))


def quantities(coordinates: Coordinates, report: SdReport, at_limits: list[str]) -> list[Quantity]:
    design = coordinates.design
    estimates, errors = report.estimates("report"), report.std_errors("report")
    pairs = {name: zip(estimates[name].tolist(), errors[name].tolist(), strict=True) for name in estimates}
    found = [
        Quantity(
            name if part == "cond" else f"{part}: {name}",
            part,
            (PARAMETERS[part], k),
            *next(pairs["coefficients"]),
        )
        for part in design.parts
        for k, name in enumerate(design.names(part))
    ]
    family = design.family
    if family.dispersion and design.is_constant("disp") and design.names("disp"):
        logarithm = found[-1]
        with np.errstate(over="ignore"):
            value = float(np.exp(logarithm.estimate))
        found.append(
            Quantity(
                family.dispersion,
                "dispersion",
                logarithm.parameter,
                value,
                value * logarithm.std_error,
                (0, inf),
            )
        )
    for k, (name, limits) in enumerate(family.shapes.items()):
        found.append(Quantity(name, "shape", ("psi", k), *next(pairs["shape"]), limits))
    if family.dispersion in at_limits:
        at_limits = [*at_limits, "disp: (Intercept)"]
    found = [replace(q, std_error=np.nan) if q.kind != "cond" and q.name in at_limits else q for q in found]
    found += _variance_components(design, pairs["sd"], pairs["correlation"])
    held = [("theta", k) for k in coordinates.held]
    return [replace(q, parameter=None, std_error=np.nan) if q.parameter in held else q for q in found]


def _variance_components(
    design: Design, deviations: Iterator[tuple[float, float]], correlations: Iterator[tuple[float, float]]
) -> Iterator[Quantity]:
    first = 0
    for position, term in enumerate(design.terms):
        for k, name in enumerate(term.names):
            yield Quantity(
                f"sd({name} | {term.group})", "sd", ("theta", first + k), *next(deviations), (0, inf)
            )
        for j, k in term.pairs:
            name = f"cor({term.names[k]}, {term.names[j]} | {term.group})"
            parameter, leading = ("theta", first + term.width), (position, k, j) if j > 1 else None
            yield Quantity(name, "correlation", parameter, *next(correlations), (-1, 1), leading)
        if term.clock:
            name = f"cor({term.names[0]} at lag {term.clock.step:.6g} | {term.group})"
            limits = (-1 if term.clock.is_regular else 0, 1)
            yield Quantity(name, "correlation", ("theta", first + 1), *next(correlations), limits)
        first += term.parameter_count
