// Runs a kernel over one block of terms. Deciding what to do costs once for the block, not once for each
// term.
#include "numeric/lanes/vector.hpp"

namespace tmbpy::TMBPY_LANES {
namespace {

template <class Formula>
TMBPY_INLINE void map(const Instruction& step, double* const* registers, int count, Formula formula) {
  const double* a = registers[step.operands[0]];
  const double* b = registers[step.operands[1]];
  double* result = registers[step.result];
  const auto one = [&](int i) { store(result + i, formula(load(a + i), load(b + i))); };
  if (count == block_size) {
#pragma GCC unroll 8
    for (int i = 0; i < block_size; i += width) one(i);
  } else {
    for (int i = 0; i < count; i += width) one(i);
  }
}

void call(const Instruction& step, const std::int32_t* results, double* const* registers, int count) {
  const double* arguments[max_arity];
  double* partials[max_partials];
  for (int k = 0; k < max_arity; ++k) arguments[k] = registers[step.operands[k]];
  for (int k = 0; results[k] >= 0; ++k) partials[k] = registers[results[k]];
  step.function->evaluate({count, step.order, step.active, arguments, partials, step.function});
}

void interpret(const Instruction* begin, const Instruction* end, const std::int32_t* call_results,
               double* const* registers, int count) {
  for (const Instruction* step = begin; step != end; ++step) {
    switch (step->op) {
      case Op::add:
        map(*step, registers, count, [](Vector a, Vector b) { return a + b; });
        break;
      case Op::subtract:
        map(*step, registers, count, [](Vector a, Vector b) { return a - b; });
        break;
      case Op::multiply:
        map(*step, registers, count, [](Vector a, Vector b) { return a * b; });
        break;
      case Op::strong_multiply:
        map(*step, registers, count, [](Vector a, Vector b) { return strong_multiply(a, b); });
        break;
      case Op::divide:
        map(*step, registers, count, [](Vector a, Vector b) { return a / b; });
        break;
      case Op::negate:
        map(*step, registers, count, [](Vector a, Vector) { return -a; });
        break;
      case Op::input:
        map(*step, registers, count, [](Vector a, Vector) { return a; });
        break;
      case Op::call:
        call(*step, call_results + step->result, registers, count);
        break;
      case Op::constant:
      case Op::linear:
      case Op::application:
      case Op::result:
        break;  // no kernel has these
    }
  }
}

template <int Vectors>
TMBPY_INLINE void combine_at(Index i, double* y, const double* start, const double* const* rows,
                             const double* factors, int count) {
  Vector sums[Vectors] = {};
  for (int k = 0; k < count; ++k) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v)
      sums[v] = multiply_add(all(factors[k]), load(rows[k] + i + v * width), sums[v]);
  }
#pragma GCC unroll 4
  for (int v = 0; v < Vectors; ++v)
    store(y + i + v * width, start ? load(start + i + v * width) + sums[v] : sums[v]);
}

void combine(double* y, const double* start, const double* const* rows, const double* factors, int count,
             Index size) {
  Index i = 0;
  for (; i + 4 * width <= size; i += 4 * width) combine_at<4>(i, y, start, rows, factors, count);
  for (; i < size; i += width) combine_at<1>(i, y, start, rows, factors, count);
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
const RowLoops row_loops = {combine, larger, raise, add_squared_ratios};

}  // namespace tmbpy::TMBPY_LANES
