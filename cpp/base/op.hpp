// The kinds of node in a graph, which are also the steps of a kernel.
#pragma once

#include <cstdint>

namespace tmbpy {

enum class Op : std::uint8_t {
  constant,
  input,  // input k is node k, unless it was added later. In a kernel it copies its operand.
  add,
  subtract,
  multiply,
  strong_multiply,
  divide,
  negate,
  call,         // of a Function
  linear,       // Σ factor × operand, over inputs and constants; it holds their place, count and hash
  application,  // operands[0] numbers an Application
  result,       // output operands[1] of the application operands[0]
  row,          // row operands[1] of the Rows operands[0]. Only a graph that is being scheduled has any.
};

}  // namespace tmbpy
