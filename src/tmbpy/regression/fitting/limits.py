"""Parameters of a family that run to a limit, as a negative binomial's size does on Poisson counts."""

from collections.abc import Iterator
from math import inf

import numpy as np

from tmbpy.inference import Fit
from tmbpy.objective import Objective
from tmbpy.regression.model.design import Design
from tmbpy.regression.model.quantities import family_parameters

#: If a further step of this length on a parameter's line changes the log-likelihood by less than `LEVEL`, all
#: the rest of the way to the limit does no more.
FURTHER, LEVEL = 1.0, 1e-4


def reached_limits(design: Design, obj: Objective, result: Fit) -> Iterator[tuple[str, str]]:
    """The label of each parameter along which the likelihood has levelled off, and a sentence on it."""
    for each in family_parameters(design):
        if any(each.label in finding.parameters for finding in result.findings):
            step = FURTHER * (np.array(obj.names) == each.label)
            # Going back, the likelihood must fall at last. Otherwise the parameter is just not identified.
            for end, way in ((each.range.lower, -step), (each.range.upper, step)):
                rises = (obj.fn(result.par + way * k) - result.objective for k in (1, -4, -8, -16, -32))
                if abs(next(rises)) < LEVEL and any(rise > 10 * LEVEL for rise in rises):
                    limit, value = (
                        design.family.limiting.get(each.name),
                        "infinity" if end == inf else f"{end:g}",
                    )
                    where = f", where the family is {limit.family}" if limit and limit.value == end else ""
                    text = f"The estimate of {each.name} is at its limit of {value}{where}"
                    yield each.label, f"{text}, and has no standard error."
                    break
