// A model's operations, as the planner receives them.
#pragma once

#include <vector>

#include "ir/graph.hpp"

namespace tmbpy {

// What a recording of more nodes has freed is worth handing back to the system.
inline constexpr NodeId large_recording = 100'000;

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
