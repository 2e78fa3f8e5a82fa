// What a container leaves the process of the machine, and refusing a job that cannot fit.
#pragma once

#include <cmath>
#include <string>

#include "tmbpy/api.hpp"

namespace tmbpy {

struct Quota {
  double bytes = HUGE_VAL, processors = HUGE_VAL;
};

// The tightest limits of the process's control groups and their ancestors, of version 1 or 2. `root` is put
// before every path.
TMBPY_API Quota read_quota(const std::string& root);

// The process's own, at most a second old.
TMBPY_API Quota current_quota();

// Fails with a memory error that names `what` and its size, unless `bytes` fit in the machine's memory and
// the container's quota.
TMBPY_API void require_memory(double bytes, const std::string& what);

}  // namespace tmbpy
