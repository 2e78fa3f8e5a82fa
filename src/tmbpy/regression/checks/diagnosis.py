"""`diagnose`: four tests of a fit's quantile residuals."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from tmbpy.errors import ModelError, model_error
from tmbpy.figures.drawing import normal_quantiles, panels, residuals_along
from tmbpy.inference.display import Displayed
from tmbpy.regression.checks.latent import with_drawn_effects
from tmbpy.regression.checks.quantiles import own_generator, randomised, whitened
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.prediction import probability_limits
from tmbpy.regression.uncertainty.fitted import Fitted, row_likelihood, without_effects

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: With a larger error than this, in the coordinates of the fit, a parameter is far from normal.
VAGUE = 1.0
MOST_REPEATS = 10**7
#: The p value below which the text says what a test suggests.
NOTABLE = 0.01


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis(Displayed):
    #: The `observed` value of each test's statistic, what is `expected` of it, and `p`.
    table: pd.DataFrame
    residuals: np.ndarray
    #: The linear predictor of each, without the random effects.
    predictor: np.ndarray

    def plot(self) -> Figure:
        """The residuals against normal quantiles, and against the predictor. Needs matplotlib."""
        figure, (left, right) = panels(2)
        normal_quantiles(left, self.residuals)
        if np.ptp(self.predictor):
            residuals_along(right, self.predictor, self.residuals, "Linear predictor")
        else:
            residuals_along(right, np.arange(self.residuals.size), self.residuals, "Row")
        shown = {name: "< 0.001" if p < 0.001 else f"= {p:.2g}" for name, p in self.table["p"].items()}
        lines = "\n".join(f"{name} p {text}" for name, text in shown.items())
        left.text(0.03, 1, lines, transform=left.transAxes, va="top", fontsize="x-small")
        return figure

    def _display(self) -> tuple[list[str], pd.DataFrame]:
        more = {
            name: "more" if row.observed > row.expected else "less" for name, row in self.table.iterrows()
        }
        texts = {
            "uniformity": "The residuals do not follow the standard normal distribution.",
            "dispersion": f"The data vary {more['dispersion']} than the model allows.",
            "zeros": f"The data are 0 {more['zeros']} often than the model allows.",
            "outliers": "The largest residual is too large to be chance.",
        }
        findings = [text for name, text in texts.items() if self.table["p"][name] < NOTABLE]
        return [f"Tests of {self.residuals.size} quantile residuals", *findings], self.table


def diagnose(fit: Fitted, seed: Any = None) -> Diagnosis:
    """Tests the quantile residuals for `uniformity`, `dispersion`, `zeros` and `outliers`.

    The parameters are drawn along with the random effects. At their estimates, which are tuned to these very
    data, the tests would reject far less often than their level (Johnson, 2007).
    """
    from scipy.stats import kstest

    rng, response = own_generator(seed), fit.design.response
    counts = response.weights
    if (counts % 1).any() or counts.sum() > max(MOST_REPEATS, counts.size):
        raise model_error(
            ValueError,
            f"diagnose repeats rows by their weights, which must be whole and sum to {MOST_REPEATS} at most",
        )
    rows = np.repeat(np.arange(counts.size), counts.astype(int))
    if fit.design.has_no_residual:
        z, chances = _drawn_whitened(fit, rng), np.zeros(rows.size)
    else:
        below, upper = _limits(drawn := _drawn(fit, rng), response.y)
        z = randomised(below[rows], upper[rows], rng)
        below, upper = _limits(drawn, 0 * response.y)
        chances = (upper - below)[rows]
    n, largest, squares = z.size, np.abs(z).max(), z @ z
    fit_of_all, zeros = kstest(special.ndtr(z), "uniform"), np.sum((response.y[rows] == 0) & chances.any())
    with np.errstate(divide="ignore"):
        any_beyond = -np.expm1(n * np.log1p(-2 * special.ndtr(-largest)))
    tests = {
        # Kolmogorov's distance and the largest residual are held against their medians.
        "uniformity": (fit_of_all.statistic, special.kolmogi(0.5) / np.sqrt(n), fit_of_all.pvalue),
        "dispersion": (squares / n, 1, 2 * np.minimum(special.chdtr(n, squares), special.chdtrc(n, squares))),
        "zeros": (zeros, chances.sum(), _count_test(zeros, chances)),
        "outliers": (largest, -special.ndtri(-np.expm1(np.log(0.5) / n) / 2), any_beyond),
    }
    table = pd.DataFrame(
        list(tests.values()), pd.Index(list(tests), name="test"), ["observed", "expected", "p"]
    )
    return Diagnosis(table, z, without_effects(fit._coordinates).predictors()["cond"][rows])


def _drawn(fit: Fitted, rng: np.random.Generator) -> Coordinates:
    here, roots = fit._coordinates, fit._joint_roots
    sizes = np.abs(np.vstack([root for name, root in roots.items() if name != "u"])).max(axis=0, initial=0)
    z = rng.standard_normal(sizes.size) * (sizes < VAGUE)
    moved = here.at({name: here.parameters[name] + root @ z for name, root in roots.items()})
    with suppress(ModelError):  # the draw may cross the edge of a link
        drawn = with_drawn_effects(moved, rng)
        if np.isfinite(row_likelihood(drawn).values(drawn.predictors())).all():
            return drawn
    return with_drawn_effects(here, rng)


def _drawn_whitened(fit: Fitted, rng: np.random.Generator) -> np.ndarray:
    """A covariance of many entries is far from normal in a small trial, so only its scale is drawn."""
    here, root = fit._coordinates, fit._joint_roots["beta"]
    moved = here.at({"beta": here.parameters["beta"] + root @ rng.standard_normal(root.shape[1])})
    (z, _), (shifted, _) = whitened(here), whitened(moved)
    left, scale = z.size - len(root), 1.0
    if fit._spread.free["theta"].size:
        scale = np.sqrt(rng.chisquare(left) / (left if fit.reml else z.size))
    return scale * z + (shifted - z)


def _limits(here: Coordinates, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    design = replace(here.design, response=replace(here.design.response, y=y))
    return probability_limits(replace(here, design=design), here.predictors())


def _count_test(count: int, chances: np.ndarray) -> float:
    """The two-sided mid-p value of a count of independent events, whose distribution is a convolution."""
    from scipy.signal import fftconvolve

    if not chances.any():
        return 1.0
    masses = np.column_stack([1 - chances, chances])
    while len(masses) > 1:
        masses = np.vstack([masses, np.eye(len(masses) % 2, masses.shape[1])])
        masses = fftconvolve(masses[::2], masses[1::2], axes=1)
    (total,) = masses
    return float(np.clip(2 * min(total[:count].sum(), total[count + 1 :].sum()) + total[count], 0, 1))
