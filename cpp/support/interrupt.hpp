// How poll_interrupt() learns of Ctrl-C without knowing Python.
#pragma once

#include "tmbpy/api.hpp"

namespace tmbpy {

// `check` throws if a signal is pending. It is called at most ten times a second, and only on `main_thread`,
// where Python handles signals.
TMBPY_API void set_interrupt_check(void (*check)(), unsigned long main_thread);

}  // namespace tmbpy
