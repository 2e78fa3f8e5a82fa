// Recording a formula on matrices as one node. The engine merges the calls of one Subgraph on equal inputs,
// so each is made once.
#pragma once

#include "ir/subgraph.hpp"
#include "tmbpy/real.hpp"

namespace tmbpy {

// If all the inputs are constants, it is only evaluated.
std::vector<Real> apply(std::shared_ptr<const Subgraph> subgraph, const std::vector<Real>& numbers);

// The same, for a formula that its name and the layouts tell from all others.
std::vector<Real> apply(const char* name, const Layouts& inputs, const Layouts& outputs,
                        const Subgraph::Formula& formula, const std::vector<Real>& numbers);

// The same, for an operation from a column to a number that is built on a `structure`, such as a sparse
// pattern. That may be large, so it lives only as long as the tapes that call it.
Real apply(const char* name, std::vector<Index> structure,
           const std::function<std::shared_ptr<const Operation>()>& make, const std::vector<Real>& numbers);

}  // namespace tmbpy
