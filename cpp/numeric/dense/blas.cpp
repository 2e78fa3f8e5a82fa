#include "numeric/dense/blas.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <string>
#include <utility>

#include "tmbpy/error.hpp"

namespace tmbpy::dense {
namespace {

Blas (*load_blas)() = nullptr;
std::atomic<bool> is_loaded{false};
Blas routines, interruptible;

// OpenBLAS has one setting for the process, and MKL one for each thread. threadpoolctl's limits cannot serve:
// they need Python's lock, take ten times as long as a small LU, and only the thread that set one can lift
// it.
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

// A matrix of this size takes a tenth of a second. Pieces of this width keep the library at its full speed.
constexpr int largest_whole = 1500, piece_width = 256;

void factor_in_pieces(const int* rows, const int* columns, double* a, const int* step, int* pivots,
                      int* status) {
  const int size = *rows;
  if (size <= largest_whole || size != *columns)
    return routines.dgetrf(rows, columns, a, step, pivots, status);
  const auto at = [&](Index row, Index column) { return a + row + column * *step; };
  const double one = 1, minus_one = -1;
  *status = 0;
  for (int first = 0; first < size; first += piece_width) {
    const int height = size - first, width = std::min(piece_width, height), end = first + width;
    int zero_pivot = 0;
    routines.dgetrf(&height, &width, at(first, first), step, pivots + first, &zero_pivot);
    if (zero_pivot && !*status) *status = first + zero_pivot;
    for (int k = first; k < end; ++k) pivots[k] += first;
    for (int j = 0; j < size; ++j) {
      if (j >= first && j < end) continue;
      for (int k = first; k < end; ++k) std::swap(*at(k, j), *at(pivots[k] - 1, j));
    }
    poll_interrupt();
    const int rest = size - end;
    if (rest == 0) return;
    routines.dtrsm("L", "L", "N", "U", &width, &rest, &one, at(first, first), step, at(first, end), step);
    routines.dgemm("N", "N", &rest, &rest, &width, &minus_one, at(end, first), step, at(first, end), step,
                   &one, at(end, end), step);
  }
}

void solve_in_pieces(const char* transpose, const int* size, const int* columns, const double* a,
                     const int* step, const int* pivots, double* b, const int* b_step, int* status) {
  const int most = *size <= largest_whole ? *columns : piece_width;
  for (int first = 0; first < *columns; first += most) {
    const int width = std::min(most, *columns - first);
    poll_interrupt();
    routines.dgetrs(transpose, size, &width, a, step, pivots, b + Index{first} * *b_step, b_step, status);
  }
}

// The loader waits for Python's lock, so ours must not be held meanwhile.
void ensure_loaded() {
  if (is_loaded) return;
  const Blas loaded = load_blas();
  const std::lock_guard lock(mutex);
  if (is_loaded) return;
  routines = loaded;
  interruptible = {loaded.dgemm, loaded.dtrsm, factor_in_pieces, solve_in_pieces};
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

const Blas* SerialBlas::operator->() const { return &interruptible; }

}  // namespace tmbpy::dense
