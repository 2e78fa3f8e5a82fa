"""Parameters of a family that run to a limit, as a negative binomial's size does on Poisson counts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf

import numpy as np

from tmbpy.inference import Fit
from tmbpy.objective import Objective
from tmbpy.regression.model.design import Design

#: If a further step of this length on a parameter's line changes the log-likelihood by less than `LEVEL`, all
#: the rest of the way to the limit does no more.
FURTHER, LEVEL = 1.0, 1e-4


@dataclass(frozen=True)
class Limit:
    #: As the objective labels it, and as the family names it.
    label: str
    name: str
    value: float
    #: What the family is there, if that has a name.
    family: str | None

    def __str__(self) -> str:
        where = f", where the family is {self.family}" if self.family else ""
        value = "infinity" if self.value == inf else f"{self.value:g}"
        return f"The estimate of {self.name} is at its limit of {value}{where}, and has no standard error."


def reached_limits(design: Design, obj: Objective, result: Fit) -> Iterator[Limit]:
    """The likelihood has levelled off towards these, so the fit is that of the limiting family."""
    family = design.family
    parameters = {f"psi[{k}]": each for k, each in enumerate(family.shapes.items())}
    if family.dispersion and design.is_constant("disp") and design.names("disp"):
        parameters["beta_disp[0]"] = family.dispersion, (0, inf)
    for label, (name, ends) in parameters.items():
        if any(label in finding.parameters for finding in result.findings):
            step = FURTHER * (np.array(obj.names) == label)
            # Going back, the likelihood must fall at last. Otherwise the parameter is just not identified.
            for end, way in zip(ends, (-1, 1), strict=True):
                rises = (
                    obj.fn(result.par + way * step * k) - result.objective for k in (1, -4, -8, -16, -32)
                )
                if abs(next(rises)) < LEVEL and any(rise > 10 * LEVEL for rise in rises):
                    value, limiting = (family.limits or {}).get(name, (None, None))
                    yield Limit(label, name, end, limiting if value == end else None)
                    break
