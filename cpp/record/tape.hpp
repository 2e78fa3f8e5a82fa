// The tape that CppAD is recording, opened so that it can be read and emptied while it is still in the cache.
#pragma once

#include "record/cppad.hpp"

namespace tmbpy::tape {

struct Stretch {
  const CppAD::local::opcode_t *operations, *end;
  const CppAD::addr_t* arguments;
  const double* constants;
  std::size_t constant_count;
};

// All that has been recorded since the last clear().
Stretch contents();
// Variables keep their addresses.
void clear();

// Records a call whose results are already known, and makes them variables if any input is one. CppAD's own
// way would first copy every input and result three times.
void add_call(const CppAD::atomic_four<double>& atomic, std::size_t call_id, const Real* inputs,
              std::size_t input_count, Real* results, std::size_t result_count);

}  // namespace tmbpy::tape
