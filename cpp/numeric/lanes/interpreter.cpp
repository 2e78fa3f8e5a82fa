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

}  // namespace

const Interpreter interpreter = interpret;

}  // namespace tmbpy::TMBPY_LANES
