// Strings, which models use as switches, keys and messages.
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "frontends/python/run.hpp"

namespace tmbpy::python {
namespace {

template <class... Numbers>
std::string printed(const std::string& format, Numbers... numbers) {
  char buffer[512];
  std::snprintf(buffer, sizeof buffer, format.c_str(), numbers...);
  return buffer;
}

// With the fewest digits that give the number back.
std::string float_to_string(double x) {
  if (!std::isfinite(x)) return std::isnan(x) ? "nan" : x > 0 ? "inf" : "-inf";
  int decimals = 0;
  while (decimals < 16 && std::strtod(printed("%.*e", decimals, x).c_str(), nullptr) != x) ++decimals;
  const std::string scientific = printed("%.*e", decimals, x);
  const int exponent = std::atoi(scientific.c_str() + scientific.find('e') + 1);
  return exponent < -4 || exponent > 15 ? scientific : printed("%.*f", std::max(1, decimals - exponent), x);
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
      if (letter >= first && letter < first + 26) letter = static_cast<char>(letter - first + other_first);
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
  for (std::size_t end = 0; end != text.npos;
       text.remove_prefix(end == text.npos ? 0 : end + separator.size())) {
    end = text.find(separator);
    parts.push_back(operator""_s(text.data(), std::min(end, text.size())));
  }
  return new_list(std::move(parts));
}

const Rows rows = {
    {"builtins.str", "object='', /", [](Value* a) { return format_field(a[0], "", false); }},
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
  switch (x.type) {
    case Type::boolean:
      return x.number.value() != 0 ? "True" : "False";
    case Type::integer:
      return printed("%.0f", x.number.value());
    case Type::real:
      return float_to_string(x.number.value());
    case Type::none:
      return "None";
    case Type::text:
      return quoted ? "'" + std::string(text_of(x)) + "'" : std::string(text_of(x));
    case Type::tuple:
      return "(" + joined(items_of(x), ", ", true) + (length(x) == 1 ? ",)" : ")");
    case Type::list:
      return "[" + joined(items_of(x), ", ", true) + "]";
    case Type::array:
      if (array_of(x).size() <= 20) return to_string(x.call("tolist"));
      return "<array of shape " + to_string(array_of(x).shape) + ">";
    default:
      return std::string("<") + type_name(x) + ">";
  }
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
