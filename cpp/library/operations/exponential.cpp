// The matrix exponential: a Taylor polynomial of A / 2^s, squared s times.
//
// Beside a fast rate, a slow one is so small in A / 2^s that adding 1 would round it away. So the result is
// held as D + F, where the diagonal D has a 1 wherever the result is still near 1, and otherwise a 0.
#include <array>
#include <cmath>
#include <utility>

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

// Of matrices so small that a sum stays in registers, and a call of the kernels would take longer.
template <int size>
void multiply_small(const double* a, const double* b, Index count, double* product) {
  constexpr int entries = size * size;
  for (Index number = 0; number < count; ++number) {
    double sum[entries] = {};
    for (Index left = number;; left = (left - 1) & number) {
      const double *x = a + left * entries, *y = b + (number ^ left) * entries;
#pragma GCC unroll 6
      for (int k = 0; k < size; ++k)
#pragma GCC unroll 36
        for (int p = 0; p < entries; ++p) sum[p] += x[p % size + k * size] * y[k + p / size * size];
      if (left == 0) break;
    }
    std::copy_n(sum, entries, product + number * entries);
  }
}

Series operator*(const Series& a, const Series& b) {
  const Index size = a.size;
  Series product(size, a.count);
  constexpr std::array small{multiply_small<2>, multiply_small<3>, multiply_small<4>, multiply_small<5>};
  if (size >= 2 && size < 2 + static_cast<Index>(small.size())) {
    small[size - 2](a.panel(0).data, b.panel(0).data, a.count, product[0]);
    return product;
  }
  for (Index left = 0; left < a.count; ++left) {
    for (Index right = 0; right < a.count; ++right) {
      if (left & right) continue;
      dense::add_product({size, size, size, 1, a.panel(left), view(b.panel(right))},
                         {product[left | right], size});
    }
  }
  return product;
}

// The polynomial's error is below rounding once ‖A‖ is at most 1/2.
constexpr int degree = 16;

// Σ A^k / k! from k = 1 on, by Horner's rule in the fourth power.
Series taylor_polynomial(const Series& a) {
  const Series square = a * a, powers[] = {a, square, square * a, square * square};
  static const double last_coefficient = 1 / std::tgamma(degree + 1);
  double coefficient = last_coefficient;
  Series sum = powers[3];
  sum.coefficients *= coefficient;
  for (int k = degree - 1; k > 0; --k) {
    coefficient *= k + 1;
    if (k % 4 != 0) {
      add_scaled(sum.coefficients, coefficient, powers[k % 4 - 1].coefficients);
      continue;
    }
    for (Index j = 0; j < sum.size; ++j) sum.coefficients(j, j) += coefficient;
    sum = sum * powers[3];
  }
  return sum;
}

// (D + F)² = D + (D F + F D + F²). A 1 moves into F first, if a result that decays would cancel against it.
void square(std::vector<double>& d, Series& f) {
  for (Index j = 0; j < f.size; ++j)
    if (std::abs(f.coefficients(j, j)) > 0.5) f.coefficients(j, j) += std::exchange(d[j], 0);
  Series next = f * f;
  double *entry = f[0], *sum = next[0];
  for (Index number = 0; number < f.count; ++number)
    for (const double right : d)
      for (const double left : d) *sum++ += (left + right) * *entry++;
  f = std::move(next);
}

// Of A alone, exp(A). With more inputs, its derivative along each of them in turn.
class Exponential final : public Operation {
  void value(const Operands& x, Result* y) const override {
    Series a(x[0].rows, Index{1} << (x.size() - 1));
    for (Index k = 0; k < x.size(); ++k) std::copy(x[k].values.begin(), x[k].values.end(), a[(1 << k) / 2]);
    const double norm = x[0].largest_column_sum();
    const int squarings = std::isfinite(norm) && norm >= 0.5 ? std::ilogb(norm) + 2 : 0;
    a.coefficients *= std::isfinite(norm) ? std::ldexp(1.0, -squarings) : NAN;
    Series result = taylor_polynomial(a);
    std::vector<double> d(a.size, 1);
    for (int k = 0; k < squarings; ++k) square(d, result);
    for (Index j = 0; j < a.size; ++j) result.coefficients(j, j) += d[j];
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
