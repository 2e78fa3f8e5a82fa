// The algebra of the outer search, whose small arrays would spend their time in NumPy's calls.
#include "numeric/dense/steps.hpp"

#include "bindings/bindings.hpp"

namespace tmbpy::bindings {
namespace of_steps {

using Vector = std::vector<double>;
// A symmetric matrix is the same in either order, and this is NumPy's own.
using Symmetric = py::array_t<double, py::array::c_style | py::array::forcecast>;

void require_rows(const Symmetric& model, std::size_t rows) {
  if (static_cast<std::size_t>(model.size()) != rows * rows) throw py::value_error("the sizes do not match");
}

Vector damped_step(const Symmetric& model, const Vector& gradient, const std::vector<bool>& free,
                   const Vector& axes) {
  for (const std::size_t rows : {gradient.size(), free.size(), axes.empty() ? free.size() : axes.size()})
    require_rows(model, rows);
  return dense::damped_step(model.data(), gradient, free, axes);
}

// Each secant is a step, its change of the gradient, and a size.
Symmetric with_secants(const Symmetric& model,
                       const std::vector<std::tuple<Vector, Vector, double>>& secants) {
  Symmetric updated(std::vector<Index>(model.shape(), model.shape() + model.ndim()), model.data());
  for (const auto& [step, change, size] : secants) {
    require_rows(model, step.size()), require_rows(model, change.size());
    dense::learn_secant(updated.mutable_data(), step, change, size);
  }
  return updated;
}

const Section section([](py::module_& module) {
  module.def("damped_step", damped_step, "model"_a, "gradient"_a, "free"_a, "axes"_a = Vector());
  module.def("with_secants", with_secants);
});

}  // namespace of_steps
}  // namespace tmbpy::bindings
