// Runs a kernel over one block of terms. Deciding what to do costs once for the block, not once for each
// term.
#include "numeric/lanes/vector.hpp"

namespace tmbpy::TMBPY_LANES {
namespace {

// The results of one step stay in so many of the processor's registers, since stores are what takes the time.
constexpr int tile_vectors = 8;

// Runs the steps up to the next call on the terms from `first` on, and gives the one that it stops at.
template <int Vectors>
const Instruction* calculate(const Instruction* step, const Instruction* end, double* const* registers,
                             int first) {
  Vector held[Vectors] = {};
#define TMBPY_FOR_EACH(statement)                             \
  _Pragma("GCC unroll 8") for (int v = 0; v < Vectors; ++v) { \
    Vector& x = held[v];                                      \
    statement;                                                \
  }
  for (; step != end && step->action != Action::call; ++step) {
    const double* const second = registers[step->operands[1]] + first;
    const double* const third = registers[step->operands[2]] + first;
    const auto b = [=](int v) { return load(second + v * width); };
    const auto c = [=](int v) { return load(third + v * width); };
    if (!step->is_chained) {
      const double* const from = registers[step->operands[0]] + first;
      TMBPY_FOR_EACH(x = load(from + v * width))
    }
    switch (step->action) {  // clang-format off
      case Action::negate: TMBPY_FOR_EACH(x = -x) break;
      case Action::add: TMBPY_FOR_EACH(x += b(v)) break;
      case Action::subtract: TMBPY_FOR_EACH(x -= b(v)) break;
      case Action::subtract_from: TMBPY_FOR_EACH(x = b(v) - x) break;
      case Action::multiply: TMBPY_FOR_EACH(x *= b(v)) break;
      case Action::strong_multiply: TMBPY_FOR_EACH(x = strong_multiply(x, b(v))) break;
      case Action::divide: TMBPY_FOR_EACH(x /= b(v)) break;
      case Action::divide_into: TMBPY_FOR_EACH(x = b(v) / x) break;
      case Action::add_product: TMBPY_FOR_EACH(x += b(v) * c(v)) break;
      case Action::subtract_product: TMBPY_FOR_EACH(x -= b(v) * c(v)) break;
      case Action::add_strong_product: TMBPY_FOR_EACH(x += strong_multiply(b(v), c(v))) break;
      case Action::subtract_strong_product: TMBPY_FOR_EACH(x -= strong_multiply(b(v), c(v))) break;
      case Action::copy: case Action::call: break;
    }  // clang-format on
    if (!step->is_kept) continue;
    double* const to = registers[step->result] + first;
    TMBPY_FOR_EACH(store(to + v * width, x))
  }
#undef TMBPY_FOR_EACH
  return step;
}

void call(const Instruction& step, const std::int32_t* results, double* const* registers, int count) {
  const double* arguments[max_arity];
  double* partials[max_partials];
  for (int k = 0; k < max_arity; ++k) arguments[k] = registers[step.operands[k]];
  for (int k = 0; results[k] >= 0; ++k) partials[k] = registers[results[k]];
  step.function->evaluate({count, step.order, step.active, arguments, partials, step.function});
}

void interpret(const Instruction* step, const Instruction* end, const std::int32_t* call_results,
               double* const* registers, int count) {
  static constexpr decltype(&calculate<1>) by_vectors[tile_vectors] = {
      calculate<1>, calculate<2>, calculate<3>, calculate<4>,
      calculate<5>, calculate<6>, calculate<7>, calculate<8>};
  while (step != end && count > 0) {
    const Instruction* next = step + 1;
    if (step->action == Action::call) call(*step, call_results + step->result, registers, count);
    for (int first = 0; step->action != Action::call && first < count; first += tile_vectors * width) {
      const int last = (count - 1 - first) / width;
      next = by_vectors[last < tile_vectors ? last : tile_vectors - 1](step, end, registers, first);
    }
    step = next;
  }
}

template <int Vectors, bool is_scaled>
TMBPY_INLINE void combine_at(Index i, double* y, const double* start, const double* h,
                             const double* const* rows, const double* factors, int count) {
  Vector sums[Vectors] = {};
  for (int k = 0; k < count; ++k) {
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v)
      sums[v] = multiply_add(all(factors[k]), load(rows[k] + i + v * width), sums[v]);
  }
#pragma GCC unroll 8
  for (int v = 0; v < Vectors; ++v) {
    const Index at = i + v * width;
    const Vector sum = is_scaled ? load(h + at) * sums[v] : sums[v];
    store(y + at, start ? load(start + at) + sum : sum);
  }
}

template <bool is_scaled>
void advance(double* y, const double* start, const double* h, const double* const* rows,
             const double* factors, int count, Index size) {
  Index i = 0;
  for (; i + 8 * width <= size; i += 8 * width)
    combine_at<8, is_scaled>(i, y, start, h, rows, factors, count);
  for (; i + 3 * width <= size; i += 3 * width)
    combine_at<3, is_scaled>(i, y, start, h, rows, factors, count);
  for (; i < size; i += width) combine_at<1, is_scaled>(i, y, start, h, rows, factors, count);
}

void combine(double* y, const double* start, const double* const* rows, const double* factors, int count,
             Index size) {
  advance<false>(y, start, nullptr, rows, factors, count, size);
}

// Together the two estimates shrink as h⁸.
void judge(double* excess, const double* fifth, const double* third, const double* const* scales,
           Index row_count, Index stride, double weight) {
  constexpr double tiny = 0x1p-1022;
  for (Index i = 0; i < stride; i += width) {
    Vector high = {}, low = {};
    for (Index r = 0; r < row_count; ++r) {
      const Vector inverse = 1 / load(scales[r] + i);
      const Vector a = load(fifth + r * stride + i) * inverse, b = load(third + r * stride + i) * inverse;
      high = multiply_add(a, a, high), low = multiply_add(b, b, low);
    }
    store(excess + i, weight * high * (high / (high + 0.01 * low + tiny)) + tiny);
  }
  for (Index i = 0; i < stride; i += width) store(excess + i, log(load(excess + i)) / 16);
  for (Index i = 0; i < stride; i += width) store(excess + i, exp(load(excess + i)));
}

void larger(double* y, const double* a, const double* b, Index size) {
  for (Index i = 0; i < size; i += width) {
    const Vector first = abs(load(a + i)), second = abs(load(b + i));
    store(y + i, first > second ? first : second);
  }
}

void raise(double* x, double exponent, Index size) {
  for (Index i = 0; i < size; i += width) store(x + i, exp(exponent * log(load(x + i))));
}

void add_squared_ratios(double* sums, const double* errors, const double* scales, Index size) {
  for (Index i = 0; i < size; i += width) {
    const Vector ratio = load(errors + i) / load(scales + i);
    store(sums + i, multiply_add(ratio, ratio, load(sums + i)));
  }
}

}  // namespace

const Interpreter interpreter = interpret;
const RowLoops row_loops = {combine, advance<true>, judge, larger, raise, add_squared_ratios};

}  // namespace tmbpy::TMBPY_LANES
