#include "base/interrupt.hpp"

#include <future>
#include <thread>
#include <utility>

#include "base/system.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

constexpr double seconds_between_checks = 0.1;  // each waits for Python's lock

bool (*interrupt_check)() = nullptr;
unsigned long signal_thread = 0;
double last_check = 0;
std::atomic<bool> is_ending{false};
thread_local const std::atomic<bool>* heeded = nullptr;

}  // namespace

void set_interrupt_check(bool (*check)(), unsigned long main_thread) {
  interrupt_check = check;
  signal_thread = main_thread;
  os::at_fork(nullptr, nullptr, [] { signal_thread = os::thread_number(); });
}

void heed(const std::atomic<bool>* flag) { heeded = flag; }

void interrupt_all_threads() { is_ending = true; }

bool is_interrupted() {
  if (os::thread_number() != signal_thread) return is_ending || (heeded && *heeded);
  const double now = os::coarse_seconds();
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
