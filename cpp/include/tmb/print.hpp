// printf for a template's messages, in which a pattern that does not fit its arguments does no harm.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "tmbpy/real.hpp"

namespace tmbpy::tmb {

using Printable = std::variant<double, std::string>;

// A conversion for which no argument is left stays as it is written.
TMBPY_API std::string print(const char* pattern, const std::vector<Printable>& arguments);

}  // namespace tmbpy::tmb
