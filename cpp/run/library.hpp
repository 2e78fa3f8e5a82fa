// Loading a compiled model.
#pragma once

#include <string>

#include "base/error.hpp"
#include "tmbpy/context.hpp"

namespace tmbpy {

// It stays loaded: recordings point to its functions, and exceptions to its types and texts.
struct Library {
  std::function<void(Context&, Real& objective)> entry;
  std::uintptr_t start;           // its address
  CallStack::FindLine find_line;  // empty if the model keeps its line current itself
};

// The library stays loaded, and what later happens to its file does no harm.
TMBPY_API void* load_symbol(const std::string& path, const char* name);

// Each path is read once. Callers must take turns.
TMBPY_API const Library& load_library(const std::string& path, CallStack::FindLine find_line);

// Runs the model, and turns whatever it throws into an Error that points to its line.
Real run_library(const Library& library, Context& context);

}  // namespace tmbpy
