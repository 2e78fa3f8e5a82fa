"""Additive models by Newton's method on the Laplace approximation, with its exact Hessian.

Where smooths are the only random terms, every row touches every effect. A few products of dense matrices then
do what the engine does entry by entry (Wood, Pya and Säfken, 2016). Anything but a plain maximum is left to it.

The predictor is T c, where T holds all columns and c = β + s u. Under `reml` the coefficients are among the
effects u, with a deviation s of 1 and no prior. Otherwise they have idle effects, whose deviation is 0.
"""

from contextlib import suppress
from functools import cached_property
from itertools import product

import numpy as np
from scipy.linalg import solve_triangular

from tmbpy.regression.families.links import WITH_UNITS
from tmbpy.regression.families.registry import BuiltIn
from tmbpy.regression.fitting.outcome import Outcome
from tmbpy.regression.fitting.rowwise import RowLikelihood
from tmbpy.regression.fitting.separation import is_suspect
from tmbpy.regression.fitting.start import working_coordinates
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.design import Design
from tmbpy.regression.structures.smooth import deviations

#: The steps of differences: by the predictor, the log dispersion, and a smooth's deviation as a share of it.
ETA_STEP, DISPERSION_STEP, SHARE_STEP = 0.01, 1e-3, 1e-4
#: By order, the weights of the values at -2 to 2 steps that give a derivative.
STENCIL = np.linalg.inv(np.vander(np.arange(-2, 3), increasing=True) / [1, 1, 2, 6, 24])
#: In standard errors: the last step of the effects, and of the parameters.
MODE_FOUND, SETTLED = 1e-5, 1e-4
MOST_STEPS, MOST_HALVINGS = 40, 10
LONGEST = 0.7  # step of the log dispersion
#: A plain maximum has no standard error above this, for a deviation as a share of 1 more than it.
VAGUE = 5.0
#: The deviations at which a higher maximum is looked for, the gain that shows one, and what is only rounding.
SCANNED, HIGHER, ROUNDING = np.geomspace(0.01, 300, 16), 1e-3, 1e-7


def additive_model(design: Design, reml: bool) -> tuple[Coordinates, Outcome] | None:
    """None if this is another kind of model, or has no plain maximum."""
    family, options = design.family, design.options
    if not (design.terms and all(term.is_smooth and term.part == "cond" for term in design.terms)):
        return None
    if not isinstance(family, BuiltIn) or family.shapes or family.multimodal or "zi" in design.parts:
        return None
    if design.link in WITH_UNITS and not design.has_gaussian_residual:
        return None
    if family.dispersion and not (design.has_one_dispersion and options.disp_link == "log"):
        return None
    if options.priors or options.codes or options.start or options.bias or options.information != "observed":
        return None
    with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        return _Model(working_coordinates(design, reml)).maximum()
    return None


class _Model:
    """Its parameters are the coefficients unless `reml`, the smooths' `theta`, and any log dispersion."""

    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates, design, rows = coordinates, coordinates.design, coordinates.design.rows
        X, self.unit = rows.X["cond"] @ coordinates.bases["cond"], design.terms[0].unit
        self.columns = np.concatenate([X.T, *(each.values.T * self.unit for each in rows.placements.values())])
        self.offset = rows.offsets["cond"] + rows.X["cond"] @ coordinates.origins["cond"]
        self.likelihood = RowLikelihood(design.family, design.link, design.response[np.tile(np.arange(len(X)), 5)], [])
        self.count, self.reml = X.shape[1], coordinates.reml
        self.outer = 0 if self.reml else self.count
        self.theta = slice(self.outer, self.outer + coordinates.parameters["theta"].size)
        self.prior = np.r_[np.full(self.count, 1.0 - self.reml), np.ones(rows.effect_count)]

    def scales(self, theta: np.ndarray) -> np.ndarray:
        """s, for each row of `theta`."""
        slots, fixed = self.coordinates.design.rows.slots, np.full((len(theta), self.count), 1.0 * self.reml)
        parts = (deviations(term.learnt["penalties"], theta[:, own]) for term, own, _ in slots)
        return np.column_stack([fixed, *(each.reshape(len(theta), -1) for each in parts)])

    def derivatives(self, eta: np.ndarray, x: np.ndarray, shift: float = 0.0) -> np.ndarray:
        """By order up to the fourth, those of each row's negative log density by its predictor."""
        others, step = {}, ETA_STEP * self.unit
        if x.size > self.theta.stop:
            others["disp"] = self.coordinates.origins["disp"][0] + self.coordinates.bases["disp"][0, 0] * (x[-1] + shift)
        around = eta + step * np.arange(-2, 3)[:, None]
        values = self.likelihood.values({"cond": around.ravel()} | others).reshape(around.shape)
        found = STENCIL / -(step ** np.arange(5.0))[:, None] @ (values - values[2])
        found[0] = -values[2]
        return found

    def maximum(self) -> tuple[Coordinates, Outcome] | None:
        start = self.coordinates.parameters
        x = np.r_[start["beta"][: self.outer], start["theta"], start["beta_disp"]]
        point = _Point(self, x, np.zeros(self.prior.size))
        for _ in range(MOST_STEPS):
            sizes = np.ones(x.size)
            sizes[self.theta] = 1 + np.abs(point.x[self.theta])
            curvatures, axes = np.linalg.eigh(point.hessian * np.outer(sizes, sizes))
            slopes = point.gradient * sizes @ axes
            if np.square(slopes) @ (1 / np.abs(curvatures)) > SETTLED**2:
                point = point.descended(-sizes * (axes @ (slopes / np.abs(curvatures))))
            elif (rival := point.rival()) and rival.value < point.value - HIGHER:
                point = rival
            else:
                return self._results(point) if curvatures.min() > VAGUE**-2 else None
        return None

    def _results(self, point: "_Point") -> tuple[Coordinates, Outcome] | None:
        coordinates, count, covariance = self.coordinates, self.count, np.linalg.inv(point.hessian)
        if is_suspect(coordinates.design, {"cond": point.eta}):
            return None
        beta, theta, last = point.c[:count], point.x[self.theta], slice(self.theta.stop, None)
        found = coordinates.at({"beta": beta, "theta": theta, "beta_disp": point.x[last], "u": point.u[count:]})
        follows, basis, errors = point.c_slopes[:, :count], found.bases["cond"], np.sqrt(covariance.diagonal())
        of_beta = basis @ (follows.T @ covariance @ follows + self.reml * point.inverse[:count, :count]) @ basis.T
        pairs = [np.c_[found.origins["cond"] + basis @ beta, np.sqrt(of_beta.diagonal())]]
        if "disp" in found.origins:
            logarithm = found.bases["disp"][0, 0] * np.r_[point.x[-1], errors[-1]] + [found.origins["disp"][0], 0]
            pairs += [logarithm, np.exp(logarithm[0]) * np.r_[1, logarithm[1]]]
        estimates, errors = np.vstack([*pairs, self.unit * np.c_[np.abs(theta), errors[self.theta]]]).T
        return found, Outcome(found.loglik(point.value), estimates, errors, of_beta, True, "Converged.", [])


class _Point:
    """The negative log-likelihood at x. The search for the effects starts from `u`.

    ρ holds the rows' derivatives, r = Tᵀρ′, M = Tᵀρ″T, and H = s M s + prior is the effects' Hessian.
    """

    def __init__(self, model: _Model, x: np.ndarray, u: np.ndarray) -> None:
        self.model, self.x, T, prior = model, x, model.columns, model.prior
        self.s = s = model.scales(x[None, model.theta])[0]
        fixed, least, step = np.r_[x[: model.outer], np.zeros(s.size - model.outer)], np.inf, 0 * u
        for _ in range(MOST_STEPS):
            self.u, self.c = u, fixed + s * u
            self.eta = model.offset + self.c @ T
            self.rho = model.derivatives(self.eta, x)
            if not (joint := self.rho[0].sum() + prior @ u**2 / 2) < least + ROUNDING:
                u = u - (step := step / 2)
                continue
            self.r, self.M, least = T @ self.rho[1], T * self.rho[2] @ T.T, joint
            factor = np.linalg.cholesky(H := self.M * np.outer(s, s) + np.diag(prior))
            self.inverse, slope = np.linalg.inv(H), s * self.r + prior * u
            if -slope @ (step := -self.inverse @ slope) < MODE_FOUND**2:
                flat = model.reml * model.count * np.log(2 * np.pi) / 2
                self.value = float(joint + np.log(factor.diagonal()).sum() - flat)
                return
            u = u + step
        raise np.linalg.LinAlgError

    def descended(self, step: np.ndarray) -> "_Point":
        own, rest = self.model.theta, slice(self.model.theta.stop, None)
        for _ in range(MOST_HALVINGS):
            # The likelihood is even in a deviation, so a step far through 0 would only come back.
            x, theta = self.x + step, self.x[own]
            x[own] = np.where(x[own] * theta < -(theta**2) / 2, theta / 10, x[own].clip(-1 - 2 * abs(theta), 1 + 2 * abs(theta)))
            x[rest] = self.x[rest] + step[rest].clip(-LONGEST, LONGEST)
            # The curves themselves change less than their standardised effects.
            c, s = self.c + (x - self.x) @ self.c_slopes, self.model.scales(x[None, own])[0]
            u = np.where(np.abs(s) > np.abs(self.s) / 3, c / s, 0 * s)
            with suppress(np.linalg.LinAlgError):
                if (point := _Point(self.model, x, u)).value < self.value + ROUNDING:
                    return point
            step = step / 2
        raise np.linalg.LinAlgError

    def rival(self) -> "_Point | None":
        """Where one of `theta` gives a higher likelihood if the rows' densities are taken for parabolas."""
        model, theta = self.model, self.x[self.model.theta]
        trials = np.tile(theta, (1 + theta.size * SCANNED.size, 1))
        trials[np.arange(1, len(trials)), np.arange(theta.size).repeat(SCANNED.size)] = np.tile(SCANNED, theta.size)
        s, first = model.scales(trials), model.outer
        s[:, :first], prior = 1, np.diag(np.r_[np.zeros(model.count), model.prior[model.count :]])
        # Coefficients that are not integrated out go last, so that their pivots can be left out.
        order = np.roll(np.arange(s.shape[1]), -first)
        pulls, losses = self.M @ self.c - self.r, []
        for scales in s:
            H = (self.M * np.outer(scales, scales) + prior)[order][:, order]
            factor = np.linalg.cholesky(H)
            z = solve_triangular(factor, (scales * pulls)[order], lower=True, check_finite=False)
            losses.append(np.log(factor.diagonal()[: len(order) - first]).sum() - z @ z / 2)
        if losses[k := int(np.argmin(losses))] > losses[0] - HIGHER:
            return None
        u = np.linalg.solve(self.M * np.outer(s[k], s[k]) + prior, s[k] * pulls)
        x = np.r_[u[:first], trials[k], self.x[model.theta.stop :]]
        return _Point(model, x, np.r_[np.zeros(first), u[first:]])

    @property
    def gradient(self) -> np.ndarray:
        return self._derivatives[0]

    @property
    def hessian(self) -> np.ndarray:
        return self._derivatives[1]

    @property
    def c_slopes(self) -> np.ndarray:
        """By each parameter, with the effects at their mode."""
        return self._derivatives[2]

    def _scale_derivatives(self) -> tuple[np.ndarray, np.ndarray]:
        """The first and second of s, by the parameters."""
        own, size = self.model.theta, self.x.size
        theta = self.x[own]
        steps = np.diag(lengths := SHARE_STEP * (np.abs(theta) + SHARE_STEP))
        moves = np.array([j * steps[:, None] + k * steps for j, k in product((1, -1), repeat=2)]) / 2
        corners = self.model.scales((theta + moves).reshape(-1, theta.size)).reshape(4, theta.size, theta.size, -1)
        first, second = np.zeros((size, self.s.size)), np.zeros((size, size, self.s.size))
        first[own] = (corners[0] - corners[3]).diagonal().T / (2 * lengths[:, None])
        second[own, own] = (corners[0] - corners[1] - corners[2] + corners[3]) / np.outer(lengths, lengths)[..., None]
        return first, second

    @cached_property
    def _derivatives(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A leading d is a derivative by each parameter, along the first axis. w marks the log dispersion."""
        model, s, u, r, M, V, rho = self.model, self.s, self.u, self.r, self.M, self.inverse, self.rho
        T, (ds, dds), dw = model.columns, self._scale_derivatives(), 1.0 * (np.arange(self.x.size) >= model.theta.stop)
        rho_w = rho_ww = np.zeros_like(rho)
        if dw.any():
            ahead, behind = (model.derivatives(self.eta, self.x, h) for h in (DISPERSION_STEP, -DISPERSION_STEP))
            rho_w, rho_ww = (ahead - behind) / (2 * DISPERSION_STEP), (ahead - 2 * rho + behind) / DISPERSION_STEP**2

        # The joint density, at a mode that moves.
        direct, r_w = ds * u, T @ rho_w[1]
        direct[: model.outer, : model.outer] = np.eye(model.outer)
        pulls = ds * r + s * (direct @ M + np.outer(dw, r_w))
        dc = direct + s * (du := -pulls @ V)
        gradient = direct @ r + dw * rho_w[0].sum()
        hessian = direct @ M @ direct.T + _both(np.outer(direct @ r_w, dw)) + np.outer(dw, dw) * rho_ww[0].sum()
        hessian += dds @ (r * u) + pulls @ du.T

        # Half the log determinant of H, which the idle effects take no part in.
        own, deta = slice(model.outer, None), dc @ T
        A, Vs = T[own], (V * s)[own, own]
        leverages = np.einsum("ij,ij->j", s[own, None] * Vs @ A, A) / 2
        dW = deta * rho[3] + np.outer(dw, rho_w[2])
        dM, by_scale = np.array([A * each @ A.T for each in dW]), (V * M) @ s
        gradient += ds @ by_scale + dW @ leverages
        half = ds[:, own, None] * (M * s)[own, own] + dM * np.outer(s[own], s[own]) / 2
        VdH = V[own, own] @ (half + half.mT)
        hessian += dds @ by_scale + ds @ (V * M) @ ds.T + _both(ds[:, own] @ (dM * Vs).sum(axis=2).T)
        hessian -= np.tensordot(VdH, VdH.mT, ([1, 2], [1, 2])) / 2

        # The weights' second derivatives, where one solve stands for those of the mode.
        a = T @ (leverages * rho[3])
        adjoint = V @ (s * a)
        in_rows, rest = (s * adjoint) @ T, a - M @ (s * adjoint)
        hessian += deta * (leverages * rho[4] - in_rows * rho[3]) @ deta.T
        hessian += _both(np.outer(deta @ (leverages * rho_w[3] - in_rows * rho_w[2]), dw))
        hessian += np.outer(dw, dw) * (leverages @ rho_ww[2] - in_rows @ rho_ww[1])
        dr = dc @ M + np.outer(dw, r_w)
        hessian += dds @ (rest * u - adjoint * r) + _both(ds @ (rest * du - adjoint * dr).T)
        if not np.isfinite(hessian).all():
            raise np.linalg.LinAlgError
        return gradient, hessian, dc


def _both(matrix: np.ndarray) -> np.ndarray:
    return matrix + matrix.T
