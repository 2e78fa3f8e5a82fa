// Turns CppAD's tape into a Graph, a stretch at a time. It knows the operations that real.cpp can record.
#pragma once

#include "record/recorder.hpp"

namespace tmbpy {

class Recorder::Reader {
 public:
  // The tape must hold just its independent variables, of which the graph takes the first `input_count`.
  Reader(std::vector<Callee>& callees, Index input_count);

  // Moves into the graph all that the tape holds.
  void read();
  // After that.
  NodeId node_of(const Real& x);

  Graph graph;
  Buffer<NodeId> variables;  // the node at each of the tape's addresses

 private:
  NodeId constant(std::uint32_t address);
  NodeId conditional(const std::uint32_t* arguments);
  NodeId* call(const Callee& callee, NodeId* results);

  std::vector<Callee>& callees_;
  const double* constant_values_ = nullptr;
  Buffer<NodeId> constants_;
  std::vector<NodeId> call_inputs_, row_operands_;
};

}  // namespace tmbpy
