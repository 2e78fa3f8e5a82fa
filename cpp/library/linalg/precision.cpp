#include "library/linalg/precision.hpp"

#include <cmath>
#include <limits>

#include "library/linalg/node.hpp"
#include "numeric/sparse/columns.hpp"

namespace tmbpy::linalg {
namespace {

OnPattern structure_of(const SymmetricPattern& pattern) {
  OnPattern structure{pattern.starts, {{pattern.entry_count()}}, Layouts(1)};
  structure.pattern.insert(structure.pattern.end(), pattern.rows.begin(), pattern.rows.end());
  return structure;
}

// One node would tie the random effects of all the parts to each other.
Real log_determinant_by_parts(const SparseMatrix& a, const sparse::Lists<Index>& parts) {
  Real sum = 0;
  std::vector<Index> places(a.rows);
  for (Index part = 0; part < parts.size(); ++part) {
    SparseMatrix block;
    for (const Index j : parts[part]) places[j] = block.rows++;
    for (const Index j : parts[part]) {
      for (Index p = a.starts[j]; p < a.starts[j + 1]; ++p) {
        block.indices.push_back(places[a.indices[p]]);
        block.values.push_back(a.values[p]);
      }
      block.starts.push_back(static_cast<Index>(block.indices.size()));
      ++block.columns;
    }
    sum += log_determinant(block);
  }
  return sum;
}

}  // namespace

LowerTriangle::LowerTriangle(const SparseMatrix& a) {
  require_square(a.rows, a.columns, "a Cholesky factor");
  if (a.rows >= std::numeric_limits<std::int32_t>::max())
    fail(ErrorKind::memory, "a sparse matrix of %td rows is too large to factorise", a.rows);
  for (Index j = 0; j < a.columns; ++j) {
    pattern.rows.push_back(static_cast<std::int32_t>(j));
    values.emplace_back(0);
    for (Index p = a.starts[j]; p < a.starts[j + 1]; ++p) {
      if (a.indices[p] == j) values.back() = a.values[p];
      if (a.indices[p] <= j || is_zero(a.values[p])) continue;
      pattern.rows.push_back(static_cast<std::int32_t>(a.indices[p]));
      values.push_back(a.values[p]);
    }
    pattern.starts.push_back(pattern.entry_count());
  }
}

NumericFactor::NumericFactor(const LowerTriangle& a)
    : plan_(CholeskyPlan::analyze(a.pattern)), factor_(plan_->make_factor(1)) {
  if (!factor_->factorize(values_of(a.values).data())) factor_.reset();
}

Real log_determinant(const SparseMatrix& a) {
  const LowerTriangle lower(a);
  const bool has_random_entries = is_random(lower.values);
  double work = 0;
  if (has_random_entries) {
    if (const auto parts = connected_parts(a); parts.size() > 1) return log_determinant_by_parts(a, parts);
    work = CholeskyPlan::analyze(lower.pattern)->flops / static_cast<double>(2 * lower.values.size());
  }
  if (a.rows > tiny_size && repays_node(has_random_entries, work)) {
    const auto make = [&]() -> Subgraph::Formula {
      return [operation = operations::sparse_log_determinant(lower.pattern)](const Expressions& x) {
        return call(operation, x);
      };
    };
    return apply("sparse log-determinant", structure_of(lower.pattern), make, lower.values,
                 indefinite_factor)[0];
  }
  const sparse::Columns columns(lower.pattern);
  const Vector factor = sparse::factor_of(columns, lower.values);
  Real sum = 0;
  bool is_indefinite = false;
  for (Index j = 0; j < columns.size(); ++j) {
    is_indefinite |= factor[columns.starts[j]].value() <= 0;
    sum += log(factor[columns.starts[j]]);
  }
  return blamed(sum, is_indefinite, indefinite_factor);
}

Vector inverse_diagonal(const SparseMatrix& a) {
  const LowerTriangle lower(a);
  Vector subset, diagonal;
  if (is_constant(lower.values)) {
    std::vector<double> numbers(lower.values.size(), NAN);
    if (const NumericFactor factor(lower); factor.get()) factor.get()->inverse_subset(numbers.data());
    subset.assign(numbers.begin(), numbers.end());
  } else {
    subset = sparse::inverse_subset(sparse::Columns(lower.pattern), lower.values);
  }
  for (Index j = 0; j < a.rows; ++j) diagonal.push_back(subset[lower.pattern.starts[j]]);
  return diagonal;
}

}  // namespace tmbpy::linalg
