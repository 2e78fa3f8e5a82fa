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
  void (*dsyevd)(const char* job, const char* triangle, Int size, double* a, Int step, double* values,
                 double* work, Int work_size, int* wholes, Int whole_count, int& status);
  void (*dsyevr)(const char* job, const char* range, const char* triangle, Int size, double* a, Int step,
                 const double& low, const double& high, Int first, Int last, const double& tolerance,
                 int& found, double* values, double* vectors, Int vector_step, int* supports, double* work,
                 Int work_size, int* wholes, Int whole_count, int& status);
  void (*dgeev)(const char* left_job, const char* right_job, Int size, double* a, Int step, double* real,
                double* imaginary, double* left, Int left_step, double* right, Int right_step, double* work,
                Int work_size, int& status);
  void (*dgees)(const char* job, const char* sort, const void* select, Int size, double* a, Int step,
                int& selected, double* real, double* imaginary, double* q, Int q_step, double* work,
                Int work_size, int* flags, int& status);
  void (*dtrsyl)(const char* transpose_a, const char* transpose_b, Int sign, Int rows, Int columns,
                 const double* a, Int a_step, const double* b, Int b_step, double* c, Int c_step,
                 double& scale, int& status);
  void (*dgesdd)(const char* job, Int rows, Int columns, double* a, Int step, double* values, double* u,
                 Int u_step, double* vt, Int vt_step, double* work, Int work_size, int* wholes, int& status);
  void (*dgeqrf)(Int rows, Int columns, double* a, Int step, double* scales, double* work, Int work_size,
                 int& status);
  void (*dorgqr)(Int rows, Int columns, Int count, double* a, Int step, const double* scales, double* work,
                 Int work_size, int& status);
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
