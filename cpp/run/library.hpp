// Loading a compiled model.
#pragma once

#include <string>

#include "tmbpy/context.hpp"

namespace tmbpy {

using ModelEntry = decltype(&tmbpy_model);

// Each path is read once, and what later happens to its file does no harm. Callers must take turns.
ModelEntry load_library(const std::string& path);

}  // namespace tmbpy
