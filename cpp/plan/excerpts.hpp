// An objective as a list of summands, any few of which make an objective of their own.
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
  Recording take(const std::vector<Index>& summands, const std::vector<Index>& inputs, const double* values,
                 const Rest& rest);

  // The inputs that summand k reads are reads[starts[k]] and on. It has none here if they are very many.
  std::vector<Index> starts{0}, reads;
  std::vector<bool> reads_fixed;  // of each summand: whether any is a fixed effect
  // Of each input and each summand, the first input to which summands connect it.
  std::vector<Index> input_parts, summand_parts;

 private:
  Recording recording_;
  Buffer<Summand> summands_;
  Buffer<NodeId> images_;
  std::unique_ptr<ConeFinder> find_cone_;
};

}  // namespace tmbpy
