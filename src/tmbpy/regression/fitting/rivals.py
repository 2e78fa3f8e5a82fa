"""Where else the likelihood of a variance may have a maximum.

A variance has two when the data can be read in two ways: as when a covariate's slope within groups is not its
slope between them, or small groups differ more than large ones. Around a fit, each row's log density is taken
for a parabola in its predictor. That makes the model a weighted linear one, in which the profile of one
term's variance has a closed form in sums over its groups. It is exact for a gaussian model with one term, and
costs about as much as an evaluation of the likelihood, so all of it can be looked at.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from tmbpy.regression.fitting.rowwise import RowLikelihood
from tmbpy.regression.formula.rank import BLOCK_ROWS
from tmbpy.regression.formula.wide import full_columns
from tmbpy.regression.model.coordinates import Coordinates, Parameters
from tmbpy.regression.model.design import PARAMETERS, Design
from tmbpy.regression.structures.cells import Placement, lies_within
from tmbpy.regression.structures.pooled import Pooled

#: From one deviation on a profile to the next.
SPACING = 1.2
#: A profile runs from this multiple of the least error of a group's mean, to that multiple of a typical one.
LEAST, MOST = 0.02, 3e3
PAST_FIT = 2  # it also reaches this multiple of the fit's deviation, so that it shows that peak whole
#: Where the profile is only approximate, a place is also tried if new coefficients make up for this share of
#: what the likelihood would lose there with the old ones, and for this much of it.
MADE_UP, NOTABLE = 0.5, 0.5
#: In steps of a profile: how far around the fit its own peak may reach, and how far beyond a valley to start.
OWN_PEAK, BEYOND = 2, 3
#: A number that keeps divisions finite, and a change in log-likelihood that is only rounding.
TINY, ROUNDING = 1e-100, 1e-9
#: As shares of their diagonals, what keeps these definite: the equations of the coefficients, and the
#: covariance of a start.
EQUATIONS_RIDGE, START_RIDGE = 1e-13, 1e-6
#: The share of the largest precision below which a group has none, and the least share of the residual
#: variance that a profile may leave.
NO_PRECISION, LEAST_FACTOR = 1e-6, 1e-12
#: Barriers that agree to this many decimals are as high as each other.
BARRIER_DECIMALS = 8
#: A profile takes one more batch for each so many sums, so that a batch stays in the cache.
BATCH = 1000
#: With no more columns than this, many groups are faster taken a block at a time.
NARROW = 12

#: A start, and the positions in `theta` to which the rest should first adapt.
Rival = tuple[Parameters, list[int]]


def rivals(coordinates: Coordinates) -> Iterator[Rival]:
    """Starts from which a descent may reach another maximum. Ordinary data give none."""
    design = coordinates.design
    searched = {k: t for k, (t, _, _) in design.rows.open_slots.items() if t.is_scanned or t.has_shapes}
    if not searched:
        return
    eta = coordinates.predictors()
    likelihood = RowLikelihood(design.family, design.link, design.response, coordinates.shapes())
    for part, unit in {term.part: term.unit for term in searched.values()}.items():
        slopes, weights = likelihood.slopes(eta, part, unit)
        weights = weights + ROUNDING * weights.mean() + TINY
        for position, term in searched.items():
            if term.part == part:
                yield from _of_term(coordinates, position, slopes / weights, weights)


def _of_term(
    coordinates: Coordinates, position: int, errors: np.ndarray, weights: np.ndarray
) -> Iterator[Rival]:
    design, given = coordinates.design, (coordinates, position, errors, weights)
    term = design.terms[position]
    is_linear = not (term.has_linked_cells or design.has_no_residual)
    if term.has_shapes or is_linear:
        model = _LinearModel(*given)
        yield from model.reshaped() if term.has_shapes else ()
    if term.is_scanned and is_linear:
        yield from model.rivals()
        if finer := _finer_terms(design, position):
            yield from _LinearModel(*given, finer).rivals()
    elif term.is_scanned and term.group_count < weights.size:
        yield from _InterceptModel(*given).rivals()


def _finer_terms(design: Design, position: int) -> list[int]:
    """Those whose cells divide this term's groups, so that their effects can stand in for its own."""
    term, found = design.terms[position], []
    for k, other in enumerate(design.terms):
        if other.is_scanned and other.part == term.part and len(other.cells) > len(term.cells):
            (groups, _), (cells, values) = design.rows.placements[position], design.rows.placements[k]
            found += [k] * lies_within(cells[acts := values.any(axis=1)], groups[acts])
    return found


@dataclass(frozen=True, eq=False)
class _Sums:
    """Weighted products of each group's columns Z, and of T: the fixed effects' and then the response."""

    ZZ: np.ndarray
    ZT: np.ndarray
    TT: np.ndarray
    log_determinant: float = 0.0

    def given(self, root: np.ndarray) -> Self:
        """With effects of this covariance root taken into the weights."""
        if not root.any():
            return self
        factor = np.linalg.cholesky(np.eye(root.shape[1]) + root.T @ self.ZZ @ root)
        whiten = np.linalg.inv(factor) @ root.T
        Z, T = whiten @ self.ZZ, whiten @ self.ZT
        flat, log_determinant = T.reshape(-1, len(self.TT)), 2 * np.log(factor.diagonal(0, 1, 2)).sum()
        return type(self)(self.ZZ - Z.mT @ Z, self.ZT - Z.mT @ T, self.TT - flat.T @ flat, log_determinant)

    def along(self, root: np.ndarray, now: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Multiples of the root to beyond `now`, with `TT` and the log determinant given each."""
        precisions, axes = np.linalg.eigh(root.T @ self.ZZ @ root)
        T, precisions = (axes.mT @ root.T @ self.ZT).reshape(-1, len(self.TT)), precisions.ravel().clip(TINY)
        typical = np.median(precisions[precisions > NO_PRECISION * precisions.max()])
        first, last = LEAST / np.sqrt(precisions.max()), max(MOST / np.sqrt(typical), PAST_FIT * now)
        multiples = np.exp(np.arange(*np.log([first, last, SPACING])))
        if len(self.TT) <= NARROW:
            return multiples, *self._by_blocks(T, precisions, multiples[:, None] ** 2)
        TT, log_determinants = [], []
        for variances in np.array_split(multiples[:, None] ** 2, min(1 + T.size // BATCH, multiples.size)):
            growth = 1 + variances * precisions
            TT.append(self.TT - (T.T * (variances / growth)[:, None]) @ T)
            log_determinants.append(self.log_determinant + np.log(growth).sum(axis=1))
        return multiples, np.concatenate(TT), np.concatenate(log_determinants)

    def _by_blocks(
        self, T: np.ndarray, precisions: np.ndarray, variances: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        taken, log_determinants = (
            np.zeros((len(variances), self.TT.size)),
            np.full(len(variances), self.log_determinant),
        )
        for first in range(0, len(T), BLOCK_ROWS):
            own, growth = (
                T[first : first + BLOCK_ROWS].T.copy(),
                1 + variances * precisions[first : first + BLOCK_ROWS],
            )
            taken += (variances / growth) @ (own[:, None] * own).reshape(self.TT.size, -1).T
            log_determinants += np.log(growth).sum(axis=1)
        return self.TT - taken.reshape(-1, *self.TT.shape), log_determinants


class _LinearModel:
    """For one term. The others keep their effects, but for the `pooled` ones, which count as noise."""

    def __init__(
        self,
        coordinates: Coordinates,
        position: int,
        residuals: np.ndarray,
        weights: np.ndarray,
        pooled: Sequence[int] = (),
    ) -> None:
        self.coordinates, design, self.parameters = coordinates, coordinates.design, coordinates.parameters
        theta, others, b = self.parameters["theta"], self.parameters["u"].copy(), coordinates.effects()
        self.term, self.places, own = design.rows.slots[position]
        self.root = self.term.root(self.term.data, theta[self.places])
        cells, values = design.rows.placements[position]
        effects, others[own] = (values * b[own].reshape(-1, self.term.width)[cells]).sum(axis=1), 0
        for k in pooled:
            (term, places, theirs), placement = design.rows.slots[k], design.rows.placements[k]
            # Rows that share an effect do not average it away.
            noise = term.variances(theta[places], placement) * np.bincount(placement.cells)[placement.cells]
            residuals = residuals + placement.matrix(b[theirs].size) @ b[theirs]
            weights, others[theirs] = 1 / (1 / weights + noise), 0
        self._add_up(Placement(cells, values @ self.term.basis), effects, residuals, weights)

        is_mean = self.term.part == "cond"
        self.is_restricted = coordinates.reml and is_mean
        self.is_exact = (
            design.has_plain_residual and len(design.terms) == self.places.size == self.term.width == 1
        )
        self.given_fit = at_fit = self.sums.given(self.root)
        self.at_fit = self._solved(at_fit.TT[None], np.array([at_fit.log_determinant]))
        #: The sum of squares at the fit, if a dispersion or pooled terms can take up a change in it.
        self.squares = 0.0
        if pooled or (is_mean and design.family.dispersion):
            self.squares = max(self.total + self.at_fit[1][0], 0) + others @ others

    def _add_up(self, rows: Placement, effects: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> None:
        """Sets the `sums` and the `total` of squares. The response is what the term adds, and an error."""
        part, shape = self.term.part, (rows.cells.max() + 1, rows.values.shape[1], -1)
        X, basis = self.coordinates.design.rows.held(part), self.coordinates.bases[part]
        # The sparse columns of a wide design are taken as known.
        self.moving = full_columns(X @ sparse.csc_array(basis)) if sparse.issparse(X) else slice(None)
        basis, y = basis[:, self.moving], effects + errors
        if sparse.issparse(X):
            X, basis = X @ basis, np.eye(basis.shape[1])
        Z = Placement(rows.cells, rows.values * weights[:, None]).matrix(shape[0] * shape[1]).T
        ZX = np.reshape([Z @ column for column in X.T], (len(basis), Z.shape[0]))
        ZZ, ZT, TT = (
            Z @ rows.values,
            np.column_stack([ZX.T @ basis, Z @ y]),
            np.zeros((basis.shape[1] + 1,) * 2),
        )
        for first in range(0, y.size, BLOCK_ROWS):
            own = slice(first, first + BLOCK_ROWS)
            T = np.vstack([basis.T @ X[own].T, y[own]])
            TT += T * weights[own] @ T.T
        self.total, TT[-1, -1] = TT[-1, -1], 0  # its changes would be drowned by rows of almost no weight
        self.sums = _Sums(ZZ.reshape(shape), ZT.reshape(shape), TT)

    def rivals(self) -> Iterator[Rival]:
        directions = list(self.term.directions(self.root))
        for direction in directions:
            yield from self._along(*direction, may_reshape=len(directions) > 1)

    def reshaped(self) -> Iterator[Rival]:
        design, theta, spare_rows = self.coordinates.design, self.parameters["theta"], np.inf
        if self.squares and not design.has_no_residual:
            used = np.count_nonzero(self.sums.ZZ.diagonal(0, 1, 2))
            spare_rows = max(design.response.weights.sum() - used, 0)
        with suppress(np.linalg.LinAlgError):
            pooled = Pooled(self.given_fit.ZZ, self.given_fit.ZT[:, :, -1], self.root, spare_rows)
            for own in self.term.other_shapes(theta[self.places], pooled):
                (other := theta.copy())[self.places] = own
                start = self.parameters | {"theta": other, "u": 0 * self.parameters["u"]}
                yield start, self.places.tolist() * bool(spare_rows < pooled.count)

    def _solved(
        self, TT: np.ndarray, log_determinants: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The best changes to the coefficients, the sums of squares then, and all the log determinants."""
        XX, Xy = TT[:, :-1, :-1] + EQUATIONS_RIDGE * np.diag(self.sums.TT.diagonal()[:-1]), TT[:, :-1, -1]
        changes = np.linalg.solve(XX, Xy[..., None])[..., 0]
        if self.is_restricted:
            log_determinants = log_determinants + np.linalg.slogdet(XX)[1]
        return changes, TT[:, -1, -1] - (changes * Xy).sum(axis=1), log_determinants

    def _loss(self, squares: np.ndarray, log_determinants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of log-likelihood against the fit, and the factor by which the residual variance changes."""
        rise, factors = squares - self.at_fit[1], np.ones(squares.size)
        if self.squares:
            factors = (1 + rise / self.squares).clip(LEAST_FACTOR)
            rise = self.squares * np.log(factors)
        return (rise + log_determinants - self.at_fit[2]) / 2, factors

    def _along(self, rest: np.ndarray, added: np.ndarray, now: float, may_reshape: bool) -> Iterator[Rival]:
        """On the way of covariances that add a multiple of one root to the `rest`."""
        multiples, TT, log_determinants = self.sums.given(rest).along(added, now)
        changes, squares, log_determinants = self._solved(TT, log_determinants)
        loss, factors = self._loss(squares, log_determinants)
        walled = np.r_[np.inf, loss, np.inf]
        is_peak = (loss < walled[:-2] - ROUNDING) & (loss < walled[2:] + ROUNDING)
        peaks: list[int] = np.flatnonzero(is_peak).tolist()
        # The fit's own is the one that is reached without going down.
        here = int(np.abs(np.log(multiples / max(now, multiples[0]))).argmin())
        own = min(peaks, key=lambda k: (_barrier(loss, k, here), abs(k - here)), default=None)
        found = [k for k in peaks if k != own or (may_reshape and loss[k] < -NOTABLE)]
        if self.term.is_smooth:  # each of its effects rests on all rows, so the parabolas are close
            found = [k for k in peaks if loss[k] < (-NOTABLE if k == own else NOTABLE)]
        elif not self.is_exact:
            old = np.r_[-self.at_fit[0][0], 1]
            with_old = self._loss(TT @ old @ old, log_determinants)[0]
            made_up = np.where(with_old - loss > NOTABLE, 1 - loss / with_old.clip(ROUNDING), 0)
            before, past = max(here - OWN_PEAK, 0), here + OWN_PEAK + 1
            if made_up[:before].max(initial=0) > MADE_UP and not any(k < here for k in found):
                found.append(0)
            if made_up[past:].max(initial=0) > MADE_UP and not any(k > here for k in found):
                found.append(min(past + int(made_up[past:].argmax()) + BEYOND, loss.size - 1))
        for k in found:
            name, covariance = PARAMETERS[self.term.part], rest @ rest.T + multiples[k] ** 2 * added @ added.T
            moved = {name: self.parameters[name].copy(), "u": 0 * self.parameters["u"]}
            moved[name][self.moving] += changes[k]
            yield self._start(covariance, factors[k]) | moved, self.places.tolist()

    def _start(self, covariance: np.ndarray, factor: float, correlation: float = 0.0) -> Parameters:
        """The parameters that give the term this covariance times the factor, and its cells a correlation."""
        definite = covariance + START_RIDGE * np.trace(covariance) * np.eye(len(covariance))
        theta = self.parameters["theta"].copy()
        theta[self.places] = self.term.near(np.linalg.cholesky(factor * definite), correlation)
        return self.parameters | {"theta": theta}


class _InterceptModel(_LinearModel):
    """For linked cells, or a term in place of the residual: groups have intercepts, and the rest is noise."""

    def _add_up(self, rows: Placement, effects: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> None:
        design, groups = self.coordinates.design, self.term.groups[rows.cells]
        if design.has_no_residual:
            effects = design.rows.Z["cond"] @ self.coordinates.effects()
        sizes = np.bincount(groups)
        means = np.bincount(groups, effects) / sizes.clip(1)
        self.noise = np.square(effects - means[groups]).sum() / (groups.size - np.count_nonzero(sizes))
        self.root = np.sqrt([[max(np.mean(means**2 - self.noise / sizes.clip(1)), 0)]])
        self.mean_square, self.column_means = np.mean(rows.values**2), rows.values.mean(axis=0)
        intercepts = Placement(groups, np.ones((groups.size, 1)))
        super()._add_up(intercepts, effects, errors, 1 / (1 / weights + self.noise))

    def _start(self, covariance: np.ndarray, factor: float, correlation: float = 0.0) -> Parameters:
        width, shared = self.term.width, float(covariance[0, 0])
        # Beside a larger intercept, the noise goes back to the residual if there is one.
        noise = self.noise * (self.coordinates.design.has_no_residual or shared < self.root[0, 0] ** 2)
        constant = self.column_means / self.mean_square  # the effects that add 1 to each row
        covariance = shared * np.outer(constant, constant) + noise / self.mean_square / width * np.eye(width)
        start = super()._start(covariance, factor, shared / (shared + noise))
        # A residual that the term has replaced must be able to come back.
        return start | {"beta_disp": 0 * self.parameters["beta_disp"]}


def _barrier(loss: np.ndarray, first: int, second: int) -> float:
    """How far the way between two places leads above both."""
    rise = loss[min(first, second) : max(first, second) + 1].max() - loss[[first, second]].max()
    return round(rise, BARRIER_DECIMALS)
