#include "simulation/trace.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/primitives.hpp"

namespace tmbpy::simulation {
namespace {

// marker(x, k) is x, and says that x is the log density of site k.
void evaluate_marker(const Block& block) {
  std::copy_n(block.arguments[0], block.count, block.partials[0]);
  if (block.order > 0) std::fill_n(block.partials[1], block.count, 1.0);
}
const Function marker{"density", 2, evaluate_marker, ~3u};

Recording record(const Model& model, const Numbers& x, Tracer& tracer, std::uint64_t seed) {
  struct Activation {
    ~Activation() { Tracer::active() = nullptr; }
  } activation;
  tracer.seed = seed;
  Tracer::active() = &tracer;
  return *model.record(x, false).recording;
}

}  // namespace

Tracer*& Tracer::active() {
  thread_local Tracer* tracer = nullptr;
  return tracer;
}

Real Tracer::add(Site site, const std::vector<Real>& variable, const std::vector<Real>& arguments,
                 const Real& log_density) {
  site.place = current_place();
  site.name = site.place.function;
  site.size = static_cast<Index>(variable.size());
  site.number = std::exchange(elements, elements + site.size);
  site.first = static_cast<Index>(values.size());
  site.count = site.size + static_cast<Index>(arguments.size());
  values.insert(values.end(), variable.begin(), variable.end());
  values.insert(values.end(), arguments.begin(), arguments.end());
  sites.push_back(std::move(site));
  return apply(marker, log_density, static_cast<double>(sites.size() - 1));
}

// Each site has a stream of its own, so that its draw does not depend on how many numbers the others took.
stats::Generator Tracer::generator_for(Index number) const {
  return stats::Generator(seed + 0xd1342543de82ef95 * static_cast<std::uint64_t>(number + 1));
}

Trace::Trace(const Model& model, Inputs given, std::uint64_t seed)
    : inputs(std::move(given)),
      roles(inputs.roles),
      values(inputs.values),
      recording_(record(model, inputs.values, tracer, seed)),
      site_nodes_(recording_.reports.data() + recording_.reports.size() - tracer.values.size()) {
  if (roles.size() != values.size() || inputs.arrays.size() != values.size())
    fail(ErrorKind::value, "each input needs a role and an array");
  roles.resize(graph().size());
  values.resize(graph().size());
  for (NodeId id = input_count(); id < graph().size(); ++id) {
    roles[id] = roles_of(graph().operands(id)) | (calls(id, marker) ? role::density : 0);
    if (!(roles[id] & role::parameter)) evaluate(id);
  }
  for (std::size_t k = 0; k < recording_.branches.size(); ++k)
    conditions.push_back({recording_.branches[k], recording_.branch_values[k], false});
  split_objective();
}

NodeRange Trace::variable(const Site& site) const {
  return {site_nodes_ + site.first, site_nodes_ + site.first + site.size};
}

NodeRange Trace::arguments(const Site& site) const {
  return {variable(site).last, site_nodes_ + site.first + site.count};
}

Roles Trace::roles_of(NodeRange nodes) const {
  Roles all = 0;
  for (const NodeId id : nodes) all |= roles[id];
  return all;
}

bool Trace::calls(NodeId id, const Function& function) const {
  return graph()[id].op == Op::call && &graph().function(graph()[id]) == &function;
}

void Trace::evaluate(NodeId id) {
  poll_interrupt();
  const Node& node = graph()[id];
  double x[max_arity] = {};
  for (int k = 0; k < node.arity; ++k) x[k] = values[node.operands[k]];
  double& y = values[id];
  // clang-format off
  switch (node.op) {
    case Op::input: case Op::result: return;
    case Op::constant:        y = node.value(); return;
    case Op::add:             y = x[0] + x[1]; return;
    case Op::subtract:        y = x[0] - x[1]; return;
    case Op::multiply:        y = x[0] * x[1]; return;
    case Op::strong_multiply: y = strong_multiply(x[0], x[1]); return;
    case Op::divide:          y = x[0] / x[1]; return;
    case Op::negate:          y = -x[0]; return;
    case Op::call:            y = partials_at(graph().function(node), x, 0, 0)[0]; return;
    case Op::matrix:          break;
    default:                  fail(ErrorKind::runtime, "a trace must be recorded as scalar code");
  }
  // clang-format on
  Numbers operands;
  for (const NodeId operand : graph().operands(id)) operands.push_back(values[operand]);
  graph().matrix_call(node).function->evaluation()->forward(operands.data(), &y + 1);
}

std::vector<bool> Trace::ancestors(const std::vector<NodeId>& nodes) const {
  const std::vector<std::uint8_t> uses = graph().count_uses(nodes);
  return {uses.begin(), uses.end()};
}

NodeId Trace::find_input(NodeId id, Roles wanted) const {
  while (id >= input_count()) {
    const NodeRange operands = graph().operands(id);
    id = *std::find_if(operands.begin(), operands.end(), [&](NodeId each) { return roles[each] & wanted; });
  }
  return id;
}

NodeId Trace::subject(NodeId id, Roles data, bool* is_offset) const {
  while ((roles[id] & data) && (roles[id] & role::parameter)) {
    const Node& node = graph()[id];
    if (node.op == Op::result) return no_node;
    id = node.operands[0];
    if (node.op != Op::add && node.op != Op::multiply) continue;
    if (is_offset && node.op == Op::add) *is_offset = true;
    // The data stand alone in a sum, and are already centred in a product.
    const auto rank = [&](NodeId side) {
      return roles[side] & data ? 1 + (!(roles[side] & role::parameter) == (node.op == Op::add)) : 0;
    };
    if (rank(node.operands[1]) > rank(id)) id = node.operands[1];
  }
  return roles[id] & data ? id : no_node;
}

void Trace::refuse(const std::string& message, NodeId input, const Site* site) const {
  std::string text;
  for (const char c : message)
    text += c == '$' ? inputs.label(input) : c == '@' ? site->name : std::string{c};
  throw Error(ErrorKind::value, blame_place(text, site ? site->place : Place{}));
}

// Goes down from the objective through sums, and through the weights and masks that data put on densities.
void Trace::split_objective() {
  weights.resize(tracer.sites.size());
  Numbers reaching(graph().size());
  reaching[recording_.objective] = 1;
  const auto is_data = [&](NodeId id) { return !(roles[id] & (role::parameter | role::density)); };
  const auto is_infinite = [&](NodeId id) { return graph().is_constant(id) && std::isinf(values[id]); };
  for (NodeId id = recording_.objective + 1; id-- > 0;) {
    const double weight = reaching[id];
    if (weight == 0 || is_data(id)) continue;
    const Node& node = graph()[id];
    const auto [a, b, c] = node.operands;
    const bool has_density = roles[id] & role::density;
    const auto is_factor = [&](NodeId x) { return graph().is_constant(x) || (has_density && is_data(x)); };
    const auto steer = [&](NodeId x) {
      if (roles[x]) conditions.push_back({x, values[x], false});
      return values[x];
    };

    if (calls(id, marker)) {
      weights[static_cast<std::size_t>(values[b])] += weight;
    } else if (node.op == Op::add || node.op == Op::subtract) {
      reaching[a] += weight;
      reaching[b] += node.op == Op::add ? weight : -weight;
    } else if (node.op == Op::negate) {
      reaching[a] -= weight;
    } else if (node.op == Op::multiply && (is_factor(a) || is_factor(b))) {
      reaching[is_factor(a) ? b : a] += weight * steer(is_factor(a) ? a : b);
    } else if (node.op == Op::divide && is_factor(b)) {
      reaching[a] += weight / steer(b);
    } else if (has_density && calls(id, primitive::select) &&
               (is_data(a) || is_infinite(b) || is_infinite(c))) {
      const bool holds = is_data(a) ? values[a] != 0 : is_infinite(c);
      conditions.push_back({a, static_cast<double>(holds), true});
      reaching[holds ? b : c] += weight;
    } else if (calls(id, primitive::log) && calls(a, primitive::exp)) {
      reaching[graph()[a].operands[0]] += weight;
    } else if (roles[id] & role::parameter) {
      terms.push_back({id, weight});
    }
  }
}

}  // namespace tmbpy::simulation
