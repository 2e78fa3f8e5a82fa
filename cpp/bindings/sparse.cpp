// The sparse factorisation on its own, and what factorisations borrow from SciPy and pymetis.
#include "bindings/bindings.hpp"
#include "numeric/dense/blas.hpp"
#include "numeric/sparse/cholesky.hpp"
#include "numeric/sparse/ordering.hpp"

namespace tmbpy::bindings {
namespace of_sparse {

template <class Routine>
void find(Routine& routine, const char* module, const char* name) {
  const py::capsule capsule = py::module_::import(module).attr("__pyx_capi__")[name];
  routine = reinterpret_cast<Routine>(capsule.get_pointer());
}

dense::Blas load_from_scipy() {
  const py::module_ helpers = py::module_::import("tmbpy.base.blas");
  helpers.attr("require_32_bit_integers")();
  dense::Blas blas;
  find(blas.dgemm, "scipy.linalg.cython_blas", "dgemm");
  find(blas.dtrsm, "scipy.linalg.cython_blas", "dtrsm");
  find(blas.dlaswp, "scipy.linalg.cython_lapack", "dlaswp");
  find(blas.dgetrf, "scipy.linalg.cython_lapack", "dgetrf");
  find(blas.dgetrs, "scipy.linalg.cython_lapack", "dgetrs");
  find(blas.dsyevd, "scipy.linalg.cython_lapack", "dsyevd");
  find(blas.dsyevr, "scipy.linalg.cython_lapack", "dsyevr");
  find(blas.dgeev, "scipy.linalg.cython_lapack", "dgeev");
  find(blas.dgees, "scipy.linalg.cython_lapack", "dgees");
  find(blas.dtrsyl, "scipy.linalg.cython_lapack", "dtrsyl");
  find(blas.dgesdd, "scipy.linalg.cython_lapack", "dgesdd");
  find(blas.dgeqrf, "scipy.linalg.cython_lapack", "dgeqrf");
  find(blas.dorgqr, "scipy.linalg.cython_lapack", "dorgqr");
  const py::object controls = helpers.attr("thread_controls")();
  const auto [get, set, exchange] = controls.cast<std::array<std::uintptr_t, 3>>();
  blas.get_threads = reinterpret_cast<int (*)()>(get);
  blas.set_threads = reinterpret_cast<void (*)(int)>(set);
  blas.exchange_own_threads = reinterpret_cast<int (*)(int)>(exchange);
  return blas;
}

sparse::Rows to_rows(const Integers& rows) { return sparse::Rows(rows.data(), rows.data() + rows.size()); }

sparse::Rows dissect_by_metis(const sparse::Graph& graph) {
  return with_gil([&] {
    const auto to_numpy = [](const auto& values) { return py::array(values.size(), values.data()); };
    const py::object dissect = py::module_::import("tmbpy.base.dissection").attr("dissect");
    return to_rows(dissect(to_numpy(graph.starts), to_numpy(graph.items)).cast<Integers>());
  });
}

void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

SymmetricPattern checked_pattern(const Integers& rows, const Integers& starts) {
  const SymmetricPattern pattern{to_vector(starts), to_rows(rows)};
  const auto ascends = [](auto first, auto last) {
    return std::adjacent_find(first, last, std::greater_equal<>()) == last;
  };
  const char* message = "each column must start at its diagonal, and its rows must ascend";
  require(starts.size() > 0 && pattern.starts.front() == 0 && pattern.starts.back() == rows.size() &&
              ascends(pattern.starts.begin(), pattern.starts.end()),
          message);
  for (Index j = 0; j < pattern.size(); ++j) {
    const auto first = rows.data() + pattern.starts[j], last = rows.data() + pattern.starts[j + 1];
    require(*first == j && last[-1] < pattern.size() && ascends(first, last), message);
  }
  return pattern;
}

struct SparseCholesky {
  SparseCholesky(const Integers& rows, const Integers& starts, int threads)
      : size(starts.size() - 1),
        entry_count(rows.size()),
        plan(CholeskyPlan::analyze(checked_pattern(rows, starts))),
        factor(plan->make_factor(std::max(threads, 1))) {}

  Cholesky& factored() const {
    require(is_factored, "no matrix has been factorised");
    return *factor;
  }

  template <void (Cholesky::*method)(double*)>
  Floats transform(const Floats& vector) const {
    require(vector.size() == size, "the vector must have one value for each row");
    Floats result(size, vector.data());
    (factored().*method)(result.mutable_data());
    return result;
  }

  Index size, entry_count;
  std::shared_ptr<const CholeskyPlan> plan;
  std::unique_ptr<Cholesky> factor;
  bool is_factored = false;
};

const Section section([](py::module_& module) {
  dense::set_blas_loader([] { return with_gil(load_from_scipy); });
  sparse::set_nested_dissection(dissect_by_metis);
  using Self = SparseCholesky;
  py::class_<Self>(module, "SparseCholesky")
      .def(py::init<const Integers&, const Integers&, int>(), "rows"_a, "starts"_a, "threads"_a = 1)
      .def_property_readonly("method", [](const Self& self) { return self.plan->method; })
      .def_property_readonly("entry_count", [](const Self& self) { return Index(self.plan->entries); })
      .def_property_readonly("flops", [](const Self& self) { return self.plan->flops; })
      .def("factorize",
           [](Self& self, const Floats& values) -> std::optional<Index> {
             require(values.size() == self.entry_count, "there must be one value for each entry");
             self.is_factored = false;
             self.is_factored = self.factor->factorize(values.data());
             if (self.is_factored) return std::nullopt;
             return self.factor->failed_row();
           })
      .def("log_determinant", [](const Self& self) { return self.factored().log_determinant(); })
      .def("solve", &Self::transform<&Cholesky::solve>)
      .def("solve_root", &Self::transform<&Cholesky::solve_root>)
      .def("inverse_subset",
           [](const Self& self) {
             Floats values(self.entry_count);
             self.factored().inverse_subset(values.mutable_data());
             return values;
           })
      .def("inverse_form", [](const Self& self, const Integers& rows, const Floats& values) {
        const auto exists = [&](Index row) { return 0 <= row && row < self.size; };
        require(rows.size() == values.size() && std::all_of(rows.data(), rows.data() + rows.size(), exists),
                "each value needs a row of the matrix");
        return self.factored().inverse_form(rows.size(), to_rows(rows).data(), values.data());
      });
});

}  // namespace of_sparse
}  // namespace tmbpy::bindings
