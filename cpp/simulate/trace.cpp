#include "simulate/trace.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/primitives.hpp"
#include "library/math/formula.hpp"
#include "record/faults.hpp"
#include "record/replay.hpp"
#include "tmbpy/function.hpp"

namespace tmbpy::simulation {
namespace {

// marker(x, k, y) is x, and says that x is the log density of site k. y varies wherever that density does.
void evaluate_marker(const Block& block) {
  std::copy_n(block.arguments[0], block.count, block.partials[0]);
  if (block.order > 0) std::fill_n(block.partials[1], block.count, 1.0);
}
const Function marker{"density", 3, evaluate_marker, ~3u};

struct Activation {
  Activation(Tracer& tracer, std::uint64_t seed) {
    tracer.seed = seed;
    Tracer::active() = &tracer;
  }
  ~Activation() { Tracer::active() = nullptr; }
};

}  // namespace

void refuse(std::string message, const Place& place) {
  throw Error(ErrorKind::value, {std::move(message), place});
}

Tracer*& Tracer::active() {
  thread_local Tracer* tracer = nullptr;
  return tracer;
}

Real Tracer::add(Site site, const std::vector<Real>& variable, const std::vector<Real>& arguments,
                 const Real& log_density) {
  site.size = static_cast<Index>(variable.size());
  site.number = std::exchange(elements, elements + site.size);
  site.first = static_cast<Index>(values.size());
  site.count = site.size + static_cast<Index>(arguments.size());
  // Without their guards, by which a product with 0 would seem to depend on its other factor.
  for (const std::vector<Real>* each : {&variable, &arguments})
    std::transform(each->begin(), each->end(), std::back_inserter(values), RealAccess::bare);
  site.position = static_cast<std::uint32_t>(sites.size());
  sites.push_back(std::move(site));
  const auto varies = [](const Real& x) { return x.depends_on_parameters(); };
  const auto witness = std::find_if(values.begin() + sites.back().first, values.end(), varies);
  return apply(marker, log_density, static_cast<double>(sites.size() - 1),
               is_brief && witness != values.end() ? *witness : 0);
}

// Each site has a stream of its own, so that its draw does not depend on how many numbers the others took.
stats::Generator Tracer::generator_for(Index number) const {
  constexpr std::uint64_t spacing = 0xd1342543de82ef95;  // large and odd, so that no two sites share a seed
  return stats::Generator(seed + spacing * static_cast<std::uint64_t>(number + 1));
}

Trace::Trace(const Model& model, Inputs given, std::uint64_t seed) : inputs(std::move(given)), model_(model) {
  if (inputs.roles.size() != input_count() || inputs.arrays.size() != input_count())
    fail(ErrorKind::value, "each input needs a role and an array");
  record(seed, true);
  if (needs_formulas()) record(seed, false);
}

// Most models only add up their densities, whose formulas would be nine tenths of the recording.
bool Trace::needs_formulas() const {
  const auto holds_density = [&](const auto& each) { return roles[each.node] & role::density; };
  return std::any_of(terms.begin(), terms.end(), holds_density) ||
         std::any_of(conditions.begin(), conditions.end(), holds_density) ||
         (roles_of({site_nodes_, site_nodes_ + tracer.values.size()}) & role::density);
}

void Trace::record(std::uint64_t seed, bool is_brief) {
  tracer = {};
  tracer.is_brief = is_brief;
  {
    const Activation activation(tracer, seed);
    recording_ = *model_.record(inputs.values, {}, Audience::simulation).recording;
  }
  site_nodes_ = recording_.reports.data() + recording_.reports.size() - tracer.values.size();
  roles = inputs.roles, values = inputs.values;
  weights.clear(), terms.clear(), conditions.clear();
  roles.resize(graph().size());
  values.resize(graph().size());
  for (NodeId id = input_count(); id < graph().size(); ++id) {
    roles[id] = roles_of(graph().operands(id));
    if (calls(id, marker)) roles[id] |= role::density;
    if (!(roles[id] & role::parameter)) evaluate(id);
  }
  for (std::size_t k = 0; k < recording_.branches.size(); ++k)
    conditions.push_back({recording_.branches[k], recording_.branch_values[k], false});
  split_objective();
  note_jumps();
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
  replay(graph(), id, values.data());
}

double Trace::partial(NodeId id, int by, int again_by) const {
  const Node& node = graph()[id];
  double x[max_arity] = {};
  for (int k = 0; k < node.arity; ++k) x[k] = values[node.operands[k]];
  const bool is_first = again_by < 0;
  // clang-format off
  switch (node.op) {
    case Op::add:      return is_first;
    case Op::subtract: return by == 0 ? is_first : -is_first;
    case Op::negate:   return -is_first;
    case Op::multiply: case Op::strong_multiply: return is_first ? x[1 - by] : by != again_by;
    case Op::constant: case Op::input: case Op::linear: case Op::application: case Op::result:
    case Op::row:      return NAN;
    case Op::divide:   case Op::call: break;
  }
  // clang-format on
  const Function& function = node.op == Op::call ? graph().function(node) : primitive::divide;
  const int number = is_first ? 1 + by : next_partial(function, 1 + by, again_by);
  return number < 0 ? 0 : partials_at(function, x, 2 - is_first, ~0u)[number];
}

std::vector<bool> Trace::ancestors(const std::vector<NodeId>& nodes) const {
  const std::vector<std::uint8_t> uses = graph().count_uses(nodes);
  return {uses.begin(), uses.end()};
}

std::vector<bool> Trace::descendants(const std::function<bool(NodeId)>& is_source) const {
  std::vector<bool> marks(graph().size());
  for (NodeId id = 0; id < marks.size(); ++id) {
    const NodeRange operands = graph().operands(id);
    marks[id] =
        is_source(id) || std::any_of(operands.begin(), operands.end(), [&](NodeId x) { return marks[x]; });
  }
  return marks;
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

Place Trace::locate(NodeId node) const {
  Tracer spare;
  spare.is_brief = tracer.is_brief;
  const Activation activation(spare, tracer.seed);
  const std::vector<Place> places =
      model_.locate(inputs.values, [&](Recording&) { return std::vector{node}; }, Audience::simulation);
  return places.empty() ? Place{} : places.front();
}

bool Trace::is_rejected() const {
  try {
    model_.run({values.begin(), values.begin() + input_count()}, false, 0);
  } catch (const Error&) {
    return true;
  }
  return false;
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
    if (weight == 0 || !roles[id] || calls(id, primitive::zero)) continue;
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
    } else if (calls(id, primitive::select) && is_data(a) && graph().is_constant(c) &&
               std::isnan(values[c])) {
      conditions.push_back({a, 1, true, id});  // how a special function checks its domain
      reaching[b] += weight;
    } else if (calls(id, primitive::log) && calls(a, primitive::exp)) {
      reaching[graph()[a].operands[0]] += weight;
    } else if (roles[id] & (role::parameter | role::observed) || (tracer.is_brief && has_density)) {
      terms.push_back({id, weight});
    }
  }

  // Densities of counts are complete families: no function of a count has the same mean under all their
  // parameters. So factorials beside one cannot make another distribution, and are the likelihood's constant.
  std::vector<NodeId> counts;
  for (const Site& site : tracer.sites) {
    if (site.is_discrete && (roles_of(arguments(site)) & role::parameter))
      counts.insert(counts.end(), variable(site).first, variable(site).last);
  }
  if (terms.empty() || counts.empty()) return;
  const std::vector<bool> is_count = ancestors(counts);
  const std::vector<bool> has_factorial = descendants([&](NodeId id) {
    return roles[id] && (calls(id, primitive::lgamma) || calls(id, stats::gamma_node) ||
                         calls(id, stats::log_rising_node));
  });
  const std::vector<bool> has_more = descendants([&](NodeId id) {
    return id < input_count() &&
           ((roles[id] & role::parameter) || (roles[id] == role::observed && !is_count[id]));
  });
  const auto is_constant = [&](const Term& term) { return has_factorial[term.node] && !has_more[term.node]; };
  terms.erase(std::remove_if(terms.begin(), terms.end(), is_constant), terms.end());
}

// Slopes do not show a term that jumps with a variable, so each of its steps becomes a condition.
void Trace::note_jumps() {
  if (terms.empty()) return;
  std::vector<NodeId> served(graph().size(), no_node);
  for (const Term& term : terms)
    if ((roles[term.node] & role::drawn) && !(roles[term.node] & role::given)) served[term.node] = term.node;
  for (NodeId id = graph().size(); id-- > 0;) {
    if (served[id] == no_node) continue;
    for (const NodeId operand : graph().operands(id)) served[operand] = served[id];
  }
  for (NodeId id = input_count(); id < graph().size(); ++id) {
    if (served[id] == no_node) continue;
    evaluate(id);
    if ((roles[id] & role::drawn) && graph()[id].op == Op::call && !has_slope(graph().function(graph()[id])))
      conditions.push_back({id, values[id], false, served[id]});
  }
}

}  // namespace tmbpy::simulation
