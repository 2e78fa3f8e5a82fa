// Every elementwise function of special.hpp, distributions.hpp and random.hpp, by name.
#pragma once

#include <string_view>
#include <vector>

#include "tmbpy/random.hpp"
#include "tmbpy/real.hpp"

namespace tmbpy::stats {

inline constexpr int max_entry_arity = 5;

// An entry ignores what does not apply to it.
struct Options {
  bool log = false;
  bool lower_tail = true;
  Generator* generator = nullptr;  // needed by entries that draw
};

struct Entry {
  const char* name;  // lives as long as the process, so it can serve as Place::function
  int arity;
  bool draws;  // an r function: it reads its arguments' values, and gives a constant
  Real (*call)(const Real* arguments, const Options& options);
};

TMBPY_API const std::vector<Entry>& catalogue();

// Fails if there is none.
TMBPY_API const Entry& find_entry(std::string_view name);

}  // namespace tmbpy::stats
