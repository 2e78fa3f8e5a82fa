// What the methods of factorisation share.
#pragma once

#include <cmath>
#include <limits>
#include <optional>

#include "base/buffer.hpp"
#include "numeric/sparse/cholesky.hpp"
#include "numeric/sparse/ordering.hpp"

namespace tmbpy::sparse {

// For a matrix with no entry further than one row from its diagonal; otherwise nothing.
std::optional<CholeskyPlan> tridiagonal_plan(const SymmetricPattern& pattern);
// For a factor whose columns are short.
CholeskyPlan simplicial_plan(const OrderedPattern& ordered);
CholeskyPlan supernodal_plan(const OrderedPattern& ordered);

inline bool is_valid_pivot(double pivot) { return pivot > 0 && pivot <= std::numeric_limits<double>::max(); }

// The logarithm of a product of positive numbers, with few calls to log().
class LogProduct {
 public:
  void multiply(double factor) {
    constexpr double least = 1e-300, most = 1e300;  // between which a product keeps all its digits
    const double product = pending_ * factor;
    if (product > least && product < most) {
      pending_ = product;
    } else {
      sum_ += std::log(pending_);
      pending_ = factor;
    }
  }
  double value() const { return sum_ + std::log(pending_); }

 private:
  double sum_ = 0, pending_ = 1;
};

// A factor of a reordered matrix, stored by columns, with the inverse subset in the same layout.
class ColumnFactor : public Cholesky {
 public:
  double inverse_form(Index count, const std::int32_t* rows, const double* values) final;

 protected:
  struct Column {
    Span<std::int32_t> rows;  // from the diagonal down
    Index start;              // of its values
  };

  // With a `unit_diagonal` the factor is L D Lᵀ, and holds D in place of that diagonal.
  ColumnFactor(const Rows& order, bool unit_diagonal) : order_(order), unit_diagonal_(unit_diagonal) {}
  virtual Column column(Index j) const = 0;
  virtual void invert() = 0;
  void ensure_inverse();

  Buffer<double> factor_, inverse_;
  bool has_inverse_ = false;

 private:
  double form_on_clique();

  const Rows& order_;
  const bool unit_diagonal_;
  Rows rank_, pending_;
  std::vector<double> vector_;
  std::vector<char> is_pending_;
};

}  // namespace tmbpy::sparse
