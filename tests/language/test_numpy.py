"""Arrays in compiled models give what NumPy gives."""

# ruff: noqa: E501

import numpy as np
import pytest
from scipy.linalg import cho_factor, cho_solve
from snippets import Snippets, blocks, lines

import tmbpy as tmb

OPERATORS = lines("""
    v + p, v - p, v * s, p / v, v ** p, p ** 2, 2 ** p, -p, +p, abs(p)
    i + 1, i * i, i / 2, i // 2, (i - 3) // 2, (i - 3) % 3, i ** 2, i ** 0.5, -i, ~i, i << 1, i >> 1, i & 3, i | 8, i ^ 1
    p // v, p % v, m // 0.3, m % -0.3, i // 0, i % 0, v / 0, gaps // 2, gaps % 2
    b + b, b * b, b & ~b, b | ~b, b ^ True, b + 1, b * 2.5, b / 2, b ** 2, b[0] + b[0], 1 - b
    p < v, p <= 0, p > s, p >= p, p == p, p != 0, gaps > 0, gaps != gaps
    (p > 0) & (v > 1), (p > 0) | (v > 1), ~(p > 0), (p > 0) ^ b, (p > 0) * p, (p > 0).sum(), (p > 0) + 1
    m + v[:4], m * v[:3, None], t - m, t[:, :1] * m[:, :1], v + [1, 2, 3, 4, 5], (1, 2, 3) * P, v[0] + [1, 2]
    m @ m.T, P @ p[:3], p[:3] @ P, p @ v, t @ m.T, p[:3] @ t, t @ v[:4], i @ i, b @ b, [1, 2, 3] @ P
    np.add(1, 2), np.subtract(p, 1), np.multiply(i, 2), np.divide(1, 0), np.power(v, s), np.mod(i, 2), np.fmod(p, v)
    np.negative(p), np.reciprocal(v), np.invert(b), np.float_power(i, 2), np.divmod(v, 0.3), np.true_divide(i, 2)
    np.less(p, 0), np.equal(i, 2), np.logical_and(p, b), np.logical_or(i, b), np.logical_xor(i, b), np.logical_not(i)
    2 in i, 7 in i, 7 not in i, np.zeros(0) + 1, np.zeros((0, 3)) @ P, np.zeros((3, 0)) @ np.zeros(0)
    np.zeros((0, 3))[:, 1], np.zeros((0, 3))[:, 1:], np.zeros((3, 0))[2], np.hstack([np.zeros((0, 2)), np.zeros((0, 1))])
""")

INDEXING = lines("""
    p[0], p[-1], p[-n], p[-n - 1], m[1, 2], m[-1, -2], m[1][2], t[1], t[1, 2], p[i[0]], m[(1, 2)], p[np.array(1)]
    p[1:], p[:-1], p[::2], p[::-1], p[3:0:-2], p[-2:], p[10:], p[-10:2], p[4:1], p[n - 5 :], p[slice(1, None)]
    m[:, 0], m[1:, ::2], t[..., 0], t[0, ..., 1:], p[:, None], p[np.newaxis], m[None, :, None], m[...], m[()]
    p[i], p[[0, -1]], p[[[0, 1], [2, 3]]], p[[]], p[range(3)], m[[0, 2]], m[:, [3, 0]], m[[0, 1], [2, 3]]
    t[[0, 1], :, [1, 2]], t[:, [0, 1], [1, 2]], t[0, :, [1, 2]], t[:, 1, [1, 2]], t[..., [0]], t[[[0], [1]], [0, 2]]
    t[[0], None, [1]], t[:, [0], ..., [1]], m[np.ix_([0, 2], [1, 3])], m[np.ix_(b[:3], [1])], p[np.array([0, -1])]
    p[b], p[~b], p[v > 1], m[m > 0], m[b[:3]], m[:, b[:4]], t[:, m > 0], t[1, b[:3], 1:], p[[True] * 5], p[True]
    p[np.where(b)], m[np.nonzero(m > 0)], np.flatnonzero(b), np.argwhere(m > 0), b.nonzero(), s[None], s[()]
    np.take(p, i), p.take(-1), np.take(m, [0, 1], axis=1), np.take_along_axis(m, np.argsort(m), 1)
""")

SHAPES = lines("""
    t.shape, t.ndim, t.size, len(t), np.shape(s), np.ndim([[1]]), np.size(m), np.size(m, -1), s.shape, m.T, t.T, p.T
    m.reshape(4, 3), m.reshape((2, -1)), m.T.reshape(-1), np.reshape(m, (2, 6), order="F"), t[:, ::2].reshape(4, 4)
    m.ravel(), m.T.ravel(), m.ravel("F"), m.flatten(order="F"), np.ravel(s), t.transpose(1, 0, 2), np.transpose(t, (2, 0, 1))
    v.astype(int), i.astype(float), i.astype(bool), b.astype(np.int64), (p > 0).astype(float), i.astype("float64")
    [(z.dtype == np.float64, z.dtype == int, z.dtype != "bool", z.dtype == v.dtype) for z in (p, i, b)]
    s.item(), m.item(5), m.item(-2), m.item(1, 2), p[:1].item(), m.tolist(), i.copy(), np.copy(p), np.float64(2), np.int64(2.7)
    np.atleast_1d(s), np.atleast_1d(p), np.atleast_2d(p), np.expand_dims(m, -1), np.expand_dims(p, (0, 2))
    m[None, :, :1].squeeze(), np.squeeze(m[None], 0), t.swapaxes(0, -1), np.moveaxis(t, 0, -1), np.moveaxis(t, 2, 0)
    np.array([1, 2]), np.array([1, s]), np.array([True, 2]), np.array([p, v]), np.array([]), np.array([[], []]), np.array(s)
    np.array(i, dtype=float), np.array(range(3)), np.asarray([b, b]), np.array(1, ndmin=2), np.fromiter((k * s for k in i), float)
    np.zeros(2), np.zeros((2, n), int), np.ones([1, 2], dtype=bool), np.full(2, 1), np.full((2, 5), p), np.full(2, 1.5, int)
    np.zeros_like(i), np.ones_like(m), np.full_like(p, s), np.zeros_like(i, dtype=float), np.empty_like(m).shape, np.zeros(2, p.dtype)
    np.eye(2), np.eye(2, 3, 1), np.eye(3, k=-1, dtype=int), np.identity(2), np.tri(3, 2), np.indices((2, 3))
    np.arange(3), np.arange(1, 7, 2), np.arange(0, 1, 0.3), np.arange(3.0), np.arange(5, 0, -2), np.arange(0), np.arange(2, dtype=float)
    np.linspace(0, s, 4), np.linspace(0, 1, 4, endpoint=False, retstep=True), np.linspace(p, 1, 3), np.linspace(1, 2, 1), np.logspace(0, 1, 3)
    np.concatenate([p, i]), np.concatenate((m, P), axis=1), np.concatenate([[0], p, []]), np.concatenate([m, p], None), np.concatenate(m)
    np.stack([p, v]), np.stack([m, m], axis=-1), np.vstack([p, v]), np.hstack([s, p]), np.hstack([m, P]), np.dstack([p, v])
    np.column_stack([p, v]), np.column_stack([m, p[:3]]), np.r_[0, p, s], np.r_[1:4, 0], np.c_[p, v], np.block([[P, m], [m.T, np.eye(4)]])
    np.append(p, s), np.append(m, P, axis=1), np.insert(p, 0, s), np.insert(m, 1, v[:3], axis=1), np.insert(p, -1, [1, 2])
    np.delete(p, 1), np.delete(p, -1), np.delete(m, [0, 2], axis=1), np.split(p, [1, 3]), np.split(m, 2, axis=1)
    np.tile(p, 2), np.tile(m, (2, 1)), np.tile(p, (2, 2)), np.tile(s, 3), np.tile(m, 2), np.repeat(p, i), m.repeat(2, axis=0), np.repeat(s, 2)
    np.flip(m), np.flip(m, 1), np.flipud(m), np.fliplr(m), np.roll(p, 1), np.roll(m, -1), np.roll(m, (1, 2), axis=(0, 1))
    np.pad(p, 1), np.pad(m, ((1, 0), (0, 2)), constant_values=3), np.pad(p, (2, 1), mode="edge"), np.pad(p, 2, "wrap")
    np.meshgrid(p, v[:2]), np.meshgrid(i, i[:2], indexing="ij"), np.broadcast_to(p, (2, 5)), np.broadcast_arrays(s, p), np.broadcast_shapes((3, 1), 4)
    list(np.ndindex(2, 2)), list(np.ndindex(m.shape)), list(np.ndenumerate(P)), np.apply_along_axis(np.cumsum, 0, m), np.apply_along_axis(sum, 1, t)
    np.array_split(p, 3), np.ravel_multi_index((i % 3, i % 4), m.shape), np.unravel_index(i, (2, 3)), np.unravel_index(7, m.shape, order="F")
    np.lib.stride_tricks.sliding_window_view(p, 3), np.lib.stride_tricks.sliding_window_view(m, 2, axis=0), np.fromfunction(lambda j, k: s * j + k, (2, 3))
    np.vectorize(lambda y, z=1: math.exp(y) if z > 1 else 0.0)(p, z=i), np.piecewise(p, [p < 0], [np.exp, 2]), np.piecewise(v, [b, ~b], [np.cumsum, 1])
    np.diag(p), np.diag(i, 1), np.diag(m), np.diag(m, -1), m.diagonal(1), np.diagonal(t, 0, 1, 2), np.trace(P), m.trace(1)
    np.tril(P), np.triu(m, 1), np.tril(t, -1), np.tril_indices(3, -1), np.triu_indices(3, 1), np.tril_indices_from(m), np.triu_indices_from(P)
    np.diag_indices(2), np.diag_indices_from(P), np.outer(p, i), np.kron(P, m), np.kron(p, m), np.kron(s, i), np.vander(p, 3)
""")

FUNCTIONS = lines("""
    [f(p) for f in (np.exp, np.expm1, np.exp2, np.sin, np.cos, np.tan, np.arctan, np.sinh, np.cosh, np.tanh, np.arcsinh)]
    [f(v + s * s) for f in (np.log, np.log1p, np.log2, np.log10, np.sqrt)], np.arcsin(s), np.arccos(s), np.arctanh(s), np.arccosh(v + 1)
    [f(z) for f in (np.abs, np.fabs, np.sign, np.square, np.floor, np.ceil, np.trunc, np.cbrt, np.radians, np.rad2deg) for z in (p, i)]
    np.rint(p), np.round(p, 1), np.round(2.5), i.round(), np.round(i * 17, -1), np.log(gaps), np.sqrt(-1), np.log2(8) == 3
    np.isnan(gaps), np.isinf(gaps), np.isfinite(gaps), np.isnan(np.log(p)), np.nan_to_num(gaps, posinf=9), np.nan_to_num(i)
    np.where(p > 0, p, -v), np.where(b, 1, 0), np.where(p > 0, 1, 0), np.where(i, s, m[:, :1]), np.where(p > 0, np.log(p), 0), np.where(s > 0, 1.0, 2)
    np.maximum(p, 0), np.minimum(p, p[::-1]), np.maximum(gaps, p), np.minimum(p, gaps), np.maximum(i, 2), np.fmax(gaps, p), np.fmin(p, gaps)
    np.clip(p, -0.5, 0.5), p.clip(min=0), np.clip(i, None, 2), np.clip(v, s, 1), np.select([p > 0.5, p > 0], [p, 2 * p], -1)
    np.logaddexp(p, s), np.logaddexp(-np.inf, p), np.arctan2(p, s), np.hypot(p, v), np.copysign(v, p), np.heaviside(p, 0.5)
    np.isclose(p, p + 1e-10), np.allclose(v, 1), np.array_equal(i, i), np.array_equal(i, m), np.count_nonzero(p > 0), np.isin(i, [0, 4])
    p.sum(), t.sum(0), t.sum(axis=-1), np.sum(t, (0, 2)), t.sum(1, keepdims=True), b.sum(), np.sum([]), np.sum([p, v], axis=0), np.sum(s)
    p.prod(), np.prod(m, 1), np.prod(m.shape), p.max(), P.min(0), np.max(gaps), np.amin(i), np.max([], initial=0), np.ptp(P, 1)
    b.any(), b.all(), (p > 0).any(), np.all(P > 0, axis=1), np.any(i), np.all([]), np.zeros((0, 2)).sum(0), np.zeros((0, 2)).sum(1)
    p.mean(), np.mean(t, (0, 1)), i.mean(), p.var(), np.var(P, 0, ddof=1), P.std(1, keepdims=True), np.average(P, 1, v[:3]), np.average(p, weights=v)
    np.nansum(gaps[:3]), np.nanmean(gaps[:3]), np.nanmax(gaps), np.nanmin(gaps), np.cov(P), np.cov(p, v), np.cov(m, rowvar=False), np.corrcoef(p, v)
    p.cumsum(), np.cumsum(m), np.cumsum(t, axis=1), b.cumsum(), np.cumprod(P, 0), np.cumsum([]), np.maximum.accumulate(p), np.logaddexp.accumulate(p)
    np.diff(p), np.diff(p, 2), np.diff(m, axis=0), np.diff(p, prepend=0), np.diff(m, prepend=0, append=1), np.diff(b), np.diff(i, prepend=[1])
    np.logaddexp.reduce(P), np.add.reduce(t, 1), np.subtract.outer(p, v), np.minimum.outer(i, m), np.add.reduceat(p, [0, 2, 2, 3]), np.multiply.reduce(i)
    np.sort(p), np.sort(P, 0), np.sort(np.append(P, p)), np.sort(gaps), np.sort(m, axis=None), np.argsort(v), m.argsort(0), np.argsort(i, kind="stable")
    p.argmax(), np.argmin(P, 0), np.argmax(gaps), b.argmin(), m.argmax(), np.median(p), np.median(m, 1), np.quantile(P, [0.1, 0.9], 0), np.percentile(i, 30)
    np.unique(i), np.unique(i, True, True, True), np.unique(np.append(gaps, gaps)), np.bincount(i), np.bincount(i, p, minlength=7), np.bincount(b)
    np.searchsorted([0, 1, 2], i), np.searchsorted([0, 1, 2], i, side="right"), np.searchsorted([-1, 0, 1], p), np.digitize(v, [0.5, 1]), np.digitize(v, [1, 0.5])
    np.interp(v, [0.5, 1, 1.5], p[:3]), np.interp(p, [-1, 0, 1], v[:3], left=9), np.interp(1, [0, 1], [2, 3]), np.polyval(p, v), np.polyval([1, 2], i)
    np.convolve(p, v[:2]), np.convolve(v[:2], p, "same"), np.convolve(i, i[:3], mode="valid"), np.trapezoid(p, v), np.trapezoid(m, dx=2, axis=0)
    scipy.special.logsumexp(p), scipy.special.logsumexp(P, axis=1, keepdims=True), scipy.special.logsumexp(P, 0, b=v[:3]), scipy.special.logsumexp(p + 900)
    np.divide(p, i, out=np.zeros(5), where=i > 0), np.add(p, 1, out=p) is p, p, np.copyto(v, s, where=b), v, np.choose(i % 2, [p, 1]), np.choose(p > 0, [1, 2])
    np.gradient(p), np.gradient(p, v.cumsum()), np.gradient(m, 2, axis=0), np.correlate(p, v[:2]), np.correlate(v[:2], p, "same"), np.geomspace(1, 2 + s, 4)
    np.nanvar(gaps[:3], ddof=1), np.nanstd(P, 0), np.isneginf(-gaps), np.isposinf(gaps), scipy.special.entr(i - 1), scipy.special.multigammaln(3 + p * p, 3)
    [rule(k) for k in (1, 2, 7, 40) for rule in (np.polynomial.hermite.hermgauss, scipy.special.roots_hermitenorm, np.polynomial.legendre.leggauss)]
    scipy.special.softmax(P, axis=1), scipy.special.log_softmax(p), scipy.special.expit(p), scipy.special.gammaln(v), scipy.special.ndtr(p)
""")

ALGEBRA = lines("""
    np.dot(P, m), p.dot(v), np.dot(s, p), np.dot(P, t), np.matmul(P, P), np.inner(m, t), np.inner(p, v), np.vdot(P, P), np.linalg.multi_dot([P, m, m.T])
    np.tensordot(t, m), np.tensordot(P, t, (1, 1)), np.tensordot(p, v, 0), np.tensordot(t, m, ([2, 1], [1, 0]))
    np.einsum("ij,jk->ik", P, m), np.einsum("ij,jk", P, m), np.einsum("ii", P), np.einsum("ii->i", P), np.einsum("i,ij,j", p[:3], P, v[:3])
    np.einsum("...j, ...j -> ...", t, m), np.einsum("ji", m), np.einsum("aij,ik->kaj", t, P), np.einsum("i,j", i, i), np.einsum("i...->...", t)
    np.einsum("aij,ajk->kia", t, t.mT * s), np.einsum("aij,bik,kl->lb", t, t, m.T * s), np.einsum("aij,bij", t > 1, t > 0), np.einsum("ij,jk", m[:, :1], P)
    np.einsum("aij,kj->k", t, m), np.einsum("ij,jk", m[:, :0], P[:0]), np.einsum("ij,j", P[:0], p[:3]), np.einsum("ij,jk", *[np.outer(i, i)] * 2), np.einsum(",", s, s)
    np.linalg.solve(P, v[:3]), np.linalg.solve(P, m), np.linalg.solve(P, t), np.linalg.inv(P), np.linalg.inv(t[..., :3] + s), np.linalg.det(P)
    tuple(np.linalg.slogdet(P)), np.linalg.slogdet(P).logabsdet, np.linalg.slogdet(t[..., 1:] * s)[1], np.linalg.cholesky(P @ P.T)
    scipy.linalg.expm(P), scipy.linalg.expm(t[..., :3] * s), np.linalg.matrix_power(P, 5), np.linalg.matrix_power(P, -2), np.linalg.matrix_power(P, 0)
    np.linalg.norm(p), np.linalg.norm(P, axis=0), np.linalg.norm(p, 1), np.linalg.norm(p, np.inf), np.linalg.norm(P, "fro"), np.linalg.norm(i, 0)
    scipy.linalg.solve(P, m), scipy.linalg.inv(P), scipy.linalg.cholesky(P @ P.T), scipy.linalg.cho_solve(scipy.linalg.cho_factor(P @ P.T), m)
    scipy.linalg.solve_triangular(P, m), scipy.linalg.solve_triangular(P, v[:3], lower=True), scipy.linalg.solve_triangular(P, m, "T", True)
    scipy.linalg.toeplitz(p), scipy.linalg.toeplitz(p, v[:2]), scipy.linalg.block_diag(P, s, m), scipy.linalg.solve_discrete_lyapunov(P / 4, np.eye(3))
    S @ p[:3], p[:3] @ S, S @ P, P @ S, S @ S, S.T, S.dot(m), s * S + S.T / s - S * 2, -S, S + P, sum([S, s * S]), S.shape, S.ndim
    t.mT, np.vecdot(t, m), np.vecdot(p, v), scipy.linalg.circulant(p), S.power(2), S.astype(float), sparse.diags([1, -2], [0, 1], (3, 4), dtype=float)
    S.multiply(P), S.multiply(S.T), S.multiply(p[:3]), S.sum(), S.sum(0), S.sum(axis=1), S.diagonal(), S.trace(), S.tocsr().toarray()
    S[2, 0], S[0, 1], S[-1, -1], S[2].toarray(), S[:, 0].toarray(), S[2] @ p[:3], S[1:], S[:, [0, 2]], S[b[:3]][:, :2]
    sparse.csc_array(P), sparse.csr_matrix((p, (i, i[::-1]))), sparse.coo_array((p, (i, i)), shape=(6, 5)), sparse.kron(S, P), sparse.csr_array((2, 3))
    sparse.eye(3), sparse.eye_array(2, 3, k=1), sparse.identity(2), sparse.diags(p), sparse.diags_array([s, 1.0], offsets=[-1, 0], shape=(3, 3)), sparse.diags([p, v[:4]], [0, 1])
    sparse.block_diag([S, s * S[:2]]), sparse.bmat([[S, None], [S.T, s * S]]), sparse.hstack([S, S]), sparse.vstack([S, S[:1]])
""")

WRITING = blocks("""
a = np.zeros((3, 4))
row, column = a[1], a[:, 2]
row += v[:4]
column[:] = p[:3]
a.T[0] = s
a.reshape(-1)[-1] = 7
a[::2].ravel()[0] = 99
a[:, 1].reshape(3, 1)[0] = 5
a.T.reshape(-1)[1] = 99
a[[0, 1]][0] = 99
return a, row, column

p[1:] = p[:-1]
v[::-1] = v
m[:, 1:] += m[:, :-1]
P += P.T
i[i] = i
return p, v, m, P, i

p[i] += 1
v[i] = p
np.add.at(m, (i % 3, i % 4), p)
np.multiply.at(P, [0, 0], s)
np.add.at(t, (slice(None), [1, 1]), 1)
return p, v, m, P, t

v[b] = p[:3]
p[p < 0] = 0
m[m > 0] *= s
t[:, b[:3]] = s
gaps[np.isnan(gaps)] = s
P[np.tril_indices(3, -1)] = p[:3]
P[..., None, 0] = [[1], [2], [3]]
return v, p, m, t, gaps, P

alias = same = p
p += 1
p = p + 1
same *= 2
alias **= 2
i //= 2
i[0] %= 2
b |= i > 1
P @= P
return p, alias, same, i, b, P

i[0] = 2.9
i[1:3] = [-1.5, True]
b[1] = 0.5
v[:] = np.array([[1, 2, 3, 4, 5]])
m.fill(s)
np.fill_diagonal(P, p[:3])
p.sort()
return i, b, v, m, P, p

for row in P:
    row /= row.sum()
for element in p:
    element += 1
P[0], P[1] = P[1], P[0]
p[0], p[1] = p[1], p[0]
return P, p

m.T.flat[1] = s
m.T.flat[-2] += p[0]
P.flat[::4] = p[:3]
return m, P, t.T.flat[7], m.T.flat[[1, 2]], P.flat[2:4], sum(t[:, ::2].flat)

total = np.zeros(())
total += s
kept = np.asarray(p)
kept[0] = 1
copied = np.array(p)
copied[1] = 1
return total, p
""")

FAILING = lines("""
    p[5]
    p[-6]
    m[3, 0]
    m[0, 0, 0]
    p[1.0]
    p[v]
    p[i + 1]
    p[b[:3]]
    m[[0, 1], [0, 1, 2]]
    m[..., ...]
    s[0]
    p[::0]
    p[:x]
    p + m
    m @ m
    s @ p
    S @ p
    b - b
    -b
    v & v
    i ** -1
    m.reshape(5, -1)
    m.reshape(-1, -1)
    m.sum(2)
    m.transpose(0, 0)
    np.zeros(-1)
    np.zeros(x)
    np.array([p, v[:2]])
    np.array([1, [2]])
    np.concatenate([m, p])
    np.concatenate([s, p])
    np.concatenate([])
    np.stack([p, v[:2]])
    np.max([])
    np.argmax([])
    np.repeat(p, -1)
    np.einsum("ij,jk", m, m)
    np.linalg.inv(m)
    np.linalg.solve(P, p)
    float(p)
    len(s)
    p.item()
    1 if v > 0 else 0
    p[:2] = v
    p[i] = v[:2]
    i += 0.5
    i /= 2
    p += np.ones((1, 5))
    np.broadcast_to(s, 3)[0] = 1
    a, c = p
""")


@pytest.fixture(scope="module")
def snippets(tmp_path_factory):
    return Snippets(
        tmp_path_factory.mktemp("numpy"),
        OPERATORS + INDEXING + SHAPES + FUNCTIONS + ALGEBRA + WRITING + FAILING,
    )


@pytest.mark.parametrize("snippet", OPERATORS + INDEXING + SHAPES + FUNCTIONS + ALGEBRA + WRITING)
def test_result(snippets, snippet):
    snippets.agree(snippet)


@pytest.mark.parametrize("snippet", FAILING)
def test_error(snippets, snippet):
    assert snippets.agree_or_fail_alike(snippet)


def test_cho_solve_takes_a_stack_of_as_many_matrices_as_each_has_rows():
    def model(A, b, B):
        tmb.report(vector=cho_solve(cho_factor(A), b), matrix=cho_solve(cho_factor(A, lower=True), B))
        return b.sum()

    roots, B = np.random.default_rng(0).normal(size=(3, 3, 3)), np.arange(6.0).reshape(3, 2)
    A = roots @ roots.swapaxes(1, 2) + np.eye(3)
    report = tmb.make_adfun(model, {"A": A, "B": B}, {"b": B[:, 0]}).report()
    expected = np.array([np.linalg.solve(each, B) for each in A])
    assert report["matrix"] == pytest.approx(expected)
    assert report["vector"] == pytest.approx(expected[..., 0])
