"""The rules of adaptive quadrature, and the models that it cannot serve."""

from functools import cache

import numpy as np

from tmbpy import _core
from tmbpy.objective.layout import Layout

#: Beyond the first the weights of a rule underflow. Each point of a grid is one pass over the model.
MOST_NODES, MOST_POINTS = 200, 200_000


def node_count(quadrature: object) -> int:
    if isinstance(quadrature, bool) or not isinstance(quadrature, int | np.integer):
        raise TypeError(f"quadrature takes a whole number of nodes, not {quadrature!r}")
    if not 1 <= quadrature <= MOST_NODES:
        raise ValueError(f"quadrature takes from 1 to {MOST_NODES} nodes, not {quadrature}")
    return int(quadrature)


@cache
def gauss_hermite(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The nodes z for the standard normal, and the logs of their weights plus z²/2."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(count)
    return nodes, np.log(weights / weights.sum()) + nodes**2 / 2


def most_nodes(depth: int, points: float = MOST_POINTS) -> int:
    """The most that keep the grid of a cluster within so many points."""
    return min(int((points + 0.5) ** (1 / depth)), MOST_NODES)


def obstacle(plan: _core.Plan, effects: Layout, nodes: int) -> str | None:
    """Why a plan with these random effects cannot be integrated by quadrature, if it cannot."""
    if plan.branches_on_effects:
        return (
            "The model branches on a random effect, so one recording does not hold at all the nodes of a "
            "quadrature. Write the branch with CppAD::CondExpLt or np.where."
        )
    depth, tied = plan.clusters
    if not depth:
        return (
            f"Quadrature needs random effects that fall into small clusters, which may be nested. But "
            f"{effects.labels[tied]} is tied to {_core.deepest_cluster} or more others that cannot be taken "
            "apart, as in a series, a field or crossed effects."
        )
    if nodes > most_nodes(depth):
        return (
            f"The largest cluster has {depth} dimensions, so {nodes} nodes need {nodes**depth:,} points. "
            f"The limit is {MOST_POINTS:,}, which allows quadrature={most_nodes(depth)}."
        )
    return None
