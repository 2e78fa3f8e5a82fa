// The way from a density's first argument down to the one unknown in it, and back.
#pragma once

#include "simulate/trace.hpp"

namespace tmbpy::simulation {

// `node` as a function of `operand`, while its other operands stay as they are.
struct Step {
  NodeId node, operand;
};

// From the first argument downwards. It is empty if the argument is the unknown itself.
using Path = std::vector<Step>;

// Which of its node's operands it is.
inline int position(const Trace& trace, const Step& step) {
  return trace.graph()[step.node].operands[0] != step.operand;
}
// Whether the node is p / (1 - p), which uses p twice and is one step all the same.
bool is_odds(const Trace& trace, NodeId id);
bool is_affine(const Trace& trace, const Step& step);
// Whether the step is one to one. Rounding is, on the whole numbers of a discrete density.
bool can_undo(const Trace& trace, const Step& step, bool is_discrete);
// The operand that gives this value, or NaN if there is none.
double undo(const Trace& trace, const Step& step, double value);
double slope(const Trace& trace, const Step& step);

}  // namespace tmbpy::simulation
