// Numbers that the formulas share.
#pragma once

#include <limits>

namespace tmbpy::stats {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double undefined = std::numeric_limits<double>::quiet_NaN();
inline constexpr double pi = 3.141592653589793238;
inline constexpr double root_2 = 1.414213562373095049;
inline constexpr double log_2 = 0.693147180559945309;
inline constexpr double log_root_2pi = 0.918938533204672742;

// A shape or a number of degrees of freedom beyond which a distribution equals its limit.
inline constexpr double endless = 1e30;

// An integrand is nothing once its logarithm has fallen so far below its peak.
inline constexpr double negligible_drop = 50;

// Below this logarithm a probability p and the hazard -log(1 - p) are the same number.
inline constexpr double log_below_rounding = -40;

// k!, for the orders of a jet.
inline constexpr double factorials[] = {1, 1, 2, 6};

// How far from 1 the sum of shares may be. Single precision passes.
inline constexpr double sum_tolerance = 1e-6;

}  // namespace tmbpy::stats
