// The determinant in a form that is smooth at a singular matrix: that of a regular block, times that of the
// block's Schur complement. If even the best block of all but three rows is singular, then the determinant
// vanishes to fourth order.
#include <cmath>
#include <numeric>

#include "library/operations/decompositions.hpp"

namespace tmbpy::operations {
namespace {

// By complete pivoting: the selectors of the block's rows and of the others, the same for the columns, what
// to add to the block so that it is regular, and the sign of the permutations, or 0 if anything was added.
class BestBlock final : public Opaque {
  Index output_count() const override { return 6; }

  void value(const Operands& x, Result* y) const override {
    Array a = x[0];
    const Index size = a.rows, kept = size - rest_size;
    std::vector<Index> rows(size);
    std::iota(rows.begin(), rows.end(), 0);
    std::vector<Index> columns = rows;
    double& sign = y[5].matrix.assign(1, 1, 1)(0, 0);
    Array& patch = y[4].matrix.assign(kept, kept);
    for (Index k = 0; k < kept; ++k) {
      Index row = k, column = k;
      double largest = 0;
      for (Index j = k; j < size; ++j)
        for (Index i = k; i < size; ++i)
          if (std::abs(a(i, j)) > largest) largest = std::abs(a(row = i, column = j));
      if (largest == 0) {
        patch(k, k) = k == 0 ? 1 : a(0, 0) + patch(0, 0), sign = 0;
        continue;
      }
      if ((row != k) != (column != k)) sign = -sign;
      std::swap(rows[k], rows[row]), std::swap(columns[k], columns[column]);
      for (Index j = k; j < size; ++j) std::swap(a(k, j), a(row, j));
      for (Index i = k; i < size; ++i) std::swap(a(i, k), a(i, column));
      for (Index j = k + 1; j < size; ++j) {
        const double multiplier = a(k, j) / a(k, k);
        for (Index i = k + 1; i < size; ++i) a(i, j) -= multiplier * a(i, k);
      }
    }
    for (Index part = 0; part < 4; ++part) {
      const Index* places = (part < 2 ? rows : columns).data() + part % 2 * kept;
      Array& selector = y[part].matrix.assign(size, part % 2 ? rest_size : kept);
      for (Index j = 0; j < selector.columns; ++j) selector(places[j], j) = 1;
    }
  }
};

}  // namespace

Expressions reduced_determinant(Expression a) {
  const Expressions best = call<BestBlock>({a});
  const Expression upper = transposed(best[0]) * a, lower = transposed(best[1]) * a;
  const Expression block = upper * best[2] + best[4];
  const Expressions parts = determinant(block);
  return {scaled(best[5], parts[0]), parts[1], lower * (best[3] - best[2] * solve(block, upper * best[3]))};
}

}  // namespace tmbpy::operations
