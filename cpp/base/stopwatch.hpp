// Where evaluation spends its time.
#pragma once

#include <array>
#include <chrono>

#include "tmbpy/api.hpp"

namespace tmbpy {

enum class Phase { coefficients, terms, general_path, assembly, factorization, solves, inverse_subset };

inline constexpr const char* phase_names[] = {"coefficients",  "terms",  "general path",  "assembly",
                                              "factorization", "solves", "inverse subset"};

struct PhaseTime {
  Index calls = 0;
  double seconds = 0;
};

class Stopwatch {
 public:
  template <class Work>
  auto time(Phase phase, Work work) {
    struct Lap {
      PhaseTime& total;
      std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
      ~Lap() {
        ++total.calls;
        total.seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      }
    } lap{phases[static_cast<int>(phase)]};
    return work();
  }

  std::array<PhaseTime, std::size(phase_names)> phases;
};

}  // namespace tmbpy
