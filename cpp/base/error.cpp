#include "base/error.hpp"

#include <cstdarg>
#include <cstdio>

namespace tmbpy {

const char* Error::what() const noexcept { return blame.message.c_str(); }

Place& current_place() {
  thread_local Place place;
  return place;
}

Place fixed_place() {
  Place place = current_place();
  if (place.trace) place.file = place.trace();
  return place;
}

Blame blame_place(std::string message, const Place& place) {
  return {std::move(message), place.file ? place.file : "", place.line};
}

void fail(ErrorKind kind, const char* format, ...) {
  char message[4096];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  throw Error(kind, blame_place(message, fixed_place()));
}

}  // namespace tmbpy
