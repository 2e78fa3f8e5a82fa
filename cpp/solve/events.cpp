// What an integration does at a switch of its slope, or at an event.
#include <algorithm>

#include "solve/integration.hpp"

namespace tmbpy::solve {

// The present piece may have no values beyond its switch, as with sqrt(max(y, 0)). One of Euler's steps
// gets there.
bool Integration::step_blindly(int lane) {
  constexpr double stretch = 20;
  const Numbers rise(equation_.size, task_.jets.size(), task_.lane_count),
      end(equation_.size, rise.width(0), task_.lane_count);
  if (courses_[lane].lands || task_.jets.order > 1) return false;  // higher derivatives may jump there
  std::copy_n(step_.next_y.row(), end.length(), end.row());
  std::copy_n(step_.y.row(), end.length(), step_.next_y.row());
  step_.rise(0, rise.row());
  std::copy_n(end.row(), end.length(), step_.next_y.row());
  step_.set_time(1);
  for (Index k = lane; k < rise.length(); k += rise.stride)
    if (!std::isfinite(rise.row()[k])) return false;
  for (Index k = lane; k < rise.length(); k += rise.stride) step_.y.row()[k] += stretch * rise.row()[k];
  step_.t(0, lane) += stretch * step_.h(0, lane);
  courses_[lane].length = stretch * std::abs(step_.h(0, lane));
  switched_.push_back(lane);
  return true;
}

// Gives the lanes that have passed a switch the modes that hold beyond it.
void Integration::settle(bool is_start) {
  constexpr int most_quick_switches = 100;
  constexpr double quick = 1e-8;  // of the span
  if (switching_) switching_->runner.run(switching_->found);
  for (const int lane : std::exchange(switched_, {})) {
    if (!switching_) return;
    Course& course = courses_[lane];
    const bool is_quick = std::abs(step_.t(0, lane) - course.last_switch) < quick * course.span;
    course.last_switch = step_.t(0, lane);
    course.quick_switches = is_quick ? course.quick_switches + 1 : 0;
    if (course.quick_switches > most_quick_switches)
      fail(lane, "a condition in its function switches back and forth without end at t = %g");
    for (Index k = 0; k < step_.modes.size(); ++k) step_.modes.copy(k, lane, switching_->found, k);
    if (!is_start) note_events(lane);
    for (Index k = 0; k < switching_->signs.size(); ++k)
      switching_->signs.copy(k, lane, switching_->found, step_.modes.size() + k);
  }
  step_.refresh();
}

void Integration::note_events(int lane) {
  const std::vector<Event>& events = equation_.options.events;
  Index count_output = reached_output() + 1, first = count_output + static_cast<Index>(events.size()),
        sign = 0;
  const auto turns_on = [&](Index k) {
    return switching_->found(step_.modes.size() + k, lane) > switching_->signs(k, lane);
  };
  bool ends = false;
  for (const Event& event : events) {
    if ((event.direction >= 0 && turns_on(sign)) || (event.direction <= 0 && turns_on(sign + 1))) {
      const auto count = static_cast<Index>(task_.y(count_output, lane)++);
      if (count < event.capacity) {
        task_.y.copy(first + count * (1 + equation_.size), lane, step_.t, 0);
        give_state(lane, first + count * (1 + equation_.size) + 1);
      }
      ends |= count + 1 == event.terminal;
    }
    ++count_output, sign += 2, first += event.capacity * (1 + equation_.size);
  }
  if (ends) task_.y(reached_output(), lane) = static_cast<double>(courses_[lane].next);
  while (ends && courses_[lane].next < time_count_) give_next_time(lane);
}

}  // namespace tmbpy::solve
