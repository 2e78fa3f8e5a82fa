// Applying a function of numbers across arrays that broadcast.
#pragma once

#include <functional>

#include "frontends/python/array.hpp"

namespace tmbpy::python {

inline constexpr int max_operands = 5;

// Numbers and arrays that broadcast together. If all are numbers, nothing is allocated.
class Operands {
 public:
  Operands(const Value* values, int count);

  Type dtype(int k) const { return arrays_.empty() ? values_[k].type : arrays_[k].dtype; }
  Type common_dtype() const;
  const Dims& shape() const { return shape_; }
  // Fails unless one operand has the whole shape.
  void require_one_of_full_shape(const char* function) const;
  // Broadcasts further, to exactly this shape.
  void stretch(const Dims& shape);

  // `function` takes one element of each operand, and gives one of type `dtype`.
  template <class Function>
  Value map(Type dtype, const Function& function) const {
    if (!arrays_.empty()) return map_arrays(dtype, std::cref(function));
    Real elements[max_operands];
    for (int k = 0; k < count_; ++k) elements[k] = values_[k].number;
    return Value(dtype, function(elements), true);
  }

 private:
  void make_arrays();
  Value map_arrays(Type dtype, const std::function<Real(const Real*)>& function) const;

  const Value* values_;
  int count_;
  std::vector<Array> arrays_;
  Dims shape_;
};

// An arithmetic operator or a comparison, on numbers whose common type is `dtype`, by NumPy's rules.
Type result_type(Operator op, Type dtype);
Real compute(Operator op, Type dtype, const Real& a, const Real& b);
Value operate_elementwise(Operator op, const Value& a, const Value& b);
const char* symbol(Operator op);

// NaN if either is.
Real maximum(const Real& a, const Real& b);
Real minimum(const Real& a, const Real& b);
Real is_nan(const Real& x);

Value multiply_matrices(const Value& a, const Value& b);
// Where at least one operand is sparse.
Value operate_sparse(Operator op, const Value& a, const Value& b);

}  // namespace tmbpy::python
