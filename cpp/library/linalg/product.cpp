// Matrix products.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "base/memory.hpp"
#include "library/linalg/node.hpp"
#include "record/recorder.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::linalg {
namespace {

using dense::Array;

template <class Left, class Right>
void require_conforming(const Left& a, const Right& b) {
  if (a.columns != b.rows) {
    fail(ErrorKind::value, "cannot multiply matrices of shapes (%td, %td) and (%td, %td)", a.rows, a.columns,
         b.rows, b.columns);
  }
}

// 1 where an entry may be other than zero.
Array occupied(const Matrix& a) {
  Array result(a.rows, a.columns);
  std::transform(a.values.begin(), a.values.end(), result.values.begin(),
                 [](const Real& x) { return !is_zero(x); });
  return result;
}

Matrix multiply_by_node(const Matrix& a, const Matrix& b) {
  require_memory(static_cast<double>(a.rows) * static_cast<double>(b.columns) * sizeof(Real),
                 "a matrix product");
  const auto formula = [](const Expressions& x) { return Expressions{operations::operator*(x[0], x[1])}; };
  return {a.rows, b.columns,
          apply("matrix product", {layout_of(a), layout_of(b)}, {{a.rows, b.columns}}, formula,
                joined(a.values, b.values))};
}

bool repays_product_node(const SparseMatrix& a, const Matrix& b) {
  // With one factor fixed, the product may be affine in the random effects, which the planner sees only in
  // scalar code. That matters unless the effects are few.
  const bool is_a_random = is_random(a.values), is_b_random = is_random(b.values);
  if (is_a_random != is_b_random && Recorder::random_effect_count() > b.rows) return false;
  double terms = 0;
  for (Index j = 0; j < b.columns; ++j)
    for (Index k = 0; k < b.rows; ++k)
      if (!is_zero(b(k, j))) terms += static_cast<double>(a.starts[k + 1] - a.starts[k]);
  constexpr double least_work = small_size / 3.0;  // that of square matrices of this size
  const double work = terms / static_cast<double>(a.rows * a.columns + (a.rows + b.rows) * b.columns);
  return work > least_work && repays_node(is_a_random || is_b_random, work);
}

// X β as a linear map, if it is data times a vector. `for_each_entry` calls its argument
// with the row, column and value of each entry of X, in ascending columns within a row.
template <class Left, class ForEachEntry>
std::optional<Matrix> multiply_parameters(const Left& a, const Matrix& b, ForEachEntry for_each_entry) {
  const auto is_data = [](const Real& x) { return !x.depends_on_parameters() && std::isfinite(x.value()); };
  if (b.columns != 1 || !wants_linear_map(a.rows, b.values.data(), b.rows) ||
      !std::all_of(a.values.begin(), a.values.end(), is_data))
    return std::nullopt;
  LinearMap map;
  map.starts.resize(a.rows + 2);
  for_each_entry([&](Index i, Index, const Real& entry) { map.starts[i + 2] += entry.value() != 0; });
  std::partial_sum(map.starts.begin(), map.starts.end(), map.starts.begin());
  map.columns.resize(map.starts.back());
  map.values.resize(map.starts.back());
  for_each_entry([&](Index i, Index k, const Real& entry) {
    if (entry.value() == 0) return;
    map.columns[map.starts[i + 1]] = static_cast<std::int32_t>(k);
    map.values[map.starts[i + 1]++] = entry.value();
  });
  map.starts.pop_back();
  return Matrix{a.rows, 1, apply(std::move(map), b.values.data(), b.rows)};
}

Matrix multiply_by_sums(const Matrix& a, const Matrix& b) {
  Matrix result(a.rows, b.columns);
  for (Index j = 0; j < b.columns; ++j) {
    for (Index i = 0; i < a.rows; ++i) {
      if (i % 256 == 255) poll_interrupt();
      for (Index k = 0; k < a.columns; ++k) result(i, j) += a(i, k) * b(k, j);
    }
  }
  return result;
}

}  // namespace

Matrix multiply(const Matrix& a, const Matrix& b) {
  require_conforming(a, b);
  const auto for_each_entry = [&](auto visit) {
    for (Index i = 0; i < a.rows; ++i)
      for (Index k = 0; k < a.columns; ++k) visit(i, k, a(i, k));
  };
  if (auto product = multiply_parameters(a, b, for_each_entry)) return std::move(*product);
  if (std::min({a.rows, a.columns, b.columns}) <= tiny_size) return multiply_by_sums(a, b);
  if (is_constant(a.values) && is_constant(b.values)) return multiply_by_node(a, b);
  const SparseMatrix entries = to_sparse(a);
  if (!repays_product_node(entries, b)) return to_dense(multiply(entries, to_sparse(b)));
  Matrix result = multiply_by_node(a, b);
  // Zeros that stay known keep the Hessian sparse.
  const Array left = occupied(a), right = occupied(b);
  Array term_counts(a.rows, b.columns);
  dense::add_product({a.rows, b.columns, a.columns, 1, left.panel(), view(right.panel())},
                     term_counts.panel());
  for (std::size_t k = 0; k < result.values.size(); ++k)
    if (term_counts.values[k] == 0) result.values[k] = 0;
  return result;
}

Matrix multiply(const SparseMatrix& a, const Matrix& b) {
  require_conforming(a, b);
  if (b.columns != 1) {
    Matrix result(a.rows, b.columns);
    for (Index j = 0; j < b.columns; ++j) {
      const auto column = b.values.begin() + j * b.rows;
      const Vector product = multiply(a, Matrix(b.rows, 1, {column, column + b.rows})).values;
      std::copy(product.begin(), product.end(), result.values.begin() + j * a.rows);
    }
    return result;
  }
  poll_interrupt();
  const auto for_each_entry = [&](auto visit) { a.for_each_entry(visit); };
  if (auto product = multiply_parameters(a, b, for_each_entry)) return std::move(*product);
  Matrix result(a.rows, 1);
  a.for_each_entry([&](Index i, Index k, const Real& value) { result(i, 0) += value * b(k, 0); });
  return result;
}

Matrix multiply(const Matrix& a, const SparseMatrix& b) {
  require_conforming(a, b);
  return transpose(multiply(transpose(b), transpose(a)));
}

SparseMatrix multiply(const SparseMatrix& a, const SparseMatrix& b) {
  require_conforming(a, b);
  // Column k of a and row k of b alone fill a block of the result.
  std::vector<double> row_counts(b.rows);
  for (const Index k : b.indices) ++row_counts[k];
  double least_entries = 0;
  for (Index k = 0; k < b.rows; ++k)
    least_entries =
        std::max(least_entries, row_counts[k] * static_cast<double>(a.starts[k + 1] - a.starts[k]));
  require_memory(2 * least_entries * sizeof(Real), "a product of sparse matrices");

  SparseMatrix result{a.rows, b.columns, {0}, {}, {}};
  Vector sums(a.rows);
  std::vector<Index> last_column(a.rows, -1);
  for (Index j = 0; j < b.columns; ++j) {
    poll_interrupt();
    for (Index q = b.starts[j]; q < b.starts[j + 1]; ++q) {
      for (Index p = a.starts[b.indices[q]]; p < a.starts[b.indices[q] + 1]; ++p) {
        const Index i = a.indices[p];
        if (std::exchange(last_column[i], j) != j) result.indices.push_back(i);
        sums[i] += a.values[p] * b.values[q];
      }
    }
    const auto first = result.indices.begin() + result.starts.back();
    std::sort(first, result.indices.end());
    for (auto row = first; row != result.indices.end(); ++row)
      result.values.push_back(std::exchange(sums[*row], 0));
    result.starts.push_back(static_cast<Index>(result.indices.size()));
  }
  return result;
}

}  // namespace tmbpy::linalg
