// The table of functions, methods and attributes that the runtime provides.
//
// The translator and the reference page read it. To add rows from any file:
//
//   const Rows rows = {
//       {"numpy.hypot", "x1, x2, /", [](Value* a) { return ...; }},
//   };
#pragma once

#include <functional>

#include "frontends/python/objects.hpp"

namespace tmbpy::python {

// Python's way of matching arguments to parameters.
class Signature {
 public:
  // A default is None, True, False, ..., a number or a quoted word. Or it is left out, and given to bind().
  explicit Signature(std::string_view parameters);
  Index size() const { return static_cast<Index>(parameters_.size()); }
  // Fills size() values. A *parameter gets a tuple, and a **parameter a dict.
  void bind(const char* function, const Passed* arguments, Index count, const Value* defaults,
            Value* bound) const;

 private:
  struct Parameter {
    std::string_view name;
    bool by_keyword = true, is_optional = false;
    int given_default = -1;
    Value literal_default;
  };
  std::vector<Parameter> parameters_;
  Index positional_ = 0, rest_ = -1, keywords_ = -1;
};

// Takes one value for each parameter.
using Implementation = std::function<Value(Value* arguments)>;

struct Row {
  // Separated by spaces. Each is the dotted path of a Python callable, or a method or attribute of ndarray,
  // sparse, list, tuple, dict or str, whose first parameter is its owner.
  std::string names;
  const char* parameters;  // null for an attribute
  Implementation implementation;
};

struct Rows {
  Rows(std::initializer_list<Row> rows);
};
void define(const Row& row);

struct Definition {
  std::string name;
  const char* parameters;
  Signature signature;
  Implementation implementation;
};

// Every name with its parameters, which are null for an attribute.
TMBPY_API std::vector<std::pair<const char*, const char*>> table_rows();

// Null if that type of value has no such method or attribute.
const Definition* find_member(const Value& owner, std::string_view name, bool is_attribute);

Value call(const Value& function, const Passed* arguments, Index count);

}  // namespace tmbpy::python
