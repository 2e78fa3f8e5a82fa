// The method of QUADPACK's QAG (Piessens et al. 1983), without extrapolation: halve the worst interval until
// the error is small. It stops where a template's `control` says, so that the template gives TMB's numbers.
#include <algorithm>
#include <cmath>

#include "solve/quadrature.hpp"
#include "solve/solvers.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::solve {
namespace {

constexpr int node_count = Quadrature::node_count;

// The intervals of one integral over [0, 1]. Only values choose them, and derivatives share their nodes.
class Bisection {
 public:
  bool is_open() const { return !waiting_.empty(); }
  double node(int k) const {
    return kronrod_node(intervals_[waiting_.back()].from, intervals_[waiting_.back()].to, k);
  }
  double total(int part) const {
    double sum = 0;
    for (const Interval& interval : intervals_) sum += interval.parts[part];
    return sum;
  }

  void take(const Numbers& all, int lane, const Control& control) {
    Interval& interval = intervals_[waiting_.back()];
    waiting_.pop_back();
    interval.parts.resize(all.width(0));
    Estimate estimate{};
    for (int part = all.width(0) - 1; part >= 0; --part) {
      double values[node_count];
      for (int k = 0; k < node_count; ++k) values[k] = all.part(k, part, lane);
      estimate = kronrod_estimate(values, (interval.to - interval.from) / 2);
      interval.parts[part] = estimate.sum;
    }
    interval.error = estimate.error;
    if (waiting_.empty()) refine(control, estimate.is_resolved);
  }

 private:
  struct Interval {
    double from, to, error = 0;
    Parts parts = {};
  };

  void refine(const Control& control, bool is_resolved) {
    double error = 0;
    for (const Interval& interval : intervals_) error += interval.error;
    const bool is_trusted = is_resolved || intervals_.size() > 1;
    const double allowed = is_trusted ? std::max(control.absolute, control.relative * std::abs(total(0))) : 0;
    if (!(error > allowed) || static_cast<int>(intervals_.size()) >= control.most_intervals) return;
    const auto worst =
        std::max_element(intervals_.begin(), intervals_.end(),
                         [](const Interval& a, const Interval& b) { return a.error < b.error; });
    const Interval upper{(worst->from + worst->to) / 2, worst->to};
    worst->to = upper.from;
    waiting_ = {static_cast<std::size_t>(worst - intervals_.begin()), intervals_.size()};
    intervals_.push_back(upper);
  }

  std::vector<Interval> intervals_{{0, 1}};
  std::vector<std::size_t> waiting_{0};
};

class BisectionSolver final : public Solver {
 public:
  BisectionSolver(const Callback& callback, const Control& control)
      : routine_(Routine::of(callback.formula)), control_(control) {
    output_count = 1;
    formula_size = callback.formula.graph.size();
    state_size = node_count;
  }

 private:
  void solve(Task& task) const override {
    std::vector<Bisection> sums(task.lane_count);
    const Numbers x(1, 1, task.lane_count), values(node_count, task.jets.size(), task.lane_count);
    Runner runner(*routine_, task.jets, {x, task.inputs(0, task.x.size())});
    while (std::any_of(sums.begin(), sums.end(), std::mem_fn(&Bisection::is_open))) {
      poll_interrupt();
      for (int k = 0; k < node_count; ++k) {
        for (int lane = 0; lane < task.lane_count; ++lane)
          if (sums[lane].is_open()) x(0, lane) = sums[lane].node(k);
        runner.run(values.row(k), task.lane_count);
      }
      for (int lane = 0; lane < task.lane_count; ++lane)
        if (sums[lane].is_open()) sums[lane].take(values, lane, control_);
    }
    for (int lane = 0; lane < task.lane_count; ++lane) {
      for (int part = 0; part < task.jets.size(); ++part) task.y.row(0, part)[lane] = sums[lane].total(part);
      if (!std::isfinite(task.y(0, lane))) task.troubles[lane] = {"its function is not finite"};
    }
  }

  SharedRoutine routine_;
  Control control_;
};

}  // namespace

Real integrate_unit(const char* name, const Callback& integrand, const Control& control) {
  const std::vector<double> settings{double(control.most_intervals), control.relative, control.absolute};
  return apply(name, integrand, {}, settings, [&](const std::vector<bool>&) {
    return std::make_unique<BisectionSolver>(integrand, control);
  })[0];
}

}  // namespace tmbpy::solve
