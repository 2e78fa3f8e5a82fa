// Packages include this in headers that their template shares with code for R. Only its streams are here.
#pragma once

#include "TMB.hpp"

namespace Rcpp {
using ::Rcerr;
using ::Rcout;
}  // namespace Rcpp
