"""Distances between points."""

from typing import Any

import numpy as np

from tmbpy.compiler.dsl.table import provides


def lengths(differences: Any, metric: Any) -> Any:
    if metric == "cityblock":
        return np.abs(differences).sum(-1)
    if metric not in ("euclidean", "sqeuclidean"):
        raise ValueError("in a model, the metrics are 'euclidean', 'sqeuclidean' and 'cityblock'")
    squares = np.square(differences).sum(-1)
    return squares if metric == "sqeuclidean" else np.sqrt(squares)


def points(X: Any) -> Any:
    if np.ndim(X) != 2:
        raise ValueError("points must be the rows of a matrix")
    return np.asarray(X, float)


@provides("scipy.spatial.distance.cdist")
def cdist(XA: Any, XB: Any, metric: Any = "euclidean") -> Any:
    if points(XA).shape[1] != points(XB).shape[1]:
        raise ValueError("the two sets of points differ in their number of columns")
    return lengths(points(XA)[:, None] - points(XB), metric)


@provides("scipy.spatial.distance_matrix")
def distance_matrix(x: Any, y: Any) -> Any:
    return cdist(x, y)


@provides("scipy.spatial.distance.pdist")
def pdist(X: Any, metric: Any = "euclidean") -> Any:
    i, j = np.triu_indices(len(X), 1)
    return lengths(points(X)[i] - points(X)[j], metric)


@provides("scipy.spatial.distance.squareform")
def squareform(X: Any) -> Any:
    X = np.asarray(X)
    if X.ndim == 2 and X.shape[0] == X.shape[1]:
        return X[np.triu_indices(len(X), 1)]
    n = round((1 + np.sqrt(1 + 8 * X.size)) / 2)
    if X.shape != (n * (n - 1) // 2,):
        raise ValueError("squareform needs a square matrix, or one distance for each pair of points")
    i, j = np.triu_indices(n, 1)
    matrix = np.zeros((n, n), X.dtype)
    matrix[i, j] = matrix[j, i] = X
    return matrix
