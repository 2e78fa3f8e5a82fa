// L D Lᵀ without pivoting.
#include <map>

#include "library/linalg/node.hpp"
#include "library/operations/decompositions.hpp"
#include "tmbpy/decompositions.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::linalg {

SparseMatrix ldl(const SparseMatrix& a) {
  require_square(a.rows, a.columns, "an LDL factor");
  std::vector<std::map<Index, Real>> columns(a.rows);
  a.for_each_entry([&](Index i, Index j, const Real& value) {
    if (i >= j) columns[j][i] = value;
  });
  std::vector<Triplet> entries;
  for (Index j = 0; j < a.rows; ++j) {
    poll_interrupt();
    const Real pivot = columns[j][j], inverse = where(pivot, 1 / pivot, 0);
    entries.push_back({j, j, pivot});
    const std::map<Index, Real> column = std::move(columns[j]);
    for (auto b = std::next(column.begin()); b != column.end(); ++b) {
      entries.push_back({b->first, j, b->second * inverse});
      for (auto c = b; c != column.end(); ++c)
        columns[b->first][c->first] -= c->second * entries.back().value;
    }
  }
  return from_triplets(a.rows, a.rows, entries);
}

Matrix ldl(const Matrix& a) {
  require_square(a.rows, a.columns, "an LDL factor");
  return by_blocks(a, [](const Matrix& block) {
    if (block.rows <= small_size || !repays_node(block) || factorization_work(block) <= 1)
      return to_dense(ldl(to_sparse(block)));
    const Layouts triangle{Layout::lower(block.rows)};
    const auto formula = [](const Expressions& x) { return Expressions{operations::ldl_factor(x[0])}; };
    return matrices_of(apply("LDL factor", triangle, triangle, formula, packed_lower(block)), triangle)[0];
  });
}

}  // namespace tmbpy::linalg
