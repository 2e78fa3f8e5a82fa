// Ctrl-C in a template's own loops, which never poll.
//
// A timer's signal polls for them. It does so only when it finds the thread in the template's own code, which
// holds no lock of the C library and is in no operation of the runtime, and so may be left as abandon()
// leaves it. That costs the template nothing. It needs Linux.
#pragma once

#include <time.h>

#include <cstdint>

namespace tmbpy::tmb {

// Watches the calling thread for as long as it lives.
class Preemption {
 public:
  // `code` is any address in the template's code. `leave` must end the run, and not return.
  Preemption(const void* code, void (*leave)());
  Preemption(const Preemption&) = delete;
  ~Preemption();

  void tick(std::uintptr_t instruction) const;

 private:
  void (*const leave_)();
  std::uintptr_t first_ = 0, size_ = 0;
#ifdef __linux__
  timer_t timer_{};
  bool has_timer_ = false;
#endif
};

}  // namespace tmbpy::tmb
