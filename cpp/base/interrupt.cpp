#include "base/interrupt.hpp"

#include <pthread.h>
#include <time.h>

#include <future>
#include <thread>
#include <utility>

#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

constexpr double seconds_between_checks = 0.1;  // each waits for Python's lock

bool (*interrupt_check)() = nullptr;
unsigned long signal_thread = 0;
double last_check = 0;
std::atomic<bool> is_ending{false};
thread_local const std::atomic<bool>* heeded = nullptr;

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

void heed(const std::atomic<bool>* flag) { heeded = flag; }

void interrupt_all_threads() { is_ending = true; }

bool is_interrupted() {
  if (this_thread() != signal_thread) return is_ending || (heeded && *heeded);
  const double now = coarse_seconds();
  if (now - last_check < seconds_between_checks) return false;
  last_check = now;
  return interrupt_check();
}

void poll_interrupt() {
  if (is_interrupted()) throw Interrupted();
}

void run_interruptibly(std::function<void()> work) {
  std::packaged_task<void()> task(std::move(work));
  std::future<void> done = task.get_future();
  std::thread(std::move(task)).detach();
  while (done.wait_for(waiting_poll_period) != std::future_status::ready) poll_interrupt();
  done.get();
}

}  // namespace tmbpy
