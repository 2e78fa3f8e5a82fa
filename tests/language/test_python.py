"""Statements, functions and containers in compiled models mean what Python says."""

# ruff: noqa: E501

import pytest
from snippets import Snippets, blocks, lines

PREAMBLE = '''
import dataclasses, enum, sys, types, typing
from collections import namedtuple
from math import exp as raised, tau
from numpy import log as ln
from scipy import stats

RATE, COUNT, BIG, FLAG, LABEL = 0.25, 3, 10**20, True, "north"
WEIGHTS, WHOLE = np.array([1.0, 2.0, 4.0]), np.int64(2)
LAGS, LONG, AGES = (1, 2.5), list(range(100)), range(1, 7, 2)
Point = namedtuple("Point", "x y", defaults=[2.0])
ORIGIN, COUNTS = Point(0.5), {"poisson", "binomial"}
OPTIONS = types.SimpleNamespace(steps=2, link=np.exp)

@dataclasses.dataclass
class Stock:
    mortality: float
    ages: int = 3

COD = Stock(0.2)

class Family(enum.Enum):
    NORMAL = 1
    POISSON = 2

class Growth:
    unit = 10.0
    def __init__(self, rate):
        self.rate = rate
    def length(self, age, asymptote=1.0):
        return self.unit * asymptote * (1 - np.exp(-self.rate * age))
    def __call__(self, age):
        return self.length(age) + 1
    @staticmethod
    def weight(length):
        return length**3

GROWTH = Growth(0.3)

def scaled(x, /, by=2, *more, shift=0.0, **rest):
    """A docstring, with */ and a backslash: \\\\"""
    if shift:
        return x * by + shift, len(more)
    return x * by, sum(more) + sum(rest.values())

def even(k):
    return k == 0 or odd(k - 1)

def odd(k):
    return k != 0 and even(k - 1)

def multiplier(factor):
    return lambda x: factor * x

def doubled(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return 2 * function(*args, **kwargs)
    return wrapper

@doubled
def decorated(x, y=1):
    return x + y

@functools.cache
def fibonacci(k):
    return k if k < 2 else fibonacci(k - 1) + fibonacci(k - 2)

def bump(array):
    array[0] += 1
    return array[0]

def forever(k):
    return forever(k + 1)

triple, half = multiplier(3), multiplier(0.5)
square, cube = (lambda x: x * x), (lambda x: x * x * x)
LINKS = {"log": np.exp, "logit": tmb.invlogit, "own": square, "table": lambda x: len(LINKS) * x}
shifted = functools.partial(scaled, shift=1.0)
steps = np.vectorize(lambda k: k // 2 if k > 1 else -1)
'''

EXPRESSIONS = lines("""
    7 / 2, 7 // 2, -7 // 2, 7 % -3, -7 % 3, 7.5 // 2, -7.5 % 2, 2 ** 10, 2 ** -1, (-8) ** 3, 0 ** 0, -2 ** 2, 4 ** 0.5, 1 // 0.1
    True + True, True * 2, -True, True & False, True | 2, True / 2, 5 ^ 3, 1 << 4, -9 >> 1, ~n, - -n, 1 - -1, +True, 1 / (0 * -1 + 0.5)
    n - (n - 1), n / (x * 2), n * (n // 2), -(n + 1), (n + 1) * 2, 2 * n % 4, 2 * (n % 2), (n & 1) == 1, n & 1 == 1, (not n) == False
    1 < n < 5, 1 < n > 5, 0 < x <= 1 < n != 4, n == 3.0, word == "poisson", word != "a", "a" < word, None is None, n is not None, word == 3
    0 or x, n or x, 0 and x, n and x, [] or [1], None or 0 or 2, not [], not word, (n and 0) or 5, x if n > 2 else -1, s if b[0] else p
    word in ("a", "poisson"), word in {"a", "b"}, word in COUNTS, "ss" in word, 3 in range(5), 2 not in [1, 3], "k" in {"k": 1}, (1, 2) < (1, 3), [1] == [1.0], (1,) == [1]
    abs(-n), abs(s), int(2.9), int(-2.9), int(True), int("12"), float(n), float(s), float("-inf"), bool(x), bool([]), divmod(-7, 2), pow(2, n)
    round(2.5), round(3.5), round(x, 1), round(2.675, 2), round(s, 1), round(1234, -2), min(n, x), max(n, 1, 7), max(s, 0.0), min(p), max(i), max([], default=4)
    min(range(5), key=lambda k: v[k]), max("a", "b"), sum(p), sum(i, 10), sum([p, v]), sum(k * s for k in range(4) if k % 2), sum([]), math.fsum(v)
    any(k > 3 for k in i), all(k < 5 and p[k] is not None for k in range(9)), any(p > 0), all(p > -9), any([]), sorted(v), sorted(p, reverse=True)
    sorted(range(5), key=lambda k: -i[k]), sorted(["b", "a"])[0] == "a", list(reversed(p)), list(reversed(range(n))), list(enumerate(v, 1)), list(zip(p, i, [1, 2]))
    list(range(5, 0, -2)), len(range(2, 2)), range(10)[2], list(range(10)[8:2:-2]), list(map(np.exp, p)), list(map(max, i, v)), list(filter(None, i))
    [j * k for j in range(3) for k in range(j) if j + k > 1], {k: k * s for k in range(2)}, [[j + k for j in range(2)] for k in range(2)], [y for k in i if (y := k * 2) > 2], y
    [f() for f in [lambda: k for k in range(3)]], [f() for f in [lambda k=k: k for k in range(3)]], [(lambda: k * s)() for k in range(3)], [n for n in range(n)], n
    [1, 2] + [s], (1,) * 2, 2 * [0], [*p[:2], *range(2)], (*"ab",), [1, 2, 3][-1], (1, 2, 3)[::-1], [[0]][0][0], {**{"a": 1}, "b": 2} | {"a": 3}, dict(zip("ab", i), c=1)
    f"beta_{n}" == "beta_3", f"{x}|{x:.3f}|{n:02d}|{word!r}|{1e-7}|{100.0}" == "0.75|0.750|03|'poisson'|1e-07|100.0", str(n) + "a" == "3a", len("σ²"), "σ²"[1] == "²"
    word.upper().lower() == word, word.startswith(("a", "po")), word.endswith("x"), "a_b".split("_"), "-".join(["a", "b"]) == "a-b", word[:3] == "poi", "ab" * 2
    [f(x) for f in (math.exp, math.log, math.sqrt, math.log1p, math.log10, math.sin, math.acos, math.tanh, math.erf, math.lgamma, math.gamma, math.fabs)]
    math.exp(s), math.log(8, 2), math.floor(x), math.ceil(-x), math.floor(s * 5), math.isnan(gaps[1]), math.isfinite(s), math.pow(2, n), math.atan2(s, 1), math.hypot(s, 2)
    math.factorial(5), math.log(math.factorial(40)), math.comb(50, 25), math.comb(2, 3), math.prod(p), math.copysign(2, s), math.fmod(-7, 2), math.isclose(x, 0.75), 1 / 10**30
    math.pi, np.e, -np.inf, math.nan, tau, raised(s), ln(v), np.finfo(float).eps * 1e16, sys.float_info.epsilon * 1e16, 1e-320 > 0, 3_000_000_000
    RATE, COUNT, BIG, FLAG, LABEL, WEIGHTS * s, WEIGHTS.sum(), WEIGHTS[-1], WHOLE, LAGS, LONG[50], sum(LONG), list(AGES), 1 / (WHOLE - 2)
    scaled(s), scaled(p, 3), scaled(2, by=s), scaled(1, 2, 3, 4, a=5), scaled(*[1, 2], **{"shift": x}), shifted(p), functools.partial(scaled, 2)(by=5)
    even(10), odd(7), triple(p), half(s), multiplier(s)(2), square(s), cube(p), decorated(s, y=2), fibonacci(70), steps(i), [LINKS[k](p) for k in LINKS]
    Point(s).y, Point(y=p, x=1), ORIGIN.x, tuple(ORIGIN), Stock(s).mortality, COD.ages, (lambda stock: stock.mortality)(COD), (lambda o: o.link(o.steps))(OPTIONS)
    GROWTH.length(v, asymptote=s), GROWTH(s), Growth.weight(p), Growth.unit, (lambda f: f is Family.POISSON)(Family.POISSON), Family.NORMAL == Family.POISSON, Family.NORMAL.value
    functools.reduce(operator.mul, p, 1), list(itertools.accumulate(p)), list(itertools.product(range(2), "a")), list(itertools.combinations(range(4), 2)), list(itertools.pairwise(i))
    list(itertools.chain(i, [s])), dict.fromkeys("ab", s), math.isqrt(24), functools.reduce(np.logaddexp, p), [f(s, 2) for f in (operator.add, operator.sub, operator.truediv)], operator.matmul(P, P), copy.copy(p)
    isinstance(n, int), isinstance(x, (int, str)), isinstance(s, float), isinstance(p, np.ndarray), isinstance([], list), np.isscalar(s), np.isscalar(p), callable(square)
    tmb.dnorm(v, s, 2, log=True), tmb.dnorm(sd=np.exp(s), x=np.sin(p)), tmb.dgamma(v, 2, rate=s * s), tmb.pnorm(p, lower_tail=not n, log=True), tmb.dpois(i, v, True)
    [f(v, 2.0, log=True, **extra) for f, extra in ((tmb.dnorm, {}), (tmb.dgamma, {"scale": 3}), (tmb.dgamma, {"rate": 3}))], tmb.dnorm(*[s, 1, 2]), list(map(scipy.special.expit, p))
    stats.norm.logpdf(v[:, None], p, scale=2), stats.norm(s, 2).cdf(p), stats.norm.ppf(v / 3, s), stats.t.logpdf(p, df=4, loc=s), stats.gamma.logsf(v, a=2, scale=s * s), stats.chi2.pdf(v, 3)
    stats.multivariate_normal.logpdf(m.T, p[:3], P @ P.T), stats.multivariate_normal(0 * v, cov=v).pdf(p), stats.multivariate_normal.logpdf(p, s, 2)
    stats.poisson.logpmf(i, np.exp(p)), stats.poisson.pmf(k=x, mu=2), stats.binom.sf(v, 5, s * s), stats.nbinom.logcdf(i, 2, 0.3), stats.bernoulli.logpmf(b, v / 2), stats.geom.pmf(i, 0.3), stats.betabinom.pmf(i, 6, 2, v)
    [f(v + 0.1, 0.1, 2 + s) for f in (stats.logistic.logpdf, stats.cauchy.logpdf, stats.expon.logpdf, stats.uniform.pdf, stats.laplace.logpdf, stats.gumbel_r.logpdf, stats.halfnorm.logpdf, stats.halfcauchy.pdf)]
    [f(v, 2 + s, scale=1.5) for f in (stats.lognorm.logpdf, stats.invgamma.logpdf, stats.weibull_min.logpdf, stats.skewnorm.logpdf, stats.vonmises.logpdf)], stats.beta.logpdf(v / 2, 2, 3 + s), stats.f.logpdf(v, 3, 5)
""")

STATEMENTS = blocks("""
total = 0
for k, (a, c) in enumerate(zip(p, i)):
    if c == 0:
        continue
    elif c == 4:
        break
    elif k > 1:
        total -= a
    else:
        total += a * k
else:
    total = None
return total, k

found = []
for j in range(4):
    k = 0
    while k < j:
        k += 1
        if j + k == 5:
            break
    else:
        found.append(j)
        if j == 2:
            continue
    found.append(-k)
return found

a, c = p[:2]
a, c = c, a + c
(d, e), *rest, last = m[:, :2]
first, *none = [1]
[f, g] = {"x": 1, "y": 2}
h = j = [s]
h += [1]
k: int = 2
return a, c, d, e, rest, last, first, none, f, g, j, k

items = [3, 1]
items.append(s)
items.extend(range(2))
items.insert(1, 9)
items.insert(-1, 8)
items.remove(9)
top, low = items.pop(), items.pop(0)
items[0] += 1
items[1:2] = [5, 6, 5]
del items[-1]
items.reverse()
other = items.copy()
other.sort(key=lambda k: -k)
items *= 2
rows = [[0] * 2] * 2
rows[0][0] = s
return items, other, top, low, items.index(6), items.count(5), rows

table = {"a": 1, 2: s, (1, 2): 3}
table["a"] += 1
table[2.0] *= 2
table[1, 2] -= 1
table.setdefault("list", []).append(4)
table.update({"c": 5}, d=6)
gone = table.pop("c"), table.pop("z", None)
del table["a"]
table[i[0]] = table.get("z", 7)
return table, gone, list(table.keys()), list(table.values()), len(table)

count = 0
def tick(step=n):
    nonlocal count
    count += step
    return count
n = 100
first = tick() - tick(1) * tick()
count += tick()
return first, count, count + tick(), [tick(), tick()], {tick(): tick()}, 0 < tick() < 999, count

def counter(start):
    def step():
        nonlocal start
        start = start * 2
        return start
    return step
a, c = counter(s), counter(1)
return a(), c(), a(), c()

def power(base, k):
    return 1 if k == 0 else base * power(base, k - 1)
@doubled
def late():
    return later
later = s
return power(s, 4), late()

before = p[0] + bump(p)
v[0] += bump(v)
m[int(bump(i)) - 3, 0] **= 2
w = 1
w += (w := 5)
return before, bump(p) - p[0], v, m, tmb.dnorm(sd=bump(v), x=bump(v)), w, w + (w := 7) + w

scale = 1
terms = (scale * k for k in range(4))
first = next(terms)
scale = s
return first, sum(terms), sum(terms), next(terms, None)

queue = [3]
for k in queue:
    if k:
        queue.append(k - 1)
for k in range(n):
    n = 0
    k += 10
for queue[0] in range(2):
    pass
return queue, k

results = []
for name in (word, "normal", "other", None, 4):
    match name:
        case "poisson" | "binomial":
            results.append(1)
        case "normal" if n > 5:
            results.append(2)
        case None:
            results.append(3)
        case str_or_number if str_or_number == 4:
            results.append(str_or_number)
        case _:
            results.append(s)
return results

import numpy
from math import sqrt as root
with np.errstate(all="ignore"):
    y = numpy.log(gaps)
print("only in plain Python", y)
assert n > 0, "never"
return y, root(n)

nested = ()
for k in range(100_000):
    nested = (nested,)
ring = [np.zeros(10)]
ring.append(ring)
return len(ring)

int = double = line = scope = loop = Value = NULL = INT8_MAX = _ = __x = x_ = σ = sigma = 变量 = errno = 1
this, template, input, items, None_ = 2, 3, 4, 5, 6
σ += 1
for loop in range(2):
    Value += loop
return int, double, line, scope, Value, NULL, INT8_MAX, _, __x, x_, σ, sigma, 变量, errno, this, template, input, items, None_

text = "quote \\" backslash \\\\ newline \\n nul \\0 trigraph ??/ percent %s" # comment ending in a backslash \\
return text, '*/ }; #error'
""")

FAILING = lines("""
    1 / 0
    x // 0
    n % 0
    0 ** -1
    10.0 ** 400
    math.log(0)
    math.sqrt(-x)
    math.exp(1000)
    math.exp(v)
    int(gaps[1])
    int(gaps[3])
    int("x")
    [1][1]
    [1][x]
    {"a": 1}["b"]
    {[1]: 2}
    (1, 2)[0] = 3
    [].pop()
    [1] + (2,)
    [1] * x
    word + 1
    None + 1
    n < word
    n()
    [1].sum()
    word.shape
    range(x)
    range(1, 2, 0)
    list(n)
    min([])
    list(zip([1], [], strict=True))
    scaled()
    scaled(1, 2, by=3)
    square(1, 2)
    square(y=1)
    forever(0)
    (1 / 0) ** p[9]
    a, c, *d = [1]
    assert n < 0
    raise ValueError(f"n is {n}")
    raise NotImplementedError
    raise KeyError("%s" % word)
    y = y + 1
    del n; return n
    f = lambda: y; f(); y = 1
""")


@pytest.fixture(scope="module")
def snippets(tmp_path_factory):
    return Snippets(tmp_path_factory.mktemp("python"), EXPRESSIONS + STATEMENTS + FAILING, PREAMBLE)


@pytest.mark.parametrize("snippet", EXPRESSIONS + STATEMENTS)
def test_result(snippets, snippet):
    snippets.agree(snippet)


@pytest.mark.parametrize("snippet", FAILING)
def test_error(snippets, snippet):
    assert snippets.agree_or_fail_alike(snippet)
