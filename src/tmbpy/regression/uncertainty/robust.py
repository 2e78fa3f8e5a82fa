"""Errors that hold whatever the dependence within clusters, from the spread of the clusters' scores."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from tmbpy.errors import model_error
from tmbpy.objective.layout import listed
from tmbpy.regression.formula.values import Table, as_factor
from tmbpy.regression.model.coordinates import Coordinates
from tmbpy.regression.model.design import Design, Rows
from tmbpy.regression.structures.cells import Placement
from tmbpy.regression.uncertainty.effects import Effects, independent_sets, inner_hessian
from tmbpy.regression.uncertainty.fitted import Fitted, row_likelihood, without_effects
from tmbpy.regression.uncertainty.linear import LinearMixed, why_not_linear
from tmbpy.regression.uncertainty.wald import Wald

#: Of a difference, in standard errors.
STEP = 1e-3


class Clustered(Wald):
    """The sandwich times G / (G − 1), with G − 1 degrees of freedom, for G clusters."""

    def __init__(self, fit: Fitted, cluster: Any) -> None:
        clusters, (row_sets, effect_sets) = _read(fit.design, cluster), independent_sets(fit._coordinates)
        self._count = count = clusters.max() + 1
        owners = np.zeros(max(row_sets.max(), effect_sets.max(initial=0)) + 1, dtype=int)
        owners[row_sets] = clusters
        if (owners[row_sets] != clusters).any():
            groups = listed(list(dict.fromkeys(term.group for term in fit.design.terms)))
            raise model_error(
                ValueError,
                f"Clusters must be independent, but the random effects of {groups} join rows of different "
                "clusters. Each level of a random term must lie within one cluster.",
            )
        if fit.design.options.priors or fit.design.options.bias:
            raise model_error(
                ValueError, "cluster= is for a maximum of the likelihood, so not with priors= or bias="
            )
        if fit._coordinates.quadrature > 1:
            influences = _quadrature_influences(fit, clusters)
        elif why_not_linear(fit.design):
            influences = _likelihood_influences(fit, clusters, owners[effect_sets])
        else:
            influences = _least_squares_influences(fit, clusters)
        influences -= influences.mean(axis=0)
        note = f"Cluster-robust errors, from {count} clusters."
        super().__init__(influences.T @ influences * count / (count - 1), note)

    def df(self, L: np.ndarray) -> np.ndarray:
        return np.full(len(L), self._count - 1.0)


def _read(design: Design, cluster: Any) -> np.ndarray:
    """The cluster of each row of the fit, numbered from 0."""
    if isinstance(cluster, str):
        if cluster not in design.columns:
            raise model_error(
                KeyError,
                f"cluster names {cluster!r}, but a fit keeps only the columns that its formulas use. "
                f"Give the column itself, as in cluster=data[{cluster!r}].",
            )
        codes = as_factor(design.columns[cluster]).codes
    else:
        codes = as_factor(on_rows(design, cluster, "cluster")).codes
    if (codes < 0).any():
        raise model_error(ValueError, f"cluster is missing in row {design.rows.positions[codes.argmin()]}")
    if codes.min() == codes.max():
        raise model_error(ValueError, "cluster has only one level in the rows that are used")
    return np.unique(codes, return_inverse=True)[1]


def on_rows(design: Design, values: Any, what: str) -> Any:
    """A column for the rows of the fit, from one for those or for all rows of its data."""
    used = design.rows.positions
    total = used.size + design.missing_rows + design.weightless_rows
    if np.shape(values) not in ((used.size,), (total,)):
        lengths = " or ".join(map(str, dict.fromkeys([total, used.size])))
        raise model_error(ValueError, f"{what} has shape {np.shape(values)}, but needs {lengths} values")
    table, rows = Table({what: values}), np.arange(used.size) if len(values) == used.size else used
    if table.index is not None and table.index.is_unique and design.index.isin(table.index).all():
        rows = table.index.get_indexer(design.index)
    return table.read(values, what)[rows]


def _least_squares_influences(fit: Fitted, clusters: np.ndarray) -> np.ndarray:
    """What each cluster adds to the coefficients, for known variances (Liang and Zeger, 1986)."""
    model, coordinates = LinearMixed(fit), fit._coordinates
    mean = without_effects(coordinates).predictors()["cond"]
    sums = sparse.csr_array((fit.design.response.y - mean, (clusters, np.arange(clusters.size))))
    return sums @ model.weighted_X @ model.covariance @ model.basis.T


def _quadrature_influences(fit: Fitted, clusters: np.ndarray) -> np.ndarray:
    """The same from the gradient of each cluster's own model."""
    here, roots, order = fit._coordinates, fit._spread.roots, np.argsort(clusters, kind="stable")
    gradients = []
    for rows in np.split(order, np.cumsum(np.bincount(clusters))[:-1]):
        gradients.append((obj := _of_rows(here, rows).objective()).gr(obj.par))
    columns = ({name: root[:, k] for name, root in roots.items()} for k in range(roots["beta"].shape[1]))
    scores = np.array([obj.fixed.vector(each, obj.par, "parameters") for each in columns]) @ np.transpose(
        gradients
    )
    return np.transpose(here.bases["cond"] @ roots["beta"] @ scores)


def _of_rows(here: Coordinates, rows: np.ndarray) -> Coordinates:
    """The model of some rows, with only the random effects that they have."""
    design, terms, placements, u = here.design, [], {}, []
    for k, (term, _, own) in enumerate(design.rows.slots):
        cells, values = design.rows.placements[k]
        kept, codes = np.unique(cells[rows], return_inverse=True)
        terms.append(replace(term, cells=term.cells.iloc[kept].reset_index(drop=True)))
        placements[k] = Placement(codes, values[rows])
        u.append(here.parameters["u"][own].reshape(-1, term.width)[kept].ravel())
    X, offsets = (
        {part: each if design.is_constant(part) else each[rows] for part, each in by_part.items()}
        for by_part in (design.rows.X, design.rows.offsets)
    )
    part = Rows(design.rows.positions[rows], X, offsets, terms, placements)
    return replace(
        here.at({"u": np.concatenate(u)}), design=replace(design, rows=part, response=design.response[rows])
    )


def _likelihood_influences(fit: Fitted, row_clusters: np.ndarray, effect_clusters: np.ndarray) -> np.ndarray:
    """The same from differences of each cluster's share of the Laplace approximation."""
    from scipy.sparse.linalg import splu

    if fit.reml:
        raise model_error(
            ValueError, f"With reml, cluster= needs a linear model, but {why_not_linear(fit.design)}"
        )
    coordinates, design, roots, count = (
        fit._coordinates,
        fit.design,
        fit._spread.roots,
        row_clusters.max() + 1,
    )
    obj, effects = coordinates.objective() if design.terms else None, Effects(coordinates)

    def log_pivots(matrix: Any) -> np.ndarray:
        factor = splu(matrix, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        return np.log(factor.U.diagonal())[factor.perm_c]

    def shares(k: int, step: float) -> np.ndarray:
        moved = {name: coordinates.parameters[name] + step * root[:, k] for name, root in roots.items()}
        here, total = coordinates.at(moved), np.zeros(count)
        if obj:
            point = obj.defined_point(obj.fixed.vector(moved, obj.par, "parameters"))
            Q, H = (
                effects.precision(moved["theta"]),
                inner_hessian(obj, point),
            )
            own = log_pivots(Q) - log_pivots(H) - point.mode * (Q @ point.mode)
            here, total = here.at({"u": point.mode}), np.bincount(effect_clusters, own / 2, count)
        return total + np.bincount(row_clusters, row_likelihood(here).values(here.predictors()), count)

    scores = [(shares(k, STEP) - shares(k, -STEP)) / (2 * STEP) for k in range(roots["beta"].shape[1])]
    return np.transpose(coordinates.bases["cond"] @ roots["beta"] @ scores)
