// Factors with short columns, where finding each update's place would cost more than the update.
#include "base/memory.hpp"
#include "numeric/sparse/columns.hpp"
#include "numeric/sparse/factor.hpp"

namespace tmbpy::sparse {
namespace {

struct ListedColumns : Columns {
  explicit ListedColumns(const OrderedPattern& ordered) : Columns(ordered) {
    const double entries = ordered.elimination.entries, flops = ordered.elimination.flops;
    require_memory(bytes_per_entry * entries + sizeof(Index) * flops / 2, "a sparse Cholesky factor");
    SearchedTargets search(*this);
    targets.items.reserve(static_cast<std::size_t>((flops - entries) / 2));
    for (Index j = 0; j < size(); ++j) {
      for (Index b = starts[j] + 1, end = starts[j + 1]; b < end; ++b) {
        targets.items.push_back(search.diagonal(b));
        for (Index a = b + 1; a < end; ++a) targets.items.push_back(search.next(a));
      }
      targets.end_list();
    }
    for (std::int32_t& row : original_rows) row = order[row];
  }

  Lists<Index> targets;
  Rows original_rows = rows;  // as rows of H, so that solves need no reordered copy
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
  explicit SimplicialFactor(const ListedColumns& columns)
      : ColumnFactor(columns.order, true), columns_(columns) {}

  bool factorize(const double* values) override {
    has_inverse_ = false;
    factor_columns(columns_, ListedTargets{columns_.targets}, values, factor_);
    LogProduct determinant;
    for (Index j = 0; j < columns_.size(); ++j) {
      const double pivot = factor_[columns_.starts[j]];
      if (!is_valid_pivot(pivot)) {
        failed_row_ = columns_.order[j];
        return false;
      }
      determinant.multiply(pivot);
    }
    log_determinant_ = determinant.value();
    return true;
  }

  void solve(double* x) override {
    const std::int32_t* rows = columns_.original_rows.data();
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
    const std::int32_t* rows = columns_.original_rows.data();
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
    invert_columns(columns_, ListedTargets{columns_.targets}, factor_.data(), inverse_.data());
  }

  const ListedColumns& columns_;
};

}  // namespace

CholeskyPlan simplicial_plan(const OrderedPattern& ordered) {
  return {"simplicial", ordered.elimination.entries, ordered.elimination.flops,
          [columns = ListedColumns(ordered)](int) { return std::make_unique<SimplicialFactor>(columns); }};
}

}  // namespace tmbpy::sparse
