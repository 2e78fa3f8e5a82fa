// Functions of one number: NumPy's across arrays, math's with its errors, and the conversions.
#include <cmath>
#include <cstdlib>

#include "frontends/python/elementwise.hpp"
#include "frontends/python/run.hpp"
#include "frontends/python/sites.hpp"
#include "record/guards.hpp"

namespace tmbpy::python {
namespace {

using Unary = Real (*)(const Real&);

constexpr double pi = 3.14159265358979323846, ln2 = 0.69314718055994530942, ln10 = 2.30258509299404568402;
constexpr double infinity = std::numeric_limits<double>::infinity();

// Data get the exact answers that log2(8) and log10(1000) have.
Real log_2(const Real& x) {
  return x.depends_on_parameters() || x.value() <= 0 ? log(x) / ln2 : std::log2(x.value());
}
Real log_10(const Real& x) {
  return x.depends_on_parameters() || x.value() <= 0 ? log(x) / ln10 : std::log10(x.value());
}
Real cube_root(const Real& x) {
  return x.depends_on_parameters() ? sign(x) * pow(abs(x), 1.0 / 3) : std::cbrt(x.value());
}

// These must see a NaN that only the guard of x knows of, and their answer holds whether there is one or not.
Real exposed(const Real& x) { return without_guard(as_observed(x)); }
Real is_undefined(const Real& x) { return is_nan(exposed(x)); }
Real is_infinite(const Real& x) { return equal(abs(exposed(x)), infinity); }
Real is_finite(const Real& x) { return less(abs(exposed(x)), infinity); }

// What a function gives.
enum class Gives { real, same, mask, step };

struct Elementary {
  const char *numpy_names, *math_name;
  Unary function;
  Gives gives = Gives::real;
};

const Elementary elementary[] = {
    {"exp", "exp", ad::exp},
    {"expm1", "expm1", ad::expm1},
    {"exp2", "exp2", [](const Real& x) { return pow(Real(2), x); }},
    {"log", nullptr, ad::log},
    {"log1p", "log1p", ad::log1p},
    {"log2", "log2", log_2},
    {"log10", "log10", log_10},
    {"sqrt", "sqrt", ad::sqrt},
    {"cbrt", "cbrt", cube_root},
    {"sin", "sin", ad::sin},
    {"cos", "cos", ad::cos},
    {"tan", "tan", ad::tan},
    {"arcsin", "asin", ad::asin},
    {"arccos", "acos", ad::acos},
    {"arctan", "atan", ad::atan},
    {"sinh", "sinh", ad::sinh},
    {"cosh", "cosh", ad::cosh},
    {"tanh", "tanh", ad::tanh},
    {"arcsinh", "asinh", ad::asinh},
    {"arccosh", "acosh", ad::acosh},
    {"arctanh", "atanh", ad::atanh},
    {"radians numpy.deg2rad", "radians", [](const Real& x) { return x * (pi / 180); }},
    {"degrees numpy.rad2deg", "degrees", [](const Real& x) { return x * (180 / pi); }},
    {"fabs", "fabs", ad::abs},
    {"rint", nullptr, ad::rint},
    {nullptr, "lgamma", ad::lgamma},
    {"abs numpy.absolute", nullptr, ad::abs, Gives::same},
    {"sign", nullptr, sign, Gives::same},
    {"square", nullptr, [](const Real& x) { return x * x; }, Gives::same},
    {"floor", "floor", ad::floor, Gives::step},
    {"ceil", "ceil", ad::ceil, Gives::step},
    {"trunc", "trunc", ad::trunc, Gives::step},
    {"isnan", "isnan", is_undefined, Gives::mask},
    {"isinf", "isinf", is_infinite, Gives::mask},
    {"isfinite", "isfinite", is_finite, Gives::mask},
    {"logical_not", nullptr, [](const Real& x) { return equal(x, 0); }, Gives::mask},
};

Value apply_across(const Value& x, const char* name, Unary function, Gives gives) {
  const Operands operands(&x, 1);
  const Type dtype = gives == Gives::real   ? Type::real
                     : gives == Gives::mask ? Type::boolean
                                            : operands.dtype(0);
  const Applying applying(name);
  return operands.map(dtype, [function](const Real* element) { return function(*element); });
}

Value to_whole(const Real& step) {
  return Value(Type::integer, step.depends_on_parameters() ? step : convert(step, Type::real, Type::integer));
}

Value apply_to_number(const Value& argument, const char* name, Unary function, Gives gives) {
  const Real x = to_scalar(argument).number;
  const Applying applying(name);
  const Real y = function(x);
  if (gives == Gives::step) return to_whole(y);
  const bool overflows = std::isinf(y.value()) && std::isfinite(x.value());
  if ((overflows || (std::isnan(y.value()) && !std::isnan(x.value()))) && raises_on(x)) {
    // Near a pole the function is undefined; far out it is merely too large.
    const bool is_large = overflows && (x.value() > 1 || (x.value() < -1 && function != Unary(ad::lgamma)));
    fail(is_large ? ErrorKind::overflow : ErrorKind::value, "math.%s(%g) is %s", name, x.value(),
         is_large ? "too large" : "not defined");
  }
  return Value(gives == Gives::mask ? Type::boolean : Type::real, y);
}

const bool defined = [] {
  for (const Elementary& row : elementary) {
    const char* name = row.math_name ? row.math_name : row.gives == Gives::real ? row.numpy_names : nullptr;
    if (row.numpy_names) {
      define({std::string("numpy.") + row.numpy_names, "x, /",
              [&row, name](Value* a) { return apply_across(a[0], name, row.function, row.gives); }});
    }
    if (row.math_name) {
      define({std::string("math.") + name, "x, /",
              [&row, name](Value* a) { return apply_to_number(a[0], name, row.function, row.gives); }});
    }
  }
  return true;
}();

Value logarithm(Value* a) {
  const auto natural = [](const Value& x) { return apply_to_number(x, "log", ad::log, Gives::real); };
  const Value result = natural(a[0]);
  return a[1].type == Type::ellipsis ? result : result / natural(a[1]);
}

Value absolute(Value* a) {
  if (a[0].type == Type::array) return apply_across(a[0], nullptr, ad::abs, Gives::same);
  const Value x = to_scalar(a[0]);
  return Value(x.numpy ? x.type : std::max(x.type, Type::integer), abs(x.number), x.numpy);
}

Value parse_number(const Value& text, Type dtype) {
  const std::string digits(text_of(text));
  char* end = nullptr;
  const double value = std::strtod(digits.c_str(), &end);
  const bool is_digits = digits.find_first_not_of("+-0123456789") == digits.npos;
  if (digits.empty() || end != digits.c_str() + digits.size() || (dtype == Type::integer && !is_digits)) {
    fail(ErrorKind::value, "could not convert '%s' to %s", digits.c_str(), type_name(Value(dtype)));
  }
  return Value(dtype, value);
}

Implementation python_number(Type dtype) {
  return [dtype](Value* a) {
    if (a[0].type == Type::text) return parse_number(a[0], dtype);
    const Value x = to_scalar(a[0]);
    return Value(dtype, convert(x.number, x.type, dtype));
  };
}

Implementation numpy_number(Type dtype) {
  return [dtype](Value* a) { return array_or_scalar(copy_as(as_array(a[0]), dtype)); };
}

Value round_across(const Value& x, Index decimals) {
  const Operands operands(&x, 1);
  if (operands.dtype(0) != Type::real && decimals >= 0) return +x;
  const double scale = std::pow(10.0, static_cast<double>(std::abs(decimals)));
  return operands.map(operands.dtype(0), [=](const Real* element) {
    return decimals < 0 ? rint(*element / scale) * scale : rint(*element * scale) / scale;
  });
}

Value round_number(Value* a) {
  const Value x = to_scalar(a[0]);
  if (a[1].is_none()) return to_whole(rint(x.number));
  const Index decimals = to_index(a[1]);
  // Python rounds the exact decimal expansion, where NumPy scales first.
  if (!x.numpy && x.type == Type::real && !x.number.depends_on_parameters() && decimals >= 0 &&
      decimals < 100) {
    return parse_number(format_field(x, ("." + std::to_string(decimals) + "f").c_str(), false), Type::real);
  }
  Value rounded = round_across(x, decimals);
  rounded.numpy = x.numpy;
  return rounded;
}

bool is_instance(const Value& x, const Value& kind) {
  if (kind.type == Type::tuple) {
    const Descent descent;
    return std::any_of(items_of(kind).begin(), items_of(kind).end(),
                       [&](auto& one) { return is_instance(x, one); });
  }
  const std::string name = kind.type == Type::builtin ? kind.definition->name : "";
  if (name == "numpy.ndarray") return x.type == Type::array;
  if (name == "builtins.int") return is_whole(x) && !x.numpy;
  if (name == "builtins.bool") return x.type == Type::boolean;
  if (name == "numpy.integer" || name == "numpy.int64") return x.type == Type::integer && x.numpy;
  if (name == "numpy.floating" || name == "numpy.float64") return x.type == Type::real && x.numpy;
  for (const char* plain : {"float", "str", "range", "slice", "tuple", "list", "dict"}) {
    if (name == std::string("builtins.") + plain) return std::string_view(type_name(x)) == plain;
  }
  fail(ErrorKind::type, "isinstance() can test only for Python's basic types and np.ndarray");
}

Value select(Value* a) {
  const Operands operands(a, 3);
  const Type condition = operands.dtype(0);
  return operands.map(std::max(operands.dtype(1), operands.dtype(2)),
                      [condition](const Real* x) { return where(to_mask(x[0], condition), x[1], x[2]); });
}

const Rows rows = {
    {"math.log", "x, base=..., /", logarithm},
    {"builtins.abs", "x, /", absolute},
    {"builtins.float", "x=0, /", python_number(Type::real)},
    {"builtins.int", "x=0, /", python_number(Type::integer)},
    {"builtins.bool", "x=False, /",
     [](Value* a) {
       return a[0].is_number() ? Value(Type::boolean, to_mask(a[0].number, a[0].type)) : bool(a[0]);
     }},
    {"numpy.float64", "x=0, /", numpy_number(Type::real)},
    {"numpy.int64 numpy.int32 numpy.intp", "x=0, /", numpy_number(Type::integer)},
    {"numpy.bool", "x=False, /", numpy_number(Type::boolean)},
    {"builtins.round", "number, ndigits=None", round_number},
    {"numpy.round numpy.around ndarray.round", "a, decimals=0",
     [](Value* a) { return round_across(a[0], to_index(a[1])); }},
    {"builtins.isinstance", "object, types, /", [](Value* a) { return Value(is_instance(a[0], a[1])); }},
    {"numpy.ndarray numpy.integer numpy.floating", "",
     [](Value*) -> Value { fail(ErrorKind::type, "in a model this type serves only in isinstance()"); }},
    {"builtins.callable", "object, /",
     [](Value* a) { return Value(a[0].type == Type::builtin || a[0].type == Type::function); }},
    {"numpy.isscalar", "element",
     [](Value* a) { return Value(a[0].is_number() || a[0].type == Type::text); }},
    {"builtins.slice", "start, stop=..., step=None, /",
     [](Value* a) {
       return a[1].type == Type::ellipsis ? make_slice({None, a[0]}) : make_slice({a[0], a[1], a[2]});
     }},
    {"numpy.where", "condition, x=..., y=..., /",
     [](Value* a) { return a[1].type == Type::ellipsis ? builtin("numpy.nonzero")(a[0]) : select(a); }},
};

}  // namespace
}  // namespace tmbpy::python
