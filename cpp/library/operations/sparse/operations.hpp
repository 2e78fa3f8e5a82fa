// Operations on a square sparse matrix A, which is given as the column of its entries on a pattern.
#pragma once

#include "library/operations/operations.hpp"
#include "library/operations/sparse/square.hpp"

namespace tmbpy::operations {

using SharedPattern = std::shared_ptr<const sparse::SquarePattern>;

// A⁻¹ b and exp(A) b.
Expression sparse_solve(const SharedPattern& pattern, Expression a, Expression b);
Expression exponential_action(const SharedPattern& pattern, Expression a, Expression b);

// The base of those that come in two forms, of A and of Aᵀ.
class OnPattern : public Operation {
 public:
  OnPattern(SharedPattern pattern, bool is_transposed)
      : pattern_(std::move(pattern)), is_transposed_(is_transposed) {}

 protected:
  bool is_dear() const override { return true; }

  const SharedPattern pattern_;
  const bool is_transposed_;
};

template <class Kind>
Expression call_on(const SharedPattern& pattern, bool is_transposed, const Expressions& inputs) {
  return tmbpy::call(std::make_shared<const Kind>(pattern, is_transposed), inputs)[0];
}

}  // namespace tmbpy::operations
