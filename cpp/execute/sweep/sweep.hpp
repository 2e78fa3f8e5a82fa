// A schedule at one point, owned by one thread. The forward pass keeps each edge's partial derivative, so
// every later pass is linear algebra on the edges, whatever the operations were.
#pragma once

#include "execute/sweep/call_site.hpp"
#include "ir/primitives.hpp"
#include "ir/ties.hpp"
#include "numeric/lanes/lanes.hpp"

namespace tmbpy {

// The lanes in which to sweep `direction_count` directions. Wider ones take fewer passes, but once they
// outgrow the cache they save little time and cost much memory.
const LaneSweeps& choose_sweeps(Index direction_count, Slot slot_count);

class Sweep {
 public:
  // The schedule must outlive the sweep.
  explicit Sweep(const Schedule& schedule);

  // Computes `values` from those of the leaves.
  void forward();
  // Whether a call was tied in that.
  bool has_ties() const;
  // Then this gives the partials that ir/ties.hpp describes, until the next forward(). `nearby_leaf` gives
  // each leaf's value at the nearby point, in turn.
  void break_ties(const std::function<double(Slot)>& nearby_leaf, bool for_curvature);
  // Adds to each computed slot what the tangents of its operands give it.
  void add_tangents(double* tangents);
  // Carries weights, one for each slot, back towards the leaves. Given the `adjoints` of an earlier such pass
  // and `tangents`, it adds the curvature of subgraphs on the way.
  void reverse(double* weights, double* adjoints = nullptr, double* tangents = nullptr);

  // The same two in lanes over directions. The first overwrites the computed slots.
  void forward_directions(const LaneSweeps& sweeps, double* tangents);
  void reverse_directions(const LaneSweeps& sweeps, double* weights, double* adjoints, double* tangents);

  // Calls visit(first slot, count, buffers) for each block of a run, with its partials up to `order`.
  template <class Visit>
  void for_each_block(const Schedule::Run& run, int order, Visit visit) {
    const int arity = run.function->arity;
    for (Slot first = run.begin; first < run.end; first += block_size) {
      const int count = static_cast<int>(std::min<Slot>(block_size, run.end - first));
      gather_arguments(values, first, count, arity, buffers_->arguments);
      if (side_ != Side::plain) adjust_arguments(*run.function, first, count);
      buffers_->evaluate(*run.function, count, order, run.active);
      visit(first, count, *buffers_);
    }
  }

  Edges edges() const { return {schedule_.starts.data(), schedule_.sources.data(), partials_.data()}; }

  std::vector<CallSite> sites;
  Buffer<double> values;
  Buffer<double> nearby;  // after break_ties()

 private:
  // The point whose numbers `values` holds. While that is the nearby one, `nearby` holds the other's.
  enum class Side { plain, here, nearby };

  void gather_arguments(const Buffer<double>& from, Slot first, int count, int arity, ArgumentRows to) const {
    const Slot* sources = &schedule_.sources[schedule_.starts[first]];
    for (int k = 0; k < arity; ++k) {
      for (int i = 0; i < count; ++i) to[k][i] = from[sources[i * arity + k]];
      for (int i = count; i % 4 != 0; ++i) to[k][i] = to[k][0];
    }
  }
  void adjust_arguments(const Function& function, Slot first, int count);
  void forward_runs(Side side);
  void forward_sums(const Schedule::Run& run);
  void forward_calls(const Schedule::Run& run);
  template <class OnSlots, class OnSite>
  void walk_forward(OnSlots on_slots, OnSite on_site);
  template <class OnSlots, class OnSite>
  void walk_back(OnSlots on_slots, OnSite on_site);
  void reverse_slots(Slot begin, Slot end, double* weights) const;

  const Schedule& schedule_;
  std::vector<const Schedule::Run*> tying_runs_;
  Side side_ = Side::plain;
  bool for_curvature_ = false;
  Buffer<double> partials_;
  std::unique_ptr<BlockBuffers> buffers_ = std::make_unique<BlockBuffers>();
};

}  // namespace tmbpy
