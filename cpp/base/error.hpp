// The exception behind fail().
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <vector>

#include "tmbpy/error.hpp"

namespace tmbpy {

// A line of a model. The file is empty if none is known.
struct Line {
  std::string file;
  int number = 0;
};

// Finding the line is slow, so that is left until a message is shown.
struct CallStack {
  // Of each call within the model's library, innermost first.
  using Offsets = std::vector<std::uint32_t>;
  using FindLine = std::function<Line(const Offsets&)>;

  const FindLine* find_line;
  Offsets offsets;
};

TMBPY_API Line line_of(const Place& place);

// The current place, in a form that stays right when the model has moved on.
Place fixed_place();

// A message with the place to which it points.
struct Blame {
  std::string message;
  Place place;
};

struct TMBPY_API Error : std::exception {
  Error(ErrorKind kind, Blame blame) : kind(kind), blame(std::move(blame)) {}
  const char* what() const noexcept override;

  ErrorKind kind;
  Blame blame;
};

}  // namespace tmbpy
