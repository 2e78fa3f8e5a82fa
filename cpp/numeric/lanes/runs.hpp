// A schedule as the SIMD code sees it: runs of like operations on consecutive slots.
#pragma once

#include <cstdint>

#include "tmbpy/body.hpp"
#include "tmbpy/partials.hpp"

namespace tmbpy {

struct BodyLine {
  Step step;
  bool is_output;
  std::uint16_t a, b, c;  // registers
};

// Its registers hold the results of its lines, then its inputs, then its constants.
struct Body {
  __attribute__((always_inline)) int first_constant() const { return line_count + input_count; }
  __attribute__((always_inline)) int register_count() const { return first_constant() + constant_count; }

  const BodyLine* lines;
  int line_count, input_count, constant_count, output_count;
  BodyCode code;  // null where it must be interpreted
};

struct SlotRun {
  // A sum has constant factors. The sources of a sum of products come in pairs.
  enum class Kind : std::uint8_t { sums, products, quotients, calls, repeats, subgraph };

  Kind kind;
  bool is_chain;  // whether one of its operations may read another
  // Of calls: a bit for each argument that is no constant, and the list of those by which there is a slope.
  std::uint8_t active, sloped_count, sloped[max_arity];
  Slot begin, end;
  // Among the constants. For calls, among the partials up to each order from the first on.
  std::uint32_t first_number[max_order];
  union {
    const Function* function;
    const Body* body;
  };
};

struct SweepArrays {
  // Slot n reads sources[e], for e in [starts[n], starts[n + 1]). A repeat's inputs are its first slot's.
  const std::uint32_t* starts;
  const Slot* sources;
  const double* constants;
  // Those of each call by its sloped arguments, as partial_number() has them but without the value.
  const double* partials;
  int partial_order;
  Storage storage;
};

// Sweeps runs that hold no subgraph, on one order of tmbpy/numbers.hpp. At order 0, forward() takes no calls.
struct LaneSweep {
  using Pass = void (*)(const SweepArrays&, const SlotRun* first, const SlotRun* last);

  int order;
  int width, vector_count;  // lanes in a vector, and vectors for each derivative of a slot
  Pass forward, reverse;
};

}  // namespace tmbpy
