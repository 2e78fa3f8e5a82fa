// The words of a translated model's C++.
#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "tmbpy/python/value.hpp"

namespace tmbpy::python {

// The texts that it gives last as long as it does.
class Tokens {
 public:
  explicit Tokens(std::string text);
  Tokens(const Tokens&) = delete;

  std::string_view peek() const { return next_; }
  std::string_view take();
  // Takes these tokens if they all come next. Spaces between them do not matter.
  bool accept(std::string_view phrase);
  void expect(std::string_view phrase);
  void skip_past(std::string_view phrase);

  bool at_number() const;
  bool at_string() const { return next_.substr(0, 1) == "\""; }
  // An int or a double, as C++ reads it.
  Value take_number(int sign = 1);
  int take_int() { return static_cast<int>(take_number().number.value()); }
  const std::string& take_string();
  const char* take_string_or_null() { return accept("nullptr") ? nullptr : take_string().c_str(); }

  [[noreturn]] void refuse() const;

 private:
  const std::string text_;
  std::string_view next_, rest_;
  std::deque<std::string> strings_;
};

}  // namespace tmbpy::python
