// The multivariate Gaussian densities of a Python model. The last axes of x hold one draw.
#include <climits>
#include <cmath>
#include <optional>

#include "base/error.hpp"
#include "frontends/python/elementwise.hpp"
#include "frontends/python/run.hpp"
#include "frontends/python/sites.hpp"
#include "library/gaussian/symmetric.hpp"

namespace tmbpy::python {
namespace {

using linalg::Gaussian;
using linalg::Vector;

constexpr const char* factor_rule =
    "each factor of a separable density must be None, or a function that passes its argument unchanged to "
    "dmvnorm, dgmrf or dautoreg and returns the result";

// What a factor is called with. Given this for x, a density returns one that holds its distribution.
struct Axis : Callable {
  Axis(Index length, std::optional<Gaussian> gaussian) : length(length), gaussian(std::move(gaussian)) {}
  Value call(const Passed*, Index) override { fail(ErrorKind::type, "this is not a function"); }

  Index length;
  std::optional<Gaussian> gaussian;
};

const Axis* axis_of(const Value& x) {
  return x.type == Type::function ? dynamic_cast<Axis*>(x.object) : nullptr;
}

// Builds a distribution for draws of the given shape.
using Build = std::function<Gaussian(const Dims& draw)>;

Vector elements(const Array& array) {
  Vector values;
  values.reserve(array.size());
  for (const Real& value : array) values.push_back(value);
  return values;
}

Vector take(Array::Walk& walk, Index count) {
  Vector values(count);
  for (Real& value : values) value = walk.take();
  return values;
}

Array scales_of(const char* name, const Value& scale) {
  if (scale.type == Type::boolean) {
    const std::string text = to_string(scale);
    fail(ErrorKind::type, "%s() was given %s as its scale; write log=%s", name, text.c_str(), text.c_str());
  }
  return as_array(scale);
}

Gaussian sized(const char* name, const Build& build, const Dims& draw) {
  const Gaussian gaussian = build(draw);
  if (gaussian.size() == draw.product()) return gaussian;
  fail(ErrorKind::value, "the matrix of %s() has %td rows, but its vectors have %td values", name,
       gaussian.size(), draw.product());
}

Value as_factor(const char* name, const Build& build, Index length, const Array& mean, const Array& scales) {
  for (const Real& value : mean) {
    if (value.depends_on_parameters() || value.value() != 0)
      fail(ErrorKind::value, "a factor of a separable density must have mean 0");
  }
  const Gaussian gaussian = sized(name, build, {length});
  return make_object<Axis>(Type::function, length,
                           scales.rank() == 0 ? gaussian.scaled(*scales.data)
                                              : gaussian.scaled(elements(broadcast_to(scales, {length}))));
}

// Every call of a multivariate Gaussian density in a Python model comes through here.
Value density(const char* name, int rank, const Build& build, const Value& x, const Value& mu,
              const Value& scale, const Value& log) {
  const Array mean = as_array(mu), scales = scales_of(name, scale);
  if (const Axis* axis = axis_of(x); axis && rank == 1) {
    if (!bool(log)) fail(ErrorKind::value, "a factor of a separable density must have log=True");
    return as_factor(name, build, axis->length, mean, scales);
  }
  const Array values = as_array(x);
  const Value arguments[] = {x, mu, scale};
  const Operands operands(arguments, 3);
  operands.require_one_of_full_shape(name);
  const Dims& shape = operands.shape();
  if (shape.size() < rank)
    fail(ErrorKind::value, "%s() needs x of rank %d or more, but was given shape %s", name, rank,
         to_string(shape).c_str());

  const Applying applying(name);
  Gaussian gaussian = sized(name, build, {shape.end() - rank, shape.end()});
  if (scales.rank() == 0) gaussian = gaussian.scaled(*scales.data);
  const Array result(Type::real, {shape.begin(), shape.end() - rank});
  const Array all_values = broadcast_to(values, shape), all_means = broadcast_to(mean, shape),
              all_scales = broadcast_to(scales, shape);
  Array::Walk next_value(all_values), next_mean(all_means), next_scale(all_scales);
  const bool wants_log = bool(log);
  for (Real& slot : result) {
    poll_interrupt();
    const Index size = gaussian.size();
    slot = watch_gaussian(scales.rank() == 0 ? gaussian : gaussian.scaled(take(next_scale, size)),
                          take(next_value, size), take(next_mean, size));
    if (!wants_log) slot = exp(slot);
  }
  return array_or_scalar(result);
}

Value draws(const char* name, const Gaussian& gaussian, const Dims& draw, const Value& mu, const Value& scale,
            const Value& n) {
  stats::Generator generator = next_stream();
  const Applying applying(name);
  const Array mean = as_array(mu), scales = scales_of(name, scale);
  const Dims common = broadcast_shapes(broadcast_shapes(draw, mean.shape), scales.shape);
  Dims shape = n.is_none() ? Dims(common.begin(), common.end() - draw.size()) : to_dims(n);
  for (const Index length : draw) shape.push_back(length);
  const Array result(Type::real, shape), all_means = broadcast_to(mean, shape),
                                         all_scales = broadcast_to(scales, shape);
  if (current_run().context.is_recording()) {
    // A likelihood must not depend on a draw. One that does is not finite, and this call gets the blame.
    std::fill_n(result.data, result.size(), sqrt(Real(-1)));
    return array_or_scalar(result);
  }
  Array::Walk next_mean(all_means), next_scale(all_scales);
  for (Real* slot = result.data; slot != result.data + result.size();) {
    poll_interrupt();
    for (const Real& noise : gaussian.draw([&] { return generator.normal(); })) {
      const double deviation = next_scale.take().value();
      *slot++ = next_mean.take() + (deviation < 0 ? NAN : deviation) * noise;
    }
  }
  return array_or_scalar(result);
}

const Value& given(const char* name, const char* argument, const Value& value) {
  if (value.is_none()) fail(ErrorKind::type, "%s() is missing the argument '%s'", name, argument);
  return value;
}

Vector coefficients(const char* argument, const Value& value) {
  const Array array = as_array(value);
  if (array.rank() > 1)
    fail(ErrorKind::value, "%s must be a number or a vector, but has shape %s", argument,
         to_string(array.shape).c_str());
  return elements(array);
}

Gaussian with_covariance(const char* name, const Value& sigma) {
  const bool is_sparse = given(name, "Sigma", sigma).type == Type::sparse;
  return linalg::with_symmetric_covariance(is_sparse ? linalg::to_dense(sparse_of(sigma))
                                                     : to_matrix(as_array(sigma)));
}

Gaussian with_precision(const char* name, const Value& q, const Value& power, bool normalize) {
  const int exponent = static_cast<int>(std::clamp<Index>(to_index(power), INT_MIN, INT_MAX));
  return linalg::with_symmetric_precision(as_sparse(given(name, "Q", q)), exponent, normalize);
}

Gaussian autoregressive(const char* name, const Value& phi, Index length) {
  return Gaussian::autoregressive(coefficients("phi", given(name, "phi", phi)), length);
}

Gaussian along_axis(const Value& factor, Index length) {
  if (factor.is_none()) return Gaussian::standard(length);
  Value result;
  try {
    result = factor(make_object<Axis>(Type::function, length, std::nullopt));
  } catch (Error& error) {
    if (error.kind == ErrorKind::type || error.kind == ErrorKind::attribute)
      error.blame.message += std::string("; ") + factor_rule;
    throw;
  }
  if (!axis_of(result) || !axis_of(result)->gaussian) fail(ErrorKind::type, "%s", factor_rule);
  return *axis_of(result)->gaussian;
}

// What dseparable() and rseparable() return.
struct Separable : Callable {
  Separable(Value factors, bool is_sampler) : factors(std::move(factors)), is_sampler(is_sampler) {}

  Value call(const Passed* passed, Index count) override {
    static const Signature of_density("x, mu=0, scale=1, *, log=True"),
        of_sampler("shape, mu=0, scale=1, *, n=None");
    const char* name = is_sampler ? "rseparable" : "dseparable";
    Value a[4];
    (is_sampler ? of_sampler : of_density).bind(name, passed, count, nullptr, a);
    if (is_sampler) return draws(name, build(to_dims(a[0])), to_dims(a[0]), a[1], a[2], a[3]);
    return density(name, rank(), [&](const Dims& draw) { return build(draw); }, a[0], a[1], a[2], a[3]);
  }

  int rank() const { return static_cast<int>(items_of(factors).size()); }

  // NumPy's last axis is the fastest.
  Gaussian build(const Dims& shape) const {
    if (shape.size() != rank())
      fail(ErrorKind::value, "%d factors cannot describe an array of shape %s", rank(),
           to_string(shape).c_str());
    const Place place = current_place();
    std::vector<Gaussian> axes;
    for (int k = 0; k < rank(); ++k) axes.insert(axes.begin(), along_axis(items_of(factors)[k], shape[k]));
    current_place() = place;
    return Gaussian::separable(std::move(axes));
  }

  Value factors;
  bool is_sampler;
};

const Rows rows = {
    {"tmbpy.dmvnorm", "x, mu=0, Sigma=None, scale=1, *, log=False",
     [](Value* a) {
       return density(
           "dmvnorm", 1, [&](const Dims&) { return with_covariance("dmvnorm", a[2]); }, a[0], a[1], a[3],
           a[4]);
     }},
    {"tmbpy.dgmrf", "x, mu=0, Q=None, scale=1, *, log=False, power=1, normalize=True",
     [](Value* a) {
       const auto build = [&](const Dims&) { return with_precision("dgmrf", a[2], a[5], bool(a[6])); };
       return density("dgmrf", 1, build, a[0], a[1], a[3], a[4]);
     }},
    {"tmbpy.dautoreg", "x, mu=0, phi=None, scale=1, *, log=False",
     [](Value* a) {
       const auto build = [&](const Dims& draw) { return autoregressive("dautoreg", a[2], draw[0]); };
       return density("dautoreg", 1, build, a[0], a[1], a[3], a[4]);
     }},
    {"tmbpy.dseparable", "*factors",
     [](Value* a) { return make_object<Separable>(Type::function, a[0], false); }},
    {"tmbpy.rmvnorm", "mu=0, Sigma=None, scale=1, *, n=None",
     [](Value* a) {
       const Gaussian gaussian = with_covariance("rmvnorm", a[1]);
       return draws("rmvnorm", gaussian, {gaussian.size()}, a[0], a[2], a[3]);
     }},
    {"tmbpy.rgmrf", "mu=0, Q=None, scale=1, *, power=1, n=None",
     [](Value* a) {
       const Gaussian gaussian = with_precision("rgmrf", a[1], a[3], true);
       return draws("rgmrf", gaussian, {gaussian.size()}, a[0], a[2], a[4]);
     }},
    {"tmbpy.rautoreg", "length, mu=0, phi=None, scale=1, *, n=None",
     [](Value* a) {
       const Gaussian gaussian = autoregressive("rautoreg", a[2], to_index(a[0]));
       return draws("rautoreg", gaussian, {gaussian.size()}, a[1], a[3], a[4]);
     }},
    {"tmbpy.rseparable", "*factors",
     [](Value* a) { return make_object<Separable>(Type::function, a[0], true); }},
    {"tmbpy.unstructured_correlation", "theta",
     [](Value* a) {
       return new_array(from_matrix(linalg::unstructured_correlation(coefficients("theta", a[0]))));
     }},
};

}  // namespace
}  // namespace tmbpy::python
