"""`sdreport`: standard errors of the fixed effects, the random effects and the reported values.

With Σ the inverse Hessian of the objective and H that of the inner problem, a value r(θ, û(θ)) has variance
aᵀ H⁻¹ a + J Σ Jᵀ, where a = ∂r/∂u and J = dr/dθ (Kass and Steffey, 1989).
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import erfc, sqrt
from typing import TYPE_CHECKING, Any

import numpy as np

from tmbpy._core import Plan
from tmbpy.figures.series import plot_estimates
from tmbpy.inference.display import Displayed, pd
from tmbpy.inference.fitting.diagnosis import diagnose, inner_findings
from tmbpy.inference.fitting.findings import Finding, named
from tmbpy.inference.fitting.seams import Seams
from tmbpy.inference.fitting.spectrum import Spectrum
from tmbpy.inference.fitting.walk import Walk
from tmbpy.inference.options import require_flags
from tmbpy.inference.uncertainty.draws import draw_jumping, finite_curvature
from tmbpy.objective import Objective, require_objective
from tmbpy.objective.curvature import Curvature, typical_size
from tmbpy.objective.evaluator import Evaluator, Point
from tmbpy.objective.layout import Layout, listed, unknown_name
from tmbpy.objective.nesting import nested
from tmbpy.objective.recording import Recording, Recordings

if TYPE_CHECKING:
    from scipy.sparse import csc_array

#: Beyond this many standard errors from the minimum, a report says that it is not there.
NEAR_MINIMUM = 0.1
#: A variance is arbitrary if a step along a ridge, of this share of the parameters, changes it by the second.
RIDGE_STEP, RIDGE_CHANGE = 1e-3, 1e-5
BATCH = 50_000  # of labels
COLUMNS = 32  # of a covariance, swept together: enough to fill the lanes, in little memory


@dataclass(frozen=True, eq=False)
class Estimates:
    layout: Layout
    estimate: np.ndarray
    std_error: np.ndarray
    bias_corrected: np.ndarray | None = None


@dataclass(frozen=True, repr=False, eq=False)
class SdReport(Displayed):
    """A `part` is "fixed", "random", "report" or "all"."""

    model: str
    parts: dict[str, Estimates]
    #: Whether the Hessian is positive definite. If not, errors that it does not determine are NaN.
    pd_hess: bool
    findings: list[Finding]
    cov_fixed: np.ndarray
    gradient_fixed: np.ndarray
    #: Of all free parameters, in the order of `obj.joint.names`.
    joint_precision: csc_array | None = None
    cov_report: np.ndarray | None = None

    @property
    def message(self) -> str:
        verdict = f"The Hessian is {'' if self.pd_hess else 'not '}positive definite."
        return " ".join([verdict, *(finding.text for finding in self.findings)])

    def summary(self, part: str = "all") -> pd.DataFrame:
        """Estimates and standard errors by label, with Wald's two-sided test against 0."""
        parts = self._select(part)
        is_corrected = any(each.bias_corrected is not None for each in parts)
        columns = ["estimate", "std_error", "z", "p", *["bias_corrected"] * is_corrected]
        estimate, std_error, z, p, *_ = table = np.empty((len(columns), sum(e.estimate.size for e in parts)))
        np.concatenate([each.estimate for each in parts], out=estimate)
        np.concatenate([each.std_error for each in parts], out=std_error)
        with np.errstate(divide="ignore", invalid="ignore"):
            np.divide(estimate, std_error, out=z)
        # Importing SciPy's erfc takes longer than many a fit.
        p[:] = np.fromiter(map(erfc, (np.abs(z) / sqrt(2)).data), float, z.size)
        if is_corrected:
            means = [e.estimate * np.nan if e.bias_corrected is None else e.bias_corrected for e in parts]
            np.concatenate(means, out=table[-1])
        return pd.DataFrame(
            table.T, index=_index([each.layout for each in parts]), columns=columns, copy=False
        )

    def estimates(self, part: str = "all") -> dict[str, Any]:
        """By name and in their own shapes. A parameter hides a reported value of the same name."""
        return self._merged([each.layout.unpack(each.estimate) for each in self._select(part)])

    def std_errors(self, part: str = "all") -> dict[str, Any]:
        """Like `estimates`. An entry that `map` fixes has error 0."""
        return self._merged([each.layout.unpack(each.std_error, held=0.0) for each in self._select(part)])

    plot = plot_estimates

    def _merged(self, dicts: list[dict[str, np.ndarray]]) -> dict[str, Any]:
        merged: dict[str, np.ndarray] = {}
        for each in dicts:
            roots = {name.partition("[")[0] for name in merged}
            merged |= {
                name: value for name, value in each.items() if name not in merged and name not in roots
            }
        return nested(merged, [*self.parts["fixed"].layout.blocks, *self.parts["random"].layout.blocks])

    def _select(self, part: str) -> list[Estimates]:
        if part != "all" and part not in self.parts:
            raise ValueError(f'part must be "fixed", "random", "report" or "all", not {part!r}')
        return [each for name, each in self.parts.items() if part in (name, "all")]

    def _display(self) -> tuple[list[str], pd.DataFrame]:
        paragraphs = [f"Standard errors of {self.model}"]
        if self.findings or not self.pd_hess:
            paragraphs.append(self.message)
        if count := self.parts["random"].layout.size:
            paragraphs.append(f'summary("random") has the {count} random effects.')
        return paragraphs, pd.concat([self.summary("fixed"), self.summary("report")])


def sdreport(
    obj: Objective,
    par: Any = None,
    bias_correct: bool | str | Iterable[str] = False,
    joint_precision: bool = False,
    *,
    report_covariance: bool = False,
    hessian: np.ndarray | None = None,
    progress: bool = True,
) -> SdReport:
    """Standard errors by the delta method.

    Args:
        par: The estimates. By default the last fit, or else the best point seen.
        bias_correct: Adds each reported value's mean over the random effects, by the epsilon method.
            Given names or labels, it corrects just those, and the others are NaN.
        joint_precision: Adds the sparse precision matrix of fixed and random effects together.
        report_covariance: Adds `cov_report`, the dense covariance matrix of the reported values.
        hessian: In place of that of the fixed effects, such as the expected information. The point is then
            taken as it is, with no check that it is a minimum.
        progress: Whether work that takes more than a few seconds shows its progress.
    """
    require_objective(obj, "sdreport")
    require_flags(joint_precision=joint_precision, report_covariance=report_covariance)
    point, evaluator = obj.defined_point(par, "par"), obj.evaluator
    x = obj.recordings.join(point.theta, point.mode)
    reports = evaluator.select(x).reports
    to_correct = _chosen_reports(bias_correct, reports)
    curvature = finite_curvature(obj, point, progress)
    bounds, gradient = obj.bounds_at(par, "par"), evaluator.gradient(point)
    free, findings = bounds.free(point.theta, gradient), list[Finding]()
    is_given, hessian = hessian is not None, curvature.hessian if hessian is None else np.asarray(hessian)
    if hessian.shape != curvature.hessian.shape:
        raise ValueError(f"hessian has shape {hessian.shape}, and not {curvature.hessian.shape}")
    _, distance = Spectrum(hessian, point.theta, free).newton_step(gradient)
    if distance > NEAR_MINIMUM and not is_given:
        text = f"This point is about {distance:.2g} standard errors from the minimum: fit the model first."
        findings = [Finding("unfinished", [], text)]
    elif not is_given:
        findings, hessian = diagnose(obj, Walk(evaluator, point, bounds), hessian)
    seams = Seams(obj, Walk(evaluator, point, bounds), curvature.hessian, findings)
    findings = seams.findings
    if seams.is_grave:
        hessian = np.zeros_like(hessian)
    spectrum = Spectrum(hessian, point.theta, bounds.can_vary(point.theta, gradient, curvature.hessian))
    collinear = inner_findings(obj, evaluator, point)
    pd_hess = spectrum.is_positive and not collinear
    spectrum = spectrum.within_bounds(free)

    recordings, workspace = obj.recordings, evaluator.at(point)
    cov_fixed = spectrum.covariance()
    cov_fixed[bounds.pinned] = cov_fixed[:, bounds.pinned] = 0
    effect_variances = spectrum.variances(curvature.mode_slopes, workspace.mode_variances())
    for finding in collinear:
        effect_variances[np.isin(obj.effects.labels, finding.parameters)] = np.nan
    values, jacobian, given_theta = np.empty(0), np.empty((0, point.theta.size)), np.empty(0)
    if reports.size:
        given_theta = evaluator.report_variances(point)
        directions = np.empty((x.size, point.theta.size), order="F")
        directions[recordings.fixed] = np.eye(point.theta.size)
        directions[recordings.random] = curvature.mode_slopes
        values, jacobian = workspace.report_values(x), workspace.report_tangents(x, directions)
    report_variances = np.where(np.isfinite(values), spectrum.variances(jacobian, given_theta), np.nan)
    if spectrum.flat.size and point.mode.size:
        is_arbitrary = _arbitrary_variances(obj, point, spectrum, findings)
        effect_variances[is_arbitrary[: point.mode.size]] = np.nan
        report_variances[is_arbitrary[point.mode.size :]] = np.nan

    if seams.is_grave:
        effect_variances[:] = report_variances[:] = np.nan

    cov_report = None
    if report_covariance:
        cov_report = _covariance_given_theta(obj, point, reports.size)
        cov_report += (root := spectrum.whitened(jacobian)) @ root.T
    # What is on a bound or a plateau would take the draws far from where the data put the parameters.
    is_sound = free & ~np.isin(obj.fixed.labels, [label for each in findings for label in each.parameters])
    jumps = draw_jumping(obj, point, is_sound, report_variances, cov_report)
    if cov_report is not None:
        cov_report[np.isnan(report_variances)] = cov_report[:, np.isnan(report_variances)] = np.nan
    if labels := [reports.labels[k] for k in np.flatnonzero(jumps)]:
        text = (
            f"Through a comparison or a rounding, the parameters make {listed(labels)} jump. The errors of "
            "such values are their spread over normal draws, and they have no bias correction."
        )
        findings = [*findings, Finding("jump", labels, text)]
    corrected = None if to_correct is None else _posterior_means(obj.marginal, x, values, to_correct & ~jumps)
    return SdReport(
        model=obj.problem.program.name,
        parts={
            "fixed": Estimates(obj.fixed, point.theta.copy(), np.sqrt(cov_fixed.diagonal())),
            "random": Estimates(obj.effects, point.mode.copy(), np.sqrt(effect_variances)),
            "report": Estimates(reports, values, np.sqrt(report_variances), corrected),
        },
        pd_hess=pd_hess,
        findings=[*collinear, *findings],
        cov_fixed=cov_fixed,
        gradient_fixed=gradient.copy(),
        joint_precision=_joint_precision(obj, point, curvature) if joint_precision else None,
        cov_report=cov_report,
    )


def _index(layouts: list[Layout]) -> Any:
    """Python's strings take five times the room of pandas's, so very many are handed over in batches."""
    if sum(layout.size for layout in layouts) <= BATCH:
        return [label for layout in layouts for label in layout.labels]
    first, *rest = (
        pd.Index(layout.labels_between(start, min(start + BATCH, layout.size)))
        for layout in layouts
        for start in range(0, layout.size, BATCH)
    )
    return first.append(rest)


def _chosen_reports(chosen: Any, reports: Layout) -> np.ndarray | None:
    """Which reported values `bias_correct` asks for, if any."""
    if chosen is None or not isinstance(chosen, Iterable):
        require_flags(bias_correct=chosen or False)
        return np.ones(reports.size, dtype=bool) if chosen else None
    mask = np.zeros(reports.size, dtype=bool)
    for name in [chosen] if isinstance(chosen, str | Mapping) else chosen:
        if not isinstance(name, str):
            raise TypeError(
                f"bias_correct takes True, or names that the model gives to adreport, not {name!r}"
            )
        if name not in reports.blocks and name not in reports.labels:
            raise unknown_name(name, reports.blocks, "bias_correct", "given to adreport")
        mask[reports.places(name, "bias_correct")] = True
    return mask if mask.any() else None


def _arbitrary_variances(
    obj: Objective, point: Point, spectrum: Spectrum, findings: list[Finding]
) -> np.ndarray:
    """The random effects and then the reports whose variances given θ follow what is not identified."""

    def variances(at: Point) -> np.ndarray:
        return np.r_[obj.evaluator.at(at).mode_variances(), obj.evaluator.report_variances(at)]

    loose = named(findings, "not identified")
    here, size = variances(point), typical_size(point.theta)
    is_arbitrary = np.zeros(here.size, dtype=bool)
    for direction in spectrum.flat.T:
        shares = np.abs(direction / size)
        if obj.fixed.labels[shares.argmax()] in loose:
            other = obj.evaluator.evaluate(point.theta + RIDGE_STEP * direction / shares.max(), point.mode)
            if not other.failure and (there := variances(other)).size == here.size:
                is_arbitrary |= np.abs(there - here) > RIDGE_CHANGE * here
    return is_arbitrary


def _covariance_given_theta(obj: Objective, point: Point, count: int) -> np.ndarray:
    """A H⁻¹ Aᵀ, where A = ∂r/∂u, a few columns at a time."""
    covariance, random = np.zeros((count, count)), obj.recordings.random
    x, workspace = obj.recordings.join(point.theta, point.mode), obj.evaluator.at(point)
    for first in range(0, count if random.size else 0, COLUMNS):
        weights = np.eye(min(COLUMNS, count - first), count, first)
        directions = np.zeros((x.size, len(weights)), order="F")
        for column, unit in enumerate(weights):
            directions[random, column] = workspace.solve(workspace.report_gradient(x, unit)[random])
        covariance[first : first + COLUMNS] = workspace.report_tangents(x, directions).T
    return (covariance + covariance.T) / 2


def _posterior_means(
    recordings: Recordings, x: np.ndarray, values: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    """The slope at ε = 0 of the Laplace approximation to f + εᵀr (Thorson and Kristensen, 2016)."""
    if not (chosen.any() and recordings.random.size):
        return np.where(chosen, values, np.nan)
    model, tilted = recordings.model, tuple(chosen.tolist())
    first = Recording(model, x, model.record(x, tilted), recordings.settings)
    tilts = Recordings(model, recordings.is_random, recordings.settings, first, tilted)
    if tilts.settings.quadrature > 1 and not _keeps_clusters(first.plan, recordings.kept[0].plan):
        tilts = tilts.with_quadrature(1)
    evaluator = Evaluator(tilts)
    point = evaluator.evaluate(np.r_[x[recordings.fixed], np.zeros(values.size)], x[recordings.random])
    return np.where(chosen & np.isfinite(values), evaluator.gradient(point)[recordings.fixed.size :], np.nan)


def _keeps_clusters(tilted: Plan, plain: Plan) -> bool:
    """A value such as the log of a total ties them together."""
    return not tilted.branches_on_effects and tilted.clusters[0] == plain.clusters[0]


def _joint_precision(obj: Objective, point: Point, curvature: Curvature) -> csc_array:
    """The joint Hessian, but for the block of the fixed effects, which gives them the covariance Σ."""
    from scipy import sparse

    fixed, random = obj.recordings.fixed, obj.recordings.random
    if not random.size:
        return sparse.csc_array(curvature.hessian)
    rows = obj.joint.he(obj.recordings.join(point.theta, point.mode))[random]
    inner, cross = rows[:, random], rows[:, fixed]
    workspace, outer = obj.evaluator.at(point), curvature.hessian.copy()
    for k in range(fixed.size):
        outer[k] += cross.T @ workspace.solve(cross[:, [k]].toarray().ravel())
    corner = sparse.csc_array((outer + outer.T) / 2)
    blocks = sparse.block_array([[corner, cross.T], [cross, inner]], format="csc")
    order = np.argsort(np.r_[fixed, random])
    return blocks[order][:, order]
