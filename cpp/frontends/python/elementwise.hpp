// Applying a function of numbers across arrays that broadcast.
#pragma once

#include "frontends/python/array.hpp"

namespace tmbpy::python {

// As many as any density takes.
inline constexpr int max_operands = 5;
// Looking for Ctrl-C costs about as much as one element's arithmetic.
inline constexpr Index elements_per_poll = 1024;

inline bool varies(const Real& a, const Real& b) {
  return a.depends_on_parameters() || b.depends_on_parameters();
}

// Numbers and arrays that broadcast together. If all are numbers, nothing is allocated.
class Operands {
 public:
  Operands(const Value* values, int count);
  Operands(const Operands&) = delete;

  Type dtype(int k) const { return arrays_[k] ? arrays_[k]->dtype : values_[k].type; }
  Type common_dtype() const;
  const Dims& shape() const { return shape_; }
  // Fails unless one operand has the whole shape.
  void require_one_of_full_shape(const char* function) const;
  // Broadcasts further, to exactly this shape.
  void stretch(const Dims& shape);

  // `function` takes one element of each operand, and gives one of type `dtype`.
  template <class Function>
  Value map(Type dtype, const Function& function) const {
    if (gives_array_) return map_arrays(dtype, std::cref(function));
    Real elements[max_operands];
    for (int k = 0; k < count_; ++k) elements[k] = values_[k].number;
    return Value(dtype, function(elements), true);
  }

 private:
  Value map_arrays(Type dtype, const std::function<Real(const Real*)>& function) const;

  const Value* values_;
  int count_;
  const Array* arrays_[max_operands] = {};  // null for a number
  std::vector<Array> made_;                 // of lists and the like
  bool gives_array_ = false;
  Dims shape_;
};

// How an operator applies to two numbers, by NumPy's rules.
struct Rule {
  enum class Kind { arithmetic, ordering, equality, identity, membership };
  // Which digits of integers decide the result. Those beyond 2**53 are not kept.
  enum class Digits { leading, uncancelled, all };
  Operator op;
  const char* symbol;
  const char* ufunc;  // NumPy's name, if a model has it
  Kind kind;
  // Each is null where it does not apply. Booleans without a rule of their own are integers, and such
  // integers floats.
  Real (*on_floats)(const Real&, const Real&) = nullptr;
  double (*on_integers)(double, double) = nullptr;
  Digits digits = Digits::leading;
  Real (*on_booleans)(const Real&, const Real&) = nullptr;
};
// In the order of Operator.
extern const Rule rules[static_cast<int>(Operator::not_in) + 1];
inline const Rule& rule(Operator op) { return rules[static_cast<int>(op)]; }
inline const char* symbol(Operator op) { return rule(op).symbol; }
inline bool is_comparison(Operator op) {
  return rule(op).kind == Rule::Kind::ordering || rule(op).kind == Rule::Kind::equality;
}

// On numbers whose common type is `dtype`.
Type result_type(Operator op, Type dtype);
Real compute(Operator op, Type dtype, const Real& a, const Real& b);
Value operate_elementwise(Operator op, const Value& a, const Value& b);

// For a test that must see a NaN that only the guard of x knows of, and holds whether there is one or not.
Real exposed(const Real& x);
Real is_nan(const Real& x);

// Either may be sparse.
Value multiply_matrices(const Value& a, const Value& b);
// Where at least one operand is sparse.
Value operate_sparse(Operator op, const Value& a, const Value& b);

}  // namespace tmbpy::python
