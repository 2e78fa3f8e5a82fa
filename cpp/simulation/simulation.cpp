#include "simulation/simulation.hpp"

#include <cmath>
#include <set>

#include "simulation/solver.hpp"

namespace tmbpy::simulation {
namespace {

// For each node, two of the inputs behind it, from different arrays if it has several. Single numbers count
// only where there are no arrays.
using Sources = std::pair<NodeId, NodeId>;

std::vector<Sources> find_sources(const Trace& trace) {
  std::vector<Sources> sources(trace.graph().size(), {no_node, no_node});
  const auto differ = [&](NodeId a, NodeId b) { return trace.inputs.arrays[a] != trace.inputs.arrays[b]; };
  for (NodeId id = 0; id < sources.size(); ++id) {
    const Roles wanted = trace.roles[id] & role::observed ? role::observed : role::scalar;
    auto& [first, second] = sources[id];
    if (id < trace.input_count()) first = second = id;
    for (const NodeId operand : trace.graph().operands(id)) {
      if (!(trace.roles[operand] & wanted)) continue;
      if (first == no_node) sources[id] = sources[operand];
      for (const NodeId input : {sources[operand].first, sources[operand].second})
        if (differ(first, input)) second = input;
    }
  }
  return sources;
}

}  // namespace

Survey survey(const Model& model, Inputs inputs) {
  const Trace trace(model, std::move(inputs), 0);
  const std::vector<Sources> sources = find_sources(trace);
  std::set<Index> observed, by_hand;
  std::vector<NodeId> variables;
  for (std::size_t k = 0; k < trace.weights.size(); ++k) {
    const Site& site = trace.tracer.sites[k];
    if (trace.weights[k] == 0) continue;
    for (const NodeId variable : trace.variable(site)) {
      variables.push_back(variable);
      const Roles roles = trace.roles[variable];
      if (roles != role::scalar && !(roles & role::observed)) continue;
      bool is_offset = false;
      const NodeId subject =
          trace.subject(variable, role::observed | (roles == role::scalar ? roles : 0), &is_offset);
      if (subject == no_node && (roles & role::random)) continue;
      // In dnorm(a + x, y), the prediction may have been put first.
      const NodeRange arguments = trace.arguments(site);
      const bool is_swapped =
          is_offset && arguments.first != arguments.last && trace.roles[*arguments.first] == role::observed;
      if (subject == no_node || is_swapped) {
        trace.refuse("$ is in the first argument of @, but may be a covariate there", sources[variable].first,
                     &site);
      }
      const auto [first, second] = sources[is_offset ? variable : subject];
      if (first != second) {
        trace.refuse("the first argument of @ holds both $ and " + trace.inputs.label(second) +
                         ", and either may be the observation",
                     first, &site);
      }
      observed.insert(trace.inputs.arrays[first]);
    }
  }
  std::vector<NodeId> terms;
  for (const Trace::Term& term : trace.terms) terms.push_back(term.node);
  // What is in a first argument may also be in its Jacobian, which is checked with each draw.
  const std::vector<bool> is_in_term = trace.ancestors(terms), is_in_variable = trace.ancestors(variables);
  for (NodeId id = 0; id < trace.input_count(); ++id) {
    const Index array = trace.inputs.arrays[id];
    if (is_in_term[id] && !is_in_variable[id] && trace.roles[id] == role::observed && !observed.count(array))
      by_hand.insert(array);
  }
  return {{observed.begin(), observed.end()}, {by_hand.begin(), by_hand.end()}};
}

Draw draw(const Model& model, Inputs inputs, std::uint64_t seed) {
  Trace trace(model, std::move(inputs), seed);
  Draw result;
  std::unordered_map<const Site*, Numbers> vectors;
  const Solver solver(trace, [&](const Equation& equation) {
    const Site& site = *equation.site;
    result.is_stale |= site.is_stale;
    Numbers single;
    Numbers& drawn = site.size == 1 ? single : vectors[&site];
    if (drawn.empty()) {
      Numbers arguments;
      for (const NodeId id : trace.arguments(site)) arguments.push_back(trace.values[id]);
      stats::Generator generator = trace.tracer.generator_for(site.number);
      drawn = site.draw(arguments, generator);
      drawn.resize(site.size, NAN);
    }
    double value = drawn[equation.element];
    if (!std::isfinite(value))
      trace.refuse("the arguments of @ describe no distribution for $ here", equation.input, &site);
    for (const Step& step : equation.path) value = undo(trace, step, value);
    if (!std::isfinite(value))
      trace.refuse("@ has drawn a first argument that no value of $ gives", equation.input, &site);
    return value;
  });
  check_remainder(trace, solver);
  result.values.assign(trace.values.begin(), trace.values.begin() + trace.input_count());
  result.is_drawn = solver.is_drawn;
  return result;
}

std::vector<Observation> list_observations(const Model& model, Inputs inputs,
                                           const std::vector<Index>& ranks) {
  Trace trace(model, std::move(inputs), 0);
  if (ranks.size() != trace.input_count()) fail(ErrorKind::value, "each input needs a rank");
  const Solver solver(trace, [&](const Equation& equation) { return trace.values[equation.input]; });
  check_remainder(trace, solver);

  const auto later = [&](Index a, Index b) { return a < 0 || (b >= 0 && ranks[b] > ranks[a]) ? b : a; };
  std::vector<Index> latest(trace.graph().size(), -1);
  for (NodeId id = 0; id < latest.size(); ++id) {
    if (id < trace.input_count() && solver.is_drawn[id]) latest[id] = id;
    for (const NodeId operand : trace.graph().operands(id)) latest[id] = later(latest[id], latest[operand]);
  }

  std::vector<Observation> observations;
  Index needs = -1;
  for (const auto& [site, element, input, path] : solver.equations) {
    // An element of a vector is predicted from those before it.
    needs = element == 0 ? -1 : later(needs, observations.back().input);
    if (element == 0)
      for (const NodeId argument : trace.arguments(*site)) needs = later(needs, latest[argument]);
    const NodeId variable = trace.variable(*site).first[element];
    NodeId z = variable;
    double outer = 1, inner = 1;
    for (const Step& step : path) {
      const bool is_outer = z == step.node && is_affine(trace, step);
      const Op op = trace.graph()[step.node].op;
      if ((trace.roles[step.node] & role::held) && !(is_outer && (op == Op::add || op == Op::subtract))) {
        for (const NodeId other : trace.graph().operands(step.node)) {
          if ((trace.roles[other] & role::held) && (!is_outer || other != step.operand))
            trace.refuse("the random effects do more than shift $ in the first argument of @", input, site);
        }
      }
      (is_outer ? outer : inner) *= slope(trace, step);
      if (is_outer) z = step.operand;
      for (const NodeId other : trace.graph().operands(step.node))
        if (other != step.operand && !is_odds(trace, step.node)) needs = later(needs, latest[other]);
    }
    // Counts go in whole steps. Where the observation does not, they keep their own scale.
    const bool is_whole = std::abs(outer) == 1 && trace.values[z] == std::round(trace.values[z]);
    if (site->is_discrete && !is_whole) {
      inner *= outer;
      outer = 1;
      z = variable;
    }
    const double sign = inner < 0 ? -1 : 1;
    observations.push_back({input, site->number + element, site->name, site->is_discrete,
                            sign * trace.values[z], sign * outer,
                            trace.values[variable] - outer * trace.values[z], needs});
  }
  return observations;
}

}  // namespace tmbpy::simulation
