// Data that a template converts to integers, although some are fractions.
//
// R packages keep all their options in one vector, and read it as integers with any fraction that only their
// R code uses. An int does not tell where it is used, so such a model is run with the fractions rounded each
// way. They are an error only if that makes a difference.
#pragma once

#include <exception>
#include <optional>
#include <vector>

#include "base/error.hpp"
#include "run/model.hpp"

namespace tmbpy {

// How the calling thread rounds, while this lives. Without one, it rounds towards zero.
class Rounding {
 public:
  // The first `outward` fractions go away from zero, and the rest towards it.
  explicit Rounding(Index outward);
  Rounding(const Rounding&) = delete;
  ~Rounding();

  // A missing value is INT_MIN. Unless `may_round`, a value that no int holds is an error at once.
  static std::vector<int> integers(const Input& item, bool may_round);

  Index fraction_count() const { return fraction_count_; }
  const Blame& last_outward() const { return last_outward_; }

  // Hashes of results. A report that only repeats a rounded item is left out.
  std::size_t digest(const Run& run) const;
  std::size_t digest(const Tape& tape) const;
  std::size_t digest(const std::vector<std::string>& names) const { return names.size(); }

 private:
  void mix_report(std::size_t& hash, const Report& report) const;

  const Index outward_;
  Rounding* const outer_;
  Index fraction_count_ = 0;
  Blame last_outward_;
  std::vector<std::vector<double>> rounded_items_;
};

// The result of `work`, which runs a model, unless that depends on how a fraction is rounded.
template <class Work>
auto whichever_way_rounded(const Work& work) {
  struct Trial {
    std::optional<decltype(work())> result;
    std::exception_ptr error;
    std::size_t digest = 0;
    Index fraction_count = 0;
    Blame last_outward;
  };
  const auto attempt = [&](Index outward) {
    Rounding rounding(outward);
    Trial trial;
    try {
      trial.result.emplace(work());
      if (rounding.fraction_count()) trial.digest = rounding.digest(*trial.result);
    } catch (const Error& error) {
      trial.error = std::current_exception();
      trial.digest = std::hash<std::string>()(error.blame.message);
    }
    trial.fraction_count = rounding.fraction_count();
    trial.last_outward = rounding.last_outward();
    return trial;
  };

  Trial inward = attempt(0);
  std::optional<Blame> culprit;
  const auto matters = [&](Index outward) {
    const Trial trial = attempt(outward);
    if (trial.digest != inward.digest) culprit = trial.last_outward;
    return trial.digest != inward.digest;
  };
  if (Index enough = inward.fraction_count; enough && matters(enough)) {
    for (Index too_few = 0; enough - too_few > 1;) {
      const Index middle = (too_few + enough) / 2;
      (matters(middle) ? enough : too_few) = middle;
    }
    throw Error(ErrorKind::value, *culprit);
  }
  if (inward.error) std::rethrow_exception(inward.error);
  return std::move(*inward.result);
}

}  // namespace tmbpy
