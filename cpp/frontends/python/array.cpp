#include "frontends/python/array.hpp"

#include <cmath>

#include "base/memory.hpp"
#include "frontends/python/run.hpp"
#include "frontends/python/sites.hpp"
#include "tmbpy/linalg.hpp"

namespace tmbpy::python {
namespace {

Dims contiguous_strides(const Dims& shape) {
  Dims strides = shape;
  Index stride = 1;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

// Gathers nested sequences, whose first item at each depth sets the shape.
struct Nesting {
  Dims shape;
  int rank = -1;
  Type dtype = Type::boolean;
  std::vector<Real> values;

  void meet_axis(int depth, Index size) {
    if (rank < 0 && depth == shape.size()) shape.push_back(size);
    if (depth >= shape.size() || shape[depth] != size) refuse();
  }
  void meet_elements(int depth, Type type) {
    if (rank < 0) require_memory(2 * sizeof(Real) * static_cast<double>(shape.product()), "this array");
    if (rank < 0) rank = shape.size();
    if (rank != depth) refuse();
    dtype = std::max(dtype, type);
  }
  [[noreturn]] static void refuse() {
    fail(ErrorKind::value, "these items differ in shape, so they do not form an array");
  }

  void add(const Value& x, int depth) {
    if (x.is_number()) {
      meet_elements(depth, x.type);
      values.push_back(x.number);
    } else if (x.type == Type::array) {
      const Array& array = array_of(x);
      for (const Index size : array.shape) meet_axis(depth++, size);
      meet_elements(depth, array.dtype);
      for (const Real& element : array) values.push_back(element);
    } else if (is_sequence(x) || x.type == Type::range) {
      meet_axis(depth, length(x));
      if (length(x) == 0) meet_elements(depth + 1, Type::real);
      for (const Value& item : collect(x)) add(item, depth + 1);
    } else if (x.type == Type::text) {
      const std::string from = label(x);
      fail(ErrorKind::type,
           "a number is needed here, but %s is the text %s. pandas.Categorical turns labels into codes",
           from.empty() ? "this" : from.c_str(), to_string(x, true).c_str());
    } else {
      fail(ErrorKind::type, "a number or an array is needed here, not '%s'%s", type_name(x),
           x.type == Type::sparse     ? ". Use .toarray()"
           : x.type == Type::iterator ? ". Use a list"
                                      : "");
    }
  }
};

// The strides with which `array` can be viewed in another shape of the same size, if there are any.
bool find_strides(const Array& array, const Dims& shape, Dims& strides) {
  strides = shape;
  int axis = array.rank();
  // From the last axis on, old axes that follow each other in memory merge into a run that new ones divide.
  Index run_size = 1, stride = 1;
  for (int k = shape.size() - 1; k >= 0; --k) {
    while (run_size % shape[k] != 0) {
      if (array.shape[--axis] == 1) continue;
      if (run_size == 1) stride = array.strides[axis];
      if (array.strides[axis] != stride * run_size) return false;
      run_size *= array.shape[axis];
    }
    strides[k] = stride;
    stride *= shape[k];
    run_size /= shape[k];
  }
  return true;
}

}  // namespace

void Dims::push_back(Index value) {
  if (size_ == max_rank) fail(ErrorKind::value, "an array can have at most %d dimensions", max_rank);
  values_[size_++] = value;
}

Index Dims::product() const {
  Index product = 1;
  for (const Index value : *this) {
    if (__builtin_mul_overflow(product, value, &product)) {
      fail(ErrorKind::memory, "an array of shape %s is too large", to_string(*this).c_str());
    }
  }
  return product;
}

Array::Array(Type dtype, const Dims& shape)
    : dtype(dtype), shape(shape), storage(std::make_shared<Storage>()) {
  for (const Index extent : shape) {
    if (extent < 0) fail(ErrorKind::value, "the shape %s has a negative size", to_string(shape).c_str());
  }
  const Index count = size();
  if (count > 1000) {
    require_memory(sizeof(Real) * static_cast<double>(count), "an array of shape " + to_string(shape));
    poll_interrupt();
  }
  strides = contiguous_strides(shape);
  storage->values.resize(count);
  data = storage->values.data();
}

Value new_array(Array array) { return make_object<ArrayObject>(Type::array, std::move(array)); }

Value array_or_scalar(Array array) {
  return array.rank() == 0 ? array.scalar(*array.data) : new_array(std::move(array));
}

Array as_array(const Value& x) {
  if (x.type == Type::array) return array_of(x);
  if (x.is_number()) {
    Array array(x.type, {});
    *array.data = x.number;
    return array;
  }
  Nesting nesting;
  nesting.add(x, 0);
  Array array(nesting.dtype, nesting.shape);
  std::copy(nesting.values.begin(), nesting.values.end(), array.data);
  return array;
}

std::string to_string(const Dims& shape) { return to_string(to_tuple(shape)); }

Dims to_dims(const Value& x) {
  if (x.is_number()) return {to_index(x)};
  Dims dims;
  for (const Value& item : collect(x)) dims.push_back(to_index(item));
  return dims;
}

Value to_tuple(const Dims& dims) { return new_tuple(std::vector<Value>(dims.begin(), dims.end())); }

int to_axis(Index axis, int rank) {
  if (axis < -rank || axis >= rank) {
    fail(ErrorKind::value, "axis %td is out of bounds for an array of dimension %d", axis, rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Type to_dtype(const Value& x, Type otherwise) {
  if (x.is_none()) return otherwise;
  const std::string full = x.type == Type::builtin ? x.definition->name : to_string(x);
  const std::string name = full.substr(full.rfind('.') + 1);
  if (name == "float" || name == "float64" || name == "double" || name == "f8") return Type::real;
  if (name == "int" || name == "int64" || name == "int32" || name == "intp" || name == "i8")
    return Type::integer;
  if (name == "bool") return Type::boolean;
  fail(ErrorKind::type, "the dtype %s is not supported. Use float, int or bool", name.c_str());
}

Real to_mask(const Real& x, Type dtype) {
  if (dtype == Type::boolean) return x;
  return x.depends_on_parameters() ? 1 - equal(x, 0) : Real(x.value() != 0);
}

Real convert(const Real& x, Type from, Type to) {
  if (to >= from) return x;
  if (to == Type::boolean) return to_mask(x, from);
  if (x.depends_on_parameters()) {
    if (is_tracing()) return trunc(x);
    fail(ErrorKind::type,
         "a value that depends on a parameter cannot be made an integer, which would lose its derivative. If "
         "it goes into an array, make that with dtype=float. For a step, use np.floor or np.where");
  }
  if (!std::isfinite(x.value()) && raises_on(x)) {
    fail(std::isnan(x.value()) ? ErrorKind::value : ErrorKind::overflow, "cannot convert %s to an integer",
         std::isnan(x.value()) ? "NaN" : "infinity");
  }
  return std::trunc(x.value()) + 0.0;
}

Array copy_as(const Array& array, Type dtype) {
  Array copy(dtype, array.shape);
  Real* slot = copy.data;
  for (const Real& element : array) {
    if (dtype == Type::integer && !std::isfinite(element.value()) && !label(array.scalar(element)).empty()) {
      fail(ErrorKind::value, "%s is %g, which cannot be made an integer",
           label(array.scalar(element)).c_str(), element.value());
    }
    *slot++ = convert(element, array.dtype, dtype);
  }
  return copy;
}

Array transposed(const Array& array) {
  Dims axes;
  for (int axis = array.rank() - 1; axis >= 0; --axis) axes.push_back(axis);
  return transposed(array, axes);
}

Array transposed(const Array& array, const Dims& axes) {
  Array view = array;
  unsigned seen = 0;
  for (int k = 0; k < axes.size(); ++k) {
    const int axis = to_axis(axes[k], array.rank());
    seen |= 1u << axis;
    view.shape[k] = array.shape[axis];
    view.strides[k] = array.strides[axis];
  }
  if (axes.size() != array.rank() || seen + 1 != 1u << array.rank()) {
    fail(ErrorKind::value, "the axes must name each of the array's %d dimensions once", array.rank());
  }
  return view;
}

Array axes_last(const Array& array, const Dims& axes) {
  Dims order;
  for (int axis = 0; axis < array.rank(); ++axis) {
    const auto is_this = [&](Index other) { return to_axis(other, array.rank()) == axis; };
    if (std::none_of(axes.begin(), axes.end(), is_this)) order.push_back(axis);
  }
  for (const Index axis : axes) order.push_back(axis);
  return transposed(array, order);
}

Array reshaped(const Array& array, const Dims& shape) {
  Array view = array;
  if (array.size() == 0 || !find_strides(array, shape, view.strides)) {
    view = copy_as(array, array.dtype);
    view.strides = contiguous_strides(shape);
  }
  view.shape = shape;
  return view;
}

Array flattened(const Array& array) { return reshaped(array, {array.size()}); }

Array subarray(const Array& array, Index position) {
  Array view = array;
  view.shape = {array.shape.begin() + 1, array.shape.end()};
  view.strides = {array.strides.begin() + 1, array.strides.end()};
  view.data += position * array.strides[0];
  return view;
}

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims shape = a.size() < b.size() ? b : a;
  for (int k = 0; k < shorter.size(); ++k) {
    Index& extent = shape[shape.size() - shorter.size() + k];
    if (extent == 1) extent = shorter[k];
    if (shorter[k] != extent && shorter[k] != 1) {
      fail(ErrorKind::value, "operands could not be broadcast together with shapes %s and %s",
           to_string(a).c_str(), to_string(b).c_str());
    }
  }
  return shape;
}

Array broadcast_to(const Array& array, const Dims& shape) {
  Array view = array;
  view.shape = view.strides = shape;
  const int added = shape.size() - array.rank();
  bool fits = added >= 0;
  for (int axis = 0; fits && axis < shape.size(); ++axis) {
    const Index extent = axis < added ? 1 : array.shape[axis - added];
    view.strides[axis] = extent == 1 ? 0 : array.strides[axis - added];
    fits = shape[axis] >= 0 && (extent == 1 || extent == shape[axis]);
  }
  if (!fits) {
    fail(ErrorKind::value, "could not broadcast an array of shape %s into the shape %s",
         to_string(array.shape).c_str(), to_string(shape).c_str());
  }
  return view;
}

Array prepare_store(const Array& target, const Dims& shape, const Value& source) {
  if (!target.is_writable) fail(ErrorKind::value, "this array is a read-only view. Assign to a copy");
  Array values = as_array(source);
  while (values.rank() > shape.size() && values.shape[0] == 1) values = subarray(values, 0);
  if (values.storage == target.storage || values.dtype > target.dtype) values = copy_as(values, target.dtype);
  return broadcast_to(values, shape);
}

void assign(const Array& target, const Value& source) {
  const Array values = prepare_store(target, target.shape, source);
  Array::Walk walk(values);
  for (Real& slot : target) slot = walk.take();
}

std::vector<Real> column_major(const Array& array) {
  require_memory(sizeof(Real) * static_cast<double>(array.size()), "this array");
  std::vector<Real> values;
  values.reserve(array.size());
  const Array columns_first = transposed(array);
  for (const Real& element : columns_first) values.push_back(element);
  return values;
}

Array from_column_major(const Dims& shape, const std::vector<Real>& values) {
  Array array(Type::real, shape);
  const Array columns_first = transposed(array);
  const Real* value = values.data();
  for (Real& slot : columns_first) slot = *value++;
  return array;
}

linalg::Matrix to_matrix(const Array& array) {
  if (array.rank() != 2) {
    fail(ErrorKind::value, "a matrix is needed here, but %s has shape %s", name_of(array).c_str(),
         to_string(array.shape).c_str());
  }
  return {array.shape[0], array.shape[1], column_major(array)};
}

Array from_matrix(const linalg::Matrix& matrix) {
  return from_column_major({matrix.rows, matrix.columns}, matrix.values);
}

}  // namespace tmbpy::python
