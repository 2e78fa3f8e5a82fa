// The life of values, and their conversion to what C++ needs.
#include <cmath>

#include "frontends/python/complex.hpp"
#include "frontends/python/run.hpp"
#include "frontends/python/sites.hpp"
#include "record/callback.hpp"
#include "record/nest.hpp"

namespace tmbpy::python {

const Value None, Ellipsis(Type::ellipsis);

void Value::retain() const {
  if (type == Type::unbound) type_name(*this);
  ++object->references;
}

// Objects are freed one after another, since recursion through a long chain of them would overflow the stack.
void Value::release() noexcept {
  if (--object->references > 0) return;
  if (type >= Type::axis) return delete object;
  RunState& run = current_run();
  run.doomed.push_back(object);
  if (std::exchange(run.is_freeing, true)) return;
  while (!run.doomed.empty()) {
    Object* next = run.doomed.back();
    run.doomed.pop_back();
    delete next;
  }
  run.is_freeing = false;
}

Value& Value::operator=(Value other) noexcept {
  std::swap<Fields>(*this, other);
  return *this;
}

Container::Container() : previous(&current_run().containers), next(previous->next) {
  previous->next = next->previous = this;
}

void Container::unlink() {
  previous->next = next;
  next->previous = previous;
  previous = next = this;
}

Value::operator bool() const {
  if (is_number()) {
    if (!number.depends_on_parameters()) return number.value() != 0;
    if (is_tracing() || (is_nested(number) && is_in_callback())) return branch_on_mask(to_mask(number, type));
    fail(ErrorKind::type,
         "this condition depends on a parameter, so a branch on it would stay as it is at the starting "
         "values. Write np.where(condition, a, b), and join conditions with &, | and ~");
  }
  if (type == Type::complex) return bool(*this != 0);
  if (type == Type::array) {
    if (array_of(*this).size() == 1) return bool(array_of(*this).scalar(*array_of(*this).data));
    fail(ErrorKind::value,
         "the truth value of an array of shape %s is ambiguous. Use .any(), .all() or np.where",
         to_string(array_of(*this).shape).c_str());
  }
  if (type == Type::sparse || type == Type::unbound)
    fail(ErrorKind::value, "the truth value of a %s is ambiguous", type_name(*this));
  return has_length(*this) ? length(*this) > 0 : !is_none();
}

const char* type_name(const Value& x) {
  static const char* const names[] = {"bool",    "int",     "float",        "NoneType", "ellipsis", "str",
                                      "range",   "slice",   "function",     "dtype",    "",         "tuple",
                                      "list",    "dict",    "iterator",     "function", "cell",     "axis",
                                      "ndarray", "complex", "sparse matrix"};
  static_assert(std::size(names) == static_cast<int>(Type::sparse) + 1);
  if (x.type == Type::unbound) {
    // Data that could not be read are unbound too, and hold the reason.
    if (x.characters.size > 0) fail(ErrorKind::type, "%s", x.characters.data);
    fail(ErrorKind::name, "the variable '%s' is used before it has a value", x.characters.data);
  }
  return names[static_cast<int>(x.type)];
}

std::string subject(const Value& x) { return label(x).empty() ? "this" : label(x); }

Value unbound(const char* name) {
  Value value(Type::unbound);
  value.characters = {name, 0};
  return value;
}

Value new_range(Index start, Index stop, Index step) {
  if (step == 0) fail(ErrorKind::value, "the step of a range must not be zero");
  Value value(Type::range);
  value.steps = {start, stop, step};
  return value;
}

Index range_length(const Steps& range) {
  const Index span = range.step > 0 ? range.stop - range.start : range.start - range.stop;
  return span > 0 ? (span - 1) / std::abs(range.step) + 1 : 0;
}

Value make_slice(Items bounds) {
  const auto bound = [](const Value& x) { return x.is_none() ? open_bound : to_index(x); };
  const Value* given = bounds.begin();
  Value value(Type::slice);
  value.steps = {bound(given[0]), bound(given[1]),
                 bounds.size() < 3 || given[2].is_none() ? 1 : to_index(given[2])};
  return value;
}

Stride resolve_slice(const Steps& slice, Index size) {
  if (slice.step == 0) fail(ErrorKind::value, "the step of a slice must not be zero");
  const Index lowest = slice.step > 0 ? 0 : -1, highest = size + lowest;
  const auto resolve = [&](Index bound, bool starts) {
    if (bound == open_bound) return starts == (slice.step > 0) ? lowest : highest;
    return std::clamp(bound < 0 ? bound + size : bound, lowest, highest);
  };
  const Index start = resolve(slice.start, true);
  return {start, range_length({start, resolve(slice.stop, false), slice.step}), slice.step};
}

Value from_end(Value index) {
  index.from_end = true;
  return index;
}

double fixed_value(const Real& x, const char* use) {
  if (!x.depends_on_parameters() || is_tracing()) return branch(x);
  fail(ErrorKind::type,
       "a value that depends on a parameter cannot be %s, since it would stay as it is at the starting "
       "values. To choose between values, write np.where(condition, a, b)",
       use);
}

Value to_scalar(const Value& x) {
  if (x.is_number()) return x;
  if (x.type == Type::complex) return to_scalar(as_real(x));
  if (x.type != Type::array) fail(ErrorKind::type, "a number is needed here, not '%s'", type_name(x));
  const Array& array = array_of(x);
  if (array.rank() == 0) return array.scalar(*array.data);
  fail(ErrorKind::type, "a single number is needed here, but %s has shape %s", name_of(array).c_str(),
       to_string(array.shape).c_str());
}

Index to_index(const Value& x) {
  if (!x.is_number()) return to_index(to_scalar(x));
  const double value = fixed_value(x.number, "a size, a count or a bound");
  if (x.type == Type::real) {
    fail(ErrorKind::type, "an integer is needed here, but %s is the float %s. Use int() or //",
         subject(x).c_str(), to_string(x).c_str());
  }
  if (std::abs(value) > largest_index) fail(ErrorKind::overflow, "the integer %g is too large", value);
  return static_cast<Index>(value);
}

Index length(const Value& x) {
  if (is_sequence(x)) return static_cast<Index>(items_of(x).size());
  if (x.type == Type::array && array_of(x).rank() > 0) return array_of(x).shape[0];
  if (x.type == Type::complex) return length(real_part(x));
  if (x.type == Type::dict) return static_cast<Index>(dict_of(x).entries.size());
  if (x.type == Type::range) return range_length(x.steps);
  if (x.type == Type::text) {
    const std::string_view text = text_of(x);
    return std::count_if(text.begin(), text.end(), std::not_fn(continues_character));
  }
  fail(ErrorKind::type, "%s is a single '%s', which has no length", subject(x).c_str(), type_name(x));
}

Descent::Descent() : depth_(current_run().depth) {
  constexpr int max_depth = 1000;  // Python's own limit
  // Half of a thread's usual stack.
#ifdef _WIN32
  constexpr Index max_stack_bytes = 1 << 20;
#else
  constexpr Index max_stack_bytes = 4 << 20;
#endif
  const char* here = static_cast<const char*>(__builtin_frame_address(0));
  if (depth_ >= max_depth || std::abs(current_run().stack_start - here) > max_stack_bytes) {
    fail(ErrorKind::runtime, "maximum recursion depth exceeded");
  }
  ++depth_;
}

}  // namespace tmbpy::python
