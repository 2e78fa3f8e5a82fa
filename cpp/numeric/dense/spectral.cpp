#include "numeric/dense/spectral.hpp"

#include <algorithm>
#include <cmath>

#include "numeric/dense/blas.hpp"

namespace tmbpy::dense {
namespace {

// Calls routine(lapack, work, its size, status) to learn that size, and then in earnest.
template <class Routine>
void run(const Array& a, std::initializer_list<Array*> results, Routine routine) {
  int status = !a.is_finite();
  if (status == 0 && !a.values.empty()) {
    const SerialBlas lapack;
    double size = 0;
    routine(lapack, &size, -1, status);
    std::vector<double> work(static_cast<std::size_t>(size));
    routine(lapack, work.data(), static_cast<int>(size), status);
  }
  for (Array* result : results)
    if (status != 0) *result *= NAN;
}

}  // namespace

void symmetric_eigen(const Array& a, bool as_scipy, Array& values, Array& vectors) {
  const int n = a.rows, whole_count = 10 * n + 3;
  std::vector<int> wholes(whole_count + 2 * n);
  Array copy = as_scipy ? a : Array();
  double *w = values.assign(n, 1).data(), *z = (vectors = a).data();
  run(a, {&values, &vectors}, [&](const SerialBlas& lapack, double* work, int size, int& status) {
    if (!as_scipy)
      return lapack->dsyevd("V", "L", n, z, n, w, work, size, wholes.data(), whole_count, status);
    int found = 0;
    lapack->dsyevr("V", "A", "L", n, copy.data(), n, 0, 0, 1, n, 0, found, w, z, n, &wholes[whole_count],
                   work, size, wholes.data(), whole_count, status);
  });
}

void general_eigen(Array a, Array& values, Array& vectors) {
  const int n = a.rows;
  double *w = values.assign(n, 2).data(), *v = vectors.assign(n, n).data();
  run(a, {&values, &vectors}, [&](const SerialBlas& lapack, double* work, int size, int& status) {
    lapack->dgeev("N", "V", n, a.data(), n, w, w + n, v, 1, v, n, work, size, status);
  });
}

void singular_values(Array a, Array& u, Array& values, Array& v) {
  const int m = a.rows, n = a.columns, k = std::min(m, n);
  std::vector<int> wholes(8 * k);
  Array turned(k, n);
  u.assign(m, k), values.assign(k, 1);
  run(a, {&u, &values, &turned}, [&](const SerialBlas& lapack, double* work, int size, int& status) {
    lapack->dgesdd("S", m, n, a.data(), m, values.data(), u.data(), m, turned.data(), k, work, size,
                   wholes.data(), status);
  });
  v = turned.transposed();
}

void orthogonal_factor(const Array& a, Array& q, Array& r) {
  const int m = a.rows, n = a.columns;
  std::vector<double> scales(n);
  q = a;
  run(a, {&q}, [&](const SerialBlas& lapack, double* work, int size, int& status) {
    lapack->dgeqrf(m, n, q.data(), m, scales.data(), work, size, status);
  });
  r.assign(n, n);
  for (Index j = 0; j < n; ++j) std::copy_n(&q(0, j), j + 1, &r(0, j));
  run(q, {&q}, [&](const SerialBlas& lapack, double* work, int size, int& status) {
    lapack->dorgqr(m, n, n, q.data(), m, scales.data(), work, size, status);
  });
}

Schur::Schur(Array a) : q(a.rows, a.rows), t(std::move(a)) {
  const int n = t.rows;
  std::vector<double> w(2 * n);
  run(t, {&q, &t}, [&](const SerialBlas& lapack, double* work, int size, int& status) {
    int selected = 0;
    lapack->dgees("V", "N", nullptr, n, t.data(), n, selected, w.data(), &w[n], q.data(), n, work, size,
                  &selected, status);
  });
}

}  // namespace tmbpy::dense
