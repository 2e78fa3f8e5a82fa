#include "library/operations/sparse/square.hpp"

#include <Eigen/SparseLU>
#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>

#include "numeric/sparse/cholesky.hpp"

namespace tmbpy::sparse {
namespace {

using dense::Array;
using Values = std::vector<double>;

Array no_solution(Array b, bool) { return b *= NAN; }

class Factorizer {
 public:
  explicit Factorizer(SquarePattern given) : pattern_(std::move(given)) {
    SymmetricPattern lower;
    for (Index j = 0; j < pattern_.size(); ++j) {
      for (Index p = pattern_.starts[j]; p < pattern_.starts[j + 1]; ++p) {
        const Index i = pattern_.rows[p], mirror = place(j, i);
        if (mirror < 0) return;
        if (i >= j) lower.rows.push_back(i), mirrors_.push_back({p, mirror});
      }
      if (place(j, j) < 0) return;
      lower.starts.push_back(lower.entry_count());
    }
    plan_ = CholeskyPlan::analyze(lower);
  }

  Factor factor(const Values& values) {
    std::shared_ptr<const Known> known = std::atomic_load(&last_);
    if (!known || known->first != values) {
      known = std::make_shared<const Known>(values, compute(values));
      std::atomic_store(&last_, known);
    }
    return known->second;
  }

 private:
  using Known = std::pair<Values, Factor>;

  Index place(Index row, Index column) const {
    const int *rows = pattern_.rows.data(), *end = rows + pattern_.starts[column + 1],
              *found = std::lower_bound(rows + pattern_.starts[column], end, row);
    return found != end && *found == row ? found - rows : -1;
  }

  Factor compute(const Values& values) const {
    if (!std::all_of(values.begin(), values.end(), [](double x) { return std::isfinite(x); }))
      return no_solution;
    const Factor symmetric = plan_ ? by_cholesky(values) : nullptr;
    return symmetric ? symmetric : by_pivoting(values);
  }

  Factor by_cholesky(const Values& values) const {
    Values lower;
    for (const auto& [p, mirror] : mirrors_) {
      if (values[p] != values[mirror]) return nullptr;
      lower.push_back(values[p]);
    }
    struct Shared {
      std::shared_ptr<const CholeskyPlan> plan;
      std::unique_ptr<Cholesky> factor = plan->make_factor(1);
      std::mutex mutex = {};  // a solve uses the factor's workspace
    };
    const std::shared_ptr<Shared> shared(new Shared{plan_});
    if (!shared->factor->factorize(lower.data())) return nullptr;
    return [shared](Array b, bool) {
      const std::lock_guard lock(shared->mutex);
      for (Index j = 0; j < b.columns; ++j) shared->factor->solve(&b(0, j));
      return b;
    };
  }

  Factor by_pivoting(const Values& values) const {
    using Matrix = Eigen::SparseMatrix<double>;
    const auto factor = std::make_shared<Eigen::SparseLU<Matrix>>(
        Eigen::Map<const Matrix>(pattern_.size(), pattern_.size(), pattern_.entry_count(),
                                 pattern_.starts.data(), pattern_.rows.data(), values.data()));
    if (factor->info() != Eigen::Success) return no_solution;
    return [factor](Array b, bool transposed) {
      for (Index j = 0; j < b.columns; ++j) {
        Eigen::Map<Eigen::VectorXd> column(&b(0, j), b.rows);
        Eigen::VectorXd x = column;
        column =
            transposed ? Eigen::VectorXd(factor->transpose().solve(x)) : Eigen::VectorXd(factor->solve(x));
      }
      return b;
    };
  }

  SquarePattern pattern_;
  std::shared_ptr<const CholeskyPlan> plan_;      // if the pattern is symmetric, with a full diagonal
  std::vector<std::pair<Index, Index>> mirrors_;  // the places of each lower entry and its mirror image
  std::shared_ptr<const Known> last_;
};

}  // namespace

void SquarePattern::add_product(const double* values, bool transposed, double factor, const double* x,
                                double* y) const {
  for (Index j = 0; j < size(); ++j) {
    if (transposed) {
      double sum = 0;
      for (int p = starts[j]; p < starts[j + 1]; ++p) sum += values[p] * x[rows[p]];
      y[j] += factor * sum;
    } else {
      const double share = factor * x[j];
      for (int p = starts[j]; p < starts[j + 1]; ++p) y[rows[p]] += values[p] * share;
    }
  }
}

void SquarePattern::add_outer(double factor, const double* g, const double* x, double* values) const {
  for (Index j = 0; j < size(); ++j) {
    const double share = factor * x[j];
    for (int p = starts[j]; p < starts[j + 1]; ++p) values[p] += g[rows[p]] * share;
  }
}

std::function<Factor(const Values&)> make_factorizer(SquarePattern pattern) {
  return [shared = std::make_shared<Factorizer>(std::move(pattern))](const Values& values) {
    return shared->factor(values);
  };
}

}  // namespace tmbpy::sparse
