// Hands the runtime SciPy's BLAS and LAPACK.
#include "numeric/dense/blas.hpp"

#include "bindings/bindings.hpp"

namespace tmbpy::bindings {
namespace {

template <class Routine>
void find(Routine& routine, const char* module, const char* name) {
  const py::capsule capsule = py::module_::import(module).attr("__pyx_capi__")[name];
  routine = reinterpret_cast<Routine>(capsule.get_pointer());
}

dense::Blas load_from_scipy() {
  dense::Blas blas;
  find(blas.dgemm, "scipy.linalg.cython_blas", "dgemm");
  find(blas.dtrsm, "scipy.linalg.cython_blas", "dtrsm");
  find(blas.dgetrf, "scipy.linalg.cython_lapack", "dgetrf");
  find(blas.dgetrs, "scipy.linalg.cython_lapack", "dgetrs");
  return blas;
}

const Section section([](py::module_&) { dense::set_blas_loader([] { return with_gil(load_from_scipy); }); });

}  // namespace
}  // namespace tmbpy::bindings
