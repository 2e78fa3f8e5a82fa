"""Starting values, which become the origin of the coordinates in which a fit works."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from tmbpy.errors import model_error
from tmbpy.functions import logit
from tmbpy.regression.families.links import FAR, LINKS, MEANS, WITH_UNITS
from tmbpy.regression.families.registry import BuiltIn
from tmbpy.regression.fitting.constraints import constrained
from tmbpy.regression.fitting.moments import with_moments
from tmbpy.regression.fitting.rowwise import RowLikelihood
from tmbpy.regression.formula.rank import BLOCK_ROWS
from tmbpy.regression.formula.wide import sparse_basis
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.design import Design
from tmbpy.regression.model.likelihood import shapes_of

#: The dispersion starts at its best value on about this many rows.
SAMPLE = 1000
#: Where `disp="~0"` holds the residual deviation, as a share of the response's.
NO_RESIDUAL = 1e-4
#: Newton's steps for each guess. They need only show which guess is best, and the fit does the rest.
MOST_STEPS = 8
#: The gain in log-likelihood below which they end.
SMALL_GAIN = 0.1
#: A step keeps this share of each row's distance from an edge, to leave the fit and its random effects room.
ROOM = 0.2
#: The ranges of the first share of extra zeros, and of a typical change in a predictor without units.
ZERO_SHARES, UNITS = (0.02, 0.98), (0.1, 2)
#: A typical change is at least this share of the predictor, so that it is not lost in rounding.
LEAST_UNIT = 1e-12
DISPERSION_UNIT = 0.3  # under a link with units, a typical change as a share of the predictor
EXTRA_ZEROS = 0.5  # where the family has zeros of its own, nothing yet says which are extra
NUDGE = 0.5  # added to counts, as in the empirical logit, so that none has an infinite link
ONE_SIGNED = ("inverse", "sqrt", "1/mu^2")  # the links with a pole or a fold at a predictor of 0
#: The shares of Newton's step that are tried in turn.
SHORTENINGS = [4.0**-k for k in range(6)]
#: The search for a log dispersion: its strides, how far it may go, and the gain for each row that is clear.
STRIDES, FURTHEST, CLEAR_GAIN = (2.0, -2.0, 1.0, -1.0, 0.5, -0.5), 200, 1e-3


@np.errstate(all="ignore")
def working_coordinates(design: Design, reml: bool) -> Coordinates:
    regression = _Regression(design)
    best = regression.best()
    origins, units = {"cond": best.coefficients}, {"cond": regression.unit(best.eta), "zi": 1.0, "disp": 1.0}
    if "zi" in design.parts:
        share = np.mean(design.response.y == 0) * (EXTRA_ZEROS if design.family.holds_zero else 1)
        origins["zi"] = _least_squares(design, "zi", logit(np.clip(share, *ZERO_SHARES)))
    if "disp" in design.parts:
        offsets, target = design.rows.offsets["disp"], best.log_dispersion
        if (link := design.options.disp_link) != "log":
            target = LINKS[link].of_mean(np.exp(target))
            target, units["disp"] = target + offsets.mean() - offsets.min(), DISPERSION_UNIT * target
        origins["disp"] = _least_squares(design, "disp", target + offsets - offsets.mean())
    bases = {name: units[name] * _working_basis(design, name) for name in design.parts}
    terms = [replace(t, basis=t.basis * units[t.part] / t.unit, unit=units[t.part]) for t in design.terms]
    for k, placement in design.rows.placements.items():
        if terms[k].part == "cond":
            terms[k] = terms[k].started(placement, regression.targets - best.eta)
    residual = best.log_dispersion + np.log(NO_RESIDUAL) if design.has_no_residual else 0.0
    parameters = design.with_terms(terms).starting_values()
    if design.family.levels and "psi" not in design.options.start:  # thresholds stand in for an intercept
        parameters["psi"] += best.eta.mean()
    start = Coordinates(design.with_terms(terms), parameters, reml, origins, bases, residual)
    return constrained(with_moments(start))


@dataclass(frozen=True, eq=False)
class _Guess:
    coefficients: np.ndarray
    eta: np.ndarray
    log_dispersion: float
    #: The log-likelihood, or -inf where there is none.
    value: float


class _Regression:
    """The model of the mean without its random terms and extra zeros, at a constant dispersion."""

    def __init__(self, design: Design) -> None:
        self.design, self.link, family = design, design.link, design.family
        self.shapes = shapes_of(family.shapes.values(), design.shape_start())
        self.likelihood = RowLikelihood(family, self.link, design.response, self.shapes)
        self.counted = np.flatnonzero((design.response.y != 0) | family.holds_zero)
        y, trials = design.response.y, design.response.trials
        if trials is not None:
            y = (y + NUDGE) / (trials + 2 * NUDGE)
        elif family.levels:  # a category stands at the middle of its share
            shares = np.bincount(y.astype(int)) / y.size
            y = (shares.cumsum() - shares / 2)[y.astype(int)]
        elif family.domain.is_discrete:
            y = y + NUDGE
        self.y, self.basis = y, design.parts["cond"].span.basis

        link, mean = LINKS[self.link], y[self.counted].mean()
        if not (link.range.lower < mean < link.range.upper and np.isfinite(link.of_mean(mean))):
            mean = 0.5 if link.range.upper == 1 else np.abs(y).mean()
        #: The response and its mean on the scale of the link. The mean stands in where there is none.
        self.middle, targets = link.of_mean(mean), link.of_mean(y)
        self.targets = np.full(y.size, self.middle)
        self.targets[self.counted] = np.where(np.isfinite(targets), targets, self.middle)[self.counted]

    def best(self) -> _Guess:
        """Under the family's own link the first guess serves. Other links have poles and edges."""
        design, is_own = self.design, self.link == self.design.family.link and self.link not in ONE_SIGNED
        guesses = map(self._unweighed if is_own else self._at, self._coefficients())
        defined = (guess for guess in guesses if np.isfinite(guess.value))
        if is_own:
            best = next(defined, None)
        else:
            best = max(map(self._improved, defined), key=self._merit, default=None)
        if best is None:
            raise model_error(
                ValueError,
                f"The {design.family.name} density of {design.response_name} is not finite at any starting "
                f"values that the {self.link} link allows",
            )
        return best

    def unit(self, eta: np.ndarray) -> float:
        """A typical change in the predictor: the spread of the residuals on its scale."""
        unit = _size((self.targets - eta)[self.counted])
        if self.link not in WITH_UNITS:
            return float(np.clip(unit, *UNITS))
        if power := {"inverse": 1, "1/mu^2": 2}.get(self.link):  # these take a small response far out
            mean = MEANS[self.link](eta)
            unit = min(unit, _size((self.y - mean)[self.counted]) / _size(mean ** (power + 1) / power))
        return max(unit, LEAST_UNIT * float(np.abs(eta).max())) or 1.0

    def _coefficients(self) -> Iterator[np.ndarray]:
        design = self.design
        if design.family.levels:
            yield np.zeros(len(self.basis))
        yield _least_squares(design, "cond", self.targets)
        # A constant stays in the link's range, and beside an offset one of these does.
        offsets = design.rows.offsets["cond"]
        for centre in dict.fromkeys([offsets.mean(), offsets.min(), offsets.max()]):
            yield _least_squares(design, "cond", self.middle + offsets - centre)
        if self.link == "inverse":
            # Means of both signs are out of a constant's reach. These weights give small responses no say.
            X, root = design.rows.X["cond"] @ self.basis, (self.y / _size(self.y)) ** 2
            yield self.basis @ np.linalg.lstsq(X * root[:, None], (self.targets - offsets) * root)[0]

    def _unweighed(self, coefficients: np.ndarray) -> _Guess:
        """With a value of 0 where the density is sure to be finite, as ours are if they have only a mean."""
        family, rows = self.design.family, self.design.rows
        if isinstance(family, BuiltIn) and not (family.dispersion or family.shapes):
            eta = rows.offsets["cond"] + rows.held("cond") @ coefficients
            if np.abs(eta).max() < FAR:
                return _Guess(coefficients, eta, 0.0, 0.0)
        return self._at(coefficients)

    def _at(self, coefficients: np.ndarray, log_dispersion: float | None = None) -> _Guess:
        """By default at about the best dispersion."""
        rows = self.design.rows
        eta = rows.offsets["cond"] + rows.held("cond") @ coefficients
        if log_dispersion is None:
            log_dispersion = self._best_dispersion(eta) if self.design.family.dispersion else 0.0
        value = float(self.likelihood.values(self._predictors(eta, log_dispersion)).sum())
        return _Guess(coefficients, eta, log_dispersion, value if np.isfinite(value) else -np.inf)

    def _predictors(self, eta: np.ndarray, log_dispersion: float) -> dict[str, np.ndarray | float]:
        return {"cond": eta, "disp": log_dispersion} if self.design.family.dispersion else {"cond": eta}

    def _best_dispersion(self, eta: np.ndarray) -> float:
        """Walks from 0 for as long as that clearly gains, since there may be a plateau on one side."""
        rows = self.counted[:: max(self.counted.size // SAMPLE, 1)]
        sample = RowLikelihood(self.design.family, self.link, self.design.response[rows], self.shapes)

        def height(log_dispersion: float) -> float:
            values = sample.values({"cond": eta[rows], "disp": log_dispersion})
            return values.sum() / sample.response.weights.sum()

        place, best = 0.0, height(0.0)
        for step in STRIDES:
            while abs(place) < FURTHEST and (ahead := height(place + step)) > best + CLEAR_GAIN:
                place, best = place + step, ahead
        return place

    def _merit(self, guess: _Guess) -> tuple[bool, float]:
        """A predictor that changes sign folds back under sqrt, and under inverse has a pole amid the data."""
        signs, usual = np.sign(guess.eta), np.sign(self.middle)
        # A pole is in its place where the responses change sign with it.
        follows = self.link == "inverse" and signs @ np.sign(self.y) > usual * np.sign(self.y).sum()
        return self.link not in ONE_SIGNED or bool(follows or (signs == usual).all()), guess.value

    def _improved(self, guess: _Guess) -> _Guess:
        """By Newton's steps that cross no pole or edge."""
        basis, X = self.basis, self.design.rows.X["cond"] @ self.basis
        for _ in range(MOST_STEPS if basis.size else 0):
            predictors = self._predictors(guess.eta, guess.log_dispersion)
            slope, curvature = self.likelihood.slopes(predictors, "cond", self.unit(guess.eta))
            step = basis @ np.linalg.lstsq((X.T * curvature) @ X, slope @ X)[0]
            trials = (self._at(guess.coefficients + step * k, guess.log_dispersion) for k in SHORTENINGS)
            better = next((each for each in trials if self._may_follow(guess, each)), guess)
            guess, gain = better, better.value - guess.value
            if gain < SMALL_GAIN:
                break
        return self._at(guess.coefficients)

    def _may_follow(self, guess: _Guess, other: _Guess) -> bool:
        has_edge = self.link in WITH_UNITS and (self.design.family.support, self.link) != ("real", "identity")
        return other.value > guess.value and (not has_edge or bool((other.eta / guess.eta > ROOM).all()))


def _size(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _least_squares(design: Design, part: str, target: np.ndarray | float) -> np.ndarray:
    X, basis = design.rows.held(part), design.parts[part].span.basis
    rest = target - design.rows.offsets[part]
    if sparse.issparse(X):
        return basis @ (rest @ X @ basis) / X.shape[0]
    blocks = (slice(first, first + BLOCK_ROWS) for first in range(0, len(X), BLOCK_ROWS))
    return basis @ sum(rest[own] @ (X[own] @ basis) for own in blocks) / len(X)


def _working_basis(design: Design, part: str) -> np.ndarray:
    X = design.rows.held(part)
    return sparse_basis(X).toarray() if sparse.issparse(X) else design.parts[part].span.basis
