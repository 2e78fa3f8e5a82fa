// A part of a graph, laid out for sweeping.
//
// Every value that is kept has a slot: first the leaves, then some constants, then what is computed. That is
// sorted by depth and kind, so that like operations form runs, however the model interleaved them. A chain of
// additions with constant factors is one sum, such as a row of X β, and so is a sum of products. A body that
// is worth compiling keeps only its outputs.
#pragma once

#include "execute/sweep/repeats.hpp"
#include "ir/subgraph.hpp"

namespace tmbpy {

struct Schedule {
  // The run of a subgraph holds its results.
  struct Call {
    std::shared_ptr<const Subgraph> subgraph;
    NodeRange inputs;  // slots
    Slot begin, end;
  };

  Schedule() = default;
  Schedule(Schedule&&) = default;
  Schedule& operator=(Schedule&&) = default;
  // Computes `wanted` from the graph's inputs.
  Schedule(const Graph& graph, std::vector<NodeId> wanted, const Demand& demand = {});

  Slot size() const { return static_cast<Slot>(starts.size()) - 1; }
  Slot first_computed() const { return static_cast<Slot>(leaves.size() + slot_constants.size()); }
  NodeRange sources_of(Slot begin, Slot end) const {
    return {sources.data() + starts[begin], sources.data() + starts[end]};
  }

  std::vector<NodeId> leaves;
  std::vector<double> slot_constants;
  Buffer<SlotRun> runs;
  std::vector<Call> calls;
  std::vector<Slot> outputs;  // of `wanted`
  std::vector<std::shared_ptr<KnownBody>> bodies;
  std::vector<std::shared_ptr<const Map>> maps;
  std::vector<const Function*> functions;         // the graph's, if a body has calls
  Index operation_count = 0, compiled_count = 0;  // the second counts those in bodies
  Index row_count = 0;                            // of its maps

  // As in SweepArrays.
  Buffer<std::uint32_t> starts{0};
  Buffer<Slot> sources;
  Buffer<double> constants;
  std::array<std::uint32_t, max_order> partial_counts{};  // up to each order from the first on
  std::uint32_t slope_count = 0;
  int highest_order = 0;  // of the sweeps that its bodies serve
};

// They share their bodies.
std::vector<Schedule> make_schedules(const Graph& graph, std::vector<Cone> cones, const Demand& demand);

}  // namespace tmbpy
