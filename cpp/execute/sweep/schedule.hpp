// A part of a graph, laid out for sweeping.
//
// Every value has a slot: first the leaves, then the constants, then what is computed. That is sorted by
// depth and kind, so that like operations form runs, however the model interleaved them. A chain of additions
// with constant factors is one sum, such as a row of X β. So is a sum of products, whose edges come in pairs.
#pragma once

#include <functional>

#include "ir/subgraph.hpp"

namespace tmbpy {

using Slot = std::uint32_t;

struct Schedule {
  enum class Kind : std::uint8_t { sum, products, divide, call, subgraph };

  struct Run {
    Kind kind;
    std::uint8_t active;  // bit k is set unless argument k is a constant
    Slot begin, end;
    const Function* function;  // of a quotient or call
  };

  // The run of a subgraph holds its results, which have no edges.
  struct Call {
    std::shared_ptr<const Subgraph> subgraph;
    std::vector<Slot> inputs;
    Slot begin, end;
  };

  Schedule() = default;
  // Computes `wanted` from the graph's inputs and from the nodes for which `is_given` holds.
  Schedule(const Graph& graph, const std::vector<NodeId>& wanted,
           const std::function<bool(NodeId)>& is_given = {});

  Slot size() const { return static_cast<Slot>(starts.size()) - 1; }
  Slot first_computed() const { return static_cast<Slot>(leaves.size() + constants.size()); }

  std::vector<NodeId> leaves;
  std::vector<double> constants;
  std::vector<Run> runs;
  std::vector<Call> calls;
  std::vector<Slot> outputs;  // of `wanted`

  // Slot n reads sources[e], for e in [starts[n], starts[n + 1]). The edges of sums also have factors, in
  // order.
  Buffer<std::uint32_t> starts{0};
  Buffer<Slot> sources;
  Buffer<double> factors;
};

}  // namespace tmbpy
