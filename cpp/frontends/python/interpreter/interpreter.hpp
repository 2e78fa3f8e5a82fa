// Runs a translated Python model without compiling it.
//
// Its C++ only calls the prebuilt runtime, in the few forms that compiler/dsl/expressions.py and link.py
// spell and templates/model.cpp.j2 lays out. So that same text is read into closures, which make the same
// calls.
#pragma once

#include "run/library.hpp"

namespace tmbpy::python {

// From the file of a model's C++. Each path is read once. Callers must take turns.
TMBPY_API const Library& load_interpreted(const std::string& path);

}  // namespace tmbpy::python
