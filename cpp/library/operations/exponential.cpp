// The matrix exponential: a Taylor polynomial of A / 2^s, squared s times.
#include <array>
#include <cmath>

#include "library/operations/operations.hpp"

namespace tmbpy::operations {
namespace {

// A matrix polynomial in ε₁, ε₂, …, where each εᵢ² = 0. Bit i of a coefficient's number says if it has εᵢ.
struct Series {
  Series(Index size, Index count) : size(size), count(count), coefficients(size, size * count) {}
  double* operator[](Index number) { return &coefficients(0, number * size); }
  dense::ConstPanel panel(Index number) const { return coefficients.panel().from(0, number * size); }

  Index size, count;
  Array coefficients;
};

Series operator*(const Series& a, const Series& b) {
  const Index size = a.size;
  Series product(size, a.count);
  for (Index left = 0; left < a.count; ++left) {
    for (Index right = 0; right < a.count; ++right) {
      if (left & right) continue;
      dense::add_product({size, size, size, 1, a.panel(left), view(b.panel(right))},
                         {product[left | right], size});
    }
  }
  return product;
}

// The polynomial's error is below rounding once ‖A³‖^(1/3) and ‖A⁴‖^(1/4) are at most 1/2. These can be far
// less than ‖A‖, and needless squarings lose accuracy (Al-Mohy and Higham, 2009).
constexpr int degree = 16;

double squarings_for(const Series& power, int exponent) {
  double norm = 0;
  for (Index k = 0; k < power.size * power.size; ++k) norm += std::abs(power.coefficients.values[k]);
  return std::max(std::ceil(std::log2(norm) / exponent + 1), 0.0);
}

// Σ (scale A)^k / k!, by Horner's rule in the fourth power.
Series taylor_polynomial(std::array<Series, 4> powers, double scale) {
  double factor = 1, coefficient = 1 / std::tgamma(degree + 1);
  for (Series& power : powers) power.coefficients *= factor *= scale;
  Series sum = powers[3];
  sum.coefficients *= coefficient;
  for (int k = degree - 1; k >= 0; --k) {
    coefficient *= k + 1;
    if (k % 4 != 0) {
      add_scaled(sum.coefficients, coefficient, powers[k % 4 - 1].coefficients);
      continue;
    }
    for (Index j = 0; j < sum.size; ++j) sum.coefficients(j, j) += k == 0 ? 1 : coefficient;
    if (k > 0) sum = sum * powers[3];
  }
  return sum;
}

// Of A alone, exp(A). With more inputs, its derivative along each of them in turn.
class Exponential final : public Operation {
  void value(const Operands& x, Result* y) const override {
    Series a(x[0].rows, Index{1} << (x.size() - 1));
    for (Index k = 0; k < x.size(); ++k) std::copy(x[k].values.begin(), x[k].values.end(), a[(1 << k) / 2]);
    const Series square = a * a;
    std::array<Series, 4> powers{a, square, square * a, square * square};
    const double squarings = std::max(squarings_for(powers[3], 4), squarings_for(powers[2], 3));
    const bool is_finite = std::isfinite(squarings);
    Series result = taylor_polynomial(std::move(powers), is_finite ? std::exp2(-squarings) : NAN);
    for (int k = 0; is_finite && k < squarings; ++k) result = result * result;
    std::copy_n(result[a.count - 1], a.size * a.size, y[0].matrix.assign(a.size, a.size).values.begin());
  }
  // The adjoint of a derivative at A is the derivative at Aᵀ.
  Expressions pullback(const Expressions& x, const Expressions&, const Expressions& w) const override {
    Expressions turned;
    for (const Expression& input : x) turned.push_back(transposed(input));
    return pull_back_derivative(shared_from_this(), turned, 1, w[0]);
  }
};

}  // namespace

Expression exponential(Expression a) { return call<Exponential>({a})[0]; }

}  // namespace tmbpy::operations
