"""Wald's tests of linear functions L β of the coefficients, with or without degrees of freedom."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, stdtr, stdtrit

from tmbpy.errors import model_error
from tmbpy.regression.uncertainty.fitted import Fitted
from tmbpy.regression.uncertainty.linear import MOST_NUMBERS, LinearMixed, too_large, why_not_linear

#: Of an information matrix with a unit diagonal, an eigenvalue that is only the error of its differences.
NO_INFORMATION = 1e-7


class Test(NamedTuple):
    #: χ² if `den_df` is infinite, and else F.
    statistic: float
    df: int
    den_df: float
    p: float


class Wald:
    """For large samples."""

    def __init__(self, covariance: np.ndarray, note: str = "") -> None:
        self.covariance, self.note = covariance, note

    def errors(self, L: np.ndarray) -> np.ndarray:
        return np.sqrt(_forms(L, self.covariance).clip(0))

    def df(self, L: np.ndarray) -> np.ndarray:
        """For each row."""
        return np.full(len(L), np.inf)

    def test(self, L: np.ndarray, estimates: np.ndarray) -> Test:
        """Of all rows together, whose `estimates` these are."""
        covariance, errors, count = L @ np.nan_to_num(self.covariance) @ L.T, self.errors(L), len(L)
        if not (errors > 0).all():
            return Test(np.nan, count, np.nan, np.nan)
        correlation, z = covariance / np.outer(errors, errors), estimates / errors
        if np.linalg.matrix_rank(correlation, hermitian=True) < count:
            return Test(np.nan, count, np.nan, np.nan)
        chisq = float(z @ np.linalg.solve(correlation, z))
        scale, den_df = self._f_distribution(L)
        if np.isinf(den_df):
            return Test(chisq, count, den_df, chdtrc(count, chisq))
        return Test(f := scale * chisq / count, count, den_df, fdtrc(count, den_df, f))

    def _f_distribution(self, L: np.ndarray) -> tuple[float, float]:
        """A multiple of χ² / df, and the denominator's degrees of freedom of the F that it then follows."""
        return 1, float(self.df(L[:1])[0])


class Satterthwaite(Wald):
    """Giesbrecht and Burns (1985) for one function, and Fai and Cornelius (1996) for several."""

    def __init__(self, fit: Fitted) -> None:
        model = _linear(fit, "satterthwaite")
        to_user = model.basis @ model.covariance
        super().__init__(to_user @ model.basis.T, "Degrees of freedom by Satterthwaite's method.")
        products = model.products(model.slopes(fit._coordinates.parameters["theta"]))
        slopes = np.array([to_user @ (model.weighted_X.T @ each) @ to_user.T for each in products])
        #: How `covariance` changes with each of the independent errors of the variances.
        self._changes = np.tensordot(_variances_root(fit).T, slopes, 1) if slopes.size else slopes

    @np.errstate(divide="ignore", invalid="ignore")
    def df(self, L: np.ndarray) -> np.ndarray:
        return 2 * _forms(L, self.covariance) ** 2 / sum(_forms(L, each) ** 2 for each in self._changes)

    def _f_distribution(self, L: np.ndarray) -> tuple[float, float]:
        each = self.df(np.linalg.eigh(L @ self.covariance @ L.T).eigenvectors.T @ L)
        if each.min() <= 2:  # the statistic has no mean to match
            return 1, each.min()
        return 1, 2 + len(L) / np.sum(1 / (each - 2))


class KenwardRoger(Wald):
    """Kenward and Roger (1997), with V taken as linear in its parameters.

    The information is the expected, as in pbkrtest. For repeated measures it is the observed, as in mmrm,
    since the expected is wrong where dropout depends on earlier visits (Kenward and Molenberghs, 1998).
    """

    def __init__(self, fit: Fitted) -> None:
        model, theta = _linear(fit, "kenward-roger"), fit._coordinates.parameters["theta"].copy()
        if not fit.reml:
            raise model_error(ValueError, 'df="kenward-roger" needs a fit with reml=True')
        # Only the span of the derivatives counts, and a deviation of 0 would hide its variance's from it.
        for term, own, _ in fit.design.rows.slots:
            if term.is_singular(theta[own]):
                theta[own] = term.start
        slopes = model.slopes(theta)
        root, count = np.linalg.cholesky(model.covariance), len(slopes.of_effects + slopes.of_residuals)
        # In units that make the covariance of the coefficients the identity.
        if count * model.X.size > MOST_NUMBERS:
            raise too_large(f"{len(model.X)} rows and {count} variance parameters")
        products = np.reshape([each @ root for each in model.products(slopes)], (count, *model.X.shape))
        solved = np.reshape([*map(model.solve, products)], products.shape)
        P = (model.weighted_X @ root).T @ products
        if fit.design.has_no_residual and (theta == fit._coordinates.parameters["theta"]).all():
            W = (errors := _variances_root(fit)) @ errors.T
        else:
            information = ((traces := model.traces(slopes)) - 2 * _inner(products, solved) + _inner(P, P)) / 2
            W = _inverse(information, np.sqrt(traces.diagonal()))
        bias = np.zeros(root.shape)
        for weights, product, own in zip(W, products, P, strict=True):
            bias += product.T @ np.tensordot(weights, solved, 1) - own @ np.tensordot(weights, P, 1)
        self._root, self._P, self._W = model.basis @ root, P, W
        covariance = self._root @ (np.eye(len(bias)) + bias + bias.T) @ self._root.T
        super().__init__(covariance, "Errors and degrees of freedom by Kenward and Roger's method.")

    @np.errstate(divide="ignore", invalid="ignore")
    def df(self, L: np.ndarray) -> np.ndarray:
        L = L @ self._root
        changes = np.array([_forms(L, each) for each in self._P]) / (L * L).sum(axis=1)
        return 2 / _forms(changes.T, self._W)

    def _f_distribution(self, L: np.ndarray) -> tuple[float, float]:
        axes, q = np.linalg.qr((L @ self._root).T).Q, len(L)
        changes = axes.T @ self._P @ axes
        traces = np.trace(changes, axis1=1, axis2=2)
        A1, A2 = traces @ self._W @ traces, np.sum(self._W * _inner(changes, changes))
        if np.isclose(A1, q * A2):  # an exact F test, where the general formula may be 0 / 0
            return 1, 2 * q / A2
        B, g = (A1 + 6 * A2) / (2 * q), ((q + 1) * A1 - (q + 4) * A2) / ((q + 2) * A2)
        c1, c2, c3 = np.array([g, q - g, q + 2 - g]) / (3 * q + 2 * (1 - g))
        mean, variance = 1 / (1 - A2 / q), 2 / q * (1 + c1 * B) / ((1 - c2 * B) ** 2 * (1 - c3 * B))
        den_df = 4 + (q + 2) / (q * variance / (2 * mean**2) - 1)
        return den_df / (mean * (den_df - 2)), den_df


def two_sided(statistic: np.ndarray, df: np.ndarray) -> np.ndarray:
    return 2 * stdtr(df, -np.abs(statistic))


def critical(level: float, df: np.ndarray) -> np.ndarray:
    """How many standard errors an interval reaches to each side."""
    if not 0 < level < 1:
        raise model_error(ValueError, f"level must lie between 0 and 1, not {level}")
    return -stdtrit(df, (1 - level) / 2)


def _linear(fit: Fitted, method: str) -> LinearMixed:
    if reason := why_not_linear(fit.design):
        raise model_error(
            ValueError,
            f'df="{method}" is for the gaussian family with the identity link, but {reason}. '
            "Leave df= out for Wald's tests, or use the bootstrap.",
        )
    if fit.design.options.priors:
        raise model_error(ValueError, f'df="{method}" is for a fit without priors')
    return LinearMixed(fit)


def _variances_root(fit: Fitted) -> np.ndarray:
    """Of the covariance of the free parameters of the variances, by the observed information."""
    roots, free = fit._spread.roots, fit._spread.free
    return np.vstack([np.linalg.pinv(free[name]) @ roots[name] for name in ("theta", "beta_disp")])


def _forms(L: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The diagonal of L @ matrix @ L.T. An undefined variance spoils only the rows that need it."""
    is_undefined = np.isnan(matrix.diagonal())
    forms = (L @ np.nan_to_num(matrix) * L).sum(axis=1)
    return np.where(L[:, is_undefined].any(axis=1), np.nan, forms)


def _inner(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.tensordot(first, second, axes=([1, 2], [1, 2]))


def _inverse(information: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Parameters that are not identified, or that change nothing, stay as they are."""
    units = np.outer(*[np.where(sizes > 0, sizes, 1)] * 2)
    return np.linalg.pinv((information + information.T) / (2 * units), NO_INFORMATION, hermitian=True) / units
