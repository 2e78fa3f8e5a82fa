// The terms f(z, c) of one formula, with the kernels for its derivatives.
//
// Arrays are laid out by quantity and then by term: input k of term t is row first_row + k × stride + t of z,
// and its second derivative e is entry first_curvature + e × stride + t of B.
#pragma once

#include "analysis/grouping.hpp"
#include "execute/kernel/kernel.hpp"
#include "execute/sweep/coefficients.hpp"

namespace tmbpy {

struct Batch {
  // One coefficient of the formula.
  struct Column {
    Index first;      // among the Coefficients
    bool is_uniform;  // the same in all terms, and stored as one block
  };

  // Takes the group's terms in the given order. Without `for_laplace` it leaves out the last four kernels.
  Batch(const Graph& graph, const TermGroup& group, const std::vector<std::uint32_t>& order, bool for_laplace,
        Coefficients& coefficients);

  Index count, stride;
  int input_count;
  Index formula_size;
  std::vector<Column> columns;  // first those that depend on the fixed effects
  int varying_count = 0;
  std::vector<std::pair<int, int>>
      curvatures;           // the pairs of inputs k ≥ l whose derivative is not zero everywhere
  bool can_tie = false;     // then the first two kernels give the number of tied calls, after f
  std::vector<int> widths;  // for each input, the entries of A in each of its rows, or 0 if they differ
  Index first_term = 0, first_row = 0, first_curvature = 0;

  // Each kernel reads z, the columns, a direction v for each input and a weight w for each curvature. They
  // give:
  Kernel gradient;              // f, ∇f
  Kernel hessian;               // f, ∇f, the curvatures B
  Kernel hessian_derivatives;   // the derivatives of wᵀB by z and by the varying columns
  Kernel gradient_derivatives;  // the same of f + vᵀ∇f
  Kernel value_derivatives;     // the same of f
  Kernel value;                 // f

 private:
  void derive_kernels(const Graph& graph, const TermGroup& group, const std::vector<int>& column_of,
                      bool for_laplace);
};

}  // namespace tmbpy
