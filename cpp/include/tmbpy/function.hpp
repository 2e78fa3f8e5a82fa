// Recording a call of a Function.
#pragma once

#include "tmbpy/partials.hpp"
#include "tmbpy/real.hpp"

namespace tmbpy {

// The function must live as long as the process.
TMBPY_API Real apply(const Function& function, const Real& x, const Real& y = 0, const Real& z = 0);

}  // namespace tmbpy
