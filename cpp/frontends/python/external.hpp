// Calls from a compiled model back into Python, for tmbpy.external.
#pragma once

#include <functional>
#include <vector>

#include "tmbpy/context.hpp"

namespace tmbpy::python {

// As `answer` in src/tmbpy/compiler/dsl/external.py takes it.
struct ExternalRequest {
  Index number;
  std::vector<Shape> shapes;  // of the arguments
  std::vector<double> points;
  // Without an order it asks for the values at once, and an exception is then an error and not a NaN.
  int order = -1;
  std::vector<Index> by = {};
};

struct ExternalAnswer {
  Shape shape;  // of the function's result
  std::vector<double> numbers;
};

// It may be called on any thread.
TMBPY_API void set_external_caller(std::function<ExternalAnswer(const ExternalRequest&)> caller);

}  // namespace tmbpy::python
