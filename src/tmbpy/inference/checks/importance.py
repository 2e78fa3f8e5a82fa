"""`check_laplace`: the error of the Laplace approximation, by quadrature or importance sampling."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf, lgamma, log
from typing import Any

import numpy as np

from tmbpy.inference.display import Displayed, pd
from tmbpy.inference.options import whole_number
from tmbpy.inference.progress import Progress
from tmbpy.objective import Objective, require_objective
from tmbpy.objective.evaluator import Evaluator, Point
from tmbpy.objective.quadrature import most_nodes
from tmbpy.objective.recording import Recordings

#: The proposal is the Laplace approximation's normal, but this share of it is a t with so many degrees of
#: freedom. A normal alone gives weights of infinite variance where the true tails are wider.
HEAVY_SHARE, DEGREES = 0.3, 3
#: Fewer effective pairs than this cannot show their own error.
ENOUGH = 100
#: Nodes are added until the objective changes by less than the first. Below the second is good enough.
SETTLED, NEARLY_SETTLED = 1e-8, 1e-3
NODES = (3, 5, 7, 11, 17, 25, 41, 65, 101)


@dataclass(frozen=True, repr=False, eq=False)
class LaplaceCheck(Displayed):
    #: The objective by the Laplace approximation, and by a better integral.
    laplace: float
    estimate: float
    #: The Monte Carlo error of `estimate`, or its change with the last nodes added.
    std_error: float
    #: How many pairs of equal weight the draws are worth.
    effective_draws: float
    #: The nodes in each dimension, if the estimate is by quadrature.
    nodes: int | None = None

    @property
    def error(self) -> float:
        return self.laplace - self.estimate

    @property
    def reliable(self) -> bool:
        return self.effective_draws >= ENOUGH

    def _display(self) -> tuple[list[str], pd.DataFrame]:
        method = f"quadrature with {self.nodes} nodes" if self.nodes else "importance sampling"
        lines = [
            f"The Laplace approximation is off by {self.error:.4g} ± {self.std_error:.2g}",
            f"It gives {self.laplace:.6f}, and {method} {self.estimate:.6f}.",
        ]
        if not self.reliable:
            lines.append(
                f"The draws are worth only {self.effective_draws:.0f} of equal weight, so the estimate and "
                "its error are not reliable. Take more, or use check_consistency."
            )
        return lines, pd.DataFrame()


def _by_quadrature(recordings: Recordings, point: Point, most: int) -> LaplaceCheck | None:
    """None if the values do not settle, as with a kink or an edge of the domain."""
    value, change, nodes = point.value, inf, 1
    for nodes in (count for count in NODES if count <= most):
        last, value = (
            value,
            Evaluator(recordings.with_quadrature(nodes)).evaluate(point.theta, point.mode).value,
        )
        if (change := abs(value - last)) < SETTLED:
            break
    return LaplaceCheck(point.value, value, change, inf, nodes) if change < NEARLY_SETTLED else None


def check_laplace(
    obj: Objective, par: Any = None, draws: int = 10_000, *, seed: Any = None, progress: bool = True
) -> LaplaceCheck:
    """Compares the Laplace approximation with a better integral over the random effects.

    That is by quadrature where they fall into small clusters, and otherwise by importance sampling.

    Args:
        par: The fixed effects. By default the last fit, or else the best point seen.
        draws: About how often to evaluate the joint objective, at the most.
        seed: As for `numpy.random.default_rng`.
    """
    require_objective(obj, "check_laplace")
    pairs = whole_number("draws", draws, 4) // 2
    x, recordings = obj.all_parameters(par), obj.marginal.with_quadrature(1)
    if not (size := recordings.random.size):
        raise ValueError("The model has no random effects, so its objective is exact")
    factor, joint = Evaluator(recordings), Evaluator(recordings)
    point = factor.evaluate(x[recordings.fixed], x[recordings.random])
    if (depth := obj.cluster_depth) and (
        check := _by_quadrature(recordings, point, most_nodes(depth, draws))
    ):
        return check
    workspace, generator = factor.at(point), np.random.default_rng(seed)
    lowest = joint.joint(recordings.join(point.theta, point.mode))[0]

    # Each pair is mirrored in the mode, which cancels the skewness.
    squares, rises = np.empty(pairs), np.empty((pairs, 2))
    with Progress("check_laplace", "pairs", pairs, progress) as bar:
        for k in range(pairs):
            z = generator.normal(size=size)
            if generator.random() < HEAVY_SHARE:
                z *= np.sqrt(DEGREES / generator.chisquare(DEGREES))
            squares[k], step = z @ z, workspace.solve_root(z)
            for side, u in enumerate((point.mode + step, point.mode - step)):
                rises[k, side] = joint.joint(recordings.join(point.theta, u))[0] - lowest
            bar.tick()
    rises[np.isnan(rises)] = np.inf  # outside the model's domain

    # Densities in z, times (2π)^(q/2).
    constant = lgamma((DEGREES + size) / 2) - lgamma(DEGREES / 2) - size / 2 * log(DEGREES / 2)
    heavy = constant - (DEGREES + size) / 2 * np.log1p(squares / DEGREES)
    proposal = np.logaddexp(log(1 - HEAVY_SHARE) - squares / 2, log(HEAVY_SHARE) + heavy)
    logs = np.logaddexp(*-rises.T) - log(2) - proposal
    # The normal's own weights have mean 1. Dividing by them leaves no error at all for a Gaussian model.
    true, normal = np.exp(logs - logs.max()), np.exp(-squares / 2 - proposal)
    log_ratio = logs.max() + log(true.mean() / normal.mean())
    std_error = np.std(true / true.mean() - normal / normal.mean(), ddof=1) / np.sqrt(pairs)
    effective = true.sum() ** 2 / (true @ true)
    return LaplaceCheck(point.value, float(point.value - log_ratio), float(std_error), float(effective))
