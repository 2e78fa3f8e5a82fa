"""One draw of the random effects from their distribution given the data.

Residuals at the modes are too small, and those of the marginal distribution depend on each other. Given one
such draw they are independent, with their nominal distribution (Waagepetersen, 2006).
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.uncertainty.effects import Effects
from tmbpy.regression.uncertainty.fitted import of_smooths, row_likelihood
from tmbpy.regression.uncertainty.linear import why_not_linear

#: Of Metropolis's method, over all effects. They are fewer where each takes many passes over the rows.
MOST_SWEEPS, LEAST_SWEEPS, PASSES = 24, 3, 200
#: The best step of a random walk on a normal, in its deviations.
STRIDE = 2.4
IMPOSSIBLE = -1e100


def with_drawn_effects(coordinates: Coordinates, rng: np.random.Generator) -> Coordinates:
    if not coordinates.design.terms:
        return coordinates
    obj = replace(coordinates, reml=False, quadrature=1).objective()
    workspace = obj.evaluator.at(point := obj.defined_point(obj.par))
    drawn = coordinates.at({"u": point.mode + workspace.solve_root(rng.standard_normal(point.mode.size))})
    if not why_not_linear(coordinates.design) or of_smooths(coordinates.design).all():
        return drawn
    return _corrected(drawn, workspace.curvatures() ** -0.5, rng)


def _corrected(start: Coordinates, deviations: np.ndarray, rng: np.random.Generator) -> Coordinates:
    """The normal approximation misses the skew of a small group's effects. Metropolis's steps restore it."""
    effects, theta, u = Effects(start), start.parameters["theta"], start.parameters["u"].copy()
    Q, root, likelihood = (
        sparse.csr_array(effects.precision(theta)),
        effects.root(theta),
        row_likelihood(start),
    )
    moves = {part: Z @ root for part, Z in start.design.rows.Z.items()}
    reached = sparse.csr_array(1.0 * (sum(map(abs, moves.values())) != 0)).T.tocsr()

    def densities(eta: dict[str, np.ndarray]) -> np.ndarray:
        return np.nan_to_num(likelihood.values(eta), nan=IMPOSSIBLE, neginf=IMPOSSIBLE)

    slots = start.design.rows.slots
    ranks = np.concatenate(
        [own.start + np.arange(own.stop - own.start) % term.width for term, _, own in slots]
    )
    # A smooth's effects each reach all rows, and so are as good as normal.
    is_wanted = ~of_smooths(start.design)
    own = sparse.diags_array(1.0 * is_wanted) @ reached
    classes = _unconnected(own @ own.T + abs(Q), (ranks + rng.random(u.size) + 1) * is_wanted)
    values, diagonal = densities(eta := start.predictors()), Q.diagonal()
    for _ in range(np.clip(PASSES // len(classes), LEAST_SWEEPS, MOST_SWEEPS)):
        for is_moved in classes:
            step = is_moved * STRIDE * deviations * rng.standard_normal(u.size)
            changes = {part: each @ step for part, each in moves.items()}
            proposed = densities(eta | {part: eta[part] + each for part, each in changes.items()})
            gains = reached @ (proposed - values) - step * (Q @ u + diagonal * step / 2)
            is_taken = is_moved & (gains > -rng.exponential(size=u.size))
            is_changed, u = is_taken @ reached > 0, u + is_taken * step
            eta |= {part: eta[part] + is_changed * each for part, each in changes.items()}
            values = np.where(is_changed, proposed, values)
    return start.at({"u": u})


def _unconnected(graph: sparse.csr_array, ranks: np.ndarray) -> list[np.ndarray]:
    """Masks of effects that share no row or density. Each has those left that outrank their neighbours.

    Those of rank 0 are in none, and neither are the rest of a large dense term.
    """
    graph, left, classes = sparse.csr_array(graph), ranks.copy(), list[np.ndarray]()
    while left.any() and len(classes) < PASSES:
        classes.append((left > 0) & (left == np.maximum.reduceat(left[graph.indices], graph.indptr[:-1])))
        left[classes[-1]] = 0
    return classes
