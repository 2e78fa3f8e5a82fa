// NumPy's functions of two numbers, and the reductions that come from them.
#include <cmath>

#include "frontends/python/elementwise.hpp"
#include "frontends/python/indexing.hpp"
#include "frontends/python/run.hpp"
#include "tmbpy/distributions.hpp"

namespace tmbpy::python {
namespace {

// A function of two numbers, from which NumPy derives reduce, accumulate, outer and at.
struct Ufunc {
  std::string name;
  std::function<Type(Type dtype)> result_type;
  std::function<Real(Type dtype, const Real& a, const Real& b)> compute;
  Value identity = {};  // None if it has none
  bool counts_booleans = false;
};

Value apply(const Ufunc& ufunc, const Value* pair) {
  const Operands operands(pair, 2);
  const Type dtype = operands.common_dtype();
  return operands.map(ufunc.result_type(dtype),
                      [&](const Real* x) { return ufunc.compute(dtype, x[0], x[1]); });
}

Value outer(const Ufunc& ufunc, const Value* pair) {
  Array left = as_array(pair[0]);
  for (int k = as_array(pair[1]).rank(); k > 0; --k) {
    left.shape.push_back(1);
    left.strides.push_back(0);
  }
  const Value operands[] = {new_array(left), pair[1]};
  return apply(ufunc, operands);
}

Value apply_at(const Ufunc& ufunc, const Value* a) {
  if (a[0].type != Type::array) fail(ErrorKind::type, "at() changes an array, not '%s'", type_name(a[0]));
  const Array &target = array_of(a[0]), given = as_array(a[2]);
  const Element index = a[0].at(a[1]);
  const Selection selection = select(target, index.indices, index.count);
  const Type dtype = std::max(target.dtype, given.dtype), result = ufunc.result_type(dtype);
  const Array values = broadcast_to(copy_as(given, dtype), selection.shape);
  prepare_store(target, {}, false);
  Array::Walk walk(values);
  for (Real* element : selection.elements) {
    *element = convert(ufunc.compute(dtype, *element, walk.take()), result, target.dtype);
  }
  return None;
}

// The elements, in the type in which they are combined.
Array to_fold(const Ufunc& ufunc, const Value& x, const Value& requested) {
  const Array array = as_array(x);
  Type dtype =
      to_dtype(requested, ufunc.counts_booleans ? std::max(array.dtype, Type::integer) : array.dtype);
  dtype = ufunc.result_type(dtype);
  if (dtype < array.dtype) return copy_as(array, dtype);
  Array view = array;
  view.dtype = dtype;
  return view;
}

Value reduce(const Ufunc& ufunc, const Array& array, const Value& axis, const Value& keeps_dims,
             const Value& initial, const Value& included) {
  Dims axes, kept = array.shape;
  for (int k = 0; axis.is_none() && k < array.rank(); ++k) axes.push_back(k);
  if (!axis.is_none() && !(array.rank() == 0 && axis.is_number())) axes = to_dims(axis);
  const Array lanes = axes_last(array, axes);
  const Index* split = lanes.shape.end() - axes.size();
  const Index count = Dims(split, lanes.shape.end()).product();
  for (const Index k : axes) kept[to_axis(k, array.rank())] = 1;
  Array result(array.dtype, keeps_dims ? kept : Dims(lanes.shape.begin(), split));
  const bool is_masked = !included.is_none();
  const Value start = initial.is_none() && (count == 0 || is_masked) ? ufunc.identity : initial;
  if (is_masked && start.is_none())
    fail(ErrorKind::value, "where= needs initial= in a %s", ufunc.name.c_str());
  const Array mask = is_masked ? axes_last(broadcast_to(as_array(included), array.shape), axes) : lanes;
  if (is_masked && mask.dtype != Type::boolean) fail(ErrorKind::type, "where= must be a mask of booleans");
  if (count == 0 && start.is_none()) fail(ErrorKind::value, "an empty array has no %s", ufunc.name.c_str());
  Array::Walk walk(lanes), flags(mask);
  for (Real& total : result) {
    total =
        start.is_none() ? walk.take() : convert(to_scalar(start).number, to_scalar(start).type, array.dtype);
    for (Index k = start.is_none(); k < count; ++k) {
      if (k % 1024 == 0) poll_interrupt();
      const Real& element = walk.take();
      if (!is_masked) {
        total = ufunc.compute(array.dtype, total, element);
      } else if (ufunc.identity.is_none()) {
        total = where(flags.take(), ufunc.compute(array.dtype, total, element), total);
      } else {  // a sum stays a sum of separate terms
        total = ufunc.compute(array.dtype, total, where(flags.take(), element, ufunc.identity.number));
      }
    }
  }
  return array_or_scalar(std::move(result));
}

Value accumulate(const Ufunc& ufunc, const Value* a) {
  const Array given = to_fold(ufunc, a[0], a[2]);
  const Array result = copy_as(a[1].is_none() ? flattened(given) : given, given.dtype);
  const Array lanes = axes_last(result, {a[1].is_none() ? 0 : to_index(a[1])});
  const Index count = lanes.shape[lanes.rank() - 1];
  Index position = 0;
  Real total;
  for (Real& element : lanes) {
    total = element = position++ % count == 0 ? element : ufunc.compute(result.dtype, total, element);
  }
  return new_array(result);
}

// `reduction` and `accumulation` are the names of np.sum, np.cumsum and their like.
void define_ufunc(const Ufunc& ufunc, const std::string& reduction = "",
                  const std::string& accumulation = "") {
  const std::string name = "numpy." + ufunc.name;
  const auto with = [&](Value (*function)(const Ufunc&, const Value*)) {
    return [ufunc, function](Value* a) { return function(ufunc, a); };
  };
  const auto fold = with([](const Ufunc& self, const Value* a) {
    return reduce(self, to_fold(self, a[0], a[2]), a[1], a[3], a[4], a[5]);
  });
  define({name, "x1, x2, /", with(apply)});
  define({name + ".outer", "a, b, /", with(outer)});
  if (ufunc.result_type(Type::integer) == Type::boolean && ufunc.identity.is_none()) return;  // a comparison
  define({name + ".at", "a, indices, b, /", with(apply_at)});
  define({name + ".reduce", "array, axis=0, dtype=None, *, keepdims=False, initial=None, where=None", fold});
  define({name + ".accumulate", "array, axis=0, dtype=None", with(accumulate)});
  define({reduction, "a, axis=None, dtype=None, *, keepdims=False, initial=None, where=None", fold});
  define({accumulation, "a, axis=None, dtype=None", with(accumulate)});
}

Ufunc of_operator(const char* name, Operator op, const Value& identity = {}) {
  return {name, [op](Type dtype) { return result_type(op, dtype); },
          [op](Type dtype, const Real& a, const Real& b) { return compute(op, dtype, a, b); }, identity,
          !identity.is_none()};
}

Ufunc of_logic(const char* name, Operator op, bool identity) {
  return {name, [](Type) { return Type::boolean; },
          [op](Type dtype, const Real& a, const Real& b) {
            return compute(op, Type::boolean, to_mask(a, dtype), to_mask(b, dtype));
          },
          identity};
}

Ufunc of_function(const char* name, Real (*function)(const Real&, const Real&), Type lowest,
                  const Value& identity = {}) {
  return {name, [lowest](Type dtype) { return std::max(dtype, lowest); },
          [function](Type, const Real& a, const Real& b) { return function(a, b); }, identity};
}

Real truncated_remainder(const Real& a, const Real& b) {
  const bool varies = a.depends_on_parameters() || b.depends_on_parameters();
  return varies ? a - b * trunc(a / b) : std::fmod(a.value(), b.value());
}

const bool defined = [] {
  define_ufunc(of_operator("add", Operator::add, 0), "numpy.sum ndarray.sum", "numpy.cumsum ndarray.cumsum");
  define_ufunc(of_operator("multiply", Operator::multiply, 1), "numpy.prod ndarray.prod",
               "numpy.cumprod ndarray.cumprod");
  const std::pair<const char*, Operator> operators[] = {{"subtract", Operator::subtract},
                                                        {"divide", Operator::divide},
                                                        {"floor_divide", Operator::floor_divide},
                                                        {"remainder", Operator::remainder},
                                                        {"power", Operator::power},
                                                        {"bitwise_and", Operator::bitwise_and},
                                                        {"bitwise_or", Operator::bitwise_or},
                                                        {"less", Operator::less},
                                                        {"less_equal", Operator::less_equal},
                                                        {"greater", Operator::greater},
                                                        {"greater_equal", Operator::greater_equal},
                                                        {"equal", Operator::equal},
                                                        {"not_equal", Operator::not_equal}};
  for (const auto& [name, op] : operators) define_ufunc(of_operator(name, op));
  define_ufunc(of_logic("logical_and", Operator::bitwise_and, true), "numpy.all ndarray.all");
  define_ufunc(of_logic("logical_or", Operator::bitwise_or, false), "numpy.any ndarray.any");
  define_ufunc(of_logic("logical_xor", Operator::bitwise_xor, false));
  define_ufunc(of_function("maximum", maximum, Type::boolean), "numpy.max numpy.amax ndarray.max");
  define_ufunc(of_function("minimum", minimum, Type::boolean), "numpy.min numpy.amin ndarray.min");
  define_ufunc(
      of_function("logaddexp", stats::logspace_add, Type::real, -std::numeric_limits<double>::infinity()));
  define_ufunc(of_function("arctan2", ad::atan2, Type::real));
  define_ufunc(of_function("float_power", ad::pow, Type::real));
  define_ufunc(of_function("fmod", truncated_remainder, Type::integer));
  return true;
}();

}  // namespace
}  // namespace tmbpy::python
