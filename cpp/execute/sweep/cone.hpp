// The nodes that some others need.
#pragma once

#include "ir/graph.hpp"

namespace tmbpy {

struct Cone {
  std::vector<NodeId> wanted;
  std::vector<NodeId> leaves;
  // The rest but for constants, each as soon as possible after its operands. So what belongs to one subject
  // or one row stands together, even where the model worked on whole arrays.
  Buffer<NodeId> computed;
};

class ConeFinder {
 public:
  // Leaves are the inputs, and the nodes that `is_computed` rules out unless it is null.
  ConeFinder(const Graph& graph, const Buffer<bool>* is_computed)
      : graph_(graph), is_computed_(is_computed), is_seen_(graph.size()) {}

  Cone operator()(std::vector<NodeId> wanted);

 private:
  const Graph& graph_;
  const Buffer<bool>* is_computed_;
  Buffer<bool> is_seen_;
};

}  // namespace tmbpy
