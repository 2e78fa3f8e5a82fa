"""A linear mixed model as one normal distribution of its rows, with the covariance V = D + Z Γ Zᵀ."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tmbpy.errors import model_error
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.design import Design
from tmbpy.regression.model.prediction import _arguments
from tmbpy.regression.uncertainty.effects import Blocks, Effects, Operator, independent_sets, solver
from tmbpy.regression.uncertainty.fitted import Fitted

#: Of a central difference by a parameter, in the coordinates of the fit.
STEP = 1e-5
#: The most numbers that the expected information may hold at once.
MOST_NUMBERS = 2 * 10**8


def why_not_linear(design: Design) -> str:
    """Empty for a linear mixed model."""
    if not design.family.is_normal:
        return f"this fit has the {design.family.name} family"
    if design.link != "identity":
        return f"this fit has the {design.link} link"
    if "zi" in design.parts:
        return "this fit has zi="
    return "this fit has random terms in disp=" * any(term.part != "cond" for term in design.terms)


def too_large(sizes: str) -> Exception:
    advice = 'Give df="satterthwaite".'
    return model_error(ValueError, f"With {sizes}, this model is too large for Kenward-Roger. {advice}")


class Slopes(NamedTuple):
    """The derivatives of V by the free parameters: first of Γ by `theta`, then of log D by `beta_disp`."""

    of_effects: list[Operator]
    of_residuals: list[np.ndarray]


class LinearMixed:
    def __init__(self, fit: Fitted) -> None:
        self._coordinates = coordinates = fit._coordinates
        self._design, self._free, self._effects = fit.design, fit._spread.free, Effects(coordinates)
        rows, theta = fit.design.rows, coordinates.parameters["theta"]
        #: Takes the coefficients of the columns of `X` to those that the user sees.
        self.basis = coordinates.bases["cond"] @ self._free["beta"]
        self.X, self.Z = (
            rows.X["cond"] @ self.basis,
            rows.Z.get("cond", sparse.csr_array((len(rows.X["cond"]), 0))),
        )
        # A row that counts several times is their mean.
        self._precisions = fit.design.response.weights / self._variances(coordinates)
        self._root, self._cross = self._effects.root(theta), self._weighted(1)
        self._solve = solver(self._effects.precision(theta) + self._root.T @ self._cross @ self._root)
        #: V⁻¹X, and the covariance of the coefficients for known variances.
        self.weighted_X = self.solve(self.X)
        information = self.X.T @ self.weighted_X
        self.covariance = np.linalg.inv((information + information.T) / 2)

    def solve(self, Y: np.ndarray) -> np.ndarray:
        """V⁻¹Y"""
        precisions = self._precisions[:, None]
        return precisions * (Y - self.Z @ self._given_data(self.Z.T @ (precisions * Y)))

    def slopes(self, theta: np.ndarray) -> Slopes:
        def of_effects(step: np.ndarray) -> Operator:
            behind, ahead = (self._effects.covariance(theta + way * step) for way in (-STEP, STEP))
            return lambda B: (ahead(B) - behind(B)) / (2 * STEP)

        def of_residuals(step: np.ndarray) -> np.ndarray:
            here = self._coordinates
            moved = (
                here.at({"beta_disp": here.parameters["beta_disp"] + way * step}) for way in (-STEP, STEP)
            )
            behind, ahead = map(self._variances, moved)
            return np.log(ahead / behind) / (2 * STEP)

        return Slopes(
            [*map(of_effects, self._free["theta"].T)], [*map(of_residuals, self._free["beta_disp"].T)]
        )

    def products(self, slopes: Slopes) -> Iterator[np.ndarray]:
        """G V⁻¹X for each derivative G of V."""
        B = self.Z.T @ self.weighted_X
        yield from (self.Z @ each(B) for each in slopes.of_effects)
        yield from ((each / self._precisions)[:, None] * self.weighted_X for each in slopes.of_residuals)

    def traces(self, slopes: Slopes) -> np.ndarray:
        """tr(V⁻¹ Gᵢ V⁻¹ Gⱼ), from matrices with a row for each effect, and none with one for each row.

        With S the covariance of the effects given the data, and A = ZᵀD⁻¹Z, V⁻¹Z is D⁻¹Z (I − S A).
        """
        blocks, first = Blocks(independent_sets(self._coordinates)[1]), len(slopes.of_effects)
        count = first + len(slopes.of_residuals)
        if count * (self.X.size + self.Z.shape[1] * blocks.width) > MOST_NUMBERS:
            sizes = (
                f"{len(self.X)} rows, {count} variance parameters and {blocks.width} joined random effects"
            )
            raise too_large(sizes)
        A, S, traces = self._cross, self._given_data, np.zeros((count, count))
        rest = blocks.probes - S(A @ blocks.probes)
        between = A @ rest
        left = np.reshape([each(between) for each in slopes.of_effects], (first, *between.shape))
        for k, each in enumerate(left):
            traces[k, :first] = np.tensordot(left, blocks.transposed(each))
        given_data = S(blocks.probes)
        for k, slope in enumerate(slopes.of_residuals, first):
            own = self._weighted(slope)
            between = (between := own @ rest) - A @ S(between)
            traces[k, :first] = traces[:first, k] = [
                blocks.trace(each(between)) for each in slopes.of_effects
            ]
            twice = S(own @ given_data)
            for j, other in enumerate(slopes.of_residuals, first):
                crossed = self._weighted(other) @ twice - 2 * (self._weighted(slope * other) @ given_data)
                traces[k, j] = (self._design.response.weights * slope * other).sum() + blocks.trace(crossed)
        return traces

    def _given_data(self, B: np.ndarray) -> np.ndarray:
        return self._root @ self._solve(self._root.T @ B)

    def _weighted(self, factors: np.ndarray | float) -> sparse.csr_array:
        return self.Z.T @ sparse.diags_array(self._precisions * factors) @ self.Z

    @staticmethod
    def _variances(coordinates: Coordinates) -> np.ndarray:
        return coordinates.design.family.variance(*_arguments(coordinates, coordinates.predictors()))  # type: ignore[misc]
