// The generator, and draws from continuous distributions.
#include <algorithm>
#include <cmath>

#include "library/math/constants.hpp"
#include "tmbpy/distributions.hpp"

namespace tmbpy::stats {
namespace {

std::uint64_t rotate(std::uint64_t x, int bits) { return x << bits | x >> (64 - bits); }

// The logarithm of a standard gamma variable, since one of small shape underflows. Marsaglia and Tsang
// (2000).
double log_gamma_draw(Generator& generator, double shape) {
  if (shape == 0) return -infinity;  // A total of no events.
  if (!(shape > 0 && shape < infinity)) return undefined;
  if (shape < 1) {
    const double larger = log_gamma_draw(generator, shape + 1);
    return larger + std::log(generator.uniform()) / shape;
  }
  const double d = shape - 1.0 / 3, c = 1 / std::sqrt(9 * d);
  for (;;) {
    const double z = generator.normal(), e = c * z;
    if (e <= -1) continue;
    // The cube v = (1 + e)³ is accepted with log probability z²/2 + d (1 - v + log v), which is small where e
    // is.
    const double log_v = 3 * std::log1p(e);
    const double bound =
        std::abs(e) < 1e-4 ? -0.75 * d * e * e * e * e : z * z / 2 + d * (log_v - std::expm1(log_v));
    if (std::log(generator.uniform()) < bound) return std::log(d) + log_v;
  }
}

double logit_beta_draw(Generator& generator, double a, double b) {
  const double first = log_gamma_draw(generator, a);
  return first - log_gamma_draw(generator, b);
}

// A draw that has rounded to an end of an open support, where its density is not finite, moves just inside.
constexpr double least_positive = std::numeric_limits<double>::min();
double inside_half_line(double x) {
  return std::clamp(x, least_positive, std::numeric_limits<double>::max());
}
double inside_unit(double x) { return std::clamp(x, least_positive, std::nextafter(1.0, 0.0)); }

// The same for a standardised draw, with room left for a scale.
double inside_line(double x) {
  constexpr double farthest = 1e300;
  return std::clamp(x, -farthest, farthest);
}

}  // namespace

// The state is filled by SplitMix64, and advanced by xoshiro256++ (Blackman and Vigna, 2021).
Generator::Generator(std::uint64_t seed) {
  for (std::uint64_t& word : state_) {
    word = seed += 0x9e3779b97f4a7c15;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    word ^= word >> 31;
  }
}

double Generator::uniform() {
  auto& [a, b, c, d] = state_;
  const std::uint64_t bits = rotate(a + d, 23) + a, shifted = b << 17;
  c ^= a, d ^= b, b ^= c, a ^= d, c ^= shifted, d = rotate(d, 45);
  return (static_cast<double>(bits >> 12) + 0.5) * 0x1p-52;
}

double Generator::normal() {
  const double radius = std::sqrt(-2 * std::log(uniform()));
  return radius * std::cos(2 * pi * uniform());
}

double rnorm(Generator& generator, double mean, double sd) {
  return sd >= 0 ? mean + sd * generator.normal() : undefined;
}

double rlnorm(Generator& generator, double meanlog, double sdlog) {
  const double log_draw = rnorm(generator, meanlog, sdlog);
  return std::isfinite(log_draw) ? inside_half_line(std::exp(log_draw)) : std::exp(log_draw);
}

double rlogis(Generator& generator, double location, double scale) {
  return qlogis(generator.uniform(), location, scale).value();
}

double rcauchy(Generator& generator, double location, double scale) {
  return qcauchy(generator.uniform(), location, scale).value();
}

double rt(Generator& generator, double df) {
  const double z = generator.normal();
  return df == infinity
             ? z
             : inside_line(z * std::exp((std::log(df / 2) - log_gamma_draw(generator, df / 2)) / 2));
}

double rsn(Generator& generator, double alpha) {
  const double folded = std::abs(generator.normal());
  return (alpha * folded + generator.normal()) / std::hypot(1, alpha);
}

double rSHASHo(Generator& generator, double mu, double sigma, double nu, double tau) {
  const double standard = norm2SHASHo(generator.normal(), 0, 1, nu, tau).value();
  return sigma >= 0 ? mu + sigma * inside_line(standard) : undefined;
}

double runif(Generator& generator, double min, double max) {
  return min <= max ? min + (max - min) * generator.uniform() : undefined;
}

double rbeta(Generator& generator, double shape1, double shape2) {
  const double draw = 1 / (1 + std::exp(-logit_beta_draw(generator, shape1, shape2)));
  return shape1 == 0 || shape2 == 0 ? draw : inside_unit(draw);
}

double rexp(Generator& generator, double rate) {
  return rate > 0 ? -std::log(generator.uniform()) / rate : undefined;
}

double rgamma(Generator& generator, double shape, double scale) {
  if (!(scale >= 0)) return undefined;
  const double log_draw = log_gamma_draw(generator, shape), standard = std::exp(log_draw);
  const double draw = standard < least_positive ? std::exp(log_draw + std::log(scale)) : scale * standard;
  return shape == 0 || scale == 0 ? draw : inside_half_line(draw);
}

double rlgamma(Generator& generator, double shape, double scale) {
  return std::log(scale) + log_gamma_draw(generator, shape);
}

double rweibull(Generator& generator, double shape, double scale) {
  const double standard = qweibull(generator.uniform(), shape, 1).value();
  return scale > 0 ? inside_half_line(scale * standard) : scale == 0 && shape > 0 ? 0 : undefined;
}

double rf(Generator& generator, double df1, double df2) {
  const double a = std::min(df1, endless) / 2, b = std::min(df2, endless) / 2;
  return inside_half_line(std::exp(std::log(b / a) + logit_beta_draw(generator, a, b)));
}

double rtweedie(Generator& generator, double mu, double phi, double p) {
  if (!(mu >= 0 && phi > 0 && p > 1 && p <= 2)) return undefined;
  if (p == 2) return rgamma(generator, 1 / phi, phi * mu);
  const double count = rpois(generator, std::pow(mu, 2 - p) / (phi * (2 - p)));
  return count == 0 ? 0 : rgamma(generator, count * (2 - p) / (p - 1), phi * (p - 1) * std::pow(mu, p - 1));
}

std::vector<double> rdirichlet(Generator& generator, const std::vector<double>& alpha) {
  std::vector<double> shares;
  double top = -infinity, total = 0;
  for (const double shape : alpha) top = std::max(top, shares.emplace_back(log_gamma_draw(generator, shape)));
  for (double& share : shares) total += share = std::exp(share - top);
  const bool varies = std::count(alpha.begin(), alpha.end(), 0.0) + 1 < static_cast<Index>(alpha.size());
  for (std::size_t k = 0; k < shares.size(); ++k)
    shares[k] = varies && alpha[k] > 0 ? inside_unit(shares[k] / total) : shares[k] / total;
  return shares;
}

}  // namespace tmbpy::stats
