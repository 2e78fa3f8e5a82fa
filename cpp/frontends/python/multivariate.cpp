// The distributions of vectors and arrays. The last axes of x hold one draw, and the others stack draws.
//
// tmbpy.gaussian and tmbpy.functions.multivariate call these rows, in a model and as plain Python.
#include <climits>
#include <cmath>

#include "base/error.hpp"
#include "frontends/python/elementwise.hpp"
#include "frontends/python/sites.hpp"
#include "library/gaussian/symmetric.hpp"
#include "library/linalg/node.hpp"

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

// How draws are stacked: as `n` says, or else as their parameters are.
Dims stack_of_draws(const char* name, const Dims& parameters, const Dims& draw, const Value& n) {
  const Dims common = broadcast_shapes(parameters, draw);
  const Dims stack = n.is_none() ? common.without_last(draw.size()) : to_dims(n);
  if (broadcast_shapes(common, stack + draw) == stack + draw) return stack;
  fail(ErrorKind::value, "%s() cannot make %s draws from parameters of shape %s", name,
       to_string(stack + draw).c_str(), to_string(common).c_str());
}

// `next` makes one draw after another. Plain Python gives its seed to the run, and not to the row.
Value draws(const Dims& stack, const Dims& draw, const Value& seed, const std::function<Vector()>& next) {
  if (!seed.is_none()) fail(ErrorKind::type, "a model cannot choose its own seed. Give it to obj.simulate");
  const Array result(Type::real, stack + draw);
  Blocks results(result, stack, draw);
  for (Index k = stack.product(); k > 0; --k)
    results.put(current_run().context.is_recording() ? Vector(draw.product(), withheld_draw()) : next());
  return array_or_scalar(result);
}

Array as_vectors(const char* name, const Value& value) {
  Array array = as_array(value);
  if (array.rank() == 0) fail(ErrorKind::value, "%s() takes vectors, but was given a single number", name);
  return array;
}

Value density(const stats::VectorFamily& family, const Value* a) {
  const Array x = as_vectors(family.density_name, a[0]), parameter = as_vectors(family.density_name, a[1]);
  const Dims stack = full_shape(family.density_name, a, 2).without_last(1);
  Blocks values(x, stack, x.shape.last(1)), parameters(parameter, stack, parameter.shape.last(1));
  return densities(stack, a[2], [&] { return watch_vector(family, values.take(), parameters.take()); });
}

Value sample(const stats::VectorFamily& family, const Value* a) {
  const Array size = as_array(a[0]), parameter = as_vectors(family.sampler_name, a[1]);
  const Dims draw = parameter.shape.last(1);
  const Dims stack = stack_of_draws(family.sampler_name,
                                    broadcast_shapes(size.shape + Dims{1}, parameter.shape), draw, a[2]);
  Blocks sizes(size, stack, {}), parameters(parameter, stack, draw);
  std::optional<stats::Generator> generator;
  return draws(stack, draw, a[3], [&] {
    // In a simulation, each draw has a stream of its own.
    if (!generator || current_run().context.is_simulating()) generator = next_stream();
    const auto numbers =
        family.sampler(*generator, sizes.take()[0].value(), linalg::values_of(parameters.take()));
    return Vector(numbers.begin(), numbers.end());
  });
}

// A kind of Gaussian. `build` takes the tuple of its own arguments, and the shape of a draw if that is known.
struct Gaussians {
  const char *density_name, *sampler_name;
  Gaussian (*build)(const char* name, const Value& own, const Dims& draw);
  bool has_axis_each = false;  // a draw has one axis for each of those arguments, and otherwise just one
};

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

Value density(const Gaussians& family, const Value* a) {
  const char* name = family.density_name;
  const int rank = family.has_axis_each ? static_cast<int>(length(a[4])) : 1;
  const Array mean = as_array(a[1]), scale = scales_of(name, a[2]);
  const Axis* axis = rank == 1 ? axis_of(a[0]) : nullptr;
  const Dims shape = axis ? Dims{axis->length} : full_shape(name, a, 3);
  if (shape.size() < rank)
    fail(ErrorKind::value, "%s() needs x of rank %d or more, but was given shape %s", name, rank,
         to_string(shape).c_str());
  const Dims stack = shape.without_last(rank), draw = shape.last(rank);
  Gaussian gaussian = family.build(name, a[4], draw);
  if (gaussian.size() != draw.product()) {
    fail(ErrorKind::value, "the matrix of %s() has %td rows, but its vectors have %td values", name,
         gaussian.size(), draw.product());
  }
  Blocks scales(scale, stack, draw);
  const bool shares_scale = scale.rank() <= rank;
  if (shares_scale && !(scale.rank() == 0 && is_always(*scale.data, 1)))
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

Value sample(const Gaussians& family, const Value* a) {
  const char* name = family.sampler_name;
  const Gaussian gaussian = family.build(name, a[4], to_dims(a[0]));
  stats::Generator generator = next_stream();
  const Array mean = as_array(a[1]), scale = scales_of(name, a[2]);
  const Dims draw = family.has_axis_each ? to_dims(a[0]) : Dims{gaussian.size()};
  const Dims stack = stack_of_draws(name, broadcast_shapes(mean.shape, scale.shape), draw, a[3]);
  const Array means = broadcast_to(mean, stack + draw), scales = broadcast_to(scale, stack + draw);
  Array::Walk next_mean(means), next_scale(scales);
  return draws(stack, draw, a[5], [&] {
    Vector values = gaussian.draw([&] { return generator.normal(); });
    for (Real& value : values) {
      const double deviation = next_scale.take().value();
      value = next_mean.take() + (deviation < 0 ? NAN : deviation) * value.value();
    }
    return values;
  });
}

Value given(const char* name, const char* argument, const Value& own) {
  if (own[0].is_none()) fail(ErrorKind::type, "%s() is missing the argument '%s'", name, argument);
  return own[0];
}

Value square(const char* name, const char* argument, const Value& own) {
  const Dims shape = shape_of(given(name, argument, own));
  if (shape.size() == 2 && shape[0] == shape[1]) return own[0];
  fail(ErrorKind::value, "%s must be a square matrix, but has shape %s", argument, to_string(shape).c_str());
}

Vector coefficients(const char* argument, const Value& value) {
  const Array array = as_array(value);
  if (array.rank() <= 1) return elements(array);
  fail(ErrorKind::value, "%s must be a number or a vector, but has shape %s", argument,
       to_string(array.shape).c_str());
}

Gaussian with_covariance(const char* name, const Value& own, const Dims&) {
  const Value sigma = square(name, "Sigma", own);
  return linalg::with_symmetric_covariance(sigma.type == Type::sparse ? linalg::to_dense(sparse_of(sigma))
                                                                      : to_matrix(as_array(sigma)));
}

// From Q, power and normalize.
Gaussian with_precision(const char* name, const Value& own, const Dims&) {
  const int power = static_cast<int>(std::clamp<Index>(to_index(own[1]), INT_MIN, INT_MAX));
  return linalg::with_symmetric_precision(as_sparse(square(name, "Q", own)), power, bool(own[2]));
}

Gaussian autoregressive(const char* name, const Value& own, const Dims& draw) {
  return Gaussian::autoregressive(coefficients("phi", given(name, "phi", own)), draw[0]);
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
Gaussian separable(const char*, const Value& factors, const Dims& shape) {
  if (shape.size() != length(factors))
    fail(ErrorKind::value, "%td factors cannot describe an array of shape %s", length(factors),
         to_string(shape).c_str());
  const Applying users_code(nullptr);
  std::vector<Gaussian> axes;
  for (int k = 0; k < shape.size(); ++k) axes.insert(axes.begin(), of_factor(factors[k], shape[k]));
  return Gaussian::separable(std::move(axes));
}

const Gaussians gaussians[] = {
    {"dmvnorm", "rmvnorm", with_covariance},
    {"dgmrf", "rgmrf", with_precision},
    {"dautoreg", "rautoreg", autoregressive},
    {"dseparable", "rseparable", separable, true},
};

template <class Family>
void define_row(const char* name, const char* parameters, Value (*function)(const Family&, const Value*),
                const Family& family) {
  const auto apply = [=, &family](Value* a) {
    const Applying applying(name);
    return function(family, a);
  };
  define({std::string("internal.") + name, parameters, apply, OnLabels::pairs});
}

const bool defined = [] {
  for (const Gaussians& family : gaussians) {
    define_row(family.density_name, "x, mu, scale, log, *own", density, family);
    define_row(family.sampler_name, "shape, mu, scale, n, *own, seed=None", sample, family);
  }
  for (const stats::VectorFamily& family : stats::vector_families()) {
    define_row(family.density_name, "x, parameter, log", density, family);
    define_row(family.sampler_name, "size, parameter, n, seed=None", sample, family);
  }
  define({"internal.unstructured_correlation", "theta", [](Value* a) {
            return new_array(from_matrix(linalg::unstructured_correlation(coefficients("theta", a[0]))));
          }});
  return true;
}();

}  // namespace
}  // namespace tmbpy::python
