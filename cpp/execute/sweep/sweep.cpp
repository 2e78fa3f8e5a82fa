#include "execute/sweep/sweep.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tmbpy/error.hpp"

namespace tmbpy {

const LaneSweeps& choose_sweeps(Index direction_count, Slot slot_count) {
  constexpr Slot most_slots_in_cache = 250'000;
  constexpr Index passes_beyond_cache = 6;
  const Index passes = slot_count > most_slots_in_cache ? passes_beyond_cache : 1;
  const LaneSweeps* sweeps = lanes().sweeps;
  return *std::find_if(sweeps, sweeps + width_count - 1,
                       [&](const LaneSweeps& each) { return each.width * passes >= direction_count; });
}

Sweep::Sweep(const Schedule& schedule)
    : sites(schedule.calls.begin(), schedule.calls.end()),
      values(schedule.size()),
      schedule_(schedule),
      partials_(schedule.sources.size()) {
  const double* factors = schedule.factors.data();
  for (const Schedule::Run& run : schedule.runs) {
    if (run.function && can_tie(*run.function)) tying_runs_.push_back(&run);
    if (run.kind != Schedule::Kind::sum) continue;
    const std::uint32_t first = schedule.starts[run.begin], count = schedule.starts[run.end] - first;
    std::copy_n(std::exchange(factors, factors + count), count, &partials_[first]);
  }
  std::copy(schedule.constants.begin(), schedule.constants.end(), values.begin() + schedule.leaves.size());
}

void Sweep::forward() { forward_runs(Side::plain); }

bool Sweep::has_ties() const {
  for (const Schedule::Run* run : tying_runs_) {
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

void Sweep::adjust_arguments(const Function& function, Slot first, int count) {
  double others[max_arity][block_size];
  gather_arguments(nearby, first, count, function.arity, others);
  const ArgumentRows own = buffers_->arguments;
  tmbpy::break_ties(function, count, side_ == Side::here ? own : others, side_ == Side::here ? others : own,
                    for_curvature_);
}

void Sweep::forward_runs(Side side) {
  constexpr Slot slots_between_polls = 4096;
  side_ = side;
  std::size_t next_site = 0, next_poll = 0;
  double* value = values.data();
  for (const Schedule::Run& run : schedule_.runs) {
    const Slot* source = schedule_.sources.data() + schedule_.starts[run.begin];
    double* partial = partials_.data() + schedule_.starts[run.begin];
    switch (run.kind) {
      case Schedule::Kind::sum:
        forward_sums(run);
        break;
      case Schedule::Kind::call:
        forward_calls(run);
        break;
      case Schedule::Kind::subgraph:
        sites[next_site++].forward(value);
        break;
      case Schedule::Kind::products:
        for (Slot n = run.begin; n < run.end; ++n) {
          double sum = -0.0;
          for (const Slot* last = schedule_.sources.data() + schedule_.starts[n + 1]; source != last;
               source += 2, partial += 2) {
            const double a = value[source[0]], b = value[source[1]];
            sum += a * b;
            partial[0] = b;
            partial[1] = a;
          }
          value[n] = sum;
        }
        break;
      case Schedule::Kind::divide:
        for (Slot n = run.begin; n < run.end; ++n, source += 2, partial += 2) {
          const double b = value[source[1]], quotient = value[source[0]] / b, reciprocal = 1 / b;
          value[n] = quotient;
          partial[0] = reciprocal;
          partial[1] = -quotient * reciprocal;
        }
        break;
    }
    if (run.end > next_poll) {
      poll_interrupt();
      next_poll = run.end + slots_between_polls;
    }
  }
}

void Sweep::forward_sums(const Schedule::Run& run) {
  constexpr std::uint32_t piece = 256;  // adding long sums in pieces keeps their rounding error small
  const Edges jacobian = edges();
  double* value = values.data();
  const auto add_up = [&](std::uint32_t e, std::uint32_t last) {
    double sum = jacobian.partials[e] * value[jacobian.sources[e]];
    while (++e < last) sum += jacobian.partials[e] * value[jacobian.sources[e]];
    return sum;
  };
  for (Slot n = run.begin; n < run.end; ++n) {
    const std::uint32_t first = jacobian.starts[n], last = jacobian.starts[n + 1];
    double sum = add_up(first, std::min(first + piece, last));
    for (std::uint32_t e = first + piece; e < last; e += piece) sum += add_up(e, std::min(e + piece, last));
    value[n] = sum;
  }
}

void Sweep::forward_calls(const Schedule::Run& run) {
  const int arity = run.function->arity;
  const unsigned needed = run.active & ~(run.function->zero_partials >> 1);
  for_each_block(run, 1, [&](Slot first, int count, const BlockBuffers& block) {
    for (int i = 0; i < count; ++i) values[first + i] = block.partials[0][i];
    double* partial = &partials_[schedule_.starts[first]];
    for (int k = 0; k < arity; ++k) {
      if (!(needed >> k & 1)) continue;
      for (int i = 0; i < count; ++i) partial[i * arity + k] = block.partials[1 + k][i];
    }
    if (count == block_size) poll_interrupt();
  });
}

void Sweep::reverse_slots(Slot begin, Slot end, double* weights) const {
  const Edges jacobian = edges();
  for (Slot n = end; n-- > begin;) {
    const double weight = weights[n];
    if (weight == 0) continue;
    const std::uint32_t first = jacobian.starts[n], last = jacobian.starts[n + 1];
    if (std::isfinite(weight)) {
      for (std::uint32_t e = first; e < last; ++e)
        weights[jacobian.sources[e]] += jacobian.partials[e] * weight;
    } else {
      for (std::uint32_t e = first; e < last; ++e)
        weights[jacobian.sources[e]] += strong_multiply(jacobian.partials[e], weight);
    }
  }
}

// These two call on_slots(begin, end) for the stretches between subgraphs, and on_site(site) for each of
// those.
template <class OnSlots, class OnSite>
void Sweep::walk_forward(OnSlots on_slots, OnSite on_site) {
  Slot begin = schedule_.first_computed();
  for (CallSite& site : sites) {
    on_slots(std::exchange(begin, site.call.end), site.call.end);
    on_site(site);
  }
  on_slots(begin, schedule_.size());
  poll_interrupt();
}

template <class OnSlots, class OnSite>
void Sweep::walk_back(OnSlots on_slots, OnSite on_site) {
  Slot end = schedule_.size();
  for (auto site = sites.rbegin(); site != sites.rend(); ++site) {
    on_slots(site->call.end, std::exchange(end, site->call.begin));
    on_site(*site);
  }
  on_slots(schedule_.first_computed(), end);
}

void Sweep::add_tangents(double* tangents) {
  const Edges jacobian = edges();
  const auto on_slots = [&](Slot begin, Slot end) {
    for (Slot n = begin; n < end; ++n) {
      for (std::uint32_t e = jacobian.starts[n]; e < jacobian.starts[n + 1]; ++e)
        tangents[n] += strong_multiply(jacobian.partials[e], tangents[jacobian.sources[e]]);
    }
  };
  walk_forward(on_slots, [&](CallSite& site) { site.forward_tangents(tangents); });
}

void Sweep::reverse(double* weights, double* adjoints, double* tangents) {
  walk_back([&](Slot begin, Slot end) { reverse_slots(begin, end, weights); },
            [&](CallSite& site) {
              if (!tangents) return site.reverse(weights);
              site.reverse_motion(adjoints, {tangents, weights});
            });
}

void Sweep::forward_directions(const LaneSweeps& sweeps, double* tangents) {
  walk_forward([&](Slot begin, Slot end) { sweeps.forward(edges(), begin, end, tangents); },
               [&](CallSite& site) {
                 for (int lane = 0; lane < sweeps.width; ++lane)
                   site.forward_tangents({tangents + lane, sweeps.width});
               });
}

void Sweep::reverse_directions(const LaneSweeps& sweeps, double* weights, double* adjoints,
                               double* tangents) {
  walk_back([&](Slot begin, Slot end) { sweeps.reverse(edges(), begin, end, weights); },
            [&](CallSite& site) {
              for (int lane = 0; lane < sweeps.width; ++lane)
                site.reverse_motion(adjoints,
                                    {{tangents + lane, sweeps.width}, {weights + lane, sweeps.width}});
            });
}

}  // namespace tmbpy
