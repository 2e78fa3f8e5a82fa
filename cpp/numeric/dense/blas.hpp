// SciPy's BLAS and LAPACK, loaded when a matrix is first large enough to need them.
#pragma once

#include "tmbpy/api.hpp"

namespace tmbpy::dense {

// Fortran takes every argument by address, as a reference does.
struct Blas {
  using Int = const int&;
  void (*dgemm)(const char* transpose_a, const char* transpose_b, Int rows, Int columns, Int depth,
                const double& scale, const double* a, Int a_step, const double* b, Int b_step,
                const double& keep, double* c, Int c_step);
  void (*dtrsm)(const char* side, const char* triangle, const char* transpose, const char* diagonal, Int rows,
                Int columns, const double& scale, const double* a, Int a_step, double* b, Int b_step);
  void (*dlaswp)(Int columns, double* a, Int step, Int first, Int last, const int* pivots, Int pivot_step);
  void (*dgetrf)(Int rows, Int columns, double* a, Int step, int* pivots, int& status);
  void (*dgetrs)(const char* transpose, Int size, Int columns, const double* a, Int step, const int* pivots,
                 double* b, Int b_step, int& status);
  // OpenBLAS has one setting for the process, and MKL one for each thread. What a library lacks is null.
  int (*get_threads)();
  void (*set_threads)(int);
  int (*exchange_own_threads)(int);
};

// `load` may be called on any thread, and more than once.
TMBPY_API void set_blas_loader(Blas (*load)());

// The routines, for the life of this object. The library's own threads would make sums depend on their number
// and compete with ours, so it is held to one thread while any such object exists.
class SerialBlas {
 public:
  SerialBlas();
  ~SerialBlas();
  SerialBlas(const SerialBlas&) = delete;

  const Blas* operator->() const { return blas_; }

 private:
  const Blas* blas_;
  int previous_own_threads_ = 0;
};

}  // namespace tmbpy::dense
