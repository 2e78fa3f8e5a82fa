// Solves, determinants and exponentials of square sparse matrices.
#include <algorithm>
#include <limits>

#include "library/linalg/node.hpp"
#include "library/operations/sparse/operations.hpp"
#include "tmbpy/decompositions.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::linalg {
namespace {

using Action = Expression (*)(const operations::SharedPattern&, Expression, Expression);

Matrix act(const char* name, Action action, const SparseMatrix& a, const Matrix& b, const char* cause) {
  if (a.values.size() > std::numeric_limits<int>::max())
    fail(ErrorKind::memory, "a sparse matrix of %zu entries is too large", a.values.size());
  OnPattern structure{a.starts, {{static_cast<Index>(a.values.size())}, layout_of(b)}, {layout_of(b)}};
  structure.pattern.insert(structure.pattern.end(), a.indices.begin(), a.indices.end());
  const auto make = [&]() -> Subgraph::Formula {
    const auto pattern = std::make_shared<const sparse::SquarePattern>(
        sparse::SquarePattern{{a.starts.begin(), a.starts.end()}, {a.indices.begin(), a.indices.end()}});
    return [=](const Expressions& x) { return Expressions{action(pattern, x[0], x[1])}; };
  };
  return {b.rows, b.columns, apply(name, std::move(structure), make, joined(a.values, b.values), cause)};
}

void require_fit(const SparseMatrix& a, const Matrix& b, const char* purpose) {
  require_square(a.rows, a.columns, purpose);
  if (a.rows != b.rows)
    fail(ErrorKind::value, "%s of %td rows cannot take a right-hand side of %td", purpose, a.rows, b.rows);
}

// Appends to `order` the unseen columns that `root` reaches, each after all that it reaches in turn.
void search(const SparseMatrix& a, Index root, std::vector<bool>& seen, std::vector<Index>& order) {
  if (seen[root]) return;
  seen[root] = true;
  for (std::vector<std::pair<Index, Index>> path{{root, a.starts[root]}}; !path.empty();) {
    const Index j = path.back().first, p = path.back().second++;
    if (p == a.starts[j + 1]) {
      order.push_back(j), path.pop_back();
    } else if (const Index i = a.indices[p]; !seen[i] && !is_zero(a.values[p])) {
      seen[i] = true, path.emplace_back(i, a.starts[i]);
    }
  }
}

// Calls visit(rows, block) for the diagonal blocks of the matrix's lower triangular form, in order. They are
// its strongly connected parts, which Kosaraju's two searches find.
template <class Visit>
void for_each_block(const SparseMatrix& a, Visit visit) {
  const SparseMatrix turned = transpose(a);
  std::vector<bool> seen(a.rows);
  std::vector<Index> order, rows, places(a.rows, -1);
  for (Index j = 0; j < a.rows; ++j) search(a, j, seen, order);
  seen.flip();
  for (; !order.empty(); order.pop_back(), rows.clear()) {
    search(turned, order.back(), seen, rows);
    std::sort(rows.begin(), rows.end());
    SparseMatrix block;
    for (const Index j : rows) places[j] = block.rows++;
    for (const Index j : rows) {
      for (Index p = a.starts[j]; p < a.starts[j + 1]; ++p) {
        if (places[a.indices[p]] < 0 || is_zero(a.values[p])) continue;
        block.indices.push_back(places[a.indices[p]]);
        block.values.push_back(a.values[p]);
      }
      block.starts.push_back(static_cast<Index>(block.indices.size()));
    }
    for (const Index j : rows) places[j] = -1;
    block.columns = block.rows;
    if (!rows.empty()) visit(rows, block);
  }
}

}  // namespace

// Block by block, so that each unknown is known to read only the equations that reach it.
Matrix solve(const SparseMatrix& a, Matrix b) {
  require_fit(a, b, "a solve");
  Matrix solution(b.rows, b.columns);
  for_each_block(a, [&](const std::vector<Index>& rows, const SparseMatrix& block) {
    std::vector<Index> columns;
    Matrix x(block.rows, 0);
    for (Index c = 0; c < b.columns; ++c) {
      if (std::all_of(rows.begin(), rows.end(), [&](Index i) { return is_zero(b(i, c)); })) continue;
      columns.push_back(c), ++x.columns;
      for (const Index i : rows) x.values.push_back(b(i, c));
    }
    if (columns.empty()) return;
    // The planner sees that a solution is affine in the random effects only through the dense inverse.
    constexpr Index largest_inverted = 100;
    const bool is_affine = is_random(x.values) && !is_random(block.values);
    x = block.rows <= (is_affine ? largest_inverted : small_size)
            ? solve(to_dense(block), x)
            : act("sparse solve", operations::sparse_solve, block, x, singular_solve);
    layout_of(x).for_each_entry([&](Index k, Index c) {
      const Index j = rows[k];
      solution(j, columns[c]) = x(k, c);
      for (Index p = a.starts[j]; p < a.starts[j + 1]; ++p) {
        const Index i = a.indices[p];
        if (!std::binary_search(rows.begin(), rows.end(), i)) b(i, columns[c]) -= a.values[p] * x(k, c);
      }
    });
  });
  return solution;
}

// A few columns at a time, since the solution may be far from dense.
SparseMatrix solve(const SparseMatrix& a, const SparseMatrix& b) {
  constexpr Index width = 256;
  std::vector<Triplet> entries;
  for (Index first = 0; first < b.columns; first += width) {
    Matrix panel(b.rows, std::min(width, b.columns - first));
    for (Index j = 0; j < panel.columns; ++j)
      for (Index p = b.starts[first + j]; p < b.starts[first + j + 1]; ++p)
        panel(b.indices[p], j) = b.values[p];
    to_sparse(solve(a, std::move(panel))).for_each_entry([&](Index i, Index j, const Real& value) {
      entries.push_back({i, first + j, value});
    });
  }
  return from_triplets(b.rows, b.columns, entries);
}

SignedLogarithm slogdet(const SparseMatrix& a) {
  require_square(a.rows, a.columns, "a determinant");
  SignedLogarithm result{1, 0};
  for_each_block(a, [&](const std::vector<Index>&, const SparseMatrix& block) {
    const SignedLogarithm part = slogdet(to_dense(block));
    result = {result.sign * part.sign, result.log_abs + part.log_abs};
  });
  return result;
}

Matrix expm_multiply(const SparseMatrix& a, const Matrix& b) {
  require_fit(a, b, "an exponential");
  if (b.values.empty() || a.values.empty()) return b;
  if (a.rows <= small_size) return multiply(expm(to_dense(a)), b);
  return act("sparse exponential", operations::exponential_action, a, b,
             "the exponential of a sparse matrix that overflows, or whose norm exceeds 100,000,");
}

}  // namespace tmbpy::linalg
