// The numbers that the inner problem takes from the data and the fixed effects, in one flat array.
#pragma once

#include "analysis/scaled.hpp"
#include "execute/sweep/schedule.hpp"

namespace tmbpy {

// All that the inner problem reads.
struct InnerPoint {
  const double* u;
  const double* coefficients;
};

// A number for each term, batch after batch, and then for each general summand, piece after piece.
using Homes = std::vector<std::int32_t>;

class Coefficients {
 public:
  Index size() const { return static_cast<Index>(initial_.size()); }
  bool vary() const { return !links_.empty(); }
  const Schedule& schedule() const { return schedule_; }

  void append(Scaled x);
  // After the last append().
  void make_schedule(Graph& graph, const Demand& demand);

  // The runs of the schedule that depend on some leaves, of which leaf k has bit(k).
  static std::uint64_t bit(Slot leaf) { return std::uint64_t{1} << leaf % 64; }
  std::vector<bool> runs_reading(std::uint64_t leaves) const;

  // An array in which refresh() need only set those that are not constants.
  const Buffer<double>& initial() const { return initial_; }
  // From the values of a sweep of the schedule.
  void refresh(const double* slot_values, double* coefficients) const;
  // The adjoint of refresh(). It leaves 0 in the sensitivities that it has read.
  void pull_back(double* sensitivities, double* slot_weights) const;

 private:
  struct Link {
    std::uint32_t place;
    Slot source;  // a node, until the schedule is made
  };

  Buffer<double> initial_;  // of a link, its factor
  Buffer<Link> links_;
  Schedule schedule_;
  std::vector<std::uint64_t> leaves_read_;  // by each run
};

}  // namespace tmbpy
