"""Measures the error of Laplace's approximation, and finishes a fit by quadrature where that matters."""

from dataclasses import replace
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np

from tmbpy.errors import ModelError, model_error
from tmbpy.objective import Objective
from tmbpy.objective.quadrature import most_nodes
from tmbpy.regression.fitting.search import Maximum, with_nodes
from tmbpy.regression.fitting.start import ONE_SIGNED
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.design import Design
from tmbpy.regression.structures.cells import lies_within

#: In standard errors: a move of an estimate for which Laplace's is given up, and one at which nodes suffice.
#: The second is half of the hundredth that is promised, since the finer rule has an error too.
NOTABLE, SETTLED = 0.1, 0.005
#: The rules that are tried. Those of fewer than four nodes have an error of the same order as Laplace's.
NODES = (4, 6, 9, 14, 21, 31, 47, 71, 119, 200)
#: Unasked, clusters of up to so many dimensions are integrated, on grids of up to so many points.
DEEPEST, MOST_POINTS = 3, 10_000
#: The rules that are compared at one point. Far from the maximum, more may be needed than will be there.
STRIDE = 4
#: In standard errors, a move over which the rules need not be compared again.
NEARBY = 0.5
#: The nodes with which a fit starts again, if Laplace's has not converged.
RESCUE = 21
#: The share of an estimate below which a move is rounding. A correlation of 1 has an error as small.
ROUNDING = 1e-8


def is_exact(design: Design) -> bool:
    """Whether the likelihood is normal in its random effects, so that Laplace's method has no error."""
    is_linear = design.has_gaussian_residual or (design.has_no_residual and design.link == "identity")
    return all(is_linear and term.part == "cond" for term in design.terms)


def obstacle(design: Design, reml: bool) -> str:
    """What keeps the random effects from falling into clusters, if the design shows anything."""
    if reml:
        return "reml integrates out the coefficients too, which tie all the groups together"
    for term in design.terms:
        if term.is_smooth or term.is_spatial:
            return f"the effects of {term.group} tie all the rows together"
    groups = [term.groups[design.rows.placements[k].cells] for k, term in enumerate(design.terms)]
    for (first, ours), (second, theirs) in combinations(zip(design.terms, groups, strict=True), 2):
        if not (lies_within(ours, theirs) or lies_within(theirs, ours)):
            return f"{first.group} and {second.group} are crossed"
    return ""


def check_quadrature(design: Design, reml: bool) -> None:
    is_asked = design.options.quadrature not in ("auto", 1) and not is_exact(design)
    if is_asked and (reason := obstacle(design, reml)):
        raise model_error(ValueError, f"Quadrature cannot serve this model, since {reason}")


def allowed_nodes(coordinates: Coordinates, obj: Objective) -> int:
    """The most that are taken unasked, which is 1 if the model has no small clusters."""
    design = coordinates.design
    # Where a link has an edge, a pole or a fold, the far nodes lie beyond it.
    if obstacle(design, coordinates.reml) or design.may_overstep or design.link in ONE_SIGNED:
        return 1
    depth = obj.cluster_depth
    return most_nodes(depth, MOST_POINTS) if depth and depth <= DEEPEST else 1


def integrated(laplace: Maximum, start: Coordinates) -> Maximum:
    """The maximum under the quadrature that the design asks for."""
    design = laplace.coordinates.design
    if is_exact(design) or design.options.quadrature == 1:
        return laplace
    if isinstance(nodes := design.options.quadrature, int):
        return with_nodes(laplace, nodes, None if laplace.fit.converged else start)
    if (most := allowed_nodes(laplace.coordinates, laplace.obj)) == 1:
        return laplace
    rules = [*(each for each in NODES if each < most), most]
    try:
        return _checked(laplace, start, rules)
    except ModelError as error:
        remark = f"Laplace's approximation may be off here, since quadrature fails: {str(error).rstrip('.')}."
        return replace(laplace, remark=remark)


def _checked(laplace: Maximum, start: Coordinates, rules: list[int]) -> Maximum:
    best = laplace if laplace.fit.converged else with_nodes(laplace, min(RESCUE, rules[-1]), start)
    gauge = _Gauge(best)
    if not best.fit.converged or (best is laplace and (move := gauge.move(1, rules[0])) <= NOTABLE):
        return laplace
    found = _with_enough_nodes(gauge, rules)
    if found.fit.converged or any(each.kind == "infinite" for each in found.fit.findings):
        return found
    if best is not laplace:
        return replace(best, remark=f"The fit with more than {best.obj.quadrature} nodes has not converged.")
    remark = (
        f"Laplace's approximation is off here, by about {move:.1f} of a standard error, but the fit by "
        "quadrature has not converged. The density may have an edge within reach of the random effects."
    )
    return replace(laplace, remark=remark)


class _Gauge:
    """Compares rules at one maximum, since a gradient costs far less than a fit."""

    def __init__(self, maximum: Maximum) -> None:
        self.maximum, self._gradients = maximum, {maximum.obj.quadrature: maximum.fit.gradient}
        self._point = maximum.obj.defined_point(maximum.fit.par)

    def step(self, fewer: int, more: int) -> np.ndarray:
        """Newton's, which the further nodes would add."""
        for nodes in {fewer, more} - self._gradients.keys():
            # The search for the mode starts at it, since effects of 0 may be outside the density's domain.
            evaluator = self.maximum.obj.with_quadrature(nodes).evaluator
            self._gradients[nodes] = evaluator.gradient(
                evaluator.evaluate(self._point.theta, self._point.mode)
            )
        step = np.nan_to_num(self.maximum.report.cov_fixed) @ (self._gradients[fewer] - self._gradients[more])
        if not np.isfinite(step).all():
            raise model_error(ValueError, "the likelihood has no slope at its nodes")
        return step

    def move(self, fewer: int, more: int) -> float:
        """How far that would move any estimate, in its standard errors."""
        obj, (here, errors) = self.maximum.obj, self._reported
        ahead = obj.recordings.join(self._point.theta + self.step(fewer, more), self._point.mode)
        moves = np.abs(obj.evaluator.at(self._point).report_values(ahead) - here)
        with np.errstate(all="ignore"):
            return float(np.nanmax(np.where(moves > ROUNDING * np.abs(here), moves / errors, 0), initial=0))

    @cached_property
    def _reported(self) -> list[np.ndarray]:
        report = self.maximum.report
        columns = report.estimates("report"), report.std_errors("report")
        return [np.concatenate([np.ravel(each) for each in column.values()]) for column in columns]


def _with_enough_nodes(gauge: _Gauge, rules: list[int]) -> Maximum:
    while True:
        now = gauge.maximum.coordinates.quadrature
        ahead = [each for each in rules if each >= now][:STRIDE]
        enough = next((fewer for fewer, more in pairwise(ahead) if gauge.move(fewer, more) < SETTLED), None)
        if enough == now:
            return gauge.maximum
        if ahead == [now]:
            break
        is_near = enough is not None and gauge.move(now, enough) < NEARBY
        best = with_nodes(
            gauge.maximum, enough or ahead[-1], step=gauge.step(now, enough) if enough and is_near else 0
        )
        if is_near or not np.isfinite(best.report.cov_fixed).all():
            return best
        gauge = _Gauge(best)
    if (move := gauge.move(*rules[-2:])) < SETTLED:
        return gauge.maximum
    text = f"The last nodes, up to the {now} that are taken unasked, moved an estimate by {move:.2g}"
    return replace(gauge.maximum, remark=f"{text} of its standard error.")
