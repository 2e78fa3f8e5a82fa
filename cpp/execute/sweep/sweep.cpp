#include "execute/sweep/sweep.hpp"

#include <algorithm>
#include <utility>

#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

using Kind = SlotRun::Kind;

const LaneSweep& plain_passes() { return lanes().sweeps[true][0][0]; }

const Map& map_of(const SlotRun& run) { return static_cast<const Map&>(*run.map); }

void gather(const Buffer<double>& from, const Slot* sources, int count, int arity, ArgumentRows to) {
  for (int k = 0; k < arity; ++k) {
#pragma GCC unroll 4
    for (Index i = 0; i < count; ++i) to[k][i] = from[sources[i * arity + k]];
    std::fill(to[k] + count, to[k] + padded(count), to[k][0]);
  }
}

// Only the sum over the lanes of a derivative along both directions matters, so one lane can hold it.
template <class Slots, class OfLane>
void collect_in_first_lane(const Slots& slots, int lane_count, OfLane of_lane) {
  for (int lane = 1; lane < lane_count; ++lane) {
    const Lane first = of_lane(0), other = of_lane(lane);
    slots([&](Slot slot) { first[slot] += std::exchange(other[slot], 0); });
  }
}

}  // namespace

int SweepLanes::width() { return plain_passes().width; }

int SweepLanes::choose_vectors(Index direction_count, Slot slot_count) {
  constexpr Slot most_slots_in_cache = 100'000;
  return direction_count > width() && slot_count <= most_slots_in_cache ? most_vectors : 1;
}

void SweepLanes::start(const Schedule& schedule, int order, int vector_count, bool is_careful) {
  passes_ = &lanes().sweeps[is_careful][order][vector_count - 1];
  const std::size_t size = std::size_t{schedule.size()} * stride();
  if (values_.size() < size) values_.assign_zeros(size);
  std::fill_n(values_.begin(), std::size_t{schedule.first_computed()} * stride(), 0);
}

Sweep::Sweep(const Schedule& schedule)
    : values(schedule.size()),
      schedule_(schedule),
      sites_(CallSite::list(schedule)),
      slopes_(schedule.slope_count),
      derivatives_(schedule.functions.empty() ? 0 : std::size_t{schedule.size()} * max_order) {
  constexpr Slot slots_between_polls = 4096;
  for (const SlotRun& run : schedule.runs) {
    if (run.kind == Kind::calls && can_tie(*run.function)) tying_runs_.push_back(&run);
    if (stops_.empty() || run.kind == Kind::subgraph || stops_.back()->kind == Kind::subgraph ||
        run.begin - stops_.back()->begin >= slots_between_polls)
      stops_.push_back(&run);
  }
  stops_.push_back(schedule.runs.data() + schedule.runs.size());
  std::copy(schedule.slot_constants.begin(), schedule.slot_constants.end(),
            values.begin() + schedule.leaves.size());
}

SweepArrays Sweep::arrays(SweepLanes* lanes) {
  Storage storage{values.data(),
                  adjoints.data(),
                  nullptr,
                  nullptr,
                  0,
                  schedule_.functions.data(),
                  derivatives_.data(),
                  schedule_.highest_order + 1};
  if (lanes) storage.value_lanes = lanes->values_.data(), storage.adjoint_lanes = lanes->adjoints_.data();
  return {schedule_.starts.data(),
          schedule_.sources.data(),
          schedule_.constants.data(),
          partials_.data(),
          partial_order_,
          slopes_.data(),
          storage};
}

void Sweep::forward(int order) {
  partial_order_ = order;
  forward_runs(Side::plain);
}

void Sweep::update(const std::vector<bool>& has_changed) { forward_runs(Side::plain, &has_changed); }

bool Sweep::has_ties() const {
  for (const SlotRun* run : tying_runs_) {
    const int arity = run->function->arity;
    const Slot* source = &schedule_.sources[schedule_.starts[run->begin]];
    for (Slot n = run->begin; n < run->end; ++n, source += arity) {
      if (values[source[0]] == (arity == 2 ? values[source[1]] : 0)) return true;
    }
  }
  return false;
}

void Sweep::break_ties(const std::function<double(Slot)>& nearby_leaf, bool for_curvature) {
  for_curvature_ = for_curvature;
  nearby = values;
  for (Slot leaf = 0; leaf < schedule_.leaves.size(); ++leaf) nearby[leaf] = nearby_leaf(leaf);
  for (const Side side : {Side::nearby, Side::here}) {
    std::swap(values, nearby);
    forward_runs(side);
  }
}

void Sweep::forward_runs(Side side, const std::vector<bool>* has_changed) {
  side_ = side;
  partials_.resize(std::max<std::size_t>(partials_.size(), schedule_.partial_counts[partial_order_ - 1]));
  const SweepArrays plain = arrays();
  const LaneSweep::Pass pass = plain_passes().forward;
  auto site = sites_.begin();
  for (std::size_t k = 0; k + 1 < stops_.size(); ++k) {
    const SlotRun* first = stops_[k];
    for (const SlotRun* run = first; run != stops_[k + 1]; ++run) {
      const bool is_due = !has_changed || (*has_changed)[run - schedule_.runs.data()];
      if (is_due && run->kind != Kind::calls && run->kind < Kind::map) continue;
      if (first != run) pass(plain, first, run);
      if (is_due && run->kind == Kind::calls) evaluate_calls(*run, true);
      if (is_due && run->kind == Kind::map)
        map_of(*run).evaluate(place_of(*run), &values[run->begin], &slopes_[run->first_number[0]], scratch_);
      if (is_due && run->kind == Kind::subgraph) site->forward(values.data());
      site += run->kind == Kind::subgraph;
      first = run + 1;
    }
    pass(plain, first, stops_[k + 1]);
    poll_interrupt();
  }
}

void Sweep::evaluate_calls(const SlotRun& run, bool sets_values) {
  const Function& function = *run.function;
  const int arity = function.arity, stride = partial_count(run.sloped_count, partial_order_) - 1;
  int numbers[max_partials];  // of each partial that is kept, among the function's own
  for (int k = 0; k < stride; ++k) {
    Orders orders{};
    for (int j = 0; j < run.sloped_count; ++j)
      orders[run.sloped[j]] = partial_orders[run.sloped_count][k + 1][j];
    numbers[k] = arity == 1 ? k + 1 : partial_number(arity, orders[0], orders[1], orders[2]);
  }
  double* kept = partials_.data() + run.first_number[partial_order_ - 1];
  for (Slot first = run.begin; first < run.end; first += block_size, kept += block_size * stride) {
    const int count = static_cast<int>(std::min<Slot>(block_size, run.end - first));
    const Slot* sources = &schedule_.sources[schedule_.starts[first]];
    const ArgumentRows own = buffers_->arguments;
    gather(values, sources, count, arity, own);
    if (side_ != Side::plain) {
      double others[max_arity][block_size];
      gather(nearby, sources, count, arity, others);
      tmbpy::break_ties(function, count, side_ == Side::here ? own : others,
                        side_ == Side::here ? others : own, for_curvature_);
    }
    buffers_->evaluate(function, count, stride > 0 ? partial_order_ : 0, run.active);
    if (sets_values) std::copy_n(buffers_->partials[0], count, &values[first]);
    for (int k = 0; k < stride; ++k) {
      static constexpr double zeros[block_size] = {};
      const double* row = function.zero_partials >> numbers[k] & 1 ? zeros : buffers_->partials[numbers[k]];
#pragma GCC unroll 4
      for (Index i = 0; i < count; ++i) kept[i * stride + k] = row[i];
    }
    if (count == block_size) poll_interrupt();
  }
}

void Sweep::require_partials(int order) {
  if (order <= partial_order_) return;
  partials_.resize(std::max<std::size_t>(partials_.size(), schedule_.partial_counts[order - 1]));
  partial_order_ = order;
  for (const SlotRun& run : schedule_.runs)
    if (run.kind == Kind::calls) evaluate_calls(run, false);
}

Map::Place Sweep::place_of(const SlotRun& map) const {
  return {values.data(), &schedule_.sources[schedule_.starts[map.begin]],
          schedule_.constants.data() + map.first_constant, map.end - map.begin};
}

void Sweep::require_bends() {
  if (has_bends_ || schedule_.maps.empty()) return;
  for (const SlotRun& run : schedule_.runs) {
    if (run.kind != Kind::map) continue;
    double* const bends = &slopes_[run.first_number[0] + run.map->slope_count * (run.end - run.begin)];
    map_of(run).find_bends(place_of(run), &adjoints[run.begin], bends, scratch_);
    poll_interrupt();
  }
  has_bends_ = true;
}

template <class OnSite>
void Sweep::walk(bool is_forward, const LaneSweep& passes, const SweepArrays& arrays, OnSite on_site) {
  const std::size_t count = stops_.size() - 1;
  for (std::size_t done = 0, sites_done = 0; done < count; ++done) {
    const std::size_t k = is_forward ? done : count - 1 - done;
    if (stops_[k]->kind == Kind::subgraph) {
      on_site(sites_[is_forward ? sites_done : sites_.size() - 1 - sites_done]);
      ++sites_done;
    } else {
      (is_forward ? passes.forward : passes.reverse)(arrays, stops_[k], stops_[k + 1]);
    }
    poll_interrupt();
  }
}

double* Sweep::clear_adjoints() {
  adjoints.assign_zeros(schedule_.size());
  return adjoints.data();
}

void Sweep::reverse() {
  has_bends_ = false;
  walk(false, plain_passes(), arrays(), [&](CallSite& site) { site.reverse(adjoints.data()); });
}

std::pair<Slot, Slot> Sweep::reverse_one(Slot slot) {
  SlotRun run = *std::partition_point(schedule_.runs.begin(), schedule_.runs.end(),
                                      [&](const SlotRun& each) { return each.end <= slot; });
  if (run.kind == Kind::subgraph) {
    const auto is_before = [&](const CallSite& site) { return site.call.end <= slot; };
    std::partition_point(sites_.begin(), sites_.end(), is_before)->reverse(adjoints.data());
    return {run.begin, run.end};
  }
  if (run.kind == Kind::calls) {
    run.first_number[partial_order_ - 1] +=
        (slot - run.begin) * (partial_count(run.sloped_count, partial_order_) - 1);
  } else {
    run.first_constant += schedule_.starts[slot] - schedule_.starts[run.begin];
  }
  run.end = (run.begin = slot) + 1;
  plain_passes().reverse(arrays(), &run, &run + 1);
  return {run.begin, run.end};
}

void Sweep::forward(SweepLanes& lanes) {
  const int order = lanes.passes_->order;
  require_partials(order == 2 ? max_order : 1);
  walk(true, *lanes.passes_, arrays(&lanes), [&](CallSite& site) {
    const std::size_t stride = lanes.stride();
    std::fill_n(&lanes.values_[site.call.begin * stride], (site.call.end - site.call.begin) * stride, 0);
    const auto both = [&](int lane) { return lanes.of_values(lanes.sw, lane); };
    for (int lane = 0; lane < lanes.count(); ++lane) {
      if (order == 1) site.forward_tangents(lanes.of_values(lanes.s, lane));
      if (order == 2)
        site.forward_pair(lanes.of_values(lanes.s, lane), lanes.of_values(lanes.w, lane), both(0));
    }
    if (order == 1) return;
    collect_in_first_lane([&](auto visit) { site.for_each_slot(Port::inputs, visit); }, lanes.count(), both);
    site.forward_tangents(both(0));
  });
}

void Sweep::reverse(SweepLanes& lanes) {
  const int order = lanes.passes_->order;
  require_partials(order + 1);
  require_bends();
  lanes.adjoints_.assign_zeros(std::size_t{schedule_.size()} * lanes.stride());
  walk(false, *lanes.passes_, arrays(&lanes), [&](CallSite& site) {
    const auto motion = [&](SweepLanes::Along along, int lane) {
      return Motion{lanes.of_values(along, lane), lanes.of_adjoints(along, lane)};
    };
    const auto both = [&](int lane) { return lanes.of_adjoints(lanes.sw, lane); };
    for (int lane = 0; lane < lanes.count(); ++lane) {
      if (order == 1) site.reverse_motion(adjoints.data(), motion(lanes.s, lane));
      if (order == 2)
        site.reverse_pair(adjoints.data(), motion(lanes.s, lane), motion(lanes.w, lane), both(0));
    }
    if (order == 1) return;
    collect_in_first_lane([&](auto visit) { site.for_each_slot(Port::outputs, visit); }, lanes.count(), both);
    site.reverse_motion(adjoints.data(), motion(lanes.sw, 0));
  });
}

}  // namespace tmbpy
