// Factors and inverses of dense positive definite matrices.
#include <algorithm>
#include <cmath>

#include "library/linalg/node.hpp"
#include "numeric/dense/array.hpp"
#include "numeric/sparse/factor.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::linalg {
namespace {

using dense::Array;
using dense::packed_size;

// The lower triangle with half of the diagonal, so that half(S) + half(S)ᵀ = S for a symmetric S.
Array half(Array a) {
  for (Index j = 0; j < a.rows; ++j) {
    std::fill_n(&a(0, j), j, 0.0);
    a(j, j) /= 2;
  }
  return a;
}

// NaN unless the matrix is positive definite.
Array cholesky_factor(Index size, const double* packed) {
  Array factor = dense::unpack_lower(size, packed);
  if (dense::factor_columns(size, size, factor.panel()) < size) return NAN * std::move(factor);
  for (Index j = 0; j < size; ++j) std::fill_n(&factor(0, j), j, 0.0);
  return factor;
}

// L from A, both packed. Its change is L M, where M = half(L⁻¹ dA L⁻ᵀ).
class CholeskyNode final : public Evaluation {
 public:
  explicit CholeskyNode(Index size) : size_(size) {}

  void forward(const double* x, double* y) override { pack(factor_ = cholesky_factor(size_, x), y); }
  void tangent(const double* dx, double* dy) override { pack(factor_ * relative_change(dx), dy); }
  // L⁻ᵀ P L⁻¹, where P = half(Lᵀ W).
  void reverse(const double* weights, double* gradient) override {
    fold(divided(half(transposed(factor_) * dense::unpack_lower(size_, weights)), dense::divide_by_lower),
         gradient);
  }
  void curvature(const double* weights, const double* dx, double* product) override {
    const Array m = relative_change(dx), mt = transposed(m);
    const Array weighted = transposed(factor_) * dense::unpack_lower(size_, weights), p = half(weighted);
    fold(divided(half(mt * weighted) - mt * p - p * m, dense::divide_by_lower), product);
  }

 private:
  // (a D)ᵀ D, where D is L⁻¹ or L⁻ᵀ. Callers need it only up to a transpose.
  Array divided(Array a, decltype(dense::divide_by_lower) divide) const {
    divide(size_, size_, a.panel(), factor_.panel(), 1);
    a = transposed(a);
    divide(size_, size_, a.panel(), factor_.panel(), 1);
    return a;
  }
  Array relative_change(const double* dx) const {
    return half(divided(dense::unpack_symmetric(size_, dx), dense::divide_by_transposed));
  }

  Index size_;
  Array factor_;
};

// Q = A⁻¹ from A, both packed, and then log det A.
class InverseNode final : public Evaluation {
 public:
  explicit InverseNode(Index size) : size_(size), inverse_(size, size) {}

  void forward(const double* x, double* y) override {
    const Array factor = cholesky_factor(size_, x);
    dense::invert_columns(size_, size_, factor.panel(), inverse_.panel());
    sparse::LogProduct root;
    for (Index j = 0; j < size_; ++j) root.multiply(factor(j, j));
    *pack(inverse_, y) = 2 * root.value();
  }
  void tangent(const double* dx, double* dy) override {
    const Array change = dense::unpack_symmetric(size_, dx);
    *pack(-1 * between_inverses(change), dy) = inner(inverse_, change);
  }
  // w Q - Q W Q.
  void reverse(const double* weights, double* gradient) override {
    Array result = -1 * between_inverses(inverse_weights(weights));
    add_scaled(result, weights[packed_size(size_)], inverse_);
    fold(result, gradient);
  }
  void curvature(const double* weights, const double* dx, double* product) override {
    const Array decrease = between_inverses(dense::unpack_symmetric(size_, dx));
    Array result = 2 * (decrease * inverse_weights(weights) * inverse_);
    add_scaled(result, -weights[packed_size(size_)], decrease);
    fold(result, product);
  }

 private:
  Array between_inverses(const Array& symmetric) const {
    return symmetric_product(inverse_ * symmetric, inverse_);
  }
  // The symmetric W for which the weights give tr(W Q).
  Array inverse_weights(const double* weights) const {
    Array w = 0.5 * dense::unpack_symmetric(size_, weights);
    for (Index j = 0; j < size_; ++j) w(j, j) *= 2;
    return w;
  }

  Index size_;
  Array inverse_;
};

Vector packed_lower(const Matrix& a) {
  Vector packed;
  packed.reserve(packed_size(a.rows));
  for (Index j = 0; j < a.rows; ++j) packed.insert(packed.end(), &a(j, j), &a(j, j) + (a.rows - j));
  return packed;
}

Matrix unpacked(Index size, const Vector& packed, bool symmetric) {
  Matrix result(size, size);
  auto next = packed.begin();
  for (Index j = 0; j < size; ++j) {
    for (Index i = j; i < size; ++i) {
      result(i, j) = *next++;
      if (symmetric) result(j, i) = result(i, j);
    }
  }
  return result;
}

Matrix scalar_cholesky(const Matrix& a) {
  Matrix factor = unpacked(a.rows, packed_lower(a), false);
  for (Index j = 0; j < a.rows; ++j) {
    poll_interrupt();
    for (Index k = 0; k < j; ++k) {
      if (is_zero(factor(j, k))) continue;
      for (Index i = j; i < a.rows; ++i) factor(i, j) -= factor(i, k) * factor(j, k);
    }
    factor(j, j) = sqrt(factor(j, j));
    for (Index i = j + 1; i < a.rows; ++i) factor(i, j) /= factor(j, j);
  }
  return factor;
}

// Whether most columns of the factor are long. Those of a band are not, and scalar code keeps its zeros.
bool has_full_factor(const Matrix& a) {
  Index envelope = 0;
  for (Index i = 0; i < a.rows; ++i) {
    Index first = 0;
    while (first < i && is_zero(a(i, first))) ++first;
    envelope += (i - first) * (i - first);
  }
  return envelope > a.rows * a.rows;
}

}  // namespace

Matrix cholesky(const Matrix& a) {
  require_square(a.rows, a.columns, "a Cholesky factor");
  return by_blocks(a, [](const Matrix& block) {
    const Vector packed = packed_lower(block);
    if (block.rows <= tiny_size || !has_full_factor(block) || !allows_node(packed))
      return scalar_cholesky(block);
    const Index size = block.rows;
    return unpacked(size, apply_node<CholeskyNode>("Cholesky factor", packed_size(size), packed, size),
                    false);
  });
}

PositiveInverse positive_inverse(const Matrix& a) {
  require_square(a.rows, a.columns, "an inverse");
  Real log_determinant = 0;
  Matrix inverse = by_blocks(a, [&](const Matrix& block) {
    const Index size = block.rows;
    const Vector packed = packed_lower(block);
    if (size > tiny_size && allows_node(packed)) {
      const Vector outputs =
          apply_node<InverseNode>("positive definite inverse", packed_size(size) + 1, packed, size);
      log_determinant += outputs.back();
      return unpacked(size, outputs, true);
    }
    const Matrix factor = scalar_cholesky(block), root = solve_triangular(factor, identity(size), true);
    for (Index j = 0; j < size; ++j) log_determinant += 2 * log(factor(j, j));
    return multiply(transpose(root), root);
  });
  return {std::move(inverse), log_determinant};
}

}  // namespace tmbpy::linalg
