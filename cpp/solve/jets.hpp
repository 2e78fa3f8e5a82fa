// The numbers on which solvers work. Each has a value and some derivatives, which are its parts, and each
// part is a row with one lane for each problem.
#pragma once

#include <utility>
#include <vector>

#include "tmbpy/api.hpp"
#include "tmbpy/partials.hpp"

namespace tmbpy::solve {

// Which derivatives a number has. They are sorted by order, so part 0 is the value.
class Jets {
 public:
  // All by so many variables, up to an order.
  static const Jets& complete(int variable_count, int order);
  // Those along `order` directions that take each at most once. The last takes them all.
  static const Jets& mixed(int order);
  static const Jets& none() { return complete(0, 0); }

  int size() const { return static_cast<int>(last_steps.size()); }
  // Of the parts of an order, up to `order` + 1.
  int first(int of_order) const { return firsts_[of_order]; }
  int count(int of_order) const { return first(of_order + 1) - first(of_order); }
  // The part that differentiates once more, or -1.
  int next(int part, int variable) const { return next_[part * variable_count + variable]; }

  // Those that a number of some role keeps.
  std::vector<int> parts_of(int role) const;

  struct Step {
    int part, variable;
  };
  const int variable_count, order;
  std::vector<Step> last_steps;  // by which each part is reached

 private:
  Jets(int variable_count, int order, bool repeats);
  static const Jets& find(int variable_count, int order, bool repeats);

  std::vector<int> firsts_, next_;
};

// What a formula may assume of an input. Otherwise it is the variable of that number, with slope 1.
namespace role {
inline constexpr int plain = -2;  // it has no derivatives
inline constexpr int any = -1;
// It has derivatives only by the variables whose bits are set, and keeps no other parts.
constexpr int only(unsigned variables) { return plain - static_cast<int>(variables); }
}  // namespace role
using Roles = std::vector<int>;

class Numbers {
 public:
  // Of zeros. Each has a width, which is how many parts it keeps.
  Numbers(const std::vector<int>& widths, int lane_count);
  Numbers(Index size, int width, int lane_count) : Numbers(std::vector<int>(size, width), lane_count) {}
  Numbers(Numbers&&) = default;

  Index size() const { return static_cast<Index>(starts_.size()) - 1; }
  int width(Index k) const { return static_cast<int>(starts_[k + 1] - starts_[k]); }
  Index row_count() const { return starts_.back(); }
  // Of all the rows, which lie end to end.
  Index length() const { return row_count() * stride; }
  double* row(Index k = 0, int part = 0) const { return first_ + (starts_[k] + part) * stride; }
  double& operator()(Index k, int lane) const { return row(k)[lane]; }
  double part(Index k, int part, int lane) const { return part < width(k) ? row(k, part)[lane] : 0; }

  // In one lane, number k becomes number j of `from`, or a constant.
  void copy(Index k, int lane, const Numbers& from, Index j) const {
    for (int p = 0; p < width(k); ++p) row(k, p)[lane] = from.part(j, p, lane);
  }
  void set(Index k, int lane, double value) const {
    for (int p = 0; p < width(k); ++p) row(k, p)[lane] = p == 0 ? value : 0;
  }

  const int lane_count, stride;

 private:
  std::vector<Index> starts_{0};
  std::vector<double> storage_;
  double* first_;
};

}  // namespace tmbpy::solve
