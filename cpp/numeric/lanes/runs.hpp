// A schedule as the SIMD code sees it: runs of like operations on consecutive slots.
#pragma once

#include <cstdint>

#include "tmbpy/body.hpp"
#include "tmbpy/partials.hpp"

namespace tmbpy {

struct BodyLine {
  Step step;
  bool is_output;
  std::uint16_t a, b, c;  // registers, but for the last two of a call
};

// Its registers hold the results of its lines, then its inputs, then its constants.
struct Body {
  __attribute__((always_inline)) int first_constant() const { return line_count + input_count; }
  __attribute__((always_inline)) int register_count() const { return first_constant() + constant_count; }

  const BodyLine* lines;
  int line_count, input_count, constant_count, output_count;
  BodyCode code;  // null where it must be interpreted
};

// A body without lines, whose code is prebuilt up to order 1. It takes a matrix by columns, and gives the
// inverse, log |determinant| and its sign.
struct Inversion : Body {
  static constexpr int most_rows = 12;

  double constants[1];  // the rows
};

// A run of a map has a slot for each row. Its constants are columns of data. It keeps the columns of slopes
// that are not among those, and then the Hessian of its rows' sum, weighed by their adjoints.
struct MapLayout {
  static constexpr int most_inputs = 24;

  int input_count = 0, data_count = 0, slope_count = 0;
  int slope_columns[most_inputs] = {};  // of each input, among both kinds of column
};

struct SlotRun {
  // A sum has constant factors. The sources of a sum of products come in pairs.
  enum class Kind : std::uint8_t { sums, products, quotients, calls, repeats, map, subgraph };

  Kind kind;
  bool is_chain;  // whether one of its operations may read another
  // Of calls: a bit for each argument that is no constant, and the list of those by which there is a slope.
  std::uint8_t active, sloped_count, sloped[max_arity];
  Slot begin, end;
  std::uint32_t first_constant;
  // Of calls, among the partials up to each order from the first on. A map has only the first, among the
  // slopes.
  std::uint32_t first_number[max_order];
  union {
    const Function* function;
    const Body* body;
    const MapLayout* map;
  };
};

struct SweepArrays {
  // Slot n reads sources[e], for e in [starts[n], starts[n + 1]). A repeat or a map has its inputs at its
  // first slot.
  const std::uint32_t* starts;
  const Slot* sources;
  const double* constants;
  // Those of each call by its sloped arguments, as partial_number() has them but without the value.
  const double* partials;
  int partial_order;
  const double* slopes;
  Storage storage;
};

// Sweeps runs that hold no subgraph, on one order of tmbpy/numbers.hpp. At order 0, forward() takes no calls
// and no maps.
struct LaneSweep {
  using Pass = void (*)(const SweepArrays&, const SlotRun* first, const SlotRun* last);

  int order;
  int width, vector_count;  // lanes in a vector, and vectors for each derivative of a slot
  Pass forward, reverse;
};

}  // namespace tmbpy
