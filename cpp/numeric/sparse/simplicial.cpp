// Factors with short columns, where finding each update's place would cost more than the update.
#include "base/memory.hpp"
#include "numeric/sparse/columns.hpp"
#include "numeric/sparse/factor.hpp"

namespace tmbpy::sparse {
namespace {

class SimplicialPlan final : public CholeskyPlan {
 public:
  SimplicialPlan(const SymmetricPattern& pattern, const Graph& graph, const Elimination& elimination)
      : columns(pattern, graph, elimination), flops_(elimination.flops) {
    require_memory(Columns::bytes_per_entry * elimination.entries + sizeof(Index) * flops_ / 2,
                   "a sparse Cholesky factor");
    SearchedTargets search(columns);
    targets.items.reserve(static_cast<std::size_t>((flops_ - elimination.entries) / 2));
    for (Index j = 0; j < columns.size(); ++j) {
      for (Index b = columns.starts[j] + 1, end = columns.starts[j + 1]; b < end; ++b) {
        targets.items.push_back(search.diagonal(b));
        for (Index a = b + 1; a < end; ++a) targets.items.push_back(search.next(a));
      }
      targets.end_list();
    }
    original_rows.reserve(columns.rows.size());
    for (const std::int32_t row : columns.rows) original_rows.push_back(columns.order[row]);
  }

  std::unique_ptr<Cholesky> make_factor(int threads) const override;
  std::string method() const override { return "simplicial"; }
  Index factor_entry_count() const override { return columns.entry_count(); }
  double factorization_flops() const override { return flops_; }

  Columns columns;
  Lists<Index> targets;
  Rows original_rows;  // columns.rows as rows of H, so that solves need no reordered copy

 private:
  double flops_;
};

struct ListedTargets {
  const Lists<Index>& lists;
  const Index* place = nullptr;

  void begin_column(Index j) { place = lists[j].begin(); }
  Index diagonal(Index) { return *place++; }
  Index next(Index) { return *place++; }
};

class SimplicialFactor final : public ColumnFactor {
 public:
  explicit SimplicialFactor(const SimplicialPlan& plan)
      : ColumnFactor(plan.columns.order, true), plan_(plan), columns_(plan.columns) {}

  bool factorize(const double* values) override {
    has_inverse_ = false;
    load_columns(columns_, values, factor_);
    factor_columns(columns_, ListedTargets{plan_.targets}, factor_.data());
    LogProduct determinant;
    for (Index j = 0; j < columns_.size(); ++j) {
      const double pivot = factor_[columns_.starts[j]];
      if (!is_valid_pivot(pivot)) {
        failed_column_ = j;
        return false;
      }
      determinant.multiply(pivot);
    }
    log_determinant_ = determinant.value();
    return true;
  }

  double log_determinant() const override { return log_determinant_; }

  void solve(double* x) override {
    const std::int32_t* rows = plan_.original_rows.data();
    for (Index j = 0; j < columns_.size(); ++j) {
      const Index first = columns_.starts[j], end = columns_.starts[j + 1];
      const double solved = x[rows[first]];
      for (Index p = first + 1; p < end; ++p) x[rows[p]] -= factor_[p] * solved;
      x[rows[first]] = solved / factor_[first];
    }
    solve_transposed(x);
  }

  void solve_root(double* x) override {
    for (Index j = 0; j < columns_.size(); ++j)
      x[columns_.order[j]] /= std::sqrt(factor_[columns_.starts[j]]);
    solve_transposed(x);
  }

  void inverse_subset(double* values) override {
    ensure_inverse();
    for (const Index slot : columns_.slots) *values++ = inverse_[slot];
  }

 private:
  void solve_transposed(double* x) const {
    const std::int32_t* rows = plan_.original_rows.data();
    for (Index j = columns_.size() - 1; j >= 0; --j) {
      const Index first = columns_.starts[j];
      double solved = x[rows[first]];
      for (Index p = columns_.starts[j + 1] - 1; p > first; --p) solved -= factor_[p] * x[rows[p]];
      x[rows[first]] = solved;
    }
  }

  Column column(Index j) const override {
    const std::int32_t* rows = columns_.rows.data();
    return {{rows + columns_.starts[j], rows + columns_.starts[j + 1]}, columns_.starts[j]};
  }

  void invert() override {
    invert_columns(columns_, ListedTargets{plan_.targets}, factor_.data(), inverse_.data());
  }

  const SimplicialPlan& plan_;
  const Columns& columns_;
  double log_determinant_ = 0;
};

std::unique_ptr<Cholesky> SimplicialPlan::make_factor(int) const {
  return std::make_unique<SimplicialFactor>(*this);
}

}  // namespace

std::shared_ptr<const CholeskyPlan> simplicial_plan(const SymmetricPattern& pattern, const Graph& graph,
                                                    const Elimination& elimination) {
  return std::make_shared<SimplicialPlan>(pattern, graph, elimination);
}

}  // namespace tmbpy::sparse
