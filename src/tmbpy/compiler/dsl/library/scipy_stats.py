"""The common distributions of scipy.stats, in terms of tmbpy's."""

import linecache
from functools import partial
from typing import Any

import numpy as np

from tmbpy import functions as tmb
from tmbpy.compiler.dsl.library.primitives import named_tuple
from tmbpy.compiler.dsl.source import remember_source
from tmbpy.compiler.dsl.table import provides
from tmbpy.functions.prebuilt import FUNCTIONS
from tmbpy.functions.table import ENTRIES, Entry, Kind, Support
from tmbpy.gaussian.densities import dmvnorm


def of_count(method: Any) -> Any:
    """SciPy calls the first argument of a discrete distribution `k`."""

    def at(k: Any, *args: Any, **kwds: Any) -> Any:
        return method(k, *args, **kwds)

    return at


def family(
    name: str, read: Any, density: Any, cumulative: Any = None, quantile: Any = None, counts: bool = False
) -> None:
    """`read` turns SciPy's arguments into loc, scale and the three functions' own parameters."""

    def logpdf(x: Any, *args: Any, **kwds: Any) -> Any:
        loc, scale, *shapes = read(*args, **kwds)
        z, *shapes = np.broadcast_arrays(np.subtract(x, loc) / scale, *shapes)
        value = density(z, *shapes, log=True) - np.log(scale)
        return np.where(z > np.floor(z), -np.inf, value) if counts else value

    def pdf(x: Any, *args: Any, **kwds: Any) -> Any:
        return np.exp(logpdf(x, *args, **kwds))

    def probability(lower_tail: bool, log: bool) -> Any:
        def tail(x: Any, *args: Any, **kwds: Any) -> Any:
            loc, scale, *shapes = read(*args, **kwds)
            z = np.subtract(x, loc) / positive(scale)
            return cumulative(
                *np.broadcast_arrays(np.floor(z) if counts else z, *shapes), lower_tail=lower_tail, log=log
            )

        return tail

    def ppf(q: Any, *args: Any, **kwds: Any) -> Any:
        loc, scale, *shapes = read(*args, **kwds)
        return loc + positive(scale) * quantile(*np.broadcast_arrays(q, *shapes))

    methods: dict[str, Any] = {"logpmf": logpdf, "pmf": pdf} if counts else {"logpdf": logpdf, "pdf": pdf}
    if cumulative:
        methods |= {"cdf": probability(True, False), "logcdf": probability(True, True)}
        methods |= {"sf": probability(False, False), "logsf": probability(False, True)}
    if counts:
        methods = {key: of_count(method) for key, method in methods.items()}
    if quantile:
        methods["ppf"] = ppf

    def frozen(*args: Any, **kwds: Any) -> Any:
        def bound(method: Any) -> Any:
            return lambda x: method(x, *args, **kwds)

        return named_tuple(list(methods), [bound(method) for method in methods.values()])

    provides(f"scipy.stats.{name}", fields=tuple(methods), labels="pairs")(frozen)
    for method_name, method in methods.items():
        provides(f"scipy.stats.{name}.{method_name}", labels="pairs")(method)


def positive(x: Any) -> Any:
    """SciPy allows no scale or shape of 0, where tmbpy's functions give their limit."""
    return np.where(np.greater(x, 0), x, np.nan)


def from_table(density: Entry) -> tuple[Any, Any, Any]:
    """The density, distribution function and quantile, at a scale of 1. Any that is lacking is None."""
    d, p, q = (FUNCTIONS.get(prefix + density.family) for prefix in "dpq")
    if not density.takes_rate:
        return d, p, q
    return d and partial(d, scale=1), p and partial(p, scale=1), q and partial(q, scale=1)


def provide_row(density: Entry) -> None:
    """A distribution whose row names it in SciPy. The translator reads source, so `read` is written out."""
    names = compile(f"[{density.scipy_arguments}]", "", "eval").co_names
    shapes = "".join(f"{name}, " for name in names if name != positive.__name__)
    counts = density.support is Support.counts
    placing = "loc=0: (loc, 1" if counts else "loc=0, scale=1: (loc, scale"
    text, file = f"lambda {shapes}{placing}, {density.scipy_arguments})\n", f"<{density.scipy_name}>"
    linecache.cache[file] = len(text), None, [text], file
    read = eval(compile(text, file, "eval"), globals())
    remember_source(read)
    family(density.scipy_name, read, *from_table(density), counts=counts)


for entry in ENTRIES.values():
    if entry.kind is Kind.density and entry.scipy_name:
        provide_row(entry)

# Those that the table has in another form.
family("chi2", lambda df, loc=0, scale=1: (loc, 2 * scale, positive(df) / 2), *from_table(ENTRIES["dgamma"]))
family("bernoulli", lambda p, loc=0: (loc, 1, 1, p), tmb.dbinom, tmb.pbinom, counts=True)
family("geom", lambda p, loc=0: (loc + 1, 1, 1, p), tmb.dnbinom, tmb.pnbinom, counts=True)


def vector_family(name: str, logarithm: Any, names: tuple[str, str]) -> None:
    """`logarithm` takes SciPy's arguments. `names` are those of its method and of the density's."""

    def density(x: Any, *args: Any, **kwds: Any) -> Any:
        return np.exp(logarithm(x, *args, **kwds))

    def frozen(*args: Any, **kwds: Any) -> Any:
        return named_tuple(
            names, [lambda x: logarithm(x, *args, **kwds), lambda x: density(x, *args, **kwds)]
        )

    provides(f"scipy.stats.{name}", fields=names)(frozen)
    for method_name, method in zip(names, (logarithm, density), strict=True):
        provides(f"scipy.stats.{name}.{method_name}", labels="pairs")(method)


def of_total(value: Any, x: Any, n: Any) -> Any:
    return np.where(np.sum(x, -1) == n, value, -np.inf)[()]


def multinomial_logpmf(x: Any, n: Any, p: Any) -> Any:
    x, p = np.broadcast_arrays(x, p)
    return of_total(tmb.dmultinom(x, p, log=True), x, n)


def dirichlet_multinomial_logpmf(x: Any, alpha: Any, n: Any) -> Any:
    x, alpha = np.broadcast_arrays(x, positive(alpha))
    return of_total(tmb.ddirmult(x, alpha, log=True), x, n)


def dirichlet_logpdf(x: Any, alpha: Any) -> Any:
    """SciPy has the shares along the first axis, and lets the last be left out."""
    shares = np.asarray(x).T
    if shares.shape[-1] + 1 == len(alpha):
        shares = np.concatenate((shares, 1 - shares.sum(-1, keepdims=True)), -1)
    return np.squeeze(tmb.ddirichlet(shares, positive(alpha), log=True))[()]


def normal_logpdf(x: Any, mean: Any = None, cov: Any = 1) -> Any:
    size = np.size(mean) if mean is not None else len(cov) if np.ndim(cov) else 1
    covariance = cov if np.ndim(cov) == 2 else np.diag(np.broadcast_to(cov, size))
    points = np.expand_dims(x, -1) if size == 1 and np.ndim(x) < 2 else x
    return np.squeeze(dmvnorm(points, 0 if mean is None else mean, covariance, log=True))[()]


vector_family("multivariate_normal", normal_logpdf, ("logpdf", "pdf"))
vector_family("dirichlet", dirichlet_logpdf, ("logpdf", "pdf"))
vector_family("multinomial", multinomial_logpmf, ("logpmf", "pmf"))
vector_family("dirichlet_multinomial", dirichlet_multinomial_logpmf, ("logpmf", "pmf"))
