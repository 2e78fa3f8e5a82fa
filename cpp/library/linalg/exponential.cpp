// The matrix exponential: a Taylor polynomial of A / 2^s, squared s times. It needs only sums and products,
// so the same steps serve numbers, their derivatives and the tape.
#include <array>
#include <cmath>

#include "library/linalg/node.hpp"
#include "numeric/dense/array.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::linalg {
namespace {

using dense::Array;

// Scalar code must hold every squaring that any parameters may need. Beyond them, the result is NaN.
constexpr int most_recorded_squarings = 32;

// A matrix with its derivative in one direction.
template <class M>
struct Jet {
  M value, slope;
};

template <class M>
Jet<M> operator*(const Jet<M>& a, const Jet<M>& b) {
  Jet<M> product{a.value * b.value, a.value * b.slope};
  add_scaled(product.slope, 1, a.slope * b.value);
  return product;
}
template <class M>
Jet<M> operator*(double factor, Jet<M> a) {
  return {factor * std::move(a.value), factor * std::move(a.slope)};
}
template <class M>
void add_scaled(Jet<M>& a, double factor, const Jet<M>& b) {
  add_scaled(a.value, factor, b.value);
  add_scaled(a.slope, factor, b.slope);
}

Matrix operator*(const Matrix& a, const Matrix& b) { return multiply(a, b); }
Matrix operator*(const Real& factor, Matrix a) {
  for (Real& value : a.values) value *= factor;
  return a;
}
void add_scaled(Matrix& a, const Real& factor, const Matrix& b) {
  for (std::size_t k = 0; k < a.values.size(); ++k) a.values[k] += factor * b.values[k];
}

// The matrix itself, within any derivatives.
template <class M>
M& plain(M& a) {
  return a;
}
template <class M>
auto& plain(Jet<M>& a) {
  return plain(a.value);
}

// The polynomial's error is below rounding once ‖A³‖^(1/3) and ‖A⁴‖^(1/4) are at most 1/2. These can be far
// less than ‖A‖, and needless squarings lose accuracy (Al-Mohy and Higham, 2009).
template <class M>
Real squaring_count(const M& cube, const M& fourth) {
  const auto needed = [](const M& power, double exponent) {
    Real norm = 1e-9;
    for (const Real value : power.values) norm += abs(value);
    return ceil(log(norm) / (exponent * std::log(2.0)) + 1);
  };
  const auto larger = [](const Real& a, const Real& b) { return where(less(a, b), b, a); };
  return larger(larger(needed(fourth, 4), needed(cube, 3)), 0);
}

template <class M>
std::array<M, 4> first_powers(const M& a) {
  const M square = a * a;
  return {a, square, square * a, square * square};
}

// Σ (scale A)^k / k! to degree 16, by Horner's rule in the fourth power.
template <class M, class Scalar>
M taylor_polynomial(std::array<M, 4> powers, const Scalar& scale) {
  Scalar factor = 1;
  for (M& power : powers) power = (factor *= scale) * std::move(power);
  double coefficient = 1 / std::tgamma(17.0);
  M sum = coefficient * powers[3];
  for (int degree = 15; degree >= 0; --degree) {
    coefficient *= degree + 1;
    if (degree % 4 != 0) {
      add_scaled(sum, coefficient, powers[degree % 4 - 1]);
      continue;
    }
    for (Index j = 0; j < plain(sum).rows; ++j) plain(sum)(j, j) += degree == 0 ? 1 : coefficient;
    if (degree > 0) sum = sum * powers[3];
  }
  return sum;
}

template <class M>
M exponential(const M& a) {
  std::array<M, 4> powers = first_powers(a);
  const double count = squaring_count(plain(powers[2]), plain(powers[3])).value();
  if (!std::isfinite(count)) return NAN * a;
  M result = taylor_polynomial(std::move(powers), std::exp2(-count));
  for (int k = 0; k < count; ++k) result = result * result;
  return result;
}

Matrix scalar_exponential(const Matrix& a) {
  const std::array<Matrix, 4> powers = first_powers(a);
  const Real count = squaring_count(powers[2], powers[3]);
  Real scale = 1;
  for (int k = 0; k < most_recorded_squarings; ++k) scale = where(less(k, count), std::ldexp(0.5, -k), scale);
  Matrix result = taylor_polynomial(powers, where(less_equal(count, most_recorded_squarings), scale, NAN));
  for (int k = 0; k < most_recorded_squarings; ++k) {
    const Matrix square = result * result;
    const Real needed = less(k, count);
    for (std::size_t i = 0; i < result.values.size(); ++i)
      if (!is_zero(square.values[i])) result.values[i] = where(needed, square.values[i], result.values[i]);
  }
  return result;
}

// The adjoint of the derivative at A is the derivative at Aᵀ.
class ExponentialNode final : public Evaluation {
 public:
  explicit ExponentialNode(Index size) : size_(size) {}

  void forward(const double* x, double* y) override { exponential(point_ = matrix(x)).copy_to(y); }
  void tangent(const double* dx, double* dy) override {
    exponential(Jet<Array>{point_, matrix(dx)}).slope.copy_to(dy);
  }
  void reverse(const double* weights, double* gradient) override {
    exponential(Jet<Array>{transposed(point_), matrix(weights)}).slope.copy_to(gradient);
  }
  void curvature(const double* weights, const double* dx, double* product) override {
    const Jet<Jet<Array>> moving{{transposed(point_), matrix(weights)},
                                 {transposed(matrix(dx)), Array(size_, size_)}};
    exponential(moving).slope.slope.copy_to(product);
  }

 private:
  Array matrix(const double* x) const { return {size_, size_, x}; }

  Index size_;
  Array point_;
};

}  // namespace

Matrix expm(const Matrix& a) {
  require_square(a.rows, a.columns, "a matrix exponential");
  return by_blocks(a, [](const Matrix& block) {
    const Index size = block.rows;
    if (size == 1) return Matrix(1, 1, {exp(block(0, 0))});
    if (!allows_node(block.values)) return scalar_exponential(block);
    return Matrix(size, size,
                  apply_node<ExponentialNode>("matrix exponential", size * size, block.values, size));
  });
}

}  // namespace tmbpy::linalg
