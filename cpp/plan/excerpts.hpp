// An objective as a list of summands, any few of which make an objective of their own.
//
// A bottleneck (analysis/bottlenecks.hpp), such as a state built from shocks, counts as one more effect after
// the model's inputs, and its formula as one more summand. An excerpt that has this summand computes the
// node. One that lacks it can take the node as an input.
#pragma once

#include "analysis/small_sets.hpp"
#include "analysis/summands.hpp"
#include "execute/sweep/cone.hpp"
#include "record/recording.hpp"

namespace tmbpy {

class TMBPY_API Excerpts {
 public:
  // Stands for the summands that are left out: slopeᵀ δ + δᵀ curvature δ / 2, where δ is the change of the
  // first few inputs from their values. The slopes are further inputs.
  struct Rest {
    Index size = 0;
    const double* curvature = nullptr;
  };

  explicit Excerpts(Recording recording);
  Excerpts(const Excerpts&) = delete;

  // The sum of some summands as a function of `inputs`. The others that they read keep their `values`.
  // The summands ascend. If it `is_tilted`, it reports the bottlenecks that it computes, and adds each times
  // one more input.
  Recording take(const std::vector<Index>& summands, const std::vector<Index>& inputs, const double* values,
                 const Rest& rest, bool is_tilted);

  Index bottleneck_count() const { return static_cast<Index>(formulas_.size()); }

  // The inputs that summand k reads are reads[starts[k]] and on. It has none here if they are very many.
  std::vector<Index> starts{0}, reads;
  std::vector<bool> reads_fixed;  // of each summand: whether any is a fixed effect
  std::vector<bool> is_linear;    // of each bottleneck, in the effects
  // Of each input and each summand, the first input to which summands connect it.
  std::vector<Index> input_parts, summand_parts;

 private:
  void set_bottlenecks_apart();

  Recording recording_;
  std::vector<NodeId> formulas_;
  Buffer<Summand> summands_;
  Buffer<NodeId> images_;
  std::unique_ptr<ConeFinder> find_cone_;
};

}  // namespace tmbpy
