// An operation that holds a recorded block: code on Reals, such as a user's, which is run once and replayed.
#pragma once

#include <functional>

#include "ir/operation.hpp"
#include "record/recording.hpp"
#include "tmbpy/real.hpp"

namespace tmbpy {

// It takes columns and gives columns. The code sees each lot joined end to end. Where it throws, the
// results are NaN, since nobody can be told.
class Recorded final : public Operation {
 public:
  using Code = std::function<std::vector<Real>(const std::vector<Real>&)>;

  Recorded(Code code, std::vector<Index> input_sizes, std::vector<Index> output_sizes)
      : code_(std::move(code)),
        input_sizes_(std::move(input_sizes)),
        output_sizes_(std::move(output_sizes)) {}

  Index output_count() const override { return static_cast<Index>(output_sizes_.size()); }
  void value(const Operands& x, Result* y) const override;
  Expressions pullback(const Expressions& x, const Expressions& y, const Expressions& weights) const override;

 private:
  // The code is recorded again where it takes other branches. A few of those recordings are kept.
  static constexpr int most_recordings = 8;

  // Gives one that holds at the inputs, with the values of its nodes.
  std::shared_ptr<const Recording> run(const std::vector<double>& inputs, std::vector<double>& values) const;

  Code code_;
  std::vector<Index> input_sizes_, output_sizes_;
  mutable std::shared_ptr<const Recording> recordings_[most_recordings];
};

}  // namespace tmbpy
