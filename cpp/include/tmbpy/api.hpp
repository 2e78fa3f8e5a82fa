// What every header of the runtime needs.
#pragma once

#include <cstddef>

// Marks what compiled models and the Python extension may call. Everything else stays inside the runtime.
#define TMBPY_API __attribute__((visibility("default")))

namespace tmbpy {

using Index = std::ptrdiff_t;

}  // namespace tmbpy
