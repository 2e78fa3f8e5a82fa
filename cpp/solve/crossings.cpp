#include "solve/crossings.hpp"

#include <algorithm>
#include <cmath>

namespace tmbpy::solve {

Crossings::Crossings(const Step& step)
    : step_(step),
      count_(step.equation.switch_count),
      at_start_(2 * count_, 1, step.y.lane_count),
      at_end_(2 * count_, 1, step.y.lane_count),
      parts_(step.h.width(0) > 1 ? count_ : 0, step.h.width(0), step.y.lane_count),
      start_runner_(step.runner(*step.equation.margins_and_rates, Jets::none(), false)),
      end_runner_(step.runner(*step.equation.margins_and_rates, Jets::none(), true)),
      searches_(step.y.lane_count) {}

void Crossings::look() {
  start_runner_.run(at_start_);
  end_runner_.run(at_end_);
  has_parts_ = false;
}

// A margin may go below 0 and come back within one step. If the step is short enough to see it as a parabola,
// the tangents at both ends then go below 0 too.
bool Crossings::may_skip_a_switch(int lane) const {
  constexpr double most_mismatch = 0.01;
  const double h = step_.h(0, lane);
  for (Index k = 0; k < count_; ++k) {
    const double first = at_start_(k, lane), last = at_end_(k, lane);
    const double first_rise = h * at_start_(count_ + k, lane), last_rise = h * at_end_(count_ + k, lane);
    if (first > 0 && last >= 0 && first + first_rise < 0 && last - last_rise < 0) return true;
    if (!step_.equation.is_curve[k]) continue;
    const double size = std::abs(first) + std::abs(last) + std::abs(first_rise) + std::abs(last_rise);
    if (std::abs(last - first - (first_rise + last_rise) / 2) > most_mismatch * size) return true;
  }
  return false;
}

// Newton's method on the length, kept between one that is too short and one that is too long.
Crossings::Verdict Crossings::judge(int lane, double span) {
  constexpr double precision = 1e-13, shortest_doubted = 1e-6;  // as shares of the time and of the span
  if (is_found(lane)) return correct(lane);
  Search& search = searches_[lane];
  const double length = std::abs(step_.h(0, lane)), direction = std::copysign(1, step_.h(0, lane));
  if (!is_searching(lane) && length > shortest_doubted * span && may_skip_a_switch(lane))
    return Verdict::too_long;

  bool has_crossed = false;
  for (Index k = 0; k < count_; ++k) has_crossed |= at_end_(k, lane) < 0;
  if (!has_crossed && !is_searching(lane)) return Verdict::clear;
  if (length == 0) return Verdict::crossed;
  if (!is_searching(lane)) search.precision = precision * (std::abs(step_.t(0, lane)) + length);
  (has_crossed ? search.high : search.low) = length;

  double root = HUGE_VAL;
  Index earliest = -1;
  for (Index k = 0; k < count_; ++k) {
    const double margin = at_end_(k, lane), rate = direction * at_end_(count_ + k, lane);
    if (has_crossed ? !(margin < 0) : !(rate < 0)) continue;
    const double estimate = rate < 0 ? length - margin / rate : -HUGE_VAL;
    if (earliest < 0 || estimate < root) root = estimate, earliest = k;
  }
  const bool is_narrow = search.high - search.low <= search.precision;
  if (has_crossed && (length - root <= search.precision || is_narrow)) {
    search.margin = earliest;
    return correct(lane);
  }
  double next = root + search.precision / 2;
  if (!(next > search.low && next < search.high)) next = (search.low + search.high) / 2;
  step_.h.set(0, lane, direction * (is_narrow ? search.high : next));
  return Verdict::again;
}

// The length takes the derivatives that keep the margin at 0. Each correction makes one more order exact.
Crossings::Verdict Crossings::correct(int lane) {
  Search& search = searches_[lane];
  const double rate = at_end_(count_ + search.margin, lane);
  bool has_moved = false;
  if (parts_.size() > 0 && search.corrections++ < step_.task.jets.order && std::isnormal(rate)) {
    if (!parts_runner_) parts_runner_.emplace(step_.runner(*step_.equation.margins, step_.task.jets, true));
    if (!std::exchange(has_parts_, true)) parts_runner_->run(parts_);
    for (int part = 1; part < step_.h.width(0); ++part) {
      const double change = parts_.part(search.margin, part, lane) / rate;
      step_.h.row(0, part)[lane] -= change;
      has_moved |= change != 0;
    }
  }
  if (has_moved) return Verdict::again;
  give_up(lane);
  return Verdict::crossed;
}

}  // namespace tmbpy::solve
