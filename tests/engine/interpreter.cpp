// A model that runs the program in its data, so that one library serves any number of random tapes.
// Each row of `program` is (operation, a, b, c), and appends one value to the parameters and constants.
#include "tmbpy/context.hpp"

using namespace tmbpy;

namespace {

Real operate(const std::string& name, const Real& a, const Real& b, const Real& c) {
  if (name == "add") return a + b;
  if (name == "subtract") return a - b;
  if (name == "multiply") return a * b;
  if (name == "divide") return a / b;
  if (name == "negative") return -a;
  if (name == "power") return pow(a, b);
  if (name == "atan2") return atan2(a, b);
  if (name == "less") return less(a, b);
  if (name == "less_equal") return less_equal(a, b);
  if (name == "equal") return equal(a, b);
  if (name == "where") return where(a, b, c);
  if (name == "if_less") return a < 1 ? b : c;
#define UNARY(function) \
  if (name == #function) return function(a);
  // clang-format off
  UNARY(exp) UNARY(expm1) UNARY(log) UNARY(log1p) UNARY(sqrt) UNARY(abs) UNARY(lgamma) UNARY(erf) UNARY(erfc)
  UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(invlogit) UNARY(log1p_exp)
  UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh) UNARY(floor) UNARY(sign)
  fail(ErrorKind::value, "no operation %s", name.c_str());
  // clang-format on
}

}  // namespace

void tmbpy_model(Context& context, Real& objective) {
  std::vector<Real> values = context.parameter("x").values;
  for (const double constant : context.data("constants").values) values.push_back(constant);
  const std::vector<Input>& names = context.data("names").items;
  const std::vector<double>& program = context.data("program").values;
  const auto value = [&](double number) { return values.at(static_cast<std::size_t>(number)); };
  for (std::size_t k = 0; k < program.size(); k += 4) {
    const std::string& name = names.at(static_cast<std::size_t>(program[k])).text;
    values.push_back(operate(name, value(program[k + 1]), value(program[k + 2]), value(program[k + 3])));
  }
  for (const double number : context.data("reports").values) context.adreport("value", {{}, {value(number)}});
  objective = value(context.data("objective").values[0]);
}
