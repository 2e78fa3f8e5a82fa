// What factorisations do to their pivots: see ir/primitives.hpp.
#pragma once

#include "tmbpy/real.hpp"

namespace tmbpy {

Real outweighs(const Real& a, const Real& b);  // the mask |a| > |b|
Real pivot_root(const Real& x);

}  // namespace tmbpy
