"""Puts the user's `start` and `map`, which speak of glmmTMB's parameters, into the coordinates of a fit."""

from dataclasses import replace

import numpy as np

from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.design import PARAMETERS
from tmbpy.regression.structures.term import RandomTerm


def constrained(coordinates: Coordinates) -> Coordinates:
    """A fixed entry that has no start is 0, as in glmmTMB. A shape keeps its family's default."""
    design, options = coordinates.design, coordinates.design.options
    origins, bases, parameters = (
        dict(coordinates.origins),
        dict(coordinates.bases),
        dict(coordinates.parameters),
    )
    for part in design.parts:
        origins[part] = options.start.get(name := PARAMETERS[part], origins[part])
        if name in options.codes:
            # The design stays orthonormal, and the start moves to the nearest predictor that is allowed.
            ties = options.ties(name, origins[part].size)
            fixed = np.where(options.codes[name] < 0, options.start.get(name, 0), 0)
            axes, lengths = np.linalg.qr(np.linalg.solve(bases[part], ties))
            nearest = axes.T @ np.linalg.solve(bases[part], origins[part] - fixed)
            bases[part] = ties @ np.linalg.inv(lengths)
            origins[part], parameters[name] = fixed + bases[part] @ nearest, 0 * nearest

    theta, terms = parameters["theta"].copy(), []
    codes = options.codes.get("theta", np.arange(theta.size))
    is_bound = (codes < 0) | (np.bincount(codes + 1)[codes + 1] > 1)
    for term, own, _ in design.rows.slots:
        given = options.start["theta"][own] if "theta" in options.start else None
        if is_bound[own].any():
            logarithmic, usual = _logarithmic(term, coordinates.parameters["theta"][own])
            term, theta[own] = logarithmic, np.where(codes[own] < 0, 0, usual) if given is None else given
        elif given is not None:
            theta[own] = _nearest(term, given)
        terms.append(term)
    changed = parameters | {"theta": theta}
    return replace(
        coordinates, design=design.with_terms(terms), parameters=changed, origins=origins, bases=bases
    )


def _logarithmic(term: RandomTerm, own: np.ndarray) -> tuple[RandomTerm, np.ndarray]:
    own = own.copy()
    return term.logarithmic(own, np.zeros((len(term.cells), term.width)), ()), own


def _nearest(term: RandomTerm, wanted: np.ndarray) -> np.ndarray:
    """The term's own parameters for these of glmmTMB's."""
    from scipy.optimize import least_squares

    return np.asarray(least_squares(lambda own: _logarithmic(term, own)[1] - wanted, term.start).x)
