#include "base/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "base/interrupt.hpp"
#include "base/system.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

using Job = std::function<void(Index, int)>;

class Pool {
 public:
  // False, with nothing done, if another call is using the pool.
  bool try_run(Index task_count, int threads, const Job& job) {
    if (in_use_.exchange(true)) return false;
    std::unique_lock lock(mutex_);
    for (; worker_count_ < threads - 1; ++worker_count_)
      std::thread(&Pool::serve, this, worker_count_ + 1).detach();
    job_ = &job;
    task_count_ = task_count;
    threads_ = threads;
    next_task_ = 0;
    has_failed_ = false;
    ++round_;
    lock.unlock();
    work_arrived_.notify_all();
    take_tasks(0);
    spin_while([&] { return busy_workers_ != 0; });
    lock.lock();
    while (!work_ended_.wait_for(lock, waiting_poll_period, [&] { return busy_workers_ == 0; })) {
      lock.unlock();
      if (!has_failed_) attempt(poll_interrupt);
      lock.lock();
    }
    job_ = nullptr;
    const std::exception_ptr error = std::exchange(error_, nullptr);
    lock.unlock();
    in_use_ = false;
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  // Jobs come in quick succession, and a thread that has gone to sleep is slow to wake.
  template <class Condition>
  static void spin_while(Condition condition) {
    constexpr int most_spins = 1000;  // under a millisecond
    for (int spin = 0; spin < most_spins && condition(); ++spin) std::this_thread::yield();
  }

  void serve(int worker) {
    heed(&has_failed_);
    for (unsigned seen = 0;;) {
      spin_while([&] { return round_ == seen; });
      std::unique_lock lock(mutex_);
      work_arrived_.wait(lock, [&] { return round_ != seen; });
      seen = round_;
      if (!job_ || worker >= threads_) continue;
      ++busy_workers_;
      lock.unlock();
      take_tasks(worker);
      lock.lock();
      if (--busy_workers_ == 0) work_ended_.notify_one();
    }
  }

  void take_tasks(int worker) {
    attempt([&] {
      for (Index task; (task = next_task_++) < task_count_;) (*job_)(task, worker);
    });
  }

  // The first exception ends the round, and interrupts the workers that are in a task.
  template <class Work>
  void attempt(Work work) {
    try {
      work();
    } catch (...) {
      next_task_ = task_count_;
      const std::lock_guard lock(mutex_);
      if (!error_) error_ = std::current_exception();
      has_failed_ = true;
    }
  }

  std::atomic<bool> in_use_{false}, has_failed_{false};
  std::mutex mutex_;
  std::condition_variable work_arrived_, work_ended_;
  const Job* job_ = nullptr;
  Index task_count_ = 0;
  int threads_ = 0, worker_count_ = 0;
  std::atomic<Index> next_task_{0};
  std::atomic<int> busy_workers_{0};
  std::atomic<unsigned> round_{0};
  std::exception_ptr error_;
};

// Never destroyed, since its workers live until the process ends. A forked child has none of them.
Pool* pool = new Pool;
[[maybe_unused]] const bool fork_handler = os::at_fork(nullptr, nullptr, [] { pool = new Pool; });

}  // namespace

void parallel_for(Index task_count, int threads, const Job& job) {
  threads = static_cast<int>(std::min<Index>(threads, task_count));
  if (threads > 1 && pool->try_run(task_count, threads, job)) return;
  for (Index task = 0; task < task_count; ++task) job(task, 0);
}

}  // namespace tmbpy
