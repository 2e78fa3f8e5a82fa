#include "ir/primitives.hpp"

#include <algorithm>
#include <cmath>
#include <complex>

#include "numeric/lanes/lanes.hpp"

namespace tmbpy {
namespace {

using Derivatives = std::array<double, max_order + 1>;

template <Derivatives (*Formula)(double)>
void one_by_one(const Block& block) {
  for (int i = 0; i < block.count; ++i) {
    const Derivatives y = Formula(block.arguments[0][i]);
    for (int k = 0; k <= block.order; ++k) block.partials[k][i] = y[k];
  }
}

template <double (*Step)(double)>
void steps(const Block& block) {
  for (int i = 0; i < block.count; ++i) block.partials[0][i] = Step(block.arguments[0][i]);
}

void outweighs_formula(const Block& block) {
  for (int i = 0; i < block.count; ++i)
    block.partials[0][i] = std::abs(block.arguments[0][i]) > std::abs(block.arguments[1][i]);
}

// Functions of two arguments. Formula(x, y, block) gives a callable for the partial of orders (i, j).
template <class Formula>
void pairwise(const Block& block) {
  for (int n = 0; n < block.count; ++n) {
    const Formula partial(block.arguments[0][n], block.arguments[1][n], block);
    for (int order = 0, number = 0; order <= block.order; ++order) {
      for (int j = 0; j <= order; ++j) block.partials[number++][n] = partial(order - j, j);
    }
  }
}

struct Quotient {
  Quotient(double x, double y, const Block&) : quotient(x / y), reciprocal(1 / y) {}
  double operator()(int i, int j) const {
    double partial = i == 0 ? quotient : i == 1 ? reciprocal : 0;
    for (int k = 1; k <= j; ++k) partial = strong_multiply(partial, -k * reciprocal);
    return partial;
  }
  double quotient, reciprocal;
};

// ∂ⁱ/∂xⁱ xʸ = y (y - 1) ⋯ (y - i + 1) xʸ⁻ⁱ, and Leibniz's rule gives its derivatives by y. A zero coefficient
// or power wins over log 0 and 1 / 0, which gives the limits at base 0.
struct Power {
  Power(double x, double y, const Block& block) : y(y) {
    powers[0] = std::pow(x, y);
    for (int i = 1; i <= block.order; ++i) {
      powers[i] = std::isnormal(powers[i - 1]) && std::isnormal(x) ? powers[i - 1] / x : std::pow(x, y - i);
    }
    if (block.order > 0 && (block.active & 2)) log_x = std::log(x);
  }

  double operator()(int i, int j) const {
    const double falling[][3] = {
        {1, 0, 0}, {y, 1, 0}, {y * (y - 1), 2 * y - 1, 2}, {y * (y - 1) * (y - 2), 0, 0}};
    double sum = falling[i][0];
    for (int m = 1; m <= j; ++m) {
      const double binomial = m == j ? 1 : j;
      sum = strong_multiply(sum, log_x) + (m <= i ? binomial * falling[i][m] : 0);
    }
    return strong_multiply(sum, powers[i]);
  }

  double y, log_x = 0, powers[max_order + 1] = {};
};

// atan2(y, x) is the imaginary part of log(x + iy).
struct Angle {
  Angle(double y, double x, const Block&) : angle(std::atan2(y, x)), reciprocal(1.0 / std::complex(x, y)) {}
  double operator()(int i, int j) const {
    if (i + j == 0) return angle;
    std::complex<double> partial = reciprocal;
    for (int k = 1; k < i + j; ++k) partial *= -1.0 * k * reciprocal;
    for (int k = 0; k < i; ++k) partial = {-partial.imag(), partial.real()};
    return partial.imag();
  }
  double angle;
  std::complex<double> reciprocal;
};

double sign_of(double x) { return x > 0 ? 1 : x < 0 ? -1 : x == 0 ? 0 : x; }
double zero_of(double x) { return 0 * x; }
double floor_of(double x) { return std::floor(x); }
double ceil_of(double x) { return std::ceil(x); }
double trunc_of(double x) { return std::trunc(x); }
double rint_of(double x) { return std::rint(x); }

// The sign of a 0 says from which side it is reached.
Derivatives abs_formula(double x) { return {std::abs(x), std::isnan(x) ? x : std::copysign(1.0, x), 0, 0}; }

void gate_formula(const Block& block) {
  for (int i = 0; i < block.count; ++i) block.partials[0][i] = block.arguments[0][i] * block.arguments[1][i];
  if (block.order > 0) std::copy_n(block.arguments[0], block.count, block.partials[2]);
}

Derivatives expm1_formula(double x) {
  const double slope = std::exp(x);
  return {std::expm1(x), slope, slope, slope};
}

Derivatives sqrt_formula(double x) {
  const double y = std::sqrt(x), slope = 0.5 / y, r = 4 * slope * slope;
  return {y, slope, -0.5 * slope * r, 0.75 * slope * r * r};
}

// Functions with f″ = sign × f.
Derivatives oscillation(double y, double slope, double sign) { return {y, slope, sign * y, sign * slope}; }
Derivatives sin_formula(double x) { return oscillation(std::sin(x), std::cos(x), -1); }
Derivatives cos_formula(double x) { return oscillation(std::cos(x), -std::sin(x), -1); }
Derivatives sinh_formula(double x) { return oscillation(std::sinh(x), std::cosh(x), 1); }
Derivatives cosh_formula(double x) { return oscillation(std::cosh(x), std::sinh(x), 1); }

// Functions with f′ = 1 + sign × f² = 1 / cosine².
Derivatives tangent(double y, double cosine, double sign) {
  const double slope = 1 / (cosine * cosine);
  return {y, slope, 2 * sign * y * slope, 2 * sign * slope * (slope + 2 * sign * y * y)};
}
Derivatives tan_formula(double x) { return tangent(std::tan(x), std::cos(x), 1); }
Derivatives tanh_formula(double x) { return tangent(std::tanh(x), std::cosh(x), -1); }

// Functions whose slope is a multiple of q^-power, for a quadratic q with q′ = 2 sign x.
Derivatives inverse(double y, double slope, double x, double q, double sign, double power) {
  const double ratio = 2 * sign * x / q;
  return {y, slope, -power * slope * ratio, power * slope * ((power + 1) * ratio * ratio - 2 * sign / q)};
}
Derivatives asin_formula(double x) {
  const double q = (1 - x) * (1 + x);
  return inverse(std::asin(x), 1 / std::sqrt(q), x, q, -1, 0.5);
}
Derivatives acos_formula(double x) {
  const double q = (1 - x) * (1 + x);
  return inverse(std::acos(x), -1 / std::sqrt(q), x, q, -1, 0.5);
}
Derivatives atan_formula(double x) { return inverse(std::atan(x), 1 / (1 + x * x), x, 1 + x * x, 1, 1); }
Derivatives asinh_formula(double x) {
  return inverse(std::asinh(x), 1 / std::hypot(1, x), x, 1 + x * x, 1, 0.5);
}
Derivatives acosh_formula(double x) {
  const double q = (x - 1) * (x + 1);
  return inverse(std::acosh(x), 1 / std::sqrt(q), x, q, 1, 0.5);
}
Derivatives atanh_formula(double x) {
  const double q = (1 - x) * (1 + x);
  return inverse(std::atanh(x), 1 / q, x, q, -1, 1);
}

Derivatives error_function(double y, double x, double sign) {
  const double slope = sign * 1.1283791670955126 * std::exp(-x * x);
  return {y, slope, strong_multiply(slope, -2 * x), strong_multiply(slope, 4 * x * x - 2)};
}
Derivatives erf_formula(double x) { return error_function(std::erf(x), x, 1); }
Derivatives erfc_formula(double x) { return error_function(std::erfc(x), x, -1); }

// The zero_partials of a function that has only these.
template <class... Numbers>
constexpr unsigned only(Numbers... numbers) {
  return ~((1u << numbers) | ...);
}

}  // namespace

namespace primitive {

const Function divide{"/", 2, pairwise<Quotient>, only(0, 1, 2, 4, 5, 8, 9)};
const Function pow{"pow", 2, pairwise<Power>, 0, Piece::root};
const Function atan2{"atan2", 2, pairwise<Angle>};
const Function exp{"exp", 1, in_lanes<&LaneFunctions::exp>, 0, Piece::smooth, 3};
const Function expm1{"expm1", 1, one_by_one<expm1_formula>};
const Function log{"log", 1, in_lanes<&LaneFunctions::log>, 0, Piece::smooth, 3};
const Function log1p{"log1p", 1, in_lanes<&LaneFunctions::log1p>, 0, Piece::smooth, 3};
const Function sqrt{"sqrt", 1, one_by_one<sqrt_formula>, 0, Piece::root, 3};
const Function abs{"abs", 1, one_by_one<abs_formula>, only(0, 1), Piece::size, 0.5};
const Function erf{"erf", 1, one_by_one<erf_formula>};
const Function erfc{"erfc", 1, one_by_one<erfc_formula>};
const Function lgamma{"lgamma", 1, in_lanes<&LaneFunctions::lgamma>, 0, Piece::smooth, 10};
const Function invlogit{"invlogit", 1, in_lanes<&LaneFunctions::invlogit>, 0, Piece::smooth, 3};
const Function log1p_exp{"log1p_exp", 1, in_lanes<&LaneFunctions::log1p_exp>, 0, Piece::smooth, 3};
const Function logspace_add{"logspace_add", 2, in_lanes<&LaneFunctions::logspace_add>, 0, Piece::smooth, 4};
const Function sin{"sin", 1, one_by_one<sin_formula>};
const Function cos{"cos", 1, one_by_one<cos_formula>};
const Function tan{"tan", 1, one_by_one<tan_formula>};
const Function asin{"asin", 1, one_by_one<asin_formula>};
const Function acos{"acos", 1, one_by_one<acos_formula>};
const Function atan{"atan", 1, one_by_one<atan_formula>};
const Function sinh{"sinh", 1, one_by_one<sinh_formula>};
const Function cosh{"cosh", 1, one_by_one<cosh_formula>};
const Function tanh{"tanh", 1, one_by_one<tanh_formula>};
const Function asinh{"asinh", 1, one_by_one<asinh_formula>};
const Function acosh{"acosh", 1, one_by_one<acosh_formula>};
const Function atanh{"atanh", 1, one_by_one<atanh_formula>};
const Function sign{"sign", 1, steps<sign_of>, only(0), Piece::comparison, 0.5};
const Function floor{"floor", 1, steps<floor_of>, only(0), Piece::step};
const Function ceil{"ceil", 1, steps<ceil_of>, only(0), Piece::step};
const Function trunc{"trunc", 1, steps<trunc_of>, only(0), Piece::step};
const Function rint{"rint", 1, steps<rint_of>, only(0), Piece::step};
const Function less{"<", 2, in_lanes<&LaneFunctions::less>, only(0), Piece::comparison, 0.5};
const Function less_equal{"<=", 2, in_lanes<&LaneFunctions::less_equal>, only(0), Piece::comparison, 0.5};
const Function equal{"==", 2, in_lanes<&LaneFunctions::equal>, only(0), Piece::comparison, 0.5};
const Function select{"where", 3, in_lanes<&LaneFunctions::select>, only(0, 2, 3), Piece::choice, 0.5};
const Function zero{"0 × ", 1, steps<zero_of>, only(0), Piece::smooth, 0.5};
const Function outweighs{"pivoting", 2, outweighs_formula, only(0), Piece::smooth, 0.5};
const Function pivot_root{"sqrt", 1, one_by_one<sqrt_formula>, 0, Piece::smooth, 3};
const Function gate{"*", 2, gate_formula, only(0, 2), Piece::gate, 0.5};
const Function norm{"sqrt", 1, one_by_one<sqrt_formula>, 0, Piece::norm, 3};

}  // namespace primitive

int next_partial(const Function& function, int number, int argument) {
  Orders orders = partial_orders[function.arity][number];
  ++orders[argument];
  const int next = partial_number(function.arity, orders[0], orders[1], orders[2]);
  return (function.zero_partials >> next & 1) ? -1 : next;
}

std::array<double, max_partials> partials_at(const Function& function, const double* arguments, int order,
                                             unsigned active) {
  const int count = partial_count(function.arity, order);
  double inputs[max_arity][most_lanes], outputs[max_partials][most_lanes];
  const double* input_rows[max_arity] = {inputs[0], inputs[1], inputs[2]};
  double* output_rows[max_partials];
  for (int k = 0; k < function.arity; ++k) std::fill_n(inputs[k], most_lanes, arguments[k]);
  for (int n = 0; n < count; ++n) (output_rows[n] = outputs[n])[0] = 0;
  function.evaluate({1, order, active, input_rows, output_rows, &function});
  std::array<double, max_partials> partials;
  for (int n = 0; n < count; ++n) partials[n] = (function.zero_partials >> n & 1) ? 0 : outputs[n][0];
  return partials;
}

BlockBuffers::BlockBuffers() {
  for (int k = 0; k < max_arity; ++k) argument_rows_[k] = arguments[k];
  for (int n = 0; n < max_partials; ++n) partial_rows_[n] = partials[n];
}

}  // namespace tmbpy
