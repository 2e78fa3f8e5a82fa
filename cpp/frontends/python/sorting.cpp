// Sorting and searching.
#include <cmath>
#include <map>
#include <numeric>

#include "frontends/python/elementwise.hpp"
#include "frontends/python/lookup.hpp"
#include "frontends/python/run.hpp"

namespace tmbpy::python {
namespace {

bool comes_before(double a, double b) { return a < b || (std::isnan(b) && !std::isnan(a)); }

bool any_varies(const std::vector<Real>& values) {
  return std::any_of(values.begin(), values.end(), may_move);
}

// Batcher's merge exchange, whose comparisons are the same for all values, so that it can be recorded.
// `positions` may be empty. Otherwise they move with the values, and break their ties.
void sort_by_network(std::vector<Real>& x, std::vector<Real>& positions) {
  const std::size_t n = x.size();
  for (std::size_t run = 1; run < n; run *= 2) {
    for (std::size_t gap = run; gap > 0; gap /= 2) {
      for (std::size_t start = gap % run; start + gap < n; start += 2 * gap) {
        for (std::size_t i = start; i < start + gap && i + gap < n; ++i) {
          if (i / (2 * run) != (i + gap) / (2 * run)) continue;
          Real swaps = where(is_nan(x[i]), 1, less(x[i + gap], x[i]));
          if (!positions.empty())
            swaps = where(equal(x[i], x[i + gap]), less(positions[i + gap], positions[i]), swaps);
          for (std::vector<Real>* row : {&x, &positions}) {
            if (row->empty()) continue;
            const Real a = (*row)[i], b = (*row)[i + gap];
            (*row)[i] = where(swaps, b, a);
            (*row)[i + gap] = where(swaps, a, b);
          }
        }
      }
    }
  }
}

void sort_values(std::vector<Real>& x) {
  if (std::vector<Real> none; any_varies(x)) return sort_by_network(x, none);
  std::stable_sort(x.begin(), x.end(),
                   [](const Real& a, const Real& b) { return comes_before(a.value(), b.value()); });
}

void sort_positions(std::vector<Real>& x) {
  std::vector<std::size_t> order(x.size());
  std::iota(order.begin(), order.end(), 0);
  if (any_varies(x)) {
    std::vector<Real> positions(order.begin(), order.end());
    sort_by_network(x, positions);
    return x.swap(positions);
  }
  for (const Real& element : x) fixed_value(element, "ranked by np.argsort");
  std::stable_sort(order.begin(), order.end(),
                   [&](auto i, auto j) { return comes_before(x[i].value(), x[j].value()); });
  for (std::size_t k = 0; k < x.size(); ++k) x[k] = static_cast<double>(order[k]);
}

Value sort(Value* a) { return new_array(along_axis(as_array(a[0]), a[1], sort_values)); }

Value argsort(Value* a) {
  Array order = along_axis(as_array(a[0]), a[1], sort_positions);
  order.dtype = Type::integer;
  return new_array(order);
}

Implementation position_of_best(Operator is_better) {
  return [is_better](Value* a) {
    const Array lanes =
        a[1].is_none() ? flattened(as_array(a[0])) : axes_last(as_array(a[0]), {to_index(a[1])});
    if (lanes.shape.back() == 0) fail(ErrorKind::value, "an empty array has no largest or smallest element");
    const Array positions(Type::integer, lanes.shape.without_last(1));
    Array::Walk walk(lanes);
    for (Real& position : positions) {
      Real best = walk.take();
      for (Index k = 1; k < lanes.shape.back(); ++k) {
        const Real& x = walk.take();
        const Real wins =
            where(is_nan(best), 0, where(is_nan(x), 1, compute(is_better, Type::real, x, best)));
        best = where(wins, x, best);
        position = where(wins, static_cast<double>(k), position);
      }
    }
    return array_or_scalar(positions);
  };
}

Value searchsorted(Value* a) {
  const Array edges = as_array(a[0]);
  if (edges.rank() != 1) fail(ErrorKind::value, "np.searchsorted needs a vector to search");
  const bool is_right = to_text(a[2]) == "right";
  if (!is_right && to_text(a[2]) != "left") fail(ErrorKind::value, "side must be 'left' or 'right'");
  const std::vector<Real> sorted = elements(edges);
  const bool edges_vary = any_varies(sorted);
  std::optional<linalg::Table> table;
  return Operands(a + 1, 1).map(Type::integer, [&](const Real* x) {
    if (edges_vary || may_move(*x)) {
      if (!table) table.emplace(table_of(sorted));
      return table->count_below(*x, is_right);
    }
    const auto passed = std::partition_point(sorted.begin(), sorted.end(), [&](const Real& edge) {
      return is_right ? !comes_before(x->value(), edge.value()) : comes_before(edge.value(), x->value());
    });
    return Real(static_cast<double>(passed - sorted.begin()));
  });
}

Value sorted(Value* a) {
  const std::vector<Value> items = collect(a[0]);
  const bool reverses = bool(a[2]);
  const auto varies = [](const Value& x) { return x.is_number() && x.number.depends_on_parameters(); };
  if (a[1].is_none() && std::any_of(items.begin(), items.end(), varies)) {
    return new_list(collect(new_array(
        along_axis(as_array(new_list(items)), 0, sort_values))[make_slice({None, None, reverses ? -1 : 1})]));
  }
  // A multimap is stable, and is safe with comparisons that are not consistent, as those of NaN are not.
  const auto before = [reverses](const Value& x, const Value& y) { return bool(reverses ? y < x : x < y); };
  std::multimap<Value, Value, decltype(before)> ordered(before);
  for (const Value& item : items) ordered.emplace(a[1].is_none() ? item : a[1](item), item);
  std::vector<Value> result;
  for (const auto& entry : ordered) result.push_back(entry.second);
  return new_list(std::move(result));
}

const Rows rows = {
    {"numpy.sort", "a, axis=-1, kind=None, *, stable=None", sort},
    changing({"ndarray.sort", "self, axis=-1, kind=None",
              [](Value* a) { return assign(as_array(a[0]), sort(a)), None; }}),
    {"numpy.argsort ndarray.argsort", "a, axis=-1, kind=None, *, stable=None", argsort, OnLabels::aligns},
    {"numpy.argmax ndarray.argmax", "a, axis=None", position_of_best(Operator::greater), OnLabels::locates},
    {"numpy.argmin ndarray.argmin", "a, axis=None", position_of_best(Operator::less), OnLabels::locates},
    {"numpy.searchsorted ndarray.searchsorted", "a, v, side='left'", searchsorted},
    {"internal.varies", "a", [](Value* a) { return Value(any_varies(elements(as_array(a[0])))); }},
    {"builtins.sorted", "iterable, /, *, key=None, reverse=False", sorted},
    changing({"list.sort", "self, /, *, key=None, reverse=False",
              [](Value* a) {
                const Value ordered = sorted(a);
                items_of(a[0]) = items_of(ordered);
                return None;
              }}),
};

}  // namespace
}  // namespace tmbpy::python
