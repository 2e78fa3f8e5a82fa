// If the densities are the whole of the model, what is left of the objective cancels the log Jacobians of
// their first arguments, so the sum of the two has no slope in any parameter or observation.
#include "simulate/remainder.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "ir/primitives.hpp"

namespace tmbpy::simulation {
namespace {

constexpr int no_polynomial = 100;  // as a degree: higher than that of any penalty, and it fits a byte
// A sum of slopes is rounding when it is this share of their sizes.
constexpr double cancelled = 1e-9;

std::string by_hand(const Trace& trace, NodeId input) {
  return trace.label(input) + " has a term in the objective that is not one of tmbpy's densities";
}

// A penalty is a polynomial, which the constant of a truncated or censored density never is.
bool is_penalty(int degree) { return degree >= 2 && degree < no_polynomial; }

// The degree of each node as a polynomial in the inputs of one role. An absolute value counts as a square.
std::vector<std::uint8_t> degrees(const Trace& trace, Roles subject) {
  std::vector<std::uint8_t> degree(trace.graph().size());
  for (NodeId id = 0; id < degree.size(); ++id) {
    if (!(trace.roles[id] & subject)) continue;
    const Node& node = trace.graph()[id];
    const int a = node.arity > 0 ? degree[node.operands[0]] : 0,
              b = node.arity > 1 ? degree[node.operands[1]] : 0;
    int found = no_polynomial;
    if (node.op == Op::input) found = 1;
    if (node.op == Op::add || node.op == Op::subtract || node.op == Op::negate) found = std::max(a, b);
    if (node.op == Op::multiply || (node.op == Op::divide && b == 0)) found = a + b;
    if (trace.calls(id, primitive::abs)) found = 2 * a;
    degree[id] = static_cast<std::uint8_t>(std::min(found, no_polynomial));
  }
  return degree;
}

// A gradient by one reverse sweep, beside the size that it would have if nothing cancelled.
class Slopes {
 public:
  explicit Slopes(const Trace& trace) : trace_(trace), net_(trace.graph().size()), gross_(net_) {}

  void add(NodeId id, double part) {
    net_[id] += part;
    gross_[id] += std::abs(part);
  }

  // Of log |slope| of a step.
  void add_jacobian(const Step& step) {
    if (is_odds(trace_, step.node)) return add(step.operand, 2 / (1 - trace_.values[step.operand]));
    const Node& node = trace_.graph()[step.node];
    for (int k = 0; k < node.arity; ++k) {
      if (const double change = trace_.partial(step.node, position(trace_, step), k); change != 0)
        add(node.operands[k], change / slope(trace_, step));
    }
  }

  void sweep() {
    for (NodeId id = trace_.graph().size(); id-- > trace_.input_count();) {
      if (gross_[id] == 0 || !trace_.roles[id]) continue;
      const NodeRange operands = trace_.graph().operands(id);
      for (int k = 0; k < operands.size(); ++k) {
        const double partial = trace_.partial(id, k);
        net_[operands.first[k]] += strong_multiply(net_[id], partial);
        gross_[operands.first[k]] += strong_multiply(gross_[id], std::abs(partial));
      }
    }
  }

  bool cancels(NodeId input) const { return std::abs(net_[input]) <= cancelled * gross_[input]; }

 private:
  const Trace& trace_;
  Numbers net_, gross_;
};

// A prior on a function of one fixed effect may come with its Jacobian, as in dexp(exp(b), log=True) + b.
void add_prior_jacobians(const Trace& trace, Slopes& slopes) {
  const auto varies = [&](NodeId id) { return trace.roles[id] != 0; };
  for (const Site& site : trace.tracer.sites) {
    for (NodeId id : trace.variable(site)) {
      while (trace.roles[id] == role::fixed && id >= trace.input_count()) {
        const NodeRange operands = trace.graph().operands(id);
        const Step step{id, *std::find_if(operands.begin(), operands.end(), varies)};
        if (std::count_if(operands.begin(), operands.end(), varies) > 1 || !can_undo(trace, step, false))
          break;
        slopes.add_jacobian(step);
        id = step.operand;
      }
    }
  }
}

// Adds the log Jacobians of the steps from first arguments down to their variables, or of some of them.
void add_jacobians(const Trace& trace, const Solver& solver, Slopes& slopes, Roles wanted) {
  for (const Equation& equation : solver.equations) {
    if (equation.site->is_discrete) continue;
    for (const Step& step : equation.path) {
      if (trace.roles[step.node] & wanted) slopes.add_jacobian(step);
    }
  }
}

// Points to a term that holds the input. One that may be a Jacobian comes last.
[[noreturn]] void refuse_term(const Trace& trace, std::vector<NodeId> terms, NodeId input, const char* more) {
  const std::vector<bool> holds = trace.descendants([&](NodeId id) { return id == input; });
  std::stable_partition(terms.begin(), terms.end(), [&](NodeId id) {
    return !trace.calls(id, primitive::log) || trace.graph()[id].operands[0] != input;
  });
  const auto term = std::find_if(terms.begin(), terms.end(), [&](NodeId id) { return holds[id]; });
  refuse(by_hand(trace, input) + more, term == terms.end() ? Place{} : trace.locate(*term));
}

// Any other factor in an observation would skew or cut its density. The Jacobian may be whole, or leave out
// what is free of parameters, or be left out itself.
void check_factors(const Trace& trace, const Solver& solver, const std::vector<NodeId>& terms, Slopes alone,
                   const Slopes& whole) {
  if (!(trace.roles_of({terms.data(), terms.data() + terms.size()}) & role::observed)) return;
  Slopes partial = alone;
  add_jacobians(trace, solver, partial, role::parameter);
  alone.sweep();
  partial.sweep();
  for (NodeId id = 0; id < trace.input_count(); ++id) {
    if (trace.roles[id] != role::observed || !solver.is_drawn[id]) continue;
    if (!alone.cancels(id) && !partial.cancels(id) && !whole.cancels(id))
      refuse_term(trace, terms, id, ", nor the Jacobian of one. If it is a mere constant, leave it out");
  }
}

void check_steering(const Trace& trace, const Solver& solver) {
  std::vector<NodeId> steering;
  for (const Trace::Condition& each : trace.conditions)
    if ((trace.roles[each.node] & role::drawn) && each.term == no_node) steering.push_back(each.node);
  const std::vector<bool> steers = trace.ancestors(steering);
  for (NodeId id = 0; id < trace.input_count(); ++id) {
    if (steers[id] && (trace.roles[id] & role::observed) && !solver.is_drawn[id])
      refuse("the model branches on " + trace.label(id) +
             ", and gives it no density (only NaN marks a missing value)");
  }
}

}  // namespace

void check_course(const Trace& trace) {
  for (const auto& [node, value, is_mask, term] : trace.conditions) {
    if (!(trace.roles[node] & role::drawn)) continue;
    if ((is_mask ? trace.values[node] != 0 : trace.values[node]) == value) continue;
    const NodeId input = trace.find_input(node, role::drawn);
    if (term != no_node) refuse(by_hand(trace, input) + ", and that jumps with it", trace.locate(term));
    refuse("the model branches on " + trace.label(input) +
               " or indexes by it, and would go another way with a value drawn from its density",
           trace.locate(node));
  }
}

void check_constants(const Trace& trace, const Numbers& mapped) {
  const Graph& graph = trace.graph();
  const std::string advice =
      ", which no draw can change. Pass observations as data. In a prior, the parameter comes first.";
  const auto is_undrawn = [&](NodeId id) {
    return trace.roles[id] && !(trace.roles[id] & ~(role::fixed | role::held));
  };
  const std::set<double> parameters(mapped.begin(), mapped.end());
  std::vector<NodeId> priors;
  for (std::size_t k = 0; k < trace.weights.size(); ++k) {
    const Site& site = trace.tracer.sites[k];
    if (trace.weights[k] == 0) continue;
    const NodeRange variable = trace.variable(site);
    std::copy_if(variable.begin(), variable.end(), std::back_inserter(priors), is_undrawn);
    if (trace.roles_of(variable) || !(trace.roles_of(trace.arguments(site)) & role::parameter)) continue;
    for (const NodeId id : variable) {
      // dnorm(0, x, sd) is a way to write a penalty on x.
      if (!parameters.count(trace.values[id]) && (site.is_discrete || trace.values[id] != 0))
        refuse("the first argument of " + site.name() + " is a constant" + advice, site.place);
    }
  }

  // In dnorm(constants - mean) they are within the first argument. A prior has one centre for each parameter.
  const auto degree = degrees(trace, role::fixed);
  for (const Trace::Term& term : trace.terms)
    if (trace.roles[term.node] == role::fixed && is_penalty(degree[term.node])) priors.push_back(term.node);
  if (priors.empty()) return;
  const std::vector<bool> is_in_prior = trace.ancestors(priors);
  const auto count = static_cast<std::size_t>(
      std::count(is_in_prior.begin(), is_in_prior.begin() + trace.input_count(), true));
  std::set<NodeId> centres;
  for (NodeId id = trace.input_count(); id < graph.size() && priors.size() > count; ++id) {
    if (!is_in_prior[id] || (graph[id].op != Op::add && graph[id].op != Op::subtract)) continue;
    for (const NodeId operand : graph.operands(id))
      if (graph.is_constant(operand)) centres.insert(operand);
    if (centres.size() > count)
      refuse(trace.label(trace.find_input(id, role::parameter)) +
                 " is set against constants that seem to be observations" + advice,
             trace.locate(id));
  }
}

void check_remainder(const Trace& trace, const Solver& solver) {
  check_course(trace);
  check_steering(trace, solver);
  const auto has_path = [](const Equation& equation) { return !equation.path.empty(); };
  if (trace.terms.empty() && std::none_of(solver.equations.begin(), solver.equations.end(), has_path)) return;

  const auto in_fixed = degrees(trace, role::fixed), in_held = degrees(trace, role::held),
             in_random = degrees(trace, role::random);
  Slopes slopes(trace);
  std::vector<NodeId> of_given, of_held, others;
  for (const auto& [node, weight] : trace.terms) {
    const Roles roles = trace.roles[node];
    if (roles & role::given) {
      of_given.push_back(node);
    } else if (!(roles & role::observed) && is_penalty(in_random[node])) {
      refuse(by_hand(trace, trace.find_input(node, role::random)), trace.locate(node));
    } else if (!(roles & role::drawn) && is_penalty(in_held[node])) {
      of_held.push_back(node);
    } else if (roles != role::fixed || !is_penalty(in_fixed[node])) {
      others.push_back(node);
      slopes.add(node, weight);
    }
  }
  std::set<Index> drawn_arrays;
  for (const Equation& equation : solver.equations) drawn_arrays.insert(trace.inputs.arrays[equation.input]);
  const Slopes alone = slopes;
  add_jacobians(trace, solver, slopes, role::drawn);
  Slopes with_priors = slopes;
  add_prior_jacobians(trace, with_priors);
  slopes.sweep();
  with_priors.sweep();

  // The likelihood of what is given or held also has terms in its parameters alone.
  std::vector<NodeId> of_sites;
  for (const Site& site : trace.tracer.sites) {
    of_sites.insert(of_sites.end(), trace.variable(site).first, trace.arguments(site).last);
    const Roles roles = trace.roles_of(trace.variable(site));
    if (!(roles & (role::given | role::held)) || (roles & role::drawn)) continue;
    std::vector<NodeId>& nodes = roles & role::given ? of_given : of_held;
    nodes.insert(nodes.end(), trace.variable(site).first, trace.arguments(site).last);
  }
  const auto is_given = [&](const Trace::Condition& each) { return trace.roles[each.node] & role::given; };
  const bool given_steers = std::any_of(trace.conditions.begin(), trace.conditions.end(), is_given);
  const std::vector<bool> serves_given = trace.ancestors(of_given), serves_held = trace.ancestors(of_held),
                          is_in_others = trace.ancestors(others), is_in_site = trace.ancestors(of_sites);
  for (const Roles wanted : {Roles{role::random}, role::parameter}) {
    for (NodeId id = 0; id < trace.input_count(); ++id) {
      if (!(trace.roles[id] & wanted)) continue;
      // The slopes of a parameter that is in no density cancel only because it is at its estimate.
      if ((slopes.cancels(id) || with_priors.cancels(id)) && (is_in_site[id] || !is_in_others[id])) continue;
      const bool is_random = trace.roles[id] & role::random;
      if (is_random && !drawn_arrays.count(trace.inputs.arrays[id])) refuse_term(trace, others, id, "");
      if (given_steers || serves_given[id] || (serves_held[id] && trace.roles[id] == role::fixed)) continue;
      const std::vector<bool> holds = trace.descendants([&](NodeId each) { return each == id; });
      const auto is_observed = [&](NodeId term) {
        return holds[term] && (trace.roles[term] & role::observed);
      };
      if (!is_in_others[id])
        refuse("a density's first argument is transformed, and the objective lacks the Jacobian in " +
               trace.label(id));
      if (const auto term = std::find_if(others.begin(), others.end(), is_observed); term != others.end())
        refuse(by_hand(trace, trace.find_input(*term, role::observed)), trace.locate(*term));
      refuse_term(trace, others, id,
                  ", and may change a distribution, as truncation, censoring and hurdles at zero do");
    }
  }
  check_factors(trace, solver, others, alone, slopes);
}

}  // namespace tmbpy::simulation
