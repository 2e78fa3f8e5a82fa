// Bessel functions. Their integrals hold for every order alike, so derivatives by the order need no special
// case.
#include "library/math/formula.hpp"
#include "library/math/node.hpp"
#include "library/math/quadrature.hpp"
#include "library/math/stirling.hpp"

namespace tmbpy::stats {
namespace {

constexpr double max_cylinder_order = 1e4;  // of J and Y, whose integrals take time in proportion to it
constexpr int max_steps = 10000;  // of the trapezoid rule, which span the widest peak that a double allows

// sin(πx), exactly 0 at whole numbers.
double sin_pi(double x) {
  const double r = std::remainder(x, 2);
  return std::sin(pi * (std::abs(r) > 0.5 ? std::copysign(1, r) - r : r));
}

template <class T>
T sin_pi(const T& x) {
  return wave(pi * x, sin_pi(x.value()), sin_pi(x.value() + 0.5));
}

// A product in which a factor that is exactly 0 wins over an infinite one.
template <class T, class F>
T weighted(const T& weight, F value) {
  if (weight.value() == 0 && weight.is_constant()) return 0;
  const T factor = value();
  return weight.value() == 0 && std::isinf(factor.value()) ? T(0) : weight * factor;
}

// log(exp(x) K) from K = ½ ∫ exp(νt - x cosh t) dt, on which the trapezoid rule converges geometrically.
constexpr auto log_scaled_k = [](const auto& x, const auto& nu) -> std::decay_t<decltype(x)> {
  if (x.value() < 0 || std::isinf(nu.value())) return undefined;
  if (x.value() == 0 || x.value() == infinity) return x.value() == 0 ? infinity : -infinity;
  const double peak = std::asinh(nu.value() / x.value());
  // A fraction of the peak's width, 1 / √hypot(x, ν), and at most 0.2, so that the rule is exact to rounding.
  const double step = 1 / std::sqrt(24 + 2.5 * std::hypot(x.value(), nu.value()));
  const auto exponent = [&](double t) {
    const double half = std::sinh(t / 2);
    return nu * t - x * half * (2 * half);
  };
  const auto top = exponent(peak);
  std::decay_t<decltype(x)> sum = 1;
  for (const double direction : {step, -step})
    for (int k = 1; k < max_steps; ++k) {
      const auto relative = exponent(peak + k * direction) - top;
      if (!(relative.value() > -negligible_drop)) break;
      sum += exp(relative);
    }
  return top + log(sum * (step / 2));
};

// (x/2)^ν / Γ(ν + 1) Σ (sign x²/4)^k / (k! (ν + 1) ... (ν + k)): I for sign 1, and J for -1.
template <class T>
T power_series(const T& x, const T& nu, double sign) {
  const T ratio = sign / 4 * x * x, a = nu + 1;
  T sum = 1, term = 1;
  for (int k = 1; !is_negligible(term, sum); ++k) sum += term *= ratio / (k * (nu + k));
  T log_reciprocal = gamma_peak(a) - a * log(a) + a;
  if (nu.value() == 0) log_reciprocal[0] = 0;  // so that the value at 0 is exactly 1
  constexpr double near_zero = 0.01;           // below which derivatives through log x cancel
  if (x.value() > near_zero) return exp(nu * log(x / 2) + log_reciprocal) * sum;
  // Near 0 the power's derivatives are taken one by one, for those of a whole power end exactly.
  std::array<double, 4> power{};
  double coefficient = 1;
  for (int k = 0; k <= T::order && coefficient != 0; coefficient *= (nu.value() - k) / (k + 1), ++k)
    power[k] = coefficient * std::pow(x.value() / 2, nu.value() - k);
  if (x.value() > 0 && !nu.is_constant()) sum *= exp((nu - nu.value()) * log(x / 2));
  return compose(x / 2, power) * exp(log_reciprocal) * sum;
}

// exp(-shift) I for ν ≥ 0, by Schläfli's integral along the line through its saddle point c.
template <class T>
T bessel_i(const T& x, const T& nu, const T& shift) {
  if (x.value() < negligible_drop / 2) return power_series(x, nu, 1) * exp(-shift);
  const double c = std::asinh(nu.value() / x.value()), sinh_c = std::sinh(c), cosh_c = std::cosh(c);
  const T top = x * (sinh_c * sinh_c / (cosh_c + 1)) - nu * c + (x - shift);
  const auto integrand = [&](double angle) {
    const double half = std::sin(angle / 2);
    return exp(x * (-2 * cosh_c * half * half)) * cos(x * (sinh_c * std::sin(angle)) - nu * angle);
  };
  return exp(top + log(integrate(integrand, 0,
                                 2 * std::asin(std::sqrt(negligible_drop / 2 / x.value() / cosh_c)), 2) /
                       pi));
}

// ∫ exp(νt - x sinh t) dt from `start` on, in panels over which the exponent changes moderately.
template <class T>
T decaying_integral(const T& x, const T& nu, double start) {
  const auto exponent = [&](double t) { return nu * t - x * std::sinh(t); };
  // A panel is bounded by the growth of sinh, by the exponent's slope, and by its curvature.
  constexpr double max_width = 1.5, max_change = 30, max_deviations = 5, log_underflow = -800;
  T sum = 0;
  double top = -infinity;
  for (double t = start, level;
       (level = exponent(t).value()) > top - negligible_drop && sum.value() < infinity;) {
    top = std::max(top, level);
    if (top < log_underflow) break;
    const double growth = x.value() * std::cosh(t);
    const double width =
        std::min({max_width, max_change / std::abs(nu.value() - growth), max_deviations / std::sqrt(growth)});
    sum += integrate([&](double s) { return exp(exponent(s)); }, t, t + width);
    t += width;
  }
  return sum;
}

// Hankel's expansion of J (turn 0) or Y (turn ½), for large x.
template <class T>
T hankel_expansion(const T& x, const T& nu, double turn) {
  constexpr int max_terms = 60;  // the series diverges from about term 2x on
  T even = 1, odd = 0, term = 1;
  for (int k = 1; k < max_terms && !is_negligible(term, k % 2 == 0 ? odd : even); ++k) {
    term *= (4 * nu * nu - (2 * k - 1) * (2 * k - 1)) / ((k % 2 == 0 ? -8 : 8) * k * x);
    (k % 2 == 0 ? even : odd) += term;
  }
  // The angle is x - π phase. It is never formed, since a large x would swallow the phase.
  const T phase = nu / 2 + (0.25 + turn), sine = sin_pi(phase), cosine = sin_pi(phase + 0.5);
  return sqrt(2 / pi / x) * (cos(x) * (even * cosine + odd * sine) + sin(x) * (even * sine - odd * cosine));
}

// Whether the terms of that expansion fall below rounding before they grow.
bool is_far(double x, double nu) { return x > 30 + nu * nu / 8; }

// For a phase that turns at this rate over [0, π].
int panels_for(double rate) {
  constexpr double max_turn = 40;  // within what one panel of integrate() can follow
  return 1 + static_cast<int>(rate * pi / max_turn);
}

// For ν ≥ 0. Below the turning point J is tiny, so the path goes through the saddle point c.
template <class T>
T bessel_j(const T& x, const T& nu) {
  // Here the alternating series has terms of at most twice its first, so it does not cancel.
  if (x.value() * x.value() < 8 * (nu.value() + 1)) return power_series(x, nu, -1);
  if (is_far(x.value(), nu.value())) return hankel_expansion(x, nu, 0);
  const double cosh_c = std::max(1.0, nu.value() / x.value()), c = std::acosh(cosh_c), sinh_c = std::sinh(c);
  const auto integrand = [&](double angle) {
    return exp(x * (sinh_c * std::cos(angle)) - nu * c) * cos(x * (cosh_c * std::sin(angle)) - nu * angle);
  };
  const T arc = integrate(integrand, 0, pi, panels_for(x.value() * cosh_c + nu.value()));
  return (arc - weighted(sin_pi(nu), [&] { return decaying_integral(x, -nu, c); })) / pi;
}

// For ν ≥ 0.
template <class T>
T bessel_y(const T& x, const T& nu) {
  if (x.value() == 0) return -infinity;
  if (is_far(x.value(), nu.value())) return hankel_expansion(x, nu, 0.5);
  const auto integrand = [&](double angle) { return sin(x * std::sin(angle) - nu * angle); };
  const T arc = integrate(integrand, 0, pi, panels_for(x.value() + nu.value()));
  return (arc - decaying_integral(x, nu, 0) - sin_pi(nu + 0.5) * decaying_integral(x, -nu, 0)) / pi;
}

// I and J of a whole order are even or odd. Of any other they are not real below 0.
template <class T, class F>
T with_parity(const T& x, const T& nu, F at) {
  if (x.value() >= 0) return at(x);
  if (nu.value() != std::floor(nu.value())) return undefined;
  return sin_pi(nu + 0.5) * at(-x);
}

template <class T>
T any_bessel_i(const T& signed_x, const T& nu, bool scaled) {
  return with_parity(signed_x, nu, [&](const T& x) -> T {
    if (std::isinf(nu.value())) return undefined;
    if (x.value() == infinity) return scaled ? 0 : infinity;
    const T shift = scaled ? x : T(0);
    if (nu.value() >= 0) return bessel_i(x, nu, shift);
    return bessel_i(x, -nu, shift) -
           weighted(sin_pi(nu), [&] { return 2 / pi * exp(log_scaled_k(x, nu) - x - shift); });
  });
}

// J (turn 0) or Y (turn ½) of any order: a negative one rotates the pair (J, Y) by πν.
template <class T>
T cylinder(const T& x, const T& nu, double turn) {
  if (x.value() < 0 || std::abs(nu.value()) > max_cylinder_order) return undefined;
  if (x.value() == infinity) return 0;
  const T order = nu.value() < 0 ? -nu : nu, angle = nu.value() < 0 ? turn + nu : T(turn);
  return weighted(sin_pi(angle + 0.5), [&] { return bessel_j(x, order); }) +
         weighted(sin_pi(angle), [&] { return bessel_y(x, order); });
}

constexpr auto i_formula = [](const auto& x, const auto& nu) { return any_bessel_i(x, nu, false); };
constexpr auto scaled_i_formula = [](const auto& x, const auto& nu) { return any_bessel_i(x, nu, true); };
constexpr auto y_formula = [](const auto& x, const auto& nu) { return cylinder(x, nu, 0.5); };
constexpr auto j_formula = [](const auto& x, const auto& nu) {
  return with_parity(x, nu, [&](const auto& size) { return cylinder(size, nu, 0); });
};

Real log_besselK_scaled(const Real& x, const Real& nu) { return node<log_scaled_k>("besselK", x, nu); }

}  // namespace

Real besselI(const Real& x, const Real& nu) { return node<i_formula>("besselI", x, nu); }
Real besselI_scaled(const Real& x, const Real& nu) { return node<scaled_i_formula>("besselI_scaled", x, nu); }
Real besselJ(const Real& x, const Real& nu) { return node<j_formula>("besselJ", x, nu); }
Real besselY(const Real& x, const Real& nu) { return node<y_formula>("besselY", x, nu); }
Real besselK(const Real& x, const Real& nu) { return exp(log_besselK_scaled(x, nu) - x); }
Real besselK_scaled(const Real& x, const Real& nu) { return exp(log_besselK_scaled(x, nu)); }

Real matern(const Real& u, const Real& phi, const Real& kappa) {
  const Real x = u / phi;
  const auto correlation = [&]() -> Real {
    if (is_constant(kappa, 0.5)) return exp(-x);
    if (is_constant(kappa, 1.5)) return (1 + x) * exp(-x);
    if (is_constant(kappa, 2.5)) return (1 + x * (1 + x / 3)) * exp(-x);
    return where(
        equal(x, 0), 1,
        exp(kappa * log(x) + log_besselK_scaled(x, kappa) - x - (lgamma(kappa) + (kappa - 1) * log_2)));
  };
  return either(
             equal(u, infinity), [] { return 0; }, correlation) +
         require(less_equal(0, u) * positive(phi) * positive(kappa));
}

}  // namespace tmbpy::stats
