// What each guard of a recording stands for. Most are only ever joined to others, so they stay off the tape
// until a variable is asked for.
#pragma once

#include "base/buffer.hpp"
#include "record/guards.hpp"

namespace tmbpy {

class GuardList {
 public:
  // A new guard that is NaN where this variable is not finite.
  Guard watch(const Real& x);
  Guard join(Guard a, Guard b);
  // It is 0 or NaN. `like` is any variable of the tape.
  Real variable_of(Guard guard, const Real& like);
  // The addresses of the variables that a guard watches.
  std::vector<std::uint32_t> watched_by(Guard guard) const;

 private:
  struct Entry {
    Guard first, second;    // or 0 and the address that is watched
    std::uint32_t address;  // of its own variable, or 0
  };

  Guard add(Guard first, Guard second);

  Buffer<Entry> entries_{{0, 0, 0}};
};

}  // namespace tmbpy
