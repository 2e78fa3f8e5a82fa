// The way that one run took through a model's branches, and what it made of the objective and the reports.
//
// A comparison gives the model a bool, whose uses no tape sees. So the only proof that a branch does not
// matter is that both sides of it record the same formula.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <vector>

#include "execute/sweep/schedule.hpp"
#include "record/recording.hpp"

namespace tmbpy {

class TMBPY_API Route {
 public:
  using Digest = std::uint64_t;

  explicit Route(const Recording& recording);

  // The kinds of the branches that go another way at `x`. Those of one kind compare like formulas, whatever
  // their data, as the passes of a loop do.
  std::set<Digest> turns(const std::vector<double>& x) const;

  // Equal for equal formulas.
  Digest objective = 0, reports = 0;

 private:
  std::size_t input_count_;
  Schedule steps_;
  std::vector<double> values_;
  std::vector<Digest> kinds_;
  std::set<std::shared_ptr<const Callable>> callees_;  // digests hold their addresses, which must stay theirs
};

}  // namespace tmbpy
