// Whether the densities are the whole of the model. If they are, what is left of the objective cancels the
// log Jacobians of their first arguments, so the sum of the two has no slope in any parameter.
#include <algorithm>
#include <cmath>
#include <set>

#include "graph/primitives.hpp"
#include "simulation/solver.hpp"

namespace tmbpy::simulation {
namespace {

constexpr int no_polynomial = 100;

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

  void add(NodeId id, double slope) {
    net_[id] += slope;
    gross_[id] += std::abs(slope);
  }

  void sweep() {
    for (NodeId id = trace_.graph().size(); id-- > trace_.input_count();) {
      if (gross_[id] == 0 || !(trace_.roles[id] & role::parameter)) continue;
      const NodeRange operands = trace_.graph().operands(id);
      for (Index k = 0; operands.first + k != operands.last; ++k) {
        const double partial = local_slope(id, k);
        net_[operands.first[k]] += strong_multiply(net_[id], partial);
        gross_[operands.first[k]] += strong_multiply(gross_[id], std::abs(partial));
      }
    }
  }

  bool cancels(NodeId input) const { return std::abs(net_[input]) <= 1e-9 * gross_[input]; }

 private:
  double local_slope(NodeId id, Index k) const {
    const Node& node = trace_.graph()[id];
    if (node.op == Op::matrix || node.op == Op::result) return NAN;
    double x[max_arity] = {};
    for (int j = 0; j < node.arity; ++j) x[j] = trace_.values[node.operands[j]];
    if (node.op == Op::call) return partials_at(trace_.graph().function(node), x, 1, ~0u)[1 + k];
    if (node.op == Op::divide) return k == 0 ? 1 / x[1] : -trace_.values[id] / x[1];
    if (node.op == Op::add || node.op == Op::subtract) return node.op == Op::add || k == 0 ? 1 : -1;
    return node.op == Op::negate ? -1 : x[1 - k];
  }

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
        differentiate_log_slope(trace, step, [&](NodeId node, double slope) { slopes.add(node, slope); });
        id = step.operand;
      }
    }
  }
}

void check_conditions(const Trace& trace, const Solver& solver) {
  std::vector<NodeId> steering;
  for (const auto& [node, value, is_mask] : trace.conditions) {
    if (!(trace.roles[node] & role::drawn)) continue;
    steering.push_back(node);
    if ((is_mask ? trace.values[node] != 0 : trace.values[node]) != value) {
      trace.refuse("the model branches on $ or indexes by it, and would go another way with the value drawn",
                   trace.find_input(node, role::drawn));
    }
  }
  const std::vector<bool> steers = trace.ancestors(steering);
  for (NodeId id = 0; id < trace.input_count(); ++id) {
    if (steers[id] && (trace.roles[id] & role::observed) && !solver.is_drawn[id])
      trace.refuse("the model branches on $, and gives it no density (only NaN marks a missing value)", id);
  }
}

}  // namespace

void check_remainder(const Trace& trace, const Solver& solver) {
  check_conditions(trace, solver);
  const auto has_path = [](const Equation& equation) { return !equation.path.empty(); };
  if (trace.terms.empty() && std::none_of(solver.equations.begin(), solver.equations.end(), has_path)) return;

  // A penalty is a polynomial, which the constant of a truncated or censored density never is.
  const auto in_fixed = degrees(trace, role::fixed), in_held = degrees(trace, role::held),
             in_random = degrees(trace, role::random);
  const auto is_penalty = [](int degree) { return degree >= 2 && degree < no_polynomial; };
  const std::string by_hand = "$ has a term in the objective that is not one of tmbpy's densities";
  Slopes slopes(trace);
  std::vector<NodeId> of_given, of_held, others;
  for (const auto& [node, weight] : trace.terms) {
    const Roles roles = trace.roles[node];
    if (roles & role::given) {
      of_given.push_back(node);
    } else if (!(roles & role::observed) && is_penalty(in_random[node])) {
      trace.refuse(by_hand, trace.find_input(node, role::random));
    } else if (!(roles & role::drawn) && is_penalty(in_held[node])) {
      of_held.push_back(node);
    } else if (roles != role::fixed || !is_penalty(in_fixed[node])) {
      others.push_back(node);
      slopes.add(node, weight);
    }
  }
  std::set<Index> drawn_arrays;
  for (const Equation& equation : solver.equations) {
    drawn_arrays.insert(trace.inputs.arrays[equation.input]);
    if (equation.site->is_discrete) continue;
    for (const Step& step : equation.path)
      differentiate_log_slope(trace, step, [&](NodeId id, double slope) { slopes.add(id, slope); });
  }
  Slopes with_priors = slopes;
  add_prior_jacobians(trace, with_priors);
  slopes.sweep();
  with_priors.sweep();

  // The likelihood of what is given or held also has terms in its parameters alone.
  for (const Site& site : trace.tracer.sites) {
    const Roles roles = trace.roles_of(trace.variable(site));
    if (!(roles & (role::given | role::held)) || (roles & role::drawn)) continue;
    std::vector<NodeId>& nodes = roles & role::given ? of_given : of_held;
    nodes.insert(nodes.end(), trace.variable(site).first, trace.arguments(site).last);
  }
  const auto is_given = [&](const Trace::Condition& each) { return trace.roles[each.node] & role::given; };
  const bool given_steers = std::any_of(trace.conditions.begin(), trace.conditions.end(), is_given);
  const std::vector<bool> serves_given = trace.ancestors(of_given), serves_held = trace.ancestors(of_held),
                          is_in_others = trace.ancestors(others);
  for (const Roles wanted : {role::random, role::parameter}) {
    for (NodeId id = 0; id < trace.input_count(); ++id) {
      if (!(trace.roles[id] & wanted) || slopes.cancels(id) || with_priors.cancels(id)) continue;
      const bool is_random = trace.roles[id] & role::random;
      if (is_random && !drawn_arrays.count(trace.inputs.arrays[id])) trace.refuse(by_hand, id);
      if (given_steers || serves_given[id] || (serves_held[id] && trace.roles[id] == role::fixed)) continue;
      const auto is_observed = [&](NodeId term) { return trace.roles[term] & role::observed; };
      if (!is_in_others[id])
        trace.refuse("a density's first argument is transformed, and the objective lacks the Jacobian in $",
                     id);
      if (const auto term = std::find_if(others.begin(), others.end(), is_observed); term != others.end())
        trace.refuse(by_hand, trace.find_input(*term, role::observed));
      trace.refuse(by_hand + ", and may change a distribution, as truncation and censoring do", id);
    }
  }
}

}  // namespace tmbpy::simulation
