// The exception behind fail().
#pragma once

#include <exception>
#include <string>

#include "tmbpy/error.hpp"

namespace tmbpy {

// A message with the line of the model to which it points. The file is empty if there is none.
struct Blame {
  std::string message;
  std::string file;
  int line = 0;
};

struct TMBPY_API Error : std::exception {
  Error(ErrorKind kind, Blame blame) : kind(kind), blame(std::move(blame)) {}
  const char* what() const noexcept override;

  ErrorKind kind;
  Blame blame;
};

// The current place, in a form that stays right when the model has moved on.
Place fixed_place();

Blame blame_place(std::string message, const Place& place);

}  // namespace tmbpy
