// SciPy's BLAS and LAPACK, loaded when a matrix is first large enough to need them.
#pragma once

#include "tmbpy/api.hpp"

namespace tmbpy::dense {

struct Blas {
  void (*dgemm)(const char* transpose_a, const char* transpose_b, const int* rows, const int* columns,
                const int* depth, const double* scale, const double* a, const int* a_step, const double* b,
                const int* b_step, const double* keep, double* c, const int* c_step);
  void (*dtrsm)(const char* side, const char* triangle, const char* transpose, const char* diagonal,
                const int* rows, const int* columns, const double* scale, const double* a, const int* a_step,
                double* b, const int* b_step);
  void (*dgetrf)(const int* rows, const int* columns, double* a, const int* step, int* pivots, int* status);
  void (*dgetrs)(const char* transpose, const int* size, const int* columns, const double* a, const int* step,
                 const int* pivots, double* b, const int* b_step, int* status);
};

// `load` may be called on any thread, and more than once.
TMBPY_API void set_blas_loader(Blas (*load)());

// The routines, for the life of this object. The library's own threads would make sums depend on their number
// and compete with ours, so it is held to one thread while any such object exists. Large LU factorisations
// and their solves are done in pieces, between which they may be interrupted.
class SerialBlas {
 public:
  SerialBlas();
  ~SerialBlas();
  SerialBlas(const SerialBlas&) = delete;
  SerialBlas& operator=(const SerialBlas&) = delete;

  const Blas* operator->() const;

 private:
  int previous_mkl_threads_ = 0;
};

}  // namespace tmbpy::dense
