// Calling functions and methods, and the functions that models define.
#include <cstring>

#include "frontends/python/complex.hpp"
#include "frontends/python/pandas/pandas.hpp"
#include "frontends/python/run.hpp"

namespace tmbpy::python {
namespace {

// Room for a few items that costs no allocation.
template <class T>
class Buffer {
 public:
  explicit Buffer(std::size_t size) : many_(size > few ? size : 0) {}
  T* data() { return many_.empty() ? few_ : many_.data(); }

 private:
  static constexpr std::size_t few = 6;
  T few_[few];
  std::vector<T> many_;
};

struct Cell : Container {
  Cell(Value value, Value earlier) : value(std::move(value)), earlier(std::move(earlier)) {}
  void clear() override { value = None; }
  Value value, earlier;
};

// A copy of a body, with the variables that it refers to.
class Closure {
 public:
  Closure(const Body& body, const Value& cells, const char* file)
      : captures_(body.size / sizeof(void*) + 1), run_(body.run), cells_(cells), file_(file) {
    std::memcpy(captures_.data(), body.captures, body.size);
  }

  Value run(Value* arguments) const {
    const Descent descent;
    poll_interrupt();
    RunState& state = current_run();
    const Place caller = state.place;
    if (file_) state.place.file = file_;
    Scope scope(arguments, cells_);
    Value result = run_(captures_.data(), scope);
    if (result.type == Type::unbound && result.characters.data) type_name(result);  // `return x` is no copy
    state.last_return = std::exchange(state.place, caller);
    return result;
  }

 private:
  std::vector<void*> captures_;
  Value (*run_)(const void*, Scope&);
  Value cells_;
  const char* file_;
};

// Most calls have no Series and no Categorical among their arguments, and go straight through.
template <class Plain>
Value call_library(std::string_view name, OnLabels labels, bool is_method, const Passed* arguments,
                   Index count, const Plain& plain) {
  const auto has_labels = [](const Passed& passed) {
    return passed.value->type == Type::array && (is_labelled(*passed.value) || levels_of(*passed.value));
  };
  if (labels == OnLabels::passes || std::none_of(arguments, arguments + count, has_labels))
    return plain(arguments, count);
  return call_labelled(name, labels, is_method, arguments, count, plain);
}

struct Function : Object {
  explicit Function(Call call) : call(std::move(call)) {}
  Call call;
};

Value run_row(const Definition& definition, Value* arguments) {
  const bool is_complex = std::any_of(arguments, arguments + definition.signature.size(), [](const Value& x) {
    return x.type >= Type::builtin && x.type != Type::array && involves_complex(x);
  });
  return is_complex ? call_on_complex(definition, arguments) : definition.implementation(arguments);
}

Value call_definition(const Definition& definition, const Passed* arguments, Index count) {
  const auto plain = [&](const Passed* passed, Index size) {
    Buffer<Value> bound(definition.signature.size());
    definition.signature.bind(definition.name.c_str(), passed, size, nullptr, bound.data());
    return run_row(definition, bound.data());
  };
  return call_library(definition.name, definition.labels, definition.owner.has_value(), arguments, count,
                      plain);
}

bool is_spread(const Argument& argument) { return argument.keyword && argument.keyword[0] == '*'; }

// Gives `use` the arguments, after `self` if there is one, with every * and ** spread out.
template <class Use>
Value with_arguments(const Value* self, Arguments arguments, const Use& use) {
  const auto plain = [](const Argument& argument) {
    return Passed{argument.keyword ? argument.keyword : std::string_view(), &argument.value};
  };
  if (std::none_of(arguments.begin(), arguments.end(), is_spread)) {
    Buffer<Passed> passed(arguments.size() + 1);
    Passed* end = passed.data();
    if (self) *end++ = {{}, self};
    end = std::transform(arguments.begin(), arguments.end(), end, plain);
    return use(passed.data(), end - passed.data());
  }
  std::vector<Passed> passed;
  std::vector<std::vector<Value>> spread;
  if (self) passed.push_back({{}, self});
  for (const Argument& argument : arguments) {
    if (!is_spread(argument)) {
      passed.push_back(plain(argument));
    } else if (argument.keyword[1] != '*') {
      for (const Value& item : spread.emplace_back(collect(argument.value))) passed.push_back({{}, &item});
    } else if (argument.value.type == Type::dict) {
      for (const auto& [key, item] : dict_of(argument.value).entries) passed.push_back({to_text(key), &item});
    } else {
      fail(ErrorKind::type, "a dict is needed after **, not '%s'", type_name(argument.value));
    }
  }
  return use(passed.data(), static_cast<Index>(passed.size()));
}

std::vector<Value> spread_items(Arguments items) {
  std::vector<Value> values;
  with_arguments(nullptr, items, [&](const Passed* passed, Index count) {
    values.reserve(count);
    for (Index k = 0; k < count; ++k) values.push_back(*passed[k].value);
    return None;
  });
  return values;
}

// A field of a named tuple, or null.
const Value* find_field(const Value& owner, std::string_view name) {
  if (owner.type != Type::tuple) return nullptr;
  const Sequence& tuple = *static_cast<Sequence*>(owner.object);
  for (std::size_t k = 0; !tuple.fields.is_none() && k < tuple.items.size(); ++k) {
    if (text_of(items_of(tuple.fields)[k]) == name) return &tuple.items[k];
  }
  return nullptr;
}

}  // namespace

Value call(const Value& function, const Passed* arguments, Index count) {
  if (function.type == Type::builtin) return call_definition(*function.definition, arguments, count);
  if (const Value* method = find_field(function, "__call__")) return call(*method, arguments, count);
  if (function.type != Type::function)
    fail(ErrorKind::type, "'%s' object is not callable", type_name(function));
  const Value held = function;  // the call may assign to the variable that holds it
  return static_cast<Function*>(held.object)->call(arguments, count);
}

Value Value::operator()(Arguments arguments) const {
  return with_arguments(nullptr, arguments, [this](const Passed* passed, Index count) {
    return python::call(*this, passed, count);
  });
}

Value Value::operator()(const Value& argument) const {
  const Passed passed{{}, &argument};
  return python::call(*this, &passed, 1);
}

Value Value::attribute(const char* name) const {
  if (const Value* field = find_field(*this, name)) return *field;
  if (is_labelled(*this) || is_mixed_table(*this)) {
    if (Value found = labelled_attribute(*this, name); !found.is_none()) return found;
  }
  const Definition* definition = find_member(*this, name, true);
  if (!definition) fail(ErrorKind::attribute, "'%s' object has no attribute '%s'", type_name(*this), name);
  Value self = *this;
  return run_row(*definition, &self);
}

Value Value::call(const char* method, Arguments arguments) const {
  if (const Value* field = find_field(*this, method)) return (*field)(arguments);
  const Definition* definition = find_member(*this, method, false);
  if (!definition) fail(ErrorKind::attribute, "'%s' object has no method '%s'", type_name(*this), method);
  return with_arguments(this, arguments, [definition](const Passed* passed, Index count) {
    return call_definition(*definition, passed, count);
  });
}

Value& Scope::shared(Value initial) {
  cells_ = make_object<Cell>(Type::cell, std::move(initial), std::move(cells_));
  return static_cast<Cell*>(cells_.object)->value;
}

Value new_function(Call call) { return make_object<Function>(Type::function, std::move(call)); }

Value make_function(const Heading& heading, Items defaults, const Body& body, const Value& cells) {
  const auto parsed = current_run().signatures.try_emplace(heading.parameters, heading.parameters).first;
  return new_function([&signature = parsed->second, name = heading.name, defaults = std::vector(defaults),
                       closure = Closure(body, cells, heading.file)](const Passed* arguments, Index count) {
    Buffer<Value> bound(signature.size());
    signature.bind(name, arguments, count, defaults.data(), bound.data());
    return closure.run(bound.data());
  });
}

Value on_labels(const Value& function, OnLabels labels, bool is_method) {
  return new_function([=](const Passed* arguments, Index count) {
    const auto plain = [&](const Passed* passed, Index size) { return call(function, passed, size); };
    return call_library("", labels, is_method, arguments, count, plain);
  });
}

Value skip() { return unbound(nullptr); }

Value generate(const Value& iterable, const Body& body, const Value& cells, const char* file, bool nested) {
  return make_iterator([outer = Loop(iterable), inner = Loop(current_run().empty_tuple),
                        closure = Closure(body, cells, file), nested](Value& result) mutable {
    for (Value item; !inner.next(result);) {
      if (!outer.next(item)) return false;
      Value given = closure.run(&item);
      if (given.type == Type::unbound) continue;
      if (!nested) {
        result = std::move(given);
        break;
      }
      inner = Loop(given);
    }
    return true;
  });
}

Value make_tuple(Arguments items) { return new_tuple(spread_items(items)); }
Value make_list(Arguments items) { return new_list(spread_items(items)); }

}  // namespace tmbpy::python
