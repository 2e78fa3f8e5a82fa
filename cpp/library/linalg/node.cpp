#include "library/linalg/node.hpp"

#include <algorithm>
#include <map>

#include "base/disjoint_sets.hpp"
#include "numeric/lanes/lanes.hpp"
#include "record/faults.hpp"
#include "record/nest.hpp"
#include "record/recorder.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::linalg {
namespace {

// Scalar code of random effects is swept in several directions at once, and a node in one at a time. The two
// are about as fast at a dense matrix of 13 rows.
constexpr double least_random_work = 4;

// for_each_row(j, visit) visits the rows of column j's entries.
template <class ForEachRow>
sparse::Lists<Index> connected_parts(Index size, ForEachRow for_each_row) {
  DisjointSets sets(size);
  std::vector<Index> number(size);
  Index count = size;
  for (Index j = 0; j < size && count > 1; ++j) {
    for_each_row(j, [&](Index i) {
      count -= sets.leader(i) != sets.leader(j);
      sets.join(i, j);
    });
  }
  for (Index i = 0, next = 0; i < size; ++i)
    if (sets.leader(i) == i) number[i] = next++;
  return sparse::collect<Index>(count, [&](auto add) {
    for (Index i = 0; i < size; ++i) add(number[sets.leader(i)], i);
  });
}

Vector all_blamed(Vector results, bool is_cause, const char* cause) {
  for (Real& result : results) result = blamed(result, is_cause, cause);
  return results;
}

}  // namespace

bool is_constant(const Vector& values) {
  return std::none_of(values.begin(), values.end(), [](const Real& x) { return x.depends_on_parameters(); });
}

bool is_random(const Vector& values) {
  return std::any_of(values.begin(), values.end(),
                     [](const Real& x) { return x.depends_on_random_effects(); });
}

bool is_finite(const Vector& values) {
  return std::all_of(values.begin(), values.end(), [](const Real& x) { return std::isfinite(x.value()); });
}

std::vector<double> values_of(const Vector& values) {
  std::vector<double> result(values.size());
  std::transform(values.begin(), values.end(), result.begin(), [](const Real& x) { return x.value(); });
  return result;
}

bool repays_node(bool is_random, double work) {
  return !Recorder::is_for(Audience::cppad) && (!is_random || work > least_random_work);
}

bool repays_node(const Matrix& a) {
  return a.rows > tiny_size && repays_node(is_random(a.values), factorization_work(a));
}

double factorization_work(const Matrix& a) {
  double envelope = 0;
  for (Index i = 0; i < a.rows; ++i) {
    Index first = 0;
    while (first < i && is_zero(a(i, first))) ++first;
    envelope += static_cast<double>((i - first) * (i - first));
  }
  return envelope / static_cast<double>(a.values.size());
}

Vector joined(Vector first, const Vector& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Vector packed_lower(const Matrix& a) {
  Vector packed;
  packed.reserve(Layout::lower(a.rows).size());
  Layout::lower(a.rows).for_each_entry([&](Index i, Index j) { packed.push_back(a(i, j)); });
  return packed;
}

std::vector<Matrix> matrices_of(const Vector& numbers, const Layouts& layouts) {
  std::vector<Matrix> matrices;
  auto next = numbers.begin();
  for (const Layout& layout : layouts) {
    Matrix& matrix = matrices.emplace_back(layout.rows, layout.columns);
    layout.for_each_entry([&](Index i, Index j) { matrix(i, j) = *next++; });
  }
  return matrices;
}

void require_square(Index rows, Index columns, const char* purpose) {
  if (rows != columns)
    fail(ErrorKind::value, "%s needs a square matrix, not one of shape (%td, %td)", purpose, rows, columns);
}

Real blamed(Real result, bool is_cause, const char* cause) {
  if (!is_cause || std::isfinite(result.value())) return result;
  std::uint32_t& marks = RealAccess::marks(result);
  marks = (marks & RealAccess::random_mark) | FaultLog::blame_operation(cause, result.value(), nullptr, 0);
  return result;
}

Vector apply(const char* name, const Layouts& inputs, const Layouts& outputs,
             const Subgraph::Formula& formula, const Vector& numbers, const char* cause) {
  return all_blamed(apply(name, inputs, outputs, formula, numbers), is_finite(numbers), cause);
}

Vector apply(const char* name, OnPattern structure, const std::function<Subgraph::Formula()>& make,
             const Vector& numbers, const char* cause) {
  thread_local std::map<std::pair<const void*, std::vector<Index>>, std::weak_ptr<const Subgraph>> known;
  thread_local std::shared_ptr<const Subgraph> last;
  for (auto entry = known.begin(); entry != known.end();)
    entry = entry->second.expired() ? known.erase(entry) : std::next(entry);
  structure.pattern.push_back(static_cast<Index>(numbers.size()));
  std::weak_ptr<const Subgraph>& place = known[{name, std::move(structure.pattern)}];
  last = place.lock();
  if (!last)
    place = last = std::make_shared<const Subgraph>(name, structure.inputs, structure.outputs, make());
  return all_blamed(apply(last, numbers), is_finite(numbers), cause);
}

bool repays_inversion(const Matrix& a) {
  return a.rows >= tiny_size && a.rows <= Inversion::most_rows && !is_random(a.values) &&
         !is_constant(a.values) && !Recorder::is_for(Audience::cppad) &&
         std::none_of(a.values.begin(), a.values.end(), is_nested);
}

Vector apply_inversion(const Matrix& a, const char* cause) {
  // Plans point to their bodies, so they stay.
  thread_local const std::shared_ptr<const Subgraph>* known[Inversion::most_rows + 1];
  const auto*& made = known[a.rows];
  if (!made) {
    const Layout layout{a.rows, a.rows};
    const auto formula = [=](const Expressions& x) {
      const Expressions sign_and_logarithm = operations::determinant(x[0]);
      return Expressions{operations::solve(x[0], operations::identity_like(x[0])), sign_and_logarithm[1],
                         sign_and_logarithm[0]};
    };
    Layouts outputs(3);
    outputs[0] = layout;
    const auto subgraph = std::make_shared<Subgraph>("inverse", Layouts{layout}, outputs, formula);
    const Body body{
        nullptr,          0, static_cast<int>(layout.size()), 1, static_cast<int>(subgraph->output_count()),
        lanes().inversion};
    subgraph->inversion = {body, {static_cast<double>(a.rows)}};
    made = new std::shared_ptr<const Subgraph>(subgraph);
  }
  return all_blamed(apply(*made, a.values), is_finite(a.values), cause);
}

sparse::Lists<Index> connected_parts(const Matrix& a) {
  return connected_parts(a.rows, [&](Index j, auto visit) {
    for (Index i = 0; i < a.rows; ++i)
      if (!is_zero(a(i, j))) visit(i);
  });
}

sparse::Lists<Index> connected_parts(const SparseMatrix& a) {
  return connected_parts(a.rows, [&](Index j, auto visit) {
    for (Index p = a.starts[j]; p < a.starts[j + 1]; ++p) visit(a.indices[p]);
  });
}

Matrix diagonal_block(const Matrix& a, sparse::Span<Index> rows) {
  Matrix block(rows.size(), rows.size());
  layout_of(block).for_each_entry([&](Index i, Index j) { block(i, j) = a(rows[i], rows[j]); });
  return block;
}

Matrix by_blocks(const Matrix& a, const std::function<Matrix(const Matrix&)>& function) {
  const sparse::Lists<Index> parts = connected_parts(a);
  if (parts.size() == 1) return function(a);
  Matrix result(a.rows, a.rows);
  for (Index part = 0; part < parts.size(); ++part) {
    const sparse::Span<Index> rows = parts[part];
    const Matrix block = function(diagonal_block(a, rows));
    layout_of(block).for_each_entry([&](Index i, Index j) { result(rows[i], rows[j]) = block(i, j); });
  }
  return result;
}

}  // namespace tmbpy::linalg
