// How poll_interrupt() learns of Ctrl-C without knowing Python.
#pragma once

#include "tmbpy/api.hpp"

namespace tmbpy {

// Not a std::exception, so that handlers in models let it pass.
struct TMBPY_API Interrupted {};

// `check` is true if a signal handler has raised. It is called at most ten times a second, and only on
// `main_thread`, where Python handles signals.
TMBPY_API void set_interrupt_check(bool (*check)(), unsigned long main_thread);

}  // namespace tmbpy
