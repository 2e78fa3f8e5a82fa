// A function that somebody else computes, with its derivatives. It is a solver that has nothing to solve.
#include <algorithm>

#include "solve/solver.hpp"
#include "solve/solvers.hpp"

namespace tmbpy::solve {
namespace {

class ForeignSolver final : public Solver {
 public:
  ForeignSolver(Foreign foreign, const std::vector<bool>& varies, Index outputs)
      : foreign_(std::move(foreign)) {
    for (std::size_t k = 0; k < varies.size(); ++k)
      if (varies[k]) by_.push_back(static_cast<Index>(k));
    output_count = state_size = outputs;
  }

 private:
  // The inputs move in straight lines, so a part of an output is one derivative along their slopes.
  double contract(const double* tensor, Index size, const Task& task, int lane, int part) const {
    if (part == 0) return *tensor;
    const auto [lower, variable] = task.jets.last_steps[part];
    const Index stride = size / static_cast<Index>(by_.size());
    double sum = 0;
    for (const Index input : by_) {
      const double slope = task.x.part(input, 1 + variable, lane);
      if (slope != 0) sum += slope * contract(tensor, stride, task, lane, lower);
      tensor += stride;
    }
    return sum;
  }

  // Only the highest order is ever read.
  void solve(Task& task) const override {
    std::vector<double> points, point(task.x.size());
    std::vector<Index> places;
    for (int lane = 0; lane < task.lane_count; ++lane) {
      for (Index k = 0; k < task.x.size(); ++k) point[k] = task.x(k, lane);
      if (lane == 0 || !std::equal(point.begin(), point.end(), points.end() - task.x.size()))
        points.insert(points.end(), point.begin(), point.end());
      places.push_back(static_cast<Index>(points.size()) / task.x.size() - 1);
    }
    const std::vector<double> tensors = foreign_(task.jets.order, points, by_);
    const Index size = static_cast<Index>(tensors.size()) / (places.back() + 1) / output_count;
    for (int lane = 0; lane < task.lane_count; ++lane) {
      for (Index k = 0; k < output_count; ++k) {
        for (int part = task.jets.first(task.jets.order); part < task.jets.size(); ++part)
          task.y.row(k, part)[lane] =
              contract(&tensors[(places[lane] * output_count + k) * size], size, task, lane, part);
      }
    }
  }

  Foreign foreign_;
  std::vector<Index> by_;
};

}  // namespace

Reals call_foreign(const char* name, const Foreign& foreign, const std::vector<double>& identity,
                   const Reals& x, Index output_count) {
  return apply(name, {}, x, identity, [&](const std::vector<bool>& varies) {
    return std::make_unique<ForeignSolver>(foreign, varies, output_count);
  });
}

}  // namespace tmbpy::solve
