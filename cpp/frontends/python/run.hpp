// The state of the model that this thread is running.
#pragma once

#include <unordered_set>

#include "frontends/python/array.hpp"
#include "frontends/python/table.hpp"
#include "tmbpy/context.hpp"
#include "tmbpy/random.hpp"

namespace tmbpy::python {

class Labels;

// An array among the model's inputs.
struct Origin {
  std::string name;
  Dims shape;
  // Of a Categorical: its levels, and an origin without a name that has them too.
  std::shared_ptr<const Labels> levels = nullptr;
  std::uint16_t of_copies = 0;
};

struct Indicators;

struct RunState {
  explicit RunState(Context& context) : context(context) {}

  Context& context;
  Place& place = current_place();
  Place last_return;
  std::shared_ptr<Indicators> indicators;
  std::vector<Origin> origins{Origin{}};  // number 0 stands for none

  RunState* outer = nullptr;  // a signal handler may run a model within a model
  const char* stack_start = nullptr;
  int depth = 0;
  Container containers{nullptr};
  std::vector<Object*> doomed;
  bool is_freeing = false;
  std::unordered_set<std::string> texts;
  std::unordered_map<const char*, Signature> signatures;
  Value empty_tuple, event_marks;            // for the second, see solvers.cpp
  std::unordered_set<Index> spectrum_sizes;  // of the eigenvalues and singular values taken so far
};

RunState& current_run();

// Of data that are numbers.
inline Type dtype_of(Input::Kind kind) {
  return kind == Input::Kind::boolean   ? Type::boolean
         : kind == Input::Kind::integer ? Type::integer
                                        : Type::real;
}

// Where a number came from, such as group[17]. Empty unless it was read straight from an input.
std::string label(const Value& number);
// The name of an array that is a whole input, or else "the array".
std::string name_of(const Array& array);

// Whether Python's errors of arithmetic apply to these operands. Where parameters are involved the result is
// instead not finite, so that an optimiser can back off; and only a recording can tell where they are.
bool raises_on(const Real& a, const Real& b = 0);

// While it lives, arguments that do not fit and values that are not finite are blamed on the function `name`.
class Applying {
 public:
  explicit Applying(const char* name) : outer_(std::exchange(function_, name)) {}
  ~Applying() { function_ = outer_; }

 private:
  const char*& function_ = current_place().function;
  const char* outer_;
};

}  // namespace tmbpy::python
