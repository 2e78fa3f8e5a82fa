"""The Laplace approximation of a model with only smooths, and its exact Hessian, by dense algebra.

The predictor is T c, where T holds all columns and c = β + s u. Under `reml` the coefficients are among the
effects u, with a deviation s of 1 and no prior. Otherwise they have idle effects, whose deviation is 0.
"""

from contextlib import suppress
from functools import cached_property
from itertools import product

import numpy as np

from tmbpy.regression.fitting.rowwise import row_derivatives
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.structures.smooth import deviations

#: The steps of differences: by the log dispersion, and by a smooth's deviation as a share of it.
DISPERSION_STEP, SHARE_STEP = 1e-3, 1e-4
MODE_FOUND = 1e-5  # the last step of the effects, in standard errors
MOST_STEPS, MOST_HALVINGS = 40, 10
LONGEST = 0.7  # step of the log dispersion
#: The gain in log-likelihood that shows another maximum, and a row's share of what is only rounding.
HIGHER, ROUNDING = 1e-3, 1e-10


class Predictor:
    """Its parameters are the coefficients unless `reml`, the smooths' `theta`, and any log dispersion."""

    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates, design, rows = coordinates, coordinates.design, coordinates.design.rows
        X, self.unit = rows.X["cond"] @ coordinates.bases["cond"], design.terms[0].unit
        self.columns = np.concatenate(
            [X.T, *(each.values.T * self.unit for each in rows.placements.values())]
        )
        self.offset = rows.offsets["cond"] + rows.X["cond"] @ coordinates.origins["cond"]
        self.rows = row_derivatives(design, self.unit)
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
        origins, bases = self.coordinates.origins, self.coordinates.bases
        return self.rows(
            eta, origins["disp"][0] + bases["disp"][0, 0] * (x[-1] + shift) if "disp" in origins else None
        )


class Point:
    """The negative log-likelihood at x. The search for the effects starts from `u`.

    ρ holds the rows' derivatives, r = Tᵀρ′, M = Tᵀρ″T, and H = s M s + prior is the effects' Hessian.
    """

    def __init__(self, model: Predictor, x: np.ndarray, u: np.ndarray) -> None:
        self.model, self.x, T, prior = model, x, model.columns, model.prior
        self.s = s = model.scales(x[None, model.theta])[0]
        fixed, least, step = np.r_[x[: model.outer], np.zeros(s.size - model.outer)], np.inf, 0 * u
        for _ in range(MOST_STEPS):
            self.u, self.c = u, fixed + s * u
            self.eta = model.offset + self.c @ T
            self.rho = model.derivatives(self.eta, x)
            self.rounding = ROUNDING * (1 + self.eta.size)
            if not (joint := self.rho[0].sum() + prior @ u**2 / 2) < least + self.rounding:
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

    def descended(self, step: np.ndarray) -> "Point":
        own, rest = self.model.theta, slice(self.model.theta.stop, None)
        for _ in range(MOST_HALVINGS):
            # The likelihood is even in a deviation, so a step far through 0 would only come back.
            x, theta = self.x + step, self.x[own]
            x[own] = np.where(
                x[own] * theta < -(theta**2) / 2,
                theta / 10,
                x[own].clip(-1 - 2 * abs(theta), 1 + 2 * abs(theta)),
            )
            x[rest] = self.x[rest] + step[rest].clip(-LONGEST, LONGEST)
            # The curves themselves change less than their standardised effects.
            c, s = self.c + (x - self.x) @ self.c_slopes, self.model.scales(x[None, own])[0]
            u = np.where(np.abs(s) > np.abs(self.s) / 3, c / s, 0 * s)
            with suppress(np.linalg.LinAlgError):
                if (point := Point(self.model, x, u)).value < self.value + self.rounding:
                    return point
            step = step / 2
        raise np.linalg.LinAlgError

    def rival(self, others: np.ndarray) -> "Point | None":
        """A higher point at one of these other `theta`, if parabolas for the rows' densities show one."""
        model, trials = self.model, np.vstack([self.x[self.model.theta], others])
        s, first = model.scales(trials), model.outer
        s[:, :first], prior = 1, np.diag(np.r_[np.zeros(model.count), model.prior[model.count :]])
        # Coefficients that are not integrated out go last, so that their pivots can be left out.
        order, pulls = np.roll(np.arange(len(prior)), -first), self.M @ self.c - self.r
        bordered = np.zeros((len(s), len(prior) + 1, len(prior) + 1))
        bordered[:, :-1, :-1] = (
            self.M[order][:, order] * s[:, order, None] * s[:, None, order] + prior[order][:, order]
        )
        bordered[:, -1, :-1], bordered[:, -1, -1] = (s * pulls)[:, order], np.finfo(float).max
        factors = np.linalg.cholesky(bordered)  # whose last row holds the whitened pulls
        losses = np.log(factors.diagonal(0, 1, 2)[:, : len(prior) - first]).sum(axis=1)
        squares, design = np.square(factors[:, -1, :-1]).sum(axis=1), model.coordinates.design
        rises, shrinkage = squares[0] - squares, np.ones(len(s))
        if design.has_gaussian_residual:  # all deviations then follow the sum of squares
            count = design.response.weights.sum() - (model.count - first)
            shrinkage = np.sqrt(1 + rises / count)
            rises = 2 * count * np.log(shrinkage)
        losses += rises / 2
        if losses[best := int(np.argmin(losses))] > losses[0] - HIGHER:
            return None
        u = np.linalg.solve(self.M * np.outer(s[best], s[best]) + prior, s[best] * pulls)
        x = np.r_[
            u[:first], trials[best] * shrinkage[best], self.x[model.theta.stop :] + np.log(shrinkage[best])
        ]
        point = Point(model, x, np.r_[np.zeros(first), u[first:] / shrinkage[best]])
        return point if point.value < self.value - HIGHER else None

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
        corners = self.model.scales((theta + moves).reshape(-1, theta.size)).reshape(
            4, theta.size, theta.size, -1
        )
        first, second = np.zeros((size, self.s.size)), np.zeros((size, size, self.s.size))
        first[own] = (corners[0] - corners[3]).diagonal().T / (2 * lengths[:, None])
        second[own, own] = (corners[0] - corners[1] - corners[2] + corners[3]) / np.outer(lengths, lengths)[
            ..., None
        ]
        return first, second

    @cached_property
    def _derivatives(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A leading d is a derivative by each parameter, along the first axis. w marks the log dispersion."""
        model, s, u, r, M, V, rho = self.model, self.s, self.u, self.r, self.M, self.inverse, self.rho
        T, (ds, dds), dw = (
            model.columns,
            self._scale_derivatives(),
            1.0 * (np.arange(self.x.size) >= model.theta.stop),
        )
        rho_w = rho_ww = np.zeros_like(rho)
        if dw.any():
            ahead, behind = (
                model.derivatives(self.eta, self.x, h) for h in (DISPERSION_STEP, -DISPERSION_STEP)
            )
            rho_w, rho_ww = (
                (ahead - behind) / (2 * DISPERSION_STEP),
                (ahead - 2 * rho + behind) / DISPERSION_STEP**2,
            )

        # The joint density, at a mode that moves.
        direct, r_w = ds * u, T @ rho_w[1]
        direct[: model.outer, : model.outer] = np.eye(model.outer)
        pulls = ds * r + s * (direct @ M + np.outer(dw, r_w))
        dc = direct + s * (du := -pulls @ V)
        gradient = direct @ r + dw * rho_w[0].sum()
        hessian = (
            direct @ M @ direct.T + _both(np.outer(direct @ r_w, dw)) + np.outer(dw, dw) * rho_ww[0].sum()
        )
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
