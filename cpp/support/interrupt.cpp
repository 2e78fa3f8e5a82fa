#include "support/interrupt.hpp"

#include <pthread.h>
#include <time.h>

#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

bool (*interrupt_check)() = nullptr;
unsigned long signal_thread = 0;
double last_check = 0;

unsigned long this_thread() { return (unsigned long)pthread_self(); }

double coarse_seconds() {
  timespec now;
#ifdef CLOCK_MONOTONIC_COARSE
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
  clock_gettime(CLOCK_MONOTONIC, &now);
#endif
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

}  // namespace

void set_interrupt_check(bool (*check)(), unsigned long main_thread) {
  interrupt_check = check;
  signal_thread = main_thread;
  pthread_atfork(nullptr, nullptr, [] { signal_thread = this_thread(); });
}

void poll_interrupt() {
  if (this_thread() != signal_thread) return;
  const double now = coarse_seconds();
  if (now - last_check < 0.1) return;
  last_check = now;
  if (interrupt_check()) throw Interrupted();
}

}  // namespace tmbpy
