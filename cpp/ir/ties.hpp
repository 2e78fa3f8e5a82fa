// Derivatives at a tie, where two pieces of a model meet: abs(0), or the maximum of two equal numbers.
//
// A smooth function may be written in such pieces, as max(x, 0) + log1p(exp(-|x|)) is. It gets its true
// derivatives if all ties are broken as at one nearby point. So where there is a tie, the graph is evaluated
// at such a point too, and each call that can choose without changing its value chooses as it does there.
#pragma once

#include <cstdint>
#include <vector>

#include "tmbpy/partials.hpp"

namespace tmbpy {

// Entry k of the nearby point. It keeps the sign of x, and no two entries move in proportion.
double nearby_value(double x, std::uint64_t k);

// Whether a call is tied when its two arguments are equal, or when its only one is 0.
bool can_tie(const Function& function);

// For each of a graph's functions, whether its calls can do without break_ties().
std::vector<bool> ignore_ties(const std::vector<const Function*>& functions);

// The arguments of a block of calls, as rows[argument][call].
using ArgumentRows = double (*)[block_size];

// Changes the arguments of calls, before they are evaluated `here` and `nearby`. No value changes here,
// unless `for_curvature`: then a norm of 0 becomes a tiny one, through which the curvature can pass.
void break_ties(const Function& function, int count, ArgumentRows here, ArgumentRows nearby,
                bool for_curvature);

}  // namespace tmbpy
