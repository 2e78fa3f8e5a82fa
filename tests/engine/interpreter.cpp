// A model that runs the program in its data, so that one library serves any number of random tapes.
// A step of `program` is (operation, count, operands...), and appends one matrix to the parameters and
// constants. A number is a matrix of one entry.
#include "tmbpy/context.hpp"
#include "tmbpy/linalg.hpp"

using namespace tmbpy;
using namespace tmbpy::linalg;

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

Matrix number(const Real& x) { return {1, 1, {x}}; }

Matrix operate(const std::string& name, std::vector<const Matrix*> x) {
  const auto whole = [&](int k) { return static_cast<Index>(x[k]->values[0].value()); };
  if (name == "matrix") {
    Matrix a(whole(0), whole(1));
    for (std::size_t k = 2; k < x.size(); ++k) a.values[k - 2] = x[k]->values[0];
    return a;
  }
  x.resize(3, x[0]);
  const Matrix &a = *x[0], &b = *x[1];
  if (name == "entry") return number(a(whole(1), whole(2)));
  if (name == "product") return multiply(a, b);
  if (name == "solve") return solve(a, b);
  if (name == "solve_lower" || name == "solve_upper") return solve_triangular(a, b, name == "solve_lower");
  if (name == "inverse") return inverse(a);
  if (name == "log_determinant") return number(slogdet(a).log_abs);
  if (name == "expm") return expm(a);
  if (name == "cholesky") return cholesky(a);
  if (name == "positive_inverse") return positive_inverse(a).inverse;
  if (name == "positive_log_determinant") return number(positive_inverse(a).log_determinant);
  if (name == "sparse_log_determinant") return number(log_determinant(to_sparse(a)));
  return number(operate(name, a.values[0], b.values[0], x[2]->values[0]));
}

}  // namespace

void tmbpy_model(Context& context, Real& objective) {
  std::vector<Matrix> values;
  for (const Real& x : context.parameter("x").values) values.push_back(number(x));
  for (const double constant : context.data("constants").values) values.push_back(number(constant));
  const std::vector<Input>& names = context.data("names").items;
  const std::vector<std::size_t> program(context.data("program").values.begin(),
                                         context.data("program").values.end());
  for (std::size_t k = 0; k < program.size(); k += 2 + program[k + 1]) {
    std::vector<const Matrix*> operands;
    while (operands.size() < program[k + 1]) operands.push_back(&values.at(program[k + 2 + operands.size()]));
    values.push_back(operate(names.at(program[k]).text, operands));
  }
  const auto value = [&](double place) { return values.at(static_cast<std::size_t>(place)).values[0]; };
  for (const double place : context.data("reports").values) context.adreport("value", {{}, {value(place)}});
  objective = value(context.data("objective").values[0]);
}
