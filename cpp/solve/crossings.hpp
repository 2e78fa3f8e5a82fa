// Cuts a step short, so that it ends just beyond the first switch within it.
#pragma once

#include "solve/equation.hpp"

namespace tmbpy::solve {

class Crossings {
 public:
  enum class Verdict { clear, too_long, again, crossed };

  explicit Crossings(const Step& step);

  // After each step of all lanes.
  void look();
  // Of a step that is accurate enough. For `again`, it has set the lane's h to the next to try.
  Verdict judge(int lane, double span);
  bool is_searching(int lane) const { return searches_[lane].high > 0; }
  // A step that is only repeated for the derivatives of its length has been judged already.
  bool is_found(int lane) const { return searches_[lane].margin >= 0; }
  void give_up(int lane) { searches_[lane] = {}; }

 private:
  struct Search {
    double low = 0, high = 0;  // lengths of steps that end before and beyond the switch
    double precision = 0;
    Index margin = -1;
    int corrections = 0;
  };

  bool may_skip_a_switch(int lane) const;
  Verdict correct(int lane);

  const Step& step_;
  const Index count_;
  const Numbers at_start_, at_end_, parts_;  // the first two have the margins, and then their rates
  Runner start_runner_, end_runner_;
  std::optional<Runner> parts_runner_;
  bool has_parts_ = false;
  std::vector<Search> searches_;
};

}  // namespace tmbpy::solve
