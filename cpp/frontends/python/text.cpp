// Strings, which models use as switches, keys and messages.
#include <charconv>
#include <cmath>
#include <cstdio>

#include "frontends/python/run.hpp"

namespace tmbpy::python {
namespace {

std::string printed(const std::string& format, double number) {
  char buffer[512];  // a float has up to 309 digits before its point
  std::snprintf(buffer, sizeof buffer, format.c_str(), number);
  return buffer;
}

// As Python writes it: with the fewest digits that give the number back, and an exponent where it is far
// from 1.
std::string float_to_string(double x) {
  if (std::isnan(x)) return "nan";
  const bool is_plain = x == 0 || (std::abs(x) >= 1e-4 && std::abs(x) < 1e16);
  char digits[32];
  const auto format = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
  const std::string text(digits, std::to_chars(digits, std::end(digits), x, format).ptr);
  return is_plain && x == std::floor(x) ? text + ".0" : text;
}

std::string joined(const std::vector<Value>& items, std::string_view separator, bool quoted) {
  std::string text;
  for (const Value& item : items) {
    if (&item != items.data()) text += separator;
    text += quoted ? to_string(item, true) : std::string(to_text(item));
  }
  return text;
}

Implementation change_case(char first, char other_first) {
  return [=](Value* a) {
    std::string text(text_of(a[0]));
    for (char& letter : text) {
      if (letter & 0x80) fail(ErrorKind::value, "lower() and upper() take only ASCII text in a model");
      if (letter >= first && letter <= first + ('z' - 'a'))
        letter = static_cast<char>(letter - first + other_first);
    }
    return new_text(std::move(text));
  };
}

Implementation has_affix(bool at_end) {
  return [at_end](Value* a) {
    const std::string_view text = text_of(a[0]);
    for (const Value& choice : a[1].type == Type::tuple ? items_of(a[1]) : std::vector<Value>{a[1]}) {
      const std::string_view affix = to_text(choice);
      if (affix.size() > text.size()) continue;
      if (text.substr(at_end ? text.size() - affix.size() : 0, affix.size()) == affix) return Value(true);
    }
    return Value(false);
  };
}

Value split(Value* a) {
  std::string_view text = text_of(a[0]);
  const std::string_view separator = to_text(a[1]);
  if (separator.empty()) fail(ErrorKind::value, "empty separator");
  std::vector<Value> parts;
  for (std::size_t end; (end = text.find(separator)) != text.npos; text.remove_prefix(end + separator.size()))
    parts.push_back(operator""_s(text.data(), end));
  parts.push_back(operator""_s(text.data(), text.size()));
  return new_list(std::move(parts));
}

const Rows rows = {
    {"str.join", "self, iterable, /",
     [](Value* a) { return new_text(joined(collect(a[1]), text_of(a[0]), false)); }},
    {"str.split", "self, sep", split},
    {"str.lower", "self, /", change_case('A', 'a')},
    {"str.upper", "self, /", change_case('a', 'A')},
    {"str.startswith", "self, prefix, /", has_affix(false)},
    {"str.endswith", "self, suffix, /", has_affix(true)},
};

}  // namespace

Value operator""_s(const char* data, std::size_t size) {
  Value value(Type::text);
  value.characters = {data, size};
  return value;
}

Value new_text(std::string text) {
  const std::string& kept = *current_run().texts.insert(std::move(text)).first;
  return operator""_s(kept.c_str(), kept.size());
}

std::string_view to_text(const Value& x) {
  if (x.type != Type::text) fail(ErrorKind::type, "a str is needed here, not '%s'", type_name(x));
  return text_of(x);
}

std::string to_string(const Value& x, bool quoted) {
  const Descent descent;
  if (x.type == Type::boolean) return x.number.value() != 0 ? "True" : "False";
  if (x.type == Type::integer) return printed("%.0f", x.number.value());
  if (x.type == Type::real) return float_to_string(x.number.value());
  if (x.is_none()) return "None";
  if (x.type == Type::text) return quoted ? "'" + std::string(text_of(x)) + "'" : std::string(text_of(x));
  if (x.type == Type::tuple) return "(" + joined(items_of(x), ", ", true) + (length(x) == 1 ? ",)" : ")");
  if (x.type == Type::list) return "[" + joined(items_of(x), ", ", true) + "]";
  if (x.type != Type::array) return std::string("<") + type_name(x) + ">";
  if (array_of(x).size() <= most_shown_items) return to_string(x.call("tolist"));
  return "<array of shape " + to_string(array_of(x).shape) + ">";
}

// The translator admits only the specifications that printf reads as Python does.
Value format_field(const Value& value, const char* specification, bool quoted) {
  std::string format = specification;
  if (format.empty()) return new_text(to_string(value, quoted));
  if (format.back() == 'd') {
    if (!is_whole(value))
      fail(ErrorKind::value, "the format 'd' needs an integer, not '%s'", type_name(value));
    format.replace(format.size() - 1, 1, ".0f");
  }
  return new_text(printed("%" + format, to_scalar(value).number.value()));
}

Value join_text(Items parts) { return new_text(joined(parts, "", false)); }

}  // namespace tmbpy::python
