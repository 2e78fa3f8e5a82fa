"""`check_consistency`: on data from the model itself, the score has mean zero."""

from __future__ import annotations

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from tmbpy.errors import model_error
from tmbpy.inference.display import Displayed, pd
from tmbpy.inference.progress import Progress
from tmbpy.inference.studies.replicates import Study, failure_notes
from tmbpy.inference.tasks import Failed, failures, successes
from tmbpy.objective import Objective, require_objective
from tmbpy.objective.simulation import Names

LEAST_SPREAD, LEAST_MEAN = 1e-12, 1e-5  # a variance and a mean of scaled scores that are more than rounding
SIGNIFICANT = 0.01  # a correct model is seldom accused


@dataclass(frozen=True, eq=False)
class ScoreTest:
    #: Of the objective by the fixed effects, with a row for each replicate.
    gradients: np.ndarray
    #: Hotelling's test that their mean is zero. NaN if any replicate failed, which biases the rest.
    p_value: float
    #: The shift in the estimates that their mean stands for, and its Monte Carlo error.
    bias: np.ndarray
    bias_error: np.ndarray
    #: Of an estimate from one data set.
    std_error: np.ndarray

    @classmethod
    def of(cls, gradients: np.ndarray, lost: int = 0) -> ScoreTest:
        """`lost` counts the replicates that gave no gradient."""
        from scipy.special import fdtrc

        count = len(gradients)
        sizes = np.sqrt(np.square(gradients).mean(axis=0))
        sizes[sizes == 0] = 1
        mean, covariance = (gradients / sizes).mean(axis=0), np.atleast_2d(np.cov((gradients / sizes).T))
        values, vectors = np.linalg.eigh(covariance)
        varies = values > LEAST_SPREAD
        root, rank = vectors[:, varies] / np.sqrt(values[varies]), int(varies.sum())
        distance = count * np.square(mean @ root).sum()
        p_value = fdtrc(rank, count - rank, distance * (count - rank) / (rank * (count - 1))) if rank else 1.0
        if np.abs(mean @ vectors[:, ~varies]).max(initial=0) > LEAST_MEAN:
            p_value = 0.0  # a score that is the same for all data, and not 0
        std_error = np.linalg.norm(root, axis=1) / sizes
        # By Cauchy and Schwarz, to leave some out moves a mean by up to √(lost / count) deviations.
        bias, bias_error = -root @ (mean @ root) / sizes, std_error * ((1 + lost) / count) ** 0.5
        return cls(gradients, np.nan if lost else float(p_value), bias, bias_error, std_error)


@dataclass(frozen=True, repr=False, eq=False)
class Consistency(Displayed):
    names: list[str]
    #: With the random effects that were drawn. A small p-value means that simulation and likelihood disagree.
    #: None if the model does not report a draw of every random effect.
    joint: ScoreTest | None
    #: Of the Laplace approximation. If the joint test passes, its bias is that of the approximation.
    marginal: ScoreTest
    failures: dict[int, Failed]

    def summary(self) -> pd.DataFrame:
        test = self.marginal
        columns = {"bias": test.bias, "bias_error": test.bias_error, "std_error": test.std_error}
        return pd.DataFrame(columns, index=self.names)

    def _display(self) -> tuple[list[str], pd.DataFrame]:
        count = len(self.marginal.gradients)
        joint = "There is no joint test, since the model does not report a draw of every random effect."
        if self.joint:
            verdict = "disagree" if self.joint.p_value < SIGNIFICANT else "show no disagreement"
            joint = f"The simulation and the likelihood {verdict} (p = {self.joint.p_value:.2g})."
        marginal = f"The bias of the estimates (p = {self.marginal.p_value:.2g} that there is none):"
        notes = failure_notes(self.failures, count + len(self.failures))
        if notes:
            joint = "The rest are no random sample, so nothing is tested. "
            joint += "The simulation may leave the support."
            marginal = "The bias of the estimates, with errors that allow for the failures:"
        return [f"Consistency over {count} simulations", *notes, joint, marginal], self.summary()


def check_consistency(
    obj: Objective,
    par: Any = None,
    n: int = 100,
    *,
    hold: bool | Names = False,
    observed: Names | None = None,
    seed: Any = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Consistency:
    """Tests the simulation against the likelihood, and estimates the bias of the Laplace approximation.

    Args:
        par: The truth. By default the last fit, or else the best point seen.
        n: How many data sets to simulate.
        hold: As for `obj.simulate`. It is for effects without a distribution, as in REML.
        observed: Likewise.
        seed: As for `numpy.random.default_rng`.
        executor: Runs the replicates. Results are the same with any, or none.
    """
    require_objective(obj, "check_consistency")
    names = [obj.layout.labels[k] for k in obj.marginal.fixed]
    if not names:
        raise ValueError("The test is of the gradient by the fixed effects, and this model has none")
    if not n > len(names) + 1:
        raise ValueError(f"n must be above {len(names) + 1}, the number of fixed effects plus 1")
    study = Study(obj, n, par, hold, observed)
    outcomes = study.run(
        _scores, obj, seed, executor, Progress("check_consistency", "data sets", n, progress)
    )
    scores, lost = np.array(list(successes(outcomes, "replicate").values())), failures(outcomes)
    if len(scores) <= len(names):
        raise model_error(ValueError, failure_notes(lost, n)[0])
    # A template may draw an effect and not report it, which leaves the joint score at a stale value.
    has_effects = all(name in study.drawn or name in study.recipe.roles for name in obj.problem.random)
    joint = ScoreTest.of(scores[:, 0], len(lost)) if has_effects else None
    return Consistency(names, joint, ScoreTest.of(scores[:, 1], len(lost)), lost)


def _scores(obj: Objective, study: Study, seed: Any) -> np.ndarray:
    replicate = study.replicate(obj, seed, profile=())
    scores = np.array([replicate.joint.gr(replicate.start)[obj.marginal.fixed], replicate.gr(replicate.par)])
    if not np.isfinite(scores).all():
        raise model_error(ValueError, replicate.failure or "The gradient is not finite")
    return scores
