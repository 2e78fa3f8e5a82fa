// Whether repeated eigenvalues are repeated for all parameters, or only at the point of a recording.
//
// A recording first takes all repeats for accidents. If it meets any, the model is recorded at a point
// nearby, where only the lasting ones remain, and then once more with their number for each decomposition.
#pragma once

#include <vector>

namespace tmbpy::linalg {

// It serves the thread that made it, for as long as it lives.
class RepeatSurvey {
 public:
  RepeatSurvey() { current_ = this; }
  RepeatSurvey(const RepeatSurvey&) = delete;
  ~RepeatSurvey() { current_ = nullptr; }

  // Null outside a recording.
  static RepeatSurvey* current() { return current_; }

  // For each decomposition of a recording in turn: first this, and then what it has found.
  double lasting() const { return found_.size() < lasting_.size() ? lasting_[found_.size()] : 0; }
  void note(double repeats) { found_.push_back(repeats); }

  bool has_met_repeats() const { return found_ != std::vector<double>(found_.size()); }
  // Begins another recording, in which as many repeats count as lasting as the last has found.
  void start_again() { lasting_.swap(found_), found_.clear(); }

 private:
  static inline thread_local RepeatSurvey* current_ = nullptr;
  std::vector<double> lasting_, found_;
};

}  // namespace tmbpy::linalg
