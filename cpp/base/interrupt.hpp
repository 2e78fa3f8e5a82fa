// Why poll_interrupt() throws: Ctrl-C, which it learns of without knowing Python, or a request to stop.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>

#include "tmbpy/api.hpp"

namespace tmbpy {

// Not a std::exception, so that handlers in models let it pass.
struct TMBPY_API Interrupted {};

// How often a thread that waits looks for Ctrl-C.
inline constexpr std::chrono::milliseconds waiting_poll_period{50};

// `check` is true if a signal handler has raised. It is called at most ten times a second, and only on
// `main_thread`, where Python handles signals.
TMBPY_API void set_interrupt_check(bool (*check)(), unsigned long main_thread);

// Interrupts the calling thread, unless it is the main one, while `flag` is set. It may be null.
TMBPY_API void heed(const std::atomic<bool>* flag);

// Interrupts every thread from now on, since the process is ending.
TMBPY_API void interrupt_all_threads();

// Whether poll_interrupt() would throw. Ctrl-C is reported only once.
bool is_interrupted();

// For a library's routine that cannot poll. It runs on a thread of its own, which an interrupt leaves to
// finish unheeded, so `work` must own all that it uses.
void run_interruptibly(std::function<void()> work);

}  // namespace tmbpy
