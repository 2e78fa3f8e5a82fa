#include "frontends/tmb/preemption.hpp"

#include <cerrno>
#include <exception>

#include "base/interrupt.hpp"

#if defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__))
#define TMBPY_CAN_PREEMPT
#include <link.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>
#endif

namespace tmbpy::tmb {

void Preemption::tick(std::uintptr_t instruction) const {
  if (instruction - first_ >= size_ || std::uncaught_exceptions()) return;
  const int error = errno;
  if (is_interrupted()) leave_();
  errno = error;
}

#ifdef TMBPY_CAN_PREEMPT
namespace {

// In the thread's own processor time, so that no system call is cut short. Most runs end before the first
// tick. After it they are frequent, since a loop may spend nearly all its time in the functions that it
// calls.
constexpr long first_tick_nanoseconds = 100'000'000, tick_nanoseconds = 1'000'000;

void on_signal(int, siginfo_t* info, void* context) {
  if (info->si_code != SI_TIMER) return;
  const mcontext_t& registers = static_cast<ucontext_t*>(context)->uc_mcontext;
#ifdef __x86_64__
  const auto instruction = static_cast<std::uintptr_t>(registers.gregs[REG_RIP]);
#else
  const auto instruction = static_cast<std::uintptr_t>(registers.pc);
#endif
  static_cast<const Preemption*>(info->si_value.sival_ptr)->tick(instruction);
}

// A real-time signal that nothing else in the process handles, or 0.
int claim_signal() {
  for (int number = SIGRTMAX; number >= SIGRTMIN; --number) {
    struct sigaction action;
    if (sigaction(number, nullptr, &action)) continue;
    if (action.sa_sigaction == on_signal) return number;
    if (action.sa_handler != SIG_DFL) continue;
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_RESTART | SA_NODEFER;  // longjmp would leave a deferred signal blocked
    if (!sigaction(number, &action, nullptr)) return number;
  }
  return 0;
}

}  // namespace

Preemption::Preemption(const void* code, void (*leave)())
    : leave_(leave), first_(reinterpret_cast<std::uintptr_t>(code)) {
  const auto find_segment = [](dl_phdr_info* library, std::size_t, void* self) {
    auto& own = *static_cast<Preemption*>(self);
    for (const auto* part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; ++part) {
      const std::uintptr_t first = library->dlpi_addr + part->p_vaddr;
      if (part->p_type != PT_LOAD || own.first_ - first >= part->p_memsz) continue;
      own.first_ = first;
      own.size_ = part->p_memsz;
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(find_segment, this);

  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = claim_signal();
  event.sigev_value.sival_ptr = this;
#ifdef sigev_notify_thread_id
  event.sigev_notify_thread_id = static_cast<pid_t>(syscall(SYS_gettid));
#else
  event._sigev_un._tid = static_cast<pid_t>(syscall(SYS_gettid));
#endif
  has_timer_ = event.sigev_signo && !timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer_);
  const itimerspec ticks{{0, tick_nanoseconds}, {0, first_tick_nanoseconds}};
  if (has_timer_) timer_settime(timer_, 0, &ticks, nullptr);
}

Preemption::~Preemption() {
  if (has_timer_) timer_delete(timer_);
}
#else
Preemption::Preemption(const void*, void (*leave)()) : leave_(leave) {}
Preemption::~Preemption() = default;
#endif

}  // namespace tmbpy::tmb
