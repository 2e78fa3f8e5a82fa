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

  void solve(double* x) override {
    const double *below = below_.data(), *reciprocal = reciprocal_.data();
    double update = 0;
    for (Index j = 0; j < size_; ++j) {
      // Along a series two steps are taken at once, so that the processor waits half as often.
      for (; linked_[j] && linked_[j + 1]; j += 2) {
        const double first = x[j] - update, partly = x[j + 1] - below[j] * x[j];
        const double second = partly + below[j] * update;
        update = below[j + 1] * partly + below[j + 1] * below[j] * update;
        x[j] = first * reciprocal[j], x[j + 1] = second * reciprocal[j + 1];
      }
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
    const double* below = below_.data();
    for (Index j = size_ - 1; j >= 0; --j) {
      for (; j > 1 && linked_[j] && linked_[j - 1]; j -= 2) {
        const double partly = x[j - 1] - below[j - 1] * x[j];
        x[j] -= below[j] * solved;
        x[j - 1] = solved = partly + below[j - 1] * below[j] * solved;
      }
      x[j] = solved = linked_[j] ? x[j] - below[j] * solved : x[j];
    }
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
};

}  // namespace

std::optional<CholeskyPlan> tridiagonal_plan(const SymmetricPattern& pattern) {
  Links linked(pattern.size());
  for (Index j = 0; j < pattern.size(); ++j) {
    const Index last_row = pattern.rows[pattern.starts[j + 1] - 1];
    if (last_row > j + 1) return std::nullopt;
    linked[j] = last_row > j;
  }
  const double entries = pattern.entry_count(), links = entries - pattern.size();
  return CholeskyPlan{
      links == 0 ? "diagonal" : "tridiagonal", entries, entries + 2 * links,
      [linked = std::move(linked)](int) { return std::make_unique<TridiagonalFactor>(linked); }};
}

}  // namespace tmbpy::sparse
