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


def plain(loc: Any = 0, scale: Any = 1) -> Any:
    return loc, scale


def shaped(c: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return loc, scale, c


def positive(x: Any) -> Any:
    """SciPy allows no scale or shape of 0, where tmbpy's functions give their limit."""
    return np.where(np.greater(x, 0), x, np.nan)


def folded(density: Any) -> Any:
    """Of the absolute value of a symmetric variable."""
    return lambda z, log: np.where(z < 0, -np.inf, np.log(2) + density(z, log=True))


def inverse_gamma(z: Any, a: Any, log: bool) -> Any:
    return np.where(a > 0, np.where(z <= 0, -np.inf, -(a + 1) * np.log(z) - tmb.lgamma(a) - 1 / z), np.nan)


def von_mises(z: Any, kappa: Any, log: bool) -> Any:
    from scipy.special import i0e

    return -2 * kappa * np.sin(z / 2) ** 2 - np.log(2 * np.pi * i0e(kappa))


def inverse_gaussian(z: Any, mu: Any, log: bool) -> Any:
    value = -(np.log(2 * np.pi) + 3 * np.log(z) + (z / mu - 1) ** 2 / z) / 2
    return np.where(mu > 0, np.where(z <= 0, -np.inf, value), np.nan)


def wrapped_cauchy(z: Any, c: Any, log: bool) -> Any:
    value = np.log((1 - c * c) / (2 * np.pi * (1 + c * c - 2 * c * np.cos(z))))
    return np.where(c > 0, np.where((z < 0) | (z > 2 * np.pi), -np.inf, value), np.nan)


def truncated_normal(z: Any, a: Any, b: Any, log: bool) -> Any:
    # By symmetry the mass is taken in the lower tail, where it is accurate.
    low, high = np.where(a > 0, -b, a), np.where(a > 0, -a, b)
    log_mass = tmb.logspace_sub(tmb.pnorm(high, log=True), tmb.pnorm(low, log=True))
    return np.where(a < b, np.where((z < a) | (z > b), -np.inf, tmb.dnorm(z, log=True) - log_mass), np.nan)


#: Below this |c z| the quotient's derivatives cancel, and these terms of its series are exact to rounding.
SERIES_END, SERIES_TERMS = 0.01, 12
#: Beyond this y, 1 - exp(-exp(-y)) equals exp(-y), which may underflow.
FAR_TAIL = 40


def power_logarithm(z: Any, c: Any) -> Any:
    """log(1 + c z) / c, which is smooth through c = 0, and infinite where 1 + c z is not positive."""
    w = c * z
    series = np.polyval(1 / np.arange(SERIES_TERMS, 0, -1), -w)
    value = np.where(w <= -1, np.sign(z) * np.inf, np.log1p(w) / c)
    return np.where(np.isinf(z) & (c == 0), z, np.where(np.abs(w) < SERIES_END, z * series, value))


def extreme_value(z: Any, c: Any, log: bool) -> Any:
    y = power_logarithm(z, -c)
    return np.where(np.isinf(y), -np.inf, (c - 1) * y - np.exp(-y))


def extreme_value_cumulative(z: Any, c: Any, lower_tail: bool, log: bool) -> Any:
    y = power_logarithm(z, -c)
    value = tmb.pexp(np.exp(-y), lower_tail=not lower_tail, log=log)
    return np.where(y > FAR_TAIL, -y, value) if log and not lower_tail else value


def generalised_pareto(z: Any, c: Any, log: bool) -> Any:
    y = power_logarithm(z, c)
    return np.where((z < 0) | np.isinf(y), -np.inf, -(c + 1) * y)


def generalised_pareto_cumulative(z: Any, c: Any, lower_tail: bool, log: bool) -> Any:
    return tmb.pexp(power_logarithm(z, c), lower_tail=lower_tail, log=log)


def log_logistic(z: Any, c: Any, log: bool) -> Any:
    value = (
        np.log(c) + np.where((z == 0) & (c == 1), 0, (c - 1) * np.log(z)) - 2 * np.logaddexp(0, c * np.log(z))
    )
    return np.where((z < 0) | (z == np.inf), -np.inf, value)


def log_logistic_cumulative(z: Any, c: Any, lower_tail: bool, log: bool) -> Any:
    logit = np.where(c > 0, np.where(z <= 0, -np.inf, c * np.log(z)), np.nan)
    return tmb.plogis(logit, lower_tail=lower_tail, log=log)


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

# Those that the table has in another form, or not at all.
family("laplace", plain, lambda z, log: -np.abs(z) - np.log(2))
family("gumbel_r", plain, lambda z, log: -z - np.exp(-z), partial(extreme_value_cumulative, c=0))
family("genextreme", shaped, extreme_value, extreme_value_cumulative)
family("genpareto", shaped, generalised_pareto, generalised_pareto_cumulative)
family("fisk", shaped, log_logistic, log_logistic_cumulative)
family("wrapcauchy", shaped, wrapped_cauchy)
family("invgauss", lambda mu, loc=0, scale=1: (loc, scale, mu), inverse_gaussian)
family("truncnorm", lambda a, b, loc=0, scale=1: (loc, scale, a, b), truncated_normal)
family("halfnorm", plain, folded(tmb.dnorm))
family("halfcauchy", plain, folded(tmb.dcauchy))
family("chi2", lambda df, loc=0, scale=1: (loc, 2 * scale, positive(df) / 2), *from_table(ENTRIES["dgamma"]))
family("invgamma", lambda a, loc=0, scale=1: (loc, scale, a), inverse_gamma)
family("vonmises", lambda kappa, loc=0, scale=1: (loc, scale, kappa), von_mises)
family("bernoulli", lambda p, loc=0: (loc, 1, 1, p), tmb.dbinom, tmb.pbinom, counts=True)
family("geom", lambda p, loc=0: (loc + 1, 1, 1, p), tmb.dnbinom, tmb.pnbinom, counts=True)


@provides("scipy.stats.multivariate_normal.logpdf", labels="pairs")
def normal_logpdf(x: Any, mean: Any = None, cov: Any = 1) -> Any:
    size = np.size(mean) if mean is not None else len(cov) if np.ndim(cov) else 1
    covariance = cov if np.ndim(cov) == 2 else np.diag(np.broadcast_to(cov, size))
    points = np.expand_dims(x, -1) if size == 1 and np.ndim(x) < 2 else x
    return np.squeeze(dmvnorm(points, 0 if mean is None else mean, covariance, log=True))[()]


@provides("scipy.stats.multivariate_normal.pdf", labels="pairs")
def normal_pdf(x: Any, mean: Any = None, cov: Any = 1) -> Any:
    return np.exp(normal_logpdf(x, mean, cov))


@provides("scipy.stats.multivariate_normal", fields=("logpdf", "pdf"))
def frozen_normal(mean: Any = None, cov: Any = 1) -> Any:
    return named_tuple(
        ["logpdf", "pdf"], [partial(f, mean=mean, cov=cov) for f in (normal_logpdf, normal_pdf)]
    )
