// Gaussian Markov random fields, given by a power of a sparse precision matrix.
#include <optional>

#include "library/gaussian/structure.hpp"
#include "library/linalg/node.hpp"
#include "library/linalg/precision.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::linalg {
namespace {

// The triangle T for which xᵀ T x = xᵀ a x.
SparseMatrix folded(const SparseMatrix& a) {
  std::vector<Triplet> entries;
  entries.reserve(a.values.size());
  a.for_each_entry([&](Index i, Index j, const Real& value) {
    entries.push_back({std::max(i, j), std::min(i, j), value});
  });
  return from_triplets(a.rows, a.columns, entries);
}

// Half of the power whitens, and what is left over weighs.
class Markov final : public Structure {
 public:
  Markov(SparseMatrix matrix, int power, bool normalize)
      : Structure(matrix.rows), matrix_(std::move(matrix)), power_(power) {
    if (!normalize) log_determinant_ = 0;
  }

  void apply(Step step, Vector& x) const override {
    if (step == Step::color) return color(x);
    for (int left = step == Step::weigh ? power_ % 2 : power_ / 2; left > 0; --left)
      x = multiply(matrix_, Matrix(size, 1, std::move(x))).values;
  }
  bool is_weighted() const override { return power_ % 2 == 1; }

  Real quadratic_form(Vector x) const override {
    apply(Step::whiten, x);
    if (!is_weighted()) return dot(x, x);
    if (!triangle_) triangle_ = folded(matrix_);
    Real sum = 0;
    for (Index j = 0; j < size; ++j) {
      Real row = 0;
      for (Index p = triangle_->starts[j]; p < triangle_->starts[j + 1]; ++p)
        row += triangle_->values[p] * x[triangle_->indices[p]];
      sum += x[j] * row;
    }
    return sum;
  }

  Real log_determinant() const override {
    if (!log_determinant_) log_determinant_ = power_ * linalg::log_determinant(matrix_);
    return *log_determinant_;
  }
  Matrix covariance() const override { return positive_inverse(to_dense(precision())).inverse; }
  Vector variances() const override { return inverse_diagonal(precision()); }

 private:
  SparseMatrix precision() const {
    SparseMatrix result = matrix_;
    for (int k = 1; k < power_; ++k) result = multiply(result, matrix_);
    return result;
  }

  void color(Vector& x) const {
    if (!factor_) factor_.emplace(LowerTriangle(matrix_));
    Cholesky* factor = factor_->get();
    if (!factor) refuse_draw("precision is not positive definite");
    std::vector<double> numbers = values_of(x);
    if (is_weighted()) factor->solve_root(numbers.data());
    for (int k = 0; k < power_ / 2; ++k) factor->solve(numbers.data());
    x.assign(numbers.begin(), numbers.end());
  }

  SparseMatrix matrix_;
  int power_;
  mutable std::optional<Real> log_determinant_;
  mutable std::optional<SparseMatrix> triangle_;
  mutable std::optional<NumericFactor> factor_;
};

}  // namespace

Gaussian Gaussian::with_precision(SparseMatrix precision, int power, bool normalize) {
  require_square(precision.rows, precision.columns, "a precision");
  if (power < 0)
    fail(ErrorKind::value, "the power of a precision matrix cannot be negative, and is %d", power);
  if (power == 0) return standard(precision.rows);
  return Gaussian(std::make_shared<Markov>(std::move(precision), power, normalize));
}

}  // namespace tmbpy::linalg
