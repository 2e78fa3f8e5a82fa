// A model's operations, as the planner receives them.
#pragma once

#include <vector>

#include "ir/graph.hpp"

namespace tmbpy {

// Beyond so many nodes, a recording's memory is worth some time to free.
inline constexpr NodeId large_recording = 2'000'000;

struct Recording {
  Graph graph;  // input k is entry k of the free parameters
  std::vector<bool> is_random;
  NodeId objective;
  std::vector<NodeId> reports;
  // The graph is the model wherever these nodes keep these values.
  std::vector<NodeId> branches;
  std::vector<double> branch_values;
};

}  // namespace tmbpy
