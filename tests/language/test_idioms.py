"""Corners of NumPy, SciPy and pandas in which a compiled model could quietly part from plain Python."""

# ruff: noqa: E501

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from snippets import Snippets, blocks, lines

import tmbpy as tmb

PREAMBLE = """
import collections, dataclasses
import pandas as pd
from scipy import special, stats
from scipy.spatial import distance, distance_matrix
Pair = collections.namedtuple("Pair", "a c")
@dataclasses.dataclass
class Rates:
    birth: float
    death: float = 2.0
PRIOR = stats.gamma(2, scale=3)
PRIORS = {"s": stats.norm(1, 2), "p": stats.multivariate_normal([0, 1], [2, 3]), "i": stats.poisson(2)}
TABLE = pd.DataFrame({"x": [1.0, 2.0, 6.0]})
"""

EXPRESSIONS = lines("""
    np.sum(p, where=p > 0), P.sum(0, where=b[:3]), np.prod(P, 1, where=P < 0, keepdims=True), np.sum(np.log(p), where=p > 0)
    np.mean(v, where=b), P.mean(1, where=b[:3]), i.mean(dtype=float), np.max(p, where=b, initial=-9), np.all(p > 0, where=b), i.sum(where=b)
    np.searchsorted(np.sort(v), np.sqrt(p)), np.digitize(v, np.sort(p)), np.digitize(v, -np.sort(p), True), np.digitize(p, [1, 0, -1])
    np.median([1, np.inf, np.inf]), np.median(i), np.median(b[:4]), np.median(P, 1), np.median(gaps), np.cov(m, bias=True)
    np.log(np.hypot([1e200, 1e-200, 3], [1e200, 1e-200, s])), math.log(math.hypot(1e-200, 1e-200, 0)), np.hypot(i, 1)
    special.logsumexp([s, -800.0], b=[0, 1]), special.logsumexp([900.0, -800.0], b=[0, 1]), special.logsumexp(P, 1, np.eye(3))
    special.rel_entr([0, 0, 1, 1, -1], [0, 1, 0, 1 + s, 1]), special.huber(1, p), special.loggamma(p), special.log1p(v), special.expm1(p)
    distance.squareform(distance.pdist(P)), distance.pdist(m, "cityblock"), distance.squareform(distance.cdist(m, m)), distance_matrix(P, P)
    np.setdiff1d(range(6), i), np.union1d(i, [7, 0]), np.intersect1d(i, [4.0, 3, 2]), np.hsplit(m, 2), np.vsplit(m, [1]), np.atleast_1d(s, v)
    np.diagflat(m[:1], 1), np.diag(m, 5), np.diag(m, -1), np.diagonal(t, 1, 2, 0), scipy.linalg.solve_continuous_lyapunov(P, m[:, :3])
    [scipy.linalg.solve(P, v[:3], lower, assume_a="sym") for lower in (False, True)], np.linalg.det(t[:, :2, :2] * s), np.linalg.det([[s]]), np.linalg.det(0 * P)
    sparse.kronsum(S, s * sparse.eye(2, k=1)), sparse.tril(s * S), sparse.triu(S, 1), sparse.csr_matrix(P).sum(1).A1
    np.asarray(sparse.eye(3) + P) * P, np.diag(S.sum(1)) - s * S, S.sum(1) * p[:3], P / S.sum(1)[:, None], 2 * S.todense() @ P
    Pair(s, 1)._replace(c=p).c, Pair(s, 1)._asdict(), dataclasses.replace(Rates(s), death=3).death, TABLE.x.std()
    list(itertools.permutations(i[:3], 2)), list(itertools.combinations_with_replacement(p[:3], 2))
    stats.vonmises.logpdf(v / 100, 1000 + s), stats.invgamma.logpdf(1, -0.5), stats.invgauss.logpdf(p, 1 + s, scale=2)
    PRIOR.logpdf(v + s * s), PRIOR.cdf(1), PRIORS["s"].logpdf(s), PRIORS["p"].logpdf(p[:2]), PRIORS["i"].pmf(i)
    stats.wrapcauchy.logpdf(3 * p, 0.5 + s / 3), stats.gumbel_r.cdf(gaps, s), stats.gumbel_r.logsf(20 * v, s)
    stats.truncnorm.logpdf(v, 0, np.inf, s, 2), stats.truncnorm.logpdf(40 + v, 40, 41 + s), stats.truncnorm.pdf(p, -np.inf, s)
    stats.fisk.logpdf(np.r_[p, 0], 2 + s), stats.fisk.logsf(gaps, 1 + s), stats.fisk.cdf(v, 2, scale=1 + s)
""") + [
    f"[stats.{name}.{method}(np.r_[3 * p, gaps], c, 0.1, 2) for c in (0, s / 1e3, s, -s)]"
    for name in ("genextreme", "genpareto")
    for method in ("logpdf", "cdf", "sf")
]

STATEMENTS = blocks("""
views = np.diag(P), P.diagonal(1), np.lib.stride_tricks.sliding_window_view(P, 2, 1), np.einsum("ij->ji", P)
P -= 1
return views

np.einsum("ii->i", P)[:] = 0
np.put_along_axis(P, i[:3, None], s, 1)
return P

same, other = S, S.copy()
S *= s
S /= 2
return same, other, same.T
""")

FAILING = lines("""
    np.diag(P)[0] = 1
    np.einsum("ii", m)
    np.max(p, where=b)
    np.sum(p, where=v)
    np.digitize(p, [0, 2, 1])
    distance.squareform(v)
    distance.cdist(m, m[:, :1])
    np.take_along_axis(P, i[:3], 1)
    Rates(s, birth=1)
""")

# Each has two meanings, by whether the sparse matrix is one of SciPy's matrices or arrays.
AMBIGUOUS = lines("""
    sparse.eye(3).todense() * P
    np.linalg.inv(2 * S.todense()).T * p[:3]
    (sparse.eye(3) + P) ** 2
    S.toarray() / S.sum(axis=1)
    P * (1 / S.sum(1))
""")


@pytest.fixture(scope="module")
def snippets(tmp_path_factory):
    return Snippets(
        tmp_path_factory.mktemp("idioms"), EXPRESSIONS + STATEMENTS + FAILING + AMBIGUOUS, PREAMBLE
    )


@pytest.mark.parametrize("snippet", EXPRESSIONS + STATEMENTS)
def test_result(snippets, snippet):
    snippets.agree(snippet)


@pytest.mark.parametrize("snippet", FAILING)
def test_error(snippets, snippet):
    assert snippets.agree_or_fail_alike(snippet)


@pytest.mark.parametrize("snippet", AMBIGUOUS)
def test_ambiguity_is_named(snippets, snippet):
    with pytest.raises(tmb.ModelError, match="disagree"):
        snippets.objective(snippet)


def test_extreme_value_shapes_can_start_at_zero():
    y = np.array([0.3, 1.0, 2.5])

    def tails(y, c):
        return stats.genextreme.logpdf(y, c).sum() + stats.genpareto.logsf(y, c).sum()

    obj, step = tmb.make_adfun(tails, {"y": y}, {"c": 0.0}), 1e-4
    below, at, above = (tails(y, c) for c in (-step, 0, step))
    assert obj.gr([0.0])[0] == pytest.approx((above - below) / (2 * step), rel=1e-6)
    assert obj.he([0.0])[0, 0] == pytest.approx((above - 2 * at + below) / step**2, rel=1e-5)


def test_a_singular_determinant_has_no_false_slope():
    def determinant(n, a):
        return np.linalg.det(np.diag([a, *range(2, n + 1)]))

    small, large = (tmb.make_adfun(determinant, {"n": n}, {"a": 1.0}) for n in (2, 3))
    assert (small.fn([0.0]), small.gr([0.0])[0]) == (0, 2)
    assert large.fn([0.0]) == 0
    assert large.gr([0.0])[0] == pytest.approx(6)
    assert (large.gr([0.5])[0], large.he([0.5])[0, 0]) == pytest.approx((6, 0))


def test_a_constant_np_matrix_is_refused():
    square = np.ones((2, 2)).view(np.matrix)
    with pytest.raises(tmb.UnsupportedError, match=r"`square` is an np\.matrix"):
        tmb.make_adfun(lambda a: a * (square * square).sum(), {}, {"a": 1.0})


def by_subject(table, a):
    numbers = table[["dose", "id"]]
    total = (numbers.to_numpy().std() + numbers.std(axis=0, ddof=1).sum() + table.dose.values.var()) * a
    for subject in np.unique(table.id):
        rows = table[table.id == subject]
        total += len(rows) * rows.dose.iloc[-1] * rows[1:]["dose"].sum()
        for row in rows.itertuples():
            total += a * row.dose * (5, 7, 9)[row.id] + len(row)
    return total + sum(len(row) * row[0] for row in table.itertuples(index=False))


@pytest.mark.parametrize("more", [{}, {"site": list("abcde"), "day": pd.date_range("2020", periods=5)}])
def test_rows_of_tables(more):
    table = pd.DataFrame({"id": [2, 0, 2, 0, 2], "dose": [0.5, 2, 4, 8, 3], **more})
    obj = tmb.make_adfun(by_subject, {"table": table}, {"a": 1.0})
    assert obj.fn([3.0]) == pytest.approx(by_subject(table, 3.0))


def test_a_name_that_ends_in_labels_is_ordinary_data():
    for x in (2.0, np.ones((1, 2))):
        obj = tmb.make_adfun(lambda x, a: a * x.sum(), {"x": x, "x labels": 5}, {"a": 1.0})
        assert obj.fn([3.0]) == 6
