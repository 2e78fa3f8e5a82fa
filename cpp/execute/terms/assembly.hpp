// H = Aᵀ B A and its adjoint, for one thread's evaluator.
#pragma once

#include "execute/terms/products.hpp"

namespace tmbpy {

class Assembler {
 public:
  // `entries` are those of A. Call forget_entries() when they change.
  Assembler(const BatchedPart& part, int threads, const double* entries)
      : part_(part), threads_(threads), entries_(entries), columns_(threads) {}
  void forget_entries() { has_entries_ = false; }

  void assemble(const SymmetricPattern& pattern, const ProductList& list, const double* curvatures,
                double* hessian);

  // Adds the derivatives of Σ weights × hessian by B, and by A if that varies, but not those of the list.
  void differentiate(const SymmetricPattern& pattern, const ProductList& list, const double* curvatures,
                     const double* weights, double* by_curvature, double* by_entry);

 private:
  using Panel = BatchedPart::Panel;

  // Adjacent entries of H in a column of the square of a panel's columns.
  struct Stretch {
    std::uint32_t row, column, count;
    Index entry;
  };

  // A panel's rows as the columns of a dense matrix. If they are all full, the entries of A are one already.
  struct Packed {
    Packed(const BatchedPart& part, const Panel& panel, const SymmetricPattern& pattern);

    const Panel& panel;
    Index width, first_entry;
    const double* rows = nullptr;
    std::vector<double> copy;
    std::vector<std::uint32_t> places;  // of the entries in the copy
    std::vector<Stretch> stretches;
  };

  void assemble_column(Index j, const SymmetricPattern& pattern, const double* curvatures, double* column,
                       double* hessian) const;
  void differentiate_column(Index j, const SymmetricPattern& pattern, const double* curvatures,
                            const double* weights, double* by_curvature, double* by_entry);
  void pack(const SymmetricPattern& pattern);
  void assemble_panel(const Packed& packed, const double* curvatures, double* hessian);
  void differentiate_panel(const Packed& packed, const double* curvatures, const double* weights,
                           double* by_curvature, double* by_entry);

  const BatchedPart& part_;
  int threads_;
  const double* entries_;
  std::vector<std::vector<double>> columns_;  // one of H for each thread: dense, and zero between uses
  std::vector<Packed> packed_;
  bool has_entries_ = false;  // whether those are up to date
  Buffer<double> products_, square_;
};

}  // namespace tmbpy
