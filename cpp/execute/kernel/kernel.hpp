// A small straight-line program, run over many terms a block at a time.
#pragma once

#include "ir/graph.hpp"
#include "numeric/lanes/lanes.hpp"

namespace tmbpy {

class Kernel {
 public:
  // One number for each term or, if it does not advance, one block that serves all. It is padded as in Block.
  struct Stream {
    double* first;
    bool advances = true;
  };

  // A thread's memory for running kernels.
  struct Scratch {
    bool prefetches = false;  // which pays only if the streams have left the cache
    std::vector<double> blocks, nearby_blocks;
    std::vector<double*> registers, nearby_registers;
  };

  Kernel() = default;
  // An output that is no_node is 0.
  Kernel(Graph& graph, int input_count, const std::vector<NodeId>& outputs);

  // `streams` has the graph's inputs and then the outputs. Unless `nearby` is empty, it has the first few of
  // those inputs at the point by which to break ties.
  void run(const std::vector<Stream>& streams, const std::vector<Stream>& nearby, Index count,
           Scratch& scratch) const;

  Index size() const { return static_cast<Index>(instructions_.size()); }

  // Roughly, in nanoseconds for a term.
  double cost() const;

 private:
  class Compiler;

  void run_beside_nearby(const std::vector<Stream>& nearby, Index first, int count, Scratch& scratch) const;

  // Registers are the streams, then the literals, then the temporaries.
  std::vector<Instruction> instructions_;
  std::vector<std::int32_t> call_results_;  // each call's list ends with -1
  std::vector<double> literals_;            // a block of each
  int input_count_ = 0, temporary_count_ = 0;
};

}  // namespace tmbpy
