#include "numeric/sparse/factor.hpp"

#include <algorithm>

namespace tmbpy {

std::shared_ptr<const CholeskyPlan> CholeskyPlan::analyze(const SymmetricPattern& pattern) {
  if (auto plan = sparse::tridiagonal_plan(pattern)) return std::make_shared<CholeskyPlan>(std::move(*plan));
  const sparse::OrderedPattern ordered(pattern);
  // Flops over entries is the length of the column in which a typical entry lies.
  constexpr double length_worth_panels = 14;
  const bool is_short = ordered.elimination.flops < length_worth_panels * ordered.elimination.entries;
  return std::make_shared<CholeskyPlan>(is_short ? simplicial_plan(ordered) : supernodal_plan(ordered));
}

namespace sparse {

void ColumnFactor::ensure_inverse() {
  if (has_inverse_) return;
  inverse_.resize(factor_.size());
  invert();
  has_inverse_ = true;
}

// A forward solve that stops as soon as the rest of the vector lies within one column: the trailing block of
// H⁻¹ is the inverse of what is left to eliminate, and the subset holds every pair of that column's rows.
double ColumnFactor::inverse_form(Index count, const std::int32_t* rows, const double* values) {
  if (count == 0) return 0;
  ensure_inverse();
  if (rank_.empty()) {
    rank_ = inverse_permutation(order_);
    vector_.resize(order_.size());
    is_pending_.resize(order_.size());
  }
  const auto add = [&](std::int32_t row, double value) {
    if (!is_pending_[row]) {
      is_pending_[row] = true;
      vector_[row] = 0;
      pending_.push_back(row);
      std::push_heap(pending_.begin(), pending_.end(), std::greater<>());
    }
    vector_[row] += value;
  };
  for (Index k = 0; k < count; ++k) add(rank_[rows[k]], values[k]);

  for (double sum = 0;;) {
    const std::int32_t j = pending_.front();
    const Column current = column(j);
    const auto holds = [&](std::int32_t row) {
      return std::binary_search(current.rows.begin(), current.rows.end(), row);
    };
    if (static_cast<Index>(pending_.size()) <= current.rows.size() &&
        std::all_of(pending_.rbegin(), pending_.rend(), holds))
      return sum + form_on_clique();
    std::pop_heap(pending_.begin(), pending_.end(), std::greater<>());
    pending_.pop_back();
    is_pending_[j] = false;
    const double* entries = &factor_[current.start];
    const double solved = unit_diagonal_ ? vector_[j] : vector_[j] / entries[0];
    sum += unit_diagonal_ ? solved * solved / entries[0] : solved * solved;
    for (Index k = 1; k < current.rows.size(); ++k) add(current.rows[k], -entries[k] * solved);
  }
}

double ColumnFactor::form_on_clique() {
  std::sort(pending_.begin(), pending_.end());
  double sum = 0;
  for (auto b = pending_.begin(); b != pending_.end(); ++b) {
    const Column current = column(*b);
    const std::int32_t* row = current.rows.begin();
    double product = inverse_[current.start] * vector_[*b];
    for (auto a = b + 1; a != pending_.end(); ++a) {
      if (*++row != *a) row = std::lower_bound(row, current.rows.end(), *a);
      product += 2 * inverse_[current.start + (row - current.rows.begin())] * vector_[*a];
    }
    sum += product * vector_[*b];
    is_pending_[*b] = false;
  }
  pending_.clear();
  return sum;
}

}  // namespace sparse
}  // namespace tmbpy
