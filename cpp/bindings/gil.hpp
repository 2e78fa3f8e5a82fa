// Giving up and taking Python's lock, in a way that a daemon thread survives the end of the process.
//
// Once Python is shutting down, it ends any other thread that asks for the lock, by unwinding its stack. C++
// answers that with an abort, so such a thread is made to sleep instead.
#pragma once

#include <pybind11/pybind11.h>

#include <exception>

#include "base/interrupt.hpp"

namespace tmbpy::bindings {

[[noreturn]] void sleep_for_ever();

// Runs `work`, which may ask for the lock, as any call of Python or NumPy may.
template <class Work>
auto or_sleep_at_exit(Work&& work) {
  struct Watch {
    const int exceptions = std::uncaught_exceptions();
    bool has_returned = false;
    ~Watch() {
      if (!has_returned && std::uncaught_exceptions() == exceptions) sleep_for_ever();
    }
  } watch;
  auto result = work();
  watch.has_returned = true;
  return result;
}

// While one lives, the thread works without the lock. The process stops such work before it ends.
class GilReleased {
 public:
  GilReleased();
  GilReleased(const GilReleased&) = delete;
  ~GilReleased();

 private:
  PyThreadState* state_;
};

using ReleaseGil = pybind11::call_guard<GilReleased>;

// Runs `work`, which must not touch Python objects, while other Python threads go on.
template <class Work>
auto without_gil(Work&& work) {
  const GilReleased released;
  return work();
}

// Runs `work`, which uses Python, from any thread of the runtime. Ctrl-C within it stays an interrupt.
template <class Work>
auto with_gil(Work&& work) {
  return or_sleep_at_exit([&] {
    const pybind11::gil_scoped_acquire acquire;
    try {
      return or_sleep_at_exit(work);
    } catch (pybind11::error_already_set& error) {
      if (error.matches(PyExc_Exception)) throw;
      error.restore();
      throw Interrupted();
    }
  });
}

}  // namespace tmbpy::bindings
