// The table of functions, methods and attributes that the runtime provides.
//
// The translator and the reference page read it. To add rows from any file:
//
//   const Rows rows = {
//       {"numpy.hypot", "x1, x2, /", [](Value* a) { return ...; }},
//   };
#pragma once

#include <optional>
#include <tuple>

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

// What a row that is a class, such as float or list, says of values.
struct Class {
  // Which values of that type are its instances. A model does not keep the width of an integer.
  enum class Instances { all, pythons, numpys, unknown };
  Type type;
  Instances instances = Instances::all;
};

// In place of a row's parameters.
inline constexpr const char* attribute = nullptr;

// The types that have methods and attributes.
inline constexpr std::pair<std::string_view, Type> owners[] = {
    {"ndarray", Type::array}, {"sparse", Type::sparse}, {"list", Type::list},
    {"tuple", Type::tuple},   {"dict", Type::dict},     {"str", Type::text}};

struct Row {
  // Separated by spaces. Each is the dotted path of a Python callable, or a member of one of the owners,
  // which is then its first parameter.
  std::string names;
  const char* parameters;
  Implementation implementation;
  OnLabels labels = OnLabels::passes;  // as good as `drops` for a row that only calls as_array()
  std::optional<Class> as_class = {};
  // As in src/tmbpy/compiler/dsl/table.py.
  bool changes = false, takes_index = false;
};
inline Row changing(Row row) { return row.changes = true, row; }
inline Row indexing(Row row) { return row.takes_index = true, row; }

struct Rows {
  Rows(std::initializer_list<Row> rows);
};
void define(const Row& row);

// A row under one of its names.
struct Definition : Row {
  std::string name;
  std::optional<Type> owner;  // of a method or an attribute
  Signature signature;
};

// Of every name: itself, its parameters, which are null for an attribute, `changes` and `takes_index`.
using RowSummary = std::tuple<std::string, const char*, bool, bool>;
TMBPY_API std::vector<RowSummary> table_rows();

// Null if that type of value has no such method or attribute.
const Definition* find_member(const Value& owner, std::string_view name, bool is_attribute);

Value call(const Value& function, const Passed* arguments, Index count);

}  // namespace tmbpy::python
