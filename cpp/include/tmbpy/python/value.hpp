// A Python value, as translated models hold it.
//
// Its type is known only when the model runs, and every operation is prebuilt. So a model compiles against
// these declarations alone, and one library serves data of any kind.
#pragma once

#include <initializer_list>

#include "tmbpy/real.hpp"

namespace tmbpy::python {

// The numbers come first, in the order in which NumPy promotes them.
enum class Type : unsigned char {
  boolean,
  integer,
  real,
  none,
  ellipsis,
  text,
  range,
  slice,
  builtin,
  dtype,    // what array.dtype gives. Its number is the Type of the elements.
  unbound,  // a variable that has no value yet
  // These refer to a counted Object.
  tuple,
  list,
  dict,
  iterator,
  function,
  cell,
  // And these objects hold no Value, so they may outlive their run.
  axis,  // what a factor of a separable density is called with
  array,
  complex,  // a number or an array
  sparse
};

struct Argument;
struct Definition;
struct Element;
struct Object;
struct Value;

// Braces evaluate from left to right, as Python does.
using Items = std::initializer_list<Value>;
using Arguments = std::initializer_list<Argument>;

struct Characters {
  const char* data;  // UTF-8 that lasts for the run
  std::size_t size;
};

struct Steps {
  Index start, stop, step;
};

// The bits of a Value, without its ownership.
struct Fields {
  constexpr Fields(Type type, const Real& number = 0, bool numpy = false)
      : type(type), numpy(numpy), from_end(false), number(number) {}

  Type type;
  bool numpy : 1;     // a number that follows NumPy's rules, and not Python's
  bool from_end : 1;  // an index that was written with a minus sign
  // For a number read straight from the model's inputs: which input, and where in it. See label().
  std::uint16_t origin = 0;
  std::uint32_t position = 0;
  union {
    Real number;  // of any of the three types, so that masks and counts can depend on parameters too
    Characters characters;
    Steps steps;
    const Definition* definition;
    Object* object;
  };
};

struct Value : Fields {
  Value() : Fields(Type::none) {}
  explicit Value(Type type, const Real& number = 0, bool numpy = false) : Fields(type, number, numpy) {}
  Value(bool flag) : Fields(Type::boolean, flag) {}
  Value(int whole) : Fields(Type::integer, whole) {}
  Value(Index whole) : Fields(Type::integer, static_cast<double>(whole)) {}
  Value(double real) : Fields(Type::real, real) {}
  Value(const Real& real) : Fields(Type::real, real, true) {}
  Value(const void*) = delete;

  Value(const Value& other) : Fields(other) {
    if (type >= Type::unbound) retain();
  }
  Value(Value&& other) noexcept : Fields(other) { other.type = Type::none; }
  ~Value() {
    if (type > Type::unbound) release();
  }
  TMBPY_API Value& operator=(Value other) noexcept;

  bool is_number() const { return type <= Type::real; }
  bool is_none() const { return type == Type::none; }

  // Fails if the answer depends on parameters.
  TMBPY_API explicit operator bool() const;

  TMBPY_API Value power(const Value& b) const;
  TMBPY_API Value matmul(const Value& b) const;

  TMBPY_API Value operator[](const Value& index) const;
  TMBPY_API Value operator[](Items indices) const;
  // The target of an assignment.
  TMBPY_API Element at(const Value& index) const;
  TMBPY_API Element at(const Items& indices) const;
  TMBPY_API void erase(const Value& index) const;

  TMBPY_API Value operator()(Arguments arguments = {}) const;
  TMBPY_API Value operator()(const Value& argument) const;
  TMBPY_API Value attribute(const char* name) const;
  TMBPY_API Value call(const char* method, Arguments arguments = {}) const;

 private:
  TMBPY_API void retain() const;
  TMBPY_API void release() noexcept;
};

// The keyword "*" spreads an iterable, and "**" a dict.
struct Argument {
  template <class T>
  Argument(const T& value) : value(value) {}
  Argument(const char* keyword, const Value& value) : keyword(keyword), value(value) {}

  const char* keyword = nullptr;
  Value value;
};

// It refers to the temporaries of its statement.
struct Element {
  const Value& container;
  const Value* indices;
  Index count;
  bool is_tuple;

  TMBPY_API Value get() const;
  TMBPY_API void operator=(const Value& value) const;
  TMBPY_API void operator+=(const Value& value) const;
  TMBPY_API void operator-=(const Value& value) const;
  TMBPY_API void operator*=(const Value& value) const;
  TMBPY_API void operator/=(const Value& value) const;
};

enum class Operator {
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  remainder,
  power,
  matmul,
  left_shift,
  right_shift,
  bitwise_and,
  bitwise_or,
  bitwise_xor,
  less,
  less_equal,
  greater,
  greater_equal,
  equal,
  not_equal,
  is,
  is_not,
  in,
  not_in
};

// For the operators that C++ lacks, and for operands with side effects, whose order it would leave open.
TMBPY_API Value in_order(Operator op, Items operands);
// What `a op= b` assigns to a. An array or a list is changed in place.
TMBPY_API Value in_place(Operator op, Items operands);

TMBPY_API Value operator+(const Value& a, const Value& b);
TMBPY_API Value operator-(const Value& a, const Value& b);
TMBPY_API Value operator*(const Value& a, const Value& b);
TMBPY_API Value operator/(const Value& a, const Value& b);
TMBPY_API Value operator%(const Value& a, const Value& b);
TMBPY_API Value operator&(const Value& a, const Value& b);
TMBPY_API Value operator|(const Value& a, const Value& b);
TMBPY_API Value operator<(const Value& a, const Value& b);
TMBPY_API Value operator<=(const Value& a, const Value& b);
TMBPY_API Value operator>(const Value& a, const Value& b);
TMBPY_API Value operator>=(const Value& a, const Value& b);
TMBPY_API Value operator==(const Value& a, const Value& b);
TMBPY_API Value operator!=(const Value& a, const Value& b);
TMBPY_API Value operator-(const Value& x);
TMBPY_API Value operator+(const Value& x);
TMBPY_API Value operator~(const Value& x);
TMBPY_API void operator+=(Value& a, const Value& b);
TMBPY_API void operator-=(Value& a, const Value& b);
TMBPY_API void operator*=(Value& a, const Value& b);
TMBPY_API void operator/=(Value& a, const Value& b);

TMBPY_API extern const Value None, Ellipsis;
TMBPY_API Value operator""_s(const char* data, std::size_t size);
TMBPY_API Value unbound(const char* name);
TMBPY_API Value make_tuple(Arguments items);
TMBPY_API Value make_list(Arguments items);
// From pairs of key and value, and dicts marked "**".
TMBPY_API Value make_dict(Arguments items);
TMBPY_API Value make_slice(Items bounds);
TMBPY_API Value from_end(Value index);
// One field of an f-string, and the joining of them all.
TMBPY_API Value format_field(const Value& value, const char* specification, bool quoted);
TMBPY_API Value join_text(Items parts);

// A tuple of exactly `count` items. The one at `starred`, if any, is a list of all that are left over.
TMBPY_API Value unpack(const Value& iterable, int count, int starred = -1);

// What a function does with a Series, a DataFrame or a Categorical. pandas/alignment.cpp does that for it,
// and unless it `passes`, the function itself sees plain arrays.
enum class OnLabels {
  passes,      // it takes them as any other object
  drops,       // it takes no notice of labels
  pairs,       // the same, but it pairs its arguments' rows, which so must not be in different orders
  dots,        // np.dot pairs, and the method multiplies
  multiplies,  // a matrix product, which aligns the inner labels and keeps the outer
  aligns,      // it works element by element, and its result has the labels
  clips,       // the same, in the order of its first argument
  converts,    // the same as aligns, but a Categorical's codes must not pass for its levels
  equates,     // the same as aligns, and a Categorical compares by its levels
  orders,      // the same for <, which needs those levels in one order
  searches,    // it drops labels, but looks for a Categorical's levels
  reduces,     // a sum or the like, which skips missing values. The method works down the columns.
  spreads,     // the same, and the method divides by n - 1
  locates,     // the same as reduces, but it gives a position
  runs,        // a running sum or product, which leaves missing values missing
  transposes,
  rearranges,  // the labels of a Series move with its elements
  takes        // the same, but not for a DataFrame
};
// `function` as the library's function or method, with pandas's meaning.
TMBPY_API Value on_labels(const Value& function, OnLabels labels, bool is_method = false);

// Goes through anything that a `for` can.
class Loop {
 public:
  TMBPY_API explicit Loop(const Value& iterable);
  TMBPY_API bool next(Value& item);

 private:
  Value source_;
  Index position_ = 0, size_ = 0;
};

}  // namespace tmbpy::python
