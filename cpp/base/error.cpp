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
  if (place.trace) place.stack = place.trace();
  return place;
}

Line line_of(const Place& place) {
  if (place.stack) return (*place.stack->find_line)(place.stack->offsets);
  return {place.file ? place.file : "", place.line};
}

void fail(ErrorKind kind, const char* format, ...) {
  char message[4096];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  throw Error(kind, {message, fixed_place()});
}

}  // namespace tmbpy
