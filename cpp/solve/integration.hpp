// Steps all lanes together, each with its own length of step and its own method. A step ends on each time
// that is asked for, so nothing is interpolated.
#pragma once

#include <cmath>

#include "solve/crossings.hpp"

namespace tmbpy::solve {

class Integration {
 public:
  Integration(const Equation& equation, Task& task);
  void run();

 private:
  struct Course {
    double direction, span, length;  // the last is that of the next step
    double goal;                     // the next time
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

  void begin(int lane);
  void give_state(int lane, Index first_output) const;
  void give_next_time(int lane);
  void give_fixed_times(int lane);
  void check_progress(int lane, int count);
  void review_methods(int count);
  void choose_step(int lane);
  void take_steps();
  bool judge(int lane);
  void advance();
  void clear_traces(int lane);
  void check_length(int lane, bool is_finite);

  // These are in events.cpp.
  bool step_blindly(int lane);
  void settle(bool is_start);
  void note_events(int lane);

  const Equation& equation_;
  Task& task_;
  const Index time_count_;
  Step step_;
  ExplicitMethod explicit_;
  std::optional<ImplicitMethod> implicit_;
  std::optional<Switching> switching_;
  std::vector<Course> courses_;
  std::vector<Index> orders_;  // of each lane's times
  std::vector<int> running_, stiff_, switched_;
  double excess_[block_size];
};

}  // namespace tmbpy::solve
