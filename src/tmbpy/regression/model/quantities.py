"""The named quantities of a fit."""

from dataclasses import dataclass, field
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy.special import ndtri

from tmbpy.regression.families.links import POSITIVE, SIGNED, Range
from tmbpy.regression.model.design import PARAMETERS, Design


@dataclass(frozen=True)
class Quantity:
    name: str
    kind: Literal["coefficients", "dispersion", "shape", "sd", "correlation"]
    #: The array of parameters, and the position in it, that determine it in the logarithmic coordinates.
    parameter: str
    position: int
    range: Range = field(default_factory=Range)
    #: What those coordinates must take first.
    leading: dict[int, tuple[int, ...]] = field(default_factory=dict)
    estimate: float = np.nan
    std_error: float = np.nan

    @property
    def label(self) -> str:
        return f"{self.parameter}[{self.position}]"

    def wald(self, level: float) -> np.ndarray:
        """Symmetric on the line of its parameter, so that it stays within its range."""
        with np.errstate(all="ignore"):
            x = self.range.place(self.estimate)
            if not np.isfinite(x) or (np.isnan(self.std_error) and self.kind in ("dispersion", "shape")):
                return np.array(self.range, dtype=float)
            reach = ndtri((1 + level) / 2) * self.std_error * self.range.slope(self.estimate)
            return self.range.value(np.array([x - reach, x + reach]))


def jacobian_powers(quantity: Quantity, disp_link: str) -> list[list[float]]:
    """Its slope by its parameter is proportional to these powers of its distances from these ends."""
    power = 1.5 if quantity.range is SIGNED else 1.0
    if quantity.kind == "dispersion":
        power = {"log": 1.0, "sqrt": 0.5, "identity": 0.0}[disp_link]
    return [[float(end), power] for end in quantity.range if np.isfinite(end)]


_KNOWN: WeakKeyDictionary[Design, list[Quantity]] = WeakKeyDictionary()


def quantities(design: Design) -> list[Quantity]:
    if design not in _KNOWN:
        _KNOWN[design] = _quantities(design)
    return list(_KNOWN[design])


def _quantities(design: Design) -> list[Quantity]:
    found = [
        Quantity(name if part == "cond" else f"{part}: {name}", "coefficients", PARAMETERS[part], k)
        for part in design.parts
        for k, name in enumerate(design.names(part))
    ]
    if design.family.dispersion and design.has_one_dispersion:
        found.append(Quantity(design.family.dispersion, "dispersion", "beta_disp", 0, POSITIVE))
    for k, (name, values) in enumerate(design.family.shapes.items()):
        found.append(Quantity(name, "shape", "psi", k, values))
    for k, (term, places, _) in enumerate(design.rows.slots):
        for spread in term.spreads:
            name, leading = f"sd({term.title(spread.name)})", {k: spread.leading} if spread.leading else {}
            found.append(Quantity(name, "sd", "theta", places[spread.parameter], POSITIVE, leading))
        for each in term.correlations:
            name, position = f"{each.kind}({term.title(each.between)})", places[each.parameter]
            owners = [
                j for j, slot in enumerate(design.rows.slots) if each.leading and position in slot.parameters
            ]
            leading = dict.fromkeys(owners, each.leading)
            found.append(Quantity(name, "correlation", "theta", position, each.range, leading))
    return found


def random_deviations(design: Design, named: list[Quantity]) -> pd.Series:
    """The marginal deviations of the random terms, from the `named` quantities with their estimates."""
    estimates, found = iter(q.estimate for q in named if q.kind == "sd"), list[tuple[str, float]]()
    for term in design.terms:
        found += term.marginal_deviations([next(estimates) for _ in term.spreads]).items()
    return pd.Series([x for _, x in found], [name for name, _ in found], dtype=float, name="sd")
