// A body is a short program of arithmetic that a graph repeats, such as one step of a filter.
#pragma once

#include "tmbpy/partials.hpp"

namespace tmbpy {

// Numbers a value that a sweep keeps.
using Slot = unsigned;

// Of the operands a, b and c. `scale` and `shrink` multiply and divide by a constant, `outweigh` is the mask
// |a| > |b|, and `choose` is a unless the mask c is 0. `call` applies function b to a, and is the body's
// output c.
enum class Step : unsigned char {
  add,
  subtract,
  multiply,
  divide,
  scale,
  shrink,
  root,
  outweigh,
  choose,
  call
};
inline constexpr const char* step_names[] = {"add",    "subtract", "multiply", "divide", "scale",
                                             "shrink", "root",     "outweigh", "choose", "call"};

// Where a sweep keeps its numbers. Those of slot n that lie in lanes start at n × stride.
struct Storage {
  double *values, *adjoints, *value_lanes, *adjoint_lanes;
  unsigned long stride;
  // For the calls of bodies. Each keeps its derivatives up to an order, from slot × max_order on.
  const Function* const* functions = nullptr;
  double* derivatives = nullptr;
  int order = 0;
};

// Runs one repeat of a body, whose outputs go to consecutive slots. False, with nothing stored, if a
// derivative is not finite: then the rule that 0 wins over NaN may matter, which compiled code leaves out.
using CompiledBody = bool (*)(const Storage&, const Slot* inputs, const double* constants, Slot first_output);

struct BodyPasses {
  CompiledBody forward, reverse;
};

// A sweep carries up to two orders of derivative beside each number.
inline constexpr int sweep_orders = 3;

struct BodyCode {
  BodyPasses side_by_side;  // at order 0, of as many repeats as there are lanes
  BodyPasses by_order[sweep_orders];
};

}  // namespace tmbpy
