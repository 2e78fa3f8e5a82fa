// The distributions of vectors and arrays. The last axes of x hold one draw, and the others stack draws.
//
// Users call these rows through tmbpy.gaussian and tmbpy.functions.multivariate, in a model or as plain
// Python.
#include <climits>
#include <cmath>

#include "base/error.hpp"
#include "frontends/python/elementwise.hpp"
#include "frontends/python/run.hpp"
#include "frontends/python/sites.hpp"
#include "library/gaussian/symmetric.hpp"
#include "record/guards.hpp"

namespace tmbpy::python {
namespace {

using linalg::Gaussian;
using linalg::Vector;

// The shape to which the arguments of a density broadcast.
Dims full_shape(const char* name, const Value* arguments, int count) {
  const Operands operands(arguments, count);
  operands.require_one_of_full_shape(name);
  return operands.shape();
}

// `next` gives the log density of one draw after another.
Value densities(const Dims& stack, const Value& log, const std::function<Real()>& next) {
  const Array result(Type::real, stack);
  const bool wants_log = bool(log);
  for (Real& slot : result) slot = wants_log ? next() : exp(next());
  return array_or_scalar(result);
}

// `next` makes one draw after another.
Value draws(const Dims& stack, const Dims& draw, const std::function<Vector()>& next) {
  const Array result(Type::real, stack + draw);
  if (current_run().context.is_recording()) {
    // A likelihood must not depend on a draw. One that does is not finite, and this call gets the blame.
    std::fill_n(result.data, result.size(), sqrt(Real(-1)));
  } else {
    Blocks results(result, stack, draw);
    for (Index k = stack.product(); k > 0; --k) results.put(next());
  }
  return array_or_scalar(result);
}

Array as_vectors(const char* name, const Value& value) {
  Array array = as_array(value);
  if (array.rank() == 0) fail(ErrorKind::value, "%s() takes vectors, but was given a single number", name);
  return array;
}

// Takes x, the vector that is its parameter, and log.
Value category_density(const stats::VectorFamily& family, const Value* a) {
  const char* name = family.density_name;
  const Array x = as_vectors(name, a[0]), parameter = as_vectors(name, a[1]);
  const Dims stack = full_shape(name, a, 2).without_last(1);
  Blocks values(x, stack, x.shape.last(1)), parameters(parameter, stack, parameter.shape.last(1));
  const Applying applying(name);
  return densities(stack, a[2], [&] { return watch_vector(family, values.take(), parameters.take()); });
}

// Takes the vector that is its parameter, n and the total.
Value category_draws(const stats::VectorFamily& family, const Value* a) {
  const char* name = family.sampler_name;
  const Array size = as_array(a[2]), parameter = as_vectors(name, a[0]);
  const Dims stack =
      a[1].is_none() ? broadcast_shapes(size.shape, parameter.shape.without_last(1)) : to_dims(a[1]);
  Blocks sizes(size, stack, {}), parameters(parameter, stack, parameter.shape.last(1));
  std::optional<stats::Generator> generator;
  const Applying applying(name);
  return draws(stack, parameter.shape.last(1), [&] {
    if (!generator || current_run().context.is_simulating()) generator = next_stream();
    std::vector<double> numbers;
    for (const Real& value : parameters.take()) numbers.push_back(value.value());
    numbers = family.sampler(*generator, sizes.take()[0].value(), numbers);
    return Vector(numbers.begin(), numbers.end());
  });
}

// What a factor is called with. Given this for x, a density returns one that holds its distribution.
struct Axis : Object {
  Axis(Index length, std::optional<Gaussian> gaussian) : length(length), gaussian(std::move(gaussian)) {}
  Index length;
  std::optional<Gaussian> gaussian;
};

const Axis* axis_of(const Value& x) { return x.type == Type::axis ? static_cast<Axis*>(x.object) : nullptr; }

Array scales_of(const char* name, const Value& scale) {
  if (scale.type != Type::boolean) return as_array(scale);
  const std::string text = to_string(scale);
  fail(ErrorKind::type, "%s() was given %s as its scale; write log=%s", name, text.c_str(), text.c_str());
}

// Takes x, mu, scale and log. `build` gives the distribution for draws of some shape, which has `rank` axes.
Value gaussian_density(const char* name, int rank, const Value* a,
                       const std::function<Gaussian(const Dims&)>& build) {
  const Array mean = as_array(a[1]), scale = scales_of(name, a[2]);
  const Axis* axis = rank == 1 ? axis_of(a[0]) : nullptr;
  const Dims shape = axis ? Dims{axis->length} : full_shape(name, a, 3);
  if (shape.size() < rank)
    fail(ErrorKind::value, "%s() needs x of rank %d or more, but was given shape %s", name, rank,
         to_string(shape).c_str());
  const Dims stack = shape.without_last(rank), draw = shape.last(rank);
  const Applying applying(name);
  Gaussian gaussian = build(draw);
  if (gaussian.size() != draw.product()) {
    fail(ErrorKind::value, "the matrix of %s() has %td rows, but its vectors have %td values", name,
         gaussian.size(), draw.product());
  }
  Blocks scales(scale, stack, draw);
  const bool shares_scale = scale.rank() <= rank;
  if (shares_scale)
    gaussian = scale.rank() == 0 ? gaussian.scaled(*scale.data)
                                 : gaussian.scaled(elements(broadcast_to(scale, draw)));
  if (axis) {
    if (!a[3]) fail(ErrorKind::value, "a factor of a separable density must have log=True");
    for (const Real& value : mean)
      if (!is_zero(value)) fail(ErrorKind::value, "a factor of a separable density must have mean 0");
    return make_object<Axis>(Type::axis, axis->length, gaussian);
  }
  Blocks values(as_array(a[0]), stack, draw), means(mean, stack, draw);
  return densities(stack, a[3], [&] {
    return watch_gaussian(shares_scale ? gaussian : gaussian.scaled(scales.take()), values.take(),
                          means.take());
  });
}

// Takes mu, scale and n. A draw is a vector, unless it is given a shape.
Value gaussian_draws(const char* name, const Value* a, const Gaussian& gaussian,
                     std::optional<Dims> shape = {}) {
  stats::Generator generator = next_stream();
  const Array mean = as_array(a[0]), scale = scales_of(name, a[1]);
  const Dims draw = shape.value_or(Dims{gaussian.size()});
  const Dims common = broadcast_shapes(broadcast_shapes(draw, mean.shape), scale.shape);
  const Dims stack = a[2].is_none() ? common.without_last(draw.size()) : to_dims(a[2]);
  if (common_shape(common, stack + draw) != stack + draw) {
    fail(ErrorKind::value, "%s() cannot make %s draws from parameters of shape %s", name,
         to_string(stack + draw).c_str(), to_string(common).c_str());
  }
  const Array means = broadcast_to(mean, stack + draw), scales = broadcast_to(scale, stack + draw);
  Array::Walk next_mean(means), next_scale(scales);
  const Applying applying(name);
  return draws(stack, draw, [&] {
    Vector values = gaussian.draw([&] { return generator.normal(); });
    for (Real& value : values) {
      const double deviation = next_scale.take().value();
      value = next_mean.take() + (deviation < 0 ? NAN : deviation) * value;
    }
    return values;
  });
}

const Value& given(const char* name, const char* argument, const Value& value) {
  if (value.is_none()) fail(ErrorKind::type, "%s() is missing the argument '%s'", name, argument);
  return value;
}

const Value& square(const char* name, const char* argument, const Value& matrix) {
  const Dims shape = shape_of(given(name, argument, matrix));
  if (shape.size() == 2 && shape[0] == shape[1]) return matrix;
  fail(ErrorKind::value, "%s must be a square matrix, but has shape %s", argument, to_string(shape).c_str());
}

Vector coefficients(const char* argument, const Value& value) {
  const Array array = as_array(value);
  if (array.rank() <= 1) return elements(array);
  fail(ErrorKind::value, "%s must be a number or a vector, but has shape %s", argument,
       to_string(array.shape).c_str());
}

Gaussian with_covariance(const char* name, const Value& sigma) {
  const bool is_sparse = square(name, "Sigma", sigma).type == Type::sparse;
  return linalg::with_symmetric_covariance(is_sparse ? linalg::to_dense(sparse_of(sigma))
                                                     : to_matrix(as_array(sigma)));
}

Gaussian with_precision(const char* name, const Value& q, const Value& power, bool normalize) {
  const int exponent = static_cast<int>(std::clamp<Index>(to_index(power), INT_MIN, INT_MAX));
  return linalg::with_symmetric_precision(as_sparse(square(name, "Q", q)), exponent, normalize);
}

Gaussian autoregressive(const char* name, const Value& phi, Index length) {
  return Gaussian::autoregressive(coefficients("phi", given(name, "phi", phi)), length);
}

Gaussian of_factor(const Value& factor, Index length) {
  constexpr const char* rule =
      "each factor of a separable density must be None, or a function that passes its argument unchanged to "
      "dmvnorm, dgmrf or dautoreg and returns the result";
  if (factor.is_none()) return Gaussian::standard(length);
  Value result;
  try {
    result = factor(make_object<Axis>(Type::axis, length, std::nullopt));
  } catch (Error& error) {
    if (error.kind == ErrorKind::type || error.kind == ErrorKind::attribute)
      error.blame.message += std::string("; ") + rule;
    throw;
  }
  if (!axis_of(result) || !axis_of(result)->gaussian) fail(ErrorKind::type, "%s", rule);
  return *axis_of(result)->gaussian;
}

// NumPy's last axis is the fastest.
Gaussian separable(const Value& factors, const Dims& shape) {
  if (shape.size() != length(factors))
    fail(ErrorKind::value, "%td factors cannot describe an array of shape %s", length(factors),
         to_string(shape).c_str());
  const Place place = current_place();
  std::vector<Gaussian> axes;
  for (int k = 0; k < shape.size(); ++k) axes.insert(axes.begin(), of_factor(factors[k], shape[k]));
  current_place() = place;
  return Gaussian::separable(std::move(axes));
}

Value dmvnorm(Value* a) {
  return gaussian_density("dmvnorm", 1, a, [a](const Dims&) { return with_covariance("dmvnorm", a[4]); });
}

Value dgmrf(Value* a) {
  return gaussian_density("dgmrf", 1, a,
                          [a](const Dims&) { return with_precision("dgmrf", a[4], a[5], bool(a[6])); });
}

Value dautoreg(Value* a) {
  return gaussian_density("dautoreg", 1, a,
                          [a](const Dims& draw) { return autoregressive("dautoreg", a[4], draw[0]); });
}

Value dseparable(Value* a) {
  const int rank = static_cast<int>(length(a[4]));
  return gaussian_density("dseparable", rank, a, [a](const Dims& draw) { return separable(a[4], draw); });
}

Value rmvnorm(Value* a) { return gaussian_draws("rmvnorm", a, with_covariance("rmvnorm", a[3])); }
Value rgmrf(Value* a) { return gaussian_draws("rgmrf", a, with_precision("rgmrf", a[3], a[4], true)); }
Value rautoreg(Value* a) {
  return gaussian_draws("rautoreg", a, autoregressive("rautoreg", a[3], to_index(a[4])));
}
Value rseparable(Value* a) {
  return gaussian_draws("rseparable", a, separable(a[3], to_dims(a[4])), to_dims(a[4]));
}

Value unstructured_correlation(Value* a) {
  return new_array(from_matrix(linalg::unstructured_correlation(coefficients("theta", a[0]))));
}

// Its last parameter is a seed, which plain Python gives to the run instead.
Row sampler(const std::string& name, const char* parameters, const Implementation& draw) {
  const auto unseeded = [draw, seed = Signature(parameters).size() - 1](Value* a) {
    if (a[seed].is_none()) return draw(a);
    fail(ErrorKind::type, "a model cannot choose its own seed. Give it to obj.simulate");
  };
  return {name, parameters, unseeded, OnLabels::pairs};
}

const Rows rows = {
    {"internal.dmvnorm", "x, mu, scale, log, Sigma", dmvnorm, OnLabels::pairs},
    {"internal.dgmrf", "x, mu, scale, log, Q, power, normalize", dgmrf, OnLabels::pairs},
    {"internal.dautoreg", "x, mu, scale, log, phi", dautoreg, OnLabels::pairs},
    {"internal.dseparable", "x, mu, scale, log, factors", dseparable, OnLabels::pairs},
    sampler("internal.rmvnorm", "mu, scale, n, Sigma, seed=None", rmvnorm),
    sampler("internal.rgmrf", "mu, scale, n, Q, power, seed=None", rgmrf),
    sampler("internal.rautoreg", "mu, scale, n, phi, length, seed=None", rautoreg),
    sampler("internal.rseparable", "mu, scale, n, factors, shape, seed=None", rseparable),
    {"internal.unstructured_correlation", "theta", unstructured_correlation},
};

[[maybe_unused]] const bool are_families_defined = [] {
  const std::string internal = "internal.";
  for (const stats::VectorFamily& family : stats::vector_families()) {
    define({internal + family.density_name, "x, parameters, log",
            [&](Value* a) { return category_density(family, a); }, OnLabels::pairs});
    define(sampler(internal + family.sampler_name, "parameters, n, total, seed=None",
                   [&](Value* a) { return category_draws(family, a); }));
  }
  return true;
}();

}  // namespace
}  // namespace tmbpy::python
