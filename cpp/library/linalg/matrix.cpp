// Building matrices, and the operations that work entry by entry.
#include <algorithm>

#include "base/memory.hpp"
#include "library/linalg/node.hpp"
#include "numeric/sparse/elimination.hpp"
#include "tmbpy/context.hpp"

namespace tmbpy::linalg {
namespace {

void require_entries(double count, const char* what) { require_memory(count * sizeof(Real), what); }

void require_shape(Index rows, Index columns) {
  if (rows < 0 || columns < 0) fail(ErrorKind::value, "a matrix cannot have shape (%td, %td)", rows, columns);
}

void append(SparseMatrix& a, Index row, const Real& value) {
  a.indices.push_back(row);
  a.values.push_back(value);
}

void end_column(SparseMatrix& a) { a.starts.push_back(static_cast<Index>(a.indices.size())); }

SparseMatrix without_entries(Index rows, Index columns) { return {rows, columns, {0}, {}, {}}; }

// Calls combine(result, row, x, y) for each position that either holds; x or y is null where it does not.
template <class Combine>
SparseMatrix merge(const SparseMatrix& a, const SparseMatrix& b, const char* verb, Combine combine) {
  if (a.rows != b.rows || a.columns != b.columns) {
    fail(ErrorKind::value, "cannot %s sparse matrices of shapes (%td, %td) and (%td, %td)", verb, a.rows,
         a.columns, b.rows, b.columns);
  }
  SparseMatrix result = without_entries(a.rows, a.columns);
  result.values.reserve(std::max(a.values.size(), b.values.size()));
  for (Index j = 0; j < a.columns; ++j) {
    for (Index p = a.starts[j], q = b.starts[j]; p < a.starts[j + 1] || q < b.starts[j + 1];) {
      const Index row_a = p < a.starts[j + 1] ? a.indices[p] : a.rows;
      const Index row_b = q < b.starts[j + 1] ? b.indices[q] : b.rows, row = std::min(row_a, row_b);
      combine(result, row, row_a == row ? &a.values[p++] : nullptr, row_b == row ? &b.values[q++] : nullptr);
    }
    end_column(result);
  }
  return result;
}

}  // namespace

Matrix::Matrix(Index rows, Index columns) : rows(rows), columns(columns) {
  require_shape(rows, columns);
  require_entries(static_cast<double>(rows) * static_cast<double>(columns), "a dense matrix");
  values.resize(rows * columns);
}

Matrix::Matrix(Index rows, Index columns, Vector values)
    : rows(rows), columns(columns), values(std::move(values)) {
  if (rows < 0 || columns < 0 || static_cast<Index>(this->values.size()) != rows * columns)
    fail(ErrorKind::value, "%zu values cannot fill a matrix of shape (%td, %td)", this->values.size(), rows,
         columns);
}

const Real* SparseMatrix::find(Index row, Index column) const {
  const auto last = indices.begin() + starts[column + 1],
             found = std::lower_bound(indices.begin() + starts[column], last, row);
  return found != last && *found == row ? &values[found - indices.begin()] : nullptr;
}

Matrix identity(Index size) {
  Matrix result(size, size);
  for (Index j = 0; j < size; ++j) result(j, j) = 1;
  return result;
}

Matrix to_dense(const SparseMatrix& a) {
  Matrix result(a.rows, a.columns);
  a.for_each_entry([&](Index i, Index j, const Real& value) { result(i, j) = value; });
  return result;
}

SparseMatrix to_sparse(const Matrix& a) {
  SparseMatrix result = without_entries(a.rows, a.columns);
  for (Index j = 0; j < a.columns; ++j) {
    for (Index i = 0; i < a.rows; ++i)
      if (!is_zero(a(i, j))) append(result, i, a(i, j));
    end_column(result);
  }
  return result;
}

SparseMatrix to_sparse(const Input& data) {
  if (data.kind != Input::Kind::sparse) fail(ErrorKind::type, "%s is not a sparse matrix", data.name.c_str());
  SparseMatrix result{data.shape[0], data.shape[1], data.starts, data.rows, Vector(data.values.size())};
  for (std::size_t p = 0; p < data.values.size(); ++p) result.values[p] = data.real(static_cast<Index>(p));
  return result;
}

SparseMatrix from_triplets(Index rows, Index columns, const std::vector<Triplet>& entries) {
  require_shape(rows, columns);
  for (const Triplet& entry : entries) {
    if (entry.row < 0 || entry.row >= rows || entry.column < 0 || entry.column >= columns) {
      fail(ErrorKind::index, "entry (%td, %td) is outside a sparse matrix of shape (%td, %td)", entry.row,
           entry.column, rows, columns);
    }
  }
  auto lists = sparse::collect<const Triplet*>(columns, [&](auto add) {
    for (const Triplet& entry : entries) add(entry.column, &entry);
  });
  SparseMatrix result = without_entries(rows, columns);
  for (Index j = 0; j < columns; ++j) {
    std::sort(lists.items.begin() + lists.starts[j], lists.items.begin() + lists.starts[j + 1],
              [](const Triplet* a, const Triplet* b) { return std::pair(a->row, a) < std::pair(b->row, b); });
    Index previous = -1;
    for (const Triplet* entry : lists[j]) {
      if (entry->row == previous)
        result.values.back() += entry->value;
      else
        append(result, previous = entry->row, entry->value);
    }
    end_column(result);
  }
  return result;
}

Matrix symmetric_from_lower(Matrix a) {
  for (Index j = 0; j < std::min(a.rows, a.columns); ++j)
    for (Index i = 0; i < j; ++i) a(i, j) = a(j, i);
  return a;
}

Matrix transpose(const Matrix& a) {
  Matrix result(a.columns, a.rows);
  for (Index j = 0; j < a.columns; ++j)
    for (Index i = 0; i < a.rows; ++i) result(j, i) = a(i, j);
  return result;
}

SparseMatrix transpose(const SparseMatrix& a) {
  auto lists = sparse::collect<std::pair<Index, const Real*>>(a.rows, [&](auto add) {
    a.for_each_entry([&](Index i, Index j, const Real& value) { add(i, {j, &value}); });
  });
  SparseMatrix result{a.columns, a.rows, std::move(lists.starts), {}, {}};
  result.values.reserve(a.values.size());
  for (const auto& [column, value] : lists.items) append(result, column, *value);
  return result;
}

SparseMatrix add(const SparseMatrix& a, const SparseMatrix& b) {
  return merge(a, b, "add", [](SparseMatrix& sum, Index row, const Real* x, const Real* y) {
    append(sum, row, !y ? *x : !x ? *y : *x + *y);
  });
}

SparseMatrix subtract(const SparseMatrix& a, const SparseMatrix& b) {
  return merge(a, b, "subtract", [](SparseMatrix& difference, Index row, const Real* x, const Real* y) {
    append(difference, row, !y ? *x : !x ? -*y : *x - *y);
  });
}

SparseMatrix multiply_elements(const SparseMatrix& a, const SparseMatrix& b) {
  return merge(a, b, "multiply the entries of",
               [](SparseMatrix& product, Index row, const Real* x, const Real* y) {
                 if (x && y) append(product, row, *x * *y);
               });
}

SparseMatrix scale(SparseMatrix a, const Real& factor) {
  for (Real& value : a.values) value = factor * value;
  return a;
}

Matrix kronecker(const Matrix& a, const Matrix& b) {
  Matrix result(a.rows * b.rows, a.columns * b.columns);
  for (Index j = 0; j < result.columns; ++j) {
    poll_interrupt();
    for (Index i = 0; i < result.rows; ++i)
      result(i, j) = a(i / b.rows, j / b.columns) * b(i % b.rows, j % b.columns);
  }
  return result;
}

SparseMatrix kronecker(const SparseMatrix& a, const SparseMatrix& b) {
  require_entries(2 * static_cast<double>(a.values.size()) * static_cast<double>(b.values.size()),
                  "a Kronecker product");
  SparseMatrix result = without_entries(a.rows * b.rows, a.columns * b.columns);
  for (Index j = 0; j < result.columns; ++j) {
    poll_interrupt();
    const Index outer = j / b.columns, inner = j % b.columns;
    for (Index p = a.starts[outer]; p < a.starts[outer + 1]; ++p)
      for (Index q = b.starts[inner]; q < b.starts[inner + 1]; ++q)
        append(result, a.indices[p] * b.rows + b.indices[q], a.values[p] * b.values[q]);
    end_column(result);
  }
  return result;
}

}  // namespace tmbpy::linalg
