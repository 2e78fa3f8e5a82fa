// Errors, and the place in the user's model to which they point.
#pragma once

#include "tmbpy/api.hpp"

namespace tmbpy {

// The built-in Python exception that an error also is, beside tmbpy.ModelError.
enum class ErrorKind {
  value,
  type,
  index,
  key,
  name,
  attribute,
  zero_division,
  overflow,
  assertion,
  runtime,
  memory
};

// Ends the run with a Python exception. The message is a printf format; the current place is added to it.
[[noreturn]] TMBPY_API void fail(ErrorKind kind, const char* format, ...)
    __attribute__((format(printf, 2, 3)));

struct CallStack;

// Where a running model is. Errors and values that are not finite are blamed on it. Strings are not copied.
struct Place {
  const char* file = nullptr;
  int line = 0;
  const char* function = nullptr;  // the density or function being applied, if any
  Index element = -1;              // its flat position among the results, if they are an array
  // A template cannot keep its line current. Its stack stands for the line, and `trace` takes that on demand.
  const CallStack* stack = nullptr;
  const CallStack* (*trace)() = nullptr;
};

// The calling thread's place, for models to update. The reference stays good for the whole run.
TMBPY_API Place& current_place();

// Throws if the user has pressed Ctrl-C. It costs a few nanoseconds, so any long loop may call it.
TMBPY_API void poll_interrupt();

}  // namespace tmbpy
