// The function through which the engine runs a template, and the ways in which a template might end the
// process.
#pragma once

#include <cfenv>
#include <cstdlib>

#include "tmb/objective.hpp"

#ifdef __linux__
// The initialisers that globals.ld has set aside. Without it these are null.
extern "C" __attribute__((weak)) void (*const tmbpy_globals_begin[])();
extern "C" __attribute__((weak)) void (*const tmbpy_globals_end[])();
#endif

// The template's body follows this header, and is instantiated at the end of the file.
extern "C" void tmbpy_model(tmbpy::Context& context, tmbpy::Real& objective) {
#ifdef __linux__
  tmbpy::tmb::run_once(context, [] {
    for (auto* next = tmbpy_globals_begin; next < tmbpy_globals_end; ++next) (*next)();
    return tmbpy::Real();
  });
#endif
  objective = tmbpy::tmb::run(context, [] { return objective_function<tmbpy::Real>()(); });
}

#ifdef __APPLE__
#define TMBPY_SYMBOL(name) __asm__("_" name)
#else
#define TMBPY_SYMBOL(name) __asm__(name)
#endif

// The checks of the C++ library, such as that of an index into a std::vector, end in one of these.
[[noreturn]] inline void tmbpy_refused(const char* condition) {
  tmbpy::tmb::abandon(tmbpy::ErrorKind::index, "out of range for a standard container, which needs ",
                      condition);
}
#ifdef _LIBCPP_VERSION
extern "C" void tmbpy_trapped() { tmbpy_refused("an element that it holds"); }
#elif _GLIBCXX_RELEASE < 12
extern "C" void tmbpy_aborted() TMBPY_SYMBOL("abort");
void tmbpy_aborted() { tmbpy_refused("an element that it holds"); }
#elif defined(_GLIBCXX_ASSERTIONS)
namespace std {
void tmbpy_check_failed(const char*, int, const char*, const char* condition) noexcept {
  tmbpy_refused(condition);
}
}  // namespace std
#endif

// The compiler's own checks call these, in place of its sanitiser's library.
extern "C" [[noreturn]] void tmbpy_divided(void*, void*, void*)
    TMBPY_SYMBOL("__ubsan_handle_divrem_overflow_abort");
extern "C" [[noreturn]] void tmbpy_overran(void*, void*) TMBPY_SYMBOL("__ubsan_handle_out_of_bounds_abort");
extern "C" [[noreturn]] void tmbpy_ran_off(void*) TMBPY_SYMBOL("__ubsan_handle_missing_return");
void tmbpy_divided(void*, void*, void*) {
  tmbpy::tmb::abandon(tmbpy::ErrorKind::zero_division, "integer division by zero");
}
void tmbpy_overran(void*, void*) {
  tmbpy::tmb::abandon(tmbpy::ErrorKind::index, "an index is out of range for a C array");
}
void tmbpy_ran_off(void*) {
  tmbpy::tmb::abandon(tmbpy::ErrorKind::runtime, "a function has reached its end without a `return`");
}

[[noreturn]] inline void tmbpy_exit(int status) {
  tmbpy::fail(tmbpy::ErrorKind::runtime, "the template called exit(%d)", status);
}
[[noreturn]] inline void tmbpy_abort() {
  tmbpy::fail(tmbpy::ErrorKind::runtime, "the template called abort()");
}

// A trap would end the process, and a value that is not finite remembers its line without one.
inline int tmbpy_enable_traps(int) { return 0; }

namespace std {
using ::tmbpy_abort;
using ::tmbpy_exit;
}  // namespace std

#define exit(status) tmbpy_exit(status)
#define abort() tmbpy_abort()
#define feenableexcept(traps) tmbpy_enable_traps(traps)
