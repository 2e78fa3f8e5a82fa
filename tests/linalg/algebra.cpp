// Applies the operation that the data name to the parameters a and b, and reports the result.
#include <map>
#include <string>

#include "tmbpy/context.hpp"
#include "tmbpy/gaussian.hpp"

using namespace tmbpy;
using namespace tmbpy::linalg;

namespace {

using M = const Matrix&;

Matrix column(const Vector& values) { return {static_cast<Index>(values.size()), 1, values}; }
SparseMatrix S(M a) { return to_sparse(a); }

// For CppAD, which cannot sweep expm(): a Taylor polynomial of a / 256, squared eight times.
Matrix exponential_series(M a, M) {
  Matrix result = identity(a.rows);
  for (int degree = 10; degree > 0; --degree) {
    result = multiply(a, result);
    for (Real& value : result.values) value /= 256 * degree;
    for (Index j = 0; j < a.rows; ++j) result(j, j) += 1;
  }
  for (int k = 0; k < 8; ++k) result = multiply(result, result);
  return result;
}

const std::map<std::string, Matrix (*)(M, M)> operations = {
    {"product", [](M a, M b) { return multiply(a, b); }},
    {"sparse times dense", [](M a, M b) { return multiply(S(a), b); }},
    {"dense times sparse", [](M a, M b) { return multiply(a, S(b)); }},
    {"sparse product", [](M a, M b) { return to_dense(multiply(S(a), S(b))); }},
    {"sparse sum", [](M a, M b) { return to_dense(add(S(a), scale(transpose(S(b)), 3))); }},
    {"sparse difference", [](M a, M b) { return to_dense(subtract(S(a), S(b))); }},
    {"sparse entries", [](M a, M b) { return to_dense(multiply_elements(S(a), S(b))); }},
    {"kronecker", [](M a, M b) { return kronecker(a, transpose(b)); }},
    {"sparse kronecker", [](M a, M b) { return to_dense(kronecker(S(a), S(b))); }},
    {"solve", [](M a, M b) { return solve(a, b); }},
    {"solve lower", [](M a, M b) { return solve_triangular(a, b, true); }},
    {"solve upper", [](M a, M b) { return solve_triangular(a, b, false); }},
    {"inverse", [](M a, M) { return inverse(a); }},
    {"slogdet", [](M a, M) { return column({slogdet(a).sign, slogdet(a).log_abs}); }},
    {"expm", [](M a, M) { return expm(a); }},
    {"expm by series", exponential_series},
    {"cholesky", [](M a, M) { return cholesky(a); }},
    {"positive inverse",
     [](M a, M) {
       PositiveInverse result = positive_inverse(a);
       result.inverse(0, 0) += result.log_determinant;
       return result.inverse;
     }},
    {"sparse logdet", [](M a, M) { return column({log_determinant(S(a))}); }},
};

Gaussian field(M a, int power) { return Gaussian::with_precision(add(S(a), transpose(S(a))), power); }
Gaussian series(M a, Index order, Index size) {
  return Gaussian::autoregressive(Vector(a.values.begin() + 1, a.values.begin() + 1 + order), size);
}

const std::map<std::string, Gaussian (*)(M)> gaussians = {
    {"standard", [](M a) { return Gaussian::standard(a.rows); }},
    {"covariance", [](M a) { return Gaussian::with_covariance(a); }},
    {"unstructured",
     [](M a) { return Gaussian::unstructured(Vector(a.values.begin(), a.values.begin() + 6)); }},
    {"field", [](M a) { return field(a, 1); }},
    {"field squared", [](M a) { return field(a, 2); }},
    {"field cubed", [](M a) { return field(a, 3); }},
    {"first order", [](M a) { return series(a, 1, 6).scaled(a(0, 0)); }},
    {"third order", [](M a) { return series(a, 3, 7); }},
    {"short series", [](M a) { return series(a, 3, 2); }},
    {"series by series", [](M a) { return Gaussian::separable({series(a, 1, 3), series(a, 2, 4)}); }},
    {"series of fields",
     [](M a) { return Gaussian::separable({field(a, 1).scaled(a(0, 0)), series(a, 1, 3)}); }},
    {"three axes",
     [](M a) {
       const Gaussian inner = Gaussian::separable({series(a, 1, 2).scaled({a(0, 0), a(1, 1)}), field(a, 1)});
       return Gaussian::separable({inner, Gaussian::with_covariance(a)});
     }},
};

RealArray to_array(M a) { return {{a.rows, a.columns}, a.values}; }

Real describe(Context& context, const Gaussian& gaussian, const Vector& x) {
  if (!context.is_recording()) {
    context.report("covariance", to_array(gaussian.covariance()));
    context.report("product", to_array(column(gaussian.precision_times(x))));
    Matrix root(gaussian.size(), 0);
    for (; root.columns < root.rows; ++root.columns) {
      Index drawn = 0;
      for (const Real& value : gaussian.draw([&] { return drawn++ == root.columns; }))
        root.values.push_back(value);
    }
    context.report("root", to_array(root));
  }
  context.adreport("variances", to_array(column(gaussian.variances())));
  return gaussian.log_density(x);
}

}  // namespace

extern "C" void tmbpy_model(Context& context, Real& objective) {
  const auto matrix = [&](const char* name) {
    const RealArray array = context.parameter(name);
    return Matrix(array.shape[0], array.shape[1], array.values);
  };
  const Matrix a = matrix("a"), b = matrix("b");
  const std::string& name = context.data("operation").text;
  if (gaussians.count(name)) {
    objective = -describe(context, gaussians.at(name)(a), b.values);
    return;
  }
  const Matrix result = operations.at(name)(a, b);
  context.adreport("result", to_array(result));
  objective = 0;
  for (std::size_t k = 0; k < result.values.size(); ++k) {
    const Real residual = result.values[k] - sin(Real(static_cast<double>(k + 1)));
    objective += residual * residual / 2;
  }
}
