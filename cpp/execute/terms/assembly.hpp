// H = Aᵀ B A and its adjoint, for one thread's evaluator.
#pragma once

#include "execute/terms/products.hpp"

namespace tmbpy {

class Assembler {
 public:
  // `entries` are those of A, as they stand at each call.
  Assembler(const BatchedPart& part, int threads, const double* entries)
      : part_(part), threads_(threads), entries_(entries), columns_(threads) {}

  void assemble(const SymmetricPattern& pattern, const ProductList& list, const double* curvatures,
                double* hessian);

  // Adds the derivatives of Σ weights × hessian by B, and by A if that varies.
  void differentiate(const SymmetricPattern& pattern, const ProductList& list, const double* curvatures,
                     const double* weights, double* by_curvature, double* by_entry);

 private:
  using Panel = BatchedPart::Panel;

  void assemble_column(Index j, const SymmetricPattern& pattern, const double* curvatures, double* column,
                       double* hessian) const;
  void differentiate_column(Index j, const SymmetricPattern& pattern, const double* curvatures,
                            const double* weights, double* by_curvature, double* by_entry);
  void assemble_panel(const Panel& panel, const SymmetricPattern& pattern, const double* curvatures,
                      double* hessian);
  void differentiate_panel(const Panel& panel, const SymmetricPattern& pattern, const double* curvatures,
                           const double* weights, double* by_curvature, double* by_entry);
  // Copies a panel's rows to the columns of rows_.
  void pack(const Panel& panel);

  const BatchedPart& part_;
  int threads_;
  const double* entries_;
  std::vector<std::vector<double>> columns_;  // one of H for each thread: dense, and zero between uses
  std::vector<std::int32_t> places_;          // of each column of A in the packed panel
  std::vector<double> rows_, products_, square_;
};

}  // namespace tmbpy
