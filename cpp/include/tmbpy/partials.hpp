// An operation on up to three numbers. In place of a pullback it supplies its partial derivatives to third
// order, a block at a time, and says which of them are zero.
#pragma once

namespace tmbpy {

inline constexpr int max_arity = 3;
inline constexpr int max_order = 3;
inline constexpr int max_partials = 20;
inline constexpr int block_size = 64;

// Partial derivatives are numbered by order, then alphabetically:
//   one argument    f  x  xx  xxx
//   two             f  x y  xx xy yy  xxx xxy xyy yyy
//   three           f  x y z  xx xy xz yy yz zz  xxx xxy xxz xyy xyz xzz yyy yyz yzz zzz
constexpr int partial_count(int arity, int order) {
  int count = 1;
  for (int k = 1; k <= arity; ++k) count = count * (order + k) / k;
  return count;
}

// The number of the partial that differentiates x, y and z times by the three arguments.
constexpr int partial_number(int arity, int x, int y = 0, int z = 0) {
  const int order = x + y + z, rest = y + z;
  const int before = order == 0 ? 0 : partial_count(arity, order - 1);
  return before + (arity == 3 ? rest * (rest + 1) / 2 + z : rest);
}

struct Function;

// A count of numbers, rounded up to fill the widest SIMD registers.
inline constexpr int most_lanes = 8;
template <class Count>
constexpr Count padded(Count count) {
  return (count + most_lanes - 1) / most_lanes * most_lanes;
}

// One request. Every array has room for padded(count), and none overlaps an output.
struct Block {
  int count;                           // at most block_size
  int order;                           // fill the first partial_count(arity, order) outputs
  unsigned active;                     // bit k is clear if no derivative by argument k will be read
  const double* const* arguments;      // arguments[k][i]
  double* const* partials;             // partials[number][i]: plain derivatives, without factorials
  const Function* function = nullptr;  // whose `evaluate` this is given to, when the engine calls it
};

// What the planner must know of a function that is made of pieces, or has an edge.
enum class Piece : unsigned char {
  smooth,
  root,        // its derivatives are infinite where its first argument is 0
  step,        // constant in pieces
  comparison,  // a step that is tied where its two arguments are equal, or its only one is 0
  size,        // |x|, which is tied at 0
  norm,        // the root of a sum of squares, likewise
  choice,      // (mask, if_true, if_false)
  gate,        // (step, x): their product
};

struct Function {
  const char* name;
  int arity;
  // Safe on any thread, and never throws: outside its domain a function is NaN.
  void (*evaluate)(const Block& block);
  // Bit n is set if partial n is zero everywhere, which keeps Hessians sparse. It need not be written then.
  unsigned zero_partials = 0;
  Piece piece = Piece::smooth;
  double cost = 50;  // roughly, in nanoseconds; those with SIMD code are far cheaper
};

}  // namespace tmbpy
