// function_table.hpp at run time: each of its functions by name, with all that is known of it.
#pragma once

#include <string_view>
#include <vector>

#include "tmbpy/random.hpp"
#include "tmbpy/real.hpp"

namespace tmbpy::stats {

inline constexpr int max_entry_arity = 5;

enum class Kind { density, cumulative, quantile, sampler, special };

// Who can call a function by its name. `none` in the table means that there is no such function.
enum class Reach {
  foreign,    // Python models, and only under a name of math or SciPy
  python,     // Python
  tmb,        // templates too, where a density takes `give_log`, and a sampler may take a count first
  tmb_log,    // likewise, for a p or q function that takes `give_log` there
  tmb_apart,  // likewise, but TMB's differs from ours, so TMB.hpp defines it by hand
};

enum class Support {
  line,
  interval,  // between two of the parameters
  positive,
  zero_or_positive,  // with a mass at 0
  unit,
  counts,
};

// A distribution of scipy.stats. `arguments` are ours, as Python expressions in its shapes, and those left
// out keep their defaults. positive() marks a shape for which we allow 0 and SciPy does not.
struct ScipyFamily {
  const char *name = "", *arguments = "";
};

// An entry ignores what does not apply to it.
struct Options {
  bool log = false;
  bool lower_tail = true;
  Generator* generator = nullptr;  // needed by samplers
};

struct Entry {
  const char* name;  // lives as long as the process, so it can serve as Place::function
  Kind kind;
  Reach reach;
  int arity;
  // A sampler reads its arguments' values, and gives a constant.
  Real (*call)(const Real* arguments, const Options& options);

  // The rest of its row. A special function is its own family, on the line.
  const char* family;
  const char* parameters;  // in brackets, as in a Python `def`
  Support support;
  const char* description;
  ScipyFamily scipy = {};
  // In Python the last parameter is given by keyword, as `scale` or as `rate`, since R and TMB disagree.
  bool takes_rate = false;
  // The density repeats along the line, and each turn holds all the probability.
  bool is_periodic = false;

  // For a density, those of its distribution, or null if it has none.
  const Entry *cumulative = nullptr, *sampler = nullptr;

  bool is_discrete() const { return support == Support::counts; }
};

// A distribution of a vector.
struct VectorFamily {
  const char *density_name, *sampler_name;
  Support support;  // of each element
  Real (*density)(const std::vector<Real>& x, const std::vector<Real>& parameters, bool give_log);
  std::vector<double> (*sampler)(Generator& generator, double total, const std::vector<double>& parameters);
};

TMBPY_API const std::vector<Entry>& catalogue();
TMBPY_API const std::vector<VectorFamily>& vector_families();

// Fails if there is none.
TMBPY_API const Entry& find_entry(std::string_view name);

}  // namespace tmbpy::stats
