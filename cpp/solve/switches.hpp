// The places where a formula changes from one smooth piece to another, as its variables move.
//
// A solver holds each comparison at one answer, its mode, and stops where the comparison's margin turns
// negative. So it only meets smooth functions, and a place that moves with the parameters has its
// derivatives.
#pragma once

#include "ir/formula.hpp"

namespace tmbpy::solve {

struct Switches {
  Switches(const Formula& formula, Index variable_count);

  Index count() const { return margins.output_count(); }

  // From the same inputs, the modes that hold there, and then the formula's outputs. Each mode comes after
  // those that it reads.
  Formula modes;
  // These take the modes as further inputs, and give the formula's outputs and the margins.
  Formula locked{0}, margins{0};
};

}  // namespace tmbpy::solve
