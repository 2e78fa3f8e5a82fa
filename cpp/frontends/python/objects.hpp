// What a Value can refer to, apart from arrays, and the conversions that every function needs.
#pragma once

#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tmbpy/python/model.hpp"

namespace tmbpy::python {

// Objects never leave the thread of their run, so the count is plain.
struct Object {
  Object() = default;
  Object(const Object&) = delete;
  virtual ~Object() = default;
  Index references = 1;
};

// An object that can come to hold itself. The run keeps a ring of them, and empties those left at its end.
struct Container : Object {
  Container();
  explicit Container(std::nullptr_t) {}
  ~Container() override { unlink(); }
  virtual void clear() {}
  void unlink();
  Container *previous = this, *next = this;
};

struct Sequence : Container {
  explicit Sequence(std::vector<Value> items) : items(std::move(items)) {}
  void clear() override { items.clear(); }
  std::vector<Value> items;
  Value fields;  // of a named tuple: a tuple of texts
};

struct Dict : Container {
  struct Hash {
    std::size_t operator()(const Value& key) const;
  };
  struct Same {
    bool operator()(const Value& a, const Value& b) const;
  };
  void clear() override;
  const Value* find(const Value& key) const;
  const Value& get(const Value& key) const;
  // A new key's holds None.
  Value& slot(const Value& key);
  void set(const Value& key, Value value) { slot(key) = std::move(value); }
  void erase(const Value& key);
  // From a dict, or from an iterable of pairs.
  void update(const Value& source);
  // Whether it holds the columns of a DataFrame.
  virtual bool is_table() const { return false; }

  std::vector<std::pair<Value, Value>> entries;
  std::unordered_map<Value, std::size_t, Hash, Same> positions;
};

struct Iterator : Object {
  virtual bool next(Value& item) = 0;
};

// An argument on its way to a function. The keyword is empty for a positional one.
struct Passed {
  std::string_view keyword;
  const Value* value;
};

using Call = std::function<Value(const Passed* arguments, Index count)>;

template <class T, class... Given>
Value make_object(Type type, Given&&... given) {
  Object* object = new T(std::forward<Given>(given)...);
  Value value(type);
  value.object = object;
  return value;
}

// `advance(item)` gives the next item, or returns false.
template <class Advance>
Value make_iterator(Advance advance) {
  struct Adapter : Iterator {
    explicit Adapter(Advance advance) : advance(std::move(advance)) {}
    bool next(Value& item) override { return advance(item); }
    Advance advance;
  };
  return make_object<Adapter>(Type::iterator, std::move(advance));
}

TMBPY_API Value new_tuple(std::vector<Value> items);
Value new_list(std::vector<Value> items);
// `fields` is a tuple of texts.
Value new_named_tuple(const Value& fields, std::vector<Value> items);
Value new_dict();
TMBPY_API Value new_function(Call call);
Value new_text(std::string text);
Value new_range(Index start, Index stop, Index step);

inline bool is_sequence(const Value& x) { return x.type == Type::tuple || x.type == Type::list; }
inline bool has_length(const Value& x) {
  return is_sequence(x) || x.type == Type::text || x.type == Type::range || x.type == Type::dict ||
         x.type == Type::array || x.type == Type::complex;
}
inline bool is_whole(const Value& x) { return x.type <= Type::integer; }
// Whether a parameter whose default is ... was left out.
inline bool is_omitted(const Value& x) { return x.type == Type::ellipsis; }
// These three do not check the type.
inline std::vector<Value>& items_of(const Value& x) { return static_cast<Sequence*>(x.object)->items; }
inline Dict& dict_of(const Value& x) { return *static_cast<Dict*>(x.object); }
inline std::string_view text_of(const Value& x) { return {x.characters.data, x.characters.size}; }

// In UTF-8.
inline bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

// More would bury the point of a message.
inline constexpr Index most_shown_items = 20;
// For messages. It fails for a variable that has no value, so every type error tells of that first.
const char* type_name(const Value& x);
std::string to_string(const Value& x, bool quoted = false);
// What a message calls a value: where in the inputs it was read, or else "this".
std::string subject(const Value& x);

// A number that steers the model, and so may not depend on parameters. `use` completes "... cannot be ".
double fixed_value(const Real& x, const char* use);
// An integer that is a size, a count or an axis. The difference of two still fits an Index.
inline constexpr double largest_index = 0x1p61;
Index to_index(const Value& x);
// Of a number, or of an array of no dimensions.
Value to_scalar(const Value& x);
std::string_view to_text(const Value& x);
// What iter() gives.
Value iterate(const Value& iterable);
std::vector<Value> collect(const Value& iterable);
Index length(const Value& x);
Value operate(Operator op, const Value& a, const Value& b);
// Python's == within containers.
bool same_value(const Value& a, const Value& b);

// A slice holds this for a bound that is left out.
inline constexpr Index open_bound = std::numeric_limits<Index>::min();

// What a slice picks from `size` items.
struct Stride {
  Index start, count, step;
};
Stride resolve_slice(const Steps& slice, Index size);
Index range_length(const Steps& range);

// Bounds the depth of calls and of nested data, so that the stack cannot overflow.
class Descent {
 public:
  Descent();
  ~Descent() { --depth_; }

 private:
  int& depth_;
};

}  // namespace tmbpy::python
