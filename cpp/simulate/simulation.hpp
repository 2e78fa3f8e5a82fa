// What is done with the trace of a Python model. Each function refuses, naming a variable, where it would
// have to guess.
#pragma once

#include "simulate/trace.hpp"

namespace tmbpy::simulation {

// Arrays of data, by their numbers.
struct Survey {
  std::vector<Index> observed;  // the first argument of a density
  std::vector<Index> by_hand;   // the others that meet parameters in terms that are not densities
  Place term;                   // the line of one such term
};

// All data must have the role `observed`.
TMBPY_API Survey survey(const Model& model, Inputs inputs);

struct Draw {
  Numbers values;  // of all inputs
  std::vector<bool> is_drawn;
  // It rests on values that it has replaced. Drawing again from its own values, with the same seed, ends
  // that.
  bool is_stale = false;
};

// With `mapped`, the values of the parameters that map fixes, it requires that all observations are drawn.
TMBPY_API Draw draw(const Model& model, Inputs inputs, std::uint64_t seed,
                    const std::optional<Numbers>& mapped);

// An observation y, whose density's first argument is offset + slope × z. z is y, or the increasing function
// of it that makes this so.
struct Observation {
  Index input, number;
  std::string density;
  bool is_discrete;
  double z, slope, offset;
  // The latest observation that its density takes as known, or -1.
  Index needs;
};

// `ranks` gives each input's place in the order of prediction.
TMBPY_API std::vector<Observation> list_observations(const Model& model, Inputs inputs,
                                                     const std::vector<Index>& ranks);

}  // namespace tmbpy::simulation
