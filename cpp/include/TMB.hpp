// The interface of Template Model Builder, on tmbpy's engine: a TMB template compiles against it unchanged.
//
// Type is tmbpy::Real, whether the model is being recorded, evaluated or simulated. These headers are thin,
// since they are compiled with every model; the work is done in the prebuilt runtime. Users define many
// global names of their own, so only TMB's are global here, and everything else is in tmbpy::tmb.
#ifndef TMBPY_TMB_HPP  // not #pragma once, which a precompiled header does not always honour
#define TMBPY_TMB_HPP

// Templates count on getting these with it. The first two put abs(double) among the global names.
#include <math.h>
#include <stdlib.h>

#include <cassert>
#include <ctime>
#include <fstream>
#include <iomanip>
#include <list>
#include <map>
#include <numeric>
#include <set>
#include <sstream>

#include "tmb/algebra.hpp"
#include "tmb/atomic.hpp"
#include "tmb/autodiff.hpp"
#include "tmb/density.hpp"
#include "tmb/distributions.hpp"
#include "tmb/maps.hpp"
#include "tmb/numerics.hpp"
#include "tmb/objective.hpp"
#include "tmb/rmath.hpp"
#include "tmb/spde.hpp"
#include "tmb/spectra.hpp"
#include "tmb/utilities.hpp"

using CppAD::AD;
using Eigen::Array;
using Eigen::Matrix;
using tmbutils::array;
using tmbutils::matrix;
using tmbutils::vector;

// Last, since it renames functions that the headers above declare.
#include "tmb/entry.hpp"

#endif
