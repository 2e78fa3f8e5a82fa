// Where each value that is not finite came from, so that a failed objective can name its cause.
#pragma once

#include <cmath>
#include <cstring>
#include <initializer_list>
#include <optional>

#include "base/error.hpp"
#include "record/guards.hpp"
#include "tmbpy/context.hpp"

namespace tmbpy {

// The runtime's view of the inside of a Real.
namespace ad {
struct RealAccess {
  static constexpr std::uint32_t random_mark = Real::random_mark;
  static std::uint32_t& marks(Real& x) { return x.marks_; }
  static std::uint32_t marks(const Real& x) { return x.marks_; }
  static constexpr std::uint32_t nest_tape = ~0u;  // no tape of CppAD's has this number: see record/nest.hpp
  static std::uint32_t tape(const Real& x) { return x.tape_[0]; }
  static std::uint32_t nest(const Real& x) { return x.tape_[2]; }
  static std::uint32_t address(const Real& x) { return x.tape_[1]; }  // parameter k is at k + 1
  // One field serves both, since only a value that is finite needs a guard.
  static std::uint32_t fault(const Real& x) { return std::isfinite(x.value_) ? 0 : x.marks_ & ~random_mark; }
  static Guard guard(const Real& x) { return std::isfinite(x.value_) ? x.marks_ & ~random_mark : 0; }

  // Callers copy a Real in a wide and a narrow piece, and would wait for any that is stored in smaller ones.
  static Real with_marks(const Real& x, std::uint32_t marks) {
    typedef std::uint64_t Pair __attribute__((vector_size(16)));
    const std::uint32_t rest[] = {x.tape_[0], x.tape_[1], x.tape_[2], marks};
    std::uint64_t words[3];
    std::memcpy(words, &x.value_, sizeof(double));
    std::memcpy(words + 1, rest, sizeof rest);
    const Pair first{words[0], words[1]};
    Real y;
    std::memcpy(static_cast<void*>(&y), &first, sizeof first);
    std::memcpy(&y.tape_[2], words + 2, sizeof *words);
    return y;
  }
  static Real bare(Real x) {
    x.marks_ = 0;
    return x;
  }
  static Real nested(Real outside, std::uint32_t nest, std::uint32_t node) {
    outside.tape_[0] = nest_tape, outside.tape_[1] = node, outside.tape_[2] = nest;
    outside.marks_ &= random_mark;
    return outside;
  }
  // The variable at an address on the tape of `other`.
  static Real variable_at(std::uint32_t address, double value, const Real& other) {
    Real x = value;
    x.tape_[0] = other.tape_[0], x.tape_[1] = address, x.tape_[2] = other.tape_[2];
    return with_marks(x, 0);
  }
};
}  // namespace ad
using ad::RealAccess;

// Collects the faults of the thread that made it, for as long as it lives.
class FaultLog {
 public:
  FaultLog();
  FaultLog(const FaultLog&) = delete;
  ~FaultLog();

  // Each gives the number of a fault, or 0 if the thread has no log.
  static std::uint32_t blame_operation(const char* name, double result, const Real* operands, Index count);
  static std::uint32_t blame_in_words(std::string reason);
  static std::uint32_t blame_input(const Input& input, Index position);

  // Nothing if x is finite.
  std::optional<Blame> explain(const Real& x) const;

 private:
  struct Fault {
    Place place;
    double result;
    const char* operation;
    int arity;
    double operands[3];
    const Input* input;
    Index position;
  };

  static std::uint32_t add(const Fault& fault);

  std::vector<Fault> faults_;
  std::vector<std::string> reasons_;  // by the position of a fault that has no operation and no input
};

// Completes the result of an operation with what it inherits from the operands.
template <class... Operands>
__attribute__((always_inline)) inline Real inherit(const Real& result, const char* operation,
                                                   const Operands&... operands) {
  const double value = result.value();
  const std::uint32_t inherited = (RealAccess::marks(operands) | ...);
  std::uint32_t marks = result.depends_on_parameters() ? inherited & RealAccess::random_mark : 0;
  if (__builtin_expect(!std::isfinite(value) || (inherited & ~RealAccess::random_mark), false)) {
    const Real all[] = {operands...};
    marks |= std::isfinite(value) ? join_guards(all, sizeof...(operands))
                                  : FaultLog::blame_operation(operation, value, all, sizeof...(operands));
  }
  return RealAccess::with_marks(result, marks);
}

}  // namespace tmbpy
