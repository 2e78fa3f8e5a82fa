// All that a translated Python model includes: values, functions, and the run that gives it its inputs.
#pragma once

#include "tmbpy/error.hpp"
#include "tmbpy/python/value.hpp"

namespace tmbpy {
class Context;
}

namespace tmbpy::python {

// One call of a function.
class Scope {
 public:
  Scope(Value* arguments, const Value& cells) : arguments_(arguments), cells_(cells) {}

  Value argument(int position) { return static_cast<Value&&>(arguments_[position]); }
  // A variable that inner functions use. It lives for as long as one of them does.
  TMBPY_API Value& shared(Value initial);
  const Value& cells() const { return cells_; }

 private:
  Value* arguments_;
  Value cells_;
};

// The code of a function: a lambda that captures nothing but references to shared variables.
struct Body {
  template <class Lambda>
  Body(const Lambda& lambda)
      : captures(&lambda), size(sizeof lambda), run([](const void* self, Scope& scope) -> Value {
          return (*static_cast<const Lambda*>(self))(scope);
        }) {}

  const void* captures;
  std::size_t size;
  Value (*run)(const void* captures, Scope& scope);
};

struct Heading {
  const char* name;
  const char* parameters;  // as in Python, except that nothing follows the = of one with a default
  const char* file;        // null for tmbpy's own functions, whose errors belong to the line that called them
};

TMBPY_API Value make_function(const Heading& heading, Items defaults, const Body& body,
                              const Value& cells = None);

// The lazy iterator over one `for` of a comprehension. The body takes an item, and gives an iterable of
// results if `nested`, and otherwise one result. To give none, it returns skip().
TMBPY_API Value generate(const Value& iterable, const Body& body, const Value& cells, const char* file,
                         bool nested);
TMBPY_API Value skip();

// A function of the runtime's table, such as numpy.exp.
TMBPY_API Value builtin(const char* name);

// An entry of the catalogue of distributions and special functions. It takes the entry's arguments by
// position, and its options by keyword.
TMBPY_API Value catalogued(const char* entry);

[[noreturn]] TMBPY_API void raise_error(ErrorKind kind, const Value& message);

struct RunState;

// One run of a model, which derives from it and holds its helpers and constants as members. Whatever the
// model has made is freed when the run ends, cycles included.
class Run {
 public:
  TMBPY_API explicit Run(Context& context);
  TMBPY_API ~Run();
  Run(const Run&) = delete;

  void line(int number) { place_.line = number; }
  // The parameter or the data of that name.
  TMBPY_API Value input(const char* name);
  // For an argument that the user may leave out.
  TMBPY_API Value input(const char* name, const Value& fallback);
  // The number that the model has just returned.
  TMBPY_API Real objective(const Value& returned);

 private:
  Place& place_;
  RunState* state_;
};

}  // namespace tmbpy::python

extern "C" TMBPY_API void tmbpy_model(tmbpy::Context& context, tmbpy::Real& objective);
