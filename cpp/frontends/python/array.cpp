#include "frontends/python/array.hpp"

#include <cmath>

#include "base/memory.hpp"
#include "frontends/python/complex.hpp"
#include "frontends/python/sites.hpp"

namespace tmbpy::python {
namespace {

// A smaller array is made too often, and too quickly, to be worth asking about memory and Ctrl-C.
constexpr Index checked_size = 1000;

Dims contiguous_strides(const Dims& shape) {
  Dims strides = shape;
  Index stride = shape.product() > 0;  // an empty array has no memory, so a view of it must not move
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

// How many elements a new array has, once it is known to fit.
Index room_for(const Dims& shape) {
  for (const Index extent : shape) {
    if (extent < 0) fail(ErrorKind::value, "the shape %s has a negative size", to_string(shape).c_str());
  }
  const Index count = shape.product();
  if (count > checked_size) {
    require_memory(sizeof(Real) * static_cast<double>(count), "an array of shape " + to_string(shape));
    poll_interrupt();
  }
  return count;
}

// Gathers nested sequences, whose first number sets the shape.
struct Nesting {
  std::optional<Dims> shape;
  Type dtype = Type::boolean;
  std::vector<Real> values;

  void meet(const Dims& found, Type type) {
    if (!shape) values.reserve(room_for(shape.emplace(found)));
    if (found != *shape) fail(ErrorKind::value, "these items differ in shape, so they do not form an array");
    dtype = std::max(dtype, type);
  }

  // `outer` has the lengths of the sequences around x.
  void add(const Value& x, const Dims& outer) {
    if (x.is_number()) {
      meet(outer, x.type);
      values.push_back(x.number);
    } else if (x.type == Type::array) {
      meet(outer + array_of(x).shape, array_of(x).dtype);
      for (const Real& element : array_of(x)) values.push_back(element);
    } else if (x.type == Type::complex) {
      add(as_real(x), outer);
    } else if (is_numeric(x)) {
      const Dims inner = outer + Dims{length(x)};
      if (length(x) == 0) meet(inner, Type::real);
      for (const Value& item : collect(x)) add(item, inner);
    } else if (x.is_none() && current_place().function) {
      fail(ErrorKind::type, "%s() takes real numbers, but was given None", current_place().function);
    } else if (x.type == Type::text) {
      fail(ErrorKind::type,
           "a number is needed here, but %s is the text %s. pandas.Categorical turns labels into codes",
           subject(x).c_str(), to_string(x, true).c_str());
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

Dims Dims::repeated(Index count, Index value) {
  Dims dims;
  while (dims.size() < count) dims.push_back(value);
  return dims;
}

Dims Dims::operator+(const Dims& more) const {
  Dims joined = *this;
  for (const Index value : more) joined.push_back(value);
  return joined;
}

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

Array::Array(Type dtype, const Dims& shape) : Array(dtype, shape, std::vector<Real>(room_for(shape))) {
  if (dtype == Type::complex) fail(ErrorKind::type, "in a model, this function takes no complex dtype");
}

Array::Array(Type dtype, const Dims& shape, std::vector<Real> values)
    : dtype(dtype),
      shape(shape),
      strides(contiguous_strides(shape)),
      storage(std::make_shared<Storage>(Storage{std::move(values)})),
      data(storage->values.data()) {}

Value new_array(Array array) { return make_object<ArrayObject>(Type::array, std::move(array)); }

Value array_or_scalar(Array array) {
  return array.rank() == 0 ? array.scalar(*array.data) : new_array(std::move(array));
}

Array as_array(const Value& x) {
  if (x.type == Type::array) return array_of(x);
  if (x.is_number()) return Array(x.type, {}, {x.number});
  Nesting nesting;
  nesting.add(x, {});
  return Array(nesting.dtype, *nesting.shape, std::move(nesting.values));
}

Dims shape_of(const Value& x) {
  if (x.type == Type::complex) return shape_of(real_part(x));
  if (x.type == Type::sparse) return {sparse_of(x).rows, sparse_of(x).columns};
  return x.is_number() ? Dims() : x.type == Type::array ? array_of(x).shape : as_array(x).shape;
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

Real to_mask(const Real& x, Type dtype) {
  if (dtype == Type::boolean) return x;
  return x.depends_on_parameters() ? 1 - equal(x, 0) : Real(x.value() != 0);
}

Real convert(const Real& x, Type from, Type to, bool is_asked) {
  if (to >= from) return x;
  if (to == Type::boolean) return to_mask(x, from);
  if (x.depends_on_parameters()) {
    if (is_asked || is_tracing()) return trunc(x);
    fail(ErrorKind::type,
         "a value that depends on a parameter cannot be made an integer, which would lose its derivative. If "
         "it goes into an array, make that with dtype=float. For a step, use int() or .astype(int)");
  }
  if (!std::isfinite(x.value()) && raises_on(x)) {
    fail(std::isnan(x.value()) ? ErrorKind::value : ErrorKind::overflow, "cannot convert %s to an integer",
         std::isnan(x.value()) ? "NaN" : "infinity");
  }
  return std::trunc(x.value()) + 0.0;
}

Array copy_as(const Array& array, Type dtype, bool is_asked) {
  Array copy(dtype, array.shape);
  Real* slot = copy.data;
  for (const Real& element : array) {
    if (dtype == Type::integer && !std::isfinite(element.value()) && !label(array.scalar(element)).empty()) {
      fail(ErrorKind::value, "%s is %g, which cannot be made an integer",
           label(array.scalar(element)).c_str(), element.value());
    }
    *slot++ = convert(element, array.dtype, dtype, is_asked);
  }
  return copy;
}

Array transposed(const Array& array) {
  Array view = array;
  view.shape = array.shape.reversed();
  view.strides = array.strides.reversed();
  return view;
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
  Dims others;
  for (int axis = 0; axis < array.rank(); ++axis) {
    const auto is_this = [&](Index other) { return to_axis(other, array.rank()) == axis; };
    if (std::none_of(axes.begin(), axes.end(), is_this)) others.push_back(axis);
  }
  return transposed(array, others + axes);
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
  view.shape = array.shape.last(array.rank() - 1);
  view.strides = array.strides.last(array.rank() - 1);
  view.data += position * array.strides[0];
  return view;
}

Dims broadcast_shapes(const Dims& a, const Dims& b, ErrorKind kind, const char* subjects) {
  Dims shape = Dims::repeated(b.size() - a.size(), 1) + a;
  for (int k = 0; k < b.size(); ++k) {
    Index& extent = shape[shape.size() - b.size() + k];
    if (extent == 1) extent = b[k];
    if (b[k] == extent || b[k] == 1) continue;
    const std::string shapes = to_string(a) + " and " + to_string(b);
    if (const char* function = current_place().function)
      fail(kind, "%s() cannot broadcast the shapes %s together", function, shapes.c_str());
    fail(kind, "%s could not be broadcast together with shapes %s", subjects, shapes.c_str());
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

std::vector<Real> Blocks::take() {
  poll_interrupt();
  std::vector<Real> block(size_);
  for (Real& element : block) element = walk_.take();
  return block;
}

void Blocks::put(const std::vector<Real>& block) {
  for (const Real& element : block) walk_.take() = element;
}

Array along_axis(const Array& array, const Value& axis,
                 const std::function<void(std::vector<Real>&)>& change) {
  const Array result = copy_as(axis.is_none() ? flattened(array) : array, array.dtype);
  const Array lanes = axes_last(result, {axis.is_none() ? 0 : to_index(axis)});
  std::vector<Real> lane(lanes.shape.back());
  for (Array::Walk reading(lanes), writing(lanes); reading != nullptr;) {
    for (Real& element : lane) element = reading.take();
    change(lane);
    for (const Real& element : lane) writing.take() = element;
  }
  return result;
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

std::vector<Real> elements(const Array& array) {
  std::vector<Real> values;
  values.reserve(room_for(array.shape));
  if (array.rank() == 1 || array.rank() == 2) {
    const Index rows = array.rank() == 1 ? 1 : array.shape[0];
    for (Index i = 0; i < rows; ++i)
      for (Index j = 0; j < array.shape.back(); ++j)
        values.push_back(array.data[i * array.strides[0] + j * array.strides.back()]);
  } else {
    for (const Real& element : array) values.push_back(element);
  }
  return values;
}

linalg::Matrix to_matrix(const Array& array) {
  if (array.rank() != 2) {
    fail(ErrorKind::value, "a matrix is needed here, but %s has shape %s", name_of(array).c_str(),
         to_string(array.shape).c_str());
  }
  return {array.shape[0], array.shape[1], column_major(array)};
}

Array from_matrix(linalg::Matrix matrix) {
  const Array by_columns(Type::real, {matrix.columns, matrix.rows}, std::move(matrix.values));
  return copy_as(transposed(by_columns), Type::real);
}

}  // namespace tmbpy::python
