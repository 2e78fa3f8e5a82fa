// NumPy's functions of two numbers, and the reductions that come from them.
#include <cmath>

#include "frontends/python/elementwise.hpp"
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
  const Array left = as_array(pair[0]), right = as_array(pair[1]);
  const Value operands[] = {new_array(reshaped(left, left.shape + Dims::repeated(right.rank(), 1))),
                            new_array(right)};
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

Value reduce(const Ufunc& ufunc, const Value* a) {
  const Array array = to_fold(ufunc, a[0], a[2]);
  const Value &axis = a[1], &keeps_dims = a[3], &initial = a[4], &included = a[5];
  const bool is_whole = axis.is_none() && !keeps_dims && initial.is_none() && included.is_none();
  if (is_whole && array.rank() == 1 && array.shape[0] > 0 && array.shape[0] < elements_per_poll) {
    Real total = *array.data;  // as in each turn of a filter, where the views below would take longer
    for (Index k = 1; k < array.shape[0]; ++k)
      total = ufunc.compute(array.dtype, total, array.data[k * array.strides[0]]);
    return Value(array.dtype, total, true);
  }
  Dims axes, kept = array.shape;
  for (int k = 0; axis.is_none() && k < array.rank(); ++k) axes.push_back(k);
  if (!axis.is_none() && !(array.rank() == 0 && axis.is_number())) axes = to_dims(axis);
  const Array lanes = axes_last(array, axes);
  const Index count = lanes.shape.last(axes.size()).product();
  for (const Index k : axes) kept[to_axis(k, array.rank())] = 1;
  Array result(array.dtype, keeps_dims ? kept : lanes.shape.without_last(axes.size()));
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
      if (k % elements_per_poll == 0) poll_interrupt();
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
  return new_array(along_axis(given, a[1], [&](std::vector<Real>& lane) {
    for (std::size_t k = 1; k < lane.size(); ++k) lane[k] = ufunc.compute(given.dtype, lane[k - 1], lane[k]);
  }));
}

template <Value (*function)(const Ufunc&, const Value*)>
Implementation of(const Ufunc& ufunc) {
  return [ufunc](Value* a) { return function(ufunc, a); };
}

void define_ufunc(const Ufunc& ufunc, OnLabels labels = OnLabels::aligns) {
  const std::string name = "numpy." + ufunc.name;
  define({name, "x1, x2, /", of<apply>(ufunc), labels});
  define({name + ".outer", "a, b, /", of<outer>(ufunc)});
  if (labels != OnLabels::aligns) return;  // a comparison
  define(changing(indexing({name + ".at", "a, indices, b, /", of<apply_at>(ufunc)})));
  define({name + ".reduce", "array, axis=0, dtype=None, *, keepdims=False, initial=None, where=None",
          of<reduce>(ufunc)});
  define({name + ".accumulate", "array, axis=0, dtype=None", of<accumulate>(ufunc), OnLabels::aligns});
}

Ufunc of_operator(Operator op) {
  const Value identity = op == Operator::add ? 0 : op == Operator::multiply ? 1 : Value();
  return {rule(op).ufunc, [op](Type dtype) { return result_type(op, dtype); },
          [op](Type dtype, const Real& a, const Real& b) { return compute(op, dtype, a, b); }, identity,
          !identity.is_none()};
}

Ufunc of_logic(const char* name, Operator op, bool identity) {
  return {name, [](Type) { return Type::boolean; },
          [op](Type dtype, const Real& a, const Real& b) {
            return rule(op).on_booleans(to_mask(a, dtype), to_mask(b, dtype));
          },
          identity};
}

Ufunc of_function(const char* name, Real (*function)(const Real&, const Real&), Type lowest,
                  const Value& identity = {}) {
  return {name, [lowest](Type dtype) { return std::max(dtype, lowest); },
          [function](Type, const Real& a, const Real& b) { return function(a, b); }, identity};
}

Real truncated_remainder(const Real& a, const Real& b) {
  return varies(a, b) ? a - b * trunc(a / b) : std::fmod(a.value(), b.value());
}

// NaN if either is. A comparison with NaN is false, so the second operand needs a test only if it can be NaN.
template <bool is_largest>
Real extreme(const Real& a, const Real& b) {
  if (b.depends_on_parameters() && !a.depends_on_parameters()) return extreme<is_largest>(b, a);
  return where(is_largest ? less(a, b) : less(b, a), b, where(equal(b, b), a, b));
}

// NaN only if both are.
template <bool is_largest>
Real known_extreme(const Real& a, const Real& b) {
  return where(where(is_nan(exposed(a)), 1, is_largest ? less(a, b) : less(b, a)), b, a);
}

Real with_sign(const Real& a, const Real& b) {
  return where(where(equal(b, 0), less(1 / b, 0), less(b, 0)), -abs(a), abs(a));
}

Real heaviside(const Real& x, const Real& at_zero) { return where(equal(x, 0), at_zero, (sign(x) + 1) / 2); }

const Ufunc all = of_logic("logical_and", Operator::bitwise_and, true),
            any = of_logic("logical_or", Operator::bitwise_or, false),
            largest = of_function("maximum", extreme<true>, Type::boolean),
            smallest = of_function("minimum", extreme<false>, Type::boolean);

const bool defined = [] {
  for (const Rule& each : rules) {
    const OnLabels labels = each.kind == Rule::Kind::ordering   ? OnLabels::orders
                            : each.kind == Rule::Kind::equality ? OnLabels::equates
                                                                : OnLabels::aligns;
    if (each.ufunc) define_ufunc(of_operator(each.op), labels);
  }
  for (const Ufunc& ufunc : {all, any, largest, smallest}) define_ufunc(ufunc);
  define_ufunc(of_logic("logical_xor", Operator::bitwise_xor, false));
  define_ufunc(of_function("logaddexp", stats::logspace_add, Type::real, -HUGE_VAL));
  define_ufunc(of_function("arctan2", ad::atan2, Type::real));
  define_ufunc(of_function("float_power", ad::pow, Type::real));
  define_ufunc(of_function("fmod", truncated_remainder, Type::integer));
  define_ufunc(of_function("fmax", known_extreme<true>, Type::boolean));
  define_ufunc(of_function("fmin", known_extreme<false>, Type::boolean));
  define_ufunc(of_function("copysign", with_sign, Type::real));
  define_ufunc(of_function("heaviside", heaviside, Type::real));
  return true;
}();

constexpr const char* fold_parameters =
    "a, axis=None, dtype=None, *, keepdims=False, initial=None, where=None";

const Rows rows = {
    {"numpy.sum ndarray.sum", fold_parameters, of<reduce>(of_operator(Operator::add)), OnLabels::reduces},
    {"numpy.prod ndarray.prod", fold_parameters, of<reduce>(of_operator(Operator::multiply)),
     OnLabels::reduces},
    {"numpy.all ndarray.all", fold_parameters, of<reduce>(all), OnLabels::reduces},
    {"numpy.any ndarray.any", fold_parameters, of<reduce>(any), OnLabels::reduces},
    {"numpy.max numpy.amax ndarray.max", fold_parameters, of<reduce>(largest), OnLabels::reduces},
    {"numpy.min numpy.amin ndarray.min", fold_parameters, of<reduce>(smallest), OnLabels::reduces},
    {"numpy.cumsum ndarray.cumsum", "a, axis=None, dtype=None", of<accumulate>(of_operator(Operator::add)),
     OnLabels::runs},
    {"numpy.cumprod ndarray.cumprod", "a, axis=None, dtype=None",
     of<accumulate>(of_operator(Operator::multiply)), OnLabels::runs},
};

}  // namespace
}  // namespace tmbpy::python
