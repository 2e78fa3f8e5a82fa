// Arrays that are read at places which depend on parameters.
#pragma once

#include "frontends/python/sites.hpp"
#include "tmbpy/decompositions.hpp"

namespace tmbpy::python {

// In a trace, data are variables. Those that will not move become constants, which are far quicker to read.
inline linalg::Table table_of(std::vector<Real> entries) {
  for (Real& x : entries)
    if (x.depends_on_parameters() && !may_move(x)) x = x.value();
  return linalg::Table(std::move(entries));
}

}  // namespace tmbpy::python
