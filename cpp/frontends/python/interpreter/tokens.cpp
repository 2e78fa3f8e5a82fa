#include "frontends/python/interpreter/tokens.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "tmbpy/error.hpp"

namespace tmbpy::python {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_word(char c) { return is_digit(c) || c == '_' || ((c | 32) >= 'a' && (c | 32) <= 'z'); }

// The translator writes quotes and backslashes in a string as octal escapes.
std::size_t token_size(std::string_view text) {
  if (text[0] == '"') return std::min(text.find('"', 1), text.size() - 1) + 1;
  if (is_in_word(text[0])) {
    const auto is_in_number = [&](std::size_t k) {
      return is_digit(text[0]) &&
             (text[k] == '.' || (text[k - 1] == 'e' && (text[k] == '+' || text[k] == '-')));
    };
    std::size_t size = 1;
    while (size < text.size() && (is_in_word(text[size]) || is_in_number(size))) ++size;
    return size;
  }
  for (const std::string_view pair : {"::", "->", "&&", "||", "==", "!=", "<=", ">=", "+=", "-=", "*=", "/="})
    if (text[0] == pair[0] && text.substr(0, 2) == pair) return 2;
  return 1;
}

// Removes the first token from the text. It is empty at the end.
std::string_view cut_token(std::string_view& text) {
  for (;;) {
    text.remove_prefix(std::min(text.find_first_not_of(" \r\n"), text.size()));
    if (text.substr(0, 2) != "//") break;
    text.remove_prefix(std::min(text.find('\n'), text.size()));
  }
  const std::string_view token = text.substr(0, text.empty() ? 0 : token_size(text));
  text.remove_prefix(token.size());
  return token;
}

}  // namespace

Tokens::Tokens(std::string text) : text_(std::move(text)), rest_(text_) { next_ = cut_token(rest_); }

std::string_view Tokens::take() {
  if (next_.empty()) refuse();
  const std::string_view token = next_;
  next_ = cut_token(rest_);
  return token;
}

bool Tokens::accept(std::string_view phrase) {
  if (phrase.substr(0, next_.size()) != next_) return false;
  std::string_view next = next_, rest = rest_;
  for (; !phrase.empty(); next = cut_token(rest))
    if (cut_token(phrase) != next) return false;
  next_ = next;
  rest_ = rest;
  return true;
}

void Tokens::expect(std::string_view phrase) {
  if (!accept(phrase)) refuse();
}

void Tokens::skip_past(std::string_view phrase) {
  while (!accept(phrase)) take();
}

bool Tokens::at_number() const {
  return next_ == "__builtin_inf" || next_ == "__builtin_nan" || (!next_.empty() && is_digit(next_[0]));
}

Value Tokens::take_number(int sign) {
  if (!at_number()) refuse();
  if (accept("__builtin_inf()")) return sign * HUGE_VAL;
  if (accept("__builtin_nan(\"\")")) return std::nan("");
  std::string digits(take());
  if (digits.find_first_of(".e") == digits.npos) return sign * std::atoi(digits.c_str());
  // strtod takes its decimal point from the locale, so the exponent stands in for that.
  int exponent = 0;
  if (const std::size_t mark = digits.find('e'); mark != digits.npos) {
    exponent = std::atoi(&digits[mark + 1]);
    digits.resize(mark);
  }
  if (const std::size_t point = digits.find('.'); point != digits.npos)
    exponent -= static_cast<int>(digits.erase(point, 1).size() - point);
  return sign * std::strtod((digits + "e" + std::to_string(exponent)).c_str(), nullptr);
}

const std::string& Tokens::take_string() {
  if (!at_string()) refuse();
  const std::string_view spelt = take();
  std::string& text = strings_.emplace_back();
  for (std::size_t k = 1; k + 1 < spelt.size(); k += spelt[k] == '\\' ? 4 : 1) {
    const auto escaped = [&] { return std::strtol(std::string(spelt.substr(k + 1, 3)).c_str(), nullptr, 8); };
    text += spelt[k] == '\\' ? static_cast<char>(escaped()) : spelt[k];
  }
  return text;
}

void Tokens::refuse() const {
  const std::string place = std::string(next_) + std::string(rest_.substr(0, 60));
  fail(ErrorKind::runtime, "the model's C++ cannot be run without a compiler, at: %s", place.c_str());
}

}  // namespace tmbpy::python
