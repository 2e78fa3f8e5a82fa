#include "tmb/kernels.hpp"

#include <algorithm>
#include <cmath>

#include "frontends/tmb/session.hpp"
#include "library/linalg/node.hpp"
#include "record/nest.hpp"

namespace tmbpy::tmb {
namespace {

using linalg::Matrix;
using linalg::Vector;

// Up to this size scalar code is better, since the subjects of a model share much of it.
constexpr Index scalar_size = 4 * linalg::small_size;

Real& entry(const Strided& a, Index i, Index j) {
  return const_cast<Real&>(a.first[i * a.row_step + j * a.column_step]);
}

Matrix copy_of(const Strided& a) {
  Matrix copy(a.rows, a.columns);
  for (Index j = 0; j < a.columns; ++j)
    for (Index i = 0; i < a.rows; ++i) copy(i, j) = entry(a, i, j);
  return copy;
}

Strided column_of(const Strided& a, Index j) {
  return {a.first + j * a.column_step, a.rows, 1, a.row_step, a.column_step};
}

void assign(const Strided& a, const Vector& values) {
  for (Index j = 0; j < a.columns; ++j)
    for (Index i = 0; i < a.rows; ++i) entry(a, i, j) = values[i + j * a.rows];
}

// Within a nest the same operands give other results, and a plain run would gain nothing.
bool remembers() { return is_running() && context().is_recording() && !Nest::innermost; }

// Subjects with the same visits repeat much of their algebra. The graph would merge it, but only after the
// tape had held it all.
Algebra& memory(Algebra& for_one_call) { return remembers() ? session().algebra : for_one_call; }

// The entry for the very same numbers as in column j.
Algebra::Known& recall(Algebra& algebra, const Strided& a, Index j) {
  const auto bytes_of = [](const Vector& x) {
    return std::string_view(reinterpret_cast<const char*>(x.data()), x.size() * sizeof(Real));
  };
  algebra.spare.resize(a.rows);
  for (Index i = 0; i < a.rows; ++i) algebra.spare[i] = entry(a, i, j);
  if (const auto found = algebra.names.find(bytes_of(algebra.spare)); found != algebra.names.end())
    return *found->second;
  Algebra::Known& known = algebra.vectors.emplace_back();
  known = {algebra.spare, algebra.vectors.size(), &known};
  algebra.names.emplace(bytes_of(known.values), &known);
  return known;
}

template <class Result, class Compute>
const Result& recall(Algebra::Results<Result>& results, const Algebra::Known& left,
                     const Algebra::Known& right, Compute compute) {
  const std::uint64_t key = left.number << 32 | right.number;
  const auto found = results.find(key);
  return found != results.end() ? found->second : results.emplace(key, compute()).first->second;
}

// A covariate that is the same at all of a subject's visits is a multiple of a column that others share. This
// divides it by that multiple, which it returns.
double make_unit(const Strided& a, Index j) {
  double scale = 0;
  for (Index i = 0; i < a.rows; ++i) {
    const Real& x = entry(a, i, j);
    if (is_zero(x)) continue;
    if (x.depends_on_parameters() || !std::isfinite(x.value()) || (scale != 0 && x.value() != scale))
      return 1;
    scale = x.value();
  }
  for (Index i = 0; i < a.rows; ++i) entry(a, i, j) = is_zero(entry(a, i, j)) ? 0 : 1;
  return scale;
}

// As scalar code, which leaves out the other half of the work.
void add_products(const Strided& sum, const Real& factor, const Strided& a, const Strided& b, bool is_lower) {
  Algebra own, &algebra = memory(own);
  std::vector<const Algebra::Known*> rows;
  for (Index i = 0; i < a.rows; ++i) rows.push_back(&recall(algebra, a.transposed(), i));
  const bool is_square = a.first == b.first && a.row_step == b.column_step && a.column_step == b.row_step;
  std::vector<const Algebra::Known*> columns = rows;
  for (Index j = 0; !is_square && j < b.columns; ++j) columns[j] = &recall(algebra, b, j);
  for (auto* vectors : {&rows, &columns}) {
    for (const Algebra::Known*& x : *vectors)
      if (std::all_of(x->values.begin(), x->values.end(), is_zero)) x = nullptr;
  }
  for (Index j = 0; j < b.columns; ++j) {
    for (Index i = is_lower ? j : 0; columns[j] && i < (is_lower ? a.rows : j + 1); ++i) {
      if (!rows[i]) continue;
      const Algebra::Known &row = *rows[i]->unit, &column = *columns[j]->unit;
      const Real& product = recall(algebra.products, row, column, [&] {
        Real total;
        for (Index k = 0; k < a.columns; ++k)
          if (!is_zero(row.values[k]) && !is_zero(column.values[k]))
            total += row.values[k] * column.values[k];
        return total;
      });
      if (is_zero(product)) continue;
      const Real multiple = factor * (rows[i]->scale * columns[j]->scale);
      const bool is_one = !multiple.depends_on_parameters() && multiple.value() == 1;
      const Real term = is_one ? product : multiple * product;
      entry(sum, i, j) = is_zero(entry(sum, i, j)) ? term : entry(sum, i, j) + term;
    }
  }
}

}  // namespace

void divide_by_triangle(Strided a, Strided b, bool is_lower, bool is_unit) {
  Matrix triangle(a.rows, a.rows);
  for (Index j = 0; j < a.rows; ++j) {
    for (Index i = is_lower ? j : 0; i < (is_lower ? a.rows : j + 1); ++i)
      triangle(i, j) = is_unit && i == j ? 1 : entry(a, i, j);
  }
  const auto solve = [&](const Matrix& x) { return linalg::solve_triangular(triangle, x, is_lower).values; };
  if (a.rows > scalar_size) return assign(b, solve(copy_of(b)));
  Algebra own, &algebra = memory(own);
  // Its zeros tell which triangle it is.
  const Algebra::Known& divisor = recall(algebra, {triangle.values.data(), a.rows * a.rows, 1, 1, 0}, 0);
  for (Index j = 0; j < b.columns; ++j) {
    const double scale = make_unit(b, j);
    const Algebra::Known& x = recall(algebra, b, j);
    const Algebra::Known* unit = recall(algebra.solutions, divisor, x, [&] {
      const Vector solution = solve({a.rows, 1, x.values});
      return &recall(algebra, {solution.data(), a.rows, 1, 1, 0}, 0);
    });
    assign(column_of(b, j), unit->values);
    if (scale == 0 || scale == 1) continue;
    for (Index i = 0; i < b.rows; ++i) entry(b, i, j) *= scale;
    Algebra::Known& multiple = recall(algebra, b, j);
    multiple.unit = unit, multiple.scale = scale;
  }
}

void add_to_triangle(Strided sum, const Real& factor, Strided a, Strided b, bool is_lower) {
  if (std::min(a.rows, a.columns) <= scalar_size) return add_products(sum, factor, a, b, is_lower);
  const Matrix product = linalg::multiply(copy_of(a), copy_of(b));
  for (Index j = 0; j < sum.rows; ++j) {
    for (Index i = is_lower ? j : 0; i < (is_lower ? sum.rows : j + 1); ++i)
      if (!is_zero(product(i, j))) entry(sum, i, j) += factor * product(i, j);
  }
}

}  // namespace tmbpy::tmb
