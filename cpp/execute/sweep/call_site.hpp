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

// The first method moves to a point. Each of the others adds to its results, and does nothing where its
// weights or directions are zero, so that a call in a branch not taken passes on no NaN.
class CallSite {
 public:
  // Those of all of a schedule's calls.
  static std::vector<CallSite> list(const Schedule& schedule);

  void forward(Lane values);
  void reverse(Lane adjoints);
  void forward_tangents(Lane tangents);
  void reverse_motion(Lane adjoints, Motion motion);
  // The last two for two directions. They also add F″[s, w], and the derivative of wᵀ x̄′ + νᵀ ẏ, to `both`.
  void forward_pair(Lane s, Lane w, Lane both);
  void reverse_pair(Lane adjoints, Motion s, Motion w, Lane both);

  template <class Visit>
  void for_each_slot(Port::Side side, Visit visit) const {
    if (side == Port::inputs) std::for_each(call.inputs.begin(), call.inputs.end(), visit);
    for (Slot slot = call.begin; side == Port::outputs && slot < call.end; ++slot) visit(slot);
  }

  const Schedule::Call& call;

 private:
  // Calls may take turns in one. Each then computes again what it needs, from its inputs.
  struct SharedFrame : Frame {
    using Frame::Frame;
    const Schedule::Call* holder = nullptr;
    bool has_adjoints = false;  // they are the same in every direction at one point
  };

  CallSite(const Schedule::Call& call, std::shared_ptr<SharedFrame> frame)
      : call(call), frame_(std::move(frame)) {}

  void enter();
  bool is_current() {
    return frame_->is_at([&](Slot k) { return values_[call.inputs.first[k]]; });
  }
  void solve_with_fellows();
  void set_adjoints(Lane adjoints);
  bool is_zero(Port::Side side, Lane numbers) const;
  void set(Port port, Lane numbers);
  void add(Port port, Lane totals);

  std::shared_ptr<SharedFrame> frame_;
  Lane values_{nullptr};
  // Calls with lanes whose inputs are all known when the first of them is reached form a chain.
  bool has_lanes_ = false;
  CallSite* next_fellow_ = nullptr;
};

}  // namespace tmbpy
