"""Holds a ported model against its template."""

import os
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tmbpy.errors import ModelError
from tmbpy.objective import BranchWarning, Objective, make_adfun
from tmbpy.port.refusals import PortError

# How far each point lies from the start, relative to the size of each parameter.
SPREADS = (0, 0.01, 0.05, 0.1, 0.3)
# Far above the rounding of sums in another order, and far below any difference in meaning.
TOLERANCE = 1e-8
# A point where the template is undefined is drawn again at half the distance, down to a millionth of it.
ATTEMPTS = 20
# Rounding in one element follows the size of the largest, so this share of that counts in the size of each.
SHARE_OF_LARGEST = 1e-3


def compare_models(
    template: str | os.PathLike[str], model: str | os.PathLike[str], inputs: Mapping[str, Any]
) -> float:
    """The largest relative difference between two models in value, gradient and reports, at five points.

    Random effects vary like the other parameters, so the joint densities are compared.

    Args:
        template: The path of the TMB template.
        model: The path of the Python model.
        inputs: `data`, `parameters` and any `map`, as for `make_adfun`.

    Raises:
        PortError: The models differ.
    """
    if not isinstance(inputs, Mapping) or "parameters" not in inputs:
        raise PortError("The inputs must be a list that holds `data` and `parameters`, and perhaps `map`.")
    # R's `list()` has no names, and so is not read as a dict.
    given: dict[str, Any] = {key: inputs.get(key) for key in ("data", "parameters", "map")}
    given |= {key: {} for key, x in given.items() if x is None or (isinstance(x, list) and not x)}
    with warnings.catch_warnings(action="ignore", category=BranchWarning):
        return _compare(template, model, given)


def _compare(template: Any, model: Any, given: dict[str, Any]) -> float:
    original = make_adfun(template, **given)
    try:
        ported = make_adfun(model, **given)
    except ModelError as error:
        raise PortError(f"The template runs on these inputs, but its port does not: {error}") from None
    if original.names != ported.names:
        raise PortError("The port orders its parameters differently from the template.")
    largest = 0.0
    for number, point in enumerate(_points(original), 1):
        expected, found = _results(original, point), _results(ported, point)
        for what in {**expected, **found}:
            difference = _difference(expected.get(what), found.get(what))
            if not difference <= TOLERANCE:
                raise PortError(
                    f"The port differs from the template in {what}, at point {number} of {len(SPREADS)}:\n"
                    f"  template: {expected.get(what)}\n  port:     {found.get(what)}"
                )
            largest = max(largest, difference)
    return largest


def _points(obj: Objective) -> Iterator[np.ndarray]:
    generator, start = np.random.default_rng(0), obj.joint.par
    for spread in SPREADS:
        for attempt in range(ATTEMPTS):
            point = start + spread * 0.5**attempt * (1 + np.abs(start)) * generator.uniform(-1, 1, start.size)
            if np.isfinite(obj.joint.fn(point)):
                break
        else:
            raise PortError("The template is not defined around these starting values. Give others.")
        yield point


def _results(obj: Objective, point: np.ndarray) -> dict[str, Any]:
    value, gradient = obj.joint.fn_gr(point)
    results: dict[str, Any] = {"the value": value, "the gradient": gradient}
    for name, reported in obj.joint.report(point).items():
        for k, part in enumerate(reported if isinstance(reported, list) else [reported]):
            label = name if part is reported else f"{name}[{k}]"
            results[f"the report {label}"] = part.toarray() if hasattr(part, "toarray") else part
    return results


def _difference(expected: Any, found: Any) -> float:
    if expected is None or found is None or np.squeeze(expected).shape != np.squeeze(found).shape:
        return np.inf
    expected, found = np.ravel(expected), np.ravel(found)
    finite = np.isfinite(expected)
    if not np.array_equal(expected[~finite], found[~finite], equal_nan=True):
        return np.inf
    errors = np.abs(expected[finite] - found[finite])
    sizes = 1 + np.abs(expected[finite]) + SHARE_OF_LARGEST * np.abs(expected[finite]).max(initial=0)
    return float((errors / sizes).max(initial=0))
