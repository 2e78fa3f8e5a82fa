#include "record/recorder.hpp"

#include <algorithm>

#include "base/memory.hpp"
#include "ir/primitives.hpp"
#include "record/atomic.hpp"
#include "record/faults.hpp"
#include "record/nest.hpp"
#include "record/reader.hpp"
#include "record/tape.hpp"

namespace tmbpy {
namespace {

// The tape's addresses have 32 bits, and an operation takes up to ten of them.
constexpr std::size_t most_operations = 400'000'000;
// So many operations are recorded before they are read.
constexpr std::size_t stretch = 1 << 12;
// The peak of graph and plan together.
constexpr double bytes_per_operation = 110;

// CppAD needs at least one independent variable, so a last one is added that nothing uses.
std::vector<AD> independents;

// If a node is a result of an Inversion, the logarithm of the determinant, which fails whenever any does.
NodeId determinant_beside(const Graph& graph, const Node& node) {
  if (node.op != Op::result) return no_node;
  const auto& inversion = subgraph_of(graph.application(graph[node.operands[0]]))->inversion;
  return inversion ? node.operands[0] + 1 + inversion->input_count : no_node;
}

// A sum that is NaN where any of these nodes is not finite, short of overflow, and 0 otherwise. It has one
// summand for each operation that can fail.
NodeId guard_against(Graph& graph, const std::vector<NodeId>& watched) {
  Buffer<bool> is_reached(graph.size());
  std::vector<NodeId> fallible;
  for (const NodeId id : watched) is_reached[id] = true;
  for (NodeId id = graph.size(); id-- > 0;) {
    if (!is_reached[id]) continue;
    const Node node = graph[id];
    const Function* function = node.op == Op::call ? &graph.function(node) : nullptr;
    if (function && function->piece == Piece::comparison && function->arity == 2) continue;  // a mask
    if (function == &primitive::select && graph[node.operands[0]].op == Op::call &&
        &graph.function(graph[node.operands[0]]) == &primitive::outweighs) {
      is_reached[node.operands[1]] = is_reached[node.operands[2]] = true;  // an exchange of rows keeps both
    } else if (const NodeId logarithm = determinant_beside(graph, node);
               logarithm != no_node && logarithm != id) {
      if (logarithm < id)
        is_reached[logarithm] = true;
      else if (!std::exchange(is_reached[logarithm], true))
        fallible.push_back(logarithm);
    } else if (node.op == Op::divide) {
      is_reached[node.operands[0]] = true;
      fallible.push_back(graph.arithmetic(Op::divide, graph.constant(1), node.operands[1]));
    } else if (node.op == Op::constant || node.op == Op::result ||
               (function && function != &primitive::zero && function != &primitive::abs)) {
      fallible.push_back(id);
    } else {  // these are finite if their operands are
      for (NodeId operand : graph.operands(id)) is_reached[operand] = true;
    }
  }
  NodeId sum = graph.constant(0);
  for (auto id = fallible.rbegin(); id != fallible.rend(); ++id) {
    sum = graph.add(sum, graph.is_constant(*id) ? graph.constant(0 * graph[*id].value())
                                                : graph.call(primitive::zero, &*id));
  }
  return sum;
}

}  // namespace

Recorder::Recorder(const std::vector<double>& x, const std::vector<bool>& is_random, Audience audience)
    : is_random_(is_random), audience_(audience) {
  AD::abort_recording();  // a process may have been forked while another thread was recording
  Nest::captor = nullptr;
  independents.reserve(x.size() + 1);
  independents.assign(x.begin(), x.end());
  independents.emplace_back();
  variables_.reserve(x.size());
  CppAD::Independent(independents);
  for (std::size_t k = 0; k < x.size(); ++k) {
    variables_.push_back(to_real(independents[k]));
    if (is_random[k]) RealAccess::marks(variables_[k]) = RealAccess::random_mark;
    random_effect_count_ += is_random[k];
  }
  if (audience != Audience::cppad) reader_ = std::make_unique<Reader>(callees_, static_cast<Index>(x.size()));
  operation_count_ = x.size();
  next_check_ = 0;
  active_ = this;
}

Recorder::~Recorder() {
  AD::abort_recording();
  independents = std::vector<AD>();
  active_ = nullptr;
}

Recorder::Atomic& Recorder::atomic() {
  static Atomic& only = *new Atomic;  // outlives CppAD's own statics
  return only;
}

void Recorder::watch(std::vector<std::uint32_t> addresses) {
  watched_ = std::move(addresses);
  next_check_ = 0;
}

void Recorder::check_progress(std::uint32_t newest) {
  next_check_ = operation_count_ + stretch;
  if (active_ && active_->watched_places_.size() < active_->watched_.size()) {
    std::vector<Place>& places = active_->watched_places_;
    const std::vector<std::uint32_t>& watched = active_->watched_;
    const auto reached = std::upper_bound(watched.begin(), watched.end(), newest) - watched.begin();
    while (static_cast<Index>(places.size()) < reached) places.push_back(fixed_place());
    next_check_ = 0;
    return poll_interrupt();
  }
  if (active_ && active_->reader_) active_->reader_->read();
  poll_interrupt();
  if (operation_count_ > most_operations) {
    fail(ErrorKind::memory,
         "the model has more than %zu operations on parameters, which is all that a tape can address",
         most_operations);
  }
  require_memory(
      bytes_per_operation * static_cast<double>(operation_count_),
      "the " + std::to_string(operation_count_) + " operations that the model has recorded so far");
}

Real Recorder::call(const Function& function, const Real* arguments, double value) {
  auto known = std::find_if(function_ids_.begin(), function_ids_.end(), [&](std::size_t id) {
    return std::get<const Function*>(callees_[id]) == &function;
  });
  if (known == function_ids_.end()) {
    known = function_ids_.insert(known, callees_.size());
    callees_.emplace_back(&function);
  }
  Real result = value;
  tape::add_call(atomic(), *known, arguments, function.arity, &result, 1);
  count_operation(RealAccess::address(result));
  return result;
}

void Recorder::call(Callee callee, const std::vector<Real>& inputs, std::vector<Real>& outputs,
                    std::size_t size) {
  operation_count_ += size + inputs.size() / 4 + outputs.size();
  callees_.push_back(std::move(callee));
  tape::add_call(atomic(), callees_.size() - 1, inputs.data(), inputs.size(), outputs.data(), outputs.size());
  count_operation(RealAccess::address(outputs.back()));
  poll_interrupt();
}

void Recorder::add_branch(const Real& step) {
  if (branches_.empty()) first_branch_ = fixed_place();
  branches_.push_back(step);
}

Recording Recorder::finish(const Real& objective, const std::vector<Real>& reports,
                           Buffer<NodeId>* nodes_by_address) {
  if (is_nested(objective) || std::any_of(reports.begin(), reports.end(), is_nested)) Nest::refuse_stray();
  std::vector<Real> unguarded;
  for (const Real& report : reports)
    if (RealAccess::guard(report)) unguarded.push_back(without_guard(report));
  reader_->read();

  Recording recording{Graph(0), is_random_, reader_->node_of(objective), {}, {}, {}};
  std::vector<NodeId> watched = guards.watched_by(RealAccess::guard(objective));
  for (NodeId& each : watched) each = reader_->variables[each];
  auto next = unguarded.begin();
  for (const Real& report : reports)
    recording.reports.push_back(reader_->node_of(RealAccess::guard(report) ? *next++ : report));
  for (const Real& step : branches_) {
    recording.branches.push_back(reader_->node_of(step));
    recording.branch_values.push_back(step.value());
  }
  Graph& graph = recording.graph = std::move(reader_->graph);
  if (!watched.empty()) recording.objective = graph.add(recording.objective, guard_against(graph, watched));
  if (nodes_by_address) *nodes_by_address = std::move(reader_->variables);
  reader_.reset();
  AD::abort_recording();
  return recording;
}

Derivatives Recorder::sweep(const Real& objective, const std::vector<double>& x,
                            const std::vector<double>& weights) {
  CppAD::ADFun<double> function;
  function.Dependent(independents, std::vector<AD>{to_ad(objective)});
  const std::size_t n = x.size();
  const auto padded = [&](std::vector<double> values) {
    values.resize(n + 1);
    return values;
  };
  // With direction d, order 1 gives ∇f, order 2 gives H d, and order 3 gives ½ ∇(dᵀ H d).
  const auto reverse = [&](std::size_t order) {
    const std::vector<double> all = function.Reverse(order, std::vector<double>{1.0});
    std::vector<double> highest(n);
    for (std::size_t k = 0; k < n; ++k) highest[k] = all[k * order + order - 1];
    return highest;
  };

  Derivatives result{function.Forward(0, padded(x))[0], reverse(1), {}, std::vector<double>(n)};
  for (std::size_t i = 0; i < n; ++i) {
    std::vector<double> direction(n + 1);
    direction[i] = 1;
    function.Forward(1, direction);
    const std::vector<double> column = reverse(2);
    result.hessian.insert(result.hessian.end(), column.begin(), column.end());

    if (weights.empty()) continue;
    const std::vector<double> row(weights.begin() + i * n, weights.begin() + (i + 1) * n);
    if (row == std::vector<double>(n)) continue;
    for (const double sign : {1.0, -1.0}) {  // 4 aᵀ H b = (a + b)ᵀ H (a + b) - (a - b)ᵀ H (a - b)
      for (std::size_t k = 0; k < n; ++k) direction[k] = (k == i) + sign * row[k];
      function.Forward(1, direction);
      function.Forward(2, padded({}));
      const std::vector<double> third = reverse(3);
      for (std::size_t k = 0; k < n; ++k) result.third[k] += sign * third[k] / 2;
    }
  }
  return result;
}

}  // namespace tmbpy
