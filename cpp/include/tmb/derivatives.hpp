// The prebuilt part of autodiff:: and of atomic functions.
#pragma once

#include <functional>

#include "tmbpy/linalg.hpp"

namespace tmbpy::tmb {

using VectorFunction = std::function<linalg::Vector(const linalg::Vector&)>;

// One row for each value of `f`, flattened row by row. It can be differentiated in turn.
TMBPY_API linalg::Vector jacobian(const VectorFunction& f, const linalg::Vector& x);

// f(x), with masks in place of its branches, so that one recording holds for all x. Where those are too many,
// or are no comparisons, they stay branches. The address of `name` tells the function from others.
TMBPY_API linalg::Vector call_masked(const char* name, const VectorFunction& f, const linalg::Vector& x);

// A function that a template gives as code on plain numbers, with the code for Jᵀ w.
struct Atomic {
  const char* name;  // its address tells the function from others of that name
  linalg::Vector (*values)(const linalg::Vector& x);
  linalg::Vector (*pullback)(const linalg::Vector& x, const linalg::Vector& y, const linalg::Vector& w);
};

TMBPY_API linalg::Vector call_atomic(const Atomic& atomic, const linalg::Vector& x);

}  // namespace tmbpy::tmb
