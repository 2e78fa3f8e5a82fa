// printf for a template's messages.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>

#include "tmb/runtime.hpp"

namespace tmbpy::tmb {
namespace {

template <class T>
std::string convert(const std::string& conversion, T value) {
  std::string text(std::max(std::snprintf(nullptr, 0, conversion.c_str(), value), 0), '\0');
  std::snprintf(text.data(), text.size() + 1, conversion.c_str(), value);
  return text;
}

// `layout` is the percent sign with its flags, width and precision. The argument's type overrules `letter`.
std::string show(const std::string& layout, char letter, const Printable& argument) {
  if (const auto* text = std::get_if<std::string>(&argument)) return convert(layout + 's', text->c_str());
  const double x = std::get<double>(argument);
  if (std::strchr("aAeEfFgG", letter)) return convert(layout + letter, x);
  if (x != std::trunc(x) || std::abs(x) >= 0x1p31) return convert(layout + 'g', x);
  return convert(layout + (std::strchr("coxX", letter) ? letter : 'd'), static_cast<int>(x));
}

}  // namespace

std::string print(const char* pattern, const std::vector<Printable>& arguments) {
  std::string text;
  for (auto next = arguments.begin(); *pattern; ++pattern) {
    if (*pattern != '%' || pattern[1] == '%') {
      text += *pattern == '%' ? *++pattern : *pattern;
      continue;
    }
    const char* layout_end = pattern + 1 + std::strspn(pattern + 1, "-+ #.0123456789");
    const char* letter = layout_end + std::strspn(layout_end, "hlLjzt");
    if (*letter && next != arguments.end()) {
      text += show({pattern, layout_end}, *letter, *next++);
      pattern = letter;
    } else {
      text += '%';
    }
  }
  return text;
}

}  // namespace tmbpy::tmb
