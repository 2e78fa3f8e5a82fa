#include "library/linalg/precision.hpp"

#include <cmath>
#include <limits>
#include <optional>

#include "library/linalg/node.hpp"
#include "numeric/sparse/columns.hpp"
#include "numeric/sparse/ordering.hpp"

namespace tmbpy::linalg {
namespace {

// A number with its derivative in one direction.
struct Dual {
  double value, slope;
  Dual(double value = 0, double slope = 0) : value(value), slope(slope) {}
};
Dual operator-(Dual a, Dual b) { return {a.value - b.value, a.slope - b.slope}; }
Dual& operator-=(Dual& a, Dual b) { return a = a - b; }
Dual operator*(Dual a, Dual b) { return {a.value * b.value, a.slope * b.value + a.value * b.slope}; }
Dual operator/(Dual a, Dual b) {
  const double ratio = a.value / b.value;
  return {ratio, (a.slope - ratio * b.slope) / b.value};
}

sparse::Columns factor_pattern(const SymmetricPattern& pattern) {
  const sparse::Graph graph = sparse::graph_of(pattern);
  return {pattern, graph, sparse::choose_elimination(graph)};
}

template <class T>
std::vector<T> scalar_factor(const sparse::Columns& columns, const std::vector<T>& values) {
  std::vector<T> factor;
  load_columns(columns, values.data(), factor);
  factor_columns(columns, sparse::SearchedTargets(columns), factor.data());
  return factor;
}

template <class T>
std::vector<T> scalar_inverse_subset(const sparse::Columns& columns, const std::vector<T>& values) {
  std::vector<T> inverse(columns.rows.size()), subset;
  invert_columns(columns, sparse::SearchedTargets(columns), scalar_factor(columns, values).data(),
                 inverse.data());
  for (const Index slot : columns.slots) subset.push_back(inverse[slot]);
  return subset;
}

struct Analysis {
  SymmetricPattern pattern;
  std::shared_ptr<const CholeskyPlan> plan;
};

// log det A from A's lower triangle. Its gradient is the inverse subset, doubled off the diagonal.
class LogDeterminantNode final : public Evaluation {
 public:
  explicit LogDeterminantNode(std::shared_ptr<const Analysis> analysis)
      : analysis_(std::move(analysis)),
        pattern_(analysis_->pattern),
        factor_(analysis_->plan->make_factor(1)) {}

  void forward(const double* x, double* y) override {
    point_.assign(x, x + pattern_.entry_count());
    is_positive_ = factor_->factorize(x);
    *y = is_positive_ ? factor_->log_determinant() : NAN;
  }
  void tangent(const double* dx, double* dy) override {
    const double weight = 1;
    std::vector<double> gradient(point_.size());
    reverse(&weight, gradient.data());
    *dy = 0;
    for (const double slope : gradient) *dy += slope * *dx++;
  }
  void reverse(const double* weight, double* gradient) override {
    if (is_positive_) factor_->inverse_subset(gradient);
    weigh(*weight, gradient);
  }
  void curvature(const double* weight, const double* dx, double* product) override {
    if (!columns_) columns_ = factor_pattern(pattern_);
    std::vector<Dual> moving;
    for (const double value : point_) moving.emplace_back(value, *dx++);
    moving = scalar_inverse_subset(*columns_, moving);
    for (std::size_t p = 0; p < moving.size(); ++p) product[p] = moving[p].slope;
    weigh(*weight, product);
  }

 private:
  void weigh(double weight, double* subset) const {
    for (Index p = 0; p < pattern_.entry_count(); ++p)
      subset[p] = is_positive_ ? 2 * weight * subset[p] : NAN;
    for (Index j = 0; j < pattern_.size(); ++j) subset[pattern_.starts[j]] /= 2;
  }

  std::shared_ptr<const Analysis> analysis_;
  const SymmetricPattern& pattern_;
  std::unique_ptr<Cholesky> factor_;
  std::optional<sparse::Columns> columns_;
  std::vector<double> point_;
  bool is_positive_ = false;
};

}  // namespace

LowerTriangle::LowerTriangle(const SparseMatrix& a) {
  require_square(a.rows, a.columns, "a Cholesky factor");
  if (a.rows >= std::numeric_limits<std::int32_t>::max())
    fail(ErrorKind::memory, "a sparse matrix of %td rows is too large to factorise", a.rows);
  for (Index j = 0; j < a.columns; ++j) {
    pattern.rows.push_back(static_cast<std::int32_t>(j));
    values.emplace_back(0);
    for (Index p = a.starts[j]; p < a.starts[j + 1]; ++p) {
      if (a.indices[p] == j) values.back() = a.values[p];
      if (a.indices[p] <= j || is_zero(a.values[p])) continue;
      pattern.rows.push_back(static_cast<std::int32_t>(a.indices[p]));
      values.push_back(a.values[p]);
    }
    pattern.starts.push_back(pattern.entry_count());
  }
}

NumericFactor::NumericFactor(const LowerTriangle& a)
    : plan_(CholeskyPlan::analyze(a.pattern)), factor_(plan_->make_factor(1)) {
  if (!factor_->factorize(values_of(a.values).data())) factor_.reset();
}

Real log_determinant(const SparseMatrix& a) {
  const LowerTriangle lower(a);
  if (a.rows > tiny_size && allows_node(lower.values)) {
    const SymmetricPattern& pattern = lower.pattern;
    std::vector<Index> structure = pattern.starts;
    structure.insert(structure.end(), pattern.rows.begin(), pattern.rows.end());
    const auto prepare = [&] {
      const auto analysis =
          std::make_shared<const Analysis>(Analysis{pattern, CholeskyPlan::analyze(pattern)});
      return [analysis] { return std::make_unique<LogDeterminantNode>(analysis); };
    };
    return apply_shared_node("sparse log-determinant", std::move(structure), 1, prepare, lower.values)[0];
  }
  const sparse::Columns columns = factor_pattern(lower.pattern);
  const Vector factor = scalar_factor(columns, lower.values);
  Real sum = 0;
  for (Index j = 0; j < columns.size(); ++j) sum += log(factor[columns.starts[j]]);
  return sum;
}

Vector inverse_diagonal(const SparseMatrix& a) {
  const LowerTriangle lower(a);
  Vector subset, diagonal;
  if (is_constant(lower.values)) {
    std::vector<double> numbers(lower.values.size(), NAN);
    if (const NumericFactor factor(lower); factor.get()) factor.get()->inverse_subset(numbers.data());
    subset.assign(numbers.begin(), numbers.end());
  } else {
    subset = scalar_inverse_subset(factor_pattern(lower.pattern), lower.values);
  }
  for (Index j = 0; j < a.rows; ++j) diagonal.push_back(subset[lower.pattern.starts[j]]);
  return diagonal;
}

}  // namespace tmbpy::linalg
