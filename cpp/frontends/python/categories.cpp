// The multinomial and Dirichlet distributions. The last axis holds the categories, and the others broadcast.
#include "frontends/python/elementwise.hpp"
#include "frontends/python/run.hpp"
#include "frontends/python/sites.hpp"
#include "tmbpy/distributions.hpp"

namespace tmbpy::python {
namespace {

Array as_vectors(const char* name, const Value& value) {
  Array array = as_array(value);
  if (array.rank() == 0) fail(ErrorKind::value, "%s() takes vectors, but was given a single number", name);
  return array;
}

Dims leading(const Array& vectors) { return {vectors.shape.begin(), vectors.shape.end() - 1}; }

Index length(const Array& vectors) { return vectors.shape[vectors.rank() - 1]; }

Dims with_last(Dims shape, Index last) {
  shape.push_back(last);
  return shape;
}

std::vector<Real> take(Array::Walk& walk, Index count) {
  std::vector<Real> values(count);
  for (Real& value : values) value = walk.take();
  return values;
}

Value density(const char* name, decltype(watch_multinomial) log_density, const Value* arguments) {
  const Array x = as_vectors(name, arguments[0]), parameter = as_vectors(name, arguments[1]);
  const Operands operands(arguments, 2);
  operands.require_one_of_full_shape(name);
  Array result(Type::real, {operands.shape().begin(), operands.shape().end() - 1});
  const Array all_x = broadcast_to(x, with_last(result.shape, length(x)));
  const Array all_parameters = broadcast_to(parameter, with_last(result.shape, length(parameter)));
  Array::Walk at_x(all_x), at_parameter(all_parameters);
  const bool give_log = bool(arguments[2]);
  const Applying applying(name);
  for (Real& value : result) {
    value = log_density(take(at_x, length(x)), take(at_parameter, length(parameter)));
    if (!give_log) value = exp(value);
  }
  return array_or_scalar(result);
}

template <class Draw>
Value draws(const char* name, const Value& size, const Value& vectors, const Value& n, Draw draw) {
  const Array sizes = as_array(size), parameter = as_vectors(name, vectors);
  const Dims shape = n.is_none() ? broadcast_shapes(sizes.shape, leading(parameter)) : to_dims(n);
  Array result(Type::real, with_last(shape, length(parameter)));
  const Array all_sizes = broadcast_to(sizes, shape), all_parameters = broadcast_to(parameter, result.shape);
  Array::Walk at_parameter(all_parameters), out(result);
  RunState& run = current_run();
  const Applying applying(name);
  std::vector<double> values(length(parameter));
  for (const Real& trials : all_sizes) {
    for (double& value : values) value = at_parameter.take().value();
    // A likelihood must not depend on a draw. One that does is not finite, and this call gets the blame.
    stats::Generator generator = next_stream();
    for (const double value : draw(generator, trials.value(), values))
      out.take() = run.context.is_recording() ? sqrt(Real(-1)) : Real(value);
  }
  return new_array(result);
}

const Rows rows = {
    {"tmbpy.dmultinom", "x, prob, log=False",
     [](Value* a) { return density("dmultinom", watch_multinomial, a); }},
    {"tmbpy.ddirichlet", "x, alpha, log=False",
     [](Value* a) { return density("ddirichlet", watch_dirichlet, a); }},
    {"tmbpy.rmultinom", "size, prob, *, n=None",
     [](Value* a) { return draws("rmultinom", a[0], a[1], a[2], stats::rmultinom); }},
    {"tmbpy.rdirichlet", "alpha, *, n=None",
     [](Value* a) {
       return draws("rdirichlet", 1, a[0], a[1], [](auto& generator, double, const auto& alpha) {
         return stats::rdirichlet(generator, alpha);
       });
     }},
};

}  // namespace
}  // namespace tmbpy::python
