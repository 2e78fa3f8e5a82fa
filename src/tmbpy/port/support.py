"""Functions of TMB that the language lacks or defines otherwise. A port gets the text of those it needs."""

# mypy: disable-error-code=no-untyped-def

import numpy as np
from scipy import interpolate, optimize, sparse

import tmbpy as tmb


def dbinom_robust(k, size, logit_p, log=False):
    """As in TMB, which leaves out the binomial coefficient where the size is at most 1."""
    surplus = np.where(size > 1, 0, tmb.lchoose(size, k))
    density = tmb.dbinom_robust(k, size, logit_p, log=True) - surplus
    return density if log else np.exp(density)


def dmultinom(x, p, log=False):
    """As in TMB, which does not scale `p` to a sum of 1."""
    terms = np.where(x == 0, 0, x * np.log(p)) - tmb.lfactorial(x)
    density = tmb.lfactorial(x.sum()) + terms.sum()
    return density if log else np.exp(density)


def split(x, group):
    """The elements of `x` in each group."""
    return np.split(x[np.argsort(group, kind="stable")], np.cumsum(np.bincount(group))[:-1])


def single(x):
    """The nearest number of C++'s type `float`."""
    unit = 2.0 ** max(np.floor(np.log2(abs(x))) - 23, -149) if x != 0 and np.isfinite(x) else 1.0
    return np.round(x / unit) * unit


def rounded(x):
    """As in C, which rounds halves away from zero."""
    return np.trunc(x + np.copysign(0.5 - 2.0**-54, x))


def either(condition, first, second):
    """One of two arrays, by a condition on parameters."""
    if first.shape != second.shape:
        raise ValueError(f"a parameter chooses between the shapes {first.shape} and {second.shape}")
    return np.where(condition, first, second)


def resized(x, *shape):
    """A copy of another shape, in which new elements are zero."""
    result = np.zeros(shape, x.dtype)
    common = tuple(slice(min(old, new)) for old, new in zip(x.shape, shape, strict=True))
    result[common] = x[common]
    return result


def tiled(blocks, width):
    """The matrix that has these blocks from left to right, and then from top to bottom."""
    rows = [[]]
    for block in blocks:
        if np.sum([part.shape[1] for part in rows[-1]]) == width:
            rows.append([])
        rows[-1].append(block)
    return np.block(rows)


def position(x, value):
    """That of the first element with this value, or else the length."""
    return int(np.argmax(np.append(np.asarray(x) == value, True)))


def list_items(x):
    """The items of an R list, whether or not they have names."""
    return list(x.values()) if isinstance(x, dict) else x if isinstance(x, list) else np.ravel(x, "F")


def symmetric(lower):
    """The symmetric matrix with this lower triangle."""
    return np.tril(lower) + np.tril(lower, -1).T


def sparse_symmetric(lower):
    """The symmetric sparse matrix with this lower triangle."""
    return sparse.csc_array(sparse.tril(lower) + sparse.tril(lower, -1).T)


def ldlt(A):
    """The unit triangle and the diagonal of Eigen's LDLT, which takes the largest diagonal elements first."""
    order = np.arange(len(A))
    L, D = np.eye(len(A)), np.zeros(len(A))
    for k in order:
        largest = k + np.argmax(np.abs(A.diagonal()[k:]))
        exchange = 1.0 * (
            order == np.where(order == k, largest, np.where(order == largest, k, order))[:, None]
        )
        A = exchange @ A @ exchange
    for k in order:
        D[k] = A[k, k]
        L[k + 1 :, k] = A[k + 1 :, k] / D[k]
        A = A - D[k] * np.outer(L[:, k], L[:, k])
    return L, D


def least_squares(A, b):
    """For a matrix whose columns are independent."""
    Q, R = np.linalg.qr(A)
    return np.linalg.solve(R, Q.T @ b)


def eigenvectors(A):
    """Those of a symmetric matrix. The sign of each may differ from Eigen's."""
    return np.linalg.eigh(A)[1]


def sparse_lu(A):
    """The LU factorisation of a sparse matrix as it is now."""
    return sparse.linalg.splu(sparse.csc_array(A.copy()))


def sparse_logdet(Q):
    """The log determinant of a positive definite sparse matrix."""
    size = Q.shape[0]
    return 2 * tmb.dgmrf(np.zeros(size), Q=Q, log=True) + size * np.log(2 * np.pi)


def sparse_cholesky(Q):
    """Eigen's factor. It keeps the order of the rows where the matrix is full, or is diagonal."""
    size = Q.shape[0]
    if len(Q.todok()) not in (size, size**2):
        raise ValueError(
            "Eigen factorises this matrix with its rows in another order, which a port cannot know"
        )
    return sparse.csc_array(np.linalg.cholesky(Q.toarray()))


def stored_rows(A, column):
    """The rows in which a column of a sparse matrix has entries."""
    return [row for (row, _), _ in A[:, column : column + 1].todok().items()]


def from_triplets(triplets, shape):
    """The sparse matrix of a list of (row, column, value), in which repeated entries add up."""
    rows, columns = [np.array([triplet[k] for triplet in triplets], dtype=int) for k in (0, 1)]
    return sparse.csc_array((np.array([value for _, _, value in triplets]), (rows, columns)), shape=shape)


def atomic(forward, reverse):
    """A function that runs as plain Python, and whose derivative comes from TMB's reverse code."""

    def derivative(x):
        y = forward(x)
        return np.array([reverse(x, y, weights) for weights in np.eye(len(y))])

    return tmb.external(derivative)(forward)


def romberg(f, a, b, n=7, p=2):
    """The trapezoid rule on 2**(n - 1) + 1 points, improved by p steps of Richardson's extrapolation."""
    points = np.linspace(a, b, 2 ** (n - 1) + 1)
    values = np.array([f(x) for x in points])
    estimates = np.array([np.trapezoid(values[:: 2**k], points[:: 2**k]) for k in range(p, -1, -1)])
    for k in range(1, p + 1):
        estimates = estimates[1:] + np.diff(estimates) / (4**k - 1)
    return estimates[0]


def romberg_box(f, a, b, n=7, p=2, outer=()):
    """The same along each axis, for a function of a vector."""
    if len(outer) == len(a):
        return f(np.array(outer))
    return romberg(lambda x: romberg_box(f, a, b, n, p, (*outer, x)), a[len(outer)], b[len(outer)], n, p)


def laplace(f, start):
    """Laplace's approximation of -log of the integral of exp(-f), and the minimum of f."""
    mode = optimize.minimize(f, start).x
    return f(mode) + np.linalg.slogdet(tmb.hessian(f, mode) / (2 * np.pi))[1] / 2, mode


def splinefun(x, y, method=3):
    """R's spline: 1 is periodic, 2 is natural, and the ends of 3 follow cubics through four points."""
    if method == 1:
        return interpolate.CubicSpline(x, y, bc_type="periodic")
    x = x.copy()
    h = np.diff(x)
    bends = np.diff(np.diff(y) / h)
    system = np.diag(2 * (np.append(h, 0) + np.append(0, h))) + np.diag(h, 1) + np.diag(h, -1)
    right = np.concatenate([[0], 6 * bends, [0]])
    is_natural = method == 2 or len(x) == 2
    system[0, :2] = system[-1, :-3:-1] = [1, 0 if is_natural else -1]
    if not is_natural and len(x) > 3:
        third = 6 * np.diff(bends / (x[2:] - x[:-2])) / (x[3:] - x[:-3])
        right[0], right[-1] = -h[0] * third[0], h[-1] * third[-1]
    M = np.linalg.solve(system, right)  # the second derivatives
    slopes = np.diff(y) / h - h * (2 * M[:-1] + M[1:]) / 6
    curve = interpolate.PPoly(np.array([np.diff(M) / (6 * h), M[:-1] / 2, slopes, y[:-1]]), x)

    def continued_straight(at):
        inside = np.clip(at, x[0], x[-1])
        return curve(inside) + curve(inside, 1) * (at - inside)

    return continued_straight if method == 2 else curve


def interpol2D(heights, x_range, y_range, radius=2):
    """The mean of the heights within a radius of a point, weighted by a bell. Missing ones are left out."""

    def window(at, ends, count):
        place, reach = (at - ends[0]) / (ends[1] - ends[0]) * (count - 1), int(np.ceil(radius))
        width = min(2 * reach, count)
        lines = int(np.clip(np.floor(place) + 1 - reach, 0, count - width)) + np.arange(width)
        return lines, ((lines - place) / radius) ** 2, (place < 0) | (place > count - 1 + 1e-9)

    def height(x, y):
        rows, down, is_x_outside = window(x, x_range, heights.shape[0])
        columns, across, is_y_outside = window(y, y_range, heights.shape[1])
        near, square, cosine = heights[rows[:, None], columns], down[:, None] + across, 1.0
        for k in range(32, 0, -2):  # cos(pi * distance), which is smooth in the square of the distance
            cosine = 1 - cosine * np.pi**2 * square / (k * (k - 1))
        weights = np.where((square < 1) & (near == near), np.sin((1 + cosine) * np.pi / 4) ** 2, 0)
        mean = (weights * np.where(near == near, near, 0)).sum() / weights.sum()
        return np.where(is_x_outside | is_y_outside, np.nan, mean)[()]

    return height


def expm_series(A, terms):
    """The function that gives x @ expm(A), by that many terms of the Taylor series."""

    def applied(x):
        total = x.copy()
        for k in range(1, int(terms)):
            x = A.T @ x / k
            total += x
        return total

    return applied


def expm_generator(Q, normalize=False):
    """The function that gives x @ expm(Q)."""

    def applied(x):
        x = sparse.linalg.expm_multiply(Q.T, x)
        return x / x.sum() if normalize else x

    return applied


def Q_spde(spde, kappa):
    """The precision of a Matérn field on a mesh."""
    M0, M1, M2 = [sparse.csc_array(spde[name]) for name in ("M0", "M1", "M2")]
    return kappa**4 * M0 + 2 * kappa**2 * M1 + M2


def Q_spde_aniso(spde, kappa, H):
    """The precision of a Matérn field on a mesh, with the anisotropy `H`."""
    corners, area = tmb.as_matrix(spde["TV"], int), tmb.as_vector(spde["Tri_Area"])
    edges = np.stack([tmb.as_matrix(spde[name]) for name in ("E0", "E1", "E2")], axis=1)
    G0, G0_inv = sparse.csc_array(spde["G0"]), sparse.csc_array(spde["G0_inv"])
    pairs = np.repeat(corners, 3, axis=1).ravel(), np.tile(corners, (1, 3)).ravel()

    def stiffness(a, b):
        entries = edges[:, :, None, a] * edges[:, None, :, b] / (4 * area[:, None, None])
        return sparse.csc_array((entries.ravel(), pairs), shape=G0.shape)

    G1 = H[1, 1] * stiffness(0, 0) - H[0, 1] * stiffness(0, 1)
    G1 = G1 - H[1, 0] * stiffness(1, 0) + H[0, 0] * stiffness(1, 1)
    return kappa**4 * G0 + 2 * kappa**2 * G1 + G1 @ G0_inv @ G1
