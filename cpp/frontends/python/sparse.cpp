// SciPy's sparse arrays. Every format is held by columns, with real entries.
#include <map>
#include <optional>

#include "frontends/python/elementwise.hpp"
#include "frontends/python/run.hpp"

namespace tmbpy::python {
namespace {

using linalg::SparseMatrix;

struct SparseObject : Object {
  explicit SparseObject(SparseMatrix matrix) : matrix(std::move(matrix)) {}
  SparseMatrix matrix;
  std::optional<SparseMatrix> by_rows;  // kept, since a loop may ask for one row after another
  // By column and row, the entries that have been assigned since the matrix was last used as a whole.
  std::map<std::pair<Index, Index>, Real> assigned;
};

SparseObject& object_of(const Value& x) { return *static_cast<SparseObject*>(x.object); }

const SparseMatrix& transpose_of(const Value& x) {
  SparseObject& object = object_of(x);
  if (!object.by_rows) object.by_rows = linalg::transpose(sparse_of(x));
  return *object.by_rows;
}

Value to_dense(const Value& x) {
  return x.type == Type::sparse ? new_array(from_matrix(linalg::to_dense(sparse_of(x)))) : x;
}

Value multiply_elements(const Value& sparse, const Value& other, Operator op = Operator::multiply) {
  SparseMatrix result = sparse_of(sparse);
  if (other.type == Type::sparse) return new_sparse(linalg::multiply_elements(result, sparse_of(other)));
  const Array factors = broadcast_to(as_array(other), shape_of(sparse));
  Real* slot = result.values.data();
  result.for_each_entry([&](Index i, Index j, const Real& value) {
    *slot++ = compute(op, Type::real, value, factors.data[i * factors.strides[0] + j * factors.strides[1]]);
  });
  return new_sparse(std::move(result));
}

// The rows, the columns and the values of the stored entries.
Value entries(Value* a) {
  const SparseMatrix matrix = as_sparse(a[0]);
  const Dims count{static_cast<Index>(matrix.values.size())};
  const Array rows(Type::integer, count), columns(Type::integer, count);
  matrix.for_each_entry([row = rows.data, column = columns.data](Index i, Index j, const Real&) mutable {
    *row++ = static_cast<double>(i);
    *column++ = static_cast<double>(j);
  });
  return new_tuple({new_array(rows), new_array(columns), new_array(Array(Type::real, count, matrix.values))});
}

Value from_entries(const Value& rows, const Value& columns, const Value& values, const Value& given_shape) {
  const Array i = as_array(rows), j = as_array(columns), x = as_array(values);
  if (x.rank() != 1 || i.shape != x.shape || j.shape != x.shape) {
    fail(ErrorKind::value, "the values, rows and columns of a sparse matrix must be vectors of one length");
  }
  const auto extent = [](const Array& positions) { return to_index(new_array(positions).call("max")) + 1; };
  const Dims shape = given_shape.is_none() ? Dims{extent(i), extent(j)} : to_dims(given_shape);
  if (shape.size() != 2 || shape[0] < 0 || shape[1] < 0)
    fail(ErrorKind::value, "a sparse matrix cannot have the shape %s", to_string(shape).c_str());
  std::vector<linalg::Triplet> triplets;
  Array::Walk row(i), column(j);
  for (const Real& value : x) {
    triplets.push_back({checked_position(i.scalar(row.take()), shape[0]),
                        checked_position(j.scalar(column.take()), shape[1]), value});
  }
  return new_sparse(linalg::from_triplets(shape[0], shape[1], triplets));
}

// From SciPy's data, indices and indptr.
Value from_compressed(const std::vector<Value>& parts, const Value& shape, bool by_rows) {
  const Value starts = builtin("numpy.asarray")(parts[2]);
  const Index count = length(starts) - 1;
  std::vector<Real> lines;
  for (Index k = 0; k < count; ++k) {
    const Index end = to_index(starts[k + 1]);
    if (to_index(starts[k]) != static_cast<Index>(lines.size()) || end < to_index(starts[k]) ||
        end > length(parts[0]))
      fail(ErrorKind::value, "the indptr of a sparse matrix must rise from 0 to the number of its values");
    lines.resize(end, static_cast<double>(k));
  }
  const Value major = new_array(Array(Type::integer, {static_cast<Index>(lines.size())}, lines));
  const auto extent = [&] { return builtin("numpy.max")(parts[1]) + 1; };
  if (by_rows)
    return from_entries(major, parts[1], parts[0], shape.is_none() ? new_tuple({count, extent()}) : shape);
  return from_entries(parts[1], major, parts[0], shape.is_none() ? new_tuple({extent(), count}) : shape);
}

Value construct(Value* a, bool by_rows) {
  if (a[0].type != Type::tuple) return new_sparse(as_sparse(a[0]));
  const std::vector<Value>& parts = items_of(a[0]);
  if (parts.size() == 3) return from_compressed(parts, a[1], by_rows);
  if (parts.size() != 2)
    fail(ErrorKind::type, "in a model, give a sparse matrix as (values, (rows, columns))");
  const Value nothing = new_list({});
  if (parts[0].is_number()) return from_entries(nothing, nothing, nothing, a[0]);
  return from_entries(parts[1][0], parts[1][1], parts[0], a[1]);
}

Value with_dtype(const Value& matrix, const Value& dtype) {
  if (to_dtype(dtype, Type::real) != Type::real)
    fail(ErrorKind::type, "in a model, sparse matrices hold floats");
  return new_sparse(sparse_of(matrix));
}

Value sum(Value* a) {
  const SparseMatrix& matrix = sparse_of(a[0]);
  const int axis = a[1].is_none() ? -1 : to_axis(to_index(a[1]), 2);
  const Array totals(Type::real, axis < 0 ? Dims{} : Dims{shape_of(a[0])[1 - axis]});
  matrix.for_each_entry([&](Index i, Index j, const Real& value) {
    totals.data[axis < 0 ? 0 : axis == 0 ? j : i] += value;
  });
  return made_like(array_or_scalar(totals), Likeness::numpy_matrix);
}

Value dense_column(const SparseMatrix& a, const Value& index) {
  const Index j = checked_position(index, a.columns);
  const Array column(Type::real, {a.rows});
  for (Index k = a.starts[j]; k < a.starts[j + 1]; ++k) column.data[a.indices[k]] = a.values[k];
  return new_array(column);
}

// The matrix whose product with another picks the rows `index` of its `size`.
Value picker(const Value& index, Index size) {
  const Value picked = counting(size)[index];
  const Index count = length(picked);
  return from_entries(counting(count), picked, builtin("numpy.ones")(count), new_tuple({count, size}));
}

// A[index] = value, as on a dense array.
Value set_entries(Value* a) {
  SparseObject& object = object_of(a[0]);
  const std::vector<Value> index =
      a[1].type == Type::tuple ? items_of(a[1]) : std::vector{a[1], make_slice({None, None})};
  if (index.size() != 2) fail(ErrorKind::index, "a sparse matrix takes one or two indices");
  const auto positions = [&](int axis, Index size) {
    return index[axis].type == Type::integer ? Value(checked_position(index[axis], size))
                                             : counting(size)[index[axis]];
  };
  Value rows = positions(0, object.matrix.rows);
  const Value columns = positions(1, object.matrix.columns);
  if (!rows.is_number() && !columns.is_number() &&
      (index[0].type == Type::slice || index[1].type == Type::slice))
    rows = rows[{Ellipsis, None}];
  const Dims shape = broadcast_shapes(shape_of(rows), shape_of(columns));
  const Array i = broadcast_to(as_array(rows), shape), j = broadcast_to(as_array(columns), shape);
  const Array values = prepare_store(Array(Type::real, {}), shape, to_dense(a[2]));
  Array::Walk row(i), column(j);
  for (const Real& value : values) {
    const Index first = to_index(i.scalar(row.take()));
    object.assigned[{to_index(j.scalar(column.take())), first}] = value;
  }
  object.by_rows.reset();
  return None;
}

const auto transposed_matrix = [](Value* a) { return new_sparse(transpose_of(a[0])); };

const Rows rows = {
    {"scipy.sparse.csc_array scipy.sparse.csc_matrix scipy.sparse.coo_array scipy.sparse.coo_matrix "
     "scipy.sparse.lil_array scipy.sparse.lil_matrix scipy.sparse.dok_array scipy.sparse.dok_matrix",
     "arg1, shape=None, dtype=None, copy=False",
     [](Value* a) { return with_dtype(construct(a, false), a[2]); }},
    {"scipy.sparse.csr_array scipy.sparse.csr_matrix", "arg1, shape=None, dtype=None, copy=False",
     [](Value* a) { return with_dtype(construct(a, true), a[2]); }},
    changing({"internal.set_entries", "a, index, value", set_entries}),
    {"scipy.sparse.kron", "A, B, format=None",
     [](Value* a) { return new_sparse(linalg::kronecker(as_sparse(a[0]), as_sparse(a[1]))); }},
    {"scipy.sparse.issparse", "x", [](Value* a) { return Value(a[0].type == Type::sparse); }},
    {"internal.sparse_entries", "a", entries},
    {"sparse.nnz", attribute,
     [](Value* a) { return Value(static_cast<Index>(sparse_of(a[0]).values.size())); }},
    {"sparse.T", attribute, transposed_matrix},
    {"sparse.transpose", "self, /", transposed_matrix},
    {"sparse.toarray", "self, /", [](Value* a) { return to_dense(a[0]); }},
    {"sparse.todense", "self, /", [](Value* a) { return made_like(to_dense(a[0]), Likeness::numpy_matrix); }},
    {"sparse.tocsc sparse.tocsr sparse.tocoo sparse.tolil sparse.copy", "self, /",
     [](Value* a) { return new_sparse(sparse_of(a[0])); }},
    {"sparse.astype", "self, dtype", [](Value* a) { return with_dtype(a[0], a[1]); }},
    {"sparse.multiply", "self, other, /", [](Value* a) { return multiply_elements(a[0], a[1]); }},
    {"sparse.sum", "self, axis=None", sum},
};

}  // namespace

const SparseMatrix& sparse_of(const Value& x) {
  SparseObject& object = object_of(x);
  if (object.assigned.empty()) return object.matrix;
  std::vector<linalg::Triplet> triplets;
  object.matrix.for_each_entry([&](Index i, Index j, const Real& value) {
    if (!object.assigned.count({j, i})) triplets.push_back({i, j, value});
  });
  for (const auto& [place, value] : std::exchange(object.assigned, {}))
    triplets.push_back({place.second, place.first, value});
  return object.matrix = linalg::from_triplets(object.matrix.rows, object.matrix.columns, triplets);
}

Value new_sparse(SparseMatrix matrix) { return make_object<SparseObject>(Type::sparse, std::move(matrix)); }

void assign_sparse(const Value& x, const SparseMatrix& matrix) {
  SparseObject& object = object_of(x);
  object.matrix = matrix;
  object.assigned.clear();
  object.by_rows.reset();
}

SparseMatrix as_sparse(const Value& x) {
  return x.type == Type::sparse ? sparse_of(x) : linalg::to_sparse(to_matrix(as_array(x)));
}

Value operate_sparse(Operator op, const Value& a, const Value& b) {
  const bool is_left = a.type == Type::sparse;
  const Value &sparse = is_left ? a : b, &other = is_left ? b : a;
  const bool is_number = other.is_number() || (other.type == Type::array && array_of(other).rank() == 0);
  if (op == Operator::matmul) return multiply_matrices(a, b);
  if (is_number && (op == Operator::multiply || (op == Operator::divide && is_left))) {
    return multiply_elements(sparse, other, op);
  }
  if (op == Operator::add || op == Operator::subtract) {
    if (other.type == Type::sparse) {
      return new_sparse((op == Operator::add ? linalg::add : linalg::subtract)(sparse_of(a), sparse_of(b)));
    }
    if (!is_number) return made_like(operate(op, to_dense(a), to_dense(b)), Likeness::numpy_matrix);
    if (other) fail(ErrorKind::type, "a number cannot be added to a sparse matrix. Use .toarray()");
    return op == Operator::subtract && !is_left ? -sparse : sparse.call("copy");
  }
  if (op == Operator::multiply || op == Operator::power) {
    fail(ErrorKind::type,
         "SciPy's sparse matrices and sparse arrays disagree on what %s means here. Write A @ B for a matrix "
         "product, or A.multiply(B) for an elementwise one",
         symbol(op));
  }
  fail(ErrorKind::type, "%s is not supported between '%s' and '%s'. Use .toarray()", symbol(op), type_name(a),
       type_name(b));
}

Value get_sparse_elements(const Value& x, const Value* indices, Index count) {
  if (count < 1 || count > 2) fail(ErrorKind::index, "a sparse matrix takes one or two indices");
  const SparseObject& object = object_of(x);
  const SparseMatrix& matrix = object.matrix;
  const Value &row = indices[0], column = count == 2 ? indices[1] : make_slice({None, None});
  if (row.type == Type::integer && column.type == Type::integer) {
    const Index i = checked_position(row, matrix.rows), j = checked_position(column, matrix.columns);
    if (const auto found = object.assigned.find({j, i}); found != object.assigned.end()) return found->second;
    const Real* stored = matrix.find(i, j);
    return stored ? *stored : Real(0);
  }
  if (row.type == Type::integer) return dense_column(transpose_of(x), row)[column];
  if (column.type == Type::integer) return dense_column(sparse_of(x), column)[row];
  if (row.type != Type::slice && column.type != Type::slice) {
    fail(ErrorKind::index, "a sparse matrix takes one index array at a time, as in A[rows][:, columns]");
  }
  const SparseMatrix& whole = sparse_of(x);
  if (row.type != Type::slice || column.type != Type::slice)
    return picker(row, matrix.rows).matmul(x).matmul(picker(column, matrix.columns).attribute("T"));
  const Stride down = resolve_slice(row.steps, whole.rows),
               across = resolve_slice(column.steps, whole.columns);
  std::vector<linalg::Triplet> triplets;
  for (Index j = 0, from = across.start; j < across.count; ++j, from += across.step) {
    for (Index k = whole.starts[from]; k < whole.starts[from + 1]; ++k) {
      const Index offset = whole.indices[k] - down.start, i = offset / down.step;
      if (offset % down.step == 0 && i >= 0 && i < down.count) triplets.push_back({i, j, whole.values[k]});
    }
  }
  return new_sparse(linalg::from_triplets(down.count, across.count, triplets));
}

}  // namespace tmbpy::python
