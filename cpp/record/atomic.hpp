// The one atomic operation, through which every Recorder::Callee gets onto CppAD's tape.
#pragma once

#include "record/cppad.hpp"
#include "record/recorder.hpp"

namespace tmbpy {

class Recorder::Atomic : public CppAD::atomic_four<double> {
 public:
  Atomic() : CppAD::atomic_four<double>("tmbpy") {}

 private:
  template <class T>
  using Vector = CppAD::vector<T>;
  using CppAD::atomic_four<double>::forward;
  using CppAD::atomic_four<double>::reverse;

  // Only Recorder::sweep needs these: Taylor coefficients to order 2, of a Function.
  bool forward(std::size_t call_id, const Vector<bool>&, std::size_t, std::size_t order,
               const Vector<double>& x, Vector<double>& y) override;
  bool reverse(std::size_t call_id, const Vector<bool>&, std::size_t order, const Vector<double>& x,
               const Vector<double>&, Vector<double>& x_weights, const Vector<double>& y_weights) override;
};

}  // namespace tmbpy
