#include "linalg/blas.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <mutex>
#include <string>
#include <utility>

namespace tmbpy::dense {
namespace {

Blas (*load_blas)() = nullptr;
std::atomic<bool> is_loaded{false};
Blas routines;

// OpenBLAS has one setting for the process, and MKL one for each thread.
int (*get_openblas_threads)() = nullptr;
void (*set_openblas_threads)(int) = nullptr;
int (*exchange_mkl_threads)(int) = nullptr;

std::mutex mutex;
int user_count = 0, previous_openblas_threads = 1;

void restore_threads() {
  if (previous_openblas_threads != 1) set_openblas_threads(previous_openblas_threads);
}

// A forked child has none of the threads that were using the library.
void reset_in_child() {
  if (std::exchange(user_count, 0) > 0) restore_threads();
  mutex.unlock();
}
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, reset_in_child);

// SciPy's wrapper links to the library, so a search from the wrapper finds the library's own functions.
void find_thread_controls() {
  Dl_info wrapper;
  if (!dladdr(reinterpret_cast<void*>(routines.dgemm), &wrapper)) return;
  void* library = dlopen(wrapper.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (!library) return;
  const auto find = [&](auto& function, const std::string& name) {
    if (void* address = dlsym(library, name.c_str()))
      function = reinterpret_cast<std::remove_reference_t<decltype(function)>>(address);
  };
  for (const std::string prefix : {"", "scipy_"}) {
    find(get_openblas_threads, prefix + "openblas_get_num_threads");
    find(set_openblas_threads, prefix + "openblas_set_num_threads");
  }
  find(exchange_mkl_threads, "MKL_Set_Num_Threads_Local");
}

// The loader waits for Python's lock, so ours must not be held meanwhile.
void ensure_loaded() {
  if (is_loaded) return;
  const Blas loaded = load_blas();
  const std::lock_guard lock(mutex);
  if (is_loaded) return;
  routines = loaded;
  find_thread_controls();
  is_loaded = true;
}

}  // namespace

void set_blas_loader(Blas (*load)()) { load_blas = load; }

SerialBlas::SerialBlas() {
  ensure_loaded();
  if (exchange_mkl_threads) previous_mkl_threads_ = exchange_mkl_threads(1);
  const std::lock_guard lock(mutex);
  if (user_count++ > 0 || !get_openblas_threads) return;
  previous_openblas_threads = get_openblas_threads();
  if (previous_openblas_threads != 1) set_openblas_threads(1);
}

SerialBlas::~SerialBlas() {
  if (exchange_mkl_threads) exchange_mkl_threads(previous_mkl_threads_);
  const std::lock_guard lock(mutex);
  if (--user_count == 0) restore_threads();
}

const Blas* SerialBlas::operator->() const { return &routines; }

}  // namespace tmbpy::dense
