#include "record/linear_map.hpp"

#include <algorithm>

#include "record/nest.hpp"
#include "record/recorder.hpp"

namespace tmbpy {

bool wants_linear_map(Index row_count, const Real* x, Index count) {
  constexpr Index many_rows = 64;
  const Recorder* recorder = nullptr;
  for (const Real* entry = x; entry != x + count; ++entry) {
    if (!std::isfinite(entry->value()) || RealAccess::guard(*entry) || is_nested(*entry)) return false;
    if (!entry->depends_on_parameters()) continue;
    recorder = Recorder::active();
    if (!recorder || (row_count < many_rows && RealAccess::address(*entry) > recorder->variables().size()))
      return false;
  }
  return recorder && !Nest::captor && Recorder::is_for(Audience::planner);
}

std::vector<Real> apply(LinearMap map, const Real* x, Index count) {
  const std::size_t row_count = map.starts.size() - 1;
  std::vector<Real> rows(row_count);
  std::vector<bool> varies(row_count), is_random(row_count);
  for (std::size_t i = 0; i < row_count; ++i) {
    double sum = 0;
    for (Index k = map.starts[i]; k < map.starts[i + 1]; ++k) {
      const Real& entry = x[map.columns[k]];
      sum += map.values[k] * entry.value();
      if (entry.depends_on_parameters()) varies[i] = true;
      if (entry.depends_on_random_effects()) is_random[i] = true;
    }
    rows[i] = sum;
  }
  if (row_count == 0) return rows;
  const std::size_t entry_count = map.values.size();
  Recorder::active()->call(std::move(map), {x, x + count}, rows, entry_count / 4);
  for (std::size_t i = 0; i < row_count; ++i) {
    if (!varies[i]) rows[i] = rows[i].value();
    if (is_random[i]) RealAccess::marks(rows[i]) = RealAccess::random_mark;
  }
  return rows;
}

}  // namespace tmbpy
