// A schedule at one point, owned by one thread. Its values and adjoints are kept, and so are the partials of
// its calls. Passes in lanes add the derivatives of tmbpy/numbers.hpp to those.
#pragma once

#include <functional>

#include "execute/kernel/map.hpp"
#include "execute/sweep/call_site.hpp"
#include "ir/primitives.hpp"
#include "ir/ties.hpp"
#include "numeric/lanes/lanes.hpp"

namespace tmbpy {

// The derivatives of each slot's value and adjoint along some directions. One serves many sweeps in turn.
class SweepLanes {
 public:
  // The lanes in a vector.
  static int width();
  // Two vectors take fewer passes than one, but once they outgrow the cache they only cost memory.
  static int choose_vectors(Index direction_count, Slot slot_count);

  // Makes room for a schedule, and clears the derivatives of its leaves and constants. Without care,
  // which is dear, a result that is finite is the same.
  void start(const Schedule& schedule, int order, int vector_count, bool is_careful = true);
  int count() const { return passes_->width * passes_->vector_count; }

  // Which derivative of a Number.
  enum Along { s, w, sw };
  Lane of_values(Along along, int lane) { return {values_.data() + offset(along, lane), stride()}; }
  Lane of_adjoints(Along along, int lane) { return {adjoints_.data() + offset(along, lane), stride()}; }

 private:
  friend class Sweep;

  int derivative_count() const { return passes_->order == 2 ? 3 : 1; }
  int stride() const { return derivative_count() * count(); }
  int offset(Along along, int lane) const {
    return (lane / passes_->width * derivative_count() + along) * passes_->width + lane % passes_->width;
  }

  const LaneSweep* passes_ = nullptr;
  Buffer<double> values_, adjoints_;
};

class Sweep {
 public:
  // The schedule must outlive the sweep.
  explicit Sweep(const Schedule& schedule);

  // Computes `values` from those of the leaves, and the partials of calls up to an order.
  void forward(int order = 1);
  // The same straight after an earlier call, where only the runs that `has_changed` names need it.
  void update(const std::vector<bool>& has_changed);
  // Whether a call was tied in that.
  bool has_ties() const;
  // Then this gives the partials that ir/ties.hpp describes, until the next forward(). `nearby_leaf` gives
  // each leaf's value at the nearby point, in turn.
  void break_ties(const std::function<double(Slot)>& nearby_leaf, bool for_curvature);

  // Returns the adjoints, for the caller to give the outputs their weights.
  double* clear_adjoints();
  // Carries them back towards the leaves.
  void reverse();
  // The same for the one operation that computes a slot, in a schedule without bodies or maps. Returns its
  // results.
  std::pair<Slot, Slot> reverse_one(Slot slot);

  // From the lanes of the leaves.
  void forward(SweepLanes& lanes);
  // After that and reverse(). The weights of the outputs do not move.
  void reverse(SweepLanes& lanes);

  Buffer<double> values, adjoints;
  Buffer<double> nearby;  // after break_ties()

 private:
  // The point whose numbers `values` holds. While that is the nearby one, `nearby` holds the other's.
  enum class Side { plain, here, nearby };

  void forward_runs(Side side, const std::vector<bool>* has_changed = nullptr);
  void evaluate_calls(const SlotRun& run, bool sets_values);
  void require_partials(int order);
  Map::Place place_of(const SlotRun& map) const;
  void require_bends();
  SweepArrays arrays(SweepLanes* lanes = nullptr);
  template <class OnSite>
  void walk(bool is_forward, const LaneSweep& passes, const SweepArrays& arrays, OnSite on_site);

  const Schedule& schedule_;
  std::vector<CallSite> sites_;
  std::vector<const SlotRun*> tying_runs_;
  // The runs between which a pass stops: around each subgraph, and now and then for Ctrl-C.
  std::vector<const SlotRun*> stops_;
  Side side_ = Side::plain;
  bool for_curvature_ = false;
  int partial_order_ = 1;
  Buffer<double> partials_, slopes_, derivatives_;
  bool has_bends_ = false;
  Kernel::Scratch scratch_;
  std::unique_ptr<BlockBuffers> buffers_ = std::make_unique<BlockBuffers>();
};

}  // namespace tmbpy
