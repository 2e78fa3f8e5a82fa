// A function that a model gives to a solver. It is recorded once, for all values of its variables.
//
// Whatever it reads from outside, data included, becomes a parameter of its formula. So the functions of
// different subjects have one formula. Where it branches, it is run once for each way, and masks choose.
#pragma once

#include "ir/formula.hpp"
#include "tmbpy/real.hpp"

namespace tmbpy {

using Reals = std::vector<Real>;

struct Callback {
  using Code = std::function<Reals(const Reals& variables)>;

  // The variables, and then the parameters.
  Formula formula{0};
  Index variable_count = 0;
  Reals parameters;
  // What was raised on a way that therefore gives NaN, if anything.
  std::string complaint;
};

// `start` need only be a place where the code can run.
Callback record_callback(const Callback::Code& code, const Reals& start);

// Only the way that the code takes at `point`, which holds where its comparisons come out as they do there.
struct Way {
  Callback callback;
  std::size_t turn_count;
};
Way record_way(const Callback::Code& code, const Reals& point);

// Some of its outputs, which read no other variables than these.
Callback part_of(const Callback& whole, const Nodes& variables, const Nodes& outputs);

// Whether one is being recorded on this thread.
bool is_in_callback();

// branch() of a number that is known to be 0 or 1.
bool branch_on_mask(const Real& mask);

}  // namespace tmbpy
