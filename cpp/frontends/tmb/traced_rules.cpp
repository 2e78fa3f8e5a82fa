// The derivative of each operation on Traced.
#include <map>

#include "tmb/traced.hpp"
#include "tmbpy/distributions.hpp"

namespace tmbpy::tmb {
namespace {

using Values = const TracedValues&;

// `slope` takes the argument and the result.
template <class Slope>
Traced unary(const Traced& x, const Real& value, Slope slope) {
  if (x.node() < 0) return value;
  return trace({x}, {value},
               [slope](Values x, Values y, Values w) { return TracedValues{w[0] * slope(x[0], y[0])}; })[0];
}

// `pullback` takes both arguments, the result and the weight.
template <class Rule>
Traced binary(const Traced& a, const Traced& b, const Real& value, Rule pullback) {
  if (a.node() < 0 && b.node() < 0) return value;
  return trace({a, b}, {value},
               [pullback](Values x, Values y, Values w) { return pullback(x[0], x[1], y[0], w[0]); })[0];
}

}  // namespace
}  // namespace tmbpy::tmb

namespace tmbpy::traced {

#define TMBPY_BINARY(name, value, by_a, by_b)                                                                \
  Traced name(const Traced& a, const Traced& b) {                                                            \
    return tmb::binary(                                                                                      \
        a, b, value, []([[maybe_unused]] auto a, [[maybe_unused]] auto b, [[maybe_unused]] auto y, auto w) { \
          return tmb::TracedValues{by_a, by_b};                                                              \
        });                                                                                                  \
  }
TMBPY_BINARY(operator+, a.real() + b.real(), w, w)
TMBPY_BINARY(operator-, a.real() - b.real(), w, -w)
TMBPY_BINARY(operator*, a.real() * b.real(), w* b, w* a)
TMBPY_BINARY(operator/, a.real() / b.real(), w / b, -w* y / b)

#define TMBPY_UNARY(name, slope)                                                                       \
  Traced name(const Traced& x) {                                                                       \
    return tmb::unary(x, name(x.real()),                                                               \
                      []([[maybe_unused]] auto x, [[maybe_unused]] auto y) { return Traced(slope); }); \
  }
TMBPY_UNARY(operator-, -1)
TMBPY_UNARY(exp, y)
TMBPY_UNARY(expm1, exp(x))
TMBPY_UNARY(log, 1 / x)
TMBPY_UNARY(log1p, 1 / (1 + x))
TMBPY_UNARY(sqrt, 0.5 / y)
TMBPY_UNARY(sin, cos(x))
TMBPY_UNARY(cos, -sin(x))
TMBPY_UNARY(tan, 1 + y * y)
TMBPY_UNARY(asin, 1 / sqrt(1 - x * x))
TMBPY_UNARY(acos, -1 / sqrt(1 - x * x))
TMBPY_UNARY(atan, 1 / (1 + x * x))
TMBPY_UNARY(sinh, cosh(x))
TMBPY_UNARY(cosh, sinh(x))
TMBPY_UNARY(tanh, 1 - y * y)
TMBPY_UNARY(erf, M_2_SQRTPI* exp(-x* x))
TMBPY_UNARY(lgamma, tmb::polygamma(0, x))
TMBPY_UNARY(abs, tmbpy::sign(x.real()))

Traced pow(const Traced& base, const Traced& exponent) {
  if (exponent.node() >= 0) return exp(exponent * log(base));
  const Real power = exponent.real();
  // The slope of x⁰ is 0 even at x = 0.
  return tmb::unary(base, pow(base.real(), power),
                    [power](auto x, auto) { return power * pow(x, where(equal(power, 0), 0, power - 1)); });
}

}  // namespace tmbpy::traced

namespace tmbpy::tmb {
namespace {

Traced logistic(const Traced& x) {
  return unary(x, invlogit(x.real()), [](auto x, auto y) { return y * logistic(-x); });
}

Traced softplus(const Traced& x) {
  return unary(x, log1p_exp(x.real()), [](auto x, auto) { return logistic(x); });
}

Traced standard_pnorm(const Traced& x) {
  return unary(x, stats::pnorm(x.real(), 0, 1),
               [](auto x, auto) { return exp(-x * x / 2) / std::sqrt(2 * M_PI); });
}

Traced log_beta(const Traced& a, const Traced& b) { return lgamma(a) + lgamma(b) - lgamma(a + b); }
Traced log_choose(const Traced& n, const Traced& k) { return -log1p(n) - log_beta(k + 1, n - k + 1); }

Traced log_nbinom(const Traced& x, const Traced& size, const Traced& prob) {
  return log_choose(x + size - 1, x) + size * log(prob) + x * log1p(-prob);
}

using Formulas = std::map<std::string, Traced (*)(Values)>;

const Formulas& log_densities() {
  static const Formulas formulas = {
      {"dnorm", [](Values a) { return -pow((a[0] - a[1]) / a[2], 2) / 2 - log(a[2] * std::sqrt(2 * M_PI)); }},
      {"dexp", [](Values a) { return log(a[1]) - a[0] * a[1]; }},
      {"dgamma",
       [](Values a) { return (a[1] - 1) * log(a[0]) - a[0] / a[2] - a[1] * log(a[2]) - lgamma(a[1]); }},
      {"dbeta",
       [](Values a) { return (a[1] - 1) * log(a[0]) + (a[2] - 1) * log1p(-a[0]) - log_beta(a[1], a[2]); }},
      {"dt",
       [](Values a) {
         return -(a[1] + 1) / 2 * log1p(a[0] * a[0] / a[1]) - log(a[1]) / 2 - log_beta(a[1] / 2, 0.5);
       }},
      {"dpois", [](Values a) { return a[0] * log(a[1]) - a[1] - lgamma(a[0] + 1); }},
      {"dbinom",
       [](Values a) { return log_choose(a[1], a[0]) + a[0] * log(a[2]) + (a[1] - a[0]) * log1p(-a[2]); }},
      {"dbinom_robust",
       [](Values a) { return log_choose(a[1], a[0]) + a[0] * a[2] - a[1] * softplus(a[2]); }},
      {"dnbinom", [](Values a) { return log_nbinom(a[0], a[1], a[2]); }},
      {"dnbinom2", [](Values a) { return log_nbinom(a[0], a[1] * a[1] / (a[2] - a[1]), a[1] / a[2]); }},
  };
  return formulas;
}

const Formulas& functions() {
  static const Formulas formulas = {
      {"invlogit", [](Values a) { return logistic(a[0]); }},
      {"logit", [](Values a) { return log(a[0]) - log1p(-a[0]); }},
      {"logspace_add", [](Values a) { return a[0] + softplus(a[1] - a[0]); }},
      {"logspace_sub", [](Values a) { return a[0] + log(-expm1(a[1] - a[0])); }},
      {"lfactorial", [](Values a) { return lgamma(a[0] + 1); }},
      {"lbeta", [](Values a) { return log_beta(a[0], a[1]); }},
      {"pnorm", [](Values a) { return standard_pnorm((a[0] - a[1]) / a[2]); }},
      {"squeeze",
       [](Values a) { return unary(a[0], stats::squeeze(a[0].real()), [](auto, auto) { return 1; }); }},
  };
  return formulas;
}

[[noreturn]] void refuse(const char* what) {
  fail(ErrorKind::value,
       "tmbpy lacks this feature of TMB: autodiff:: and the reverse code of an atomic function cannot "
       "differentiate %s",
       what);
}

}  // namespace

Real untraced(const Traced& x) {
  if (x.node() >= 0) refuse("through this operation");
  return x.real();
}

Traced select(const Real& mask, const Traced& if_true, const Traced& if_false) {
  return binary(if_true, if_false, where(mask, if_true.real(), if_false.real()),
                [mask](auto, auto, auto, auto w) {
                  return TracedValues{select(mask, w, Traced()), select(mask, Traced(), w)};
                });
}

Traced polygamma(int order, const Traced& x) {
  return unary(x, stats::polygamma(order, x.real()),
               [order](auto x, auto) { return polygamma(order + 1, x); });
}

Traced call_traced(const char* name, Values arguments, bool give_log) {
  if (const auto found = functions().find(name); found != functions().end()) return found->second(arguments);
  const auto found = log_densities().find(name);
  if (found == log_densities().end()) refuse(name);
  return give_log ? found->second(arguments) : exp(found->second(arguments));
}

Traced negative_log_density(const Gaussian& gaussian, Values x) {
  // Q x is linear and Q is symmetric, so it is its own pullback.
  struct Precision {
    Gaussian gaussian;
    TracedValues operator()(Values, Values, Values w) const {
      linalg::Vector values;
      for (const Traced& value : w) values.push_back(value.real());
      return trace(w, gaussian.precision_times(values), *this);
    }
  };
  const TracedValues product = Precision{gaussian}({}, {}, x);
  Traced total = -gaussian.log_density(linalg::Vector(x.size()));
  for (std::size_t i = 0; i < x.size(); ++i) total += x[i] * product[i] / 2;
  return total;
}

}  // namespace tmbpy::tmb
