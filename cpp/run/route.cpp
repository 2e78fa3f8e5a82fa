#include "run/route.hpp"

#include <cmath>
#include <cstring>

#include "base/error.hpp"
#include "execute/sweep/outputs.hpp"

namespace tmbpy {
namespace {

using Digest = Route::Digest;

// How far below a comparison its kind looks.
constexpr int kind_depth = 4;

// SplitMix64's finaliser, in which each bit changes half of the result's.
Digest scrambled(Digest x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

Digest joined(Digest first, Digest next) { return scrambled(scrambled(first + 0x9e3779b97f4a7c15) + next); }

Digest bits(double number) {
  Digest result;
  std::memcpy(&result, &number, sizeof result);
  return result;
}

// A node's operation, joined with what `of` gives for its operands.
template <class Of>
Digest combined(const Graph& graph, NodeId id, const Of& of) {
  const Node& node = graph[id];
  Digest result = static_cast<Digest>(node.op);
  if (node.op == Op::add || node.op == Op::multiply)
    return joined(result, scrambled(of(node.operands[0])) + scrambled(of(node.operands[1])));
  if (node.op == Op::call)
    result = joined(joined(result, reinterpret_cast<std::uintptr_t>(&graph.function(node))), node.partial);
  for (const NodeId operand : graph.operands(id)) result = joined(result, of(operand));
  return result;
}

Digest kind_of(const Graph& graph, NodeId id, int depth) {
  const Op op = graph[id].op;
  if (depth == 0 || op == Op::linear || op == Op::application) return static_cast<Digest>(op);
  return combined(graph, id, [&](NodeId operand) { return kind_of(graph, operand, depth - 1); });
}

}  // namespace

Route::Route(const Recording& recording)
    : input_count_(recording.is_random.size()),
      steps_(recording.graph, recording.branches),
      values_(recording.branch_values) {
  const Graph& graph = recording.graph;
  std::vector<Digest> digests(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    Digest& digest = digests[id] = combined(graph, id, [&](NodeId operand) { return digests[operand]; });
    if (node.op == Op::input) digest = joined(digest, id);
    if (node.op == Op::constant) digest = joined(digest, bits(node.value()));
    if (node.op == Op::result) digest = joined(digest, node.operands[1]);
    if (node.op == Op::linear) {
      for (Index k = 0; k < graph.operands(id).size(); ++k)
        digest = joined(digest, bits(graph.factors(node)[k]));
    }
    if (node.op == Op::application) {
      const auto& callee = *callees_.insert(graph.application(node).callee).first;
      digest = joined(digest, reinterpret_cast<std::uintptr_t>(callee.get()));
    }
  }
  objective = digests[recording.objective];
  for (const NodeId id : recording.reports) reports = joined(reports, digests[id]);
  // A plain number may be put to any use, so each is a kind of its own.
  for (const NodeId id : recording.branches) {
    const Node& node = graph[id];
    const bool is_mask =
        node.op == Op::call && graph.function(node).piece == Piece::comparison && node.arity == 2;
    kinds_.push_back(is_mask ? kind_of(graph, id, kind_depth) : digests[id]);
  }
}

std::set<Digest> Route::turns(const std::vector<double>& x) const {
  if (x.size() != input_count_)
    fail(ErrorKind::value, "the model has %zu free parameters, but was given %zu", input_count_, x.size());
  const std::vector<double> found = Outputs(steps_, x).values();
  std::set<Digest> kinds;
  for (std::size_t k = 0; k < found.size(); ++k)
    if (found[k] != values_[k] && !(std::isnan(found[k]) && std::isnan(values_[k]))) kinds.insert(kinds_[k]);
  return kinds;
}

}  // namespace tmbpy
