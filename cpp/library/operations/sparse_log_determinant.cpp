#include <cmath>
#include <mutex>
#include <optional>

#include "library/math/jet.hpp"
#include "library/operations/operations.hpp"
#include "numeric/sparse/cholesky.hpp"
#include "numeric/sparse/columns.hpp"

namespace tmbpy::operations {
namespace {

using Factor = std::shared_ptr<Cholesky>;

// From A and its log determinant, the gradient of that: the inverse on the pattern, doubled off the diagonal.
// With more inputs, the derivative of the gradient along each of them in turn.
class Gradient final : public Operation {
 public:
  explicit Gradient(SymmetricPattern pattern) : pattern_(std::move(pattern)) {}

 private:
  void value(const Operands& x, Result* y) const override {
    Array& subset = y[0].matrix = x[0];
    if (std::isnan(x[1](0, 0))) return void(subset *= NAN);
    if (x.size() == 2) {
      x.kept<Factor>(1)->inverse_subset(subset.values.data());
    } else {
      invert_on_jets<1>(x, subset);
    }
    subset *= 2;
    for (Index j = 0; j < pattern_.size(); ++j) subset.values[pattern_.starts[j]] /= 2;
  }
  Expressions pullback(const Expressions& x, const Expressions&, const Expressions& w) const override {
    return pull_back_derivative(shared_from_this(), x, 2, w[0]);
  }

  template <int Order>
  void invert_on_jets(const Operands& x, Array& subset) const {
    if (x.size() > 2 + Order) {
      if constexpr (Order < max_order) return invert_on_jets<Order + 1>(x, subset);
      fail(ErrorKind::value, "a sparse log-determinant has no derivatives beyond order %d", max_order + 1);
    }
    std::call_once(has_columns_, [&] { columns_.emplace(pattern_); });
    std::vector<jets::Jet<Order, Order>> entries(x[0].values.begin(), x[0].values.end());
    for (Index p = 0; p < subset.rows; ++p)
      for (int k = 0; k < Order; ++k) entries[p][1 + k] = x[2 + k](p, 0);
    entries = sparse::inverse_subset(*columns_, entries);
    for (Index p = 0; p < subset.rows; ++p)
      subset(p, 0) = entries[p][partial_number(Order, 1, Order > 1, Order > 2)];
  }

  SymmetricPattern pattern_;
  mutable std::once_flag has_columns_;
  mutable std::optional<sparse::Columns> columns_;
};

class LogDeterminant final : public Operation {
 public:
  explicit LogDeterminant(SymmetricPattern pattern)
      : plan_(CholeskyPlan::analyze(pattern)), gradient_(std::make_shared<Gradient>(std::move(pattern))) {}

 private:
  void value(const Operands& x, Result* y) const override {
    if (!y[0].kept.has_value()) y[0].kept = Factor(plan_->make_factor(1));
    Cholesky& factor = *std::any_cast<Factor&>(y[0].kept);
    y[0].matrix.assign(1, 1, factor.factorize(x[0].values.data()) ? factor.log_determinant() : NAN);
  }
  Expressions pullback(const Expressions& x, const Expressions& y, const Expressions& w) const override {
    return {scaled(w[0], call(gradient_, {x[0], y[0]})[0])};
  }

  std::shared_ptr<const CholeskyPlan> plan_;
  std::shared_ptr<const Operation> gradient_;
};

}  // namespace

std::shared_ptr<const Operation> sparse_log_determinant(SymmetricPattern pattern) {
  return std::make_shared<LogDeterminant>(std::move(pattern));
}

}  // namespace tmbpy::operations
