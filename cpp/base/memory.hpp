// Refusing a job that cannot fit, before it is started.
#pragma once

#include <string>

#include "tmbpy/api.hpp"

namespace tmbpy {

// Fails with a memory error that names `what` and its size, unless `bytes` fit in the machine's memory and
// the container's quota.
TMBPY_API void require_memory(double bytes, const std::string& what);

}  // namespace tmbpy
