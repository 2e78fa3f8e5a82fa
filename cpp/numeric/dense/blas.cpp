#include "numeric/dense/blas.hpp"

#include <atomic>
#include <mutex>
#include <utility>

#include "base/system.hpp"

namespace tmbpy::dense {
namespace {

Blas (*load_blas)() = nullptr;
// The loader waits for Python's lock, so no lock of ours guards it. Threads that race load equal copies.
std::atomic<const Blas*> loaded{nullptr};

std::mutex mutex;
int user_count = 0, previous_threads = 1;

void restore_threads() {
  if (previous_threads != 1) loaded.load()->set_threads(previous_threads);
}

// A forked child has none of the threads that were using the library.
void reset_in_child() {
  if (std::exchange(user_count, 0) > 0) restore_threads();
  mutex.unlock();
}
[[maybe_unused]] const bool fork_handler =
    os::at_fork([] { mutex.lock(); }, [] { mutex.unlock(); }, reset_in_child);

}  // namespace

void set_blas_loader(Blas (*load)()) { load_blas = load; }

SerialBlas::SerialBlas() {
  if (!loaded) loaded = new Blas(load_blas());
  blas_ = loaded;
  if (blas_->exchange_own_threads) previous_own_threads_ = blas_->exchange_own_threads(1);
  const std::lock_guard lock(mutex);
  if (user_count++ > 0 || !blas_->get_threads) return;
  previous_threads = blas_->get_threads();
  if (previous_threads != 1) blas_->set_threads(1);
}

SerialBlas::~SerialBlas() {
  if (blas_->exchange_own_threads) blas_->exchange_own_threads(previous_own_threads_);
  const std::lock_guard lock(mutex);
  if (--user_count == 0) restore_threads();
}

}  // namespace tmbpy::dense
