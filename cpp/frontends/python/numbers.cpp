// Functions of one number: NumPy's across arrays, and math's with its errors.
#include <cmath>

#include "frontends/python/elementwise.hpp"
#include "frontends/python/run.hpp"
#include "library/math/constants.hpp"

namespace tmbpy::python {
namespace {

using stats::infinity, stats::pi;

// Data get the exact answers that log2(8) and log10(1000) have.
Real log_2(const Real& x) {
  return x.depends_on_parameters() || x.value() <= 0 ? log(x) / M_LN2 : std::log2(x.value());
}
Real log_10(const Real& x) {
  return x.depends_on_parameters() || x.value() <= 0 ? log(x) / M_LN10 : std::log10(x.value());
}
Real cube_root(const Real& x) {
  return x.depends_on_parameters() ? sign(x) * pow(abs(x), 1.0 / 3) : std::cbrt(x.value());
}

// What a function gives.
enum class Gives { real, same, mask, step };

struct Elementary {
  const char* ufuncs;
  const char* name;  // in math and in messages, or null for one that math lacks and that cannot fail
  Real (*function)(const Real&);
  Gives gives = Gives::real;
};

const Elementary natural_log{"numpy.log", "log", ad::log},
    magnitude{"numpy.abs numpy.absolute", nullptr, ad::abs, Gives::same};
const Elementary elementary[] = {
    magnitude,
    {"numpy.exp", "exp", ad::exp},
    {"numpy.expm1 scipy.special.expm1", "expm1", ad::expm1},
    {"numpy.exp2", "exp2", [](const Real& x) { return pow(Real(2), x); }},
    {"numpy.log1p scipy.special.log1p", "log1p", ad::log1p},
    {"numpy.log2", "log2", log_2},
    {"numpy.log10", "log10", log_10},
    {"numpy.sqrt", "sqrt", ad::sqrt},
    {"numpy.cbrt", "cbrt", cube_root},
    {"numpy.sin", "sin", ad::sin},
    {"numpy.cos", "cos", ad::cos},
    {"numpy.tan", "tan", ad::tan},
    {"numpy.arcsin", "asin", ad::asin},
    {"numpy.arccos", "acos", ad::acos},
    {"numpy.arctan", "atan", ad::atan},
    {"numpy.sinh", "sinh", ad::sinh},
    {"numpy.cosh", "cosh", ad::cosh},
    {"numpy.tanh", "tanh", ad::tanh},
    {"numpy.arcsinh", "asinh", ad::asinh},
    {"numpy.arccosh", "acosh", ad::acosh},
    {"numpy.arctanh", "atanh", ad::atanh},
    {"numpy.radians numpy.deg2rad", "radians", [](const Real& x) { return x * (pi / 180); }},
    {"numpy.degrees numpy.rad2deg", "degrees", [](const Real& x) { return x * (180 / pi); }},
    {"numpy.fabs", "fabs", ad::abs},
    {"numpy.rint", nullptr, ad::rint},
    {"", "lgamma", ad::lgamma},
    {"numpy.sign", nullptr, sign, Gives::same},
    {"numpy.square", nullptr, [](const Real& x) { return x * x; }, Gives::same},
    {"numpy.floor", "floor", ad::floor, Gives::step},
    {"numpy.ceil", "ceil", ad::ceil, Gives::step},
    {"numpy.trunc", "trunc", ad::trunc, Gives::step},
    {"numpy.isnan", "isnan", [](const Real& x) { return is_nan(exposed(x)); }, Gives::mask},
    {"numpy.isinf", "isinf", [](const Real& x) { return equal(abs(exposed(x)), infinity); }, Gives::mask},
    {"numpy.isfinite", "isfinite", [](const Real& x) { return less(abs(exposed(x)), infinity); },
     Gives::mask},
    {"numpy.isposinf", nullptr, [](const Real& x) { return equal(x, infinity); }, Gives::mask},
    {"numpy.isneginf", nullptr, [](const Real& x) { return equal(x, -infinity); }, Gives::mask},
    {"numpy.logical_not", nullptr, [](const Real& x) { return equal(x, 0); }, Gives::mask},
};

Value apply_across(const Elementary& row, const Value& x) {
  const Operands operands(&x, 1);
  const Type dtype = row.gives == Gives::real   ? Type::real
                     : row.gives == Gives::mask ? Type::boolean
                                                : operands.dtype(0);
  const Applying applying(row.name);
  return operands.map(dtype, [&](const Real* element) { return row.function(*element); });
}

Value to_whole(const Real& step) {
  return Value(Type::integer, step.depends_on_parameters() ? step : convert(step, Type::real, Type::integer));
}

Value apply_to_number(const Elementary& row, const Value& argument) {
  const auto [ufuncs, name, function, gives] = row;
  const Real x = to_scalar(argument).number;
  const Applying applying(name);
  const Real y = function(x);
  if (gives == Gives::step) return to_whole(y);
  const bool overflows = std::isinf(y.value()) && std::isfinite(x.value());
  if ((overflows || (std::isnan(y.value()) && !std::isnan(x.value()))) && raises_on(x)) {
    // Near a pole the function is undefined; far out it is merely too large.
    const bool is_large = overflows && (x.value() > 1 || (x.value() < -1 && function != &ad::lgamma));
    fail(is_large ? ErrorKind::overflow : ErrorKind::value, "math.%s(%g) is %s", name, x.value(),
         is_large ? "too large" : "not defined");
  }
  return Value(gives == Gives::mask ? Type::boolean : Type::real, y);
}

const bool defined = [] {
  for (const Elementary& row : elementary) {
    define({row.ufuncs, "x, /", [&row](Value* a) { return apply_across(row, a[0]); }, OnLabels::aligns});
    if (row.name)
      define(
          {std::string("math.") + row.name, "x, /", [&row](Value* a) { return apply_to_number(row, a[0]); }});
  }
  return true;
}();

Value logarithm(Value* a) {
  const Value result = apply_to_number(natural_log, a[0]);
  return is_omitted(a[1]) ? result : result / apply_to_number(natural_log, a[1]);
}

Value absolute(Value* a) {
  if (a[0].type == Type::array) return apply_across(magnitude, a[0]);
  const Value x = to_scalar(a[0]);
  return Value(x.numpy ? x.type : std::max(x.type, Type::integer), abs(x.number), x.numpy);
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
  constexpr Index most_printed_decimals = 100;  // so that the text of any float fits format_field()
  const Value x = to_scalar(a[0]);
  if (a[1].is_none()) return to_whole(rint(x.number));
  const Index decimals = to_index(a[1]);
  // Python rounds the exact decimal expansion, where NumPy scales first.
  if (!x.numpy && x.type == Type::real && !x.number.depends_on_parameters() && decimals >= 0 &&
      decimals < most_printed_decimals) {
    return builtin("builtins.float")(format_field(x, ("." + std::to_string(decimals) + "f").c_str(), false));
  }
  Value rounded = round_across(x, decimals);
  rounded.numpy = x.numpy;
  return rounded;
}

Value select(Value* a) {
  if (is_omitted(a[1])) return builtin("numpy.nonzero")(a[0]);
  const Operands operands(a, 3);
  const Type condition = operands.dtype(0);
  return operands.map(std::max(operands.dtype(1), operands.dtype(2)),
                      [condition](const Real* x) { return where(to_mask(x[0], condition), x[1], x[2]); });
}

// math's form of a ufunc of two numbers.
Implementation on_floats(const char* ufunc) {
  return [ufunc](Value* a) { return builtin("builtins.float")(builtin(ufunc)({a[0], a[1]})); };
}

const Rows rows = {
    {"math.atan2", "y, x, /", on_floats("numpy.arctan2")},
    {"math.fmod", "x, y, /", on_floats("numpy.fmod")},
    {"math.copysign", "x, y, /", on_floats("numpy.copysign")},
    {natural_log.ufuncs, "x, /", [](Value* a) { return apply_across(natural_log, a[0]); }, OnLabels::aligns},
    {"math.log", "x, base=..., /", logarithm},
    {"builtins.abs", "x, /", absolute, OnLabels::aligns},
    {"builtins.round", "number, ndigits=None", round_number, OnLabels::aligns},
    {"numpy.round numpy.around ndarray.round", "a, decimals=0",
     [](Value* a) { return round_across(a[0], to_index(a[1])); }, OnLabels::aligns},
    {"numpy.where", "condition, x=..., y=..., /", select, OnLabels::pairs},
};

}  // namespace
}  // namespace tmbpy::python
