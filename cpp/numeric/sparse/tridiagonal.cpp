// Diagonal matrices, blocks of two and first-order series, as L D Lᵀ with no indices at all.
#include <algorithm>
#include <utility>

#include "numeric/sparse/factor.hpp"

namespace tmbpy::sparse {
namespace {

// Whether each column has an entry below its diagonal. Branching on it also lets the processor overlap the
// divisions of rows that are not linked.
using Links = std::vector<char>;

class TridiagonalFactor final : public Cholesky {
 public:
  explicit TridiagonalFactor(const Links& linked)
      : linked_(linked), size_(static_cast<Index>(linked.size())), reciprocal_(size_), below_(size_) {}

  bool factorize(const double* values) override {
    variances_.clear();
    LogProduct determinant;
    double update = 0;
    for (Index j = 0; j < size_; ++j) {
      const double pivot = *values++ - update;
      if (!is_valid_pivot(pivot)) {
        failed_row_ = j;
        return false;
      }
      determinant.multiply(pivot);
      update = 0;
      if (linked_[j]) {
        const double entry = *values++;
        below_[j] = entry / pivot;
        update = entry * below_[j];
      }
      reciprocal_[j] = 1 / pivot;
    }
    log_determinant_ = determinant.value();
    return true;
  }

  Index failed_row() const override { return failed_row_; }
  double log_determinant() const override { return log_determinant_; }

  void solve(double* x) override {
    double update = 0;
    for (Index j = 0; j < size_; ++j) {
      const double solved = x[j] - update;
      update = linked_[j] ? below_[j] * solved : 0;
      x[j] = solved * reciprocal_[j];
    }
    solve_transposed(x);
  }

  void solve_root(double* x) override {
    for (Index j = 0; j < size_; ++j) x[j] *= std::sqrt(reciprocal_[j]);
    solve_transposed(x);
  }

  void inverse_subset(double* values) override {
    ensure_variances();
    for (Index j = 0; j < size_; ++j) {
      *values++ = variances_[j];
      if (linked_[j]) *values++ = -below_[j] * variances_[j + 1];
    }
  }

  // A forward solve from the first entry to the last, whose variance accounts for all later rows.
  double inverse_form(Index count, const std::int32_t* rows, const double* values) override {
    if (count == 0) return 0;
    ensure_variances();
    entries_.clear();
    for (Index k = 0; k < count; ++k) entries_.emplace_back(rows[k], values[k]);
    std::sort(entries_.begin(), entries_.end());
    double sum = 0, solved = 0;
    Index j = 0;
    for (const auto& [row, value] : entries_) {
      for (; j < row && solved != 0; ++j) {
        sum += solved * solved * reciprocal_[j];
        solved *= -below_[j];
      }
      j = row;
      solved += value;
    }
    return sum + solved * solved * variances_[j];
  }

 private:
  void solve_transposed(double* x) const {
    double solved = 0;
    for (Index j = size_ - 1; j >= 0; --j) x[j] = solved = linked_[j] ? x[j] - below_[j] * solved : x[j];
  }

  void ensure_variances() {
    if (!variances_.empty()) return;
    variances_.resize(size_);
    double variance = 0;
    for (Index j = size_ - 1; j >= 0; --j) {
      variance = linked_[j] ? reciprocal_[j] + below_[j] * below_[j] * variance : reciprocal_[j];
      variances_[j] = variance;
    }
  }

  const Links& linked_;
  const Index size_;
  std::vector<double> reciprocal_, below_, variances_;  // 1 / D, the subdiagonal of L, the diagonal of H⁻¹
  std::vector<std::pair<Index, double>> entries_;
  double log_determinant_ = 0;
  Index failed_row_ = 0;
};

class TridiagonalPlan final : public CholeskyPlan {
 public:
  TridiagonalPlan(Links linked, Index entries) : linked_(std::move(linked)), entries_(entries) {}

  std::unique_ptr<Cholesky> make_factor(int) const override {
    return std::make_unique<TridiagonalFactor>(linked_);
  }
  std::string method() const override { return link_count() == 0 ? "diagonal" : "tridiagonal"; }
  Index factor_entry_count() const override { return entries_; }
  double factorization_flops() const override { return static_cast<double>(entries_ + 2 * link_count()); }

 private:
  Index link_count() const { return entries_ - static_cast<Index>(linked_.size()); }

  Links linked_;
  Index entries_;
};

}  // namespace

std::shared_ptr<const CholeskyPlan> tridiagonal_plan(const SymmetricPattern& pattern) {
  Links linked(pattern.size());
  for (Index j = 0; j < pattern.size(); ++j) {
    const Index last_row = pattern.rows[pattern.starts[j + 1] - 1];
    if (last_row > j + 1) return nullptr;
    linked[j] = last_row > j;
  }
  return std::make_shared<TridiagonalPlan>(std::move(linked), pattern.entry_count());
}

}  // namespace tmbpy::sparse
