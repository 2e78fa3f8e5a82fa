// What a run for one-step residuals is told. In it the observations are parameters.
#pragma once

#include <string>
#include <vector>

#include "tmbpy/api.hpp"

namespace tmbpy {

// Each vector has one entry for each observation, or is empty.
struct OneStep {
  // For a model that has an indicator of its own: the places in the order of prediction.
  std::vector<Index> ranks;

  // For one whose densities get indicators: as simulation::Observation has them.
  std::vector<Index> numbers;
  std::vector<double> z, slopes;
  // The parameters that hold a value in place of each z, and the indicators: for each density and, if there
  // are three times as many, for each lower and each upper tail.
  std::string values, indicators;
};

}  // namespace tmbpy
