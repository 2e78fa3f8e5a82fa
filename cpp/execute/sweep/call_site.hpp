// A subgraph's place in a sweep. Its methods are the rows of the table in ir/subgraph.hpp, on slots.
#pragma once

#include "execute/sweep/schedule.hpp"
#include "ir/frame.hpp"

namespace tmbpy {

// One number for each slot, which may lie beside those of other directions.
struct Lane {
  Lane(double* first, int width = 1) : first(first), width(width) {}
  double& operator[](Slot slot) const { return first[std::size_t{slot} * width]; }

  double* first;
  int width;
};

// How the values move along a direction, and how their adjoints do.
struct Motion {
  Lane tangents, adjoints;
};

// Each method but the first adds to its results. It does nothing where its weights or directions are zero, so
// that a call in a branch not taken passes on no NaN.
class CallSite {
 public:
  CallSite(const Schedule::Call& call, std::shared_ptr<Frame> frame) : call(call), frame_(std::move(frame)) {}

  void forward(Lane values);
  void reverse(Lane values, Lane adjoints);
  void forward_tangents(Lane values, Lane tangents);
  void reverse_motion(Lane values, Lane adjoints, Motion motion);
  // F″[s, w] at the outputs, and the derivative of wᵀ x̄′ + νᵀ ẏ at the inputs.
  void cross_motions(Lane values, Lane adjoints, Motion s, Motion w, Lane second_tangents, Lane third);

  const Schedule::Call& call;

 private:
  bool is_zero(Port::Side side, Lane numbers) const;
  void set(Port port, Lane numbers);
  void add(Port port, Lane totals);

  std::shared_ptr<Frame> frame_;
};

// One for each of the schedule's calls.
std::vector<CallSite> make_call_sites(const Schedule& schedule);

}  // namespace tmbpy
