// The runtime's own functions, of tmbpy/python/model.hpp and value.hpp. Each is read up to its last bracket.
#include <algorithm>

#include "frontends/python/interpreter/lists.hpp"

namespace tmbpy::python::interpreter {
namespace {

constexpr std::string_view operator_names[] = {
    "add",         "subtract", "multiply",   "divide",      "floor_divide",  "remainder",
    "power",       "matmul",   "left_shift", "right_shift", "bitwise_and",   "bitwise_or",
    "bitwise_xor", "less",     "less_equal", "greater",     "greater_equal", "equal",
    "not_equal",   "is",       "is_not",     "in",          "not_in"};
static_assert(std::size(operator_names) == static_cast<int>(Operator::not_in) + 1);

constexpr std::string_view label_names[] = {
    "passes", "drops",    "pairs",   "dots",    "multiplies", "aligns", "clips",      "converts",   "equates",
    "orders", "searches", "reduces", "spreads", "locates",    "runs",   "transposes", "rearranges", "takes"};
static_assert(std::size(label_names) == static_cast<int>(OnLabels::takes) + 1);

template <class Enum, std::size_t Count>
Enum take_enumerator(Tokens& tokens, const std::string_view (&names)[Count]) {
  const auto found = std::find(names, names + Count, tokens.peek());
  if (found == names + Count) tokens.refuse();
  tokens.take();
  return static_cast<Enum>(found - names);
}

bool take_flag(Tokens& tokens) {
  tokens.expect(",");
  return tokens.take() == "true";
}

template <class Parameter>
using Functions = std::pair<std::string_view, Value (*)(Parameter)>[];

const Functions<const char*> of_names = {
    {"builtin(", builtin}, {"catalogued(", catalogued}, {"unbound(", unbound}};
const Functions<Items> of_items = {{"make_slice(", make_slice}, {"join_text(", join_text}};
const Functions<Arguments> of_arguments = {
    {"make_tuple(", make_tuple}, {"make_list(", make_list}, {"make_dict(", make_dict}};

}  // namespace

// Empty if none comes next.
Expression Reader::runtime_call() {
  for (const auto& [opening, function] : of_names) {
    if (tokens_.accept(opening))
      return [make = function, name = tokens_.take_string().c_str()](Frame&) { return make(name); };
  }
  for (const auto& [opening, function] : of_items) {
    if (tokens_.accept(opening))
      return
          [make = function, items = list()](Frame& f) { return make(Evaluated<Value>(items, f).braces()); };
  }
  for (const auto& [opening, function] : of_arguments) {
    if (tokens_.accept(opening))
      return [make = function, items = list()](Frame& f) {
        return make(Evaluated<Argument>(items, f).braces());
      };
  }
  if (const bool is_update = tokens_.accept("in_place(Operator::");
      is_update || tokens_.accept("in_order(Operator::")) {
    const auto op = take_enumerator<Operator>(tokens_, operator_names);
    tokens_.expect(",");
    return [apply = is_update ? in_place : in_order, op, operands = list()](Frame& frame) {
      return apply(op, Evaluated<Value>(operands, frame).braces());
    };
  }
  if (tokens_.accept("scope.argument("))
    return [position = tokens_.take_int()](Frame& frame) { return frame.scope->argument(position); };
  if (tokens_.accept("input(")) {
    const char* name = tokens_.take_string().c_str();
    if (!tokens_.accept(",")) return [name](Frame& frame) { return frame.model.input(name); };
    return [name, fallback = expression()](Frame& frame) { return frame.model.input(name, fallback(frame)); };
  }
  if (tokens_.accept("skip(")) return [](Frame&) { return skip(); };
  if (tokens_.accept("from_end("))
    return [index = expression()](Frame& frame) { return from_end(index(frame)); };
  if (tokens_.accept("unpack(")) {
    Expression iterable = expression();
    tokens_.expect(",");
    const int count = tokens_.take_int(), starred = tokens_.accept(",") ? tokens_.take_int() : -1;
    return [=](Frame& frame) { return unpack(iterable(frame), count, starred); };
  }
  if (tokens_.accept("format_field(")) {
    Expression value = expression();
    tokens_.expect(",");
    const char* specification = tokens_.take_string().c_str();
    return
        [=, quoted = take_flag(tokens_)](Frame& f) { return format_field(value(f), specification, quoted); };
  }
  if (tokens_.accept("on_labels(")) {
    Expression function = expression();
    tokens_.expect(", OnLabels::");
    const auto labels = take_enumerator<OnLabels>(tokens_, label_names);
    const bool is_method = tokens_.peek() == "," && take_flag(tokens_);
    return [=](Frame& frame) { return on_labels(function(frame), labels, is_method); };
  }
  if (tokens_.accept("raise_error(ErrorKind(")) {
    const ErrorKind kind{tokens_.take_int()};
    tokens_.expect("),");
    return [kind, message = expression()](Frame& frame) -> Value { raise_error(kind, message(frame)); };
  }
  if (tokens_.accept("make_function(")) return function_call();
  return tokens_.accept("generate(") ? generator() : nullptr;
}

// A member is written in place. An inner function has a name, which the cells that it shares follow.
const Routine& Reader::body() {
  tokens_.expect(",");
  if (tokens_.accept("[this]")) return routine();
  const auto found = names_.routines.find(tokens_.take());
  if (found == names_.routines.end()) tokens_.refuse();
  tokens_.expect(", scope.cells()");
  return *found->second;
}

Expression Reader::function_call() {
  Heading heading{};
  for (const char** part : {&heading.name, &heading.parameters, &heading.file}) {
    tokens_.expect(part == &heading.name ? "{" : ",");
    *part = tokens_.take_string_or_null();
  }
  tokens_.expect("},");
  List defaults = list();
  return [heading, defaults = std::move(defaults), &routine = body()](Frame& frame) {
    const Evaluated<Value> values(defaults, frame);
    const Value& cells = frame.scope ? frame.scope->cells() : None;
    return make_function(heading, values.braces(), Lambda(routine, frame).body(), cells);
  };
}

Expression Reader::generator() {
  Expression iterable = expression();
  const Routine& routine = body();
  tokens_.expect(",");
  const char* file = tokens_.take_string_or_null();
  return [iterable = std::move(iterable), &routine, file, is_nested = take_flag(tokens_)](Frame& frame) {
    return generate(iterable(frame), Lambda(routine, frame).body(), frame.scope->cells(), file, is_nested);
  };
}

}  // namespace tmbpy::python::interpreter
