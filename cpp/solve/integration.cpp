#include "solve/integration.hpp"

#include <algorithm>
#include <cfloat>
#include <numeric>

#include "tmbpy/error.hpp"

namespace tmbpy::solve {
namespace {

constexpr double most_steps = 100'000;
constexpr int steps_between_reviews = 24;

}  // namespace

Integration::Integration(const Equation& equation, Task& task)
    : equation_(equation),
      task_(task),
      time_count_(task.x.size() - equation.time_input(0)),
      step_(equation, task),
      explicit_(step_),
      courses_(task.lane_count),
      orders_(time_count_ * task.lane_count) {
  if (equation.modes->formula.output_count() > 0) switching_.emplace(step_);
  for (int lane = 0; lane < task.lane_count; ++lane) begin(lane);
  settle(true);
}

void Integration::run() {
  for (int count = 1; !running_.empty(); ++count) {
    if (count % steps_between_reviews == 0) review_methods(count);
    for (const int lane : running_) choose_step(lane);
    take_steps();
    advance();
    if (!switched_.empty()) settle(false);
    const auto is_over = [&](int lane) {
      if (courses_[lane].next < time_count_ && !task_.troubles[lane]) return false;
      return step_.h.set(0, lane, 0), true;
    };
    running_.erase(std::remove_if(running_.begin(), running_.end(), is_over), running_.end());
  }
}

void Integration::begin(int lane) {
  step_.t.copy(0, lane, task_.x, equation_.from_input());
  bool is_defined = std::isfinite(step_.t(0, lane));
  for (Index k = 0; k < equation_.size; ++k) {
    step_.y.copy(k, lane, task_.x, equation_.start_input(k));
    is_defined &= std::isfinite(step_.y(k, lane));
  }
  for (Index k = 0; k < time_count_; ++k) is_defined &= !std::isnan(time(lane, k));
  if (!is_defined) return fail(lane, "its times or its first state are not finite");

  Course& course = courses_[lane];
  course.direction = task_.x(equation_.toward_input(), lane) < step_.t(0, lane) ? -1 : 1;
  const auto order = orders_.begin() + lane * time_count_;
  const auto is_before = [&](Index a, Index b) {
    return course.direction * (time(lane, a) - time(lane, b)) < 0;
  };
  std::iota(order, order + time_count_, 0);
  if (!std::is_sorted(order, order + time_count_, is_before))
    std::sort(order, order + time_count_, is_before);
  course.span = remaining(lane, time_count_ - 1);
  if (!std::isnormal(course.span)) course.span = 1;
  course.length = course.span / 100;
  for (; course.next < time_count_ && remaining(lane, course.next) < 0; ++course.next) {
    for (Index k = 0; k < equation_.size; ++k)
      task_.y(time_at(lane, course.next) * equation_.size + k, lane) = NAN;
  }
  if (!equation_.options.events.empty()) task_.y(reached_output(), lane) = static_cast<double>(time_count_);
  if (course.next < time_count_) course.goal = time(lane, time_at(lane, course.next));
  give_fixed_times(lane);
  if (course.next < time_count_) running_.push_back(lane);
  switched_.push_back(lane);
}

void Integration::give_state(int lane, Index first_output) const {
  double* const to = task_.y.row(first_output) + lane;
  const double* const from = step_.y.row() + lane;
  for (const Index row : step_.live_rows) to[row * step_.y.stride] = from[row * step_.y.stride];
}

void Integration::give_next_time(int lane) {
  Course& course = courses_[lane];
  give_state(lane, time_at(lane, course.next++) * equation_.size);
  if (course.next < time_count_) course.goal = time(lane, time_at(lane, course.next));
}

// A time with derivatives needs a step even if that has no length.
void Integration::give_fixed_times(int lane) {
  const Course& course = courses_[lane];
  while (step_.t.width(0) == 1 && course.next < time_count_ &&
         course.direction * (course.goal - step_.t(0, lane)) <= 0)
    give_next_time(lane);
}

// At counts that double, the progress since the last one tells whether the rest is hopeless.
void Integration::check_progress(int lane, int count) {
  constexpr int first_look = 32 * steps_between_reviews;
  constexpr double hopeless = 1000;  // times the steps that are allowed
  Course& course = courses_[lane];
  const double left = remaining(lane, time_count_ - 1);
  const double allowed =
      most_steps + 2 * static_cast<double>(time_count_) + course.span / equation_.options.longest_step;
  const int looks = count % first_look == 0 ? count / first_look : 0;
  const bool is_due = looks > 0 && (looks & (looks - 1)) == 0;
  const double progress =
      is_due ? std::abs(step_.t(0, lane) - std::exchange(course.last_look, step_.t(0, lane))) : NAN;
  if (count > allowed || (std::isfinite(left) && left * count / 2 > hopeless * allowed * progress))
    fail(lane, "it takes too many steps, and has only reached t = %g");
}

// The implicit method pays where stability would hold the explicit one to many more steps.
void Integration::review_methods(int count) {
  poll_interrupt();
  const auto size = static_cast<double>(equation_.size);
  bool is_linearised = false;
  for (const int lane : running_) {
    Course& course = courses_[lane];
    check_progress(lane, count);
    const double steps_left = remaining(lane, time_count_ - 1) / course.length;
    if (!course.is_stiff && steps_left < std::min(300 + size * size / 2, most_steps / 4)) continue;
    if (!implicit_) implicit_.emplace(step_);
    if (!std::exchange(is_linearised, true)) implicit_->linearise();
    const double product = course.length * implicit_->fastest_rate(lane);
    constexpr double stable_product = 3;  // half of the explicit method's limit
    if (course.is_stiff && product < stable_product) {
      course.is_stiff = false;
      course.stiff_product = std::min(2 * course.stiff_product, stable_product);
    } else if (product > course.stiff_product) {
      course.is_stiff = true;
    }
  }
}

// Whether a lane lands is too irregular to predict, so the usual case has no branch on it.
TMBPY_INLINE void Integration::choose_step(int lane) {
  Course& course = courses_[lane];
  course.lands = false;
  if (switching_ && switching_->crossings.is_searching(lane)) return;
  const double left = course.direction * (course.goal - step_.t(0, lane));
  course.length = std::min(course.length, equation_.options.longest_step);
  course.lands = left <= course.length;
  // The derivatives of a very short step by its length are not damped as those of a stiff equation must be.
  const double length = course.is_stiff ? std::min(course.length, left / 2) : course.length;
  const double lengths[] = {length, left};
  step_.h(0, lane) = course.direction * lengths[course.lands];
  if (step_.h.width(0) == 1) return;
  if (!course.lands) return step_.h.set(0, lane, course.direction * length);
  const Index input = equation_.time_input(time_at(lane, course.next));
  for (int part = 0; part < step_.h.width(0); ++part)
    step_.h.row(0, part)[lane] = task_.x.part(input, part, lane) - step_.t.part(0, part, lane);
}

void Integration::take_steps() {
  stiff_.clear();
  for (const int lane : running_)
    if (implicit_ && courses_[lane].is_stiff) stiff_.push_back(lane);
  double implicit_excess[block_size];
  if (!stiff_.empty()) {
    implicit_->linearise();
    implicit_->take_step(stiff_, implicit_excess);
  }
  if (stiff_.size() < running_.size()) explicit_.take_step(excess_);
  for (const int lane : stiff_) {
    implicit_->copy_result(lane);
    excess_[lane] = implicit_excess[lane];
  }
  step_.set_time(1);
  if (switching_) switching_->crossings.look();
}

// Whether the step stands. The lengths are continuous in the parameters, also where a step just fails or
// just lands. So the result has no jumps, however loose the tolerance.
TMBPY_INLINE bool Integration::judge(int lane) {
  using Verdict = Crossings::Verdict;
  constexpr double safety = 0.9, least_factor = 0.2, most_factor = 6;
  Course& course = courses_[lane];
  Crossings* crossings = switching_ ? &switching_->crossings : nullptr;
  const double length = std::abs(step_.h(0, lane)), excess = excess_[lane];
  if (!(excess <= 1) && !(crossings && crossings->is_found(lane))) {
    if (crossings) crossings->give_up(lane);
    const double fourth = excess * excess * excess * excess;
    course.length = length * std::max({least_factor, safety / excess, 1 / fourth});
    if (!std::isfinite(excess)) clear_traces(lane);
    check_length(lane, std::isfinite(excess));
    return false;
  }
  if (!crossings || !crossings->is_searching(lane)) {
    const double allowed = length * safety / std::max(excess, safety / most_factor);
    // A step that was cut very short says nothing of the next.
    course.length = std::max(allowed, course.length - most_factor * length);
  }
  const Verdict verdict = crossings ? crossings->judge(lane, course.span) : Verdict::clear;
  if (verdict == Verdict::too_long) course.length = length / 2;
  if (verdict == Verdict::crossed) switched_.push_back(lane);
  return verdict == Verdict::clear || verdict == Verdict::crossed;
}

void Integration::advance() {
  int landed[block_size], landed_count = 0;
  for (const int lane : running_) {
    const std::size_t switched_before = switched_.size();
    if (!judge(lane)) {
      for (Index k = 0; k < equation_.size; ++k) step_.next_y.copy(k, lane, step_.y, k);
      continue;
    }
    const Course& course = courses_[lane];
    const double ends[] = {step_.next_t(0, lane), course.goal};
    step_.t(0, lane) = ends[course.lands];
    if (step_.t.width(0) > 1) {
      const Index input = equation_.time_input(time_at(lane, course.next));
      course.lands ? step_.t.copy(0, lane, task_.x, input) : step_.t.copy(0, lane, step_.next_t, 0);
    }
    landed[landed_count] = lane;
    landed_count += course.lands & (switched_.size() == switched_before);  // or else its events come first
  }
  std::copy_n(step_.next_y.row(), step_.y.length(), step_.y.row());
  for (int k = 0; k < landed_count; ++k) {
    give_next_time(landed[k]);
    give_fixed_times(landed[k]);
  }
}

// A state that has died away may err below 0, or all but underflow, and then its power has no value or no
// derivative. To call it 0 stays within the tolerance.
void Integration::clear_traces(int lane) {
  constexpr double least = 1e-100, most_tolerances = 30;
  for (Index k = 0; k < equation_.size; ++k) {
    bool is_trace = step_.y(k, lane) < least;
    for (int part = 0; is_trace && part < step_.y.width(k); ++part)
      is_trace = std::abs(step_.y.part(k, part, lane)) <= most_tolerances * equation_.options.absolute[k];
    if (is_trace) step_.y.set(k, lane, 0);
  }
}

void Integration::check_length(int lane, bool is_finite) {
  constexpr double shortest = 1e-40, blind_share = 1e-10;  // of the span
  Course& course = courses_[lane];
  if (!is_finite && switching_ && course.length < blind_share * course.span && step_blindly(lane)) return;
  if (course.length > std::max(4 * DBL_EPSILON * std::abs(step_.t(0, lane)), shortest * course.span)) return;
  fail(lane, is_finite ? "the solution blows up at t = %g" : "the slope is not finite at t = %g");
}

}  // namespace tmbpy::solve
