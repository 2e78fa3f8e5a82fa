#include "solve/equation.hpp"

#include <algorithm>

#include "ir/primitives.hpp"
#include "solve/switches.hpp"
#include "solve/tangent.hpp"

namespace tmbpy::solve {
namespace {

SharedRoutine routine_of(Formula formula, Nodes outputs) {
  formula.outputs = std::move(outputs);
  return Routine::of(std::move(formula));
}

std::vector<bool> marking(const Nodes& nodes) {
  std::vector<bool> marks(nodes.empty() ? 0 : nodes.back() + 1);
  for (const NodeId id : nodes) marks[id] = true;
  return marks;
}

// The function of each event becomes two comparisons with 0.
Formula with_comparisons(Formula formula, Index size) {
  const Nodes functions(formula.outputs.begin() + size, formula.outputs.end());
  formula.outputs.resize(size);
  for (const NodeId function : functions) {
    const NodeId sides[] = {formula.graph.constant(0), function, formula.graph.constant(0)};
    for (const int first : {0, 1})
      formula.outputs.push_back(formula.graph.call(primitive::less, sides + first));
  }
  return formula;
}

}  // namespace

Equation::Equation(const Callback& callback, const std::vector<bool>& varies, OdeOptions given)
    : size(callback.variable_count - 1),
      parameter_count(static_cast<Index>(callback.parameters.size())),
      options(std::move(given)) {
  Switches switches(with_comparisons(callback.formula, size), 1 + size);
  switch_count = switches.count();
  Nodes signs = switches.modes.outputs;
  signs.erase(signs.begin() + switch_count, signs.begin() + switch_count + size);
  modes = routine_of(switches.modes, signs);

  Formula& locked = switches.locked;
  Graph& graph = locked.graph;
  locked.outputs.resize(size);
  const Nodes states = node_run(1, size), distances = switches.margins.outputs;
  std::vector<bool> parameters(1 + size);
  parameters.insert(parameters.end(), varies.begin(), varies.begin() + parameter_count);
  const std::vector<bool> reads_state = readers_of(graph, marking(states)),
                          reads_time = readers_of(graph, {true}),
                          reads_parameter = readers_of(graph, parameters),
                          reads_mode = readers_of(
                              graph, marking(node_run(callback.formula.input_count, switch_count)));

  const auto is_steady = [&](NodeId id) {
    return reads_mode[id] && !reads_state[id] && !reads_time[id] && graph[id].op != Op::application;
  };
  std::unordered_map<NodeId, NodeId> places;
  Nodes steady_nodes;
  for (const NodeId id : cone_of(graph, locked.outputs, is_steady)) {
    if (!is_steady(id) || id < locked.input_count) continue;
    places[id] = static_cast<NodeId>(locked.input_count + steady_nodes.size());
    steady_nodes.push_back(id);
    steady_roles.push_back(reads_parameter[id] ? role::any : role::plain);
  }
  steady = routine_of(locked, steady_nodes);
  Formula stepped(locked.input_count + static_cast<Index>(steady_nodes.size()) + 1);
  const auto copy = [&](const Graph& from, NodeId id, const Nodes& operands, Graph& to) {
    return places.count(id) ? places[id] : copy_node(from, id, operands, to);
  };
  stepped.outputs = insert(locked, node_run(0, locked.input_count), stepped.graph, copy);
  slope = Routine::of(stepped);
  for (NodeId& output : stepped.outputs)
    output = stepped.graph.multiply(output, static_cast<NodeId>(stepped.input_count - 1));
  rise = Routine::of(std::move(stepped));

  is_autonomous = std::none_of(locked.outputs.begin(), locked.outputs.end(),
                               [&](NodeId id) -> bool { return reads_time[id]; });
  time_varies = varies[from_input()] || std::count(varies.begin() + time_input(0), varies.end(), true) > 0;
  Tangent flow(graph);
  flow.set(0, graph.constant(1));
  for (Index k = 0; k < size; ++k) flow.set(states[k], locked.outputs[k]);
  Nodes watched = distances;
  for (Index k = 0; k < switch_count; ++k) {
    const NodeId margin = distances[k];
    watched.push_back(flow.or_zero(margin));
    time_varies = time_varies || reads_state[margin] || reads_parameter[margin];
    is_curve.push_back(!reads_state[margin] && flow(flow(margin)) != no_node);
  }
  margins = routine_of(locked, distances);
  margins_and_rates = routine_of(locked, watched);
  slope_ = std::move(locked);
  distances_ = distances;
}

const Routine& Equation::jacobian() const {
  std::call_once(has_jacobian_, [&] {
    Formula entries = slope_;
    entries.outputs = solve::jacobian(entries.graph, entries.outputs, node_run(1, size));
    jacobian_ = Routine::of(std::move(entries));
  });
  return *jacobian_;
}

// A bit for each variable spreads from the inputs until no state gains one. What moves a time reaches them
// all.
Roles Equation::state_roles(const Task& task) const {
  if (std::count(task.roles.begin(), task.roles.end(), role::any) > 0 || task.jets.order == 0)
    return Roles(size, role::any);
  const auto bit_of = [&](Index input) { return task.roles[input] >= 0 ? 1u << task.roles[input] : 0; };
  const Graph& graph = slope_.graph;
  std::vector<unsigned> bits(graph.size());
  for (Index k = from_input(); k < task.x.size(); ++k) bits[0] |= bit_of(k);
  for (Index k = 0; k < size; ++k) bits[1 + k] = bit_of(start_input(k));
  for (Index k = 0; k < parameter_count; ++k) bits[1 + size + k] = bit_of(k);
  for (bool has_spread = true; std::exchange(has_spread, false);) {
    const auto spread = [&](NodeId from, Index to) {
      has_spread |= bits[from] & ~bits[to], bits[to] |= bits[from];
    };
    for (NodeId id = slope_.input_count; id < graph.size(); ++id)
      for (const NodeId operand : graph.operands(id)) bits[id] |= bits[operand];
    for (const NodeId distance : distances_) spread(distance, 0);
    for (Index k = 0; k < size; ++k) spread(slope_.outputs[k], 1 + k), spread(0, 1 + k);
  }
  Roles roles;
  for (Index k = 0; k < size; ++k) roles.push_back(role::only(bits[1 + k]));
  return roles;
}

Step::Step(const Equation& equation, const Task& task)
    : equation(equation),
      task(task),
      t(1, equation.time_varies ? task.jets.size() : 1, task.lane_count),
      y(equation.size, task.jets.size(), task.lane_count),
      h(1, t.width(0), task.lane_count),
      modes(equation.switch_count, 1, task.lane_count),
      next_t(1, t.width(0), task.lane_count),
      next_y(equation.size, y.width(0), task.lane_count),
      scales(equation.size, y.width(0), task.lane_count),
      roles(equation.state_roles(task)),
      steady_(equation.steady->formula.output_count(), y.width(0), task.lane_count),
      floors_(1, y.width(0), task.lane_count),
      ones_(1, 1, task.lane_count),
      steady_runner_(runner(*equation.steady, task.jets, false)) {
  std::fill_n(ones_.row(), ones_.length(), 1);
  for (Index k = 0; k < y.size(); ++k) {
    const std::vector<int> parts = task.jets.parts_of(roles[k]);
    widths.push_back(static_cast<int>(parts.size()));
    for (const int part : parts) live_rows.push_back(k * y.width(k) + part);
  }
}

Runner Step::slope_runner(const Routine& routine, const Numbers& states, const Roles& roles) const {
  return {routine,
          task.jets,
          {next_t,
           {states, 0, states.size(), roles.empty() ? nullptr : roles.data()},
           task.inputs(0, equation.parameter_count),
           modes,
           {steady_, 0, steady_.size(), equation.steady_roles.data()},
           h},
          roles};
}

Runner Step::runner(const Routine& routine, const Jets& jets, bool at_end) const {
  return {routine,
          jets,
          {at_end ? next_t : t, at_end ? next_y : y, task.inputs(0, equation.parameter_count), modes}};
}

void Step::rise(double share, double* rows) {
  set_time(share);
  if (!rise_runner_) rise_runner_.emplace(slope_runner(*equation.rise, next_y, {}));
  rise_runner_->run(rows, task.lane_count);
}

// A derivative that is 0 by cancellation has the rounding errors of the other states' derivatives.
void Step::set_scales() {
  constexpr double floor_share = 1e-6;
  const RowLoops& loops = lanes().row_loops;
  const double relative = equation.options.relative;
  const Index length = floors_.length();
  loops.larger(scales.row(), y.row(), next_y.row(), y.length());
  std::fill_n(floors_.row(), length, 0);
  for (Index k = 0; length > y.stride && k < y.size(); ++k)
    loops.larger(floors_.row(0, 1), floors_.row(0, 1), scales.row(k, 1), length - y.stride);
  for (const Index row : live_rows) {
    double* const scale = scales.row() + row * y.stride;
    combine(scale, nullptr, {scale, floors_.row(0, row % y.width(0)), ones_.row()},
            {relative, floor_share * relative, equation.options.absolute[row / y.width(0)]}, y.stride);
  }
}

void Step::measure(const double* errors, double* mean_squares) const {
  std::fill_n(mean_squares, y.stride, 0);
  for (const Index row : live_rows)
    lanes().row_loops.add_squared_ratios(mean_squares, errors + row * y.stride, scales.row() + row * y.stride,
                                         y.stride);
  combine(mean_squares, nullptr, {mean_squares}, {1 / static_cast<double>(y.row_count())}, y.stride);
}

}  // namespace tmbpy::solve
