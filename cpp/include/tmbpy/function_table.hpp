// The one table of distributions and special functions. Their declarations, the catalogue, TMB.hpp, the
// Python functions and the manual are all made from it. After a change, run
// `python -m tmbpy.functions.reference`.
//
// A file defines the macros of the rows and includes this one, which undefines them. catalogue.hpp has the
// meaning of each support and each reach. Parameters are written so that both C++ and Python can read them.

// clang-format off

// The family, its parameters and its support; the reach of its d, p, q and r functions; what the manual calls
// it; and its name in scipy.stats, with its parameters in terms of SciPy's shapes.
TMBPY_DISTRIBUTION(norm, (mean = 0.0, sd = 1.0), line, tmb, tmb, tmb, tmb,
                   "the normal distribution", {"norm"})
TMBPY_DISTRIBUTION(lnorm, (meanlog = 0.0, sdlog = 1.0), positive, python, python, python, python,
                   "the log-normal distribution", {"lognorm", "0, positive(s)"})
TMBPY_DISTRIBUTION(logis, (location = 0.0, scale = 1.0), line, tmb, python, python, tmb,
                   "the logistic distribution", {"logistic"})
TMBPY_DISTRIBUTION(cauchy, (location = 0.0, scale = 1.0), line, python, python, python, python,
                   "the Cauchy distribution", {"cauchy"})
TMBPY_DISTRIBUTION(t, (df), line, tmb, python, python, tmb,
                   "the standard t distribution. `df` may be infinite", {"t", "df"})
TMBPY_DISTRIBUTION(sn, (alpha), line, tmb, none, none, python,
                   "the standard skew-normal distribution with slant `alpha`", {"skewnorm", "a"})
TMBPY_DISTRIBUTION(SHASHo, (mu, sigma, nu, tau), line, tmb, tmb_log, tmb_log, python,
                   "the sinh-arcsinh distribution, in which sinh(τ asinh((x − μ)/σ) − ν) is standard normal")
TMBPY_DISTRIBUTION(unif, (min = 0.0, max = 1.0), interval, python, python, python, tmb,
                   "the uniform distribution", {"uniform"})
TMBPY_DISTRIBUTION(beta, (shape1, shape2), unit, tmb, tmb, tmb, tmb,
                   "the beta distribution", {"beta", "positive(a), positive(b)"})
TMBPY_DISTRIBUTION(exp, (rate = 1.0), positive, tmb, tmb, tmb, tmb_apart,
                   "the exponential distribution. In a TMB template, the argument of `rexp` is the mean",
                   {"expon"})
TMBPY_DISTRIBUTION(gamma, (shape, scale = 1.0), positive, tmb, tmb, tmb, tmb,
                   "the gamma distribution", {"gamma", "positive(a)"}, scale_or_rate)
TMBPY_DISTRIBUTION(lgamma, (shape, scale = 1.0), line, tmb, python, none, python,
                   "the logarithm of a gamma variable", {}, scale_or_rate)
TMBPY_DISTRIBUTION(weibull, (shape, scale = 1.0), positive, tmb, tmb, tmb, tmb,
                   "the Weibull distribution", {"weibull_min", "c"})
TMBPY_DISTRIBUTION(f, (df1, df2), positive, tmb, python, python, tmb,
                   "the F distribution. Either parameter may be infinite", {"f", "dfn, dfd"})
TMBPY_DISTRIBUTION(tweedie, (mu, phi, p), zero_or_positive, tmb, python, none, tmb,
                   "the Tweedie distribution with variance φ μᵖ, for 1 < p ≤ 2. At 0 the density is a "
                   "probability, and p = 2 is the gamma")

TMBPY_DISTRIBUTION(laplace, (location = 0.0), line, foreign, none, none, foreign,
                   "the Laplace distribution", {"laplace"})
TMBPY_DISTRIBUTION(gumbel_r, (location = 0.0), line, foreign, foreign, none, foreign,
                   "the Gumbel distribution of a maximum", {"gumbel_r"})
TMBPY_DISTRIBUTION(genextreme, (c), line, foreign, foreign, none, foreign,
                   "the generalised extreme value distribution", {"genextreme", "c"})
TMBPY_DISTRIBUTION(genpareto, (c), positive, foreign, foreign, none, foreign,
                   "the generalised Pareto distribution", {"genpareto", "c"})
TMBPY_DISTRIBUTION(fisk, (shape), positive, foreign, foreign, none, foreign,
                   "the log-logistic distribution", {"fisk", "c"})
TMBPY_DISTRIBUTION(halfnorm, (scale = 1.0), positive, foreign, none, none, foreign,
                   "the half-normal distribution", {"halfnorm"})
TMBPY_DISTRIBUTION(halfcauchy, (scale = 1.0), positive, foreign, none, none, foreign,
                   "the half-Cauchy distribution", {"halfcauchy"})
TMBPY_DISTRIBUTION(truncnorm, (min, max), interval, foreign, none, none, foreign,
                   "the truncated standard normal distribution", {"truncnorm", "a, b"})
TMBPY_DISTRIBUTION(invgamma, (shape), positive, foreign, none, none, foreign,
                   "the inverse gamma distribution", {"invgamma", "a"})
TMBPY_DISTRIBUTION(invgauss, (mean), positive, foreign, none, none, foreign,
                   "the inverse Gaussian distribution of shape 1", {"invgauss", "mu"})
TMBPY_DISTRIBUTION(wrapcauchy, (c), positive, foreign, none, none, foreign,
                   "the wrapped Cauchy distribution, from 0 to 2π", {"wrapcauchy", "c"})
TMBPY_DISTRIBUTION(vonmises, (kappa), line, foreign, none, none, foreign,
                   "the von Mises distribution", {"vonmises", "kappa"}, {}, periodic)

TMBPY_DISTRIBUTION(pois, (lam), counts, tmb, tmb, none, tmb,
                   "the Poisson distribution", {"poisson", "mu"})
TMBPY_DISTRIBUTION(binom, (size, prob), counts, tmb, python, none, tmb,
                   "the binomial distribution", {"binom", "n, p"})
TMBPY_DISTRIBUTION(binom_robust, (size, logit_p), counts, tmb_apart, python, none, python,
                   "the binomial distribution, by the logit of its probability")
TMBPY_DISTRIBUTION(betabinom, (size, shape1, shape2), counts, python, none, none, python,
                   "the beta-binomial distribution", {"betabinom", "n, positive(a), positive(b)"})
TMBPY_DISTRIBUTION(nbinom, (size, prob), counts, tmb, python, none, tmb,
                   "the negative binomial distribution of the failures before `size` successes",
                   {"nbinom", "positive(n), p"})
TMBPY_DISTRIBUTION(nbinom_logit, (size, logit_p), counts, tmb, python, none, python,
                   "the negative binomial distribution, by the logit of its probability")
TMBPY_DISTRIBUTION(nbinom2, (mu, var), counts, tmb, python, none, tmb,
                   "the negative binomial distribution, by its mean and variance. It is the Poisson where "
                   "they are equal")
TMBPY_DISTRIBUTION(nbinom_robust, (log_mu, log_var_minus_mu), counts, tmb, python, none, python,
                   "the negative binomial distribution, by log(mean) and log(variance − mean)")
TMBPY_DISTRIBUTION(zipois, (lam, zip), counts, tmb, python, none, python,
                   "the Poisson distribution, with a probability `zip` of an extra zero")
TMBPY_DISTRIBUTION(zinbinom, (size, prob, zip), counts, tmb, python, none, python,
                   "the negative binomial distribution, with a probability `zip` of an extra zero")
TMBPY_DISTRIBUTION(zinbinom2, (mu, var, zip), counts, tmb, python, none, python,
                   "the negative binomial distribution with a probability `zip` of an extra zero, by its "
                   "mean and variance without those zeros")
TMBPY_DISTRIBUTION(compois, (mode, nu), counts, tmb, none, none, tmb,
                   "the Conway-Maxwell-Poisson distribution, in which P(x) ∝ (modeˣ / x!)^ν")
TMBPY_DISTRIBUTION(compois2, (mean, nu), counts, tmb, none, none, tmb,
                   "the Conway-Maxwell-Poisson distribution, by its mean. It is geometric where `nu` is 0")
TMBPY_DISTRIBUTION(combinom, (size, logitp, nu), counts, tmb, none, none, python,
                   "the Conway-Maxwell-binomial distribution, in which P(x) ∝ choose(size, x)^ν exp(x logitp)")
TMBPY_DISTRIBUTION(combinom2, (size, mean, nu), counts, tmb, none, none, python,
                   "the Conway-Maxwell-binomial distribution, by its mean")

// Distributions of a vector, with one parameter for each element: the family, and the support of an element.
// A sampler is told the total, which for shares is 1. tmbpy.functions.multivariate has their signatures.
TMBPY_OF_VECTORS(multinom, counts)
TMBPY_OF_VECTORS(dirichlet, unit)
TMBPY_OF_VECTORS(dirmult, counts)

// The name, its arguments, its reach and its meaning. A primitive is one that real.hpp declares.
#ifndef TMBPY_PRIMITIVE
#define TMBPY_PRIMITIVE(space, ...) TMBPY_SPECIAL(__VA_ARGS__)
#endif

// Links, and arithmetic on logarithms.
TMBPY_SPECIAL(logit, (p), tmb, "log(p / (1 − p))")
TMBPY_PRIMITIVE(tmbpy, invlogit, (x), tmb, "1 / (1 + exp(−x)), the inverse of `logit`")
TMBPY_SPECIAL(log_invlogit, (x), foreign, "log(invlogit(x))")
TMBPY_PRIMITIVE(tmbpy, log1p_exp, (x), python, "log(1 + eˣ), without overflow")
TMBPY_SPECIAL(log1m_exp, (x), python, "log(1 − eˣ), accurate for all negative x")
TMBPY_SPECIAL(logspace_add, (logx, logy), tmb, "log(x + y), without overflow")
TMBPY_SPECIAL(logspace_sub, (logx, logy), tmb, "log(x − y), without overflow")
TMBPY_SPECIAL(xlogy, (x, y), foreign, "x log y, with 0 log 0 = 0")
TMBPY_SPECIAL(xlog1py, (x, y), foreign, "x log(1 + y), with 0 log 0 = 0")
TMBPY_SPECIAL(squeeze, (u), tmb, "Moves [0, 1] into (0, 1) by a rounding error")
TMBPY_SPECIAL(exprel, (x), foreign, "(eˣ − 1) / x")
TMBPY_SPECIAL(lambertw, (x, k), foreign, "The real w with w eʷ = x, on the branch k of 0 or −1")
TMBPY_SPECIAL(boxcox, (x, power), foreign, "The Box-Cox transformation")

// The gamma function and its relatives.
TMBPY_SPECIAL(gamma, (x), foreign, "Γ(x)")
TMBPY_PRIMITIVE(ad, lgamma, (x), tmb_apart, "The logarithm of the absolute value of Γ(x)")
TMBPY_SPECIAL(digamma, (x), python, "The derivative of `lgamma`")
TMBPY_SPECIAL(polygamma, (n, x), foreign, "Derivative n of `digamma`; n is whole, and is not differentiated")
TMBPY_SPECIAL(factorial, (x), foreign, "x!")
TMBPY_SPECIAL(lfactorial, (x), tmb, "log x!")
TMBPY_SPECIAL(beta, (a, b), foreign, "The beta function")
TMBPY_SPECIAL(lbeta, (a, b), tmb, "The logarithm of the beta function")
TMBPY_SPECIAL(log_abs_beta, (a, b), foreign, "The same of its absolute value, which takes negative numbers")
TMBPY_SPECIAL(choose, (n, k), foreign, "The binomial coefficient")
TMBPY_SPECIAL(comb, (n, k), foreign, "The binomial coefficient, but 0 unless 0 ≤ k ≤ n")
TMBPY_SPECIAL(lchoose, (n, k), python, "The logarithm of the binomial coefficient, for n ≥ 0")

// The error function and its relatives.
TMBPY_PRIMITIVE(ad, erf, (x), foreign, "The error function")
TMBPY_PRIMITIVE(ad, erfc, (x), foreign, "1 − erf(x)")
TMBPY_SPECIAL(erfcx, (x), foreign, "exp(x²) erfc(x)")
TMBPY_SPECIAL(erfinv, (x), foreign, "The inverse of `erf`")
TMBPY_SPECIAL(erfcinv, (x), foreign, "The inverse of `erfc`")

// Bessel functions.
TMBPY_SPECIAL(besselI, (x, nu), tmb, "The modified Bessel function of the first kind, of any real order")
TMBPY_SPECIAL(besselK, (x, nu), tmb, "The modified Bessel function of the second kind, of any real order")
TMBPY_SPECIAL(besselJ, (x, nu), tmb, "The Bessel function of the first kind, of any real order")
TMBPY_SPECIAL(besselY, (x, nu), tmb, "The Bessel function of the second kind, of any real order")
TMBPY_SPECIAL(besselI_scaled, (x, nu), foreign, "besselI(x, nu) / eˣ")
TMBPY_SPECIAL(besselK_scaled, (x, nu), foreign, "besselK(x, nu) eˣ")
TMBPY_SPECIAL(matern, (u, phi, kappa), tmb,
              "The Matérn correlation at distance `u`, with range `phi` and smoothness `kappa`. It is fastest "
              "where `kappa` is fixed at 0.5, 1.5 or 2.5")

// Parts of distributions.
TMBPY_SPECIAL(norm2SHASHo, (x, mu, sigma, nu, tau), tmb_apart,
              "Turns a standard normal variable into a sinh-arcsinh one")
TMBPY_SPECIAL(compois_calc_logZ, (loglambda, nu), tmb,
              "The logarithm of the Conway-Maxwell-Poisson normalising constant, Σ λᵏ / k!^ν")
TMBPY_SPECIAL(compois_calc_loglambda, (logmean, nu), tmb,
              "The logarithm of the Conway-Maxwell-Poisson rate that gives a mean")
TMBPY_SPECIAL(combinom_calc_logZ, (logitp, nu, size), tmb,
              "The logarithm of the Conway-Maxwell-binomial normalising constant")
TMBPY_SPECIAL(combinom_calc_logitp, (mean, nu, size), tmb,
              "The Conway-Maxwell-binomial `logitp` that gives a mean")

// clang-format on

#undef TMBPY_DISTRIBUTION
#undef TMBPY_OF_VECTORS
#undef TMBPY_SPECIAL
#undef TMBPY_PRIMITIVE
