// Loops, and the built-in functions that make or use iterators.
#include "base/memory.hpp"
#include "frontends/python/pandas/pandas.hpp"
#include "frontends/python/run.hpp"

namespace tmbpy::python {
namespace {

Value len(Value* a) { return is_mixed_table(a[0]) ? extent(a[0], 0) : length(a[0]); }

Value next(Value* a) {
  if (a[0].type != Type::iterator) fail(ErrorKind::type, "'%s' object is not an iterator", type_name(a[0]));
  if (!Loop(a[0]).next(a[1]) && is_omitted(a[1])) fail(ErrorKind::runtime, "the iterator has no more items");
  return a[1];
}

Value enumerate(Value* a) {
  return make_iterator([loop = Loop(a[0]), count = to_index(a[1])](Value& pair) mutable {
    Value item;
    if (!loop.next(item)) return false;
    pair = new_tuple({count++, item});
    return true;
  });
}

Value zip(Value* a) {
  std::vector<Loop> loops;
  for (const Value& iterable : items_of(a[0])) loops.emplace_back(iterable);
  return make_iterator([loops, is_strict = bool(a[1])](Value& tuple) mutable {
    std::vector<Value> items(loops.size());
    std::size_t given = 0;
    for (std::size_t k = 0; k < loops.size() && (is_strict || given == k); ++k)
      given += loops[k].next(items[k]);
    if (is_strict && given != 0 && given != loops.size()) {
      fail(ErrorKind::value, "the arguments of zip() differ in length");
    }
    if (given == 0 || given != loops.size()) return false;
    tuple = new_tuple(std::move(items));
    return true;
  });
}

Value reversed(Value* a) {
  const Value source = a[0].type == Type::dict ? a[0].call("keys") : a[0];
  return make_iterator([source, left = length(source)](Value& item) mutable {
    if (left == 0 || left > length(source)) return false;
    item = source[--left];
    return true;
  });
}

Value sum(Value* a) {
  Value item;
  for (Loop loop(a[0]); loop.next(item);) a[1] = a[1] + item;
  return a[1];
}

// any() and all(). Items that depend on parameters are joined into a mask.
Implementation search_for(bool wanted) {
  return [wanted](Value* a) {
    Real found = 0;
    Value item;
    for (Loop loop(a[0]); loop.next(item);) {
      if (item.is_number() && item.number.depends_on_parameters()) {
        found = where(equal(to_mask(item.number, item.type), wanted), 1, found);
      } else if (bool(item) == wanted) {
        return Value(wanted);
      }
    }
    return Value(Type::boolean, wanted ? found : 1 - found);
  };
}

// min() and max(). Among numbers the choice is recorded, so that it follows the parameters.
Implementation choose_by(Operator is_better) {
  return [is_better](Value* a) {
    const Value &rest = a[2], &key = a[3];
    Value best, best_key;
    bool is_empty = true;
    const auto consider = [&](const Value& item) {
      const Value item_key = key.is_none() ? item : key(item);
      const Value wins =
          std::exchange(is_empty, false) ? Value(true) : operate(is_better, item_key, best_key);
      if (wins.is_number() && wins.number.depends_on_parameters() && key.is_none()) {
        const Value x = to_scalar(item), y = to_scalar(best);
        best_key = best = Value(std::max(x.type, y.type), where(wins.number, x.number, y.number), true);
      } else if (wins) {
        best = item;
        best_key = item_key;
      }
    };
    if (is_omitted(a[1])) {
      Value item;
      for (Loop loop(a[0]); loop.next(item);) consider(item);
    } else {
      consider(a[0]);
      consider(a[1]);
      std::for_each(items_of(rest).begin(), items_of(rest).end(), consider);
    }
    if (is_empty && is_omitted(a[4])) fail(ErrorKind::value, "min() and max() need at least one item");
    return is_empty ? a[4] : best;
  };
}

Value take_character(Characters& text) {
  std::size_t bytes = 1;
  while (bytes < text.size && continues_character(text.data[bytes])) ++bytes;
  return operator""_s(std::exchange(text, {text.data + bytes, text.size - bytes}).data, bytes);
}

constexpr const char* choice_parameters = "first, second=..., /, *rest, key=None, default=...";

const Rows rows = {
    {"builtins.len", "object, /", len},
    {"builtins.iter", "iterable, /", [](Value* a) { return iterate(a[0]); }},
    changing({"builtins.next", "iterator, default=..., /", next}),
    {"builtins.enumerate", "iterable, start=0", enumerate},
    {"builtins.zip", "*iterables, strict=False", zip},
    {"builtins.reversed", "sequence, /", reversed},
    {"builtins.sum math.fsum", "iterable, /, start=0", sum},
    {"builtins.any", "iterable, /", search_for(true)},
    {"builtins.all", "iterable, /", search_for(false)},
    {"builtins.min", choice_parameters, choose_by(Operator::less)},
    {"builtins.max", choice_parameters, choose_by(Operator::greater)},
};

}  // namespace

Loop::Loop(const Value& iterable) : source_(is_labelled(iterable) ? iterated_part(iterable) : iterable) {
  if (has_length(source_)) {
    size_ = length(source_);
  } else if (source_.type != Type::iterator) {
    fail(ErrorKind::type, "%s is a single '%s', which is not iterable", subject(source_).c_str(),
         type_name(source_));
  }
}

bool Loop::next(Value& item) {
  constexpr Index poll_interval = 64;  // so that even the shortest body does not pay for it
  const Index k = position_++;
  if (position_ % poll_interval == 0) poll_interrupt();
  if (source_.type == Type::iterator) {
    const Descent descent;
    return static_cast<Iterator*>(source_.object)->next(item);
  }
  if (source_.type == Type::list) size_ = length(source_);  // it may grow as it is read
  if (source_.type == Type::dict && length(source_) != size_)
    fail(ErrorKind::runtime, "the dict changed size during the loop");
  if (k >= size_) return false;
  item = source_.type == Type::range   ? source_.steps.start + k * source_.steps.step
         : source_.type >= Type::array ? source_[k]
         : source_.type == Type::dict  ? dict_of(source_).entries[k].first
         : source_.type == Type::text  ? take_character(source_.characters)
                                       : items_of(source_)[k];
  return true;
}

Value iterate(const Value& iterable) {
  if (iterable.type == Type::iterator) return iterable;
  return make_iterator([loop = Loop(iterable)](Value& item) mutable { return loop.next(item); });
}

std::vector<Value> collect(const Value& iterable) {
  if (iterable.type == Type::range)
    require_memory(sizeof(Value) * static_cast<double>(length(iterable)), "this list");
  std::vector<Value> items;
  Value item;
  for (Loop loop(iterable); loop.next(item);) items.push_back(std::move(item));
  return items;
}

Value unpack(const Value& iterable, int count, int starred) {
  if (iterable.type == Type::tuple && starred < 0 && length(iterable) == count) return iterable;
  std::vector<Value> items = collect(iterable);
  const Index extra = static_cast<Index>(items.size()) - count;
  if (starred < 0 ? extra != 0 : extra < -1) {
    fail(ErrorKind::value, "%s values to unpack (expected %d, got %zu)",
         extra > 0 ? "too many" : "not enough", count - (starred >= 0), items.size());
  }
  if (starred >= 0) {
    const auto first = items.begin() + starred, last = first + extra + 1;
    Value rest = new_list({first, last});
    items.insert(items.erase(first, last), std::move(rest));
  }
  return new_tuple(std::move(items));
}

}  // namespace tmbpy::python
