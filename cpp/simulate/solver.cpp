#include "simulate/solver.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <sstream>

namespace tmbpy::simulation {

// A weight is a product of the model's factors, so that of a whole density may be this far from 1.
constexpr double weight_rounding = 1e-12;

Solver::Solver(Trace& trace, Choose choose)
    : is_drawn(trace.input_count()),
      trace_(trace),
      choose_(std::move(choose)),
      known_arguments_(trace.tracer.sites.size()) {
  list_equations();
  link_nodes();

  // What is in no first argument has no density, and stays as it is.
  std::vector<NodeId> variables;
  for (const Equation& equation : equations) variables.push_back(first_argument(equation));
  const std::vector<bool> has_density = trace.ancestors(variables);
  for (NodeId id = 0; id < trace.input_count(); ++id)
    if (missing_[id] && !has_density[id]) settle(id);

  woken_.resize(equations.size());
  std::iota(woken_.begin(), woken_.end(), 0);
  while (solved_ < equations.size()) {
    if (woken_.empty() && !start_a_series()) explain_stall();
    for (; !woken_.empty(); woken_.pop_front()) attempt(woken_.front());
  }

  // Differences leave few values to start from. Sums leave more, and are no density of their parts.
  std::map<Index, Index> surplus;
  for (const Equation& equation : equations) ++surplus[trace.inputs.arrays[equation.input]];
  for (const NodeId start : series_starts_) {
    if (--surplus[trace.inputs.arrays[start]] <= 0)
      refuse(trace.label(start) + " has a density only in combination with other elements");
  }
}

void Solver::list_equations() {
  for (std::size_t k = 0; k < trace_.tracer.sites.size(); ++k) {
    const Site& site = trace_.tracer.sites[k];
    const NodeRange variable = trace_.variable(site), arguments = trace_.arguments(site);
    const double weight = -trace_.weights[k];
    if (weight == 0) continue;
    const Roles roles = trace_.roles_of(variable);
    const auto is_given = [&](NodeId id) { return trace_.subject(id, role::given_data) != no_node; };
    if (!(roles & role::observed) && std::any_of(variable.begin(), variable.end(), is_given)) continue;

    const auto is_unknown = [&](NodeId id) { return trace_.roles[id] & role::drawn; };
    const NodeRange holder = roles & role::drawn ? variable : arguments;
    const NodeId* found = std::find_if(holder.begin(), holder.end(), is_unknown);
    if (found == holder.end() || (!(roles & role::drawn) && (roles & role::given))) continue;
    const auto label = [&] {
      return trace_.label(
          trace_.find_input(*found, roles & role::observed ? Roles{role::observed} : role::drawn));
    };
    if (!(roles & role::drawn))
      refuse(label() + " is an argument of " + site.name() + ", whose first argument is held as it is",
             site.place);
    if (!std::all_of(variable.begin(), variable.end(), is_unknown))
      refuse(label() + " shares a vector of " + site.name() + " with elements that are fixed", site.place);
    if (std::abs(weight - 1) > weight_rounding) {
      std::ostringstream message;
      message << "the density of " << label() << " has the weight " << weight << " in the log-likelihood";
      refuse(message.str(), site.place);
    }
    for (Index element = 0; element < site.size; ++element) equations.push_back({&site, element});
  }
}

// Evaluates what is needed and known already, and notes who waits for the rest.
void Solver::link_nodes() {
  const Graph& graph = trace_.graph();
  std::vector<NodeId> wanted;
  for (const Equation& equation : equations) {
    if (equation.element > 0) continue;
    wanted.insert(wanted.end(), trace_.variable(*equation.site).first, trace_.arguments(*equation.site).last);
  }
  for (const Trace::Term& term : trace_.terms) wanted.push_back(term.node);
  for (const Trace::Condition& condition : trace_.conditions) wanted.push_back(condition.node);
  const std::vector<bool> is_needed = trace_.ancestors(wanted);

  missing_.resize(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!is_needed[id]) continue;
    missing_[id] = id < trace_.input_count() && (trace_.roles[id] & role::drawn);
    for (const NodeId operand : graph.operands(id)) missing_[id] += missing_[operand] > 0;
    if (!missing_[id]) trace_.evaluate(id);
  }
  users_ = sparse::collect<NodeId>(graph.size(), [&](auto add) {
    for (NodeId id = 0; id < graph.size(); ++id)
      for (const NodeId operand : graph.operands(id))
        if (missing_[id] && missing_[operand]) add(operand, id);
  });
}

void Solver::settle(NodeId input) {
  missing_[input] = 0;
  for (std::vector<NodeId> known{input}; !known.empty();) {
    const NodeId id = known.back();
    known.pop_back();
    trace_.evaluate(id);
    const auto [first, last] = waiting_.equal_range(id);
    const std::size_t earlier = woken_.size();
    for (auto each = first; each != last; ++each) woken_.push_back(each->second);
    std::sort(woken_.begin() + static_cast<Index>(earlier), woken_.end());
    waiting_.erase(first, last);
    for (const NodeId user : users_[id])
      if (--missing_[user] == 0) known.push_back(user);
  }
}

void Solver::attempt(std::size_t number) {
  Equation& equation = equations[number];
  if (equation.input != no_node) return;
  const Site* site = equation.site;
  NodeId id = first_argument(equation);
  if (!missing_[id]) {
    const Roles wanted = trace_.roles[id] & role::observed ? role::observed : role::random;
    refuse(trace_.label(trace_.find_input(id, wanted)) +
               " is in the first argument of another density as well as this " + site->name(),
           site->place);
  }
  if (const NodeId argument = missing_argument(*site); argument != no_node) {
    waiting_.emplace(argument, number);
    return;
  }
  Path path;
  while (id >= trace_.input_count()) {
    const NodeRange operands = trace_.graph().operands(id);
    if (missing_[id] > 1 && !is_odds(trace_, id)) {
      for (const NodeId operand : operands)
        if (missing_[operand]) waiting_.emplace(operand, number);
      return;
    }
    path.push_back(
        {id, *std::find_if(operands.begin(), operands.end(), [&](NodeId x) { return missing_[x]; })});
    id = path.back().operand;
  }
  for (const Step& step : path) {
    if (!can_undo(trace_, step, site->is_discrete))
      refuse("the first argument of " + site->name() + " is a function of " + trace_.label(id) +
                 " that has no known inverse",
             site->place);
  }
  equation.input = id;
  equation.path = std::move(path);
  trace_.values[id] = choose_(equation);
  is_drawn[id] = true;
  ++solved_;
  settle(id);
}

// A series with densities for its differences alone goes on from its first values, which stay as they are.
bool Solver::start_a_series() {
  for (std::size_t tried = 0; tried < equations.size(); ++tried, ++stalled_) {
    const Equation& equation = equations[stalled_ % equations.size()];
    if (equation.input != no_node || missing_argument(*equation.site) != no_node) continue;
    const std::vector<NodeId> inputs = unknowns(first_argument(equation));
    if (inputs.size() < 2 || trace_.inputs.arrays[inputs.front()] != trace_.inputs.arrays[inputs.back()])
      continue;
    series_starts_.insert(series_starts_.end(), inputs.begin(), inputs.end() - 1);
    std::for_each(inputs.begin(), inputs.end() - 1, [&](NodeId input) { settle(input); });
    return true;
  }
  return false;
}

void Solver::explain_stall() const {
  const Equation* circular = nullptr;
  for (const Equation& equation : equations) {
    if (equation.input != no_node) continue;
    if (missing_argument(*equation.site) != no_node) {
      if (!circular) circular = &equation;
      continue;
    }
    const std::vector<NodeId> inputs = unknowns(first_argument(equation));
    const std::string argument = "the first argument of " + equation.site->name(),
                      first = trace_.label(inputs[0]);
    if (inputs.size() == 1) refuse(argument + " uses " + first + " more than once", equation.site->place);
    refuse(argument + " holds both " + first + " and " + trace_.label(inputs.back()) +
               ", and neither has a density of its own",
           equation.site->place);
  }
  const auto label = [&](NodeId id) { return trace_.label(unknowns(id).front()); };
  refuse("the density of " + label(first_argument(*circular)) + " needs " +
             label(missing_argument(*circular->site)) + " first, and the dependence goes round in a circle",
         circular->site->place);
}

// In ascending order.
std::vector<NodeId> Solver::unknowns(NodeId id) const {
  std::set<NodeId> open{id};
  while (*open.rbegin() >= trace_.input_count()) {
    poll_interrupt();
    for (const NodeId operand : trace_.graph().operands(open.extract(*open.rbegin()).value()))
      if (missing_[operand]) open.insert(operand);
  }
  return {open.begin(), open.end()};
}

NodeId Solver::first_argument(const Equation& equation) const {
  return trace_.variable(*equation.site).first[equation.element];
}

NodeId Solver::missing_argument(const Site& site) const {
  const NodeRange arguments = trace_.arguments(site);
  Index& known = known_arguments_[site.position];
  while (arguments.first + known != arguments.last && !missing_[arguments.first[known]]) ++known;
  return arguments.first + known == arguments.last ? no_node : arguments.first[known];
}

}  // namespace tmbpy::simulation
