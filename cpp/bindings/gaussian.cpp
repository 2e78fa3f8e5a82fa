// The multivariate Gaussians on NumPy arrays.
#include "bindings/bindings.hpp"
#include "library/gaussian/symmetric.hpp"
#include "tmbpy/error.hpp"
#include "tmbpy/random.hpp"

namespace tmbpy::bindings {
namespace {

using linalg::Gaussian;
using linalg::Vector;

Vector to_reals(const Floats& values) { return Vector(values.data(), values.data() + values.size()); }

double* copy_values(const Vector& values, double* to) {
  for (const Real& value : values) *to++ = value.value();
  return to;
}

Gaussian with_precision(Index size, const Integers& rows, const Integers& columns, const Floats& values,
                        int power, bool normalize) {
  std::vector<linalg::Triplet> entries;
  for (py::ssize_t k = 0; k < values.size(); ++k)
    entries.push_back({rows.at(k), columns.at(k), values.at(k)});
  return linalg::with_symmetric_precision(linalg::from_triplets(size, size, entries), power, normalize);
}

Floats log_densities(const Gaussian& gaussian, const Floats& x) {
  const Index size = x.shape(0);
  Floats result(x.shape(1));
  for (Index k = 0; k < result.size(); ++k) {
    poll_interrupt();
    result.mutable_at(k) =
        gaussian.log_density(Vector(x.data() + k * size, x.data() + (k + 1) * size)).value();
  }
  return result;
}

Floats draws(const Gaussian& gaussian, Index count, std::uint64_t seed) {
  stats::Generator generator(seed);
  Floats result({gaussian.size(), count});
  for (double* next = result.mutable_data(); count > 0; --count) {
    poll_interrupt();
    next = copy_values(gaussian.draw([&] { return generator.normal(); }), next);
  }
  return result;
}

const Section section([](py::module_& module) {
  py::class_<Gaussian>(module, "Gaussian")
      .def_static("with_covariance",
                  [](const Floats& a) {
                    return linalg::with_symmetric_covariance({a.shape(0), a.shape(1), to_reals(a)});
                  })
      .def_static("with_precision", with_precision)
      .def_static("autoregressive",
                  [](const Floats& phi, Index size) { return Gaussian::autoregressive(to_reals(phi), size); })
      .def_static("separable", Gaussian::separable)
      .def("scaled", [](const Gaussian& self, const Floats& scales) { return self.scaled(to_reals(scales)); })
      .def_property_readonly("size", &Gaussian::size)
      .def("log_densities", log_densities)
      .def("draws", draws);
  module.def("unstructured_correlation", [](const Floats& theta) {
    const linalg::Matrix correlation = linalg::unstructured_correlation(to_reals(theta));
    Floats result({correlation.rows, correlation.columns});
    copy_values(correlation.values, result.mutable_data());
    return result;
  });
});

}  // namespace
}  // namespace tmbpy::bindings
