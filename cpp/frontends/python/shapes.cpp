// Making arrays, and changing their shapes.
#include <cmath>

#include "frontends/python/pandas/pandas.hpp"

namespace tmbpy::python {
namespace {

Value filled(const Dims& shape, const Value& value, Type dtype) {
  const Array array(dtype, shape);
  assign(array, value);
  return new_array(array);
}

Implementation fill_with(int value) {
  return [value](Value* a) { return filled(to_dims(a[0]), value, to_dtype(a[1], Type::real)); };
}

Value filled_like(const Value& model, const Value& value, const Value& dtype, const Value& shape) {
  const Array array = as_array(model);
  return filled(shape.is_none() ? array.shape : to_dims(shape), value, to_dtype(dtype, array.dtype));
}

// The copy of a Categorical keeps its levels.
Array copy_of(const Array& array) {
  const Array copy = copy_as(array, array.dtype);
  copy.storage->origin = origin_of_copy(array);
  return copy;
}

Value asarray(Value* a) {
  const Array given = as_array(a[0]);
  const Type dtype = to_dtype(a[1], given.dtype);
  if (dtype != given.dtype) return new_array(copy_as(given, dtype));
  return is_like(a[0], Likeness::array) ? a[0] : new_array(given);
}

Value array(Value* a) {
  Array result = array_of(asarray(a));
  if (a[3] && a[0].type == Type::array && result.storage == array_of(a[0]).storage) result = copy_of(result);
  return new_array(reshaped(result, Dims::repeated(to_index(a[2]) - result.rank(), 1) + result.shape));
}

Value astype(Value* a) {
  if (!a[2]) return asarray(a);
  const Array converted = copy_as(as_array(a[0]), to_dtype(a[1], Type::real), true);
  return a[0].is_number() ? array_or_scalar(converted) : new_array(converted);
}

Value arange(Value* a) {
  const Value start = to_scalar(a[1].is_none() ? 0 : a[0]), stop = to_scalar(a[1].is_none() ? a[0] : a[1]);
  const Value step = to_scalar(a[2]);
  const auto fixed = [](const Value& x) { return fixed_value(x.number, "a bound of np.arange"); };
  if (fixed(step) == 0) fail(ErrorKind::zero_division, "the step of np.arange must not be zero");
  const double first = fixed(start), count = std::ceil((fixed(stop) - first) / fixed(step));
  if (!(count < largest_index)) fail(ErrorKind::value, "np.arange cannot give %g elements", count);
  const Array result(std::max({start.type, stop.type, step.type, Type::integer}),
                     {static_cast<Index>(std::max(count, 0.0))});
  const double spacing = (first + fixed(step)) - first;  // as NumPy rounds it
  for (Index k = 0; k < result.size(); ++k) result.data[k] = first + static_cast<double>(k) * spacing;
  Value given[] = {new_array(result), a[3]};
  return asarray(given);
}

Value eye(Value* a) {
  const Index rows = to_index(a[0]), columns = a[1].is_none() ? rows : to_index(a[1]),
              offset = to_index(a[2]);
  const Array result(to_dtype(a[3], Type::real), {rows, columns});
  for (Index i = std::max<Index>(0, -offset); i < rows && i + offset < columns; ++i)
    result.data[i * columns + i + offset] = 1;
  return new_array(result);
}

bool is_fortran(const Value& order) {
  if (to_text(order) == "C" || to_text(order) == "F") return to_text(order) == "F";
  fail(ErrorKind::value, "order must be 'C' or 'F' in a model");
}

Array reshape(const Array& array, const Dims& wanted, const Value& order) {
  Dims shape = wanted;
  const Index* unknown = std::find(wanted.begin(), wanted.end(), -1);
  if (unknown != wanted.end() && wanted.product() < 0)
    shape[unknown - wanted.begin()] = array.size() / -wanted.product();
  if (shape.product() != array.size() ||
      std::any_of(shape.begin(), shape.end(), [](Index n) { return n < 0; })) {
    fail(ErrorKind::value, "cannot reshape %s of size %td into the shape %s", name_of(array).c_str(),
         array.size(), to_string(wanted).c_str());
  }
  return is_fortran(order) ? transposed(reshaped(transposed(array), shape.reversed()))
                           : reshaped(array, shape);
}

// Unlike reshape, it copies whatever is not contiguous.
Value ravel(Value* a) {
  const Array flat = reshape(as_array(a[0]), {-1}, a[1]);
  return new_array(flat.size() > 1 && flat.strides[0] != 1 ? copy_as(flat, flat.dtype) : flat);
}

// x.reshape(2, 3) and x.reshape((2, 3)) are alike.
const Value& spread_or_given(const Value& rest) { return length(rest) == 1 ? items_of(rest)[0] : rest; }

Value transpose(const Value& x, const Value& axes) {
  const Array array = as_array(x);
  const bool reverses = axes.is_none() || (is_sequence(axes) && length(axes) == 0);
  const Value result = new_array(reverses ? transposed(array) : transposed(array, to_dims(axes)));
  if (is_like(x, Likeness::numpy_matrix)) return made_like(result, Likeness::numpy_matrix);
  return x.is_number() ? x : result;
}

Value concatenate(Value* a) {
  std::vector<Array> parts;
  if (a[0].type == Type::iterator) fail(ErrorKind::type, "the arrays to join must be in a list or a tuple");
  for (const Value& part : collect(a[0]))
    parts.push_back(a[1].is_none() ? flattened(as_array(part)) : as_array(part));
  if (parts.empty()) fail(ErrorKind::value, "there must be at least one array to join");
  const Array& first = parts[0];
  if (first.rank() == 0) fail(ErrorKind::value, "single numbers cannot be concatenated. Put each in a list");
  const int axis = to_axis(a[1].is_none() ? 0 : to_index(a[1]), first.rank());
  Dims shape = first.shape;
  Index total = 0;
  Type dtype = Type::boolean;
  for (const Array& part : parts) {
    total += shape[axis] = part.shape[axis];
    dtype = std::max(dtype, part.dtype);
    if (part.shape == shape) continue;
    fail(ErrorKind::value, "arrays of shapes %s and %s cannot be joined along axis %d",
         to_string(first.shape).c_str(), to_string(part.shape).c_str(), axis);
  }
  shape[axis] = total;
  const Array result(dtype, shape);
  Array window = result;
  for (const Array& part : parts) {
    window.shape = part.shape;
    Array::Walk walk(part);
    for (Real& slot : window) slot = walk.take();
    window.data += part.shape[axis] * window.strides[axis];
  }
  return new_array(result);
}

Value to_list(const Array& array) {
  if (array.rank() == 0) {
    Value number = array.scalar(*array.data);
    number.numpy = false;
    return number;
  }
  std::vector<Value> items;
  for (Index k = 0; k < array.shape[0]; ++k) items.push_back(to_list(subarray(array, k)));
  return new_list(std::move(items));
}

Value item(Value* a) {
  const Value& index = spread_or_given(a[1]);
  const Array chosen =
      as_array((index.is_number() ? a[0].attribute("flat") : new_array(as_array(a[0])))[index]);
  if (chosen.size() != 1)
    fail(ErrorKind::value, "item() needs one element, not the shape %s", to_string(chosen.shape).c_str());
  return to_list(reshaped(chosen, {}));
}

Value broadcast(Value* a) {
  Array view = broadcast_to(as_array(a[0]), to_dims(a[1]));
  view.is_writable = false;
  return new_array(view);
}

// A step along axis k of the view is one along each of the array's axes[k]. The caller sees that it fits.
Value strided_view(Value* a) {
  const Array array = as_array(a[0]);
  Array view = array;
  view.shape = to_dims(a[1]);
  view.strides = {};
  for (const Value& axes : collect(a[2])) {
    Index stride = 0;
    for (const Index axis : to_dims(axes)) stride += array.strides[to_axis(axis, array.rank())];
    view.strides.push_back(stride);
  }
  view.is_writable = array.is_writable && a[3];
  return new_array(view);
}

Value shape_of_all(Value* a) {
  Dims shape;
  for (const Value& other : items_of(a[0])) shape = broadcast_shapes(shape, to_dims(other));
  return to_tuple(shape);
}

Value copy(Value* a) { return a[0].is_number() ? a[0] : new_array(copy_of(as_array(a[0]))); }

const auto shape = [](Value* a) { return to_tuple(shape_of(a[0])); };
const auto ndim = [](Value* a) { return Value(shape_of(a[0]).size()); };

const Rows rows = {
    {"numpy.array", "object, dtype=None, *, ndmin=0, copy=True", array},
    {"numpy.asarray numpy.asanyarray numpy.ascontiguousarray", "a, dtype=None", asarray},
    {"numpy.zeros numpy.empty", "shape, dtype=None", fill_with(0)},
    {"numpy.ones", "shape, dtype=None", fill_with(1)},
    {"numpy.full", "shape, fill_value, dtype=None",
     [](Value* a) { return filled(to_dims(a[0]), a[1], to_dtype(a[2], as_array(a[1]).dtype)); }},
    {"numpy.zeros_like numpy.empty_like", "a, dtype=None, *, shape=None",
     [](Value* a) { return filled_like(a[0], 0, a[1], a[2]); }},
    {"numpy.ones_like", "a, dtype=None, *, shape=None",
     [](Value* a) { return filled_like(a[0], 1, a[1], a[2]); }},
    {"numpy.full_like", "a, fill_value, dtype=None, *, shape=None",
     [](Value* a) { return filled_like(a[0], a[1], a[2], a[3]); }},
    {"numpy.arange", "start, stop=None, step=1, dtype=None", arange},
    {"numpy.eye", "N, M=None, k=0, dtype=None", eye},
    {"numpy.copy", "a", copy},
    {"ndarray.copy", "a", copy, OnLabels::aligns},
    {"numpy.astype ndarray.astype", "a, dtype, *, copy=True", astype, OnLabels::converts},
    {"numpy.reshape", "a, /, shape, order='C'",
     [](Value* a) { return new_array(reshape(as_array(a[0]), to_dims(a[1]), a[2])); }},
    {"ndarray.reshape", "self, *shape, order='C'",
     [](Value* a) { return new_array(reshape(as_array(a[0]), to_dims(spread_or_given(a[1])), a[2])); }},
    {"numpy.ravel ndarray.ravel", "a, order='C'", ravel},
    {"ndarray.flatten", "self, order='C'", [](Value* a) { return ravel(a).call("copy"); }},
    {"numpy.transpose", "a, axes=None", [](Value* a) { return transpose(a[0], a[1]); }, OnLabels::transposes},
    {"ndarray.transpose", "self, *axes", [](Value* a) { return transpose(a[0], spread_or_given(a[1])); },
     OnLabels::transposes},
    {"numpy.concatenate", "arrays, /, axis=0", concatenate, OnLabels::drops},
    {"numpy.broadcast_to", "array, shape", broadcast},
    {"numpy.broadcast_shapes", "*shapes", shape_of_all},
    {"numpy.nonzero ndarray.nonzero", "a", [](Value* a) { return nonzero(as_array(a[0])); }},
    {"ndarray.tolist", "self, /", [](Value* a) { return to_list(as_array(a[0])); }},
    indexing({"ndarray.item", "self, *index", item, OnLabels::drops}),
    changing({"ndarray.fill", "self, value, /",
              [](Value* a) { return assign(as_array(a[0]), to_scalar(a[1])), None; }}),
    // A row of a sparse matrix is an array here already.
    {"ndarray.to_numpy", "self, dtype=None", asarray},
    {"ndarray.toarray", "self, /", [](Value* a) { return a[0]; }, OnLabels::drops},
    {"ndarray.values ndarray.iloc ndarray.iat ndarray.A", attribute,
     [](Value* a) { return new_array(as_array(a[0])); }},
    {"ndarray.A1", attribute, [](Value* a) { return new_array(flattened(as_array(a[0]))); }},
    {"internal.strided_view", "a, shape, axes, is_writable", strided_view},
    {"internal.axes_last", "a, axes",
     [](Value* a) { return new_array(axes_last(as_array(a[0]), to_dims(a[1]))); }},
    {"ndarray.shape sparse.shape", attribute, shape},
    {"numpy.shape", "a", shape},
    {"ndarray.ndim sparse.ndim", attribute, ndim},
    {"numpy.ndim", "a", ndim},
    {"ndarray.size", attribute, [](Value* a) { return Value(shape_of(a[0]).product()); }},
    {"ndarray.T", attribute, [](Value* a) { return transpose(a[0], None); }},
    {"ndarray.mT", attribute, [](Value* a) { return new_array(axes_last(as_array(a[0]), {-1, -2})); }},
};

}  // namespace
}  // namespace tmbpy::python
