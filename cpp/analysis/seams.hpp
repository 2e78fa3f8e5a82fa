// Where a model is made of pieces, and so may have kinks and jumps.
#pragma once

#include "record/recording.hpp"

namespace tmbpy {

// A step is a value that is constant in pieces, such as a mask. No derivative passes through one.
struct Seams {
  // It also readies the graph for ir/ties.hpp, without changing any value or any node's number.
  explicit Seams(Recording& recording);

  bool in_objective = false;
  std::vector<bool> steers;      // of each free parameter: whether it reaches the objective through a step
  std::vector<bool> is_stepped;  // of each report: whether a step reaches it
};

}  // namespace tmbpy
