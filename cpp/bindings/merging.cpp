// Merges the rows of a design before they are recorded.
#include "numeric/sparse/merging.hpp"

#include "bindings/bindings.hpp"

namespace tmbpy::bindings {
namespace of_merging {

using Arrays = std::tuple<Floats, Converted<std::int32_t>, Integers, Floats>;

std::optional<Arrays> merged(const Floats& values, const Converted<std::int32_t>& columns,
                             const Integers& starts, const std::vector<Floats>& shared, double most_entries) {
  FormsView forms{starts.size() - 1, starts.data(), columns.data(), values.data(), {}, 1};
  const auto is_short = [&](const Floats& column) { return column.size() != forms.size; };
  if (forms.size < 0 || starts.at(0) != 0 || starts.at(forms.size) != values.size() ||
      columns.size() != values.size() || !std::is_sorted(starts.data(), starts.data() + starts.size()) ||
      std::any_of(shared.begin(), shared.end(), is_short))
    throw py::value_error("expected a sparse matrix by rows, and columns of its height");
  for (const Floats& column : shared) forms.shared.push_back(column.data());
  const std::optional<LinearForms> found = merge_rows(forms, most_entries);
  if (!found) return std::nullopt;
  const auto count = static_cast<Index>(found->values.size());
  return Arrays{Floats(count, found->values.data()), Converted<std::int32_t>(count, found->columns.data()),
                Integers(found->size() + 1, found->starts.data()),
                Floats({found->shared_count, found->size()}, found->shared.data())};
}

const Section section([](py::module_& module) {
  module.def("merge_rows", merged, "values"_a, "columns"_a, "starts"_a, "shared"_a, "most_entries"_a);
});

}  // namespace of_merging
}  // namespace tmbpy::bindings
