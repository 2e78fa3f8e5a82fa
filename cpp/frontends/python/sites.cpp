#include "frontends/python/sites.hpp"

#include <algorithm>
#include <cmath>

#include "library/linalg/node.hpp"
#include "record/callback.hpp"
#include "record/nest.hpp"
#include "run/one_step.hpp"
#include "tmbpy/distributions.hpp"

namespace tmbpy::python {

using simulation::Numbers;
using simulation::Tracer;
using Reals = std::vector<Real>;

// The observations of a one-step run, as the model's densities meet them.
struct Indicators {
  explicit Indicators(Context& context)
      : given(*context.one_step()),
        values(context.parameter(given.values).values),
        weights(context.parameter(given.indicators).values) {
    for (std::size_t k = 0; k < values.size(); ++k) columns[given.numbers.at(k)] = k;
  }

  // Whether one of the next elements is an observation. If none is, they are passed over.
  bool reach(Index count) {
    for (Index k = 0; k < count; ++k)
      if (columns.count(next + k)) return true;
    next += count;
    return false;
  }

  Real weigh(const stats::Entry& density, Reals arguments) {
    const auto found = columns.find(next++);
    if (found == columns.end()) return density.call(arguments.data(), {true});
    if (density.is_periodic)
      fail(ErrorKind::value, "%s has no one-step residuals, since a circle has no lowest point",
           density.name);
    const std::size_t k = found->second, count = values.size();
    const double z = given.z.at(k), slope = given.slopes.at(k);
    arguments[0] = (arguments[0] - slope * z) + slope * values[k];
    const auto weighted = [](const Real& weight, const Real& term) { return where(weight, term, 0); };
    Real sum = weighted(weights.at(k), density.call(arguments.data(), {true}) + std::log(std::abs(slope)));
    if (weights.size() < 3 * count) return sum;

    if (!density.cumulative)
      fail(ErrorKind::value, "%s has no distribution function; use method=\"oneStepGeneric\"", density.name);
    // The lower tail holds the observation, also where the count falls as that rises.
    if (density.is_discrete() && slope < 0) arguments[0] -= 1;
    for (const bool is_lower : {true, false}) {
      sum += weighted(weights[k + (is_lower ? 1 : 2) * count],
                      density.cumulative->call(arguments.data(), {true, is_lower == (slope > 0)}));
    }
    return sum;
  }

  const OneStep& given;
  Reals values, weights;
  std::unordered_map<Index, std::size_t> columns;
  Index next = 0;
};

namespace {

Indicators& indicators() {
  RunState& run = current_run();
  if (!run.indicators) run.indicators = std::make_shared<Indicators>(run.context);
  return *run.indicators;
}

// Whether the next elements of an untraced run include an observation to be predicted.
bool is_predicted(std::size_t count) {
  return watches_densities() && indicators().reach(static_cast<Index>(count));
}

}  // namespace

Real as_observed(const Real& x) {
  const bool is_held =
      x.depends_on_parameters() && !is_nested(x) && (is_tracing() || current_run().context.one_step());
  return is_held ? x.value() : x;
}

void finish_trace() {
  if (const Tracer* tracer = Tracer::active()) {
    const Buffer<Real>& values = tracer->values;
    current_run().context.adreport("sites",
                                   {{static_cast<Index>(values.size())}, {values.begin(), values.end()}});
  }
}

bool watches_densities() {
  const OneStep* one_step = current_run().context.one_step();
  return (is_tracing() || (one_step && !one_step->numbers.empty())) && !is_in_callback();
}

Real watch_density(const stats::Entry& density, const Real* arguments) {
  if (!is_tracing()) return indicators().weigh(density, {arguments, arguments + density.arity});
  const auto draw = [sampler = density.sampler](const Numbers& numbers, stats::Generator& generator) {
    if (!sampler) return Numbers{};
    return Numbers{
        sampler->call(Reals(numbers.begin(), numbers.end()).data(), {false, true, &generator}).value()};
  };
  Reals given(arguments, arguments + density.arity);
  if (Tracer::active()->is_brief)
    for (Real& x : given) x = x.value();
  return Tracer::active()->add({density.is_discrete(), draw}, {arguments[0]},
                               {arguments + 1, arguments + density.arity},
                               density.call(given.data(), {true}));
}

Real watch_gaussian(const linalg::Gaussian& gaussian, const Reals& x, const Reals& mean) {
  const Index size = gaussian.size();
  Reals centred = x;
  for (Index k = 0; k < size; ++k)
    if (!is_always(mean[k], 0)) centred[k] -= mean[k];

  if (!is_tracing() || is_in_callback()) {
    if (!is_predicted(x.size())) return gaussian.log_density(centred);
    // Each element given those before it. `centred` becomes the standardised innovations.
    const linalg::Matrix factor = linalg::cholesky(gaussian.covariance());
    Real sum = 0;
    for (Index k = 0; k < size; ++k) {
      Real shift = 0;
      for (Index j = 0; j < k; ++j) shift += factor(k, j) * centred[j];
      centred[k] = (centred[k] - shift) / factor(k, k);
      sum += indicators().weigh(stats::find_entry("dnorm"), {x[k], mean[k] + shift, factor(k, k)});
    }
    return sum;
  }

  // The matrix does not outlive the recording, so the noise is drawn now.
  Numbers noise;
  if (Tracer::active()->seed != 0 && linalg::is_random(x)) {
    stats::Generator generator = Tracer::active()->generator_for(Tracer::active()->elements);
    try {
      noise = linalg::values_of(gaussian.draw([&] { return generator.normal(); }));
    } catch (const Error& error) {
      if (error.kind != ErrorKind::value) throw;  // an improper density is at fault only if it is drawn from
    }
  }
  // A last argument stands for all that the matrix depends on.
  Reals arguments = mean, probe;
  for (Index k = 0; k < size; ++k) probe.push_back(std::cos(static_cast<double>(k)));
  arguments.push_back(gaussian.log_density(probe));
  const auto draw = [noise = std::move(noise)](const Numbers& means, stats::Generator&) {
    Numbers sum = noise;
    for (std::size_t k = 0; k < sum.size(); ++k) sum[k] += means[k];
    return sum;
  };
  return Tracer::active()->add({false, draw, arguments.back().depends_on_random_effects()}, x, arguments,
                               gaussian.log_density(centred));
}

Real watch_vector(const stats::VectorFamily& family, const Reals& x, const Reals& parameters) {
  const bool is_discrete = family.support == stats::Support::counts;
  double total = 0;
  for (const Real& element : x) total += element.value();
  if (is_tracing() && !is_in_callback()) {
    const auto draw = [&family, total](const Numbers& numbers, stats::Generator& generator) {
      return family.sampler(generator, total, numbers);
    };
    return Tracer::active()->add({is_discrete, draw}, x, parameters, family.density(x, parameters, true));
  }
  if (!is_predicted(x.size())) return family.density(x, parameters, true);
  if (!is_discrete)
    fail(ErrorKind::value, "%s has no one-step residuals, since its last share is no observation",
         family.density_name);
  // Each count is binomial, or beta-binomial, among the trials that the earlier ones have left.
  Reals rest(parameters.size() + 1);
  for (std::size_t k = parameters.size(); k-- > 0;) rest[k] = rest[k + 1] + parameters[k];
  Real sum = 0;
  for (std::size_t k = 0; k < x.size(); total -= x[k++].value()) {
    const Real share = rest[k + 1].value() > 0 ? parameters[k] / rest[k] : 1;
    sum +=
        family.density == stats::dmultinom || k + 1 == x.size()
            ? indicators().weigh(stats::find_entry("dbinom"), {x[k], total, share})
            : indicators().weigh(stats::find_entry("dbetabinom"), {x[k], total, parameters[k], rest[k + 1]});
  }
  return sum;
}

}  // namespace tmbpy::python
