// Steps all lanes together, each with its own length of step and its own method. A step ends on each time
// that is asked for, so nothing is interpolated.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "solve/crossings.hpp"
#include "solve/parts.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy::solve {
namespace {

// An objective and its gradient agree only to the tolerance, which with SciPy's default would stall a fit. So
// one that is too loose is replaced by one that is safe.
constexpr double loosest = 1e-6, safe = 1e-8, tightest = 1e-12;
constexpr double most_steps = 100'000;
constexpr int steps_between_reviews = 24;

class Integration {
 public:
  Integration(const Equation& equation, Task& task)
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

  void run() {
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

 private:
  struct Course {
    double direction, span, length;  // the last is that of the next step
    Index next = 0;                  // among the times in order
    bool lands = false, is_stiff = false;
    double stiff_product = 0.7;  // of a step and the fastest rate, beyond which stability may be the limit
    double last_switch = NAN, last_look = NAN;  // times
    int quick_switches = 0;
  };

  struct Switching {
    explicit Switching(const Step& step)
        : crossings(step),
          found(step.equation.modes->formula.output_count(), 1, step.y.lane_count),
          signs(found.size() - step.modes.size(), 1, step.y.lane_count),
          runner(*step.equation.modes, Jets::none(),
                 {step.t, step.y, step.task.inputs(0, step.equation.parameter_count)}) {}

    Crossings crossings;
    Numbers found, signs;  // the second are those of the events' functions
    Runner runner;
  };

  Index time_at(int lane, Index place) const { return orders_[lane * time_count_ + place]; }
  double time(int lane, Index k) const { return task_.x(equation_.time_input(k), lane); }
  double remaining(int lane, Index place) const {
    return courses_[lane].direction * (time(lane, time_at(lane, place)) - step_.t(0, lane));
  }
  Index reached_output() const { return time_count_ * equation_.size; }
  void fail(int lane, const char* words) { task_.troubles[lane] = {words, step_.t(0, lane)}; }

  void begin(int lane) {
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
    give_fixed_times(lane);
    if (course.next < time_count_) running_.push_back(lane);
    switched_.push_back(lane);
  }

  void give_state(int lane, Index first_output) const {
    double* const to = task_.y.row(first_output);
    const double* const from = step_.y.row();
    for (Index k = lane, end = step_.y.length(), stride = step_.y.stride; k < end; k += stride)
      to[k] = from[k];
  }
  void give_next_time(int lane) { give_state(lane, time_at(lane, courses_[lane].next++) * equation_.size); }
  // A time with derivatives needs a step even if that has no length.
  void give_fixed_times(int lane) {
    while (step_.t.width(0) == 1 && courses_[lane].next < time_count_ &&
           remaining(lane, courses_[lane].next) <= 0)
      give_next_time(lane);
  }

  // At counts that double, the progress since the last one tells whether the rest is hopeless.
  void check_progress(int lane, int count) {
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
  void review_methods(int count) {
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

  void choose_step(int lane) {
    Course& course = courses_[lane];
    course.lands = false;
    if (switching_ && switching_->crossings.is_searching(lane)) return;
    const double left = remaining(lane, course.next);
    course.length = std::min(course.length, equation_.options.longest_step);
    course.lands = left <= course.length;
    // The derivatives of a very short step by its length are not damped as those of a stiff equation must be.
    const double length = course.is_stiff ? std::min(course.length, left / 2) : course.length;
    if (!course.lands) return step_.h.set(0, lane, course.direction * length);
    const Index input = equation_.time_input(time_at(lane, course.next));
    for (int part = 0; part < step_.h.width(0); ++part)
      step_.h.row(0, part)[lane] = task_.x.part(input, part, lane) - step_.t.part(0, part, lane);
  }

  void take_steps() {
    stiff_.clear();
    for (const int lane : running_)
      if (courses_[lane].is_stiff) stiff_.push_back(lane);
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
  bool judge(int lane) {
    using Verdict = Crossings::Verdict;
    constexpr double safety = 0.85, least_factor = 0.2, most_factor = 6;
    Course& course = courses_[lane];
    Crossings* crossings = switching_ ? &switching_->crossings : nullptr;
    const double length = std::abs(step_.h(0, lane)), excess = excess_[lane];
    if (!(excess <= 1) && !(crossings && crossings->is_found(lane))) {
      if (crossings) crossings->give_up(lane);
      const double fourth = excess * excess * excess * excess;
      course.length = length * std::max({least_factor, safety / excess, 1 / fourth});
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

  void advance() {
    landed_.clear();
    for (const int lane : running_) {
      const std::size_t switched_before = switched_.size();
      if (!judge(lane)) {
        for (Index k = 0; k < equation_.size; ++k) step_.next_y.copy(k, lane, step_.y, k);
      } else if (!courses_[lane].lands) {
        step_.t.copy(0, lane, step_.next_t, 0);
      } else {
        step_.t.copy(0, lane, task_.x, equation_.time_input(time_at(lane, courses_[lane].next)));
        if (switched_.size() == switched_before) landed_.push_back(lane);  // or else its events come first
      }
    }
    std::copy_n(step_.next_y.row(), step_.y.length(), step_.y.row());
    for (const int lane : landed_) {
      give_next_time(lane);
      give_fixed_times(lane);
    }
  }

  void check_length(int lane, bool is_finite) {
    constexpr double shortest = 1e-40, blind_share = 1e-10;  // of the span
    Course& course = courses_[lane];
    if (!is_finite && switching_ && course.length < blind_share * course.span && step_blindly(lane)) return;
    if (course.length > std::max(4 * DBL_EPSILON * std::abs(step_.t(0, lane)), shortest * course.span))
      return;
    fail(lane, is_finite ? "the solution blows up at t = %g" : "the slope is not finite at t = %g");
  }

  // The present piece may have no values beyond its switch, as with sqrt(max(y, 0)). One of Euler's steps
  // gets there.
  bool step_blindly(int lane) {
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
  void settle(bool is_start) {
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

  void note_events(int lane) {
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

  const Equation& equation_;
  Task& task_;
  const Index time_count_;
  Step step_;
  ExplicitMethod explicit_;
  std::optional<ImplicitMethod> implicit_;
  std::optional<Switching> switching_;
  std::vector<Course> courses_;
  std::vector<Index> orders_;  // of each lane's times
  std::vector<int> running_, stiff_, switched_, landed_;
  double excess_[block_size];
};

class OdeSolver final : public Solver {
 public:
  OdeSolver(const Callback& callback, const std::vector<bool>& varies, const OdeOptions& options)
      : equation_(callback, varies, options) {
    first_own_input = equation_.time_input(0);
    own_input_count = static_cast<Index>(varies.size()) - first_own_input;
    output_count = own_input_count * equation_.size + !options.events.empty();
    for (const Event& event : options.events) output_count += 1 + event.capacity * (1 + equation_.size);
    first_order = 1;
    formula_size = callback.formula.graph.size();
    state_size = (dormand_prince::stages + 4) * equation_.size;
    if (std::count(varies.begin() + first_own_input, varies.end(), true) == 0) own_input_count = 0;
  }

 private:
  void solve(Task& task) const override { Integration(equation_, task).run(); }
  Index own_input(Index output) const override {
    return output < own_input_count * equation_.size ? first_own_input + output / equation_.size : -1;
  }

  Equation equation_;
};

Reals solve_whole(const char* name, const Callback& slope, const Reals& start, const Real& from,
                  const Real& toward, const Reals& times, OdeOptions options) {
  constexpr double least_absolute = 1e-100;
  const double tightening = options.relative > loosest ? safe / options.relative : 1;
  options.relative = std::max(tightening * options.relative, tightest);
  std::vector<double> settings{options.relative, options.longest_step};
  for (double& absolute : options.absolute)
    settings.push_back(absolute = std::clamp(tightening * absolute, least_absolute, options.relative));
  for (const Event& event : options.events)
    settings.insert(settings.end(), {event.direction, double(event.terminal), double(event.capacity)});
  Reals more = start;
  more.insert(more.end(), {from, toward});
  more.insert(more.end(), times.begin(), times.end());
  return apply(name, slope, more, settings, [&](std::vector<bool>& varies) {
    varies[slope.parameters.size() + start.size() + 1] = false;  // of `toward`
    return std::make_unique<OdeSolver>(slope, varies, options);
  });
}

}  // namespace

Reals solve_ode(const char* name, const Callback& slope, const Reals& start, const Real& from,
                const Real& toward, const Reals& times, const OdeOptions& options) {
  if (!options.events.empty()) return solve_whole(name, slope, start, from, toward, times, options);
  Reals all(times.size() * start.size());
  for (auto [variables, states] : find_parts(slope, 1, true)) {
    variables.insert(variables.begin(), 0);
    OdeOptions own{options.relative, {}, options.longest_step, {}};
    for (const NodeId k : states) own.absolute.push_back(options.absolute[k]);
    const Reals found =
        solve_whole(name, part_of(slope, variables, states), pick(start, states), from, toward, times, own);
    for (std::size_t k = 0; k < found.size(); ++k)
      all[k / states.size() * start.size() + states[k % states.size()]] = found[k];
  }
  return all;
}

}  // namespace tmbpy::solve
