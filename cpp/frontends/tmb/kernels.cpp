#include "tmb/kernels.hpp"

#include <algorithm>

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
class Recall {
 public:
  // Equal for the very same numbers.
  std::uint64_t name(const Vector& x) {
    if (!memory_) return 0;
    std::string bytes(reinterpret_cast<const char*>(x.data()), x.size() * sizeof(Real));
    return memory_->names.try_emplace(std::move(bytes), memory_->names.size()).first->second;
  }

  template <class Result, class Compute>
  Result operator()(Algebra::Results<Result> Algebra::* results, std::uint64_t left, std::uint64_t right,
                    Compute compute) {
    if (!memory_) return compute();
    auto& known = memory_->*results;
    const auto found = known.find(left << 32 | right);
    return found != known.end() ? found->second : known.emplace(left << 32 | right, compute()).first->second;
  }

 private:
  Algebra* memory_ = remembers() ? &session().algebra : nullptr;
};

// As scalar code, which leaves out the other half of the work.
Matrix triangle_of_product(const Strided& a, const Strided& b, bool is_lower) {
  Recall recall;
  std::vector<Vector> rows;
  std::vector<std::uint64_t> names;
  for (Index i = 0; i < a.rows; ++i)
    names.push_back(recall.name(rows.emplace_back(copy_of(column_of(a.transposed(), i)).values)));
  Matrix product(a.rows, b.columns);
  for (Index j = 0; j < b.columns; ++j) {
    const Vector column = copy_of(column_of(b, j)).values;
    if (std::all_of(column.begin(), column.end(), is_zero)) continue;
    const std::uint64_t name = recall.name(column);
    for (Index i = is_lower ? j : 0; i < (is_lower ? a.rows : j + 1); ++i) {
      product(i, j) = recall(&Algebra::products, names[i], name, [&] {
        Real sum;
        for (Index k = 0; k < a.columns; ++k)
          if (!is_zero(rows[i][k]) && !is_zero(column[k])) sum += rows[i][k] * column[k];
        return sum;
      });
    }
  }
  return product;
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
  Recall recall;
  const std::uint64_t name = recall.name(triangle.values);  // its zeros tell which triangle it is
  for (Index j = 0; j < b.columns; ++j) {
    const Matrix x = copy_of(column_of(b, j));
    assign(column_of(b, j),
           recall(&Algebra::solutions, name, recall.name(x.values), [&] { return solve(x); }));
  }
}

void add_to_triangle(Strided sum, const Real& factor, Strided a, Strided b, bool is_lower) {
  const bool may_repay_node = std::min(a.rows, a.columns) > scalar_size;
  const Matrix product =
      may_repay_node ? linalg::multiply(copy_of(a), copy_of(b)) : triangle_of_product(a, b, is_lower);
  for (Index j = 0; j < sum.rows; ++j) {
    for (Index i = is_lower ? j : 0; i < (is_lower ? sum.rows : j + 1); ++i)
      if (!is_zero(product(i, j))) entry(sum, i, j) += factor * product(i, j);
  }
}

}  // namespace tmbpy::tmb
