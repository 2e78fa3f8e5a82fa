// Random draws. The parameters are those of the matching density, and invalid ones give NaN.
#pragma once

#include <cstdint>
#include <vector>

#include "tmbpy/api.hpp"

namespace tmbpy::stats {

// A stream that depends on its seed alone, where those of <random> vary with the standard library.
class TMBPY_API Generator {
 public:
  explicit Generator(std::uint64_t seed = 0);
  double uniform();  // strictly between 0 and 1
  double normal();

 private:
  std::uint64_t state_[4];
};

TMBPY_API double rnorm(Generator& generator, double mean, double sd);
TMBPY_API double rlnorm(Generator& generator, double meanlog, double sdlog);
TMBPY_API double rlogis(Generator& generator, double location, double scale);
TMBPY_API double rcauchy(Generator& generator, double location, double scale);
TMBPY_API double rt(Generator& generator, double df);
TMBPY_API double rsn(Generator& generator, double alpha);
TMBPY_API double rSHASHo(Generator& generator, double mu, double sigma, double nu, double tau);
TMBPY_API double runif(Generator& generator, double min, double max);
TMBPY_API double rbeta(Generator& generator, double shape1, double shape2);
TMBPY_API double rexp(Generator& generator, double rate);
TMBPY_API double rgamma(Generator& generator, double shape, double scale);
TMBPY_API double rlgamma(Generator& generator, double shape, double scale);
TMBPY_API double rweibull(Generator& generator, double shape, double scale);
TMBPY_API double rf(Generator& generator, double df1, double df2);
TMBPY_API double rtweedie(Generator& generator, double mu, double phi, double p);

TMBPY_API double rpois(Generator& generator, double lambda);
TMBPY_API double rbinom(Generator& generator, double size, double prob);
TMBPY_API double rbinom_robust(Generator& generator, double size, double logit_p);
TMBPY_API double rbetabinom(Generator& generator, double size, double shape1, double shape2);
TMBPY_API double rnbinom(Generator& generator, double size, double prob);
TMBPY_API double rnbinom_logit(Generator& generator, double size, double logit_p);
TMBPY_API double rnbinom2(Generator& generator, double mu, double var);
TMBPY_API double rnbinom_robust(Generator& generator, double log_mu, double log_var_minus_mu);
TMBPY_API double rzipois(Generator& generator, double lambda, double zip);
TMBPY_API double rzinbinom(Generator& generator, double size, double prob, double zip);
TMBPY_API double rzinbinom2(Generator& generator, double mu, double var, double zip);
TMBPY_API double rcompois(Generator& generator, double mode, double nu);
TMBPY_API double rcompois2(Generator& generator, double mean, double nu);
TMBPY_API double rcombinom(Generator& generator, double size, double logitp, double nu);
TMBPY_API double rcombinom2(Generator& generator, double size, double mean, double nu);

TMBPY_API std::vector<double> rmultinom(Generator& generator, double size, const std::vector<double>& prob);
TMBPY_API std::vector<double> rdirichlet(Generator& generator, const std::vector<double>& alpha);

}  // namespace tmbpy::stats
