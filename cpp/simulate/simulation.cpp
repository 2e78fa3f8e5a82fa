#include "simulate/simulation.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "simulate/remainder.hpp"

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

// A single number counts as an observation where it stands first, as in (y - mean) / sd.
NodeId leading_number(const Trace& trace, NodeId id) {
  while (trace.roles[id] != role::scalar &&
         (trace.graph()[id].op == Op::subtract || trace.graph()[id].op == Op::divide))
    id = trace.graph()[id].operands[0];
  return trace.roles[id] == role::scalar ? id : no_node;
}

// Gives first arguments from their densities, and NaN where the arguments describe no distribution.
class Sampler {
 public:
  explicit Sampler(const Trace& trace) : trace_(trace) {}

  double operator()(const Equation& equation) {
    const Site& site = *equation.site;
    Numbers single;
    Numbers& drawn = site.size == 1 ? single : vectors_[&site];
    if (drawn.empty()) {
      Numbers arguments;
      for (const NodeId id : trace_.arguments(site)) arguments.push_back(trace_.values[id]);
      stats::Generator generator = trace_.tracer.generator_for(site.number);
      drawn = site.draw(arguments, generator);
      drawn.resize(site.size, NAN);
    }
    return drawn[equation.element];
  }

 private:
  const Trace& trace_;
  std::unordered_map<const Site*, Numbers> vectors_;
};

// The variable that gives this first argument. Rounding can put it on the edge of its support, as with the
// inverse logit of 40, and it is then moved inside, towards the value that it had.
double solve_for(Trace& trace, const Equation& equation, double argument) {
  double value = argument;
  for (const Step& step : equation.path) value = undo(trace, step, value);
  if (equation.path.empty() || equation.site->is_discrete || !std::isfinite(value)) return value;
  using Limits = std::numeric_limits<double>;
  constexpr int most_moves = 8;  // each is twice the last, so together they span 100 roundings
  const double inside = trace.inputs.values[equation.input];
  for (double gap = std::max(Limits::min(), Limits::epsilon() / 2 * std::abs(value)), tries = most_moves;
       tries > 0; --tries, gap *= 2) {
    trace.values[equation.input] = value;
    for (auto step = equation.path.rbegin(); step != equation.path.rend(); ++step) {
      if (is_odds(trace, step->node)) trace.evaluate(trace.graph()[step->node].operands[1]);
      trace.evaluate(step->node);
    }
    const double found = trace.values[equation.path.front().node];
    if (std::isfinite(found) && (found == argument || (found != 0 && found != 1))) break;
    value += std::copysign(gap, inside - value);
  }
  return value;
}

// The data show a mask or a branch from one side only. Draws show whether their densities reach the other.
void check_support(Trace& trace, std::size_t observations) {
  constexpr std::size_t least_draws = 1000;  // so that a side with a chance of 1% is all but sure to show
  const auto is_observed = [&](const Trace::Condition& each) {
    return trace.roles[each.node] & role::observed;
  };
  if (std::none_of(trace.conditions.begin(), trace.conditions.end(), is_observed)) return;
  for (std::size_t drawn = 0; drawn < least_draws; drawn += observations + 1) {
    Sampler sampler(trace);
    trace.tracer.seed = drawn + 1;
    const Solver solver(trace, [&](const Equation& equation) {
      const double value = solve_for(trace, equation, sampler(equation));
      return std::isfinite(value) ? value : trace.inputs.values[equation.input];
    });
    trace.tracer.seed = 0;
    try {
      check_course(trace);
    } catch (const Error&) {
      if (!trace.is_rejected()) throw;
      return;  // the model merely checks its input
    }
  }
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
    for (NodeId variable : trace.variable(site)) {
      variables.push_back(variable);
      if (trace.roles[variable] == (role::scalar | role::fixed) && leading_number(trace, variable) != no_node)
        variable = leading_number(trace, variable);
      const Roles roles = trace.roles[variable];
      if (roles != role::scalar && !(roles & role::observed)) continue;
      bool is_offset = false;
      const NodeId subject =
          trace.subject(variable, roles == role::scalar ? role::scalar : role::observed, &is_offset);
      if (subject == no_node && (roles & role::random)) continue;
      // In dnorm(a + x, y), the prediction may have been put first.
      const NodeRange arguments = trace.arguments(site);
      const bool is_swapped =
          is_offset && arguments.first != arguments.last && trace.roles[*arguments.first] == role::observed;
      if (subject == no_node || is_swapped) {
        refuse(trace.label(sources[variable].first) + " is in the first argument of " + site.name() +
                   ", but may be a covariate there",
               site.place);
      }
      const auto [first, second] = sources[is_offset ? variable : subject];
      if (first != second) {
        refuse("the first argument of " + site.name() + " holds both " + trace.label(first) + " and " +
                   trace.label(second) + ", and either may be the observation",
               site.place);
      }
      observed.insert(trace.inputs.arrays[first]);
    }
  }
  std::vector<NodeId> terms;
  for (const Trace::Term& term : trace.terms)
    if (trace.roles[term.node] & role::parameter) terms.push_back(term.node);
  // What is in a first argument may also be in its Jacobian, which is checked with each draw.
  const std::vector<bool> is_in_term = trace.ancestors(terms), is_in_variable = trace.ancestors(variables);
  for (NodeId id = 0; id < trace.input_count(); ++id) {
    const Index array = trace.inputs.arrays[id];
    if (is_in_term[id] && !is_in_variable[id] && trace.roles[id] == role::observed && !observed.count(array))
      by_hand.insert(array);
  }
  Survey found{{observed.begin(), observed.end()}, {by_hand.begin(), by_hand.end()}, {}};
  if (by_hand.empty()) return found;
  const std::vector<bool> holds = trace.descendants(
      [&](NodeId id) { return id < trace.input_count() && by_hand.count(trace.inputs.arrays[id]); });
  found.term = trace.locate(*std::find_if(terms.begin(), terms.end(), [&](NodeId id) { return holds[id]; }));
  return found;
}

Draw draw(const Model& model, Inputs inputs, std::uint64_t seed, const std::optional<Numbers>& mapped) {
  Trace trace(model, std::move(inputs), seed);
  if (mapped) check_constants(trace, *mapped);
  Draw result;
  Sampler sampler(trace);
  const Solver solver(trace, [&](const Equation& equation) {
    const Site& site = *equation.site;
    result.is_stale |= site.is_stale;
    double value = sampler(equation);
    if (!std::isfinite(value))
      refuse("the arguments of " + site.name() + " describe no distribution for " +
                 trace.label(equation.input) + " here",
             site.place);
    value = solve_for(trace, equation, value);
    if (!std::isfinite(value))
      refuse(site.name() + " has drawn a first argument that no value of " + trace.label(equation.input) +
                 " gives",
             site.place);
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
            refuse("the random effects do more than shift " + trace.label(input) +
                       " in the first argument of " + site->name(),
                   site->place);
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
    observations.push_back({input, site->number + element, site->name(), site->is_discrete,
                            sign * trace.values[z], sign * outer,
                            trace.values[variable] - outer * trace.values[z], needs});
  }
  check_support(trace, observations.size());
  return observations;
}

}  // namespace tmbpy::simulation
